"""Dual block descent for Crammer and Singer's problem.

It moves one row's multipliers at a time to their best values (Keerthi, Sundararajan, Chang, Hsieh
and Lin, 2008). A round starts from a check of the gap, which finds each row's *rivals*: the few
classes that it can move against. Its sweeps drop rivals that fall behind, and rows with none left.
"""

import math
import sys
from typing import NamedTuple

import numpy as np

from widemargin.compute.jit import compiled, inner
from widemargin.core.arrays import Array
from widemargin.solvers.linear.budget import Budget, Stall
from widemargin.solvers.linear.crammer_singer import JointProblem, JointTerms, project
from widemargin.solvers.linear.problem import Evidence, Point
from widemargin.solvers.linear.rows import SLICE_ENTRIES, Rows, add, dot, shuffle

# A round aims to cut the gap by this factor, in the time of at most this many checks of the gap.
_ROUND_GAIN, _ROUND_WORK = 0.1, 4
# A round may always do this many multiply-adds, which take about as long as its Python.
_LEAST_WORK = 1_000_000
# A visit to one multiplier takes as long as this many multiply-adds, besides its row's.
_VISIT_WORK = 40
# A row drops a class from a round if its slack is this share of the violation below the worst.
_CLEAR = 0.1
# A round is slow if it leaves more than this share of the gap.
_SLOW = 0.5
# Steps go this many times as far as is best for the row alone. Anything under 2 still descends.
_STRETCH = 1.6

_PLACE, _KEPT, _SIZE, _SWEEPS = range(4)


class _Round(NamedTuple):
    """Row k's rivals are rivals[k, :counts[k]].

    A sweep is at `_PLACE` in the first `_SIZE` rows of `order`, and moves the `_KEPT` rows that
    still have rivals to the front. `met` has the gap that it has met so far.
    """

    rivals: Array
    counts: Array
    order: Array
    cursor: Array
    met: Array


@compiled
def _begin(terms: JointTerms, slack: Array, alpha: Array, clear: float, state: _Round) -> None:
    rivals, counts, order, cursor, met = state
    size = 0
    for k in range(len(slack)):
        worst, count = 0.0, 0
        for m in range(slack.shape[1]):
            worst = max(worst, slack[k, m])
        for m in range(slack.shape[1]):
            rivals[k, count] = m
            count += ((alpha[k, m] > 0) | (slack[k, m] >= worst - clear)) & (m != terms.label[k])
        held = _is_held(count, alpha[k, rivals[k, 0]], terms.cost[k], worst, clear)
        counts[k], order[size] = count, k
        size += count > 0 and not held
    cursor[_PLACE] = cursor[_KEPT] = cursor[_SIZE] = size
    met[0] = math.inf


@inner
def _is_held(count: int, first: float, cost: float, worst: float, clear: float) -> bool:
    """A row that spends all its cost on one class, with no other near, cannot move."""
    return count == 1 and first == cost and worst > clear


@compiled
def _visit(
    rows: Rows,
    rates: Array,
    terms: JointTerms,
    reach: float,
    point: Point,
    scratch: Array,
    state: _Round,
    clear: float,
    goal: float,
    most: int,
) -> int:
    """Move `most` multipliers, or fewer if a sweep's gap is within `goal`. Returns how many."""
    (row, label, cost), (w, alpha), (rivals, counts, order, cursor, met) = terms, point, state
    place, kept, size, gap, visits = cursor[_PLACE], cursor[_KEPT], cursor[_SIZE], met[0], 0
    while visits < most:
        if place == size:
            if gap <= goal:
                break
            place, kept, size, gap = 0, 0, kept, 0.0
            cursor[_SWEEPS] += 1
            shuffle(order[:size], cursor[_SWEEPS])
            continue
        k = order[place]
        # The row's own class comes first.
        classes, count = rivals[k], counts[k] + 1
        slack, old, new = scratch[0][:count], scratch[1][:count], scratch[2][:count]
        own, worst, net, left = dot(rows, row[k], w[label[k]]), 0.0, 0.0, 0
        slack[0] = old[0] = 0.0
        for i in range(1, count):
            m = classes[i - 1]
            slack[i], old[i] = 1 + dot(rows, row[k], w[m]) - own, alpha[k, m]
            worst, gap = max(worst, slack[i]), gap - old[i] * slack[i]
        gap += cost[k] * worst
        project(old, slack, 0, cost[k], rates[k], new)
        for i in range(1, count):
            m, change = classes[i - 1], new[i] - old[i]
            classes[left], alpha[k, m] = m, new[i]
            left += (new[i] > 0) | (slack[i] >= worst - clear)
            if change:
                add(rows, row[k], -change, w[m], -change * reach)
                net += change
        if net:
            add(rows, row[k], net, w[label[k]], net * reach)
        counts[k], order[kept], place, visits = left, k, place + 1, visits + count
        kept += left > 0 and not _is_held(left, alpha[k, classes[0]], cost[k], worst, clear)
    cursor[_PLACE], cursor[_KEPT], cursor[_SIZE], met[0] = place, kept, size, gap
    return visits


def descend_jointly(
    problem: JointProblem, alpha: Array, aim: float, budget: Budget, patience: float
) -> Evidence:
    """A slow descent ends once it has done `patience` multiply-adds."""
    design, terms, reach = problem.design, problem.terms, problem.form.intercept_scaling**2
    point = Point(problem.pull(alpha), alpha.copy())
    point.w[:, -1] *= reach
    # A row of zeros has no curvature, and any large step takes its multipliers to their bound.
    bends = design.lengths[terms.row] + reach
    rates = _STRETCH / np.where(bends > 0, bends, 1e-3 / terms.cost)
    counts, order = np.empty((2, len(alpha)), np.int64)
    state = _Round(
        np.empty(alpha.shape, np.int32), counts, order, np.zeros(4, np.int64), np.empty(1)
    )
    fixed = design.rows, rates, terms, reach, point, np.empty((3, problem.n_classes)), state
    visit_work = design.entries + _VISIT_WORK
    round_visits = max(_ROUND_WORK * alpha.size * design.entries, _LEAST_WORK) // visit_work
    stall, before = Stall(aim), math.inf
    while True:
        slack = problem.slack(point.w)
        evidence = problem.certify(point, slack)
        _, gap, violation, primal = evidence
        slow = patience < 0 and gap > _SLOW * before
        if gap <= aim or budget.spent or slow or stall.is_stuck(gap, primal * (gap - 1)):
            return evidence
        # The first round is one sweep, after which most rivals are known.
        before, goal = math.inf, sys.float_info.max
        if state.cursor[_SWEEPS]:
            before, goal = gap, max(_ROUND_GAIN * gap, aim / 2) * primal
        _begin(terms, slack, point.alpha, _CLEAR * violation, state)
        left = round_visits
        while left > 0 and not budget.run.out_of_time:
            most = min(left, 1 + SLICE_ENTRIES // visit_work)
            visits = _visit(*fixed, _CLEAR * violation, goal, most)
            left, patience = left - visits, patience - visits * visit_work
            if visits < most:
                break
        budget.count(gap)
