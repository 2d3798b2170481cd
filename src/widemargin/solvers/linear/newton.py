"""Newton's method for an L2 problem, with an exact line search.

Every term is given the multiplier

    α = c · clip((slack + shift) / softness, 0, cap)

which makes the objective piecewise quadratic. A squared loss is that already: its softness is ½,
with no shift and no cap. A hinge has cap = 1, and a softness that `smoothing` chooses. The shift
is the smoothing's width times α / c, for the α at which that width was chosen. This is the
augmented Lagrangian method, as in Li, Sun and Toh (2018).

The loop sees the terms only through a sweep and a step, so it also serves terms that are on a
cluster, and Crammer and Singer's problem, whose w has a row for each class.
"""

import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from widemargin.core.arrays import Array
from widemargin.solvers.linear.budget import PATIENCE, Budget
from widemargin.solvers.linear.crammer_singer import JointProblem
from widemargin.solvers.linear.problem import Evidence, Point, Problem, may_be_rounding, relative
from widemargin.solvers.linear.smoothing import Smoothing
from widemargin.solvers.linear.sweep import Response, Sweep

# With no more curved terms than this for each unknown, they are about the optimum's own. The step
# after a narrowing then holds them all on the margin, even those that have fallen outside it.
_FEW_CURVED = 1.25
# An inexact step can gain little with much left. This share of the mismatch is taken to be left.
_UNSEEN = 0.1


class Step(Protocol):
    """Gives a Newton direction. `exact` is whether the last one was solved for in full."""

    exact: bool

    def __call__(self, curved: Array, width: float, gradient: Array) -> Array: ...


class Newton:
    """`width` is where a hinge's smoothing starts, in the units of the slack."""

    def __init__(
        self,
        problem: Problem | JointProblem,
        start: Point,
        width: float,
        step: Step,
        aim: float,
        sweep: Callable[[Any, Point, float], Any] = Sweep,
    ) -> None:
        self.problem, self.step, self.aim, self.w = problem, step, aim, start.w
        self.squared = problem.form.squared
        widest = problem.design.typical_length * float(problem.terms.cost.max())
        self.smoothing = Smoothing(0.0 if self.squared else width, widest, aim)
        self.sweep: Sweep = sweep(problem, start, self.smoothing.width)
        self.travel = 0.0

    @property
    def softness(self) -> float:
        return self.smoothing.width + 0.5 * self.squared

    def solve(self, budget: Budget, certify: bool = True) -> Evidence:
        """Go on until the gap is within the aim. Without `certify`, the evidence is an estimate."""
        problem, aim, smoothing, gain = self.problem, self.aim, self.smoothing, math.inf
        sweep = self.sweep
        while True:
            response = sweep.respond(self.softness)
            gradient, (_, smoothed_loss, loss, terms_gap) = self._gradient(response), response
            penalty = 0.5 * float(np.vdot(self.w, problem.ridged(self.w)))
            point, primal = Point(self.w, sweep.alpha), penalty + loss
            mismatch = self._mismatch(gradient)
            gap = relative(terms_gap + mismatch, primal)
            stuck = smoothing.stall.is_stuck(gap, penalty + smoothed_loss)
            if not certify:
                if terms_gap + gain <= aim * primal or gap <= aim or stuck or budget.spent:
                    return Evidence(point, gap, math.nan, primal)
            elif gap <= aim or stuck or budget.spent:
                # The running slacks serve, unless they have moved so far that rounding may show.
                drifted = may_be_rounding(primal, problem.terms.cost, self.travel, aim)
                evidence = problem.certify(point, None if drifted else sweep.slack)
                if evidence.gap <= aim:
                    return evidence
                if stuck or budget.spent:
                    best = smoothing.better_than(evidence)
                    return problem.certify(best) if best else evidence
                # Rounding has built up in the running sum, or else float64 has no more to give.
                gradient, gap = self._gradient(sweep.refresh(self.softness)), evidence.gap
                smoothing.stall.stale += PATIENCE // 10
            # Without smoothing, every step is an improvement, until rounding takes over.
            if certify and (smoothing.width or smoothing.steps > 1):
                smoothing.remember(point, gap, primal)
            direction, held = None, False
            left = gain if self.step.exact else max(gain, _UNSEEN * mismatch)
            if smoothing.narrows(left, terms_gap, primal):
                gradient, direction, held = self._follow_narrowing()
            elif smoothing.restarts():
                self.w = np.zeros(self.w.shape)
                gradient = self._gradient(sweep.restart(self.softness))
            if direction is None or not np.vdot(gradient, direction) < 0:
                direction = self.step(sweep.curved, self.softness, gradient)
            gain = self._advance(gradient, direction)
            # Such a step was for another problem, and says nothing of how near this one's end is.
            gain = math.inf if held else gain
            budget.count(gap)

    def _follow_narrowing(self) -> tuple[Array, Array, bool]:
        """The new gradient, and a step that counts on the terms that were curved being so again.

        Also returns whether the step holds them on the margin.
        """
        response, count = self.sweep.narrow(self.smoothing.width, self.softness)
        gradient = pulling = self._gradient(response)
        if held := count <= _FEW_CURVED * gradient.size:
            pulling = gradient - self.sweep.clipped_pull(self.softness)
            pulling.T[-1] *= self.problem.form.intercept_scaling > 0
        return gradient, self.step(self.sweep.bent, self.softness, pulling), held

    def _gradient(self, response: Response) -> Array:
        gradient = self.problem.ridged(self.w) - response.pull
        gradient.T[-1] *= self.problem.form.intercept_scaling > 0
        return gradient

    def _mismatch(self, gradient: Array) -> float:
        """With an estimate of what balancing the multipliers would add."""
        problem = self.problem
        imbalance = gradient[-1] if problem.form.free_intercept else 0.0
        return problem.mismatch(gradient) + 0.5 * imbalance**2 * problem.design.typical_length

    def _advance(self, gradient: Array, direction: Array) -> float:
        """Take one step, and return about how much the smoothed objective fell."""
        slope = float(np.vdot(gradient, direction))
        bend = float(np.vdot(direction, self.problem.ridged(direction)))
        if not (slope < 0 and math.isfinite(slope + bend)):
            return 0.0
        length, distance = self.sweep.search(direction, self.softness, slope, bend)
        self.w, self.travel = self.w + length * direction, self.travel + distance
        # A short step says little about what is left to gain.
        return -0.5 * slope * max(length, 1.0)
