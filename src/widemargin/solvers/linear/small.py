"""`newton`'s steps for a small problem, in one compiled call.

There, Python would take ten times as long as the arithmetic. Each step minimises the penalty,
which may be L1, plus the loss's quadratic model. There are none of `newton`'s safeguards: if the
point falls short, the other methods start afresh.
"""

import math
from typing import NamedTuple

import numpy as np

from widemargin.compute.jit import compiled, inner
from widemargin.core.arrays import Array
from widemargin.solvers.linear.budget import Budget
from widemargin.solvers.linear.cholesky import descend_quadratic, forward, inner_product
from widemargin.solvers.linear.l1 import certify_l1, thresholded
from widemargin.solvers.linear.line_search import best_length
from widemargin.solvers.linear.problem import Evidence, Point, Problem, Terms, loss_and_gap
from widemargin.solvers.linear.rows import Rows, add, column, dot, span
from widemargin.solvers.linear.smoothing import NARROWING, is_solved
from widemargin.solvers.linear.steps import DirectStep
from widemargin.solvers.linear.sweep import set_multipliers

# Most problems take under thirty steps. These take a few hundredths of a second at the most.
_MOST_STEPS = 100
# A step that promises less than this share of the objective, or a pivot this small, is rounding.
_ROUNDING = 1e-14
# Under L1, these sweeps over the model choose the signs, and an exact solve then keeps to them.
_SWEEPS = 8
# From this many multiply-adds, BLAS is the quicker at the first Hessian.
_BLAS_FROM = 200_000


class _State(NamedTuple):
    """`by_term` and `by_column` have the rows that `_steps` names."""

    w: Array
    by_term: Array
    by_column: Array
    gram: Array
    curved: Array
    now_curved: Array
    factor: Array
    members: Array


@inner
def _update_gram(rows: Rows, terms: Terms, gram: Array, curved: Array, now: Array) -> None:
    """As `DirectStep.update`."""
    surplus = 0
    for k in range(len(now)):
        surplus += (curved[k] != now[k]) - now[k]
    if surplus >= 0:
        curved[:], gram[:] = False, 0.0
    for k in range(len(now)):
        if curved[k] != now[k]:
            curved[k], weight = now[k], terms.cost[k] if now[k] else -terms.cost[k]
            first, last = span(rows, terms.row[k])
            for j in range(last - first):
                factor = weight * rows.values[first + j]
                if factor:
                    add(rows, terms.row[k], factor, gram[column(rows, first, j)], factor)
            add(rows, terms.row[k], weight, gram[rows.width], weight)


@inner
def _model_minimum(state: _State, stiffness: float) -> None:
    """Set `goal`, where the loss's Hessian is `stiffness` times the Gram matrix."""
    w, _, by_column, gram, _, _, factor, members = state
    ridge, price, pull, goal = by_column[0], by_column[1], by_column[2], by_column[3]
    gradient, sides, step, size = by_column[4], by_column[5], by_column[6], 0
    for j in range(len(w)):
        goal[j], gradient[j] = w[j], -pull[j]
    for _ in range(_SWEEPS if price[0] else 0):
        for j in range(len(members)):
            new = thresholded(goal[j], -gradient[j], stiffness * gram[j, j], price[j])
            goal[j], change = new, new - goal[j]
            for i in range(len(w) if change else 0):
                gradient[i] += stiffness * change * gram[j, i]
    for j in range(len(members)):
        if goal[j] or not price[j]:
            # With no curved term, a free intercept has no curvature. The search sets its length.
            own = max(stiffness * gram[j, j] + ridge[j], 0.0) or 1.0
            sides[j] = math.copysign(price[j], goal[j])
            gradient[j] += sides[j] + ridge[j] * goal[j]
            members[size], line = j, factor[size][:size]
            for i in range(size):
                line[i] = stiffness * gram[j, members[i]]
            forward(factor, line)
            factor[size, size] = math.sqrt(max(own - inner_product(line, line), _ROUNDING * own))
            size += 1
    descend_quadratic(factor, members[:size], gradient, sides, goal, step, size)


@compiled
def _steps(rows: Rows, terms: Terms, state: _State, width: float, aim: float, most: int) -> int:
    """`width` is a hinge's first smoothing, or 0 for a squared loss. Returns the steps taken."""
    w, by_term, by_column, gram, curved, now, _, _ = state
    slack, alpha, excess, rate = by_term[0], by_term[1], by_term[2], by_term[3]
    ridge, price, pull, goal = by_column[0], by_column[1], by_column[2], by_column[3]
    cost, cap, narrowed = terms.cost, 1.0 if width else math.inf, True
    for steps in range(most + 1):
        softness, slope, bend, penalty, pull[:] = width or 0.5, 0.0, 0.0, 0.0, 0.0
        for k in range(len(cost) if narrowed else 0):
            excess[k] = slack[k] + width * alpha[k] / cost[k]
        smoothed = set_multipliers(excess, cost, softness, cap, alpha, now)
        loss, gap = loss_and_gap(slack, alpha, cost, not width)
        for k in range(len(cost)):
            # The step after a narrowing counts on the terms that were curved being so again.
            now[k] |= curved[k] & narrowed & (steps > 0)
            if alpha[k]:
                add(rows, terms.row[k], alpha[k] * terms.sign[k], pull, alpha[k] * terms.sign[k])
        _update_gram(rows, terms, gram, curved, now)
        _model_minimum(state, 1 / softness)
        for j in range(len(w)):
            penalty += price[j] * abs(w[j]) + 0.5 * ridge[j] * w[j] ** 2
            slope += price[j] * (abs(goal[j]) - abs(w[j]))
            goal[j] -= w[j]
            slope += (ridge[j] * w[j] - pull[j]) * goal[j]
            bend += ridge[j] * goal[j] ** 2
        unpaid = width > 0 and gap > aim * (penalty + loss) / 2
        if steps == most or not (unpaid or slope < -_ROUNDING * (penalty + loss)):
            return steps
        narrowed = unpaid and is_solved(-slope / 2, gap, penalty + smoothed)
        if narrowed:
            width /= NARROWING
            continue
        for k in range(len(cost)):
            rate[k] = terms.sign[k] * dot(rows, terms.row[k], goal)
        length = best_length(excess, rate, cost, softness, cap, slope, bend)
        # Past its goal, a coefficient could change its sign.
        length = min(length, 1.0) if price[0] else length
        for j in range(len(w)):
            w[j] += length * goal[j]
        for k in range(len(cost)):
            slack[k], excess[k] = slack[k] - length * rate[k], excess[k] - length * rate[k]
    return most


def solve_small(
    problem: Problem, start: Point, width: float, step: DirectStep, aim: float, budget: Budget
) -> Evidence:
    """The arguments are as for `Newton`."""
    design, terms, form, w = problem.design, problem.terms, problem.form, start.w.copy()
    by_term, by_column = np.empty((4, len(terms.row))), np.zeros((7, len(w)))
    by_term[0], by_term[1], width = problem.slack(w), start.alpha, 0.0 if form.squared else width
    if form.penalty == "l1":
        by_column[1], by_column[1, -1] = 1.0, 1 / (form.intercept_scaling or 1.0)
    else:
        by_column[0], by_column[0, -1] = 1.0, problem.intercept_ridge
    if len(terms.row) * design.entries * design.width >= _BLAS_FROM:
        step.update((by_term[0] > 0) & (by_term[0] < (width or math.inf)))
    members = np.empty(design.width + (form.intercept_scaling > 0), np.int64)
    scratch = np.empty_like(step.curved), np.empty_like(step.gram), members
    state = _State(w, by_term, by_column, step.gram, step.curved, *scratch)
    most = 0 if budget.spent else min(_MOST_STEPS, budget.most_steps - budget.steps)
    steps = _steps(design.rows, terms, state, width, aim, most)
    if form.penalty == "l1":
        evidence = certify_l1(problem, w, problem.slack(w))[0]
    else:
        evidence = problem.certify(Point(w, by_term[1]))
    budget.count(evidence.gap, steps)
    return evidence
