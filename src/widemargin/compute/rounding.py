"""A safe estimate of the rounding error in a score, Σⱼ βⱼ K(xᵢ, xⱼ).

One kernel value is off by at most about relative(i) · size(i) · size(j), where size² bounds the
terms that make up K(x, x). The sum is taken in float64, and a value is computed the same way
every time, so the error depends on the final β and not on the path to it.

Independent errors would add up as the 2-norm of β · size, and identical ones as its 1-norm.
The estimate takes their geometric mean, with a five-sigma error for every value.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from widemargin.compute.rows import CANCELS_ABOVE, DISTANCE, EXP, POWER, TANH, Frame, Rows
from widemargin.core.arrays import Array

# In float64 the sums round as much as the values do, and they do so again in every round.
_FLOAT64_SUMS = 8


class Rounding(NamedTuple):
    """For each data row: the error of its score for each unit of `mass`, and its size."""

    error: Array
    size: Array


def rounding_of(frame: Frame, rows: Rows, lengths: Array) -> Rounding:
    return rounding_for(frame, rows.values.dtype, len(rows.values) / len(rows.offsets), lengths)


def rounding_for(frame: Frame, dtype: Any, entries: float, lengths: Array) -> Rounding:
    """For rows with these squared lengths, and this many entries on average."""
    function = frame.shape.function
    unit = float(np.finfo(dtype).eps) / 2 * (1 if dtype == np.float32 else _FLOAT64_SUMS)
    dot = 1.5 + math.sqrt(min(entries, frame.n_columns))
    if function in (EXP, DISTANCE):
        exponent = lengths if function == EXP else np.ones(len(lengths))
        if function == DISTANCE and not frame.dense:
            # Pairs that are short enough are not subtracted.
            scaled = -frame.shape.factor * lengths
            exponent += np.where(scaled > CANCELS_ABOVE, 0.0, 2 * scaled)
        return Rounding(np.minimum(unit * (3 + dot * exponent), 1.0), np.ones(len(lengths)))
    degree = frame.shape.degree if function == POWER else 1
    if function in (POWER, TANH):
        lengths = lengths + abs(frame.kernel.coef0) + (function == TANH)
    with np.errstate(over="ignore"):
        size = lengths ** (degree / 2)
    return Rounding(2 * unit * dot * max(degree, 1) * size, size)


def mass(absolute_sum: Array, square_sum: Array) -> Array:
    """From the sums of |β · size| and of its square."""
    return np.sqrt(absolute_sum * np.sqrt(square_sum))
