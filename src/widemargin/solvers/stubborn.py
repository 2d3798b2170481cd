"""Finishing one problem on which SMO crawls, or float32 has no room.

SMO crawls when C times the kernel's scale is huge. Such a kernel matrix is usually close to low
rank, which is what makes the interior-point method cheap. So the two take turns, in float64. Each
turn may cost about as much as all before it, and the first to certify the problem ends it. The
turns are counted in steps, never timed, and stop when they no longer make progress.
"""

import math
from typing import NamedTuple

import numpy as np

from widemargin.compute.budgets import one_blas_thread
from widemargin.core.arrays import Array
from widemargin.core.builders import move_start
from widemargin.core.certificate import GAP_LIMIT
from widemargin.solvers.certify import Evidence
from widemargin.solvers.descent import Descent
from widemargin.solvers.factors import explicit_features, feature_count, pivoted_cholesky
from widemargin.solvers.interior_point import solve_interior

# An interior-point solve on n rows of rank r takes about as long as n r² / this many SMO steps.
_WORK_PER_STEP = 4000
# In the same units: what is always affordable (a few tenths of a second), and never (minutes).
_LEAST_WORK, _MOST_WORK = 4e8, 1e11
# Factoring a larger matrix would hold up Ctrl-C for about a second.
_MOST_RANK = 3500
# The method holds this many float64 copies of the features, and may use this much memory anyway.
_COPIES, _LEAST_BYTES = 5, 64 * 2**20
# Give up after this many turns that halve neither the violation nor the gap, or this many in all.
_PATIENCE, _MOST_TURNS = 4, 60
# A margin this few rounding errors wide cannot be told from zero.
_COLLAPSE = 4
# Nor can a w whose every entry is this much smaller than its terms.
_CANCELLED = 1e-12


class Finish(NamedTuple):
    beta: Array
    score: Array
    evidence: Evidence
    weights: Array | None
    collapsed: bool = False

    @classmethod
    def of(cls, descent: Descent, evidence: Evidence, weights: Array | None) -> "Finish":
        return cls(descent.dual.variables.net(), descent.score.copy(), evidence, weights)

    def shortfall(self, tol: float) -> float:
        return float(np.fmax(self.evidence.violation[0] / tol, self.evidence.gap[0] / GAP_LIMIT))


def finish(descent: Descent, allowance: int) -> Finish:
    setup = descent.setup
    crawling, solved_whole = descent.steps[0] >= allowance, False
    best, stale = np.full(2, np.inf), 0
    kept: Finish | None = None
    for _ in range(_MOST_TURNS):
        steps, weights = allowance, None
        if crawling and setup.kernel.convex:
            work = _MOST_WORK if stale == _PATIENCE - 1 else _WORK_PER_STEP * int(descent.steps[0])
            with one_blas_thread():
                covered, weights = _solve_directly(descent, min(max(work, _LEAST_WORK), _MOST_WORK))
            solved_whole = covered == len(descent.score)
            # After a direct solve SMO only polishes. Otherwise it gets twice as long as before.
            allowance *= 1 if covered else 2
            steps = allowance // 8 if covered else allowance
        limit = descent.steps + steps
        if weights is None:
            descent.advance(limit)
        evidence = descent.evidence()
        if evidence.converged[0] or setup.run.out_of_time or descent.steps[0] >= setup.max_steps:
            return Finish.of(descent, evidence, weights)
        aim = descent.aims[0]
        descent.aim_lower(evidence, descent.untilted.copy())
        if weights is None:
            descent.recompute()
        # What is left may be only the allowance for rounding, which `verify` is there to judge.
        evidence = descent.evidence(np.zeros(len(descent.score)))
        collapsed = setup.form.finds_margin and _is_collapsed(descent, weights)
        # A linear kernel gets a second opinion, because K can round a small column away.
        if collapsed and (crawling or setup.kernel.name != "linear"):
            return Finish.of(descent, evidence, None)._replace(collapsed=True)
        latest = Finish.of(descent, evidence, weights)
        if kept is None or latest.shortfall(setup.tol) <= kept.shortfall(setup.tol):
            kept = latest
        descent.aim_lower(evidence, descent.aims == aim)
        now = np.array([evidence.violation[0], evidence.gap[0]])
        stale = 0 if (now < 0.5 * best).any() else stale + 1
        best = np.fmin(best, now)
        settled = (evidence.converged[0] or solved_whole) and descent.aims[0] == aim
        if stale >= _PATIENCE or (settled and not collapsed):
            break
        crawling = crawling or collapsed or descent.steps[0] >= limit[0]
    assert kept is not None
    no_margin = solved_whole and kept.evidence.decision.scale[0] <= 0
    uncertain = kept.evidence._replace(converged=np.zeros(1, np.bool_))
    return kept._replace(evidence=uncertain, collapsed=no_margin)


def _is_collapsed(descent: Descent, weights: Array | None) -> bool:
    """Whether |w|², which is at least the optimum's, is zero to within rounding."""
    if weights is not None:
        return not weights.any()
    beta = descent.dual.variables.net()
    squared_norm = (beta * descent.score).sum()
    return bool(squared_norm <= _COLLAPSE * descent.resolution()[0] * np.abs(beta).sum())


def _solve_directly(descent: Descent, work: float) -> tuple[int, Array | None]:
    """Solve over all rows if that is affordable, or else over those that can still violate.

    Returns how many rows that was, and w if the kernel is linear and they were all of them.
    """
    setup, dual = descent.setup, descent.dual
    size = len(descent.score)
    if feature_count(setup.kernel, setup.X.shape[1]) <= min(
        _most_rank(descent, size, work), 8 * size + 500
    ):
        return _solve_explicitly(descent)
    active = descent.state.found.active.nonzero()[0]
    for slots in [np.arange(size), active][: 1 + (0 < len(active) < size)]:
        X, most = setup.X, _most_rank(descent, len(slots), work)
        features = pivoted_cholesky(setup.kernel, X, dual.batch.rows[slots], most, setup.run)
        if features is None:
            continue
        features = features - features.mean(axis=0)
        part = descent.tilted.subset(slots)
        # The other rows' share of each score stays as it is, so it moves into the target.
        part.target[:] += features @ (part.net() @ features) - descent.score[slots]
        if solve_interior(features, part, dual.groups, setup.run) is not None:
            guess = dual.variables.beta.copy()
            guess[:, slots] = part.beta
            move_start(dual, guess)
            descent.recompute()
            return len(slots), None
    return 0, None


def _solve_explicitly(descent: Descent) -> tuple[int, Array | None]:
    setup, dual = descent.setup, descent.dual
    features = explicit_features(setup.kernel, setup.X[dual.batch.rows])
    # Centring changes only the intercept, except for one class.
    centre = features.mean(axis=0) * (setup.form.name != "one_class")
    features -= centre
    part = descent.tilted._replace(beta=dual.variables.beta.copy())
    w = solve_interior(features, part, dual.groups, setup.run)
    if w is None:
        return 0, None
    move_start(dual, part.beta)
    if setup.kernel.name != "linear":
        descent.recompute()
        return len(features), None
    if setup.form.finds_margin:
        w *= (np.abs(w) > _CANCELLED * np.abs(part.beta).sum() * np.abs(features).max(axis=0)).any()
    # Scores are measured from the frame's origin, as the loop's are.
    centre[setup.frame.full] -= setup.frame.centre
    descent.adopt(w, features @ w + centre @ w)
    return len(features), w


def _most_rank(descent: Descent, rows: int, work: float) -> int:
    variables = rows * len(descent.dual.variables.beta)
    memory = max(descent.setup.cache_bytes // 2, _LEAST_BYTES)
    return int(min(math.sqrt(work / variables), memory / (8 * _COPIES * variables), _MOST_RANK))
