"""Crammer and Singer's problem, which fits all the classes at once.

    minimise  ½ Σₘ (|wₘ|² + (bₘ / intercept_scaling)²) + Σ c · maxₘ slackₘ

For a row of class y, slackₘ = 1 + fₘ − f_y, and slack_y = 0. The row has a multiplier αₘ ≥ 0 for
each other class, and they add up to at most c. It pulls class m down by αₘ, and its own class up
by their sum. `w` has a row for each class, and `alpha` and `slack` a column, with 0 for y.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from widemargin.compute.jit import compiled, inner, summing
from widemargin.core.arrays import Array
from widemargin.solvers.linear.problem import AT_BOUND, Evidence, Penalised, Point, relative
from widemargin.solvers.linear.rows import Rows, add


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
