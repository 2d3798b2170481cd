"""Learning a preparation from some of a file's rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.estimators.tables.scaling import LearntScaling, learn_scaling, no_scaling
from widemargin.files.rows.training import TrainingSet
from widemargin.model.preparation import Column, Preparation, Scaling, TableColumns, Treatment


@dataclass(frozen=True, eq=False)
class Prepared:
    preparation: Preparation
    treatments: list[Treatment]
    # Every row of the file, whether or not it was learnt from.
    X: Matrix


def learn_preparation(
    examples: TrainingSet, rows: Array | slice = slice(None), scale: bool = True
) -> Prepared:
    """Only `rows` decide the categories, the filling of gaps and the scaling."""
    learn, columns = learn_scaling if scale else no_scaling, examples.columns
    if isinstance(columns, TableColumns):
        return _prepare_table(examples, columns, rows, learn)
    learnt = learn(examples.values[rows])
    preparation = Preparation(columns, learnt.scaling, examples.target.labels, learnt.ranges)
    treatments = _scaling_treatments(learnt, columns.feature_names)
    return Prepared(preparation, treatments, learnt.scaling.apply(examples.values))


def _prepare_table(
    examples: TrainingSet,
    columns: TableColumns,
    rows: Array | slice,
    learn: Callable[[Matrix], LearntScaling],
) -> Prepared:
    values = examples.values.copy(order="F")
    has_gaps = np.isnan(values).any(axis=0)
    # One call is far quicker for a wide table than one for each column.
    medians = np.median(values[rows], axis=0).tolist()
    used = [
        _learn_column(column, cells, rows, median)
        for column, cells, median in zip(columns.used, values.T, medians, strict=True)
    ]
    columns = replace(columns, used=used)

    def names(*kinds: str) -> list[str]:
        return [column.name for column in used if column.kind in kinds]

    # A category's 0/1 columns stay as they are, and play no part in how the rest are judged.
    width = columns.bounds[-1]
    offset, factor, ranges = np.zeros(width), np.ones(width), np.outer([0.0, 1.0], np.ones(width))
    numeric = np.array([column.kind != "category" for column in used])
    treatments = []
    if numeric.any():
        own = values[rows] if numeric.all() else values[:, numeric][rows]
        learnt, places = learn(own), columns.bounds[:-1][numeric]
        offset[places], factor[places] = learnt.scaling.offset, learnt.scaling.factor
        ranges[:, places] = learnt.ranges
        treatments = _scaling_treatments(learnt, names("number", "date"))
    filled = [column.name for column, gaps in zip(used, has_gaps, strict=True) if gaps]
    treatments += [
        Treatment("read as dates, and counted in days", names("date")),
        Treatment("read without the unit after each number", [c.name for c in used if c.unit]),
        Treatment("gaps filled with the median", filled),
        Treatment("one 0/1 column for each category", names("category")),
        Treatment("gaps taken as a category", [c.name for c in used if "" in c.categories]),
    ]
    preparation = Preparation(columns, Scaling(offset, factor), examples.target.labels, ranges)
    X = preparation.scaling.apply(columns.encode(values))
    return Prepared(preparation, [done for done in treatments if done.columns], X)


def _learn_column(column: Column, cells: Array, rows: Array | slice, median: float) -> Column:
    """Fills the gaps in `cells`, or renumbers them by the categories that `rows` have.

    `median` is that of `rows`, and NaN if they have gaps.
    """
    if column.kind == "category":
        seen = np.bincount(cells[rows].astype(np.intp), minlength=len(column.categories)) > 0
        cells[:] = np.where(seen, seen.cumsum() - 1, -1)[cells.astype(np.intp)]
        return replace(column, categories=[column.categories[c] for c in np.flatnonzero(seen)])
    gaps = np.isnan(cells)
    if math.isnan(median):
        own = cells[rows][~gaps[rows]]
        median = float(np.median(own)) if len(own) else 0.0
    cells[gaps] = median
    return replace(column, fill=median)


def _scaling_treatments(learnt: LearntScaling, names: list[str]) -> list[Treatment]:
    return [
        Treatment(action, [names[c] for c in places.tolist()])
        for action, places in learnt.treatments.items()
    ]
