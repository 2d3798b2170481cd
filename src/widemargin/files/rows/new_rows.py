"""New rows, a run at a time, as the columns that a saved model takes."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import InputError, quoted
from widemargin.files.data import Data
from widemargin.files.model_file import SavedModel
from widemargin.files.reading import DateOrder
from widemargin.files.rows.columns import GAP_ADVICE, dates, numbers
from widemargin.files.rows.surprises import Surprises
from widemargin.files.rows.targets import label_table
from widemargin.files.rows.training import libsvm_matrix
from widemargin.files.rows.words import Vocabulary
from widemargin.files.tables.table import MISSING, Table
from widemargin.files.text import listed
from widemargin.model.any_width import indexed_rows
from widemargin.model.kernel_model import KernelModel
from widemargin.model.preparation import Column, IndexedColumns, Preparation, TableColumns

if TYPE_CHECKING:
    from widemargin.files.libsvm.rows import LibsvmRows


@dataclass(frozen=True, eq=False)
class NewRows:
    X: Matrix
    # The rows' cells, which for LIBSVM text are its labels, and the target's place if it is there.
    table: Table
    target: int | None
    # What may follow a regression's true values, such as "kg".
    target_unit: str = ""


class RowReader:
    """A model with no columns of its own in `preparation` takes `n_columns` plain numbers."""

    def __init__(
        self,
        preparation: Preparation | None,
        n_columns: int = 0,
        feature_names: list[str] | None = None,
    ) -> None:
        self.preparation, self.n_columns, self.feature_names = preparation, n_columns, feature_names
        self.columns = preparation.columns if preparation else None
        self.surprises = Surprises(preparation)
        # A model from a LIBSVM file, which takes every feature of LIBSVM text as it comes.
        self.libsvm_model: KernelModel | None = None
        self._assumed: dict[str, None] = {}
        self._vocabularies: dict[int, Vocabulary] = {}

    @classmethod
    def of(cls, saved: SavedModel) -> "RowReader":
        reader, model = cls(saved.preparation, saved.n_columns, saved.feature_names), saved.model
        if isinstance(model, KernelModel) and model.first_index is not None:
            reader.libsvm_model = None if saved.preparation else model
        return reader

    def notes(self) -> list[str]:
        """On all the rows so far."""
        warnings = [f"Warning: {warning}" for warning in self.surprises.warnings()]
        return [*self._assumed, *self.surprises.notes(), *warnings]

    def read(self, data: Data, target: str | None = None) -> NewRows:
        is_table = isinstance(data, Table)
        if isinstance(self.columns, IndexedColumns if is_table else TableColumns):
            own, other = ("a table", "LIBSVM text")[:: 1 if is_table else -1]
            raise InputError(f"{data.source} is {own}, but the model was fitted on {other}.")
        if isinstance(data, Table):
            rows = self._table_rows(data, target)
        elif target is None:
            rows = NewRows(self._libsvm_rows(data), label_table(data), 0)
        else:
            raise InputError(f"{data.source} is LIBSVM text, and --target applies only to tables.")
        return replace(rows, X=self.scaled(rows.X))

    def scaled(self, X: Matrix) -> Matrix:
        self.surprises.look_at(X)
        return self.preparation.scaling.apply(X) if self.preparation else X

    def _libsvm_rows(self, rows: "LibsvmRows") -> Matrix:
        if isinstance(self.columns, IndexedColumns):
            X = libsvm_matrix(rows, self.columns)
            if not np.isin(rows.X.indices, self.columns.features).all():
                self.surprises.add_features(np.setdiff1d(rows.X.indices, self.columns.features))
            return X
        if self.libsvm_model is not None:
            rows.check_magnitudes()
            return indexed_rows(self.libsvm_model, rows.X)
        d = self.n_columns
        if np.any((rows.X.indices == 0) | (rows.X.indices > d)):
            raise InputError(f"{rows.source} has a feature index outside the model's 1 to {d}.")
        return libsvm_matrix(rows, IndexedColumns(np.arange(1, d + 1)))

    @cached_property
    def _table_columns(self) -> TableColumns:
        if isinstance(self.columns, TableColumns):
            return self.columns
        # Its own columns, which have nothing to fill a gap with, and then any labels.
        names = self.feature_names or [""] * self.n_columns
        used = [Column(name, place, fill=math.nan) for place, name in enumerate(names)]
        return TableColumns([*names, ""], self.feature_names is not None, used, self.n_columns)

    def _table_rows(self, table: Table, target: str | None) -> NewRows:
        if self.libsvm_model is not None and len(table.names) < self.n_columns:
            raise InputError(
                f"{table.source} has {len(table.names)} columns, but the model's features need "
                f"{self.n_columns:,}."
            )
        columns = self._table_columns
        table.settled.expects_comma = columns.decimal_comma
        if columns.missing:
            missing = (*table.reading.missing, *columns.missing)
            table = replace(table, reading=replace(table.reading, missing=missing))
        if table.has_header and columns.has_header:
            places, label = _by_name(table, columns)
        else:
            self._assumed["With no names to match, the columns go in the order of training."] = None
            _check_rows_above(table, columns)
            table = _with_its_gaps(table, columns)
            places, label = _by_position(table, columns)
        label = label if target is None else table.column(target)
        if target is not None and label in places:
            raise InputError(
                f"--target names {quoted(target)}, which the model predicts from. "
                "Name the column of true values."
            )
        values = np.empty((len(places), len(table.lines)))
        for row, column, place in zip(values, columns.used, places, strict=True):
            row[:] = self._column(table, place, column)
        label = None if label in places else label
        return NewRows(columns.encode(values.T), table, label, columns.target_unit)

    def _column(self, table: Table, place: int, column: Column) -> Array:
        if column.kind == "category":
            return self._categories(table, place, column)
        if column.kind == "number":
            values = numbers(table, place, GAP_ADVICE, column.unit)
        else:
            day_first = self._table_columns.day_first
            usual: DateOrder | None = None if day_first is None else "dmy" if day_first else "mdy"
            values = dates(table, place, usual, GAP_ADVICE)
            if table.settled.dates_assumed:
                first = "day" if day_first else "month"
                self._assumed[f"Dates are read with the {first} first, as in training."] = None
        if len(gaps := np.flatnonzero(np.isnan(values))):
            if math.isnan(column.fill):
                raise InputError(
                    f"{table.place(int(gaps[0]), place)}: the value is missing, and this model "
                    "has nothing to fill it with."
                )
            self.surprises.gaps[column.name] += len(gaps)
        return values

    def _categories(self, table: Table, place: int, column: Column) -> Array:
        if column.place not in self._vocabularies:
            self._vocabularies[column.place] = Vocabulary(column.categories)
        find, gaps = self._vocabularies[column.place].find, table.gaps(among_numbers=False)
        texts, codes = table.columns[place].distinct()
        texts = ["" if text.casefold() in gaps else text for text in texts]
        known = np.array(list(map(find, texts)))
        if len(unseen := np.flatnonzero(known < 0)):
            spellings = (texts[t] or "(empty)" for t in unseen.tolist())
            self.surprises.add_categories(column.name, spellings, int((known[codes] < 0).sum()))
        return known[codes]


def _by_name(table: Table, columns: TableColumns) -> tuple[list[int], int | None]:
    found = {column.name: table.find(column.name) for column in columns.used}
    if missing := [name for name, place in found.items() if place is None]:
        raise InputError(
            f"{table.source} lacks columns that the model needs: {listed(missing)}. "
            f"{table.contents()}"
        )
    label = None if columns.target is None else table.find(columns.names[columns.target])
    return [place for place in found.values() if place is not None], label


def _check_rows_above(table: Table, columns: TableColumns) -> None:
    """What was passed over as a title or a header may be known from training as something else."""
    known = {text.casefold() for column in columns.used for text in column.categories if text}
    for line, row in table.above.items():
        place = f"{table.source}, {table.at_lines([line])}"
        cells = {cell.casefold() for cell in row}
        if table.reading.header is None and (cells & known or cells <= MISSING):
            raise InputError(f"{place} may be a row of data. Say --no-header or --header.")
        if columns.has_header and [cell.casefold() for cell in row] == [
            column.name.casefold() for column in columns.used
        ]:
            raise InputError(
                f"{place} names the model's columns, but the rows below it split into "
                f"{len(table.names)} cells. Say which --separator the file has, or tab for none."
            )


def _with_its_gaps(table: Table, columns: TableColumns) -> Table:
    """An empty nameless column is a spacer or one of gaps. The number of columns may say which."""
    width = len(columns.names)
    # A separator at the end of each row adds an empty column past the last of training's.
    while (last := len(table.names) + len(table.left_out) - 1) >= width and last in table.left_out:
        if table.left_out[last].count("") < len(table.lines):
            break
        table = replace(table, left_out={c: v for c, v in table.left_out.items() if c != last})
    empty = list(table.left_out)
    counts = {width, width - (columns.target is not None)}
    as_gaps, as_spacers = len(table.names) + len(empty) in counts, len(table.names) in counts
    if not empty or (as_gaps and as_spacers and empty == [columns.target]):
        return table
    if as_gaps and not as_spacers:
        return table.with_every_column()
    filled = [place for place, cells in table.left_out.items() if cells.count("") < len(cells)]
    if as_gaps or filled:
        raise InputError(
            f"{table.source}: column {(filled or empty)[0] + 1} starts empty and has no name, so "
            "it may be a spacer or a column with gaps. Remove it, or write NA in its gaps."
        )
    return table


def _by_position(table: Table, columns: TableColumns) -> tuple[list[int], int | None]:
    width, places, label = len(columns.names), [c.place for c in columns.used], columns.target
    if len(table.names) == width:
        return places, label
    if label is not None and len(table.names) == width - 1:
        return [place - (place > label) for place in places], None
    if len(table.names) == len(places) and not table.separator:
        return list(range(len(places))), None
    without = f", or {width - 1} without the target" * (label is not None)
    raise InputError(
        f"{table.source} has {len(table.names)} columns. With no names to match, it needs "
        f"{width}, as in training{without}."
    )
