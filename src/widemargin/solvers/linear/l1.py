"""The L1 penalty with the squared hinge, by primal coordinate descent.

    minimise  Σ |wⱼ| + |b| / intercept_scaling + Σ c · max(0, slack)²

A round sweeps over the non-zero coefficients and the worst of the others. Correlated columns make
that crawl, so a slow round ends with a Newton step in which no coefficient changes its sign.
"""

import math

import numpy as np

from widemargin.compute.jit import compiled, inner, summing
from widemargin.core.arrays import Array
from widemargin.solvers.linear.budget import Budget, Stall
from widemargin.solvers.linear.cholesky import (
    FACTORISABLE,
    descend_quadratic,
    factorise,
)
from widemargin.solvers.linear.design import Design
from widemargin.solvers.linear.line_search import best_length
from widemargin.solvers.linear.problem import Evidence, Point, Problem, loss_and_gap, relative
from widemargin.solvers.linear.rows import SLICE_ENTRIES, Rows, column, shuffle, span
from widemargin.solvers.linear.steps import DirectStep, conjugate_gradients

# Zero coefficients that may join a round: as many as are non-zero, and at least this many.
_LEAST_NEWCOMERS = 100
# A round ends when its violation has fallen by this factor.
_ROUND_GAIN = 0.1
# A round has this many sweeps, and more where a Newton step would cost as much as they do.
_LEAST_SWEEPS, _MOST_SWEEPS = 2, 100
# A round may always visit this many entries, which take about as long as its Python.
_LEAST_WORK = 100_000
# BLAS does this many multiply-adds while a sweep visits an entry. CG takes about this many sweeps.
_BLAS_GAIN, _CG_SWEEPS = 40, 10
# Coefficients that one Newton step may take to zero: this many, and more while that is quick.
_LEAST_DROPS, _DROP_WORK = 20, 100_000_000
# A Newton step that a new row blocks is repeated up to this many times.
_MOST_REPEATS = 30
# Up to this many columns, the Hessian is kept for them all, and updated as rows come and go.
_FEW_COLUMNS = 64
# A step on a quadratic still descends if the true curvature is under twice what it assumed.
_SAFE_BEND = 1.5

# A row's `state` is y − f and 2 c y, side by side so that a sparse column fetches them together.
# The row has a loss where their signs agree.
_ERROR, _STIFFNESS = range(2)


@summing
def _derivatives(columns: Rows, j: int, state: Array) -> tuple[float, float]:
    first, last = span(columns, j)
    x, pull, bend = columns.values[first:last], 0.0, 0.0
    for k in range(len(x)):
        i = column(columns, first, k)
        error, stiffness = state[i, _ERROR], state[i, _STIFFNESS]
        weight = abs(stiffness) * x[k] * (error * stiffness > 0)
        pull += weight * error
        bend += weight * x[k]
    return pull, bend


@summing
def _shift(columns: Rows, j: int, change: float, state: Array) -> float:
    """Returns a bound on the curvature along the way."""
    first, last = span(columns, j)
    x, bend = columns.values[first:last], 0.0
    for k in range(len(x)):
        i = column(columns, first, k)
        before, own, value = state[i, _ERROR], state[i, _STIFFNESS], np.float64(x[k])
        state[i, _ERROR] = after = before - change * value
        bend += abs(own) * value * value * ((before * own > 0) | (after * own > 0))
    return bend


@inner
def thresholded(old: float, pull: float, bend: float, price: float) -> float:
    """The best value of a coefficient, under a quadratic loss and its penalty."""
    force = old * bend + pull
    return math.copysign(abs(force) - price, force) / bend if abs(force) > price else 0.0


@inner
def _update(columns: Rows, j: int, price: float, old: float, state: Array) -> tuple[float, float]:
    """One coefficient's new value, and its violation. `price` is the penalty on each unit of it."""
    (pull, bend), now = _derivatives(columns, j, state), old
    violation = abs(pull - math.copysign(price, old)) if old else abs(pull) - price
    for _ in range(2):
        new = thresholded(old, pull, bend, price)
        if new == now:
            break
        now, most = new, _shift(columns, j, new - now, state)
        if most <= _SAFE_BEND * bend:
            break
        bend = most
    return now, violation


@compiled
def _sweeps(
    columns: Rows,
    places: Array,
    ones: Rows,
    scaling: float,
    order: Array,
    w: Array,
    state: Array,
    first: int,
    last: int,
    goal: float,
) -> float:
    """Sweep number `first`, and so on, until the worst violation met is `goal`. Returns that."""
    worst = math.inf
    for seed in range(first, last):
        shuffle(order, seed)
        worst = 0.0
        for k in order:
            w[k], violation = _update(columns, places[k], 1.0, w[k], state)
            worst = max(worst, violation)
        if scaling:
            w[-1] = _update(ones, 0, 1 / scaling, w[-1], state)[0]
        if worst <= goal:
            break
    return worst


@compiled
def _penalty_parts(w: Array, pull: Array) -> tuple[float, float, float, float]:
    """The penalty, what it adds to the gap, the violation, and the multipliers' factor.

    The dual needs every |pull| ≤ 1, so the multipliers shrink until that holds.
    """
    largest, penalty, gap, violation = 1.0, 0.0, 0.0, 0.0
    for j in range(len(w)):
        largest = max(largest, abs(pull[j]))
        off = abs(pull[j] - math.copysign(1.0, w[j])) if w[j] else abs(pull[j]) - 1
        violation = max(violation, off)
    for j in range(len(w)):
        penalty, gap = penalty + abs(w[j]), gap + (abs(w[j]) - w[j] * pull[j] / largest)
    return penalty, gap, violation, 1 / largest


def certify_l1(problem: Problem, w: Array, slack: Array) -> tuple[Evidence, Array]:
    """From the multipliers that these slacks imply. Also returns their pull."""
    cost, scaling = problem.terms.cost, problem.form.intercept_scaling
    alpha = 2 * cost * np.maximum(slack, 0)
    feasible = problem.balanced(alpha)
    pull = problem.pull(feasible)
    if 0 < scaling < math.inf:
        scaled = np.append(w[:-1], w[-1] / scaling), np.append(pull[:-1], pull[-1] * scaling)
    else:
        scaled = w[:-1], pull[:-1]
    penalty, gap, violation, shrink = _penalty_parts(*scaled)
    loss, terms_gap = loss_and_gap(slack, feasible * shrink, cost, True)
    primal = penalty + loss
    return Evidence(Point(w, alpha), relative(gap + terms_gap, primal), violation, primal), pull


def solve_l1(problem: Problem, start: Array, aim: float, budget: Budget) -> Evidence:
    descent, stall = _Descent(problem, start, budget), Stall(aim)
    while True:
        evidence, pull = certify_l1(problem, descent.w, descent.slack)
        if evidence.gap <= aim or budget.spent or stall.is_stuck(evidence.gap, evidence.primal):
            return evidence
        descent.round(*descent.working_columns(pull[:-1]), _ROUND_GAIN * evidence.violation)
        budget.count(evidence.gap)


class _Descent:
    """`slack` is for each term. The sweeps go by column, so `state` is for every row of X."""

    def __init__(self, problem: Problem, start: Array, budget: Budget) -> None:
        self.problem, self.budget, self.w, self.sweeps = problem, budget, start.copy(), 0
        design, terms = problem.design, problem.terms
        self.state, self.slack = np.zeros((design.n_rows, 2)), problem.slack(start)
        self.state[terms.row, _STIFFNESS] = 2 * terms.cost * terms.sign
        self.last_newton = 0
        self.kept: DirectStep | None = None

    def working_columns(self, pull: Array) -> tuple[Array, bool]:
        """The non-zero coefficients and the worst others, and whether any was left waiting."""
        w, design = self.w[:-1], self.problem.design
        support, outside = w.nonzero()[0], ((w == 0) & (np.abs(pull) > 1)).nonzero()[0]
        most = max(_LEAST_NEWCOMERS, len(support))
        crowded = len(outside) > most
        if crowded and design.entries_in(outside) > design.entries_in(support):
            outside = outside[np.abs(pull[outside]).argpartition(-most)[-most:]]
        return np.sort(np.concatenate([support, outside])), crowded

    def round(self, working: Array, crowded: bool, goal: float) -> None:
        problem, run = self.problem, self.budget.run
        design, (row, sign, target, _) = problem.design, problem.terms
        (columns, places), unknowns = design.columns(working), np.append(working, design.width)
        w = self.w[unknowns]
        self.state[row, _ERROR] = sign * self.slack
        entries = design.entries_in(working) + design.n_rows
        size = min(len(working), int(np.count_nonzero(w)) + _LEAST_NEWCOMERS)
        # Newton's step is due once the sweeps since the last have cost as much as it will.
        worth = min(_newton_work(size, design.n_rows, entries) / entries, _MOST_SWEEPS)
        due = self.last_newton + int(worth)
        count = max(_LEAST_SWEEPS, _LEAST_WORK // entries, 0 if crowded else due - self.sweeps)
        self._sweep(columns, places, w, entries, count, goal)
        if self.sweeps >= due and not run.out_of_time:
            self.last_newton = self.sweeps
            for _ in range(_MOST_REPEATS):
                support = w[:-1].nonzero()[0]
                moving = np.append(support, -1)
                change, again = self._newton_step(
                    w[moving], working[support], columns, places[support]
                )
                w[moving] += change
                if not again or run.out_of_time:
                    break
        self.w[unknowns], support = w, w[:-1].nonzero()[0]
        self.slack = target - sign * (columns.total(places[support], w[support])[row] + w[-1])

    def _sweep(
        self, columns: Design, places: Array, w: Array, entries: int, count: int, goal: float
    ) -> None:
        """Up to `count` sweeps, in calls that are short enough to leave Ctrl-C prompt."""
        problem, order, slices = self.problem, np.arange(len(places)), 4 * entries / SLICE_ENTRIES
        fixed = columns.rows, places, problem.design.ones, problem.form.intercept_scaling
        step, length = 1 + int(1 / slices), 1 + int(len(order) / slices)
        worst, last = math.inf, self.sweeps + count
        while self.sweeps < last and worst > goal:
            first, self.sweeps, worst = self.sweeps, min(self.sweeps + step, last), 0.0
            for start in range(0, max(len(order), 1), length):
                if not self.budget.run.out_of_time:
                    part = order[start : start + length]
                    met = _sweeps(*fixed, part, w, self.state, first, self.sweeps, goal)
                    worst = max(worst, met)

    def _newton_step(
        self, w: Array, support: Array, columns: Design, places: Array
    ) -> tuple[Array, bool]:
        """A change in w, which is the coefficients of `support` and then b, and whether to repeat.

        With more coefficients than curved rows, the step runs along a flat valley until a new row
        blocks it. A sweep would shake that row off, and the next step would meet it again.
        """
        design, form, (error, stiffness) = self.problem.design, self.problem.form, self.state.T
        sign, cost = np.sign(stiffness), np.abs(stiffness) / 2
        slack = sign * error
        weight = 2 * cost * (slack > 0)
        # The side of zero that each coefficient must stay on. A free intercept has none.
        sides = np.sign(w)
        sides[-1] *= not form.free_intercept
        gradient = sides.copy()
        gradient[-1] /= form.intercept_scaling or 1.0

        def values(vector: Array) -> Array:
            return columns.total(places, vector[:-1])[:-1] + vector[-1]

        def pull(beta: Array) -> Array:
            return np.append(columns.products(places, np.append(beta, 0.0)), beta.sum())

        gradient -= pull(weight * error)
        curved, goal = weight.nonzero()[0], w.copy()
        unknowns = np.append(support, design.width)
        if len(support) > FACTORISABLE:
            diagonal = design.diagonal(curved, weight[curved])[unknowns]
            scale = (diagonal > 0) / np.where(diagonal > 0, diagonal, 1.0)
            scale[-1] *= form.free_intercept or w[-1] != 0
            goal += conjugate_gradients(
                lambda vector: pull(weight * values(vector)), gradient, scale, self.budget.run
            )
            goal[sides * goal < 0] = 0.0
        else:
            if design.width <= max(2 * len(support), _FEW_COLUMNS):
                self.kept = self.kept or DirectStep(self.problem)
                self.kept.update(slack[self.problem.terms.row] > 0)
                hessian = 2 * self.kept.gram
            else:
                hessian = Design(design.X[:, support], design.threads).gram(curved, weight[curved])
                unknowns = np.arange(len(w))
            movable = hessian.diagonal()[unknowns] > 0
            movable[-1] &= form.free_intercept or w[-1] != 0
            members = movable.nonzero()[0]
            # One axis at a time, so that no more than two such matrices exist.
            for axis in (0, 1):
                hessian = hessian.take(unknowns[members], axis)
            factor = factorise(hessian)
            most = _LEAST_DROPS + _DROP_WORK // len(w) ** 2
            descend_quadratic(factor, members, gradient.copy(), sides, goal, goal.copy(), most)
        direction = goal - w
        slope = float(gradient @ direction)
        if not -math.inf < slope < 0:
            return np.zeros(len(w)), False
        moved = values(direction)
        length = min(1.0, best_length(slack, sign * moved, cost, 0.5, math.inf, slope, 0.0))
        error -= length * moved
        return length * direction, length < 1 and len(curved) <= len(support) <= FACTORISABLE


def _newton_work(size: int, n_rows: int, entries: int) -> float:
    """A Newton step on this many columns, in entries that a sweep could visit instead."""
    if size > FACTORISABLE:
        return _CG_SWEEPS * entries
    return (min(size * size * n_rows / 2, 4 * entries * entries / n_rows) + size**3) / _BLAS_GAIN
