"""Cholesky factors, which compiled code can solve with and take rows out of."""

import math

import numpy as np

from widemargin.compute.jit import compiled, inner, summing
from widemargin.core.arrays import Array

# Up to this many unknowns, a factorisation takes a few tenths of a second at most.
FACTORISABLE = 2500
# Shares of the diagonal that are added, in turn, until rounding no longer makes a pivot negative.
_JITTERS = (1e-15, 1e-13, 1e-11, 1e-8, 1e-4, 1.0)


@summing
def inner_product(a: Array, b: Array) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@inner
def forward(factor: Array, x: Array) -> None:
    """Divide x by the lower triangle in the first corner of `factor`."""
    for i in range(len(x)):
        x[i] = (x[i] - inner_product(factor[i][:i], x)) / factor[i, i]


@inner
def backward(factor: Array, x: Array) -> None:
    """As `forward`, by the triangle's transpose."""
    for i in range(len(x) - 1, -1, -1):
        line, value = factor[i], x[i] / factor[i, i]
        x[i] = value
        for k in range(i):
            x[k] -= value * line[k]


@inner
def drop(factor: Array, members: Array, place: int, size: int) -> None:
    """Take a row out of the factor and of `members`, and rotate the rest back into a triangle."""
    for i in range(place, size - 1):
        members[i] = members[i + 1]
        for k in range(i + 2):
            factor[i, k] = factor[i + 1, k]
    for k in range(place, size - 1):
        length = math.hypot(factor[k, k], factor[k, k + 1])
        cosine, sine = factor[k, k] / length, factor[k, k + 1] / length
        for i in range(k, size - 1):
            left, right = factor[i, k], factor[i, k + 1]
            factor[i, k], factor[i, k + 1] = (
                cosine * left + sine * right,
                cosine * right - sine * left,
            )


@compiled
def _substitute(factor: Array, x: Array) -> None:
    forward(factor, x)
    backward(factor, x)


def solve_positive(matrix: Array, vector: Array) -> Array:
    """From the lower triangle of a positive semidefinite matrix, whose diagonal this changes.

    `vector` may be several, as rows.
    """
    diagonal, solution = matrix.reshape(-1)[:: len(matrix) + 1], vector.copy()
    for jitter in _JITTERS:
        diagonal *= 1 + jitter
        try:
            factor = np.ascontiguousarray(np.linalg.cholesky(matrix))
        except np.linalg.LinAlgError:
            continue
        for one in solution.reshape(-1, len(matrix)):
            _substitute(factor, one)
        break
    return solution
