"""A data file in any format. Its content decides which, and not its name."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from widemargin.core.errors import InputError
from widemargin.files.reading import AS_FOUND, Reading
from widemargin.files.tables.delimited import delimited_tables, read_delimited
from widemargin.files.tables.table import Table
from widemargin.files.text import data_chunks, released, source_name, text_blocks

if TYPE_CHECKING:
    from widemargin.files.libsvm.rows import LibsvmRows

Data: TypeAlias = "Table | LibsvmRows"

_PARQUET = b"PAR1\x15"
# A zip archive, as .xlsx, .xlsb and .ods are, and the older .xls.
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_INDEX = re.compile(rb"(?:^|\s)(?:qid|-?\d+):")
# The format of a text is judged from this much of its start.
_SAMPLE_BYTES = 2**17


def read_data(path: str | Path, reading: Reading = AS_FOUND) -> Data:
    """The whole file."""
    (data,) = _read(path, reading, whole=True, expect_libsvm=False)
    return data


def read_parts(
    path: str | Path, reading: Reading = AS_FOUND, expect_libsvm: bool = False
) -> Iterator[Data]:
    """Runs of the file's rows. `expect_libsvm` settles a file with one field a line."""
    return _read(path, reading, whole=False, expect_libsvm=expect_libsvm)


def _read(path: str | Path, reading: Reading, whole: bool, expect_libsvm: bool) -> Iterator[Data]:
    # The readers are imported as they are needed, since most load a library.
    source, rest = source_name(path), data_chunks(path, whole)
    start = next(rest, b"")
    chunks = chain([start], rest)
    if start.startswith(_WORKBOOKS):
        from widemargin.files.tables.workbook import read_workbook

        yield read_workbook(b"".join(chunks), source, reading)
        return
    if reading.sheet is not None:
        raise InputError(f"--sheet is for a workbook, and {source} is not one.")
    if start.startswith(_PARQUET):
        from widemargin.files.tables.frames import parquet_tables

        is_plain = Path(path).is_file() and _starts_with(Path(path), _PARQUET)
        yield from parquet_tables(
            Path(path) if is_plain else b"".join(chunks), source, reading, whole
        )
        return

    texts = text_blocks(chunks, source, reading.encoding)
    # A file over a limit is refused before any of it is parsed.
    texts = released(list(texts)) if whole else texts
    first = next(texts, b"")
    blocks = chain([first], texts)
    if _is_libsvm(first[:_SAMPLE_BYTES], expect_libsvm):
        from widemargin.files.libsvm.rows import joined, parse_blocks

        parts = parse_blocks(blocks, source)
        yield from [joined(parts)] if whole else parts
    elif whole:
        yield read_delimited(blocks, source, reading)
    else:
        yield from delimited_tables(blocks, source, reading)


def _starts_with(path: Path, start: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(start)) == start


def _is_libsvm(sample: bytes, expected: bool) -> bool:
    if not expected and not (b":" in sample and _INDEX.search(sample)):
        return False
    from widemargin.files.libsvm.rows import looks_like_libsvm

    verdict = looks_like_libsvm(sample.decode(errors="ignore"))
    return expected if verdict is None else verdict
