"""Dual coordinate descent for an L2 problem (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008).

Each multiplier in turn moves to its best value, and w = Σ α y x follows it. A penalised intercept
is one more column, so that b = `reach` · Σ α y. A free one is penalised for its distance from an
anchor, which moves to b after every sweep; it comes to rest where Σ α y = 0.

A term at a bound has a `clearance`: how far its slack must drift before it can move. Sweeps pass
it by until the usual drift has used that up. A round of sweeps ends with a check on all the terms.
"""

import math

import numpy as np

from widemargin.compute.jit import compiled, inner
from widemargin.compute.simd import prefetch
from widemargin.core.arrays import Array
from widemargin.solvers.intercept import best_intercept
from widemargin.solvers.linear.budget import Budget
from widemargin.solvers.linear.problem import Evidence, Point, Problem, Terms, term_gap
from widemargin.solvers.linear.rows import (
    SLICE_ENTRIES,
    Rows,
    add_and_fetch,
    dot,
    fetch,
    fetch_weights,
    shuffle,
)

# A free intercept's reach, as a share of |x|². More would slow every multiplier down.
_REACH = 0.02
# A round aims to cut the gap by this factor, in the time of at most this many sweeps of all terms.
_ROUND_GAIN, _ROUND_SWEEPS, _MOST_SWEEPS = 1e-5, 30, 1000
# Newton's method takes over after a round that leaves more than this share of the gap.
_SLOW = 0.25
# Under this gap, it would be dearer than a few more rounds, so that share is for this many.
_NEAR, _NEAR_ROUNDS = 1e-2, 3
# How many rows ahead a sweep starts loading.
_AHEAD = 4
# A sweep leaves less gap than it met, by about the factor that it gained, but at most by this one.
_BEST_RATE = 0.25
# After a sweep that leaves this share of the gap, steps overshoot, which saves a fifth of them.
_CRAWLING, _STRETCH = 0.45, 1.3
# A crawl can be a few similar rows' doing. Those that moved more than the mean are visited this
# many times more, if they are under this share. Normally distributed moves would make them 0.32.
_REVISITS, _FEW_RESTLESS = 3, 0.2


@inner
def _fetch_term(terms: Terms, alpha: Array, k: int) -> None:
    prefetch(terms.row, k)
    prefetch(terms.sign, k)
    prefetch(terms.target, k)
    prefetch(terms.cost, k)
    prefetch(alpha, k)


@compiled
def _sweep(
    rows: Rows,
    lengths: Array,
    terms: Terms,
    squared: bool,
    reach: float,
    stretch: float,
    order: Array,
    point: Point,
    clearance: Array,
) -> tuple[float, float, int, float]:
    """Returns the moved terms' gap, squared violations and number, and the change in Σ α y."""
    w, alpha = point
    gap = squares = net = 0.0
    moved = 0
    for place in range(len(order)):
        if place + 3 * _AHEAD < len(order):
            _fetch_term(terms, alpha, order[place + 3 * _AHEAD])
            prefetch(rows.offsets, terms.row[order[place + 2 * _AHEAD]])
            prefetch(lengths, terms.row[order[place + 2 * _AHEAD]])
            fetch(rows, terms.row[order[place + _AHEAD]])
        k, coming = order[place], terms.row[order[min(place + 2, len(order) - 1)]]
        row, sign, cost, old = terms.row[k], terms.sign[k], terms.cost[k], alpha[k]
        slack = terms.target[k] - sign * dot(rows, row, w)
        ridge, upper = (0.5 / cost, math.inf) if squared else (0.0, cost)
        ascent, bend = slack - ridge * old, lengths[row] + reach + ridge
        new = min(max(old + stretch * ascent / max(bend, 1e-300), 0.0), upper)
        clearance[k] = abs(ascent) - bend * abs(new - old)
        if new != old:
            gap += term_gap(slack, old, cost, squared)
            squares, moved = squares + ascent * ascent, moved + 1
            alpha[k], change = new, (new - old) * sign
            add_and_fetch(rows, row, change, w, coming)
            w[rows.width] += change * reach
            net += change
        else:
            fetch_weights(rows, coming, w)
    return gap, squares, moved, net


def _best_multiple(problem: Problem, alpha: Array) -> Point:
    """The best feasible multiple of α, and its pull. This adapts a start to a change of C."""
    _, _, target, cost = problem.terms
    pull, squared = problem.pull(alpha), problem.form.squared
    if not (largest := (alpha / cost).max()):
        return Point(pull, alpha.copy())
    bend = 2 * problem.mismatch(pull) + 0.5 * squared * float(alpha @ (alpha / cost))
    factor = max(float(alpha @ target), 0.0) / (bend or 1.0)
    if squared:
        return Point(factor * pull, factor * alpha)
    factor = min(factor, 1 / largest)
    return Point(factor * pull, np.minimum(factor * alpha, cost))


def descend(problem: Problem, start: Point, aim: float, budget: Budget) -> Evidence:
    """Go on until the gap is at most `aim`, or progress is slow."""
    descent, gaps = _Descent(problem, start, budget), [math.inf] * _NEAR_ROUNDS
    (w, alpha), terms = descent.point, problem.terms
    slack = problem.slack(w) if alpha.any() else terms.target - terms.sign * w[-1]
    evidence = problem.certify(descent.point, slack)
    while evidence.gap > aim and not budget.spent:
        if not evidence.gap < _SLOW * gaps[-_NEAR_ROUNDS if evidence.gap < _NEAR else -1]:
            break
        if descent.sweeps:
            gaps.append(evidence.gap)
            descent.balance_intercept(slack, aim, evidence.gap * evidence.primal)
        descent.run_round(slack, max(_ROUND_GAIN * min(evidence.gap, 1), aim / 2), evidence.primal)
        slack = problem.slack(w)
        evidence = problem.certify(descent.point, slack)
        budget.count(evidence.gap)
    return evidence


class _Descent:
    """`net` is Σ α y."""

    def __init__(self, problem: Problem, start: Point, budget: Budget) -> None:
        self.problem, self.run, self.sweeps = problem, budget.run, 0
        self.point, self.free = _best_multiple(problem, start.alpha), problem.form.free_intercept
        scaling, w = problem.form.intercept_scaling, self.point.w
        self.reach = _REACH * problem.design.typical_length if self.free else scaling**2
        self.net = float(w[-1])
        # The gap that each unit of Σ α y leaves. Sweeps cannot see it, but a check can.
        self.imbalance_cost = 0.0
        w[-1] = start.w[-1] if self.free else self.reach * self.net

    def balance_intercept(self, slack: Array, aim: float, gap: float) -> None:
        """Move a hinge's free b to its best value, if Σ α y is far from 0. `slack` follows.

        At a tiny C the multipliers are too small to push it there.
        """
        _, sign, _, cost = self.problem.terms
        unbalanced = self.free and abs(self.net) > aim * self.point.alpha.sum()
        if unbalanced and not self.problem.form.squared:
            shift = best_intercept(sign * slack, cost, cost[sign > 0].sum())
            self.point.w[-1] += shift
            slack -= sign * shift
            self.imbalance_cost = min(gap / abs(self.net), 1.0)

    def run_round(self, slack: Array, goal: float, objective: float) -> None:
        """Sweep until the relative gap seems to be `goal`."""
        alpha, before, stretch = self.point.alpha, 0.0, 1.0
        full = (alpha == self.problem.terms.cost) & (not self.problem.form.squared)
        clearance = np.where(alpha == 0, -slack, slack * full) * alpha.any()
        work = _ROUND_SWEEPS * len(alpha)
        for _ in range(_MOST_SWEEPS):
            order = (clearance <= 0).nonzero()[0]
            work -= len(order)
            met = self._sweep(order, stretch, clearance)
            stretch = _STRETCH if _CRAWLING * before < met < before else 1.0
            gap, before = met * max(met / before if met < before else 1.0, _BEST_RATE), met
            gap += self.imbalance_cost * abs(self.net)
            if gap <= goal * objective:
                objective = self._dual_objective()
            if gap <= goal * objective or work <= 0 or self.run.out_of_time:
                break

    def _sweep(self, order: Array, stretch: float, clearance: Array) -> float:
        """Returns the gap that it met."""
        alpha = self.point.alpha
        before = alpha[order] if stretch > 1 else None
        gap, squares, moved = self._visit(order, stretch, clearance)
        if before is not None:
            change = np.square(alpha[order] - before)
            restless = order[change * moved > change.sum()]
            if len(restless) < _FEW_RESTLESS * moved:
                self._visit(np.concatenate([restless] * _REVISITS), stretch, clearance)
        # A violation is mostly how far the other terms moved a slack since its last visit.
        clearance -= math.sqrt(squares / (moved or 1))
        if self.free:
            self.point.w[-1] += self.reach * self.net
            clearance -= abs(self.reach * self.net)
            gap += 0.5 * self.reach * self.net * self.net
        return gap

    def _visit(self, terms: Array, stretch: float, clearance: Array) -> list[float]:
        design, self.sweeps, order = self.problem.design, self.sweeps + 1, terms.copy()
        fixed = design.rows, design.lengths, self.problem.terms, self.problem.form.squared
        shuffle(order, self.sweeps)
        step, sums = 1 + SLICE_ENTRIES // design.entries, np.zeros(4)
        for first in range(0, len(order), step):
            if first and self.run.out_of_time:
                break
            part = order[first : first + step]
            sums += _sweep(*fixed, self.reach, stretch, part, self.point, clearance)
        self.net += sums[3]
        return list(sums[:3].tolist())

    def _dual_objective(self) -> float:
        (w, alpha), (_, _, target, cost) = self.point, self.problem.terms
        ridge = 0.5 * float(alpha @ (alpha / cost)) if self.problem.form.squared else 0.0
        return float(alpha @ target - 0.5 * (w @ self.problem.ridged(w) + ridge))
