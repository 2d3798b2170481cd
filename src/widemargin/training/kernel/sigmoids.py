"""Fitting P(second class) = 1 / (1 + exp(A f + B)) for a batch of pairs, by Newton's method."""

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.dual import Batch

_MOST_STEPS, _MOST_HALVINGS = 50, 30
# Stop when a step would gain less than this in mean log loss.
_SETTLED = 1e-14
# Where folds find no signal, or a reversed one, the probability still rises this much with f.
_LEAST_SLOPE = 1e-3
# Values are pooled in bins that are this fine near the boundary, and wider far from it.
_BINS, _BINS_PER_UNIT = 512, 32


def fit_sigmoids(batch: Batch, values: Array, weight: Array, counts: Array) -> Array:
    """(n_pairs, 2) A and B. `counts` is each pair's two class sizes, which soften the targets."""
    total, spread = batch.total, batch.spread
    weight = weight / spread(total(weight))
    mean = total(weight * values)
    deviation = np.sqrt(total(weight * (values - spread(mean)) ** 2))
    deviation = np.where(deviation > 1e-12 * np.abs(mean), deviation, 1.0)
    position = (values - spread(np.clip(mean, -1, 1))) / spread(np.minimum(deviation, 1))
    parts, values, weight = _pooled(batch, position, values, weight)
    pooled = Batch.of_rows(parts, parts.searchsorted(np.arange(0, counts.size + 1, 2)))
    total, spread = pooled.total, pooled.spread
    soft = np.stack([1 / (counts[:, 0] + 2), (counts[:, 1] + 1) / (counts[:, 1] + 2)], axis=1)
    targets, x = soft.ravel()[parts], (values - spread(mean)) / spread(deviation)

    def evaluate(line: Array) -> tuple[Array, Array]:
        """Each pair's loss, and each slot's probability, for these slopes and intercepts in x."""
        odds = spread(line[0]) * x + spread(line[1])
        small = np.exp(-np.abs(odds))
        loss = np.log1p(small) + np.maximum(odds, 0.0) - targets * odds
        return total(weight * loss), np.where(odds > 0, 1.0, small) / (1 + small)

    prior = total(weight * targets)
    flat = np.stack([np.full(len(prior), _LEAST_SLOPE), np.log(prior / (1 - prior))])
    line = flat
    loss, probability = evaluate(line)
    for _ in range(_MOST_STEPS):
        pull, bend = weight * (targets - probability), weight * probability * (1 - probability)
        gradient = np.stack([total(pull * x), total(pull)])
        xx, x1, ones = total(bend * x * x) + 1e-12, total(bend * x), total(bend) + 1e-12
        step = np.stack(
            [ones * gradient[0] - x1 * gradient[1], xx * gradient[1] - x1 * gradient[0]]
        )
        step /= xx * ones - x1 * x1
        if (step * gradient).sum(axis=0).max() < _SETTLED:
            break
        for _ in range(_MOST_HALVINGS):
            trial, probability = evaluate(line + step)
            worse = trial > loss + _SETTLED
            if not worse.any():
                break
            step[:, worse] /= 2
        line, loss = line + step, trial
    slope, intercept = np.where(line[0] < _LEAST_SLOPE, flat, line)
    return -np.stack([slope / deviation, intercept - slope * mean / deviation], axis=1)


def _pooled(batch: Batch, position: Array, values: Array, weight: Array) -> tuple[Array, ...]:
    """Merge each class's nearly equal values: each bin's part, mean value and weight."""
    bins = np.clip(_BINS_PER_UNIT * np.arcsinh(position) + _BINS / 2, 0, _BINS - 1).astype(np.int64)
    bins += _BINS * np.arange(batch.parts.size).repeat(np.diff(batch.part_bounds))
    weights = np.bincount(bins, weight)
    used = weights.nonzero()[0]
    return used // _BINS, np.bincount(bins, weight * values)[used] / weights[used], weights[used]
