"""Reading a user's file as text."""

from collections.abc import Sequence
from pathlib import Path

from charset_normalizer import from_bytes

from widemargin.core.errors import InputError, quoted

# A file is read whole, and takes several times its size in memory once it is parsed.
MAX_FILE_BYTES = 2**31
# In order of preference. Left to choose, the detector misreads many short files.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: str | Path, encoding: str | None = None) -> str:
    """The file's text, with no byte-order mark and with every line ending as a line feed."""
    content = _read_bytes(Path(path))
    text: str | None
    try:
        if encoding:
            text = content.decode(encoding)
        else:
            matches = from_bytes(content, cp_isolation=ENCODINGS, threshold=1)
            match = min(matches, key=lambda found: ENCODINGS.index(found.encoding), default=None)
            text = None if match is None else str(match)
    except LookupError as error:
        raise InputError(f"there is no text encoding called {encoding!r}.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not {encoding} text: {error}.") from error
    if text is None or "\0" in text:
        raise InputError(
            f"{path} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Unpack it or "
            "save it as CSV, or name its encoding with --encoding."
        )
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def listed(items: Sequence[str | int], most: int = 10) -> str:
    shown = [quoted(item) if isinstance(item, str) else str(item) for item in items[:most]]
    return ", ".join(shown) + (f" and {len(items) - most:,} more" if items[most:] else "")


def _read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size <= MAX_FILE_BYTES:
            with path.open("rb") as stream:
                # A pipe has no size, so the read has a limit too.
                content = stream.read(-1 if path.is_file() else MAX_FILE_BYTES + 1)
            if len(content) <= MAX_FILE_BYTES:
                return content
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error
    raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES / 2**30:g} GiB for a text file.")
