"""The sweep and the step with which `Newton` solves Crammer and Singer's problem.

A row's multipliers are the feasible ones nearest to `anchor` + c · slack / `width`. The classes
that then share its cost are its *curved* ones, and its own class has what is unspent. Each pair
of them adds the row's outer product to the Hessian, over their number.
"""

from functools import partial
from itertools import combinations

import numpy as np

from widemargin.compute.jit import compiled
from widemargin.core.arrays import Array
from widemargin.solvers.linear.cholesky import solve_positive
from widemargin.solvers.linear.crammer_singer import (
    JointProblem,
    JointTerms,
    project,
    row_loss_and_gap,
)
from widemargin.solvers.linear.line_search import search_line
from widemargin.solvers.linear.problem import Point
from widemargin.solvers.linear.sweep import Response


@compiled
def _respond(
    terms: JointTerms, anchor: Array, slack: Array, width: float, alpha: Array, curved: Array
) -> tuple[float, float, float]:
    """Returns the smoothed loss, the loss, and what the rows add to the gap."""
    smoothed = loss = gap = 0.0
    for k in range(len(slack)):
        label, cost, net, squares = terms.label[k], terms.cost[k], 0.0, 0.0
        unspent = project(anchor[k], slack[k], label, cost, cost / width, alpha[k])
        for m in range(slack.shape[1]):
            curved[k, m], change = alpha[k, m] > 0, alpha[k, m] - anchor[k, m]
            net, squares = net + change, squares + change * change
            smoothed += alpha[k, m] * slack[k, m]
        curved[k, label] = unspent
        smoothed -= 0.5 * width * (squares + net * net) / cost
        own_loss, own_gap = row_loss_and_gap(slack[k], alpha[k], cost)
        loss, gap = loss + own_loss, gap + own_gap
    return smoothed, loss, gap


@compiled
def _slope_at(
    terms: JointTerms,
    anchor: Array,
    slack: Array,
    alpha: Array,
    rate: Array,
    width: float,
    scratch: Array,
    t: float,
) -> tuple[float, float]:
    """As `line_search.slope_at`, where each slack rises by its `rate`."""
    moved, new, rise, bend = scratch[0], scratch[1], 0.0, 0.0
    for k in range(len(slack)):
        for m in range(len(moved)):
            moved[m] = slack[k, m] + t * rate[k, m]
        cost, total, squares = terms.cost[k], 0.0, 0.0
        count = int(project(anchor[k], moved, terms.label[k], cost, cost / width, new))
        for m in range(len(moved)):
            rise += (new[m] - alpha[k, m]) * rate[k, m]
            shared = rate[k, m] * (new[m] > 0)
            total, squares, count = total + shared, squares + shared**2, count + (new[m] > 0)
        bend += cost * (squares - total * total / max(count, 1))
    return width * rise, bend


class JointSweep:
    """As `Sweep`, with a column for each class."""

    def __init__(self, problem: JointProblem, start: Point, width: float) -> None:
        self.problem, self.anchor, self.slack = problem, start.alpha, problem.slack(start.w)

    def respond(self, softness: float) -> Response:
        self.alpha, self.curved = np.empty(self.slack.shape), np.empty(self.slack.shape, np.bool_)
        terms = self.problem.terms
        sums = _respond(terms, self.anchor, self.slack, softness, self.alpha, self.curved)
        return Response(self.problem.pull(self.alpha), *sums)

    refresh = respond

    def restart(self, softness: float) -> Response:
        self.anchor, self.slack = np.zeros(self.slack.shape), self.problem.others().astype(float)
        return self.respond(softness)

    def narrow(self, width: float, softness: float) -> tuple[Response, int]:
        self.anchor, before = self.alpha, self.curved
        response = self.respond(softness)
        self.bent = before | self.curved
        return response, int(np.count_nonzero(before)) - len(before)

    def clipped_pull(self, softness: float) -> Array:
        left = np.flatnonzero((self.bent & ~self.curved).any(axis=1))
        part, anchor, bent = self.problem.sample(left, 1.0), self.anchor[left], self.bent[left]
        cost, others = part.terms.cost[:, None], part.others()
        unspent = cost - anchor.sum(axis=1, keepdims=True)
        shares = np.where(others, anchor + cost / softness * self.slack[left], unspent) * bent
        shares -= (shares.sum(axis=1, keepdims=True) - cost) / bent.sum(axis=1, keepdims=True)
        return part.pull(shares * (bent & others) - self.alpha[left])

    def search(
        self, direction: Array, softness: float, slope: float, bend: float
    ) -> tuple[float, float]:
        rate, scratch = self.problem.differences(direction), np.empty((2, len(direction)))
        state = self.problem.terms, self.anchor, self.slack, self.alpha, rate
        length = search_line(partial(_slope_at, *state, softness, scratch), softness, slope, bend)
        rate *= length
        self.slack += rate
        return length, float(np.abs(rate).mean())


class JointStep:
    """Sums the whole Hessian afresh, and factorises it."""

    exact = True

    def __init__(self, problem: JointProblem) -> None:
        self.problem = problem

    def __call__(self, curved: Array, width: float, gradient: Array) -> Array:
        problem, (n_classes, size) = self.problem, gradient.shape
        counts = curved.sum(axis=1)
        shared = (counts > 1).nonzero()[0]
        rows, curved = problem.terms.row[shared], curved[shared]
        weight = problem.terms.cost[shared] / (width * counts[shared])
        hessian = np.zeros((n_classes, size, n_classes, size))
        for low, high in combinations(range(n_classes), 2):
            if (both := curved[:, low] & curved[:, high]).any():
                gram = problem.design.gram(rows[both], weight[both])
                hessian[low, :, low] += gram
                hessian[high, :, high] += gram
                hessian[high, :, low] = -gram
        if not problem.form.intercept_scaling:
            hessian[:, -1] = hessian[:, :, :, -1] = 0
        matrix, ridge = hessian.reshape(gradient.size, -1), np.ones(gradient.shape)
        ridge[:, -1] = problem.intercept_ridge or 1.0
        matrix[np.diag_indices(len(matrix))] += ridge.ravel()
        return solve_positive(matrix, -gradient.ravel()).reshape(gradient.shape)
