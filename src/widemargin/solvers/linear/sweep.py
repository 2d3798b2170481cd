"""What Newton's method keeps for each term, and the passes that it makes over them.

Each pass returns sums, so the terms may be split among several sweeps.

`excess` is slack + shift. It is updated and not recomputed, so that a small α keeps its digits.
"""

import math
from typing import NamedTuple

import numpy as np

from widemargin.compute.jit import compiled, summing
from widemargin.core.arrays import Array
from widemargin.solvers.linear.line_search import best_length
from widemargin.solvers.linear.problem import Point, Problem, loss_and_gap


@summing
def _smoothed(excess: Array, cost: Array, softness: float, cap: float, alpha: Array) -> float:
    loss = 0.0
    for k in range(len(excess)):
        share = min(max(excess[k] * (1 / softness), 0.0), cap)
        loss += cost[k] * share * (excess[k] - 0.5 * softness * share)
        alpha[k] = cost[k] * share
    return loss


@compiled
def set_multipliers(
    excess: Array, cost: Array, softness: float, cap: float, alpha: Array, curved: Array
) -> float:
    """Returns the smoothed loss."""
    for k in range(len(excess)):
        curved[k] = (excess[k] > 0) & (excess[k] < cap * softness)
    return _smoothed(excess, cost, softness, cap, alpha)


@compiled
def _changes(
    new: Array, old: Array, row: Array, sign: Array, rows: Array, coef: Array
) -> tuple[int, bool]:
    """List the changes in α y. If that is no shorter, list α y itself and say so."""
    changed = present = 0
    for k in range(len(new)):
        changed += new[k] != old[k]
        present += new[k] != 0
    whole, count = 2 * changed >= present, 0
    for k in range(len(new)):
        change = new[k] if whole else new[k] - old[k]
        rows[count], coef[count] = row[k], change * sign[k]
        count += change != 0
    return count, whole


@summing
def _subtract(excess: Array, slack: Array, rate: Array, length: float) -> float:
    distance = 0.0
    for k in range(len(excess)):
        excess[k] -= length * rate[k]
        slack[k] -= length * rate[k]
        distance += abs(rate[k])
    return distance * length / len(excess)


@compiled
def _move(excess: Array, slack: Array, rate: Array, length: float) -> float:
    return _subtract(excess, slack, rate, length)


class Response(NamedTuple):
    """Sums over the terms, at their latest multipliers."""

    pull: Array
    smoothed_loss: float
    loss: float
    gap: float


class Sweep:
    """`curved` marks the terms whose multipliers are strictly inside their bounds."""

    def __init__(self, problem: Problem, start: Point, width: float) -> None:
        self.problem, size = problem, len(start.alpha)
        self.cap = math.inf if problem.form.squared else 1.0
        self.slack, self.excess = problem.slack(start.w), np.empty(size)
        self._anchor(start.alpha, width)
        self.alpha, self.pull = np.zeros(size), np.zeros(len(start.w))
        self.curved, self.bent = np.zeros((2, size), np.bool_)
        self._spare, self._rows, self._coef = np.empty(size), np.empty(size, int), np.empty(size)

    def _anchor(self, alpha: Array, width: float) -> None:
        if not width:
            self.excess[:] = self.slack
            return
        np.divide(alpha, self.problem.terms.cost, out=self.excess)
        self.excess *= width
        self.excess += self.slack

    def respond(self, softness: float) -> Response:
        """Bring the multipliers and their pull up to date."""
        row, sign, _, cost = self.problem.terms
        self.alpha, old = self._spare, self.alpha
        smoothed = set_multipliers(self.excess, cost, softness, self.cap, self.alpha, self.curved)
        count, whole = _changes(self.alpha, old, row, sign, self._rows, self._coef)
        total = self.problem.design.total(self._rows[:count], self._coef[:count])
        self.pull, self._spare = total if whole else self.pull + total, old
        unsmoothed = loss_and_gap(self.slack, self.alpha, cost, self.problem.form.squared)
        return Response(self.pull, smoothed, *unsmoothed)

    def refresh(self, softness: float) -> Response:
        """`respond`, with the pull summed afresh."""
        self.pull = self.problem.pull(self.alpha)
        return self.respond(softness)

    def restart(self, softness: float) -> Response:
        """`respond`, at w = 0 and with no shift."""
        self.excess[:] = self.slack[:] = self.problem.terms.target
        return self.respond(softness)

    def narrow(self, width: float, softness: float) -> tuple[Response, int]:
        """`respond`, with a new shift. Also counts the terms that were curved.

        `bent` marks those, and the ones that are curved now.
        """
        before = self.curved.copy()
        self._anchor(self.alpha, width)
        response = self.respond(softness)
        self.bent = before | self.curved
        return response, int(np.count_nonzero(before))

    def clipped_pull(self, softness: float) -> Array:
        """What the bent terms would add to the pull, if their multipliers had no bounds."""
        row, sign, _, cost = self.problem.terms
        left = (self.bent & ~self.curved).nonzero()[0]
        clipped = cost[left] * self.excess[left] / softness - self.alpha[left]
        return self.problem.design.total(row[left], clipped * sign[left])

    def rates(self, direction: Array) -> Array:
        rate = self.problem.design.products(self.problem.terms.row, direction)
        rate *= self.problem.terms.sign
        return rate

    def move(self, rate: Array, length: float) -> float:
        """Returns how far the average slack moved."""
        return _move(self.excess, self.slack, rate, length)

    def search(
        self, direction: Array, softness: float, slope: float, bend: float
    ) -> tuple[float, float]:
        """Go to the best point on the line. Returns its length, and what `move` does."""
        rate, cost = self.rates(direction), self.problem.terms.cost
        length = best_length(self.excess, rate, cost, softness, self.cap, slope, bend)
        return length, self.move(rate, length)
