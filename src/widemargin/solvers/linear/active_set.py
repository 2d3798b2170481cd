"""An active-set method for an L2 problem with few terms, which ends at the exact optimum.

In the signed multipliers β = α y, the dual is

    minimise  ½ βᵀ H β − Σ β y t,    low ≤ β ≤ high,    and Σ β = 0 if the intercept is free

H holds the rows' inner products, and 1 / 2c on its diagonal for a squared loss. `error` is the
gradient plus a free intercept. It stays zero for the terms of the *basis*, whose block of H is
kept as a Cholesky factor. A pivot moves the worst other term, and the basis with it, until that
term's error is zero or some term meets a bound (Cauwenberghs and Poggio, 2000; Scheinberg, 2006).
"""

import math
from typing import NamedTuple

import numpy as np

from widemargin.compute.jit import compiled, inner
from widemargin.core.arrays import Array
from widemargin.solvers.linear.budget import Budget
from widemargin.solvers.linear.cholesky import backward, drop, forward, inner_product
from widemargin.solvers.linear.problem import Evidence, Point, Problem, loss_and_gap, relative

# Pivots between looks at the gap and the clock.
_ROUND_PIVOTS = 100
# A term takes one to three pivots. Many more mean that rounding has the method going in circles.
_MOST_PIVOTS_EACH = 12
# An error under this share of the largest target, or a pivot under this share of H's, is rounding.
_ROUNDING = 1e-13


class _State(NamedTuple):
    """`error` ends with b. `basis` lists its terms, and `counts` is its size and the mover."""

    hessian: Array
    low: Array
    high: Array
    beta: Array
    error: Array
    factor: Array
    basis: Array
    counts: Array


@inner
def _worst(state: _State, worst: float) -> int:
    """The term that can move to cut the largest error above `worst`, or −1."""
    found = -1
    for k in range(len(state.beta)):
        error, beta = state.error[k], state.beta[k]
        if abs(error) > worst and (beta > state.low[k] if error > 0 else beta < state.high[k]):
            found, worst = k, abs(error)
    return found


@inner
def _room(state: _State, k: int, rate: float) -> float:
    bound = state.high[k] if rate > 0 else state.low[k]
    return (bound - state.beta[k]) / rate if rate else math.inf


@inner
def _pivot(state: _State, mover: int, size: int, free: bool, scratch: Array) -> tuple[int, int]:
    """Returns the basis's new size, and the mover if it has further to go, or else −1."""
    hessian, low, high, beta, error, factor, basis, _ = state
    line, ones, rates = factor[size][:size], scratch[0][:size], scratch[1][: size + 1]
    for i in range(size):
        line[i], ones[i] = hessian[mover, basis[i]], 1.0
    forward(factor, line)
    own = hessian[mover, mover]
    bend = max(own - inner_product(line, line), _ROUNDING * own, 1e-300)
    factor[size, size], basis[size] = math.sqrt(bend), mover
    # For each unit of length, the mover goes by `side`, the basis by `rates`, and b by `lift`.
    side, lift = -math.copysign(1.0, error[mover]), 0.0
    if free and not size:
        side, lift, bend = 0.0, side, 1.0
    elif free:
        forward(factor, ones)
        excess = 1 - inner_product(ones, line)
        lift = side * excess / inner_product(ones, ones)
        bend += side * lift * excess
    for i in range(size):
        rates[i] = -side * line[i] - lift * ones[i]
    backward(factor, rates[:size])
    rates[size] = side
    length, blocked = abs(error[mover]) / bend, -1
    for i in range(size + 1):
        room = _room(state, basis[i], rates[i])
        if room <= length:
            length, blocked = room, i
    for k in range(len(error)):
        error[k] += length * lift
    for i in range(size + 1):
        k, change = basis[i], length * rates[i]
        beta[k], row = min(max(beta[k] + change, low[k]), high[k]), hessian[k]
        for j in range(len(row)):
            error[j] += change * row[j]
    for i in range(size + (blocked < 0)):
        error[basis[i]] = 0.0
    if blocked < 0:
        return size + 1, -1
    k = basis[blocked]
    beta[k] = high[k] if rates[blocked] > 0 else low[k]
    if blocked == size:
        return size, -1
    drop(factor, basis, blocked, size)
    return size - 1, mover


@compiled
def _round(state: _State, free: bool, negligible: float, scratch: Array) -> bool:
    """Returns whether any error is left."""
    size, mover = state.counts[0], state.counts[1]
    for _ in range(_ROUND_PIVOTS):
        mover = _worst(state, negligible) if mover < 0 else mover
        if mover < 0:
            return False
        size, mover = _pivot(state, mover, size, free, scratch)
    state.counts[0], state.counts[1] = size, mover
    return True


def pivot(problem: Problem, start: Point | None, aim: float, budget: Budget) -> Evidence:
    """The optimum, unless the budget runs out or the inner products have too few digits."""
    (_, sign, target, cost), form = problem.terms, problem.form
    state, free, n_terms = _first_state(problem, start), form.free_intercept, len(cost)
    negligible, scratch = _ROUNDING * np.abs(target).max(), np.empty((2, n_terms + 1))
    gap = _gap(problem, state) if start else 1.0
    for _ in range(1 + _MOST_PIVOTS_EACH * n_terms // _ROUND_PIVOTS):
        if not gap > aim or budget.spent:
            break
        gap = _gap(problem, state) if _round(state, free, negligible, scratch) else 0.0
        budget.count(gap)
    alpha = state.beta * sign + 0.0
    w = problem.pull(alpha)
    w[-1] = state.error[-1] if free else w[-1] * form.intercept_scaling**2
    return problem.certify(Point(w, alpha))


def _first_state(problem: Problem, start: Point | None) -> _State:
    (row, sign, target, cost), form, design = problem.terms, problem.form, problem.design
    n_terms = len(row)
    if form.regresses:
        products = np.tile(design.inner_products(row[: n_terms // 2]), (2, 2))
    else:
        products = design.inner_products(row)
    # Where Σ β = 0 a constant changes nothing, and this one keeps the basis's block regular.
    constant = design.typical_length if form.free_intercept else form.intercept_scaling**2
    hessian = products + constant
    if form.squared:
        hessian.reshape(-1)[:: n_terms + 1] += 0.5 / cost
    bound = sign * (math.inf if form.squared else cost)
    beta, error = np.zeros(n_terms), np.append(-sign * target, 0.0)
    if start:
        beta = sign * problem.balanced(start.alpha)
        error[:-1] += hessian @ beta
        error += start.w[-1] * form.free_intercept
    factor, basis = np.empty((n_terms, n_terms)), np.empty(n_terms, np.int64)
    low, high = np.minimum(bound, 0.0), np.maximum(bound, 0.0)
    return _State(hessian, low, high, beta, error, factor, basis, np.array([0, -1]))


def _gap(problem: Problem, state: _State) -> float:
    """From the running errors, without a look at the rows."""
    (_, sign, target, cost), squared = problem.terms, problem.form.squared
    alpha, slack = state.beta * sign, -sign * state.error[:-1]
    if squared:
        slack += 0.5 * alpha / cost
    loss, gap = loss_and_gap(slack, alpha, cost, squared)
    return relative(gap, loss + 0.5 * float(alpha @ (target - slack)))
