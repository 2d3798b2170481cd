"""One linear problem, and its duality gap.

    minimise  penalty(w, b) + Σ c · max(0, t − y (x·w + b))ᵖ,    p = 1 or 2

The sum is over *terms*. A classifier has one for each row, with t = 1. Regression has two, one
for each side of the tube. Each term has a multiplier α ≥ 0, which for p = 1 is at most c.

    row, sign, target, cost     which x, and y, t and c
    slack                       t − y (x·w + b)
    pull                        Σ α y (x, 1), which at an L2 optimum is the penalty's gradient

The gap is summed from parts that are each at least zero, so that nothing in it cancels.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from widemargin.compute.jit import compiled, summing
from widemargin.core.arrays import Array
from widemargin.core.linear_form import LinearForm
from widemargin.solvers.linear.design import Design

# A sum of products is right to about this share of their size.
_ROUNDING = 1e-13
# A multiplier is at its bound if it is within rounding of it, as `verify` also holds.
AT_BOUND = 1 - 1e-10
# A multiplier this far inside its bounds, as a share of them, pins the intercept.
_INSIDE = 1e-2


class Terms(NamedTuple):
    row: Array
    sign: Array
    target: Array
    cost: Array

    @classmethod
    def of(cls, form: LinearForm, rows: Array, y: Array, cost: Array) -> "Terms":
        """A classifier's y is ±1."""
        if not form.regresses:
            return cls(rows, y, np.ones(len(rows)), cost)
        sign, target = np.repeat([1.0, -1.0], len(rows)), np.concatenate([y, -y]) - form.epsilon
        return cls(np.tile(rows, 2), sign, target, np.tile(cost, 2))

    def net(self, alpha: Array, form: LinearForm) -> Array:
        """β, each row's coefficient in w."""
        beta = alpha * self.sign
        return beta.reshape(2, -1).sum(axis=0) if form.regresses else beta


class Point(NamedTuple):
    """w ends with b."""

    w: Array
    alpha: Array


class Evidence(NamedTuple):
    """A point, and how good it is. `gap` is relative to `primal`."""

    point: Point
    gap: float
    violation: float
    primal: float


def may_be_rounding(primal: float, cost: Array, size: float, aim: float) -> bool:
    """Whether an error in the last digits of slacks of this size could show in the gap."""
    return bool(_ROUNDING * size * cost.sum() > aim * primal)


def better(first: Evidence, second: Evidence, aim: float) -> Evidence:
    wins = second.gap <= aim or second.primal <= first.primal or math.isnan(first.primal)
    return second if wins else first


@summing
def term_gap(slack: float, alpha: float, cost: float, squared: bool) -> float:
    """What one term adds to the duality gap."""
    short, beyond = max(slack, 0.0), max(-slack, 0.0)
    if squared:
        return (cost * short - 0.5 * alpha) ** 2 / cost + alpha * beyond
    return (cost - alpha) * short + alpha * beyond


@summing
def _add_up(slack: Array, alpha: Array, cost: Array, squared: bool) -> tuple[float, float]:
    loss = gap = 0.0
    for k in range(len(slack)):
        short = max(slack[k], 0.0)
        loss += cost[k] * short * (short if squared else 1.0)
        gap += term_gap(slack[k], alpha[k], cost[k], squared)
    return loss, gap


@compiled
def loss_and_gap(slack: Array, alpha: Array, cost: Array, squared: bool) -> tuple[float, float]:
    return _add_up(slack, alpha, cost, squared)


@compiled
def _violation(slack: Array, alpha: Array, cost: Array, squared: bool) -> float:
    worst = 0.0
    for k in range(len(slack)):
        ascent = slack[k] - (0.5 * alpha[k] / cost[k] if squared else 0.0)
        rises = squared | (alpha[k] < cost[k] * AT_BOUND)
        worst = max(worst, max(ascent * rises, -ascent * (alpha[k] > 0)))
    return worst


@summing
def _sides(alpha: Array, sign: Array) -> tuple[float, float]:
    up = down = 0.0
    for k in range(len(alpha)):
        up += alpha[k] * (sign[k] > 0)
        down += alpha[k] * (sign[k] < 0)
    return up, down


@compiled
def side_totals(alpha: Array, sign: Array) -> tuple[float, float]:
    return _sides(alpha, sign)


@compiled
def _balance(alpha: Array, sign: Array, up: float, down: float, out: Array) -> None:
    rising, falling = down / up if up > down else 1.0, up / down if down > up else 1.0
    for k in range(len(alpha)):
        out[k] = alpha[k] * (rising if sign[k] > 0 else falling)


def flat_intercepts(terms: Terms) -> tuple[float, float]:
    """The least and the greatest constant that is inside a regression's tube, if any is."""
    low, minus_high = terms.target.reshape(2, -1).max(axis=1, initial=-np.inf)
    return low, -minus_high


def relative(gap: float, primal: float) -> float:
    if not math.isfinite(gap + primal):
        return math.inf
    return float(gap / primal) if primal > 0 else math.inf if gap > 0 else 0.0


@dataclass(frozen=True, eq=False)
class Penalised:
    """Rows, terms, and the L2 penalty on one w or on a matrix that has one for each class."""

    design: Design
    form: LinearForm
    terms: Any

    def sample(self, chosen: Array | slice, factor: float) -> Self:
        """Only these terms, at `factor` times the cost."""
        terms = self.terms._make(part[chosen] for part in self.terms)
        return replace(self, terms=terms._replace(cost=terms.cost * factor))

    @property
    def intercept_ridge(self) -> float:
        """The penalty's curvature in b. It is never used where b is held at zero."""
        scaling = self.form.intercept_scaling
        return scaling**-2 if scaling else 0.0

    def ridged(self, w: Array) -> Array:
        """The penalty's gradient."""
        gradient = w.copy()
        gradient.T[-1] *= self.intercept_ridge
        return gradient

    def mismatch(self, gradient: Array) -> float:
        """What the penalty adds to the gap, from the objective's gradient."""
        scaling = 0.0 if self.form.free_intercept else self.form.intercept_scaling
        in_w, in_b = gradient[..., :-1], scaling * gradient.T[-1]
        return 0.5 * float(np.vdot(in_w, in_w) + np.vdot(in_b, in_b))

    def l2_parts(self, w: Array, pull: Array) -> tuple[float, float]:
        """The penalty, and what it adds to the gap."""
        gradient = self.ridged(w)
        penalty = 0.5 * float(np.vdot(w, gradient))
        return penalty, self.mismatch(np.subtract(gradient, pull, out=gradient))


@dataclass(frozen=True, eq=False)
class Problem(Penalised):
    terms: Terms

    def slack(self, w: Array) -> Array:
        row, sign, target, _ = self.terms
        slack = self.design.products(row, w)
        slack *= sign
        return np.subtract(target, slack, out=slack)

    def pull(self, alpha: Array) -> Array:
        chosen = (alpha != 0).nonzero()[0]
        return self.design.total(self.terms.row[chosen], (alpha * self.terms.sign)[chosen])

    def balanced(self, alpha: Array, totals: tuple[float, float] | None = None) -> Array:
        """Feasible multipliers. A free intercept needs Σ α y = 0, so the heavier side gives way.

        Where these are only some of the terms, `totals` is `side_totals` of them all.
        """
        if not self.form.free_intercept:
            return alpha
        feasible, sign = np.empty(len(alpha)), self.terms.sign
        _balance(alpha, sign, *(totals or side_totals(alpha, sign)), feasible)
        return feasible

    def cancelled(self, alpha: Array) -> Array:
        """The two sides of a regression's row cancel."""
        if not self.form.regresses:
            return alpha
        sides = alpha.reshape(2, -1)
        return (sides - sides.min(axis=0)).ravel()

    def violation(self, slack: Array, alpha: Array) -> float:
        """Under an L2 penalty."""
        return _violation(slack, alpha, self.terms.cost, self.form.squared)

    def certify(self, point: Point, slack: Array | None = None) -> Evidence:
        """Under an L2 penalty. `slack`, if given, is `self.slack(w)` to within rounding."""
        w, alpha = point.w, self.cancelled(point.alpha)
        slack = self.slack(w) if slack is None else slack
        feasible = self.balanced(alpha)
        penalty, gap = self.l2_parts(w, self.pull(feasible))
        loss, terms_gap = loss_and_gap(slack, feasible, self.terms.cost, self.form.squared)
        primal, violation = penalty + loss, self.violation(slack, alpha)
        return Evidence(Point(w, alpha), relative(gap + terms_gap, primal), violation, primal)

    def is_pinned(self, alpha: Array) -> bool:
        """Whether some multiplier is far enough inside a hinge's bounds to fix the intercept."""
        return bool((np.abs(alpha / self.terms.cost - 0.5) < 0.5 - _INSIDE).any())

    def kinks(self, w: Array) -> tuple[Array, Array, float]:
        """Each change of b that puts a term on its hinge, their costs, and the rising terms'."""
        _, sign, _, cost = self.terms
        return sign * self.slack(w), cost, cost[sign > 0].sum()

    def flat_intercepts(self) -> tuple[float, float]:
        return flat_intercepts(self.terms)

    def without_multipliers(self, w: Array) -> Point:
        return Point(w, np.zeros(len(self.terms.row)))
