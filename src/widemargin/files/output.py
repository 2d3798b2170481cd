"""Writing a file whole or not at all, and never over an input."""

import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from widemargin.core.errors import InputError
from widemargin.files.text import source_name

# Endings that promise a format to other programs, and that users' own files have.
_FORMATS = ".csv .tsv .json .xlsx .xls .ods .parquet .gz .html .htm .pdf .png .svg .onnx .wm"


def check_ending(output: Path, content: str, *endings: str) -> None:
    """Refuse a name that promises another format. It is more likely a slip than a wish."""
    if (ending := output.suffix.casefold()) in _FORMATS.split() and ending not in endings:
        raise InputError(
            f"{output} would hold {content}, which is no {ending} file. "
            f"Give a name that ends in {endings[0]}."
        )


def check_output(output: str | Path, *inputs: str | Path) -> None:
    """Refuse, before any work is done, an output that is an input or has nowhere to go."""
    output = Path(output)
    if str(output) == "-":
        raise InputError("- is standard input, so it cannot be an output. Give a file's name.")
    if output.is_dir():
        raise InputError(f"cannot write {output}: it is a folder. Give a file's name.")
    if not output.parent.is_dir():
        raise InputError(f"cannot write {output}: there is no folder {output.parent}.")
    if output.is_file() and any(_is_same_file(output, source) for source in inputs):
        raise InputError(f"{output} is also an input. Choose another name for the output.")


def check_standard_output(*inputs: str | Path) -> None:
    """With `data >> data`, a command would read its own results, perhaps for ever."""
    for source in inputs:
        if _is_standard_output(source):
            raise InputError(
                f"standard output goes to {source_name(source)}, which is also an input. "
                "Send it to another file."
            )


def _status(source: str | Path) -> os.stat_result:
    return os.fstat(sys.stdin.fileno()) if str(source) == "-" else Path(source).stat()


def _is_same_file(output: Path, source: str | Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(output.stat(), _status(source))
    return False


def _is_standard_output(path: str | Path) -> bool:
    """Whether standard output has been sent to this regular file."""
    with suppress(OSError):
        found = os.fstat(sys.stdout.fileno())
        return stat.S_ISREG(found.st_mode) and os.path.samestat(found, _status(path))
    return False


def write_whole(path: str | Path, content: str | bytes) -> None:
    """Write `content`, as UTF-8 if it is text. A failure leaves any old file as it was."""
    with writing_whole(path) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def writing_whole(path: str | Path) -> Iterator[BinaryIO]:
    """A binary stream that replaces `path` only when the block ends without an error."""
    path = Path(path)
    try:
        if path.is_relative_to("/dev") and _is_standard_output(path):
            # To replace the file behind /dev/stdout would lose whatever else is written there.
            sys.stdout.flush()
            yield sys.stdout.buffer
            sys.stdout.flush()
        elif path.exists() and not path.is_file():
            # A pipe or a device, such as /dev/null, must not be replaced by a file.
            with path.open("wb") as stream:
                yield stream
        else:
            with _replacing(path.resolve()) as stream:
                yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}.") from error


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    draft = path.with_name(f".widemargin-{os.urandom(6).hex()}.part")
    try:
        with draft.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
