"""Learning a preparation from some of a file's rows."""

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
    examples: TrainingSet,
    rows: Array | slice = slice(None),
    scale: bool = True,
    for_new_rows: bool = True,
) -> Prepared:
    """Only `rows` decide the categories, the filling of gaps and the scaling.

    Unless it is `for_new_rows` too, a column with no gaps is spared the search for its median.
    """
    learn, columns = learn_scaling if scale else no_scaling, examples.columns
    if isinstance(columns, TableColumns):
        return _prepare_table(examples, columns, rows, learn, for_new_rows)
    learnt = learn(examples.values[rows])
    preparation = Preparation(columns, learnt.scaling, examples.target.labels, learnt.ranges)
    treatments = _scaling_treatments(learnt, columns.feature_names)
    return Prepared(preparation, treatments, learnt.scaling.apply(examples.values))


def _prepare_table(
    examples: TrainingSet,
    columns: TableColumns,
    rows: Array | slice,
    learn: Callable[[Matrix], LearntScaling],
    for_new_rows: bool,
) -> Prepared:
    values, used, numeric = examples.values, list(columns.used), ~columns.is_category
    has_gaps = np.isnan(values).any(axis=0)
    if for_new_rows:
        # One call is far quicker for a wide table than one for each column.
        medians = np.median(values[rows], axis=0).tolist()
        used = [
            column if column.kind == "category" else replace(column, fill=median)
            for column, median in zip(used, medians, strict=True)
        ]
    if changing := np.flatnonzero(has_gaps | ~numeric).tolist():
        values = values.copy(order="F")
        for c in changing:
            used[c] = _learn_column(used[c], values[:, c], rows)
    if changing or for_new_rows:
        columns = replace(columns, used=used)

    def names(*kinds: str) -> list[str]:
        return [column.name for column in used if column.kind in kinds]

    # A category's 0/1 columns stay as they are, and play no part in how the rest are judged.
    width = columns.bounds[-1]
    offset, factor, ranges = np.zeros(width), np.ones(width), np.outer([0.0, 1.0], np.ones(width))
    treatments = []
    if numeric.any():
        own = values[rows] if numeric.all() else values[:, numeric][rows]
        learnt, places = learn(own), columns.bounds[:-1][numeric]
        offset[places], factor[places] = learnt.scaling.offset, learnt.scaling.factor
        ranges[:, places] = learnt.ranges
        treatments = _scaling_treatments(learnt, names("number", "date"))
    filled = [used[c].name for c in np.flatnonzero(has_gaps).tolist()]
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


def _learn_column(column: Column, cells: Array, rows: Array | slice) -> Column:
    """Fills the gaps in `cells`, or renumbers them by the categories that `rows` have."""
    if column.kind == "category":
        seen = np.bincount(cells[rows].astype(np.intp), minlength=len(column.categories)) > 0
        cells[:] = np.where(seen, seen.cumsum() - 1, -1)[cells.astype(np.intp)]
        return replace(column, categories=[column.categories[c] for c in np.flatnonzero(seen)])
    gaps = np.isnan(cells)
    own = cells[rows][~gaps[rows]]
    cells[gaps] = median = float(np.median(own)) if len(own) else 0.0
    return replace(column, fill=median)


def _scaling_treatments(learnt: LearntScaling, names: list[str]) -> list[Treatment]:
    return [
        Treatment(action, [names[c] for c in places.tolist()])
        for action, places in learnt.treatments.items()
    ]
