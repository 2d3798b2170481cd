"""The intercept that minimises a sum of hinges, for kernel and linear models alike."""

import numpy as np

from widemargin.core.arrays import Array

# Sums of costs that agree to this share are equal, so that rounding cannot hide a flat stretch.
_ROUNDING = 1e-12


def best_intercept(kinks: Array, cost: Array, level: float) -> float:
    """The middle one of the b at which the cost of the kinks below b passes `level`.

    The hinges' slope in b is that cost less `level`, so this weighted quantile is their minimum.
    """
    order = kinks.argsort()
    ends = cost[order].cumsum().searchsorted([level * (1 - _ROUNDING), level * (1 + _ROUNDING)])
    return float(kinks[order[np.minimum(ends, len(order) - 1)]].mean())
