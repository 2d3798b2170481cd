"""The five formulations, as inputs to the one dual problem.

Each builder takes the targets y and the weights of a batch's slots. A classifier's y is ±1.
A weight scales a box, so that a weight of k is k copies of the row. W is a problem's total weight.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.dual import Batch, Dual, Variables
from widemargin.core.formulation import Formulation


def _c_svc(form: Formulation, batch: Batch, y: Array, weight: Array) -> Dual:
    """β = yα with 0 ≤ α ≤ C, and Σβ = 0."""
    if form.hard:
        return _nearest_points(batch, y, weight > 0)
    return _dual(batch, np.zeros(len(y)), y * weight * form.C, y)


def _nearest_points(batch: Batch, y: Array, present: Array) -> Dual:
    """A hard margin, as the nearest points of the classes' convex hulls: Σα = 1 in each class.

    Unlike the dual with an infinite box, this has a solution (w = 0) when the hulls overlap.
    """
    ones = np.ones(len(batch.sizes))
    start = _fill(batch, 1.0 * present * (y > 0), ones) - _fill(
        batch, 1.0 * present * (y < 0), ones
    )
    return _dual(batch, start, 2 * y * present, np.zeros(len(y)), group=y < 0)


def _nu_svc(form: Formulation, batch: Batch, y: Array, weight: Array) -> Dual:
    """β = yα with 0 ≤ α ≤ 1, and Σα = νW/2 in each class."""
    half = 0.5 * form.nu * batch.total(weight)
    start = _fill(batch, weight * (y > 0), half) - _fill(batch, weight * (y < 0), half)
    return _dual(batch, start, y * weight, np.zeros(len(y)), group=y < 0)


def _epsilon_svr(form: Formulation, batch: Batch, y: Array, weight: Array) -> Dual:
    """One variable in [0, C] pulls f up to y − ε, and one in [−C, 0] pulls it down to y + ε."""
    reach = _SIDES * weight * form.C
    if form.epsilon == 0:
        # The two would have the same target, and could both grow until their sum lost its digits.
        zeros = np.zeros((1, len(y)))
        return Dual(
            batch, Variables(zeros, reach[1:], reach[:1], y + zeros, zeros.astype(np.uint8)), 1
        )
    return _dual(batch, np.zeros(reach.shape), reach, y - _SIDES * form.epsilon)


def _nu_svr(form: Formulation, batch: Batch, y: Array, weight: Array) -> Dual:
    """As ε-SVR, but each side's sum is fixed at ±CνW/2, and ε comes from their multipliers."""
    start = _SIDES * form.C * _fill(batch, weight, 0.5 * form.nu * batch.total(weight))
    return _dual(batch, start, _SIDES * weight * form.C, np.stack([y, y]), group=_SIDES < 0)


def _one_class(form: Formulation, batch: Batch, y: Array, weight: Array) -> Dual:
    """0 ≤ β ≤ 1, and Σβ = νW."""
    start = _fill(batch, weight, form.nu * batch.total(weight))
    return _dual(batch, start, weight, np.zeros(len(weight)))


_SIDES = np.array([[1.0], [-1.0]])
_BUILDERS: dict[str, Callable[[Formulation, Batch, Array, Array], Dual]] = {
    "c_svc": _c_svc,
    "nu_svc": _nu_svc,
    "epsilon_svr": _epsilon_svr,
    "nu_svr": _nu_svr,
    "one_class": _one_class,
}


def build(form: Formulation, batch: Batch, y: Array, weight: Array) -> Dual:
    return _BUILDERS[form.name](form, batch, y, weight)


def _dual(
    batch: Batch, start: Array, reach: Array, target: Array, group: Array | None = None
) -> Dual:
    """Each variable lies between 0 and its `reach`."""
    shape = -1, len(batch.rows)
    start, reach = start.reshape(shape), reach.reshape(shape)
    groups = np.zeros(start.shape, np.uint8)
    if group is not None:
        groups[:] = group
    box = np.minimum(reach, 0.0), np.maximum(reach, 0.0)
    variables = Variables(start, *box, target.reshape(shape), groups)
    return Dual(batch, variables, 1 if group is None else 2)


def _fill(batch: Batch, capacity: Array, totals: Array) -> Array:
    """Share out each problem's total, filling rows to capacity so that few start as non-zero."""
    amounts = np.empty(len(capacity))
    for span, total in zip(batch.spans, totals, strict=True):
        # Stepping by the golden ratio spreads the filled rows over data that is sorted.
        order = np.argsort(np.arange(span.stop - span.start) * 0.6180339887498949 % 1.0)
        room = capacity[span][order]
        amounts[span][order] = np.clip(total - (room.cumsum() - room), 0.0, room)
    return amounts


def share_start(dual: Dual, weight: Array, rates: Array) -> None:
    """Replace the start, for some of the rows of larger problems.

    `rates` has, for each layer and part, the larger problem's Σβ for each unit of weight.
    """
    beta, lower, upper, _, _ = dual.variables
    parts = Batch.of_rows(dual.batch.rows, dual.batch.part_bounds)
    for layer, amounts in enumerate(rates * parts.total(weight)):
        filled = _fill(parts, upper[layer] - lower[layer], np.abs(amounts))
        beta[layer] = parts.spread(np.sign(amounts)) * filled


class Decision(NamedTuple):
    """For each problem, f = (score + offset) / scale. `tube` is the ε that ν-SVR finds."""

    offset: Array
    scale: Array
    tube: Array


def decision(form: Formulation, multipliers: Array) -> Decision:
    """Turn each problem's multipliers into its decision function."""
    first, last = multipliers[:, 0], multipliers[:, -1]
    half_gap = 0.5 * (first - last)
    scale = -half_gap if form.finds_margin else np.ones(len(first))
    return Decision(first - half_gap, scale, half_gap)


# A sum that is off by this share of its terms is off only by rounding.
_SUM_ROUNDING = 1e-13


def move_start(dual: Dual, guess: Array) -> None:
    """Replace the feasible start by one close to `guess`, for each variable or each slot."""
    beta, lower, upper, _, group = dual.variables
    start = np.clip(guess, lower, upper)
    batch = dual.batch
    for ours in (group == g for g in range(dual.groups)):
        excess = batch.total(((start - beta) * ours).sum(axis=0))
        sign = batch.spread(np.sign(excess))
        noise = _SUM_ROUNDING * batch.total(np.abs(start * ours).sum(axis=0))
        # Free variables give way first. One at a bound stays there unless it is really needed.
        shrinks, free = start * sign > 0, (lower < start) & (start < upper)
        for allowed, least in ((free & shrinks, 0.0), (free, 0.0), (shrinks, noise)):
            room = np.where(sign > 0, start - lower, upper - start) * (allowed & ours)
            available = batch.total(room.sum(axis=0))
            given = np.minimum(np.abs(excess), available) * (np.abs(excess) > least)
            start -= sign * room * batch.spread(given / np.maximum(available, np.finfo(float).tiny))
            excess -= np.sign(excess) * given
        for layer in range(len(start)):
            if (np.abs(excess) > noise).any():
                room = (np.where(sign > 0, start - lower, upper - start) * ours)[layer]
                filled = _fill(batch, room, np.abs(excess) * (np.abs(excess) > noise))
                start[layer] -= sign * filled
                excess -= np.sign(excess) * batch.total(filled)
    beta[:] = np.clip(start, lower, upper)
