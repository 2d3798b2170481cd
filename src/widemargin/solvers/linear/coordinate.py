"""Dual coordinate descent for an L2 problem (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008).

Each multiplier in turn moves to its best value, and w = Σ α y x follows it. A penalised intercept
is one more column, so that b = `reach` · Σ α y. A free one is penalised for its distance from an
anchor, which moves to b after every sweep; it comes to rest where Σ α y = 0.

A round checks the gap on all the terms, and then sweeps over those that can still move.
"""

import math

import numpy as np

from widemargin.compute.jit import compiled
from widemargin.core.arrays import Array
from widemargin.solvers.linear.design import SLICE_ENTRIES, Rows, add, dot, fetch, fetch_weights
from widemargin.solvers.linear.problem import Budget, Evidence, Point, Problem, Terms, term_gap

# A free intercept's reach, as a share of |x|². More would slow every multiplier down.
_REACH = 0.02
# A round aims to cut the gap by this factor, in the time of at most this many sweeps of all terms.
_ROUND_GAIN, _ROUND_SWEEPS, _MOST_SWEEPS = 1e-5, 30, 1000
# A term at a bound leaves the round when it is clear by this share of the worst violation.
_CLEAR = 0.1
# Newton's method takes over after a round that leaves more than this share of the gap.
_SLOW = 0.25
# How many rows ahead a sweep starts loading.
_AHEAD = 4
# Enough runs to mix sorted data well, and long enough for the processor to read ahead in them.
_LEAST_RUNS, _LONGEST_RUN = 10_000, 64
# A sweep leaves less gap than it met, by about the factor that it gained, but at most by this one.
_BEST_RATE = 0.25


@compiled
def shuffle(order: Array, seed: int) -> None:
    """A long order moves in runs, so that rows which are neighbours in memory stay together."""
    state, run = np.uint64(seed), min(1 + len(order) // _LEAST_RUNS, _LONGEST_RUN)
    for k in range(len(order) // run - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = np.int64(((state >> np.uint64(32)) * np.uint64(k + 1)) >> np.uint64(32))
        for j in range(run):
            here, there = k * run + j, other * run + j
            order[here], order[there] = order[there], order[here]


@compiled
def _sweep(
    rows: Rows,
    lengths: Array,
    terms: Terms,
    squared: bool,
    reach: float,
    clear: float,
    order: Array,
    point: Point,
    stays: Array,
) -> tuple[float, float, float]:
    """Returns the terms' gap and worst violation as they were met, and the change in Σ α y."""
    w, alpha = point
    gap = worst = net = 0.0
    for place in range(len(order)):
        if place + _AHEAD < len(order):
            fetch(rows, terms.row[order[place + _AHEAD]])
            fetch_weights(rows, terms.row[order[place + 1]], w)
        k = order[place]
        row, sign, cost, old = terms.row[k], terms.sign[k], terms.cost[k], alpha[k]
        slack = terms.target[k] - sign * dot(rows, row, w)
        ridge, upper = (0.5 / cost, math.inf) if squared else (0.0, cost)
        ascent, bend = slack - ridge * old, lengths[row] + reach + ridge
        new = min(max(old + ascent / max(bend, 1e-300), 0.0), upper)
        stays[place] = new != old or abs(ascent) <= clear
        if new != old:
            gap += term_gap(slack, old, cost, squared)
            worst = max(worst, abs(ascent))
            alpha[k], change = new, (new - old) * sign
            add(rows, row, change, w, change * reach)
            net += change
    return gap, worst, net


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
    descent, before = _Descent(problem, start, budget), math.inf
    (w, alpha), terms = descent.point, problem.terms
    slack = problem.slack(w) if alpha.any() else terms.target - terms.sign * w[-1]
    evidence = problem.certify(descent.point, slack)
    while aim < evidence.gap < _SLOW * before and not budget.spent:
        stuck = np.where(slack < 0, alpha == 0, (alpha == terms.cost) & (not problem.form.squared))
        moving = ~stuck | (np.abs(slack) <= _CLEAR * evidence.violation)
        if descent.sweeps:
            before = evidence.gap
        elif not alpha.any():
            moving[:] = True
        descent.run_round(
            moving.nonzero()[0], max(_ROUND_GAIN * min(evidence.gap, 1), aim / 2), evidence
        )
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
        w[-1] = start.w[-1] if self.free else self.reach * self.net

    def run_round(self, order: Array, goal: float, last: Evidence) -> None:
        """Sweep over these terms, less those that settle, until their relative gap is `goal`."""
        worst, objective, before = last.violation, last.primal, 0.0
        work = _ROUND_SWEEPS * len(self.point.alpha)
        for _ in range(_MOST_SWEEPS):
            work -= len(order)
            order, met, worst = self._sweep(order, _CLEAR * worst)
            gap, before = met * max(met / before if met < before else 1.0, _BEST_RATE), met
            if gap <= goal * objective:
                objective = self._dual_objective()
            if gap <= goal * objective or work <= 0 or self.run.out_of_time:
                break

    def _sweep(self, order: Array, clear: float) -> tuple[Array, float, float]:
        design, self.sweeps = self.problem.design, self.sweeps + 1
        fixed = design.rows, design.lengths, self.problem.terms, self.problem.form.squared
        shuffle(order, self.sweeps)
        stays, step = np.ones(len(order), np.bool_), 1 + SLICE_ENTRIES // design.entries
        gap = worst = 0.0
        for first in range(0, len(order), step):
            if first and self.run.out_of_time:
                break
            part = slice(first, first + step)
            found = _sweep(*fixed, self.reach, clear, order[part], self.point, stays[part])
            gap, worst, self.net = gap + found[0], max(worst, found[1]), self.net + found[2]
        if self.free:
            self.point.w[-1] += self.reach * self.net
            gap += 0.5 * self.reach * self.net * self.net
        return order[stays], gap, worst

    def _dual_objective(self) -> float:
        (w, alpha), (_, _, target, cost) = self.point, self.problem.terms
        ridge = 0.5 * float(alpha @ (alpha / cost)) if self.problem.form.squared else 0.0
        return float(alpha @ target - 0.5 * (w @ self.problem.ridged(w) + ridge))
