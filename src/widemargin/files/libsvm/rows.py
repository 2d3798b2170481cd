"""LIBSVM's text format: one row a line, as `label index:value index:value …`."""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from scipy import sparse

from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import InputError, quoted
from widemargin.files.libsvm.fields import Entries, cut_entries
from widemargin.files.numerals import MAX_MAGNITUDE
from widemargin.files.text import read_blocks, source_name
from widemargin.model.sparse_columns import with_width

# NumPy reads this much in half of Numba's loading time, but such data needs Numba next anyway.
_LOAD_FROM_BYTES = 4e6
# Even with Numba loaded, fetching the scanner takes as long as NumPy does for this much.
_SCAN_FROM_BYTES = 2e5

_TWO_FIELDS = re.compile(r"^[^\S\n]*[^\s#:,;]++(?:[:,;]|[^\S\n]+[^\s#]).*", re.MULTILINE)
_ROW_START = re.compile(r"\s*(?:[^\s:;]+\s+)?(?:qid|-?\d+):\s*[^\s,;:]*(?:\s|$)")

_bytes_read = 0


@dataclass(frozen=True, eq=False)
class LibsvmRows:
    """Feature i is column i of the CSR matrix `X` in every file, whether or not 0 is used.

    A line that starts with a feature has the label "".
    """

    source: str
    X: Matrix
    labels: list[str]
    lines: Array

    def place(self, row: int) -> str:
        return f"{self.source}, line {self.lines[row]}"

    def targets(self) -> Array:
        """The labels as numbers, which is all that LIBSVM's programs take."""
        targets = numbers_in(self.labels)
        if targets is None:
            label = next(text for text in dict.fromkeys(self.labels) if numbers_in([text]) is None)
            hint = " If the file is a table, use widemargin fit or predict." * (not self.X.nnz)
            raise InputError(
                f"{self.place(self.labels.index(label))}: the label must be a number within "
                f"±{MAX_MAGNITUDE:g}, but is {quoted(label) if label else 'missing'}.{hint}"
            )
        return targets

    def serial_numbers(self, most: int) -> Array:
        """With a precomputed kernel, feature 0 of a training row is its number, from 1."""
        numbers = self.X[:, :1].toarray()[:, 0]
        for row in np.flatnonzero((numbers < 1) | (numbers > most) | (numbers % 1 != 0))[:1]:
            raise InputError(
                f"{self.place(row)}: with a precomputed kernel, the first feature must be 0:n, "
                f"where n is the row's serial number, from 1 to {most:,}."
            )
        return numbers.astype(np.int64)

    def check_magnitudes(self) -> None:
        values = self.X.data
        if max(values.max(initial=0), -values.min(initial=0)) > MAX_MAGNITUDE:
            row = self.X.indptr.searchsorted(np.argmax(np.abs(values) > MAX_MAGNITUDE), "right") - 1
            raise InputError(
                f"{self.place(row)}: a number is beyond the limit of ±{MAX_MAGNITUDE:g}."
            )


def numbers_in(texts: list[str]) -> Array | None:
    """None, unless each text is a number within the limit."""
    try:
        numbers = np.fromiter(map(float, texts), np.float64, len(texts))
    except ValueError:
        return None
    # Python would read 1_0 as ten.
    return (
        numbers if np.all(np.abs(numbers) <= MAX_MAGNITUDE) and "_" not in "".join(texts) else None
    )


def filled_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, with its number."""
    number, end = 1, 0
    for line in re.finditer(r"\S.*", text):
        number, end = number + text.count("\n", end, line.start()), line.end()
        yield number, line[0]


def looks_like_libsvm(text: str) -> bool | None:
    """Judged by the first line with two fields. With no such line, it could be either."""
    line = _TWO_FIELDS.search(text)
    return None if line is None else _ROW_START.match(line[0]) is not None


def read_libsvm(path: str | Path, encoding: str | None = None) -> LibsvmRows:
    return joined(stream_libsvm(path, encoding, whole=True))


def stream_libsvm(
    path: str | Path, encoding: str | None = None, whole: bool = False, may_compile: bool = True
) -> Iterator[LibsvmRows]:
    """Only a file that will be held `whole` has a limit on its size."""
    return parse_blocks(read_blocks(path, encoding, whole), source_name(path), 1, may_compile)


def parse_libsvm(content: bytes | str, source: str, first_line: int = 1) -> LibsvmRows:
    block = content.encode() if isinstance(content, str) else content
    return joined(parse_blocks([block], source, first_line))


def parse_blocks(
    blocks: Iterable[bytes], source: str, first_line: int = 1, may_compile: bool = True
) -> Iterator[LibsvmRows]:
    """The rows of each block that has any. A block is UTF-8, and holds whole lines."""
    is_empty = True
    for block in blocks:
        entries, n_lines = _entries(block, source, first_line, may_compile)
        first_line += n_lines
        if entries.labels:
            is_empty = False
            yield _rows(entries, source)
    if is_empty:
        raise InputError(f"{source} has no rows of data.")


def joined(blocks: Iterable[LibsvmRows]) -> LibsvmRows:
    parts = list(blocks)
    if len(parts) == 1:
        return parts[0]
    width = max(part.X.shape[1] for part in parts)
    X = sparse.vstack([with_width(part.X, width) for part in parts], "csr")
    labels = list(chain.from_iterable(part.labels for part in parts))
    return LibsvmRows(parts[0].source, X, labels, np.concatenate([part.lines for part in parts]))


def _entries(block: bytes, source: str, first_line: int, may_compile: bool) -> tuple[Entries, int]:
    global _bytes_read
    _bytes_read += len(block)
    if may_compile and _bytes_read >= (
        _SCAN_FROM_BYTES if "numba" in sys.modules else _LOAD_FROM_BYTES
    ):
        from widemargin.files.libsvm.scanner import scan_entries

        if scanned := scan_entries(block, first_line):
            return scanned
    return cut_entries(block.decode(errors="replace"), source, first_line), block.count(b"\n")


def _rows(entries: Entries, source: str) -> LibsvmRows:
    labels, lines, row_starts, indices, values = entries
    shape = len(labels), int(indices.max(initial=0)) + 1
    X = sparse.csr_matrix((values, indices, row_starts), shape)
    if not X.has_canonical_format:
        X.sort_indices()
        _refuse_repeat(X, lines, source)
        X.has_canonical_format = True
    X.eliminate_zeros()
    return LibsvmRows(source, X, labels, lines)


def _refuse_repeat(X: Matrix, lines: Array, source: str) -> None:
    rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    for entry in np.flatnonzero((np.diff(rows) == 0) & (np.diff(X.indices) == 0))[:1]:
        raise InputError(
            f"{source}, line {lines[rows[entry]]}: index {X.indices[entry]} comes twice."
        )
