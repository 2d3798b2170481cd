"""The exact minimum, along a line, of a quadratic plus smoothed terms.

A smoothed term has the multiplier α = c · clip(excess / width, 0, cap), and its `excess` falls
by `rate` for each unit of length. So the objective's slope is piecewise linear and never falls.
"""

import math
from collections.abc import Callable

from widemargin.compute.jit import compiled, summing
from widemargin.core.arrays import Array

# Newton's method on the slope lands exactly once it is on the right piece. Bisection backs it up.
_MOST_TRIALS, _FLAT = 60, 1e-4


@summing
def _slope(excess: Array, rate: Array, cost: Array, top: float, t: float) -> tuple[float, float]:
    """`width` times: how much the terms' slope has risen by the length t, and its derivative."""
    rise = bend = 0.0
    for k in range(len(excess)):
        moved, weight = excess[k] - t * rate[k], cost[k] * rate[k]
        rise += weight * (min(max(excess[k], 0.0), top) - min(max(moved, 0.0), top))
        bend += weight * rate[k] * ((moved > 0) & (moved < top))
    return rise, bend


@compiled
def slope_at(excess: Array, rate: Array, cost: Array, top: float, t: float) -> tuple[float, float]:
    return _slope(excess, rate, cost, top, t)


@compiled
def _next_trial(
    low: float, high: float, t: float, slope: float, bend: float
) -> tuple[float, float, float]:
    """The bracket, and the length to try next, from the objective's derivatives at t."""
    low, high = (t, high) if slope < 0 else (low, t)
    t = t - slope / bend
    if not low < t < high:
        t = 4 * low if high == math.inf else math.sqrt(max(low, 1e-3 * high) * high)
    return low, high, t


@compiled
def best_length(
    excess: Array, rate: Array, cost: Array, width: float, cap: float, slope: float, bend: float
) -> float:
    """`slope` is the whole objective's at the start, and is negative. `bend` is the quadratic's."""
    low, high, t = 0.0, math.inf, 1.0
    for _ in range(_MOST_TRIALS):
        rise, curve = _slope(excess, rate, cost, width * cap, t)
        now = slope + t * bend + rise / width
        if abs(now) <= -_FLAT * slope:
            return t
        low, high, t = _next_trial(low, high, t, now, bend + curve / width)
    return low


def search_line(
    terms: Callable[[float], tuple[float, float]], width: float, slope: float, bend: float
) -> float:
    """As `best_length`, where `terms` gives `slope_at` a length, summed over all the terms."""
    low, high, t = 0.0, math.inf, 1.0
    for _ in range(_MOST_TRIALS):
        rise, curve = terms(t)
        now = slope + t * bend + rise / width
        if abs(now) <= -_FLAT * slope:
            return t
        low, high, t = _next_trial(low, high, t, now, bend + curve / width)
    return low
