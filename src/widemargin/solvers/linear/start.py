"""Where Newton's method starts, and how much a hinge is rounded off there."""

import numpy as np

from widemargin.core.arrays import Array
from widemargin.solvers.linear.budget import Budget
from widemargin.solvers.linear.crammer_singer import JointProblem
from widemargin.solvers.linear.crammer_singer_newton import JointStep, JointSweep
from widemargin.solvers.linear.newton import Newton
from widemargin.solvers.linear.problem import Evidence, Point, Problem
from widemargin.solvers.linear.smoothing import START_WIDTH
from widemargin.solvers.linear.steps import DirectStep

# Up to this many columns, factorising the Hessian takes milliseconds, so Newton goes first.
NARROW = 1000
# A start comes from one term in this many, if that leaves enough for each column and in all.
_THINNING, _TERMS_PER_COLUMN, _LEAST_TERMS = 8, 8, 1000
# A sample's optimum is only near the whole's, so it is solved to this gap.
_SAMPLE_GAP = 1e-2
# A warm start is near the optimum, so its hinge is rounded off over this share of the usual width.
_WARM = 0.02

AnyProblem = Problem | JointProblem


def direct_newton(problem: AnyProblem, start: Point, width: float, aim: float) -> Newton:
    """With an explicit Hessian."""
    if isinstance(problem, JointProblem):
        return Newton(problem, start, width, JointStep(problem), aim, JointSweep)
    return Newton(problem, start, width, DirectStep(problem), aim)


def starting(problem: AnyProblem, start: Point | None, budget: Budget) -> tuple[Point, float]:
    """A point and a smoothing width: the given start, or else one from a sample."""
    return (start, _WARM * _spread(problem)) if start else _from_sample(problem, budget)


def taking_over(problem: AnyProblem, descent: Evidence) -> tuple[Point, float]:
    """As `starting`, from where coordinate descent has slowed."""
    return descent.point, _spread(problem) * (_WARM if descent.gap < _SAMPLE_GAP else 1.0)


def constant(problem: AnyProblem) -> Point:
    """w = 0, with a free intercept at the mean target."""
    if isinstance(problem, JointProblem):
        size, count = problem.design.width + 1, problem.n_classes
        return Point(np.zeros((count, size)), np.zeros((len(problem.terms.row), count)))
    _, sign, target, cost = problem.terms
    w = np.zeros(problem.design.width + 1)
    if problem.form.free_intercept:
        w[-1] = (cost * sign) @ target / cost.sum()
    return Point(w, np.zeros(len(cost)))


def _spread(problem: AnyProblem) -> float:
    """The size of a typical slack before any fitting."""
    if isinstance(problem, JointProblem) or not problem.form.regresses:
        return START_WIDTH
    _, sign, target, _ = problem.terms
    return float(np.abs(target - sign * constant(problem).w[-1]).mean()) or 1.0


def _from_sample(problem: AnyProblem, budget: Budget) -> tuple[Point, float]:
    """A start and a smoothing width, from a rough solution for a random sample of the terms."""
    n_terms = len(problem.terms.row)
    size = n_terms // _THINNING
    if size < max(_LEAST_TERMS, _TERMS_PER_COLUMN * problem.design.width):
        return constant(problem), _spread(problem)
    chosen = np.arange(size) * _THINNING + np.random.default_rng(0).integers(_THINNING, size=size)
    sample = problem.sample(chosen, _THINNING)
    w, width = rough_start(sample, budget)
    return Point(w, neutral_multipliers(problem)), width


def rough_start(sample: AnyProblem, budget: Budget) -> tuple[Array, float]:
    """w and a smoothing width for the problem that this is a sample of."""
    if sample.design.width > NARROW:
        return constant(sample).w, _spread(sample)
    newton = direct_newton(sample, *_from_sample(sample, budget), _SAMPLE_GAP)
    return newton.solve(budget, certify=False).point.w, newton.smoothing.width


def neutral_multipliers(problem: AnyProblem) -> Array:
    """They only centre a hinge's smoothing, and a squared loss ignores them."""
    if isinstance(problem, JointProblem):
        return problem.others() * (problem.terms.cost / problem.n_classes)[:, None]
    return problem.terms.cost if problem.form.squared else problem.terms.cost / 2
