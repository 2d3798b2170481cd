"""A batch of problems on its way to a certificate: advance, examine, and aim lower if need be."""

from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin.compute.state import Work, nonzero_moves
from widemargin.core.arrays import Array
from widemargin.core.builders import decision
from widemargin.core.dual import Dual, Extremes
from widemargin.core.formulation import Formulation
from widemargin.solvers.intercept import best_intercept
from widemargin.solvers.kernel.certify import Evidence, certify
from widemargin.solvers.kernel.decomposition import decompose
from widemargin.solvers.kernel.free_newton import NewtonSchedule
from widemargin.solvers.kernel.setup import Setup

# The loop first aims at this share of `tol`. The rest is room for rounding error.
FIRST_AIM = 0.7
# With a large C, a row a hair inside its margin costs more than the whole objective. So when the
# gap is too wide, the margins are pushed out by this share of the aim, which is just over the half
# that a row can fall short. That doubles the violation, and so the aim is halved first.
_TILT = 0.6
# Rechecking a few more rows than are in doubt allows for the multipliers moving afterwards.
_DOUBT_WIDTH = 1.25
_EPSILON = float(np.finfo(np.float64).eps)


def goal_of(
    form: Formulation, aims: Array, resolution: Callable[[], Array]
) -> Callable[[Extremes], Array]:
    """The violations that meet the aims, which are in units of the margin."""
    if not form.finds_margin:
        return lambda _: aims
    # Where the margin turns out to be zero, no violation is small in relation to it.
    floor = 1e-2 * resolution()
    return lambda found: np.maximum(aims * np.abs(decision(form, found.multipliers()).scale), floor)


class Descent:
    """Moves `dual.variables.beta`. `near` is a β close to that start, and its scores."""

    def __init__(
        self, setup: Setup, dual: Dual, work: Work, near: tuple[Array, Array] | None = None
    ) -> None:
        self.setup, self.dual, self.work = setup, dual, work
        problems = len(dual.batch.sizes)
        self.aims = np.full(problems, FIRST_AIM * setup.tol)
        self.untilted = np.ones(problems, np.bool_)
        self.steps = np.zeros(problems, np.int64)
        # The loop has its own targets, which may be tilted. The certificate uses the true ones.
        self.tilted = dual.variables._replace(target=dual.variables.target.copy())
        beta, score = near or (0.0, np.zeros(len(dual.batch.rows)))
        self.state = work.state(Dual(dual.batch, self.tilted, dual.groups), score)
        self._catch_up(dual.variables.net() - beta)
        self.error = np.zeros(len(score))
        self.masses = np.zeros(problems)
        # Float64's sums keep the rounding of the largest β that they have held.
        self.peak = work.masses(dual) if dual.variables.beta.any() else self.masses

    @property
    def score(self) -> Array:
        return self.state.score

    def recompute(self) -> None:
        """Compute the scores afresh, after β was changed from outside or has drifted from them."""
        self.score[:] = 0.0
        self._catch_up(self.dual.variables.net())
        self.peak = self.work.masses(self.dual)
        self.state.candidates(self.dual.batch.sizes > 0)

    def _catch_up(self, change: Array) -> None:
        if change.any():
            self.state.apply(nonzero_moves(self.dual.batch, change), self.dual.batch.sizes > 0)
            self.state.sync()

    def resolution(self) -> Array:
        """For each problem, the typical rounding error of a score."""
        batch = self.dual.batch
        return (
            batch.total(self.work.rounding.error[batch.rows])
            / batch.sizes
            * self.work.masses(self.dual)
        )

    def advance(self, limits: Array) -> None:
        """Run the loop until each problem meets its aim, or has taken its limit of steps."""
        goal, working = goal_of(self.setup.form, self.aims, self.resolution), self.steps < limits
        limits = np.minimum(limits, self.setup.max_steps)
        newton, run = NewtonSchedule(self.steps), self.setup.run
        decompose(self.state, goal, self.steps, limits, run, newton, self.setup.shrinking)
        self.state.sync()
        batch, self.masses = self.dual.batch, self.work.masses(self.dual)
        self.peak = np.maximum(self.peak, self.masses)
        masses = np.maximum(
            self.masses, self.peak * (_EPSILON / float(np.finfo(self.work.dtype).eps))
        )
        error = self.work.rounding.error[batch.rows] * batch.spread(masses)
        if self.setup.kernel.name == "linear":
            squares = np.abs(batch.total(self.dual.variables.net() * self.score))
            error += batch.spread(self._intercept_error(np.sqrt(squares)))
        np.copyto(self.error, error, where=batch.spread(working))

    def adopt(self, weights: Array, score: Array) -> None:
        """Take one linear problem's scores from its w, which is more accurate than its β."""
        self.score[:] = score
        self.error[:] = self._intercept_error(np.linalg.norm(weights))
        self.state.candidates(np.ones(1, np.bool_))

    def _intercept_error(self, norm_of_w: Any) -> Array:
        """A linear model adds w·x to an intercept that cancels w·centre."""
        return _EPSILON * np.abs(self.setup.frame.centre).sum() * norm_of_w

    def evidence(self, error: Array | None = None) -> Evidence:
        found, setup = self.state.found, self.setup
        extremes, error = Extremes(found.top, found.bottom), self.error if error is None else error
        if self.stopped().any() and self.dual.groups == 1 and setup.form.name != "one_class":
            extremes = Extremes(found.top.copy(), found.bottom.copy())
            for p in (self.stopped() & (extremes.violation() > setup.tol)).nonzero()[0].tolist():
                extremes.top[p] = extremes.bottom[p] = self._least_loss_intercept(p)
        return certify(setup, self.dual, self.score, error, extremes)

    def stopped(self) -> Array:
        """The problems that have run into the user's limit on time or steps."""
        return (self.steps >= self.setup.max_steps) | self.setup.run.out_of_time

    def _least_loss_intercept(self, p: int) -> float:
        """Far from the optimum, the middle of the extremes is a poor b. The best is a quantile."""
        span = self.dual.batch.spans[p]
        _, lower, upper, target, _ = self.dual.variables.window(span)
        ascent = (target - self.score[span]).ravel()
        return best_intercept(ascent, (upper - lower).ravel(), upper.sum())

    def examine(self, wanted: Array) -> Evidence:
        """The evidence, after recomputing the wanted problems' doubtful rows in float64."""
        batch, evidence = self.dual.batch, self.evidence()
        if self.work.dtype == np.float64:
            return evidence
        checked = np.zeros(len(batch.rows), np.bool_)
        # A second pass is for rows that the first one's change of multipliers put in doubt.
        for _ in range(2):
            failing = wanted & ~evidence.converged
            width = _DOUBT_WIDTH * self.error + batch.spread(self.aims * evidence.decision.scale)
            slots = ((evidence.clearance < width) & batch.spread(failing) & ~checked).nonzero()[0]
            if not len(slots) or self.setup.run.out_of_time:
                break
            moves = nonzero_moves(batch, self.dual.variables.net() * batch.spread(failing))
            exact, error = self.setup.exact_scores(batch.subset(slots), moves)
            # An estimate that was not safe for these rows is not trusted for the others.
            self.error *= max(
                1.0, 2 * np.max(np.abs(exact - self.score[slots]) / (self.error[slots] + 1e-300))
            )
            self.score[slots], checked[slots] = exact, True
            self.error[slots] = error * batch.spread(self.masses)[slots]
            self.state.candidates(failing)
            evidence = self.evidence()
        return evidence

    def aim_lower(self, evidence: Evidence, failing: Array) -> bool:
        """Where the violation is small enough but not the gap, tilt the margins and aim lower."""
        wide = (
            failing
            & (evidence.gap >= self.setup.gap_limit)
            & (evidence.violation <= self.setup.tol)
        )
        if not wide.any():
            return False
        lower = 0.1 * np.minimum(self.aims, evidence.violation)
        np.copyto(self.aims, np.where(self.untilted, 0.5 * self.aims, lower), where=wide)
        self.untilted &= ~wide
        form, batch, true = self.setup.form, self.dual.batch, self.dual.variables
        # One class has no need: its boundary is already set outside the rows that lie on it.
        tilt = _TILT * self.aims * evidence.decision.scale * (form.name != "one_class")
        if form.name == "epsilon_svr":
            tilt = np.minimum(tilt, form.epsilon / 2)
        tilted = true.target + np.sign(true.lower + true.upper) * batch.spread(tilt)
        np.copyto(self.tilted.target, tilted, where=batch.spread(wide))
        return True
