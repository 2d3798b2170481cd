"""Choosing a method for one linear problem from its shape, and giving it a start."""

import math

import numpy as np

from widemargin.core.arrays import Array
from widemargin.solvers.linear.active_set import pivot
from widemargin.solvers.linear.coordinate import descend
from widemargin.solvers.linear.joint import JointProblem, descend_jointly
from widemargin.solvers.linear.joint_newton import JointNewton
from widemargin.solvers.linear.lasso import solve_lasso
from widemargin.solvers.linear.newton import Newton
from widemargin.solvers.linear.problem import (
    Budget,
    Evidence,
    Point,
    Problem,
    better,
    may_be_rounding,
)
from widemargin.solvers.linear.smoothing import START_WIDTH
from widemargin.solvers.linear.steps import FACTORISABLE, ConjugateStep, DirectStep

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
# A multiplier this far inside its bounds, as a share of them, pins the intercept.
_INSIDE = 1e-2


def solve(problem: Problem, start: Point | None, aim: float, budget: Budget) -> Evidence:
    """The best point found. Its gap is at most `aim`, unless the budget or float64 ran out."""
    form, (_, _, target, cost) = problem.form, problem.terms
    if form.regresses and form.free_intercept and target.reshape(2, -1).max(axis=1).sum() <= 0:
        # A constant fits inside the tube.
        flat = Point(np.zeros(problem.design.width + 1), np.zeros(len(cost)))
        return problem.certify(_centred(problem, flat))
    if form.penalty == "l1":
        return solve_lasso(problem, (start or _constant(problem)).w, aim, budget)
    evidence = _solve_l2(problem, start, aim, budget)
    if not (form.regresses or form.squared):
        evidence = _clear_of_margin(problem, evidence, cost, aim)
    if form.free_intercept and not form.squared:
        share = evidence.point.alpha / cost
        if not (np.abs(share - 0.5) < 0.5 - _INSIDE).any():
            centred = problem.certify(_centred(problem, evidence.point))
            return centred if centred.gap <= max(aim, evidence.gap) else evidence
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


def _solve_l2(problem: Problem, start: Point | None, aim: float, budget: Budget) -> Evidence:
    design, n_terms = problem.design, len(problem.terms.row)
    basis = n_terms if problem.form.squared else min(n_terms, design.width + 1)
    descent = _DESCENT_WORK * n_terms * design.width * isinstance(design.X, np.ndarray)
    if n_terms > FACTORISABLE or n_terms**2 * basis > max(_QUICK_PIVOTING, descent):
        return _iterate(problem, start, aim, budget, n_terms <= min(FACTORISABLE, design.width))
    first = pivot(problem, start, aim, budget)
    if first.gap <= aim or budget.spent:
        return first
    return better(first, _iterate(problem, start, aim, budget, False), aim)


def _iterate(
    problem: Problem, start: Point | None, aim: float, budget: Budget, may_pivot: bool
) -> Evidence:
    width, n_terms = problem.design.width, len(problem.terms.row)
    if width <= _TINY or width <= min(NARROW, n_terms):
        begin = (start, _WARM * _spread(problem)) if start else _from_sample(problem, budget)
        return Newton(problem, *begin, DirectStep(problem), aim).solve(budget)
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
    newton = Newton(sample, *_from_sample(sample, budget), DirectStep(sample), _SAMPLE_GAP)
    w = newton.solve(budget, certify=False).point.w
    # The multipliers only centre a hinge's smoothing, and a squared loss ignores them.
    alpha = problem.terms.cost if problem.form.squared else problem.terms.cost / 2
    return Point(w, alpha), newton.smoothing.width


def _centred(problem: Problem, point: Point) -> Point:
    """With the middle one of the intercepts that minimise the hinge for this w."""
    _, sign, _, cost = problem.terms
    kinks: Array = sign * problem.slack(point.w)
    order = kinks.argsort()
    # The slope in b is the cost of the kinks below it, less the cost of the rising terms.
    passed, level = cost[order].cumsum(), cost[sign > 0].sum()
    ends = passed.searchsorted([level * (1 - 1e-12), level * (1 + 1e-12)])
    w = point.w.copy()
    w[-1] += kinks[order[np.minimum(ends, len(order) - 1)]].mean()
    return Point(w, point.alpha)
