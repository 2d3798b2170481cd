"""Learning how to scale columns, so that none outweighs the rest merely by its unit."""

from dataclasses import dataclass

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.model.preparation import Scaling

# Data this empty and this wide is like text: its columns are rare events, not measurements.
SPARSE_SHARE, SPARSE_COLUMNS = 0.1, 50
# Columns share a unit, as pixels do, when this many, and this share, span exactly the same range.
SAME_UNIT_COLUMNS, SAME_UNIT_SHARE = 8, 1 / 4


@dataclass(frozen=True, eq=False)
class LearntScaling:
    scaling: Scaling
    # The columns that had each treatment, by its name in words.
    treatments: dict[str, Array]
    # (2, n_columns) each column's least and greatest value.
    ranges: Array


def no_scaling(X: Matrix) -> LearntScaling:
    d = X.shape[1]
    return LearntScaling(
        Scaling(np.zeros(d), np.ones(d)), {"left as given": np.arange(d)}, _ranges(X)
    )


def learn_scaling(X: Matrix) -> LearntScaling:
    """Standardise, except where that would let a column's rare values outweigh everything."""
    n, d = X.shape
    low, high = ranges = _ranges(X)
    filled, ones, mean, variance = _statistics(X)
    spread, size = np.sqrt(variance), np.maximum(-low, high)
    is_sparse = d >= SPARSE_COLUMNS and filled.sum() < SPARSE_SHARE * n * d
    mostly_zero = 2 * filled < n

    offset, factor, undecided = np.zeros(d), np.ones(d), np.ones(d, bool)
    treatments = {}

    def treat(name: str, chosen: Array, centre: Array | float, unit: Array | float) -> None:
        chosen = chosen & undecided
        if chosen.any():
            treatments[name] = np.flatnonzero(chosen)
            offset[chosen] = np.broadcast_to(centre, d)[chosen]
            factor[chosen] = 1 / np.broadcast_to(unit, d)[chosen]
            undecided[chosen] = False

    # Centring a column that is mostly zero would fill it, and moves no distance between rows.
    centre = np.where(mostly_zero, 0.0, mean)
    varies = (low < high) & (spread > 0)
    treat("ignored (constant)", ~varies, low, np.inf)
    is_flag = filled == ones
    same_unit = _same_unit(low, high, varies, is_flag, filled / n)
    if same_unit.any():
        common = np.sqrt(variance[same_unit].mean())
        treat("scaled together (one unit)", same_unit, centre, common)
    treat("left as given (0/1)", is_flag, 0.0, 1.0)
    if is_sparse:
        treat("left as given (sparse)", size <= 1, 0.0, 1.0)
        treat("scaled to at most 1 (sparse)", mostly_zero, 0.0, size)
    treat("standardised", varies, centre, spread)
    return LearntScaling(Scaling(offset, factor), treatments, ranges)


def _same_unit(low: Array, high: Array, varies: Array, is_flag: Array, share: Array) -> Array:
    """The columns that span the table's whole range or much of it, and their rarely used kin."""
    measures = varies & ~is_flag
    least, greatest = low[measures].min(initial=np.inf), high[measures].max(initial=-np.inf)
    spanning = np.count_nonzero(measures & (low == least) & (high == greatest))
    if spanning < max(SAME_UNIT_COLUMNS, SAME_UNIT_SHARE * np.count_nonzero(varies)):
        return np.zeros_like(varies)
    return varies & ((4 * (high - low) >= greatest - least) | (share < SPARSE_SHARE))


def _statistics(X: Matrix) -> tuple[Array, Array, Array, Array]:
    """For each column: how many values are not 0, how many are 1, their mean and variance."""
    n, d = X.shape
    if isinstance(X, np.ndarray):
        return (X != 0).sum(axis=0), (X == 1).sum(axis=0), X.mean(axis=0), X.var(axis=0)

    def total(entries: Array | None) -> Array:
        return np.bincount(X.indices, entries, d)

    mean = total(X.data) / n
    squares = total(np.square(X.data - mean[X.indices])) + (n - total(None)) * mean**2
    return total(X.data != 0), total(X.data == 1), mean, squares / n


def _ranges(X: Matrix) -> Array:
    if isinstance(X, np.ndarray):
        return np.array([X.min(axis=0), X.max(axis=0)])
    # SciPy's own would first copy the matrix column by column, for each of the two.
    is_full = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]
    low, high = ranges = np.where(is_full, [[np.inf], [-np.inf]], 0.0)
    np.minimum.at(low, X.indices, X.data)
    np.maximum.at(high, X.indices, X.data)
    return ranges
