"""A table or LIBSVM text as numeric rows and their labels, to fit on or to predict for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from widemargin.core.arrays import Matrix
from widemargin.core.errors import InputError, quoted
from widemargin.files.labels import Classes, find_classes
from widemargin.files.libsvm import LibsvmRows, looks_like_libsvm, parse_libsvm
from widemargin.files.numerals import DecimalMark
from widemargin.files.tables import Table, parse_table
from widemargin.files.text import listed, read_text
from widemargin.model.preparation import Column, IndexedColumns, TableColumns

# Sums of squares of larger numbers overflow.
MAX_MAGNITUDE = 1e100
# With more than this share of its cells non-zero, a matrix is no smaller for being sparse.
DENSE_SHARE = 0.5

# The names that spreadsheets and data frames give to row numbers, an empty one included.
_ROW_NUMBERS = re.compile(r"id|index|unnamed: 0|column 1", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    X: Matrix
    classes: Classes
    columns: TableColumns | IndexedColumns
    # What was assumed about the file, for the user to check.
    notes: list[str]


@dataclass(frozen=True, eq=False)
class NewRows:
    X: Matrix
    # One for each row, and empty where the file gives none.
    labels: list[str]
    notes: list[str]


def read_data(
    path: Path, encoding: str | None, decimal: DecimalMark | None, expect_libsvm: bool = False
) -> Table | LibsvmRows:
    """The content decides the format. `expect_libsvm` settles a file with one field a line."""
    text = read_text(path, encoding)
    is_libsvm = looks_like_libsvm(text)
    if is_libsvm or (is_libsvm is None and expect_libsvm):
        return parse_libsvm(text, str(path))
    return parse_table(text, str(path), decimal)


def training_set(
    data: Table | LibsvmRows, target: str | None = None, ignore: Sequence[str] = ()
) -> TrainingSet:
    if isinstance(data, Table):
        return _table_training_set(data, target, ignore)
    if target is not None or ignore:
        raise InputError(
            f"{data.source} is LIBSVM text, whose label is the first field. "
            "--target and --ignore apply only to tables."
        )
    classes = find_classes(data.labels, f"the label in {data.source}", data.place)
    if not data.X.nnz:
        raise InputError(f"{data.source} has no feature that is not zero.")
    columns = IndexedColumns(np.unique(data.X.indices))
    return TrainingSet(_libsvm_matrix(data, columns), classes, columns, [])


def new_rows(data: Table | LibsvmRows, columns: TableColumns | IndexedColumns) -> NewRows:
    if isinstance(data, Table) and isinstance(columns, TableColumns):
        return _table_rows(data, columns)
    if isinstance(data, LibsvmRows) and isinstance(columns, IndexedColumns):
        unseen = np.setdiff1d(data.X.indices, columns.features).tolist()
        note = f"Features that training never saw are left out: {listed(unseen)}."
        return NewRows(_libsvm_matrix(data, columns), data.labels, [note] if unseen else [])
    own, other = ("a table", "LIBSVM text")[:: 1 if isinstance(data, Table) else -1]
    raise InputError(f"{data.source} is {own}, but the model was fitted on {other}.")


def _table_training_set(table: Table, target: str | None, ignore: Sequence[str]) -> TrainingSet:
    notes = [] if table.has_header else ["No header was found, so the columns go by number."]
    label = len(table.names) - 1 if target is None else table.column(target)
    name = quoted(table.names[label])
    if target is None:
        notes.append(f"The target is the last column, {name}. --target names another.")
    left_out = {label, *map(table.column, ignore)}
    if 0 not in left_out and _holds_row_numbers(table):
        # In a file sorted by class, these would give the answer away.
        notes.append(f"Left out {quoted(table.names[0])}, which only numbers the rows.")
        left_out.add(0)
    features = [c for c in range(len(table.names)) if c not in left_out]
    if not features:
        raise InputError(f"{table.source} has no column to learn from, besides {name}.")
    classes = find_classes(
        table.columns[label], f"{name} in {table.source}", lambda row: table.place(row, label)
    )
    if others := [c for c in features if not table.is_numeric(c)]:
        first = others[0]
        raise InputError(
            f"{table.source} has columns that do not hold numbers: "
            f"{listed([table.names[c] for c in others])} (line {table.lines[0]} has "
            f"{quoted(table.columns[first][0])}). Leave each out with --ignore, or name the "
            "column of classes with --target."
        )
    for c in features:
        # Prediction finds columns by name, so each name must lead to one column.
        table.find(table.names[c])
    used = [Column(table.names[c], c) for c in features]
    columns = TableColumns(table.names, table.has_header, used, label)
    return TrainingSet(_table_matrix(table, features), classes, columns, notes)


def _holds_row_numbers(table: Table) -> bool:
    cells = table.columns[0]
    is_named_so = table.has_header and _ROW_NUMBERS.fullmatch(table.names[0]) is not None
    return is_named_so and all(map(str.isdigit, cells)) and len(set(cells)) == len(cells)


def _table_rows(table: Table, columns: TableColumns) -> NewRows:
    notes, label = [], None
    if table.has_header and columns.has_header:
        found = {name: table.find(name) for name in columns.feature_names}
        if missing := [name for name, column in found.items() if column is None]:
            raise InputError(
                f"{table.source} lacks columns that the model needs: {listed(missing)}. "
                f"It has {listed(table.names)}."
            )
        features = [column for column in found.values() if column is not None]
        label = table.find(columns.names[columns.target])
    else:
        notes.append("With no names to match, the columns are taken in the order of training.")
        features, label = _by_position(table, columns)
    labels = [""] * len(table.lines) if label is None or label in features else table.columns[label]
    return NewRows(_table_matrix(table, features), labels, notes)


def _by_position(table: Table, columns: TableColumns) -> tuple[list[int], int | None]:
    width, places = len(columns.names), [column.place for column in columns.used]
    if len(table.names) == width:
        return places, columns.target
    if len(table.names) == width - 1:
        return [place - (place > columns.target) for place in places], None
    raise InputError(
        f"{table.source} has {len(table.names)} columns. With no names to match, it needs "
        f"{width}, as in training, or {width - 1} without the labels."
    )


def _table_matrix(table: Table, features: list[int]) -> Matrix:
    X = np.empty((len(table.lines), len(features)))
    for place, column in enumerate(features):
        X[:, place] = table.numbers(column)
    for row, place in np.argwhere(np.abs(X) > MAX_MAGNITUDE)[:1]:
        raise _too_large(table.place(row, features[place]))
    return X


def _libsvm_matrix(rows: LibsvmRows, columns: IndexedColumns) -> Matrix:
    X = columns.select(rows.X)
    for entry in np.flatnonzero(np.abs(X.data) > MAX_MAGNITUDE)[:1]:
        raise _too_large(rows.place(int(np.searchsorted(X.indptr, entry, "right")) - 1))
    return X.toarray() if X.nnz > DENSE_SHARE * X.shape[0] * X.shape[1] else X


def _too_large(place: str) -> InputError:
    return InputError(f"{place}: a number is beyond the limit of ±{MAX_MAGNITUDE:g}.")
