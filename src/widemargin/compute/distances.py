"""Squared distances between sparse rows that are too long for |x|² + |z|² − 2x·z."""

import numpy as np

from widemargin.compute.jit import compiled, inner
from widemargin.compute.rows import CANCELS_ABOVE, Rows
from widemargin.compute.simd import lanes_of
from widemargin.core.arrays import Array

# A kernel value under 2 to the minus this is nothing, whatever its relative error.
_NEGLIGIBLE = 80.0
# More than the share of |x|² + |z|² that rounding can add to a distance.
_ROUNDING = 1e-12


@compiled
def mend_distances(
    gain: float,
    sources: Rows,
    chosen: Array,
    targets: Rows,
    members: Array,
    panel: Array,
    tile: Array,
) -> None:
    """Turn a tile of x·z − ½|x|² − ½|z|² into |x − z|², for a kernel of 2^(−gain · that).

    Only pairs that are both long and close are subtracted, an entry at a time.
    """
    width = lanes_of(tile)
    for k in range(len(chosen)):
        line, own, doubts = tile[k * width :], sources.offsets[chosen[k]], 0
        # This loop vectorises, and usually leaves nothing for the next.
        for lane in range(width):
            line[lane] *= -2
            doubts += _is_doubtful(gain, line[lane], own + panel[lane])
        for lane in range(len(members) if doubts else 0):
            if _is_doubtful(gain, line[lane], own + panel[lane]):
                line[lane] = _squared_distance(sources, chosen[k], targets, members[lane])


@inner
def _is_doubtful(gain: float, distance: float, offsets: float) -> bool:
    lengths = -2 * offsets
    is_apart = gain * (distance - _ROUNDING * lengths) > _NEGLIGIBLE
    return (gain * lengths > CANCELS_ABOVE) & (not is_apart)


@inner
def _squared_distance(left: Rows, i: int, right: Rows, j: int) -> float:
    """Each row's columns rise."""
    a, a_end, b, b_end = left.starts[i], left.starts[i + 1], right.starts[j], right.starts[j + 1]
    total = 0.0
    while a < a_end or b < b_end:
        in_left = b == b_end or (a < a_end and left.columns[a] <= right.columns[b])
        in_right = a == a_end or (b < b_end and right.columns[b] <= left.columns[a])
        x = np.float64(left.values[a]) if in_left else 0.0
        z = np.float64(right.values[b]) if in_right else 0.0
        total += (x - z) * (x - z)
        a, b = a + in_left, b + in_right
    return total
