"""The solver's certificate: from its own scores, each taken at the worst that its error allows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.builders import Decision, decision
from widemargin.core.dual import Dual, Extremes
from widemargin.core.formulation import Formulation
from widemargin.solvers.kernel.setup import Setup

# A one-class boundary is set outside the rows that lie on it, by this share of b or of `tol`.
_INLIER_ROOM, _INLIER_SHARE = 1e-9, 0.05


class Evidence(NamedTuple):
    """For each problem, upper bounds on the violation and the relative gap, and what they imply."""

    violation: Array
    gap: Array
    converged: Array
    decision: Decision
    # For each slot, how far it is from violating, if its score is taken as exact.
    clearance: Array


class Tally(NamedTuple):
    """For each problem, what some of its slots add to the certificate."""

    # The most that an ascent is above its multiplier, and below it, where that is a violation.
    above: Array
    below: Array
    gap: Array
    objective: Array

    @classmethod
    def joined(cls, parts: Sequence["Tally"]) -> "Tally":
        above, below, gap, objective = np.stack(parts, axis=1)
        return cls(above.max(axis=0), below.max(axis=0), gap.sum(axis=0), objective.sum(axis=0))


def certify(setup: Setup, dual: Dual, score: Array, error: Array, extremes: Extremes) -> Evidence:
    multipliers = extremes.multipliers()
    if setup.form.name == "one_class":
        rises = dual.variables.beta[0] < dual.variables.upper[0]
        edge = np.maximum.reduceat(np.where(rises, error - score, -np.inf), dual.batch.bounds[:-1])
        multipliers = np.maximum(multipliers, edge[:, None])
        multipliers += np.minimum(_INLIER_ROOM * np.abs(multipliers), _INLIER_SHARE * setup.tol)
    sums, clearance = tally(setup.form, dual, score, error, multipliers)
    return Evidence(*judge(setup, sums, multipliers), decision(setup.form, multipliers), clearance)


def tally(
    form: Formulation, dual: Dual, score: Array, error: Array, multipliers: Array
) -> tuple[Tally, Array]:
    """Also returns each slot's clearance."""
    batch, (beta, lower, upper, target, group) = dual.batch, dual.variables
    spread = batch.spread(multipliers)
    pull = target - (
        np.where(group, spread[:, 1], spread[:, 0]) if dual.groups > 1 else spread[:, 0]
    )
    excess = pull - score
    above, below = np.where(beta < upper, excess, -np.inf), np.where(beta > lower, -excess, -np.inf)
    clearance = -np.maximum(above, below).max(axis=0)
    above, below = np.maximum(above + error, 0.0), np.maximum(below + error, 0.0)
    # A hard margin has no loss, so only its multipliers can leave a gap.
    rooms = (
        (-np.minimum(beta, 0), np.maximum(beta, 0)) if form.hard else (upper - beta, beta - lower)
    )
    # ν-SVR pays for its tube. Any other objective is that of a C problem with these margins.
    gain = target - spread.mean(axis=1) if form.name == "nu_svr" else pull
    sums = Tally(
        np.maximum.reduceat(above.max(axis=0), batch.bounds[:-1]),
        np.maximum.reduceat(below.max(axis=0), batch.bounds[:-1]),
        batch.total((rooms[0] * above + rooms[1] * below).sum(axis=0)),
        batch.total((beta * (gain - 0.5 * score)).sum(axis=0)),
    )
    return sums, clearance


def judge(setup: Setup, sums: Tally, multipliers: Array) -> tuple[Array, Array, Array]:
    """From the tally of all the slots: the violation, the relative gap, and whether they pass."""
    scale, count = decision(setup.form, multipliers).scale, len(multipliers)
    violation = np.divide(sums.above + sums.below, scale, np.full(count, np.inf), where=scale > 0)
    gap = np.full(count, np.nan)
    if setup.kernel.convex:
        primal = np.abs(sums.objective + sums.gap)
        gap = sums.gap / np.maximum(primal, np.finfo(float).tiny + sums.gap)
    return violation, gap, (violation <= setup.tol) & ~(gap >= setup.gap_limit)
