"""Crammer and Singer's problem, which fits all the classes at once, and its dual block descent.

    minimise  ½ Σₘ (|wₘ|² + (bₘ / intercept_scaling)²) + Σ c · maxₘ slackₘ

For a row of class y, slackₘ = 1 + fₘ − f_y, and slack_y = 0. The row has a multiplier αₘ ≥ 0 for
each other class, and they add up to at most c. It pulls class m down by αₘ, and its own class up
by their sum. `w` has a row for each class, and `alpha` and `slack` a column, with 0 for y.

Block descent moves one row's multipliers at a time to their best values (Keerthi, Sundararajan,
Chang, Hsieh and Lin, 2008).
"""

import math
from dataclasses import dataclass

import numpy as np

from widemargin.compute.jit import compiled, inner
from widemargin.core.arrays import Array
from widemargin.solvers.linear.budget import Budget, Stall
from widemargin.solvers.linear.design import Design
from widemargin.solvers.linear.problem import Evidence, Point, relative
from widemargin.solvers.linear.rows import SLICE_ENTRIES, Rows, add, dot, shuffle

# A round aims to cut the gap by this factor, in the time of at most this many checks of the gap.
_ROUND_GAIN, _ROUND_WORK, _MOST_SWEEPS = 0.1, 4, 1000
# A row drops a class from a round if its slack is this share of the violation below the worst.
_CLEAR = 0.1
# A round is slow if it leaves more than this share of the gap.
_SLOW = 0.5


@inner
def project(alpha: Array, slack: Array, label: int, cost: float, rate: float, out: Array) -> bool:
    """The feasible multipliers nearest to α + rate · slack. Returns whether they total under c."""
    # Measuring from the worst slack keeps the digits of α when the rate is huge.
    spent = worst = 0.0
    for m in range(len(alpha)):
        spent, worst = spent + alpha[m], max(worst, slack[m])
    for m in range(len(alpha)):
        out[m] = alpha[m] + rate * (slack[m] - worst)
    spent += rate * worst
    out[label] = -math.inf
    # Michelot's method, on the simplex whose last corner is the unspent cost.
    level, before = -math.inf, -1
    for _ in range(len(alpha) + 1):
        unspent = cost - spent > level
        total, count = -spent if unspent else -cost, int(unspent)
        for m in range(len(alpha)):
            if out[m] > level:
                total, count = total + out[m], count + 1
        if count in (before, 0):
            break
        level, before = max(level, total / count), count
    for m in range(len(alpha)):
        out[m] = min(max(out[m] - level, 0.0), cost)
    return cost - spent > level


@compiled
def _sweep(
    rows: Rows,
    bends: Array,
    terms: tuple[Array, Array, Array],
    reach: float,
    clear: float,
    order: Array,
    active: Array,
    point: Point,
    classes: Array,
    scratch: Array,
) -> float:
    """Returns the rows' gap, as they were met."""
    (row, label, cost), (w, alpha), gap = terms, point, 0.0
    for k in order:
        # The row's own class comes first, and then the few that are active.
        count, classes[0] = 1, label[k]
        for m in range(len(w)):
            classes[count] = m
            count += active[k, m]
        slack, old, new = scratch[0][:count], scratch[1][:count], scratch[2][:count]
        own, worst, net = dot(rows, row[k], w[label[k]]), 0.0, 0.0
        slack[0] = old[0] = 0.0
        for i in range(1, count):
            slack[i], old[i] = 1 + dot(rows, row[k], w[classes[i]]) - own, alpha[k, classes[i]]
            worst, gap = max(worst, slack[i]), gap - old[i] * slack[i]
        gap += cost[k] * worst
        project(old, slack, 0, cost[k], 1 / bends[k], new)
        for i in range(1, count):
            m, change = classes[i], new[i] - old[i]
            active[k, m], alpha[k, m] = (new[i] > 0) | (slack[i] >= worst - clear), new[i]
            if change:
                add(rows, row[k], -change, w[m], -change * reach)
                net += change
        if net:
            add(rows, row[k], net, w[label[k]], net * reach)
    return gap


@dataclass(frozen=True, eq=False)
class JointProblem:
    """`reach` is the square of the intercept scaling."""

    design: Design
    row: Array
    label: Array
    cost: Array
    n_classes: int
    reach: float

    def rates(self, w: Array) -> Array:
        """fₘ − f_y"""
        f = np.stack([self.design.products(self.row, one) for one in w], axis=1)
        return np.subtract(f, np.take_along_axis(f, self.label[:, None], 1), out=f)

    def slack(self, w: Array) -> Array:
        slack = self.rates(w)
        slack += self.label[:, None] != np.arange(self.n_classes)
        return slack

    def signed(self, alpha: Array) -> Array:
        """Each row's coefficient in each class's w."""
        beta = -alpha
        np.put_along_axis(beta, self.label[:, None], alpha.sum(axis=1, keepdims=True), 1)
        return beta

    def weights(self, alpha: Array) -> Array:
        """The w that the multipliers imply."""
        w = np.stack([self.design.total(self.row[b != 0], b[b != 0]) for b in self.signed(alpha).T])
        w[:, -1] *= self.reach
        return w

    def inner(self, one: Array, other: Array) -> float:
        """The inner product whose norm is the penalty."""
        intercepts = one[:, -1] @ other[:, -1] / (self.reach or 1.0)
        return float(np.einsum("ij,ij->", one[:, :-1], other[:, :-1]) + intercepts)

    def certify(self, point: Point, slack: Array | None = None) -> Evidence:
        slack = self.slack(point.w) if slack is None else slack
        (w, alpha), worst = point, slack.max(axis=1)
        unspent = np.maximum(self.cost - alpha.sum(axis=1), 0.0)
        behind, mismatch = worst[:, None] - slack, w - self.weights(alpha)
        gap = np.vdot(alpha, behind) + unspent @ worst + 0.5 * self.inner(mismatch, mismatch)
        primal = 0.5 * self.inner(w, w) + float(self.cost @ worst)
        violation = max((behind * (alpha > 0)).max(), (worst * (unspent > 1e-10 * self.cost)).max())
        return Evidence(point, relative(gap, primal), float(violation), primal)


def descend_jointly(
    problem: JointProblem, alpha: Array, aim: float, budget: Budget, patience: float
) -> Evidence:
    """A slow descent ends once it has done `patience` multiply-adds."""
    design, terms = problem.design, (problem.row, problem.label, problem.cost)
    point = Point(problem.weights(alpha), alpha.copy())
    scratch = np.empty(problem.n_classes + 1, np.int64), np.empty((3, problem.n_classes))
    # A row of zeros has no curvature, and any large step takes its multipliers to their bound.
    bends = design.lengths[problem.row] + problem.reach
    bends = np.where(bends > 0, bends, 1e-3 / problem.cost)
    step = 1 + SLICE_ENTRIES // (design.entries * problem.n_classes)
    others = problem.label[:, None] != np.arange(problem.n_classes)
    stall, sweeps, before = Stall(aim), 0, math.inf
    while True:
        slack = problem.slack(point.w)
        evidence = problem.certify(point, slack)
        _, gap, violation, primal = evidence
        patience -= _ROUND_WORK * slack.size * design.entries
        slow = patience < 0 and gap > _SLOW * before
        if gap <= aim or budget.spent or slow or stall.is_stuck(gap, primal * (gap - 1)):
            return evidence
        before = gap if sweeps else math.inf
        near = slack >= slack.max(axis=1, keepdims=True) - _CLEAR * violation
        active = others & (near | (point.alpha > 0))
        # A row that spends all its cost on one class, with no other near, cannot move.
        settled = (point.alpha.max(axis=1) == problem.cost) & ((near | active).sum(axis=1) == 1)
        order = (active.any(axis=1) & ~settled).nonzero()[0]
        work, fixed = _ROUND_WORK * active.size, (design.rows, bends, terms, problem.reach)
        for _ in range(_MOST_SWEEPS if sweeps else 1):
            sweeps, found = sweeps + 1, 0.0
            shuffle(order, sweeps)
            for first in range(0, len(order), step):
                if not budget.run.out_of_time:
                    part = order[first : first + step]
                    found += _sweep(*fixed, _CLEAR * violation, part, active, point, *scratch)
            work -= np.count_nonzero(active) + len(order)
            if found <= max(_ROUND_GAIN * gap, aim / 2) * primal or work <= 0:
                break
        budget.count(gap)
