"""Choosing a few thousand rows of a large problem, to be solved as a problem of their own.

While most rows still violate, working sets keep undoing each other's moves. Inside a shortlist
those moves are cheap, and only its net change is applied to all the other rows.
"""

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.dual import Variables

# The worst violators tend to be neighbours, of which a few would do. So each violation is
# multiplied by a uniform random number to this power.
_SCATTER = 4


def shortlist(
    variables: Variables, score: Array, multipliers: Array, size: int, random: np.random.Generator
) -> Array:
    """Mark all free slots, and at least size / 2 others that violate or come closest to it."""
    ascent = variables.target - score
    rises, falls = variables.beta < variables.upper, variables.beta > variables.lower
    free = rises & falls
    marked = free.copy()
    each = max(size - int(free.sum()), size // 2) // (2 * len(multipliers))
    for group, multiplier in enumerate(multipliers):
        ours = variables.group == group
        anchors = ascent[free & ours]
        middle = anchors.mean() if len(anchors) else multiplier
        for sign, movable in ((1.0, rises), (-1.0, falls)):
            places = np.flatnonzero(movable & ours & ~free)
            if len(places) > each:
                excess = sign * (ascent.take(places) - middle)
                worst = excess.argmax()
                excess = np.minimum(excess, excess * random.random(len(places)) ** _SCATTER)
                excess[worst] = np.inf
                places = places[excess.argpartition(-each)[-each:]]
            marked.put(places, True)
    return np.logical_or.reduce(marked)
