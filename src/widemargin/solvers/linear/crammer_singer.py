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
from typing import NamedTuple

import numpy as np

from widemargin.compute.jit import compiled, inner, summing
from widemargin.core.arrays import Array
from widemargin.solvers.linear.budget import Budget, Stall
from widemargin.solvers.linear.problem import AT_BOUND, Evidence, Penalised, Point, relative
from widemargin.solvers.linear.rows import SLICE_ENTRIES, Rows, add, dot, shuffle

# A round aims to cut the gap by this factor, in the time of at most this many checks of the gap.
_ROUND_GAIN, _ROUND_WORK, _MOST_SWEEPS = 0.1, 4, 1000
# A round may always do this many multiply-adds, which take about as long as its Python.
_LEAST_WORK = 1_000_000
# A visit to one multiplier takes as long as this many multiply-adds, besides its row's.
_VISIT_WORK = 40
# A row drops a class from a round if its slack is this share of the violation below the worst.
_CLEAR = 0.1
# A round is slow if it leaves more than this share of the gap.
_SLOW = 0.5


class JointTerms(NamedTuple):
    """One for each row: which x, its class's number, and c."""

    row: Array
    label: Array
    cost: Array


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
    terms: JointTerms,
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


@summing
def row_loss_and_gap(slack: Array, alpha: Array, cost: float) -> tuple[float, float]:
    worst = spent = gap = 0.0
    for m in range(len(slack)):
        worst = max(worst, slack[m])
    for m in range(len(slack)):
        spent, gap = spent + alpha[m], gap + alpha[m] * (worst - slack[m])
    return cost * worst, gap + max(cost - spent, 0.0) * worst


@compiled
def _figures(slack: Array, alpha: Array, cost: Array) -> tuple[float, float, float]:
    """The loss, what the rows add to the gap, and the violation."""
    loss = gap = violation = 0.0
    for k in range(len(cost)):
        own_loss, own_gap = row_loss_and_gap(slack[k], alpha[k], cost[k])
        loss, gap, worst, spent = loss + own_loss, gap + own_gap, own_loss / cost[k], 0.0
        for m in range(slack.shape[1]):
            spent += alpha[k, m]
            violation = max(violation, (worst - slack[k, m]) * (alpha[k, m] > 0))
        violation = max(violation, worst * (spent < AT_BOUND * cost[k]))
    return loss, gap, violation


@compiled
def _from_own(f: Array, label: Array, margin: float) -> None:
    for k in range(len(f)):
        own = f[k, label[k]]
        for m in range(f.shape[1]):
            f[k, m] = f[k, m] - own + margin
        f[k, label[k]] = 0.0


@compiled
def _pull(rows: Rows, terms: JointTerms, alpha: Array, pull: Array) -> None:
    for k in range(len(alpha)):
        spent = 0.0
        for m in range(len(pull)):
            if alpha[k, m]:
                add(rows, terms.row[k], -alpha[k, m], pull[m], -alpha[k, m])
                spent += alpha[k, m]
        if spent:
            add(rows, terms.row[k], spent, pull[terms.label[k]], spent)


@compiled
def _choose(terms: JointTerms, slack: Array, alpha: Array, clear: float, active: Array) -> None:
    """Mark the classes that each row can move in a round."""
    for k in range(len(slack)):
        worst, rivals, full = 0.0, 0, False
        for m in range(slack.shape[1]):
            worst = max(worst, slack[k, m])
        for m in range(slack.shape[1]):
            active[k, m] = (alpha[k, m] > 0) | (slack[k, m] >= worst - clear)
            rivals, full = rivals + active[k, m], full | (alpha[k, m] == terms.cost[k])
        active[k, terms.label[k]] = False
        # A row that spends all its cost on one class, with no other near, cannot move.
        for m in range(slack.shape[1] * (full and rivals == 1)):
            active[k, m] = False


@dataclass(frozen=True, eq=False)
class JointProblem(Penalised):
    terms: JointTerms
    n_classes: int

    def others(self) -> Array:
        """For each row, which classes are not its own."""
        return np.asarray(self.terms.label[:, None] != np.arange(self.n_classes))

    def differences(self, w: Array, margin: float = 0.0) -> Array:
        """fₘ − f_y, plus `margin` for the other classes."""
        f = self.design.products_with_each(self.terms.row, w)
        _from_own(f, self.terms.label, margin)
        return f

    def slack(self, w: Array) -> Array:
        return self.differences(w, 1.0)

    def signed(self, alpha: Array) -> Array:
        """Each row's coefficient in each class's w."""
        beta = -alpha
        np.put_along_axis(beta, self.terms.label[:, None], alpha.sum(axis=1, keepdims=True), 1)
        return beta

    def pull(self, alpha: Array) -> Array:
        pull = np.zeros((self.n_classes, self.design.width + 1))
        _pull(self.design.rows, self.terms, alpha, pull)
        return pull

    def certify(self, point: Point, slack: Array | None = None) -> Evidence:
        slack = self.slack(point.w) if slack is None else slack
        penalty, gap = self.l2_parts(point.w, self.pull(point.alpha))
        loss, rows_gap, violation = _figures(slack, point.alpha, self.terms.cost)
        return Evidence(point, relative(gap + rows_gap, penalty + loss), violation, penalty + loss)


def descend_jointly(
    problem: JointProblem, alpha: Array, aim: float, budget: Budget, patience: float
) -> Evidence:
    """A slow descent ends once it has done `patience` multiply-adds."""
    design, terms, reach = problem.design, problem.terms, problem.form.intercept_scaling**2
    point = Point(problem.pull(alpha), alpha.copy())
    point.w[:, -1] *= reach
    scratch = np.empty(problem.n_classes + 1, np.int64), np.empty((3, problem.n_classes))
    # A row of zeros has no curvature, and any large step takes its multipliers to their bound.
    bends = design.lengths[terms.row] + reach
    bends = np.where(bends > 0, bends, 1e-3 / terms.cost)
    step = 1 + SLICE_ENTRIES // (design.entries * problem.n_classes)
    active, fixed = np.empty(alpha.shape, np.bool_), (design.rows, bends, terms, reach)
    round_work = max(_ROUND_WORK * alpha.size * design.entries, _LEAST_WORK)
    stall, sweeps, before = Stall(aim), 0, math.inf
    while True:
        slack = problem.slack(point.w)
        evidence = problem.certify(point, slack)
        _, gap, violation, primal = evidence
        slow = patience < 0 and gap > _SLOW * before
        if gap <= aim or budget.spent or slow or stall.is_stuck(gap, primal * (gap - 1)):
            return evidence
        before, work, clear = gap if sweeps else math.inf, 0, _CLEAR * violation
        _choose(terms, slack, point.alpha, clear, active)
        order = np.flatnonzero(active.any(axis=1))
        for _ in range(_MOST_SWEEPS if sweeps else 1):
            sweeps, found = sweeps + 1, 0.0
            shuffle(order, sweeps)
            for first in range(0, len(order), step):
                if not budget.run.out_of_time:
                    part = order[first : first + step]
                    found += _sweep(*fixed, clear, part, active, point, *scratch)
            work += int(np.count_nonzero(active) + len(order)) * (design.entries + _VISIT_WORK)
            if found <= max(_ROUND_GAIN * gap, aim / 2) * primal or work >= round_work:
                break
        patience -= work
        budget.count(gap)
