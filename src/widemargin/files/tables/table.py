"""A table's named columns of cells, and where each cell is in its file."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

from widemargin.core.errors import InputError, quoted
from widemargin.files.numerals import evident_mark, is_number, plain_decimal
from widemargin.files.reading import AS_FOUND, DateOrder, DecimalMark, Reading
from widemargin.files.tables.cells import Cells
from widemargin.files.text import listed

# A workbook's errors are gaps, so they are also once it is saved as text.
_SHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
MISSING = frozenset({"", "na", "n/a", "<na>", "nan", "nat", "null", "?", *_SHEET_ERRORS})
# Among words these may mean something, but not among numbers or dates.
MISSING_NUMBER = MISSING | {"-", "--", "–", "—", ".", "none", "missing", "n.a."}


@dataclass
class Settled:
    """What the cells so far have shown, which holds for the rest of the file too."""

    marks: dict[int, DecimalMark] = field(default_factory=dict)
    # Whether a block is still to come, and the columns that were read with a point unsettled.
    goes_on: bool = False
    assumed_points: set[int] = field(default_factory=set)
    # Whether the model was trained on decimal commas.
    expects_comma: bool = False
    dates: DateOrder | None = None
    dates_assumed: bool = False


@dataclass(frozen=True, eq=False)
class Table:
    """`columns[c][r]` is a cell, and `lines[r]` is its line in the file.

    A column with no name, as in a file with no header, is called "column 1", "column 2" and so on.
    """

    source: str
    names: list[str]
    columns: list[Cells]
    lines: Sequence[int]
    has_header: bool
    reading: Reading = AS_FOUND
    # Empty unless the file is delimited text.
    separator: str = ""
    settled: Settled = field(default_factory=Settled)
    # By their places in the file, the nameless columns that were empty in its first rows.
    left_out: dict[int, Cells] = field(default_factory=dict)
    # The rows above the data that hold anything, by their lines: titles, the header and units.
    above: dict[int, list[str]] = field(default_factory=dict)

    def with_every_column(self) -> "Table":
        names, columns = list(self.names), list(self.columns)
        for place, cells in self.left_out.items():
            names.insert(place, f"column {place + 1}")
            columns.insert(place, cells)
        return replace(self, names=names, columns=columns, left_out={})

    @property
    def line_word(self) -> str:
        return "line" if self.separator else "row"

    def at_lines(self, lines: list[int]) -> str:
        return f"{self.line_word}{'s' * (len(lines) > 1)} {listed(lines, 5)}"

    def place(self, row: int, column: int) -> str:
        """Where a cell is, for a message."""
        name = quoted(self.names[column]) if self.has_header else column + 1
        return f"{self.source}, {self.line_word} {self.lines[row]}, column {name}"

    def find(self, name: str) -> int | None:
        """The column with this name, or else with this name in another case or spacing."""
        found = self._columns_by_name.get(name) or self._columns_by_key.get(_key(name), [])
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
        is_list = "," in name and all(self.find(part) is not None for part in name.split(","))
        advice = "Give the option once for each column." if is_list else self.contents()
        raise InputError(f"{self.source} has no column {quoted(name)}. {advice}")

    def contents(self) -> str:
        """What there is, for a message about what there is not."""
        if not self.has_header:
            return (
                f"It has no header, so its columns go by number, 1 to {len(self.names)}. "
                "If it has one, say --header."
            )
        hint = " If that is several, name their --separator." * (len(self.names) == 1)
        return f"It has {listed(self.names, 40)}.{hint}"

    def gaps(self, among_numbers: bool) -> frozenset[str]:
        """The spellings of an empty cell, in lower case."""
        usual, own = MISSING_NUMBER if among_numbers else MISSING, self.reading.missing
        return usual | {text.strip().casefold() for text in own} if own else usual

    def mark(self, column: int) -> DecimalMark:
        """The column's decimal mark, for `plain_decimal`. One that cannot be told is an error."""
        cells, marks = self.columns[column], self.settled.marks
        assumed = self.settled.assumed_points
        if cells.is_typed and not (self.separator and self.settled.expects_comma):
            if self.settled.goes_on and column not in assumed and _has_fractions(cells):
                assumed.add(column)
            return "point"
        mark = self.reading.decimal or marks.get(column) or evident_mark(cells.sample())
        marked = [] if mark else cells.marked()
        if mark := mark or evident_mark(marked) or (self._common_mark if marked else None):
            if mark == "comma" and column in assumed:
                raise InputError(
                    f"{self.place(0, column)}: from about here the decimal mark is a comma, but "
                    "earlier rows were read with a point. Say which with --decimal."
                )
            return marks.setdefault(column, mark)
        # Only where semicolons or training hint at decimal commas can 1.234 mean over a thousand.
        hints_at_comma = self.separator == ";" or self.settled.expects_comma
        for cell in marked:
            if ("," in cell or hints_at_comma) and is_number(cell):
                raise InputError(
                    f"{self.place(list(cells).index(cell), column)}: {quoted(cell)} could be "
                    f"{plain_decimal(cell, 'point')} or {plain_decimal(cell, 'comma')}. "
                    "Say which with --decimal point or --decimal comma."
                )
        if marked and self.settled.goes_on:
            assumed.add(column)
        return "point"

    @cached_property
    def _common_mark(self) -> DecimalMark | None:
        samples = (cells.sample() for cells in self.columns if self.separator or not cells.is_typed)
        found = evident_mark(chain.from_iterable(filter(mostly_numbers, samples)))
        return found or next(iter(self.settled.marks.values()), None)

    @cached_property
    def _columns_by_name(self) -> dict[str, list[int]]:
        return _places(self.names)

    @cached_property
    def _columns_by_key(self) -> dict[str, list[int]]:
        return _places(map(_key, self.names))


def _has_fractions(cells: Cells) -> bool:
    values = cells.floats("point")
    return bool((abs(values - values.round()) > 0).any())


def _places(texts: Iterable[str]) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for place, text in enumerate(texts):
        places.setdefault(text, []).append(place)
    return places


def mostly_numbers(cells: Iterable[str], gaps: frozenset[str] = MISSING_NUMBER) -> bool:
    """Whether at least half the cells that hold anything are numbers, so a typo is no bar."""
    present = [cell for cell in cells if cell.casefold() not in gaps]
    return bool(present) and 2 * sum(map(is_number, present)) >= len(present)


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())
