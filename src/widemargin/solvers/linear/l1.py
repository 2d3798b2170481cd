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
from widemargin.solvers.linear.cholesky import FACTORISABLE, solve_positive
from widemargin.solvers.linear.design import Design
from widemargin.solvers.linear.line_search import best_length
from widemargin.solvers.linear.problem import Evidence, Point, Problem, better
from widemargin.solvers.linear.rows import SLICE_ENTRIES, Rows, column, shuffle, span

# A fit whose gap is still this large after this many rounds starts again from a small C.
_FAR, _CREEPING = 0.1, 30
_C_STEP = 4.0
# Zero coefficients that may join a round: as many as are non-zero, and at least this many.
_LEAST_NEWCOMERS = 100
# A round ends when its violation has fallen by this factor.
_ROUND_GAIN = 0.1
# A round has this many sweeps, and more where a Newton step would cost as much as they do.
_LEAST_SWEEPS, _MOST_SWEEPS = 3, 100
# Each coefficient that a Newton step takes to zero costs another factorisation.
_MOST_DROPPED = 20
# A step on a quadratic still descends if the true curvature is under twice what it assumed.
_SAFE_BEND = 1.5


@summing
def _derivatives(
    columns: Rows, j: int, slack: Array, sign: Array, cost: Array
) -> tuple[float, float]:
    first, last = span(columns, j)
    x, pull, bend = columns.values[first:last], 0.0, 0.0
    for k in range(len(x)):
        i = column(columns, first, k)
        weight = 2 * cost[i] * x[k] * (slack[i] > 0)
        pull += weight * sign[i] * slack[i]
        bend += weight * x[k]
    return pull, bend


@summing
def _shift(columns: Rows, j: int, change: float, slack: Array, sign: Array, cost: Array) -> float:
    """Returns a bound on the curvature along the way."""
    first, last = span(columns, j)
    x, bend = columns.values[first:last], 0.0
    for k in range(len(x)):
        i = column(columns, first, k)
        before = slack[i]
        slack[i] = after = before - change * sign[i] * x[k]
        bend += 2 * cost[i] * x[k] * x[k] * (max(before, after) > 0)
    return bend


@inner
def _thresholded(old: float, pull: float, bend: float, price: float) -> float:
    force = old * bend + pull
    return math.copysign(abs(force) - price, force) / bend if abs(force) > price else 0.0


@compiled
def _sweep(
    columns: Rows, order: Array, price: float, w: Array, slack: Array, sign: Array, cost: Array
) -> float:
    """`price` is the penalty on each unit of a coefficient. Returns the worst violation met."""
    worst = 0.0
    for j in order:
        old = w[j]
        pull, bend = _derivatives(columns, j, slack, sign, cost)
        worst = max(worst, abs(pull - math.copysign(price, old)) if old else abs(pull) - price)
        for _ in range(2):
            new = _thresholded(old, pull, bend, price)
            if new == w[j]:
                break
            w[j], most = new, _shift(columns, j, new - w[j], slack, sign, cost)
            if most <= _SAFE_BEND * bend:
                break
            bend = most
    return worst


def solve_lasso(problem: Problem, start: Array, aim: float, budget: Budget) -> Evidence:
    evidence = _descend(problem, start, aim, budget, _CREEPING)
    if evidence.gap <= aim or budget.spent:
        return evidence
    w = evidence.point.w
    if evidence.gap > _FAR:
        # C is so large that the support changes one column at a time. Raise it by degrees.
        w = np.zeros(len(w))
        factor = _C_STEP / np.abs(problem.pull(2 * problem.terms.cost)).max(initial=1.0)
        while factor < 1 and not budget.spent:
            w = _descend(problem.sample(slice(None), factor), w, _FAR, budget, math.inf).point.w
            factor *= _C_STEP
    return better(evidence, _descend(problem, w, aim, budget, math.inf), aim)


def _descend(
    problem: Problem, start: Array, aim: float, budget: Budget, most_rounds: float
) -> Evidence:
    design, terms, scaling = problem.design, problem.terms, problem.form.intercept_scaling
    # The sweeps go by column, and so need these for every row of X.
    slack, sign, cost = np.zeros((3, design.n_rows))
    sign[terms.row], cost[terms.row] = terms.sign, terms.cost
    ones = Design(np.ones((1, design.n_rows), design.X.dtype), 1).rows
    w, stall, sweeps, columns = start.copy(), Stall(aim), 0, design.transposed
    step = 1 + SLICE_ENTRIES // (4 * columns.entries)
    while True:
        slack[terms.row] = fresh = problem.slack(w)
        alpha = 2 * terms.cost * np.maximum(fresh, 0)
        evidence = problem.certify(Point(w, alpha), fresh)
        stuck = stall.is_stuck(evidence.gap, evidence.primal) or stall.steps > most_rounds
        if evidence.gap <= aim or budget.spent or stuck:
            return evidence
        order = _working_columns(w[:-1], problem.pull(alpha)[:-1])
        affordable = len(order) / 40 if len(order) <= FACTORISABLE else math.inf
        for _ in range(int(np.clip(affordable, _LEAST_SWEEPS, _MOST_SWEEPS))):
            sweeps, worst = sweeps + 1, 0.0
            shuffle(order, sweeps)
            for first in range(0, len(order), step):
                if not budget.run.out_of_time:
                    part = order[first : first + step]
                    worst = max(worst, _sweep(columns.rows, part, 1.0, w, slack, sign, cost))
            if scaling:
                _sweep(ones, np.zeros(1, np.int64), 1 / scaling, w[-1:], slack, sign, cost)
            if worst <= _ROUND_GAIN * evidence.violation:
                break
        slow = worst > _ROUND_GAIN * evidence.violation or affordable < _LEAST_SWEEPS
        if slow and np.count_nonzero(w) <= FACTORISABLE and not budget.run.out_of_time:
            _newton_step(problem, w, slack[terms.row], budget)
        budget.count(evidence.gap)


def _working_columns(w: Array, pull: Array) -> Array:
    support, outside = w.nonzero()[0], ((w == 0) & (np.abs(pull) > 1)).nonzero()[0]
    most = max(_LEAST_NEWCOMERS, len(support))
    if len(outside) > most:
        outside = outside[np.abs(pull[outside]).argpartition(-most)[-most:]]
    return np.concatenate([support, outside])


def _newton_step(problem: Problem, w: Array, slack: Array, budget: Budget) -> None:
    design, (row, sign, _, cost), form = problem.design, problem.terms, problem.form
    support, curved = w[:-1].nonzero()[0], slack > 0
    places = np.append(support, design.width)
    if 2 * len(support) > design.width:
        hessian = design.gram(row[curved], 2 * cost[curved])[np.ix_(places, places)]
    else:
        hessian = Design(design.X[:, support], design.threads).gram(row[curved], 2 * cost[curved])
    hessian = np.tril(hessian) + np.tril(hessian, -1).T
    # The side of zero that each coefficient must stay on. A free intercept has none.
    sides = np.sign(w[places])
    sides[-1] *= not form.free_intercept
    prices = sides.copy()
    prices[-1] /= form.intercept_scaling or 1.0
    gradient = prices - problem.pull(2 * cost * slack * curved)[places]
    moving = hessian.diagonal() > 0
    moving[-1] &= form.free_intercept or w[-1] != 0
    goal = w[places]
    for _ in range(_MOST_DROPPED):
        if not moving.any() or budget.run.out_of_time:
            break
        step, left = np.zeros(len(goal)), gradient + hessian @ (goal - w[places])
        step[moving] = solve_positive(hessian[np.ix_(moving, moving)], -left[moving])
        room = np.divide(-goal, step, out=np.full(len(goal), np.inf), where=sides * step < 0)
        first = room.argmin()
        goal += min(room[first], 1.0) * step
        if room[first] >= 1:
            break
        goal[first], moving[first] = 0.0, False
    direction = np.zeros(len(w))
    direction[places] = goal - w[places]
    slope = float(gradient @ direction[places])
    if -math.inf < slope < 0:
        rate = sign * design.products(row, direction)
        w += min(1.0, best_length(slack, rate, cost, 0.5, math.inf, slope, 0.0)) * direction
