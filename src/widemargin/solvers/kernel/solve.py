"""The kernel solver.

The whole batch runs the decomposition loop, in float32 where that leaves room under `tol`. Rows
that rounding leaves in doubt are recomputed in float64, and the loop goes on from there. A problem
that this does not settle, in a number of steps in proportion to its size, is finished alone by
`solvers.stubborn`.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.builders import Decision
from widemargin.core.dual import Dual
from widemargin.solvers.kernel.descent import Descent
from widemargin.solvers.kernel.setup import Setup

# A well-conditioned problem takes under ten steps for each row.
_STEPS_EACH, _STEPS_ANYWAY = 25, 4000
# How often the batch may be examined and sent back to the loop.
_ATTEMPTS = 4


class Solution(NamedTuple):
    """For each slot, the net coefficient and its score. The rest is for each problem."""

    beta: Array
    score: Array
    decision: Decision
    violation: Array
    gap: Array
    converged: Array
    steps: Array
    # Whether w is zero to within rounding, where the formulation divides by the margin.
    collapsed: Array
    # The w of each linear problem that was solved for it.
    weights: dict[int, Array]


def solve(
    setup: Setup, dual: Dual, near: tuple[Array, Array] | None = None, dtype: Any = None
) -> Solution:
    """Solve from the start that `dual` holds. `near` is a β close to it, and that β's scores.

    `dtype` is the precision to start in, where the caller has chosen one.
    """
    work = setup.first_workspace(dual) if dtype is None else setup.workspace(dtype)
    descent = Descent(setup, dual, work, near)
    del work
    steps, allowance = descent.steps, allowance_for(dual.batch.sizes)
    failing = np.ones(len(steps), np.bool_)
    for _ in range(_ATTEMPTS):
        descent.advance(allowance * failing)
        failing &= steps < np.minimum(allowance, setup.max_steps)
        evidence = descent.examine(failing)
        failing &= ~evidence.converged
        if not failing.any() or setup.run.out_of_time:
            break
        descent.aim_lower(evidence, failing)
    outcome = evidence.decision, evidence.violation, evidence.gap, evidence.converged, steps
    solution = Solution(dual.variables.net(), descent.score, *outcome, np.zeros_like(failing), {})
    del descent
    for p in (~evidence.converged & (steps < setup.max_steps)).nonzero()[0].tolist():
        if not setup.run.out_of_time:
            _finish_alone(setup, dual, p, int(allowance[p]), solution)
    # A margin is negative only part of the way, or at a stationary point of an indefinite kernel.
    scale = solution.decision.scale
    if not (scale > 0).all():
        indefinite = (scale < 0) & (dual.batch.total(solution.beta * solution.score) < 0)
        scale[~(scale > 0) & ~indefinite] = 1.0
    return solution


def allowance_for(sizes: Array) -> Array:
    return _STEPS_EACH * sizes + _STEPS_ANYWAY


def _finish_alone(setup: Setup, dual: Dual, p: int, allowance: int, solution: Solution) -> None:
    # Few fits get this far, and SciPy's linear algebra is slow to import.
    from widemargin.solvers.kernel.stubborn import finish

    span = dual.batch.spans[p]
    descent = Descent(setup, dual.problem(p), setup.workspace(np.float64))
    descent.steps[0] = solution.steps[p]
    beta, score, evidence, weights, solution.collapsed[p] = finish(descent, allowance)
    solution.beta[span], solution.score[span] = beta, score
    ours = *solution.decision, solution.violation, solution.gap, solution.converged, solution.steps
    theirs = *evidence.decision, evidence.violation, evidence.gap, evidence.converged, descent.steps
    for whole, part in zip(ours, theirs, strict=True):
        whole[p] = part[0]
    if weights is not None:
        solution.weights[p] = weights
