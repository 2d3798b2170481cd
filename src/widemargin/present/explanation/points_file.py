"""The rows, classes and names of a small problem, from a table or LIBSVM text."""

from dataclasses import dataclass

from widemargin.core.errors import InputError, quoted
from widemargin.exact.numbers import Vector, is_number, to_fraction
from widemargin.exact.problem import check_size, to_points
from widemargin.files.data import read_data
from widemargin.files.numerals import plain_decimal
from widemargin.files.reading import Reading
from widemargin.files.tables.table import Table, mostly_numbers

# A column with one of these titles names the rows, even if it holds numbers.
NAME_TITLES = frozenset({"id", "name", "row", "point", "#", "no", "no."})


@dataclass(frozen=True)
class FilePoints:
    points: list[Vector]
    labels: list[str]
    names: list[str] | None
    columns: list[str] | None
    # What was assumed, for the command to say.
    notes: list[str]


def read_points(path: str, reading: Reading, **picks: str | None) -> FilePoints:
    """`target` and `names` each pick a column, and `columns` picks several, with commas between."""
    data = read_data(path, reading)
    if isinstance(data, Table):
        return _from_table(data, **picks)
    if any(picks.values()):
        raise InputError(
            f"{data.source} is LIBSVM text; --target, --columns and --names need a table"
        )
    used = sorted(set(data.X.indices.tolist()))
    points = list(to_points(data.X[:, used], data.source))
    return FilePoints(points, data.labels, None, [f"x{k}" for k in used], [])


def _from_table(
    table: Table, target: str | None, names: str | None, columns: str | None
) -> FilePoints:
    notes = []
    label_column = len(table.names) - 1 if target is None else table.column(target)
    if target is None:
        title = f", {quoted(table.names[-1])}" * table.has_header
        notes.append(f"The class is taken from the last column{title}; --target chooses another.")
    used = [c for c in range(len(table.names)) if c != label_column]
    if columns is not None:
        chosen = [table.column(name.strip()) for name in columns.split(",")]
        if label_column in chosen:
            raise InputError(
                f"{quoted(table.names[label_column])} is the class, so it cannot be in --columns"
            )
        spare, used = [c for c in used if c not in chosen], chosen
    else:
        spare = used
    if names is not None:
        name_column: int | None = table.column(names)
    elif (name_column := next((c for c in spare if _names_rows(table, c)), None)) is not None:
        notes.append(f"The rows are named by {quoted(table.names[name_column])}.")
    used = [c for c in used if c != name_column or columns is not None]
    if not used:
        raise InputError(f"{table.source} needs a column of numbers as well as the class")
    check_size(len(table.lines), len(used))
    labels, gaps = list(table.columns[label_column]), table.gaps(among_numbers=False)
    for row, label in enumerate(labels):
        if label.casefold() in gaps:
            raise InputError(f"{table.place(row, label_column)}: the class is missing")
    return FilePoints(
        list(zip(*(_fractions(table, c) for c in used), strict=True)),
        labels,
        None if name_column is None else _row_names(list(table.columns[name_column])),
        [table.names[c] for c in used] if table.has_header else None,
        notes,
    )


def _names_rows(table: Table, column: int) -> bool:
    """Text names the rows only if it mostly differs; a category must not be dropped unseen."""
    if table.names[column].casefold() in NAME_TITLES:
        return True
    cells = table.columns[column]
    return _is_text(table, column) and 2 * len(set(cells)) > len(cells)


def _is_text(table: Table, column: int) -> bool:
    sample = table.columns[column].sample()
    return not mostly_numbers(sample) and not any(map(is_number, sample))


def _row_names(cells: list[str]) -> list[str]:
    return [cell or str(number) for number, cell in enumerate(cells, 1)]


def _fractions(table: Table, column: int) -> Vector:
    cells = list(table.columns[column])
    if _is_text(table, column):
        raise InputError(
            f"{table.place(0, column)}: {quoted(cells[0])} is not a number. If this column is the "
            "class, name it with --target; otherwise choose the numeric ones with --columns."
        )
    mark = table.mark(column)
    first_row = dict(zip(reversed(cells), range(len(cells) - 1, -1, -1), strict=True))
    values = {}
    for cell in dict.fromkeys(cells):
        # Of what the table does not read as a decimal, only a fraction may be read here.
        spelling = plain_decimal(cell, mark) or (
            cell if "/" in cell or not is_number(cell) else None
        )
        place = table.place(first_row[cell], column)
        if spelling is None:
            raise InputError(f"{place}: {quoted(cell)} has no decimal {mark}, as the others do")
        values[cell] = to_fraction(spelling, place)
    return tuple(values[cell] for cell in cells)
