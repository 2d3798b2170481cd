"""Delimited text, read a block at a time.

Polars splits the regular blocks of a large file. The csv module splits small files, which it does
in less time than Polars takes to import, and any block whose lines need a closer look.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import Any

from widemargin.core.errors import InputError, quoted
from widemargin.files.numerals import evident_mark
from widemargin.files.reading import Reading
from widemargin.files.tables.cells import Cells
from widemargin.files.tables.layout import (
    SAMPLE_ROWS,
    Layout,
    check_for_totals,
    check_width,
    find_layout,
    sample_size,
)
from widemargin.files.tables.table import Settled, Table
from widemargin.files.text import BLOCK_BYTES

# On a tie the earlier wins, since commas also occur inside numbers.
SEPARATORS = "\t;|,"
# From this size, Polars repays its import.
POLARS_FROM_BYTES = 2**21
# A wider table has so few rows in a block that starting its columns is most of the work.
WIDE_COLUMNS = 3000
# So it is split whole or, where memory must not grow, this many blocks at a time.
WIDE_BLOCKS = 8

_SEPARATOR_HINT = re.compile(rb"sep=([\t;|, ])$", re.MULTILINE)
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][+-]?\d+)?", re.ASCII)
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}

Part = tuple[list[Cells], Sequence[int]]


def read_delimited(blocks: Iterator[bytes], source: str, reading: Reading) -> Table:
    """One table of all the blocks. Titles, empty rows and empty nameless columns are left out."""
    splitter = _Splitter(blocks, source, reading, whole=True)
    parts = list(splitter.parts())
    columns, lines = parts[0]
    if len(parts) > 1:
        import numpy as np

        from widemargin.files.tables.series import joined

        columns = [joined(cells) for cells in zip(*(part[0] for part in parts), strict=True)]
        lines = np.concatenate([part[1] for part in parts]).data
    return splitter.table(columns, lines, is_last=True)


def delimited_tables(blocks: Iterator[bytes], source: str, reading: Reading) -> Iterator[Table]:
    """A table for each block, all with the same columns."""
    splitter = _Splitter(blocks, source, reading, whole=False)
    for part, following in pairwise(chain(splitter.parts(), [None])):
        assert part is not None
        yield splitter.table(*part, is_last=following is None)


class _Splitter:
    layout: Layout
    blocks: Iterator[bytes]

    def __init__(self, blocks: Iterator[bytes], source: str, reading: Reading, whole: bool) -> None:
        self.source, self.reading, self.settled = source, reading, Settled()
        self.names: dict[int, str] = {}
        first = next(blocks, b"")
        self.is_large = len(first) >= POLARS_FROM_BYTES
        hint = _SEPARATOR_HINT.match(first)
        first = first[hint.end() :] if hint else first
        given = _given_separator(reading.separator) or (hint[1].decode() if hint else None)
        self.separator = given or _find_separator(first)
        self._check_longest_line(first)
        rows, lines, open_line = self._split(first, 1, is_sample=True)
        if open_line and len(rows) < 2:
            raise self._unclosed(open_line)
        self.layout = find_layout(rows, lines, source, reading.header)
        self.is_wide = self.is_large and self.layout.width > WIDE_COLUMNS
        body = rows[lines.index(self.layout.first_line) :]
        self.numeric = _plain_columns(body) if self.is_large and not self.is_wide else set()
        self.blocks = chain([first.split(b"\n", self.layout.first_line - 1)[-1]], blocks)
        if self.is_wide:
            blocks, count = self.blocks, None if whole else WIDE_BLOCKS
            self.blocks = iter(lambda: b"".join(islice(blocks, count)), b"")

    def table(self, columns: list[Cells], lines: Sequence[int], is_last: bool) -> Table:
        self.names, self.settled.goes_on = self.names or self.layout.names(columns), not is_last
        shared = {"reading": self.reading, "separator": self.separator, "settled": self.settled}
        table = self.layout.table(self.names, columns, lines, **shared)
        if is_last:
            check_for_totals(table)
        return table

    def parts(self) -> Iterator[Part]:
        """The columns and lines of each block that has any rows."""
        line, rest = self.layout.first_line, b""
        lines: Sequence[int]
        for block in self.blocks:
            block, rest = rest + block, b""
            self._check_longest_line(block)
            if regular := self._split_regular(block):
                columns, holds = regular
                lines, line = (holds.nonzero()[0] + line).data, line + len(holds)
            else:
                rows, lines, open_line = self._split(block, line)
                columns = self.layout.columns(rows, lines)
                if open_line:
                    # A quoted cell may go on in the next block.
                    rest = block.split(b"\n", open_line - line)[-1]
                line = open_line or line + block.count(b"\n")
            if len(lines):
                yield columns, lines
        if rest:
            raise self._unclosed(line)

    def _check_longest_line(self, block: bytes) -> None:
        """Only a huge line makes a block this long, and splitting it would take long too."""
        if len(block) > 2 * BLOCK_BYTES:
            longest = max(block.split(b"\n"), key=len)
            check_width(1 + longest.count(self.separator.encode()), self.source)

    def _split_regular(self, block: bytes) -> tuple[list[Cells], Any] | None:
        if self.is_wide:
            from widemargin.files.tables.wide import split_wide

            width = self.layout.width
            return split_wide(block, self.separator, width) if self._has_points(block) else None
        if not self.is_large:
            return None
        from widemargin.files.tables.series import split_regular

        width, numeric = self.layout.width, self.numeric if self._has_points(block) else set()
        found = split_regular(block, self.separator, width, numeric & set(range(width)))
        # Where a block had more than plain numbers, later ones are likely to as well.
        self.numeric = {c for c, cells in enumerate(found[0]) if cells.is_typed} if found else set()
        return found

    def _has_points(self, block: bytes) -> bool:
        """Whether 1.234 can only be just over one."""
        marks = {self.reading.decimal, *self.settled.marks.values()}
        has_commas = self.separator == ";" or (self.separator != "," and b"," in block)
        return "comma" not in marks and not has_commas

    def _split(
        self, block: bytes, first_line: int, is_sample: bool = False
    ) -> tuple[list[list[str]], list[int], int | None]:
        """The rows that hold anything, their lines, and the line of a last row left open."""
        # The added empty line is the last row, unless an open quotation mark has swallowed it.
        reader = csv.reader(
            chain(_lines(block), ["\n"]), delimiter=self.separator, skipinitialspace=True
        )
        rows, lines, line = [], [], first_line
        try:
            for row in reader:
                if row and (row[0].strip() or "".join(row).strip()):
                    rows.append(row)
                    lines.append(line)
                    if is_sample and len(rows) >= sample_size(len(row)):
                        return rows, lines, None
                start, line = line, reader.line_num + first_line
        except csv.Error as error:
            raise InputError(
                f"{self.source}, line {line}: a cell is over {csv.field_size_limit():,} "
                "characters long. Is a quotation mark not closed?"
            ) from error
        if not row:
            return rows, lines, None
        whole = len(rows) - (lines[-1:] == [start])
        return rows[:whole], lines[:whole], start

    def _unclosed(self, line: int) -> InputError:
        return InputError(f"{self.source}, line {line}: a quotation mark is not closed.")


def _given_separator(text: str | None) -> str | None:
    separator = _SEPARATOR_NAMES.get(text or "", text)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"--separator must be one character, tab or space, not {quoted(text)}.")
    return separator


def _lines(block: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(block), "utf-8", newline="\n")


def _plain_columns(rows: list[list[str]]) -> set[int]:
    """Those that hold only plain numbers. Digits of one length may be a code, such as 02134."""
    # Beside "1.234,5", even 1.234 is not plain.
    if evident_mark(chain.from_iterable(rows)) == "comma":
        return set()
    return {
        c
        for c, cells in enumerate(zip(*rows, strict=False))
        if all(map(_PLAIN_NUMBER.fullmatch, cells))
        and not ("".join(cells).isdigit() and min(map(len, cells)) == max(map(len, cells)) > 3)
    }


def _find_separator(block: bytes) -> str:
    """The separator that cuts the most lines into the same number of cells."""
    top = (line.strip(" \n") for line in _lines(block) if line.strip() and line[:2] != "# ")
    sample = [re.sub(r'"[^"]*"', '"', line) for line in islice(top, SAMPLE_ROWS)]

    def agreeing(separator: str) -> int:
        counts = Counter(
            len(line.split()) - 1 if separator == " " else line.count(separator) for line in sample
        )
        return max((lines for cuts, lines in counts.items() if cuts), default=0)

    best = max(SEPARATORS, key=agreeing)
    return " " if 2 * agreeing(best) < len(sample) < 2 * agreeing(" ") else best
