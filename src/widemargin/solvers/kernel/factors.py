"""Features Φ with ΦΦᵀ = K, for the interior-point stage."""

import math
from collections import Counter
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import lapack, solve_triangular

from widemargin.core.arrays import Array, Matrix
from widemargin.core.kernel import Kernel
from widemargin.model.plain import PlainKernel, dense, diagonal
from widemargin.solvers.progress import Run

# Pivots tried at once, so that the work is matrix products.
_PIVOT_BLOCK = 96
# Within a block, a pivot this much smaller than the best would magnify rounding error.
_PIVOT_SHARE = 1e-2
# What is left of the diagonal below this share of it is rounding error.
_NEGLIGIBLE = 2e-15


def feature_count(kernel: Kernel, n_columns: int) -> float:
    """The width of `explicit_features`, or infinity if the kernel has none."""
    if kernel.name == "linear":
        return n_columns
    if kernel.name == "poly" and kernel.convex:
        return math.comb(n_columns + (kernel.coef0 > 0) + kernel.degree - 1, kernel.degree)
    return math.inf


def explicit_features(kernel: Kernel, X: Matrix) -> Array:
    """The columns themselves, or their monomials. Unlike K, these keep small columns' digits."""
    columns = dense(X).astype(np.float64)
    if kernel.name == "linear":
        return columns
    columns *= math.sqrt(kernel.gamma)
    if kernel.coef0 > 0:
        columns = np.hstack([columns, np.full((len(columns), 1), math.sqrt(kernel.coef0))])
    features = []
    for factors in combinations_with_replacement(range(columns.shape[1]), kernel.degree):
        orders = math.factorial(kernel.degree) // math.prod(
            map(math.factorial, Counter(factors).values())
        )
        features.append(math.sqrt(orders) * columns[:, list(factors)].prod(axis=1))
    return np.stack(features, axis=1)


def pivoted_cholesky(kernel: Kernel, X: Matrix, rows: Array, most: int, run: Run) -> Array | None:
    """Features for these rows that match K to rounding error, or None if over `most` are needed."""
    given = kernel.name == "precomputed"
    points = None if given else X[rows].astype(np.float64)
    left = X[rows, rows].astype(np.float64) if given else diagonal(kernel, points)
    floor = _NEGLIGIBLE * max(left.max(), 0.0)
    features, rank = np.empty((min(most, len(rows)) + _PIVOT_BLOCK, len(rows))), 0
    while left.max() > floor * (1 + math.sqrt(rank)):
        if rank > most or run.out_of_time:
            return None
        pivots = left.argsort()[: -_PIVOT_BLOCK - 1 : -1]
        if points is None:
            lines = X[np.ix_(rows[pivots], rows)].astype(np.float64)
        else:
            lines = PlainKernel(kernel, points[pivots])(points).T
        lines = lines - features[:rank, pivots].T @ features[:rank]
        factor, order, count, _ = lapack.dpstrf(
            lines[:, pivots], _PIVOT_SHARE * left.max(), lower=1
        )
        if count == 0:
            break
        order = order[:count] - 1
        new = solve_triangular(factor[:count, :count], lines[order], lower=True, check_finite=False)
        features[rank : rank + count] = new
        rank += count
        left -= np.square(new).sum(axis=0)
        left[pivots[order]] = 0.0
    return features[:rank].T
