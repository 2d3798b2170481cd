"""Choosing a method for one linear problem from its shape, and giving it a start."""

import math

import numpy as np

from widemargin.core.arrays import Array
from widemargin.solvers.intercept import best_intercept
from widemargin.solvers.linear.active_set import pivot
from widemargin.solvers.linear.budget import Budget
from widemargin.solvers.linear.cholesky import FACTORISABLE
from widemargin.solvers.linear.coordinate import descend
from widemargin.solvers.linear.crammer_singer import JointProblem, descend_jointly
from widemargin.solvers.linear.crammer_singer_newton import JointNewton
from widemargin.solvers.linear.l1 import solve_lasso
from widemargin.solvers.linear.newton import Newton
from widemargin.solvers.linear.problem import Evidence, Point, Problem, better, may_be_rounding
from widemargin.solvers.linear.smoothing import START_WIDTH
from widemargin.solvers.linear.steps import ConjugateStep, DirectStep

# Up to this many columns, factorising the Hessian takes milliseconds, so Newton goes first.
NARROW = 1000
# Below this many, it is quick however few the rows.
_TINY = 128
# This many multiply-adds of pivoting take less time than the Python of any other method.
_QUICK_PIVOTING = 3e6
# Descent on dense rows takes about this many multiply-adds for each entry.
_DESCENT_WORK = 200
# Newton's method on all classes takes as long as this many multiply-adds, times its unknowns cubed.
_JOINT_NEWTON_WORK = 4
# A start comes from one term in this many, if that leaves enough for each column and in all.
_THINNING, _TERMS_PER_COLUMN, _LEAST_TERMS = 8, 8, 1000
# A sample's optimum is only near the whole's, so it is solved to this gap.
_SAMPLE_GAP = 1e-2
# A warm start is near the optimum, so its hinge is rounded off over this share of the usual width.
_WARM = 0.02


def solve(
    problem: Problem,
    start: Point | None,
    aim: float,
    budget: Budget,
    step: DirectStep | None = None,
) -> Evidence:
    """The best point found. Its gap is at most `aim`, unless the budget or float64 ran out.

    `step` may hold a Newton matrix for a point near the start.
    """
    if flat := flat_fit(problem):
        return flat
    if problem.form.penalty == "l1":
        return solve_lasso(problem, (start or _constant(problem)).w, aim, budget)
    return polished(problem, _solve_l2(problem, start, aim, budget, step), aim)


def flat_fit(problem: Problem) -> Evidence | None:
    """The middle one of the constants that fit inside a regression's tube, if there are any."""
    if not (problem.form.regresses and problem.form.free_intercept):
        return None
    low, high = problem.flat_intercepts()
    if low > high:
        return None
    w = np.append(np.zeros(problem.design.width), (low + high) / 2)
    return problem.certify(problem.without_multipliers(w))


def polished(problem: Problem, evidence: Evidence, aim: float) -> Evidence:
    """Of the points that are about as good as an L2 solution, the one to prefer."""
    form = problem.form
    if not (form.regresses or form.squared):
        evidence = _clear_of_margin(problem, evidence, problem.terms.cost, aim)
    if form.free_intercept and not form.squared and not problem.is_pinned(evidence.point.alpha):
        middle = problem.certify(_centred(problem, evidence.point))
        return middle if middle.gap <= max(aim, evidence.gap) else evidence
    return evidence


def solve_jointly(problem: JointProblem, alpha: Array, aim: float, budget: Budget) -> Evidence:
    """Crammer and Singer's problem, from these feasible multipliers."""
    unknowns = problem.n_classes * (problem.design.width + 1)
    direct = unknowns <= FACTORISABLE
    patience = _JOINT_NEWTON_WORK * unknowns**3 if direct else math.inf
    evidence = descend_jointly(problem, alpha, aim, budget, patience)
    if evidence.gap > aim and direct and not budget.spent:
        evidence = better(evidence, JointNewton(problem, evidence.point, aim).solve(budget), aim)
    return _clear_of_margin(problem, evidence, problem.cost, aim)


def _clear_of_margin(
    problem: Problem | JointProblem, evidence: Evidence, cost: Array, aim: float
) -> Evidence:
    """Lengthen w a little if C is so large that a row's rounding, on the margin, is a real loss."""
    if not may_be_rounding(evidence.primal, cost, 1.0, aim):
        return evidence
    w, alpha = evidence.point
    lengthened = problem.certify(Point(w * (1 + aim / 16), alpha))
    return lengthened if lengthened.gap <= max(aim, evidence.gap) else evidence


def _solve_l2(
    problem: Problem, start: Point | None, aim: float, budget: Budget, step: DirectStep | None
) -> Evidence:
    design, n_terms = problem.design, len(problem.terms.row)
    basis = n_terms if problem.form.squared else min(n_terms, design.width + 1)
    descent = _DESCENT_WORK * n_terms * design.width * isinstance(design.X, np.ndarray)
    if n_terms > FACTORISABLE or n_terms**2 * basis > max(_QUICK_PIVOTING, descent):
        return _iterate(
            problem, start, aim, budget, n_terms <= min(FACTORISABLE, design.width), step
        )
    first = pivot(problem, start, aim, budget)
    if first.gap <= aim or budget.spent:
        return first
    return better(first, _iterate(problem, start, aim, budget, False), aim)


def _iterate(
    problem: Problem,
    start: Point | None,
    aim: float,
    budget: Budget,
    may_pivot: bool,
    kept: DirectStep | None = None,
) -> Evidence:
    width, n_terms = problem.design.width, len(problem.terms.row)
    if width <= _TINY or width <= min(NARROW, n_terms):
        begin = (start, _WARM * _spread(problem)) if start else _from_sample(problem, budget)
        return Newton(problem, *begin, kept or DirectStep(problem), aim).solve(budget)
    first = descend(problem, start or _constant(problem), aim, budget)
    if may_pivot and first.gap > aim and not budget.spent:
        first = better(first, pivot(problem, None, aim, budget), aim)
    if first.gap <= aim or budget.spent:
        return first
    direct = width <= FACTORISABLE
    step = DirectStep(problem) if direct else ConjugateStep(problem, budget.run)
    newton = Newton(problem, first.point, _spread(problem), step, aim)
    return better(first, newton.solve(budget), aim)


def _constant(problem: Problem) -> Point:
    """w = 0, with a free intercept at the mean target."""
    _, sign, target, cost = problem.terms
    w = np.zeros(problem.design.width + 1)
    if problem.form.free_intercept:
        w[-1] = (cost * sign) @ target / cost.sum()
    return Point(w, np.zeros(len(cost)))


def _spread(problem: Problem) -> float:
    """The size of a typical slack before any fitting."""
    if not problem.form.regresses:
        return START_WIDTH
    _, sign, target, _ = problem.terms
    return float(np.abs(target - sign * _constant(problem).w[-1]).mean()) or 1.0


def _from_sample(problem: Problem, budget: Budget) -> tuple[Point, float]:
    """A start and a smoothing width, from a rough solution for a random sample of the terms."""
    n_terms = len(problem.terms.row)
    size = n_terms // _THINNING
    if size < max(_LEAST_TERMS, _TERMS_PER_COLUMN * problem.design.width):
        return _constant(problem), _spread(problem)
    chosen = np.arange(size) * _THINNING + np.random.default_rng(0).integers(_THINNING, size=size)
    sample = problem.sample(chosen, _THINNING)
    w, width = rough_start(sample, budget)
    return Point(w, neutral_multipliers(problem)), width


def rough_start(sample: Problem, budget: Budget) -> tuple[Array, float]:
    """w and a smoothing width for the problem that this is a sample of."""
    if sample.design.width > NARROW:
        return _constant(sample).w, _spread(sample)
    newton = Newton(sample, *_from_sample(sample, budget), DirectStep(sample), _SAMPLE_GAP)
    return newton.solve(budget, certify=False).point.w, newton.smoothing.width


def neutral_multipliers(problem: Problem) -> Array:
    """They only centre a hinge's smoothing, and a squared loss ignores them."""
    return problem.terms.cost if problem.form.squared else problem.terms.cost / 2


def _centred(problem: Problem, point: Point) -> Point:
    """With the middle one of the intercepts that minimise the hinge for this w."""
    w = point.w.copy()
    w[-1] += best_intercept(*problem.kinks(w))
    return Point(w, point.alpha)
