"""Prediction for a model from a LIBSVM file, which takes rows of any width.

The work is done on the columns that the support vectors use, so a huge feature index costs nothing.
One more column holds the length of the rest of the row, which counts in an RBF distance.
"""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from widemargin.compute.cuda.resident import DeviceRows, for_card, on_host
from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import InputError
from widemargin.model.kernel_model import KernelModel
from widemargin.model.plain import dense, squared_lengths
from widemargin.model.sparse_columns import column_places, compact, select_columns, used_columns

_narrow: "WeakKeyDictionary[KernelModel, tuple[Array, KernelModel]]" = WeakKeyDictionary()


def indexed_rows(model: KernelModel, X: Matrix) -> Matrix:
    """The model's input, from a CSR matrix in which feature i is column i."""
    if not model.first_index:
        return X
    if model.kernel.name == "precomputed":
        return X[:, 1:]
    # The model has no feature 0, so that goes to a column past the model's own.
    spare = max(X.shape[1] - 1, model.vectors.shape[1])
    columns = np.where(X.indices == 0, spare, X.indices - 1)
    return type(X)((X.data, columns, X.indptr), (X.shape[0], spare + 1))


def narrowed(model: KernelModel, X: Matrix) -> tuple[KernelModel, Matrix]:
    """A model and rows of the same width, which have the same decision values."""
    if model.first_index is None:
        return model, X
    if isinstance(X, DeviceRows):
        model, X = narrowed(model, on_host(X))
        return model, for_card(X)
    if model not in _narrow:
        _narrow[model] = narrow_model(model)
    columns, narrow = _narrow[model]
    if model.kernel.name != "precomputed":
        return narrow, _with_rest(X, columns)
    if X.shape[1] <= columns.max(initial=-1):
        raise InputError(
            f"The model needs each row's kernel value with training row {columns[-1] + 1}, "
            f"but the rows have only {X.shape[1]} values."
        )
    return narrow, dense(_with_rest(X, columns))


def narrow_model(model: KernelModel) -> tuple[Array, KernelModel]:
    model = replace(model, first_index=None)
    if model.kernel.name == "precomputed":
        columns, support = np.unique(model.support, return_inverse=True)
        return columns, replace(model, support=support)
    vectors, weights = model.vectors, model.weights
    is_dense = isinstance(vectors, np.ndarray)
    columns = np.flatnonzero(vectors.any(axis=0)) if is_dense else used_columns(vectors)
    return columns, replace(
        model,
        vectors=compact(_with_rest(vectors, columns)),
        weights=None if weights is None else compact(_with_rest(weights, columns)),
    )


def _with_rest(X: Matrix, columns: Array) -> Matrix:
    if isinstance(X, np.ndarray):
        present = columns[columns < X.shape[1]]
        rows = np.zeros((len(X), len(columns) + 1))
        rows[:, : len(present)] = X[:, present]
        rows[:, -1] = np.sqrt(squared_lengths(np.delete(X, present, axis=1).astype(np.float64)))
        return rows
    from scipy import sparse

    others = np.flatnonzero(column_places(X, columns) < 0)
    rows = X.indptr.searchsorted(others, "right") - 1
    rest = np.sqrt(np.bincount(rows, np.square(X.data[others], dtype=np.float64), X.shape[0]))
    return sparse.hstack([select_columns(X, columns), sparse.csr_matrix(rest[:, None])], "csr")
