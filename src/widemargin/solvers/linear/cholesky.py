"""Cholesky factors, which compiled code can solve with and take rows out of."""

import math
from contextlib import suppress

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


@compiled
def descend_quadratic(
    factor: Array, members: Array, gradient: Array, sides: Array, w: Array, step: Array, most: int
) -> None:
    """Take the `members` of w towards a quadratic's minimum, leaving at zero those that reach it.

    `factor` is their Hessian's, and `gradient` is theirs. `sides` is the sign that each must keep.
    """
    for size in range(len(members), max(len(members) - most, 0), -1):
        for i in range(size):
            step[i] = -gradient[members[i]]
        forward(factor, step[:size])
        backward(factor, step[:size])
        share, blocked = 1.0, -1
        for i in range(size):
            j = members[i]
            if sides[j] * (w[j] + share * step[i]) < 0:
                share, blocked = -w[j] / step[i], i
        for i in range(size):
            w[members[i]] += share * step[i]
            gradient[members[i]] *= 1 - share
        if blocked < 0:
            break
        w[members[blocked]] = 0.0
        drop(factor, members, blocked, size)


def factorise(matrix: Array) -> Array:
    """From the lower triangle of a positive semidefinite matrix, whose diagonal this changes.

    A matrix with no factor, such as one that has overflowed, gets the identity's.
    """
    diagonal = matrix.reshape(-1)[:: len(matrix) + 1]
    for jitter in _JITTERS:
        diagonal *= 1 + jitter
        with suppress(np.linalg.LinAlgError):
            return np.ascontiguousarray(np.linalg.cholesky(matrix))
    return np.eye(len(matrix))


def solve_positive(matrix: Array, vector: Array) -> Array:
    """`matrix` is as for `factorise`. `vector` may be several, as rows."""
    factor, solution = factorise(matrix), vector.copy()
    for one in solution.reshape(-1, len(matrix)):
        _substitute(factor, one)
    return solution
