"""Awkwardly chunked data, for the tests on a cluster."""

import dask.array as da
import numpy as np
from problems import rows, targets
from scipy import sparse


def sorted_problem(estimator, n=1200, d=4, classes=2, density=1.0):
    """In the order of the target, so that most chunks hold one class."""
    X = rows(n, d, density)
    y = targets(estimator, X, classes)
    if y is None:
        return X, None
    order = y.argsort(kind="stable")
    return X[order], y[order]


def chunked(X, as_sparse=False):
    """Uneven chunks, of which two are empty and one has a single row."""
    first, second = len(X) // 10, len(X) // 2
    sizes = 0, first, 1, 0, second, len(X) - first - second - 1
    lazy = da.from_array(X, chunks=(sizes, *X.shape[1:]))
    return lazy.map_blocks(sparse.csr_matrix) if as_sparse else lazy


def otherwise_chunked(values):
    return None if values is None else da.from_array(values, chunks=1 + len(values) // 3)


def dual_objective(model):
    """½|w|², which is the same at every optimum."""
    fitted = model.model_
    values = fitted.values(fitted.vectors) - fitted.intercept
    return (np.take_along_axis(values, fitted.functions, 1) * fitted.coef).sum() / 2
