"""The solver's certificate: from its own scores, each taken at the worst that its error allows."""

from typing import NamedTuple

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.builders import Decision, decision
from widemargin.core.dual import Dual, Extremes
from widemargin.solvers.setup import Setup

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


def certify(setup: Setup, dual: Dual, score: Array, error: Array, extremes: Extremes) -> Evidence:
    form = setup.form
    batch, (beta, lower, upper, target, group) = dual.batch, dual.variables
    starts, multipliers = batch.bounds[:-1], extremes.multipliers()
    rises, falls = beta < upper, beta > lower
    if form.name == "one_class":
        edge = np.maximum.reduceat(np.where(rises[0], error - score, -np.inf), starts)
        multipliers = np.maximum(multipliers, edge[:, None])
        multipliers += np.minimum(_INLIER_ROOM * np.abs(multipliers), _INLIER_SHARE * setup.tol)
    spread = batch.spread(multipliers)
    pull = target - (
        np.where(group, spread[:, 1], spread[:, 0]) if dual.groups > 1 else spread[:, 0]
    )
    excess = pull - score
    above, below = np.where(rises, excess, -np.inf), np.where(falls, -excess, -np.inf)
    clearance = -np.maximum(above, below).max(axis=0)
    above, below = np.maximum(above + error, 0.0), np.maximum(below + error, 0.0)
    violation = np.maximum.reduceat(above.max(axis=0), starts)
    violation += np.maximum.reduceat(below.max(axis=0), starts)
    found = decision(form, multipliers)
    violation = np.divide(
        violation, found.scale, np.full(len(starts), np.inf), where=found.scale > 0
    )

    gap = np.full(len(starts), np.nan)
    if setup.kernel.convex:
        # A hard margin has no loss, so only its multipliers can leave a gap.
        rooms = (
            (upper - beta, beta - lower)
            if not form.hard
            else (-np.minimum(beta, 0), np.maximum(beta, 0))
        )
        gap = batch.total((rooms[0] * above + rooms[1] * below).sum(axis=0))
        # ν-SVR pays for its tube. Any other objective is that of a C problem with these margins.
        gain = pull if form.name != "nu_svr" else target - batch.spread(found.offset)
        primal = np.abs(batch.total((beta * (gain - 0.5 * score)).sum(axis=0)) + gap)
        gap = gap / np.maximum(primal, np.finfo(float).tiny + gap)
    return Evidence(
        violation, gap, (violation <= setup.tol) & ~(gap >= setup.gap_limit), found, clearance
    )
