"""Newton's method for one L2 linear problem, whose terms are on a cluster."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import Future

from widemargin.compute.cluster.crew import Crew
from widemargin.core.arrays import Array
from widemargin.solvers.cluster.sweep import ClusterSweep, Share, Shares
from widemargin.solvers.linear.budget import Budget
from widemargin.solvers.linear.newton import Newton
from widemargin.solvers.linear.problem import (
    Evidence,
    Point,
    Problem,
    flat_intercepts,
    loss_and_gap,
    relative,
    side_totals,
)
from widemargin.solvers.linear.solve import flat_fit, polished
from widemargin.solvers.linear.start import NARROW, rough_start
from widemargin.solvers.linear.steps import ConjugateStep, DirectStep, Hessian

# The best intercepts lie among this many of each chunk's kinks on either side of a good one.
_NEAR_KINKS = 64


@dataclass(frozen=True, eq=False)
class ClusterProblem(Problem):
    """`design` and `terms` are a sample's, with costs that add up to the whole problem's.

    A point's multipliers are the `Shares` that hold them.
    """

    crew: Crew
    rows: list[Future]
    all_terms: list[Future]

    def shares(self, w: Array, width: float) -> Shares:
        parts = self.crew.map(
            Share.start, self.rows, self.all_terms, form=self.form, w=w, width=width
        )
        return Shares(self.crew, self.rows, parts)

    def certify(self, point: Any, slack: Array | None = None) -> Evidence:
        w, shares = point
        totals = shares.total(_side_totals, rows=False) if self.form.free_intercept else None
        pull, loss, terms_gap, violations = shares.total(_certificate_sums, w, totals)
        penalty, gap = self.l2_parts(w, pull)
        primal = penalty + loss
        return Evidence(point, relative(gap + terms_gap, primal), max(violations), primal)

    def is_pinned(self, alpha: Any) -> bool:
        return bool(alpha.total(_is_pinned, rows=False))

    def kinks(self, w: Array) -> tuple[Array, Array, float]:
        kinks, costs, level = self.shares(w, 0.0).total(_near_kinks, w)
        return np.concatenate(kinks), np.concatenate(costs), level

    def flat_intercepts(self) -> tuple[float, float]:
        low, high = np.array(self.crew.ask(flat_intercepts, self.all_terms)).T
        return low.max(), high.min()

    def without_multipliers(self, w: Array) -> Any:
        return Point(w, self.shares(w, 0.0))  # type: ignore[arg-type]


def _side_totals(share: Share) -> tuple[float, float]:
    return side_totals(share.problem.cancelled(share.alpha), share.problem.terms.sign)


def _certificate_sums(share: Share, w: Array, totals: Any) -> tuple[Any, ...]:
    problem = share.problem
    slack, alpha = problem.slack(w), problem.cancelled(share.alpha)
    feasible = problem.balanced(alpha, totals)
    sums = loss_and_gap(slack, feasible, problem.terms.cost, problem.form.squared)
    return problem.pull(feasible), *sums, [problem.violation(slack, alpha)]


def _is_pinned(share: Share) -> int:
    return int(share.problem.is_pinned(share.problem.cancelled(share.alpha)))


def _near_kinks(share: Share, w: Array) -> tuple[list[Array], list[Array], float]:
    """The furthest of those kept on each side takes on the cost of all beyond it."""
    kinks, cost, level = share.problem.kinks(w)
    ordered = np.sort(kinks)
    middle = ordered.searchsorted(0.0)
    near = ordered[max(middle - _NEAR_KINKS, 0) : middle + _NEAR_KINKS]
    places = near.searchsorted(kinks).clip(max=len(near) - 1)
    return [near], [np.bincount(places, cost, len(near))], level


def _hessian(share: Share, mask: str, width: float, vector: Array | None) -> Array:
    hessian = Hessian(share.problem, getattr(share, mask), width)
    return hessian.diagonal() if vector is None else hessian.times(vector)


class _ClusterHessian(Hessian):
    def __init__(self, shares: Shares, mask: str, width: float) -> None:
        # The driver has none of the rows, however few they are.
        self.shares, self.terms, self.rows = shares, (mask, width), np.empty(0)

    def diagonal(self) -> Array:
        return self.shares.total(_hessian, *self.terms, None)

    def times(self, vector: Array) -> Array:
        return self.shares.total(_hessian, *self.terms, vector)


class _Direct(DirectStep):
    sweep: ClusterSweep

    def update(self, curved: Any) -> None:
        self.gram = self.sweep.do("gram", curved)


class _Conjugate(ConjugateStep):
    sweep: ClusterSweep

    def hessian(self, curved: Any, width: float) -> Hessian:
        return _ClusterHessian(self.sweep.alpha, curved, width)


def solve(problem: ClusterProblem, aim: float, budget: Budget) -> Evidence:
    """As the local `solve`, but always by Newton's method, from the sample's rough solution."""
    form, sample = problem.form, Problem(problem.design, problem.form, problem.terms)
    if flat := flat_fit(problem):
        return flat
    w, width = rough_start(sample, budget)
    step = _Direct(problem) if problem.design.width <= NARROW else _Conjugate(problem, budget.run)

    def sweep(problem: ClusterProblem, start: Point, width: float) -> ClusterSweep:
        step.sweep = ClusterSweep(problem.shares(w, width), math.inf if form.squared else 1.0)
        return step.sweep

    newton = Newton(problem, Point(w, np.empty(0)), width, step, aim, sweep)
    return polished(problem, newton.solve(budget), aim)
