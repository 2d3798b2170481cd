"""Removing large offsets, such as a timestamp's, which would cancel in a linear solver's sums."""

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.model.plain import dense

# A column is looked at if it is this many times further from zero than its end rows are apart.
_FAR = 100


def without_offsets(X: Matrix) -> tuple[Matrix, Array | None]:
    """X less an offset for each column, and those offsets; or else X itself and None.

    Only a column whose entries are within a factor of two of each other is moved. The subtraction
    is then exact, even in float32, and a sparse matrix gains no entries.
    """
    columns = far_columns(X)
    offsets = offsets_of(X, columns, *column_ranges(X, columns)) if len(columns) else None
    return (X, None) if offsets is None else (less(X, offsets), offsets.astype(np.float64))


def far_columns(X: Matrix) -> Array:
    columns, first, last = _end_rows(X)
    with np.errstate(over="ignore"):
        apart = np.abs(first - last)
        return columns[np.abs(first) > _FAR * np.where(apart > 0, apart, 1)]


def column_ranges(X: Matrix, columns: Array) -> tuple[Array, Array]:
    if isinstance(X, np.ndarray):
        part = X if 4 * len(columns) > X.shape[1] else X[:, columns]
    else:
        part = X[:, columns]
    low, high = (dense(ends).ravel() for ends in (part.min(axis=0), part.max(axis=0)))
    if part is X:
        low, high = low[columns], high[columns]
    return low, high


def offsets_of(X: Matrix, columns: Array, low: Array, high: Array) -> Array | None:
    """From those columns' least and greatest entries, in X's own type."""
    narrow = ((low > 0) & (high / 2 <= low)) | ((high < 0) & (low / 2 >= high))
    if not narrow.any():
        return None
    offsets = np.zeros(X.shape[1], X.dtype)
    offsets[columns[narrow]] = (low / 2 + high / 2)[narrow]
    return offsets


def less(X: Matrix, offsets: Array) -> Matrix:
    if isinstance(X, np.ndarray):
        return np.subtract(X, offsets, order="C")
    values = offsets[X.indices]
    return type(X)((np.subtract(X.data, values, out=values), X.indices, X.indptr), X.shape)


def _end_rows(X: Matrix) -> tuple[Array, Array, Array]:
    """The columns that the first and the last row both store, and their values in each."""
    if isinstance(X, np.ndarray):
        return np.arange(X.shape[1]), X[0], X[-1]
    head, tail = slice(*X.indptr[:2]), slice(*X.indptr[-2:])
    columns, first, last = np.intersect1d(X.indices[head], X.indices[tail], True, True)
    return columns, X.data[head][first], X.data[tail][last]
