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
from widemargin.compute.cuda.resident import on_host
from widemargin.core.arrays import Array
from widemargin.core.builders import move_start
from widemargin.core.certificate import GAP_LIMIT
from widemargin.solvers.kernel.certify import Evidence
from widemargin.solvers.kernel.descent import Descent
from widemargin.solvers.kernel.factors import explicit_features, feature_count, pivoted_cholesky
from widemargin.solvers.kernel.interior_point import solve_interior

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
# Once all the rows are solved directly, a turn of SMO gets no more than this many allowances.
_MOST_POLISH = 8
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
    """`allowance` is the steps that a well-conditioned problem of this size needs at most."""
    turns, tol = _Turns(descent, allowance), descent.setup.tol
    attempts: list[Finish] = []
    best, stale = np.full(2, np.inf), 0
    for _ in range(_MOST_TURNS):
        weights = turns.take(last=stale == _PATIENCE - 1)
        cautious = descent.evidence()
        if cautious.converged[0] or descent.stopped()[0]:
            return Finish.of(descent, cautious, weights)
        if weights is None:
            descent.recompute()
        # What is left may be only the allowance for rounding, which `verify` is there to judge.
        evidence = descent.evidence(np.zeros(len(descent.score)))
        latest = Finish.of(descent, evidence._replace(converged=cautious.converged), weights)
        if turns.has_collapsed(weights):
            return latest._replace(collapsed=True)
        attempts = [min([latest, *attempts], key=lambda attempt: attempt.shortfall(tol))]
        now = np.array([evidence.violation[0], evidence.gap[0]])
        best, stale = np.fmin(best, now), 0 if (now < 0.5 * best).any() else stale + 1
        aims_lower = descent.aim_lower(cautious, descent.untilted.copy())
        aims_lower = aims_lower or descent.aim_lower(evidence, ~evidence.converged)
        if stale >= _PATIENCE or (not aims_lower and turns.is_spent(evidence, weights)):
            break
    return attempts[0]


class _Turns:
    def __init__(self, descent: Descent, allowance: int) -> None:
        self.descent, self.setup, self.allowance = descent, descent.setup, allowance
        # A problem that only ran out of room in float32 gives SMO the first turn. A linear one does
        # not, because only a direct solve keeps the digits of w, and of its small columns.
        self.smo_first = descent.steps[0] < allowance and self.setup.kernel.name != "linear"
        # The aim, and so the tilt, with which all the rows were last solved directly.
        self.solved_for, self.most_polish = math.nan, _MOST_POLISH * allowance

    def take(self, last: bool) -> Array | None:
        """A direct solve if one is due, then SMO, unless that gave a linear model's w."""
        descent, covered, weights = self.descent, 0, None
        if self.setup.kernel.convex and not self.smo_first and self.solved_for != descent.aims[0]:
            work = _MOST_WORK if last else _WORK_PER_STEP * int(descent.steps[0])
            with one_blas_thread():
                covered, weights = _solve_directly(descent, min(max(work, _LEAST_WORK), _MOST_WORK))
            if covered == len(descent.score):
                self.solved_for = descent.aims[0]
        self.smo_first = False
        if weights is None:
            # After a direct solve SMO only polishes. Otherwise it gets twice as long as before.
            self.allowance *= 1 if covered else 2
            if self.solved_for == descent.aims[0]:
                self.allowance = min(self.allowance, self.most_polish)
            descent.advance(descent.steps + self.allowance // (8 if covered else 1))
        return weights

    def is_spent(self, evidence: Evidence, weights: Array | None) -> bool:
        """Whether another turn could only stir the rounding error."""
        if self.solved_for != self.descent.aims[0]:
            return bool(evidence.converged[0])
        noise = self.descent.resolution()[0] / max(evidence.decision.scale[0], 1e-300)
        return weights is not None or bool(evidence.converged[0] or evidence.violation[0] < noise)

    def has_collapsed(self, weights: Array | None) -> bool:
        """Whether |w|², which is at least the optimum's, is zero to within rounding."""
        if not self.setup.form.finds_margin:
            return False
        if weights is not None:
            return not weights.any()
        beta = self.descent.dual.variables.net()
        noise = self.descent.resolution()[0] * np.abs(beta).sum()
        return bool(abs((beta * self.descent.score).sum()) <= _COLLAPSE * noise)


def _solve_directly(descent: Descent, work: float) -> tuple[int, Array | None]:
    """Solve over all rows if that is affordable, or else over those that can still violate.

    Returns how many rows that was, and w if the kernel is linear and they were all of them.
    """
    setup, dual = descent.setup, descent.dual
    size = len(descent.score)
    features_needed = feature_count(setup.kernel, setup.X.shape[1])
    if features_needed <= min(_most_rank(descent, size, work), 8 * size + 500):
        return _solve_explicitly(descent)
    affordable_later = features_needed <= min(_most_rank(descent, size, _MOST_WORK), size)
    if affordable_later and setup.kernel.name == "linear":
        # A factor of K would be smaller only by losing the columns that a wide one drowns.
        return 0, None
    descent.state.sync()
    active = descent.state.found.active.nonzero()[0]
    choices = [np.arange(size), active] if 0 < len(active) < size else [np.arange(size)]
    for slots in choices:
        X, most = on_host(setup.X), _most_rank(descent, len(slots), work)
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
    features = explicit_features(setup.kernel, on_host(setup.X[dual.batch.rows]))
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
