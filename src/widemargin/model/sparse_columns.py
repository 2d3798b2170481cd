"""Choosing and renumbering the columns of a CSR matrix that may be billions of columns wide.

SciPy's own indexing would allocate an array as long as the width.
"""

import numpy as np

from widemargin.core.arrays import Array, Matrix

# With this share of its cells non-zero, a matrix is no smaller for being sparse.
_DENSE_SHARE = 0.5


def used_columns(X: Matrix) -> Array:
    if X.shape[1] <= X.nnz:
        return np.flatnonzero(np.bincount(X.indices))
    return np.unique(X.indices).astype(np.int64)


def column_places(X: Matrix, columns: Array) -> Array:
    """For each entry, its column's place among the rising `columns`, or −1."""
    is_narrow = X.shape[1] <= X.nnz
    asked = np.arange(X.shape[1]) if is_narrow else X.indices
    places = np.searchsorted(columns, asked).astype(np.int32)
    places[np.append(columns, -1)[places] != asked] = -1
    return places.take(X.indices) if is_narrow else places


def select_columns(X: Matrix, columns: Array) -> Matrix:
    places = column_places(X, columns)
    known, shape = places >= 0, (X.shape[0], len(columns))
    if known.all():
        return type(X)((X.data, places, X.indptr), shape)
    row_starts = np.append(0, np.cumsum(known))[X.indptr]
    return type(X)((X.data[known], places[known], row_starts), shape)


def spread_columns(X: Matrix, columns: Array, width: int | None = None) -> Matrix:
    """The reverse of `select_columns`: column j goes to `columns[j]`."""
    shape = X.shape[0], width or int(columns.max(initial=0)) + 1
    return type(X)((X.data, columns[X.indices], X.indptr), shape)


def with_width(X: Matrix, width: int) -> Matrix:
    return type(X)((X.data, X.indices, X.indptr), (X.shape[0], width))


def compact(X: Matrix) -> Matrix:
    """Dense, where that is smaller."""
    if isinstance(X, np.ndarray) or X.nnz < _DENSE_SHARE * X.shape[0] * X.shape[1]:
        return X
    return X.toarray() if X.shape[0] else np.empty(X.shape)
