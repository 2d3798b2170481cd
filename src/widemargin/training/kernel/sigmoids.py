"""Fitting P(second class) = 1 / (1 + exp(A f + B)) for a batch of pairs, by Newton's method."""

import math

import numpy as np

from widemargin.compute.jit import compiled, inner
from widemargin.core.arrays import Array
from widemargin.core.dual import Batch

# Steps, and halvings of steps that went too far.
_MOST_TRIALS = 300
# Stop when a step would gain less than this in mean log loss.
_SETTLED = 1e-14
# Where folds find no signal, or a reversed one, the probability still rises this much with f.
_LEAST_SLOPE = 1e-3
# Values are pooled in bins that are this fine near the boundary, and wider far from it.
_BINS, _BINS_PER_UNIT = 512, 32
# With more bins than this for each value, it is quicker to number only those in use.
_MOST_BINS_EACH = 16


def fit_sigmoids(batch: Batch, values: Array, weight: Array, counts: Array) -> Array:
    """(n_pairs, 2) A and B. `counts` is each pair's two class sizes, which soften the targets."""
    total, spread = batch.total, batch.spread
    weight = weight / spread(total(weight))
    mean = total(weight * values)
    deviation = np.sqrt(total(weight * (values - spread(mean)) ** 2))
    deviation = np.where(deviation > 1e-12 * np.abs(mean), deviation, 1.0)
    position = (values - spread(np.clip(mean, -1, 1))) / spread(np.minimum(deviation, 1))
    parts, values, weight = _pooled(batch, position, values, weight)
    pairs, bounds = parts // 2, parts.searchsorted(np.arange(0, counts.size + 1, 2))
    soft = (1 + counts * (0, 1)) / (counts + 2)
    lines = np.empty((len(counts), 2))
    _fit_lines(
        bounds, (values - mean[pairs]) / deviation[pairs], soft.ravel()[parts], weight, lines
    )
    lines[:, 0] /= deviation
    lines[:, 1] -= lines[:, 0] * mean
    return -lines


@compiled
def _fit_lines(bounds: Array, x: Array, targets: Array, weight: Array, lines: Array) -> None:
    """Each pair's slope and intercept of the log odds in x."""
    for p in range(len(lines)):
        span = slice(bounds[p], bounds[p + 1])
        prior = 0.0
        for k in range(bounds[p], bounds[p + 1]):
            prior += weight[k] * targets[k]
        flat = math.log(prior / (1 - prior))
        slope, intercept, loss = _LEAST_SLOPE, flat, math.inf
        rise = lift = 0.0
        for _ in range(_MOST_TRIALS):
            found = _newton(x[span], targets[span], weight[span], slope + rise, intercept + lift)
            if found[0] <= loss + _SETTLED:
                slope, intercept = slope + rise, intercept + lift
                loss, gain, rise, lift = found
                if gain < _SETTLED:
                    break
            else:
                rise, lift = rise / 2, lift / 2
        if slope < _LEAST_SLOPE:
            slope, intercept = _LEAST_SLOPE, flat
        lines[p, 0], lines[p, 1] = slope, intercept


@inner
def _newton(
    x: Array, targets: Array, weight: Array, slope: float, intercept: float
) -> tuple[float, float, float, float]:
    """The loss, what a Newton step would gain, and that step in the slope and the intercept."""
    loss = along_x = along_1 = x1 = 0.0
    xx = ones = 1e-12
    for k in range(len(x)):
        odds = slope * x[k] + intercept
        small = math.exp(-abs(odds))
        loss += weight[k] * (math.log1p(small) + (odds if odds > 0 else 0.0) - targets[k] * odds)
        probability = (1.0 if odds > 0 else small) / (1 + small)
        pull = weight[k] * (targets[k] - probability)
        bend = weight[k] * probability * (1 - probability)
        along_x, along_1 = along_x + pull * x[k], along_1 + pull
        xx, x1, ones = xx + bend * x[k] * x[k], x1 + bend * x[k], ones + bend
    determinant = xx * ones - x1 * x1
    rise = (ones * along_x - x1 * along_1) / determinant
    lift = (xx * along_1 - x1 * along_x) / determinant
    return loss, rise * along_x + lift * along_1, rise, lift


def _pooled(batch: Batch, position: Array, values: Array, weight: Array) -> tuple[Array, ...]:
    """Merge each class's nearly equal values: each bin's part, mean value and weight."""
    bins = np.clip(_BINS_PER_UNIT * np.arcsinh(position) + _BINS / 2, 0, _BINS - 1).astype(np.int64)
    bins += _BINS * np.arange(batch.parts.size).repeat(np.diff(batch.part_bounds))
    names = np.arange(0)
    if _BINS * batch.parts.size > _MOST_BINS_EACH * len(bins):
        names, bins = np.unique(bins, return_inverse=True)
    weights = np.bincount(bins, weight)
    used = weights.nonzero()[0]
    parts = (names[used] if len(names) else used) // _BINS
    return parts, np.bincount(bins, weight * values)[used] / weights[used], weights[used]
