"""Newton's method for Crammer and Singer's problem, which badly scaled columns do not slow.

It is the augmented Lagrangian method of `newton`, with the names of `joint`. A row's multipliers
are the feasible ones nearest to `anchor` + c · slack / `width`. Each pair of classes that then
share a row's cost adds that row's outer product to the Hessian.
"""

import math
from itertools import combinations

import numpy as np

from widemargin.compute.jit import compiled
from widemargin.core.arrays import Array
from widemargin.solvers.linear.budget import Budget
from widemargin.solvers.linear.cholesky import solve_positive
from widemargin.solvers.linear.crammer_singer import JointProblem, project
from widemargin.solvers.linear.problem import Evidence, Point
from widemargin.solvers.linear.smoothing import START_WIDTH, Smoothing

# The line search ends where the slope has lost all but this share.
_FLAT, _MOST_TRIALS = 0.05, 60


@compiled
def _respond(
    anchor: Array, slack: Array, label: Array, cost: Array, width: float, alpha: Array, own: Array
) -> None:
    for k in range(len(cost)):
        own[k] = project(anchor[k], slack[k], label[k], cost[k], cost[k] / width, alpha[k])


class JointNewton:
    def __init__(self, problem: JointProblem, start: Point, aim: float) -> None:
        self.problem, self.aim, self.w, self.anchor = problem, aim, start.w, start.alpha
        widest = (problem.design.typical_length + problem.reach) * float(problem.cost.max())
        self.smoothing, self.slack = Smoothing(START_WIDTH, widest, aim), problem.slack(start.w)

    def solve(self, budget: Budget) -> Evidence:
        problem, aim, smoothing, gain = self.problem, self.aim, self.smoothing, math.inf
        while True:
            alpha, sharing = self._multipliers(self.slack)
            point = Point(self.w, alpha)
            _, gap, _, primal = problem.certify(point, self.slack)
            over = budget.spent or smoothing.stall.is_stuck(gap, self._smoothed(alpha))
            if gap <= aim or over:
                evidence = problem.certify(point)
                if evidence.gap <= aim:
                    return evidence
                if over:
                    best = smoothing.better_than(evidence)
                    return problem.certify(best) if best else evidence
                gap = evidence.gap
            smoothing.remember(point, gap, primal)
            rows_gap = problem.cost @ self.slack.max(axis=1) - np.vdot(alpha, self.slack)
            if smoothing.narrows(gain, rows_gap, primal):
                self.anchor = alpha
                alpha, now = self._multipliers(self.slack)
                sharing |= now
            elif smoothing.restarts():
                self.w, self.anchor = np.zeros(self.w.shape), np.zeros(alpha.shape)
                self.slack = problem.slack(self.w)
                alpha, sharing = self._multipliers(self.slack)
            gain = self._advance(alpha, sharing)
            budget.count(gap)

    def _smoothed(self, alpha: Array) -> float:
        """The objective that the steps bring down."""
        problem = self.problem
        moved = np.square(problem.signed(alpha - self.anchor)).sum(axis=1) @ (1 / problem.cost)
        loss = np.vdot(alpha, self.slack) - 0.5 * self.smoothing.width * moved
        return 0.5 * problem.inner(self.w, self.w) + float(loss)

    def _multipliers(self, slack: Array) -> tuple[Array, Array]:
        """Also, which classes share each row's cost. Its own class has what is unspent."""
        problem, alpha, own = self.problem, np.empty(slack.shape), np.empty(len(slack), np.bool_)
        width = self.smoothing.width
        _respond(self.anchor, slack, problem.label, problem.cost, width, alpha, own)
        sharing = alpha > 0
        sharing[np.arange(len(own)), problem.label] = own
        return alpha, sharing

    def _hessian(self, sharing: Array) -> Array:
        problem, (n_classes, size) = self.problem, self.w.shape
        counts = sharing.sum(axis=1)
        curved = (counts > 1).nonzero()[0]
        weight, sharing = (
            problem.cost[curved] / (self.smoothing.width * counts[curved]),
            sharing[curved],
        )
        hessian = np.zeros((n_classes, size, n_classes, size))
        for low, high in combinations(range(n_classes), 2):
            if (both := sharing[:, low] & sharing[:, high]).any():
                gram = np.tril(problem.design.gram(problem.row[curved[both]], weight[both]))
                hessian[low, :, low] += gram
                hessian[high, :, high] += gram
                hessian[high, :, low] = -gram - np.tril(gram, -1).T
        if not problem.reach:
            hessian[:, -1] = hessian[:, :, :, -1] = 0
        matrix = hessian.reshape(n_classes * size, -1)
        ridge = np.append(np.ones(size - 1), 1 / (problem.reach or 1.0))
        matrix[np.diag_indices(len(matrix))] += np.tile(ridge, n_classes)
        return matrix

    def _advance(self, alpha: Array, sharing: Array) -> float:
        """Take one step, and return about how much the smoothed objective fell."""
        problem = self.problem
        gradient = self.w - problem.weights(alpha)
        gradient[:, -1] /= problem.reach or 1.0
        direction = solve_positive(self._hessian(sharing), -gradient.ravel()).reshape(self.w.shape)
        slope, bend = float(np.vdot(gradient, direction)), problem.inner(direction, direction)
        if not (slope < 0 and math.isfinite(slope + bend)):
            return 0.0
        rates, (low, at_low), (high, at_high) = problem.rates(direction), (0.0, slope), (0.0, 0.0)
        length = 1.0
        for trial in range(_MOST_TRIALS):
            moved = self._multipliers(self.slack + length * rates)[0]
            now = slope + length * bend + float(np.vdot(moved - alpha, rates))
            if abs(now) <= -_FLAT * slope:
                break
            if now < 0:
                low, at_low = length, now
            else:
                high, at_high = length, now
            # Interpolation alone can creep up on a kink, so it alternates with bisection.
            share = 0.5 if trial % 2 or not high else at_low / (at_low - at_high)
            length = low + share * (high - low) if high else 3 * low
        else:
            length = low
        self.w = self.w + length * direction
        self.slack += length * rates
        return -0.5 * slope * max(length, 1.0)
