"""Reading a user's file, or standard input, as bytes or text: whole, or a block at a time."""

import codecs
import gzip
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

from widemargin.core.errors import InputError, quoted

STANDARD_INPUT = "-"
# A file that is read whole takes several times its size in memory once it is parsed.
MAX_FILE_BYTES = 2**31
# A dense row of a million features fits.
MAX_LINE_BYTES = 2**25
# Enough work to hide the cost of starting on a block, in little memory.
BLOCK_BYTES = 2**22
# Once this much is unpacked, the rate so far foretells the whole.
_FORETOLD_FROM = 2**26
# In order of preference. Left to choose, the detector misreads many short files.
ENCODINGS = ["utf_8", "cp1252"]
MODEL_LINE = rb"widemargin model (\d{1,9})\r?\n"
# How files start that hold no rows, but may split as if they did, and what to say of each.
_MODEL = MODEL_LINE + rb"|(svm|solver)_type \w+\s+(kernel_type|nr_class) "
_JSON = rb'\s*((\[\s*)?\{\s*"[^"\n]*"\s*:|\[\s*\[\s*[-\d"])'
_NOT_DATA = {
    _MODEL: "a model, where a file of data is needed",
    _JSON: "JSON, which is not read. Save it as CSV or Parquet",
}


def source_name(path: str | Path) -> str:
    return "standard input" if str(path) == STANDARD_INPUT else str(path)


def read_text(path: str | Path, encoding: str | None = None) -> str:
    """The file's text, with no byte-order mark and with every line ending as a line feed."""
    chunks = read_chunks(path, whole=True)
    return b"".join(text_blocks(chunks, source_name(path), encoding)).decode()


def read_blocks(
    path: str | Path, encoding: str | None = None, whole: bool = False
) -> Iterator[bytes]:
    """Data as UTF-8, in runs of whole lines. If `whole`, the limit is checked first."""
    chunks = data_chunks(path, whole)
    return text_blocks(released(list(chunks)) if whole else chunks, source_name(path), encoding)


def released(chunks: list[bytes]) -> Iterator[bytes]:
    chunks.reverse()
    while chunks:
        yield chunks.pop()


def data_chunks(path: str | Path, whole: bool) -> Iterator[bytes]:
    """As `read_chunks`, for a file that should hold rows. Its start is checked at once."""
    chunks = read_chunks(path, whole)
    start = next(chunks, b"")
    for pattern, what in _NOT_DATA.items():
        if re.match(pattern, start[:1000].removeprefix(codecs.BOM_UTF8)):
            raise InputError(f"{source_name(path)} is {what}.")
    return chain([start] if start else [], chunks)


def read_chunks(path: str | Path, whole: bool) -> Iterator[bytes]:
    """The file's bytes, unpacked if it is gzipped. One that will be held `whole` has a limit."""
    name = source_name(path)
    try:
        with _opened(path) as file:
            size = os.fstat(file.fileno()).st_size if Path(path).is_file() else 0
            packed = file.peek(2).startswith(b"\x1f\x8b")
            stream, total = gzip.GzipFile(fileobj=file) if packed else file, 0
            while chunk := stream.read(BLOCK_BYTES):
                total += len(chunk)
                foretold = total * size // file.tell() if size and total > _FORETOLD_FROM else size
                if whole and max(total, foretold) > MAX_FILE_BYTES:
                    raise too_large(name, packed)
                yield chunk
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a damaged gzip file: {error}.") from error
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}.") from error


def too_large(name: str, packed: bool) -> InputError:
    limit = f"{MAX_FILE_BYTES / 2**30:g} GiB"
    return InputError(f"{name} is over the limit of {limit}{' when unpacked' * packed}.")


def _opened(path: str | Path) -> Any:
    return nullcontext(sys.stdin.buffer) if str(path) == STANDARD_INPUT else Path(path).open("rb")


def text_blocks(chunks: Iterable[bytes], name: str, encoding: str | None) -> Iterator[bytes]:
    rest, done = b"", 0
    for text in _as_utf8(chunks, name, encoding):
        text = rest + text
        # A carriage return at the end may be half of a line ending.
        held = b"\r" * text.endswith(b"\r")
        if b"\r" in text:
            text = text.removesuffix(held).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        end = text.rfind(b"\n") + 1
        if len(text) - end > MAX_LINE_BYTES:
            raise InputError(
                f"{name} has a line over the limit of {MAX_LINE_BYTES / 2**20:g} MiB. "
                f"It starts after {done + end:,} bytes of text."
            )
        # A few lines wait for more, so that a small file is one block.
        end *= 4 * end >= BLOCK_BYTES
        rest = text[end:] + held
        if end:
            yield text[:end]
            done += end
    if rest:
        rest = rest.replace(b"\r", b"\n")
        yield rest if rest.endswith(b"\n") else rest + b"\n"


def _as_utf8(chunks: Iterable[bytes], name: str, encoding: str | None) -> Iterator[bytes]:
    """The encoding is judged from the first chunk that is not plain ASCII."""
    decoder = None
    for number, chunk in enumerate(chain(chunks, [b""])):
        if decoder is None and (encoding or not chunk.isascii()):
            decoder = _decoder(encoding or _find_encoding(chunk))
        try:
            text = decoder.decode(chunk, final=not chunk).encode() if decoder else chunk
        except UnicodeError as error:
            raise _not_text(name, encoding) from error
        if b"\0" in text:
            raise _not_text(name, encoding)
        yield text if number else text.removeprefix(codecs.BOM_UTF8)


def _not_text(name: str, encoding: str | None) -> InputError:
    return InputError(
        f"{name} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Unpack it or save "
        "it as CSV, or name its encoding with --encoding."
    )


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "".encode(encoding)
    except (LookupError, ValueError) as error:
        raise InputError(f"there is no text encoding called {encoding!r}.") from error
    return codecs.getincrementaldecoder(encoding)()


def _find_encoding(chunk: bytes) -> str:
    from charset_normalizer import from_bytes

    if chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf_16"
    # A full chunk may end within a character.
    sample = chunk.rstrip(bytes(range(128, 256))) if len(chunk) == BLOCK_BYTES else chunk
    found = {match.encoding for match in from_bytes(sample, cp_isolation=ENCODINGS, threshold=1)}
    return next((encoding for encoding in ENCODINGS if encoding in found), ENCODINGS[0])


def listed(items: Sequence[str | int], most: int = 10) -> str:
    shown = [quoted(item) if isinstance(item, str) else str(item) for item in items[:most]]
    return ", ".join(shown) + (f" and {len(items) - most:,} more" if items[most:] else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
