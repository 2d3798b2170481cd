"""Newton's method for an L2 problem, with an exact line search.

Every term is given the multiplier

    α = c · clip((slack + shift) / softness, 0, cap)

which makes the objective piecewise quadratic. A squared loss is that already: its softness is ½,
with no shift and no cap. A hinge has cap = 1, and a softness that `smoothing` chooses. The shift
is the smoothing's width times α / c, for the α at which that width was chosen. This is the
augmented Lagrangian method, as in Li, Sun and Toh (2018).

`excess` is slack + shift. It is updated and not recomputed, so that a small α keeps its digits.
"""

import math

import numpy as np

from widemargin.compute.jit import compiled, summing
from widemargin.core.arrays import Array
from widemargin.solvers.linear.line_search import best_length
from widemargin.solvers.linear.problem import (
    PATIENCE,
    Budget,
    Evidence,
    Point,
    Problem,
    loss_and_gap,
    may_be_rounding,
    relative,
)
from widemargin.solvers.linear.smoothing import Smoothing
from widemargin.solvers.linear.steps import ConjugateStep, DirectStep

# With no more curved terms than this for each unknown, they are about the optimum's own. The step
# after a narrowing then holds them all on the margin, even those that have fallen outside it.
_FEW_CURVED = 1.25
# An inexact step can gain little with much left. This share of the mismatch is taken to be left.
_UNSEEN = 0.1


@summing
def _smoothed(excess: Array, cost: Array, softness: float, cap: float, alpha: Array) -> float:
    loss = 0.0
    for k in range(len(excess)):
        share = min(max(excess[k] * (1 / softness), 0.0), cap)
        loss += cost[k] * share * (excess[k] - 0.5 * softness * share)
        alpha[k] = cost[k] * share
    return loss


@compiled
def _respond(
    excess: Array, cost: Array, softness: float, cap: float, alpha: Array, curved: Array
) -> float:
    """Returns the smoothed loss."""
    for k in range(len(excess)):
        curved[k] = (excess[k] > 0) & (excess[k] < cap * softness)
    return _smoothed(excess, cost, softness, cap, alpha)


@compiled
def _changes(
    new: Array, old: Array, row: Array, sign: Array, rows: Array, coef: Array
) -> tuple[int, bool]:
    """List the changes in α y. If that is no shorter, list α y itself and say so."""
    changed = present = 0
    for k in range(len(new)):
        changed += new[k] != old[k]
        present += new[k] != 0
    whole, count = 2 * changed >= present, 0
    for k in range(len(new)):
        change = new[k] if whole else new[k] - old[k]
        rows[count], coef[count] = row[k], change * sign[k]
        count += change != 0
    return count, whole


@summing
def _subtract(excess: Array, slack: Array, rate: Array, length: float) -> float:
    distance = 0.0
    for k in range(len(excess)):
        excess[k] -= length * rate[k]
        slack[k] -= length * rate[k]
        distance += abs(rate[k])
    return distance * length / len(excess)


@compiled
def _move(excess: Array, slack: Array, rate: Array, length: float) -> float:
    """Returns how far the average slack moved."""
    return _subtract(excess, slack, rate, length)


class Newton:
    """`width` is where a hinge's smoothing starts, in the units of the slack."""

    def __init__(
        self,
        problem: Problem,
        start: Point,
        width: float,
        step: DirectStep | ConjugateStep,
        aim: float,
    ) -> None:
        self.problem, self.step, self.aim, self.w = problem, step, aim, start.w
        self.squared, size = problem.form.squared, len(start.alpha)
        self.cap = math.inf if self.squared else 1.0
        widest = problem.design.typical_length * float(problem.terms.cost.max())
        self.smoothing = Smoothing(0.0 if self.squared else width, widest, aim)
        self.slack, self.excess = problem.slack(self.w), np.empty(size)
        self.travel = 0.0
        self._anchor(start.alpha)
        self.alpha, self.pull, self.smoothed_loss = np.zeros(size), np.zeros(len(self.w)), 0.0
        self.curved = np.zeros(size, np.bool_)
        self._spare, self._rows, self._coef = np.empty(size), np.empty(size, int), np.empty(size)

    @property
    def softness(self) -> float:
        return self.smoothing.width + 0.5 * self.squared

    def solve(self, budget: Budget, certify: bool = True) -> Evidence:
        """Go on until the gap is within the aim. Without `certify`, the evidence is an estimate."""
        problem, aim, smoothing, gain = self.problem, self.aim, self.smoothing, math.inf
        while True:
            gradient = self._gradient()
            loss, terms_gap = loss_and_gap(self.slack, self.alpha, problem.terms.cost, self.squared)
            penalty = 0.5 * float(self.w @ problem.ridged(self.w))
            point, primal = Point(self.w, self.alpha), penalty + loss
            mismatch = self._mismatch(gradient)
            gap = relative(terms_gap + mismatch, primal)
            stuck = smoothing.stall.is_stuck(gap, penalty + self.smoothed_loss)
            if not certify:
                if terms_gap + gain <= aim * primal or gap <= aim or stuck or budget.spent:
                    return Evidence(point, gap, math.nan, primal)
            elif gap <= aim or stuck or budget.spent:
                # The running slacks serve, unless they have moved so far that rounding may show.
                drifted = may_be_rounding(primal, problem.terms.cost, self.travel, aim)
                evidence = problem.certify(point, None if drifted else self.slack)
                if evidence.gap <= aim:
                    return evidence
                if stuck or budget.spent:
                    best = smoothing.better_than(evidence)
                    return problem.certify(best) if best else evidence
                # Rounding has built up in the running sum, or else float64 has no more to give.
                self.pull, gap = problem.pull(self.alpha), evidence.gap
                gradient = self._gradient()
                smoothing.stall.stale += PATIENCE // 10
            # Without smoothing, every step is an improvement, until rounding takes over.
            if certify and (smoothing.width or smoothing.steps > 1):
                smoothing.remember(point, gap, primal)
            direction = None
            left = gain if self.step.exact else max(gain, _UNSEEN * mismatch)
            if smoothing.narrows(left, terms_gap, primal):
                gradient, direction = self._follow_narrowing()
            elif smoothing.restarts():
                self.w, self.slack[:] = np.zeros(len(self.w)), problem.terms.target
                self.excess[:] = self.slack
                gradient = self._gradient()
            if direction is None or not gradient @ direction < 0:
                direction = self.step(self.curved, self.softness, gradient)
            gain = self._advance(gradient, direction)
            budget.count(gap)

    def _follow_narrowing(self) -> tuple[Array, Array]:
        """The new gradient, and a step that counts on the terms that were curved being so again."""
        (row, sign, _, cost), before = self.problem.terms, self.curved.copy()
        self._anchor(self.alpha)
        gradient = self._gradient()
        pulling = gradient
        if np.count_nonzero(before) <= _FEW_CURVED * len(gradient):
            left = (before & ~self.curved).nonzero()[0]
            clipped = cost[left] * self.excess[left] / self.softness - self.alpha[left]
            pulling = gradient - self.problem.design.total(row[left], clipped * sign[left])
            pulling[-1] *= self.problem.form.intercept_scaling > 0
        return gradient, self.step(before | self.curved, self.softness, pulling)

    def _anchor(self, alpha: Array) -> None:
        if not self.smoothing.width:
            self.excess[:] = self.slack
            return
        np.divide(alpha, self.problem.terms.cost, out=self.excess)
        self.excess *= self.smoothing.width
        self.excess += self.slack

    def _gradient(self) -> Array:
        """Bring the multipliers and their pull up to date, and return the objective's gradient."""
        row, sign, _, cost = self.problem.terms
        self.alpha, old = self._spare, self.alpha
        self.smoothed_loss = _respond(
            self.excess, cost, self.softness, self.cap, self.alpha, self.curved
        )
        count, whole = _changes(self.alpha, old, row, sign, self._rows, self._coef)
        total = self.problem.design.total(self._rows[:count], self._coef[:count])
        self.pull, self._spare = total if whole else self.pull + total, old
        gradient = self.problem.ridged(self.w) - self.pull
        gradient[-1] *= self.problem.form.intercept_scaling > 0
        return gradient

    def _mismatch(self, gradient: Array) -> float:
        """With an estimate of what balancing the multipliers would add."""
        problem = self.problem
        imbalance = gradient[-1] * problem.form.free_intercept
        return problem.mismatch(gradient) + 0.5 * imbalance**2 * problem.design.typical_length

    def _advance(self, gradient: Array, direction: Array) -> float:
        """Take one step, and return about how much the smoothed objective fell."""
        problem, (row, sign, _, cost) = self.problem, self.problem.terms
        slope, bend = float(gradient @ direction), float(direction @ problem.ridged(direction))
        if not (slope < 0 and math.isfinite(slope + bend)):
            return 0.0
        rate = problem.design.products(row, direction)
        rate *= sign
        length = best_length(self.excess, rate, cost, self.softness, self.cap, slope, bend)
        self.w = self.w + length * direction
        self.travel += _move(self.excess, self.slack, rate, length)
        # A short step says little about what is left to gain.
        return -0.5 * slope * max(length, 1.0)
