"""Delimited text as spreadsheets and people save it.

Cells stay text, so that decimals can be read exactly and labels keep their spelling.
"""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, takewhile
from pathlib import Path

from widemargin.core.errors import InputError, quoted
from widemargin.files.numerals import DecimalMark, evident_mark, is_number, plain_decimal
from widemargin.files.text import listed, read_text

# On a tie the earlier wins, since commas also occur inside numbers.
SEPARATORS = "\t;|,"
# The separator and the header are judged from this many rows at the top.
SAMPLE_ROWS = 100
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "?"})

_SEPARATOR_HINT = re.compile(r"sep=([\t;|, ])$", re.MULTILINE)
# A number, a fraction or a date: something that seldom names a column.
_FIGURES = re.compile(r"\W*\d[\W\d]*([eE][+-]?\d+)?")
_WITHOUT_PLAIN = str.maketrans("", "", "0123456789.eE+-")
_TARGET_NAMES = frozenset({"class", "label", "target"})


@dataclass(frozen=True, eq=False)
class Table:
    """`columns[c][r]` is a cell's text, without outer spaces. `lines[r]` is its line in the file.

    A column with no name, as in a file with no header, is called "column 1", "column 2" and so on.
    """

    source: str
    names: list[str]
    columns: list[list[str]]
    lines: list[int]
    has_header: bool
    separator: str
    decimal_mark: DecimalMark | None = None

    def place(self, row: int, column: int) -> str:
        """Where a cell is, for a message."""
        name = quoted(self.names[column]) if self.has_header else column + 1
        return f"{self.source}, line {self.lines[row]}, column {name}"

    def find(self, name: str) -> int | None:
        """The column with this name, or else with this name in another case or spacing."""
        alike = self._columns_by_key.get(_key(name), [])
        found = [c for c in alike if self.names[c] == name] or alike
        if len(found) > 1:
            raise InputError(f"{self.source} has {len(found)} columns called {quoted(name)}.")
        return found[0] if found else None

    def column(self, name: str) -> int:
        """Like `find`, but the column must exist. It may also be given by its number, from 1."""
        found = self.find(name)
        if found is not None:
            return found
        if re.fullmatch(r"[1-9][0-9]{0,8}", name) and int(name) <= len(self.names):
            return int(name) - 1
        names = listed(self.names, 40)
        raise InputError(f"{self.source} has no column {quoted(name)}. It has {names}.")

    def is_numeric(self, column: int) -> bool:
        """Whether at least half the cells that hold anything are numbers, so a typo is no bar."""
        return _mostly_numbers(self.columns[column])

    def decimals(self, column: int) -> list[str]:
        """Each cell as `float` and `Fraction` read it. A cell that is no number is an error."""
        cells, mark = self.columns[column], self.mark(column)
        spellings = []
        for row, cell in enumerate(cells):
            spelling = plain_decimal(cell, mark)
            if spelling is None:
                cause = f"{quoted(cell)} is not a number" if cell else "the cell is empty"
                if is_number(cell):
                    cause += f" with a decimal {mark}, as the others are"
                raise InputError(f"{self.place(row, column)}: {cause}.")
            spellings.append(spelling)
        return spellings

    def numbers(self, column: int) -> list[float]:
        """The same as floats. A number too large for one is infinite."""
        cells = self.columns[column]
        # A quick way past the cell-by-cell check, for the usual column.
        if self.mark(column) == "point" and not "".join(cells).translate(_WITHOUT_PLAIN):
            with suppress(ValueError):
                return list(map(float, cells))
        return list(map(float, self.decimals(column)))

    def mark(self, column: int) -> DecimalMark:
        """The column's decimal mark, for `plain_decimal`. One that cannot be told is an error."""
        cells = self.columns[column]
        if mark := self.decimal_mark or evident_mark(cells):
            return mark
        # Only where semicolons hint at decimal commas can 1.234 mean over a thousand.
        suspect = re.compile("[.,]" if self.separator == ";" else ",")
        if not re.search("[.,]", "".join(cells)):
            return "point"
        if self._common_mark:
            return self._common_mark
        for row, cell in enumerate(cells):
            if suspect.search(cell) and is_number(cell):
                raise InputError(
                    f"{self.place(row, column)}: {quoted(cell)} could be "
                    f"{plain_decimal(cell, 'point')} or {plain_decimal(cell, 'comma')}. "
                    "Say which with --decimal point or --decimal comma."
                )
        return "point"

    @cached_property
    def _common_mark(self) -> DecimalMark | None:
        return evident_mark(chain(*(cells for cells in self.columns if _mostly_numbers(cells))))

    @cached_property
    def _columns_by_key(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for c, name in enumerate(self.names):
            columns.setdefault(_key(name), []).append(c)
        return columns


def read_table(
    path: str | Path, encoding: str | None = None, decimal: DecimalMark | None = None
) -> Table:
    """Read a CSV or TSV file. Title rows, empty rows and empty nameless columns are left out."""
    return parse_table(read_text(path, encoding), str(path), decimal)


def parse_table(text: str, source: str, decimal: DecimalMark | None = None) -> Table:
    if hint := _SEPARATOR_HINT.match(text):
        separator, text = hint[1], text[hint.end() :]
    else:
        separator = _find_separator(text)
    rows, lines = _split(text, separator, source)
    start, header = _find_header([_stripped(row) for row in rows[:SAMPLE_ROWS]])
    rows, lines = rows[start:], lines[start:]
    if not rows:
        raise InputError(f"{source} has no rows of data.")

    columns = _to_columns(rows, lines, header, source)
    names = (header or []) + [""] * len(columns)
    kept = [c for c, cells in enumerate(columns) if names[c] or any(cells)]
    first = columns[kept[0]]
    if first[-1].casefold() in ("total", "totals", "grand total") and first.count(first[-1]) == 1:
        raise InputError(f"{source}, line {lines[-1]}: this is a row of totals. Remove it.")
    return Table(
        source=source,
        names=[names[c] or f"column {number}" for number, c in enumerate(kept, 1)],
        columns=[columns[c] for c in kept],
        lines=lines,
        has_header=header is not None,
        separator=separator,
        decimal_mark=decimal,
    )


def _find_separator(text: str) -> str:
    """The separator that cuts the most lines into the same number of cells."""
    top = (line[0].strip(" ") for line in re.finditer(r"^(?!# ).*\S.*", text, re.MULTILINE))
    sample = [re.sub(r'"[^"]*"', '"', line) for line in islice(top, SAMPLE_ROWS)]

    def agreeing(separator: str) -> int:
        pattern = re.compile(" +" if separator == " " else re.escape(separator))
        counts = Counter(len(pattern.findall(line)) for line in sample)
        return max((lines for cuts, lines in counts.items() if cuts), default=0)

    best = max(SEPARATORS, key=agreeing)
    return " " if 2 * agreeing(best) < len(sample) < 2 * agreeing(" ") else best


def _split(text: str, separator: str, source: str) -> tuple[list[list[str]], list[int]]:
    """The rows that hold anything, and the line on which each starts."""
    # The added empty line is the last row, unless an open quotation mark has swallowed it.
    reader = csv.reader(io.StringIO(text + "\n\n"), delimiter=separator, skipinitialspace=True)
    rows, lines, line, start = [], [], 1, 1
    try:
        for row in reader:
            if row and (row[0].strip() or "".join(row).strip()):
                rows.append(row)
                lines.append(line)
            start, line = line, reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source}, line {line}: a cell is over {csv.field_size_limit():,} characters long. "
            "Is a quotation mark not closed?"
        ) from error
    if row:
        raise InputError(f"{source}, line {start}: a quotation mark is not closed.")
    return rows, lines


def _find_header(rows: list[list[str]]) -> tuple[int, list[str] | None]:
    """The first row of data, and the column names if there are any."""
    if not rows:
        return 0, None
    # Titles and names hold no numbers. Of such rows at the top, the fullest is the header.
    top = list(takewhile(lambda row: not any(map(_FIGURES.fullmatch, row)), rows))
    body = rows[len(top) :] or rows
    width = max(map(_filled, body))
    candidates = [
        r for r, row in enumerate(top) if r == len(top) - 1 or not row[0].startswith("# ")
    ]
    fullest = max(candidates, key=lambda r: _filled(top[r]), default=None)
    if fullest is not None and 2 * _filled(top[fullest]) > width:
        first, *others = top[fullest]
        return fullest + 1, [first.removeprefix("# "), *others]
    # A header may also mix numbers, such as years, with a word that cannot be data.
    for c, cell in enumerate(body[0]):
        below = [row[c] for row in body[1:] if c < len(row)]
        is_word = re.fullmatch(r"[^\W\d]\D*", cell) and cell.casefold() not in MISSING
        is_name = is_word and (cell.casefold() in _TARGET_NAMES or _mostly_numbers(below))
        if is_name and cell not in below:
            return len(top) + 1, body[0]
    return len(top), None


def _to_columns(
    rows: list[list[str]], lines: list[int], header: list[str] | None, source: str
) -> list[list[str]]:
    model = header or _stripped(rows[0])
    # A separator at the end of a row may be there or not.
    width, needed = len(model), max(c for c, cell in enumerate(model, 1) if cell)
    for row, line in zip(rows, lines, strict=True):
        if len(row) != width:
            if len(row) < needed or "".join(row[width:]).strip():
                raise InputError(
                    f"{source}, line {line}: "
                    f"{'the header' if header else f'line {lines[0]}'} has {needed} cells, "
                    f"but this row has {len(row)}."
                )
            row[:] = (row + [""] * width)[:width]
    cells = _stripped(list(chain.from_iterable(rows)))
    return [cells[c::width] for c in range(width)]


def _stripped(cells: Sequence[str]) -> list[str]:
    return list(map(str.strip, cells))


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _mostly_numbers(cells: list[str]) -> bool:
    spread = cells[:: 1 + len(cells) // 1000]
    present = [cell for cell in spread if cell.casefold() not in MISSING]
    return bool(present) and 2 * sum(map(is_number, present)) >= len(present)


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())
