"""A table's column as floats: numbers, dates as days, or categories as their places."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.errors import InputError, quoted
from widemargin.files.dates import date_readings, is_date
from widemargin.files.numerals import MAX_MAGNITUDE, is_number, plain_decimal
from widemargin.files.reading import DateOrder
from widemargin.files.rows.words import group, word_key
from widemargin.files.tables.cells import ListCells
from widemargin.files.tables.table import Table, mostly_numbers
from widemargin.model.preparation import Kind

# Each category becomes a column of the model.
MAX_CATEGORIES = 1000
# Among numbers, words are no typing mistakes once this many cells, and this share, hold them...
STRAY_CELLS, STRAY_SHARE = 5, 0.05
# ...if the column has only a few levels, such as 0, 1, 2 and 3+, or this many words, as codes have.
FEW_LEVELS, MANY_WORDS = 20, 10
GAP_ADVICE = "Correct it, or name it with --missing if it means a gap."

_PADDED = re.compile(r"0\d{3,}")
_MEASUREMENT = re.compile(r"[-+]?[\d.,]*\d ?((?:°|[^\W\d])\D{0,7})")


@dataclass(frozen=True, eq=False)
class Values:
    kind: Kind
    # NaN for a gap in a number or a date. A gap in a category is the category "".
    floats: Array
    categories: list[str] = field(default_factory=list)
    # The spellings that were read as another category.
    merged: dict[str, str] = field(default_factory=dict)
    unit: str = ""


def read_column(table: Table, column: int, advice: str) -> Values:
    """As the kind that most of its cells are. `advice` follows the report of one that is not."""
    return _measurements(table, column, advice) or categories(table, column)


def _measurements(table: Table, column: int, advice: str) -> Values | None:
    cells, gaps = table.columns[column], table.gaps(among_numbers=True)
    if cells.is_typed:
        return Values("number", numbers(table, column, advice))
    present = [cell for cell in cells.sample() if cell.casefold() not in gaps]
    present = present or [cell for cell in cells.distinct()[0] if cell.casefold() not in gaps]
    if mostly_numbers(present[:: 1 + len(present) // FEW_LEVELS]):
        # Postal and product codes have a fixed length, and may start with a zero.
        is_padded = len(set(map(len, present))) == 1 and _PADDED.fullmatch(min(present))
        if is_padded and "".join(present).isdigit():
            return None
        values, strays = _numbers(table, column)
        if _are_codes(table, column, strays):
            return None
        _refuse_numbers(table, column, strays, advice)
        return Values("number", values)
    if 2 * sum(map(is_date, present)) > len(present):
        return Values("date", dates(table, column, advice=advice))
    for unit, count in Counter(map(_unit, present)).most_common(1):
        # The sample of a column with many gaps may hold few of its values.
        levels = cells.distinct()[0] if unit and 2 * count > len(present) else []
        if unit and sum(text.casefold() not in gaps for text in levels) > FEW_LEVELS:
            return Values("number", numbers(table, column, advice, unit), unit=unit)
    return None


def _unit(cell: str) -> str | None:
    found = _MEASUREMENT.fullmatch(cell)
    return found[1] if found else None


def numbers(table: Table, column: int, advice: str = "", unit: str = "") -> Array:
    if unit and not table.columns[column].is_typed:
        gaps = table.gaps(among_numbers=True)
        bare = ListCells(
            "" if cell.casefold() in gaps else cell.removesuffix(unit).rstrip()
            for cell in table.columns[column]
        )
        table = replace(
            table, columns=[*table.columns[:column], bare, *table.columns[column + 1 :]]
        )
    values, strays = _numbers(table, column)
    _refuse_numbers(table, column, strays, advice)
    return values


def _numbers(table: Table, column: int) -> tuple[Array, Array]:
    """The values, and the rows that hold neither a number nor a gap."""
    cells, mark = table.columns[column], table.mark(column)
    values = cells.floats(mark)
    if not table.reading.missing and np.abs(values).max(initial=0) <= MAX_MAGNITUDE:
        return values, np.empty(0, np.intp)
    rows = np.flatnonzero(~np.isfinite(values))
    if len(rows):
        texts, codes = cells.distinct(rows)
        gaps = table.gaps(among_numbers=True)
        read = np.array([float(plain_decimal(text, mark) or "nan") for text in texts])
        is_gap = np.array([text.casefold() in gaps for text in texts])
        values[rows] = read[codes]
        rows = rows[(np.isnan(read) & ~is_gap)[codes]]
    for text in table.reading.missing:
        # The model remembers the code as it was typed, for a file that may have had the other mark.
        other = plain_decimal(text.strip(), "point" if mark == "comma" else "comma")
        code = float(plain_decimal(text.strip(), mark) or other or "nan")
        with np.errstate(over="ignore"):
            values[values == (np.float32(code) if cells.is_float32 else code)] = np.nan
    for row in np.flatnonzero(np.abs(values) > MAX_MAGNITUDE)[:1].tolist():
        place = table.place(row, column)
        raise InputError(f"{place}: a number is beyond the limit of ±{MAX_MAGNITUDE:g}.")
    return values, rows


def _are_codes(table: Table, column: int, strays: Array) -> bool:
    cells = table.columns[column]
    if len(strays) < max(STRAY_CELLS, STRAY_SHARE * len(cells)):
        return False
    words = [text for text in cells.distinct(strays)[0] if not is_number(text)]
    # Numbers with a unit after them are measurements, however many there are.
    units = {_unit(word) or word for word in words}
    return bool(words) and (len(units) >= MANY_WORDS or len(cells.distinct()[0]) <= FEW_LEVELS)


def _refuse_numbers(table: Table, column: int, strays: Array, advice: str) -> None:
    if len(strays):
        cell = table.columns[column][int(strays[0])]
        other_mark = f" with a decimal {table.mark(column)}, as the others are" * is_number(cell)
        raise _stray(table, column, strays, f"a number{other_mark}", advice)


def _stray(table: Table, column: int, strays: Array, expected: str, advice: str) -> InputError:
    row, others = int(strays[0]), len(strays) - 1
    if table.columns[column][row] == table.names[column]:
        return InputError(f"{table.place(row, column)}: the header comes again here. Remove it.")
    more = f", nor {'is' if others == 1 else 'are'} {others:,} more below it" * (others > 0)
    found = f"{quoted(table.columns[column][row])} is not {expected}{more}"
    return InputError(f"{table.place(row, column)}: {found}. {advice}".rstrip())


def dates(table: Table, column: int, usual: DateOrder | None = None, advice: str = "") -> Array:
    """`usual` is the order to take if nothing in the file shows it."""
    texts, codes = table.columns[column].distinct()
    readings = _readings(texts)
    gaps, settled = table.gaps(among_numbers=True), table.settled
    is_gap = np.array([text.casefold() in gaps for text in texts])
    readings[is_gap] = np.nan
    order = table.reading.dates or settled.dates or _evident_order(readings)
    doubtful = np.abs(readings[:, 0] - readings[:, 1]) > 0
    if order is None and doubtful.any():
        others = chain.from_iterable(c.sample() for c in table.columns if is_date(c[0]))
        order = _evident_order(_readings(list(others)))
        if usual and order not in (None, usual):
            # Another column's order is too little to overrule training's.
            order = None
        elif order is None and usual:
            order, settled.dates_assumed = usual, True
        if order is None:
            row = int(doubtful[codes].argmax())
            raise InputError(
                f"{table.place(row, column)}: {quoted(texts[codes[row]])} could have its day or "
                "its month first. Say which with --dates dmy or --dates mdy."
            )
    settled.dates = order
    values = readings[:, int(order == "mdy")]
    if len(strays := np.flatnonzero((np.isnan(values) & ~is_gap)[codes])):
        in_other_order = not np.isnan(readings[codes[strays[0]]]).all()
        how = f" with its {'month' if order == 'mdy' else 'day'} first (see --dates)"
        raise _stray(table, column, strays, f"a date{how * in_other_order}", advice)
    return values[codes]


def _readings(texts: list[str]) -> Array:
    return np.array(list(map(date_readings, texts)), float).reshape(-1, 2)


def _evident_order(readings: Array) -> DateOrder | None:
    day_first, month_first = np.count_nonzero(~np.isnan(readings), axis=0)
    return None if day_first == month_first else "dmy" if day_first > month_first else "mdy"


def categories(table: Table, column: int) -> Values:
    texts, codes = table.columns[column].distinct()
    gaps = table.gaps(among_numbers=False)
    # Too many to be used, however they are spelt.
    if len(texts) > 10 * MAX_CATEGORIES:
        return Values("category", codes.astype(float), texts)
    texts = ["" if text.casefold() in gaps else text for text in texts]
    found = group(texts, codes, word_key(texts))
    return Values("category", found.codes.astype(float), found.spellings, found.merged)
