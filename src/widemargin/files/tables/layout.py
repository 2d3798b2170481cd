"""Where the table is in a grid of cells: below any titles, under a header or none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, takewhile, zip_longest
from typing import Any

from widemargin.core.errors import InputError
from widemargin.files.dates import is_date
from widemargin.files.numerals import CURRENCIES, is_number
from widemargin.files.tables.cells import Cells, ListCells
from widemargin.files.tables.table import MISSING_NUMBER, Table, mostly_numbers

# The separator and the header are judged from this many rows at the top. Of a wide table fewer are
# taken, once they hold this many cells, but enough to reach past any titles.
SAMPLE_ROWS, _SAMPLE_CELLS, _FEWEST_SAMPLE_ROWS = 100, 100_000, 12
# Five times as many as a table of gene expression has.
MAX_COLUMNS = 100_000

# A number, a fraction or a date: something that seldom names a column.
_FIGURES = re.compile(r"\W*+\d[\W\d]*+([eE][+-]?\d+)?")
# What may stand under a name: a unit in brackets, a currency or per cent sign, or dashes.
_UNIT_OR_RULE = re.compile(rf"[-–—=]*|[(\[]\D*[)\]]|[%{CURRENCIES}]")
_TARGET_NAMES = frozenset({"class", "label", "target"})
# Data frames number nameless columns from 0. With this many, that is no row of data.
_NUMBERED_FROM = 4
# With fewer rows, names may match the words below them by chance.
_ROWS_TO_SHOW_REPEATS = 5


@dataclass(frozen=True)
class Layout:
    source: str
    header: list[str] | None
    first_line: int
    # A separator at the end of a row may be there or not, so a row has `needed` to `width` cells.
    needed: int
    width: int
    above: dict[int, list[str]]

    def columns(self, rows: list[list[str]], lines: Sequence[int]) -> list[Cells]:
        width = self.width
        for row, line in zip(rows, lines, strict=True):
            if len(row) != width:
                if len(row) < self.needed or "".join(row[width:]).strip():
                    model = "the header" if self.header else f"line {self.first_line}"
                    raise InputError(
                        f"{self.source}, line {line}: {model} has {self.needed} cells, "
                        f"but this row has {len(row)}."
                    )
                row[:] = (row + [""] * width)[:width]
        cells = _stripped(list(chain.from_iterable(rows)))
        return [ListCells(cells[c::width]) for c in range(width)]

    def names(self, columns: list[Cells]) -> dict[int, str]:
        """The name of each column that has a name or holds anything, by its place."""
        given = self.header or [""] * self.width
        kept = [
            c
            for c, cells in enumerate(columns)
            if given[c] or cells.is_typed or cells[0] or cells.count("") < len(cells)
        ]
        return {c: given[c] or f"column {number}" for number, c in enumerate(kept, 1)}

    def table(
        self, names: dict[int, str], columns: list[Cells], lines: Sequence[int], **more: Any
    ) -> Table:
        """Of the columns that `names` has, with any of `Table`'s other fields."""
        kept, has_header = [columns[c] for c in names], self.header is not None
        more["left_out"] = {c: cells for c, cells in enumerate(columns) if c not in names}
        more["above"] = self.above
        return Table(self.source, list(names.values()), kept, lines, has_header, **more)


def sample_size(width: int) -> int:
    return max(min(SAMPLE_ROWS, _SAMPLE_CELLS // width), _FEWEST_SAMPLE_ROWS)


def find_layout(
    rows: list[list[str]], lines: list[int], source: str, has_header: bool | None
) -> Layout:
    """From the first rows that hold anything, and their lines."""
    check_width(max(map(len, rows), default=0), source)
    rows = [_stripped(row) for row in rows]
    start, header = _find_header(rows, has_header) if rows else (0, None)
    if header and start + 1 < len(rows) and _is_row_of_units(rows[start : start + 2]):
        start += 1
    if start >= len(rows):
        hint = " If its first row is data, say --no-header." * (header is not None)
        raise InputError(f"{source} has no rows of data.{hint}")
    model = header or rows[start]
    needed = max(c for c, cell in enumerate(model, 1) if cell)
    above = dict(zip(lines, rows[:start], strict=False))
    return Layout(source, header, lines[start], needed, len(model), above)


def _is_row_of_units(rows: list[list[str]]) -> bool:
    """Where the next row looks the same, such cells are data."""
    first, second = (all(map(_UNIT_OR_RULE.fullmatch, row)) for row in rows)
    return first and not second and not _is_wordy(rows[1])


def check_width(width: int, source: str) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{source} has {width:,} columns. The limit is {MAX_COLUMNS:,}.")


def check_for_totals(table: Table) -> None:
    first_column = table.columns[0]
    last = "" if first_column.is_typed else first_column[len(first_column) - 1]
    is_total = last.casefold().rstrip(":") in ("total", "totals", "grand total")
    if is_total and first_column.count(last) == 1:
        place = table.at_lines([table.lines[-1]])
        raise InputError(f"{table.source}, {place}: this is a row of totals. Remove it.")


def _find_header(rows: list[list[str]], has_header: bool | None) -> tuple[int, list[str] | None]:
    """The first row of data, and the column names if there are any."""
    # Names hold no numbers, and nor do most titles.
    top = list(takewhile(_is_wordy, rows))
    width = max(map(_filled, rows[len(top) :] or rows))
    # A title may hold a date or a count, but is shorter than the names below it.
    first_full = next(r for r, row in enumerate(rows) if _filled(row) >= width)
    if first_full > len(top) and _is_wordy(full := rows[first_full]):
        lacks_gaps = MISSING_NUMBER.isdisjoint(cell.casefold() for cell in full if cell)
        top = rows[: first_full + 1] if lacks_gaps else top
    if has_header is None:
        top = top[: next((r for r in range(len(top)) if _repeats_below(rows, r)), len(top))]
        candidates = [
            r for r, row in enumerate(top) if r == len(top) - 1 or not row[0].startswith("# ")
        ]
        fullest = max(candidates, key=lambda r: _filled(top[r]), default=None)
        if fullest is not None and 2 * _filled(top[fullest]) > width:
            first, *others = top[fullest]
            return fullest + 1, [first.removeprefix("# "), *others]
    start = min(len(top), next(r for r, row in enumerate(rows) if 2 * _filled(row) > width))
    if has_header or (has_header is None and _is_header(rows[start], rows[start + 1 :])):
        return start + 1, rows[start]
    return start, None


def _is_wordy(row: list[str]) -> bool:
    return not any(map(_FIGURES.fullmatch, row))


def _repeats_below(rows: list[list[str]], r: int) -> bool:
    """Categories come again further down their columns, and names do not."""
    row = rows[r]
    below = [other for other in rows[r + 1 :] if other != row]
    columns = zip_longest(*below)
    repeated = sum(cell in column for cell, column in zip(row, columns, strict=False) if cell)
    return len(below) >= _ROWS_TO_SHOW_REPEATS and 2 * repeated > len(row)


def _is_header(row: list[str], body: list[list[str]]) -> bool:
    """A header may also mix numbers, such as years, with a word that cannot be data."""
    if len(row) >= _NUMBERED_FROM and row == list(map(str, range(len(row)))) and row not in body:
        return not all(cell.isdigit() for other in body for cell in other)
    misfits = words = 0
    for c, cell in enumerate(row):
        if not re.fullmatch(r"[^\W\d]\D*", cell) or cell.casefold() in MISSING_NUMBER:
            continue
        below = [other[c] for other in body if c < len(other)]
        if cell in below:
            words += 1
        elif cell.casefold() in _TARGET_NAMES or mostly_numbers(below) or _are_dates(below):
            misfits += 1
    return misfits > words or (misfits > 0 and not any(map(is_number, row)))


def _are_dates(cells: list[str]) -> bool:
    return bool(cells) and all(map(is_date, cells))


def _stripped(cells: Sequence[str]) -> list[str]:
    return list(map(str.strip, cells))


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")
