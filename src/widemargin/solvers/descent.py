"""A batch of problems on its way to a certificate: advance, examine, and aim lower if need be."""

import numpy as np

from widemargin.compute.cpu import CpuState
from widemargin.compute.workspace import Workspace, nonzero_moves
from widemargin.core.arrays import Array
from widemargin.core.builders import decision
from widemargin.core.certificate import GAP_LIMIT
from widemargin.core.dual import Dual, Extremes
from widemargin.solvers.certify import Evidence, certify
from widemargin.solvers.decomposition import decompose
from widemargin.solvers.setup import Setup

# The loop first aims at this share of `tol`. The rest is room for rounding error.
_FIRST_AIM = 0.7
# With a large C, a row a hair inside its margin costs more than the whole objective. So when the
# gap is too wide, the margins are pushed out by this share of the aim, which is just over the half
# that a row can fall short. That doubles the violation, and so the aim is halved first.
_TILT = 0.6
# Rechecking a few more rows than are in doubt allows for the multipliers moving afterwards.
_DOUBT_WIDTH = 1.25


class Descent:
    """Moves `dual.variables.beta`. `score` is the start's Kβ, if that is known."""

    def __init__(
        self, setup: Setup, dual: Dual, work: Workspace, score: Array | None = None
    ) -> None:
        self.setup, self.dual, self.work = setup, dual, work
        problems = len(dual.batch.sizes)
        self.aims = np.full(problems, _FIRST_AIM * setup.tol)
        self.steps = np.zeros(problems, np.int64)
        # The loop has its own targets, which may be tilted. The certificate uses the true ones.
        self.tilted = dual.variables._replace(target=dual.variables.target.copy())
        start = np.zeros(len(dual.batch.rows)) if score is None else score
        self.state = CpuState(Dual(dual.batch, self.tilted, dual.groups), start, work)
        if score is None and dual.variables.beta.any():
            self.recompute()
        self.error = np.zeros(len(start))
        self.masses = np.zeros(problems)

    @property
    def score(self) -> Array:
        return self.state.score

    def recompute(self) -> None:
        """Compute the scores afresh, after β was changed from outside or has drifted from them."""
        self.score[:] = 0.0
        moves = nonzero_moves(self.dual.batch, self.dual.variables.net())
        self.state.apply(moves, self.dual.batch.sizes > 0)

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
        form, working = self.setup.form, self.steps < limits
        # Where the margin turns out to be zero, no violation is small in relation to it.
        floor = 1e-2 * self.resolution() if form.finds_margin else 0.0

        def goal(extremes: Extremes) -> Array:
            if not form.finds_margin:
                return self.aims
            return np.maximum(self.aims * decision(form, extremes.multipliers()).scale, floor)

        limits = np.minimum(limits, self.setup.max_steps)
        decompose(self.state, goal, self.steps, limits, self.setup.run, self.setup.shrinking)
        batch, self.masses = self.dual.batch, self.work.masses(self.dual)
        error = self.work.rounding.error[batch.rows] * batch.spread(self.masses)
        np.copyto(self.error, error, where=batch.spread(working))

    def evidence(self, error: Array | None = None) -> Evidence:
        found, setup = self.state.found, self.setup
        extremes, error = Extremes(found.top, found.bottom), self.error if error is None else error
        return certify(
            setup.form, self.dual, self.score, error, extremes, setup.tol, setup.kernel.convex
        )

    def examine(self, wanted: Array) -> Evidence:
        """The evidence, after recomputing in float64 the wanted problems' rows that are in doubt."""
        batch, evidence = self.dual.batch, self.evidence()
        if self.work.product.dtype == np.float64:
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

    def aim_lower(self, evidence: Evidence, failing: Array) -> None:
        """Where the violation is small enough but the gap is not, tilt the margins and aim lower."""
        wide = failing & (evidence.gap >= GAP_LIMIT) & (evidence.violation <= self.setup.tol)
        if not wide.any():
            return
        first = self.aims == _FIRST_AIM * self.setup.tol
        self.aims *= np.where(wide, np.where(first, 0.5, 0.1), 1.0)
        form, batch, true = self.setup.form, self.dual.batch, self.dual.variables
        tilt = _TILT * self.aims * evidence.decision.scale
        if form.name == "epsilon_svr":
            tilt = np.minimum(tilt, form.epsilon)
        tilted = true.target + np.sign(true.lower + true.upper) * batch.spread(tilt)
        np.copyto(self.tilted.target, tilted, where=batch.spread(wide))
