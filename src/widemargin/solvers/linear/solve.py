"""Choosing a method for one linear problem from its shape, and the next if that falls short."""

import math

import numpy as np

from widemargin.solvers.intercept import best_intercept
from widemargin.solvers.linear.active_set import pivot
from widemargin.solvers.linear.budget import Budget
from widemargin.solvers.linear.cholesky import FACTORISABLE
from widemargin.solvers.linear.coordinate import descend
from widemargin.solvers.linear.crammer_singer import JointProblem
from widemargin.solvers.linear.crammer_singer_descent import descend_jointly
from widemargin.solvers.linear.l1 import solve_l1
from widemargin.solvers.linear.newton import Newton
from widemargin.solvers.linear.problem import Evidence, Point, Problem, better, may_be_rounding
from widemargin.solvers.linear.saturated import saturated
from widemargin.solvers.linear.small import solve_small
from widemargin.solvers.linear.start import (
    NARROW,
    AnyProblem,
    constant,
    direct_newton,
    starting,
    taking_over,
)
from widemargin.solvers.linear.steps import ConjugateStep, DirectStep

# Up to this many columns, Newton's method is quick however few the rows.
_TINY = 128
# Up to this many multiply-adds in a Hessian, a Newton step in Python is mostly Python.
_SMALL_WORK = 1e7
# Pivoting beats compiled Newton steps under this many terms a column, or for a hinge, in all.
_FEW_PER_COLUMN, _FEW_HINGES = 6, 200
# This many compiled multiply-adds take less time than the Python of Newton's method.
_QUICK_WORK = 4e6
# Descent takes about this many for each dense entry, and Newton this many times the width cubed.
_DESCENT_WORK, _NEWTON_WORK = 200, 4
# Crammer-Singer descent gets this many, times the unknowns cubed, which is some of Newton's time.
_JOINT_PATIENCE = 0.5
# From this many rows for each entry of the Hessian, its factor is cheap, and Newton goes first.
# With under the second number of rows, descent is often done in the time of Newton's Python.
_JOINT_ROWS, _JOINT_LEAST_ROWS = 0.1, 300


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
    if (found := saturated(problem, aim, budget)) is not None:
        return polished(problem, found, aim)
    if _is_small(problem):
        begin = starting(problem, start, budget)
        found = solve_small(problem, *begin, step or DirectStep(problem), aim, budget)
    if not (found and (found.gap <= aim or budget.spent)):
        if problem.form.penalty == "l1":
            again = solve_l1(problem, (start or constant(problem)).w, aim, budget)
        else:
            again = _solve_l2(problem, start, aim, budget, None if found else step)
        found = better(found, again, aim) if found else again
    return polished(problem, found, aim)


def _is_small(problem: Problem) -> bool:
    design, form, n_terms = problem.design, problem.form, len(problem.terms.row)
    if design.width > _TINY or n_terms * design.entries**2 > _SMALL_WORK:
        return False
    few = n_terms < _FEW_PER_COLUMN * design.width or (n_terms <= _FEW_HINGES and not form.squared)
    return form.penalty == "l1" or not (few and _pivots_quickly(problem))


def _pivots_quickly(problem: Problem) -> bool:
    design, n_terms = problem.design, len(problem.terms.row)
    n_rows = n_terms // (1 + problem.form.regresses)
    basis = n_rows if problem.form.squared else min(n_rows, design.width + 1)
    descent = _DESCENT_WORK * n_terms * design.width * isinstance(design.X, np.ndarray)
    newton = _NEWTON_WORK * min(design.width, _TINY) ** 3
    return n_terms <= FACTORISABLE and n_terms * n_rows * basis <= max(_QUICK_WORK, descent, newton)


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
    """Of the points that are about as good as a hinge's solution, the one to prefer."""
    form = problem.form
    if not (form.regresses or form.squared):
        evidence = _clear_of_margin(problem, evidence, aim)
    if form.free_intercept and not form.squared and not problem.is_pinned(evidence.point.alpha):
        middle = problem.certify(_centred(problem, evidence.point))
        return middle if middle.gap <= max(aim, evidence.gap) else evidence
    return evidence


def solve_jointly(
    problem: JointProblem, start: Point | None, aim: float, budget: Budget
) -> Evidence:
    """Crammer and Singer's problem. A start's multipliers must be feasible."""
    n_rows, unknowns = len(problem.terms.row), problem.n_classes * (problem.design.width + 1)
    direct = unknowns <= FACTORISABLE
    if direct and n_rows >= max(_JOINT_ROWS * unknowns**2, _JOINT_LEAST_ROWS):
        evidence = direct_newton(problem, *starting(problem, start, budget), aim).solve(budget)
        return _clear_of_margin(problem, evidence, aim)
    patience = max(_JOINT_PATIENCE * unknowns**3, _QUICK_WORK) if direct else math.inf
    evidence = descend_jointly(problem, (start or constant(problem)).alpha, aim, budget, patience)
    if evidence.gap > aim and direct and not budget.spent:
        newton = direct_newton(problem, *taking_over(problem, evidence), aim)
        evidence = better(evidence, newton.solve(budget), aim)
    return _clear_of_margin(problem, evidence, aim)


def _clear_of_margin(problem: AnyProblem, evidence: Evidence, aim: float) -> Evidence:
    """Lengthen w a little if C is so large that a row's rounding, on the margin, is a real loss."""
    if not may_be_rounding(evidence.primal, problem.terms.cost, 1.0, aim):
        return evidence
    w, alpha = evidence.point
    lengthened = problem.certify(Point(w * (1 + aim / 16), alpha))
    return lengthened if lengthened.gap <= max(aim, evidence.gap) else evidence


def _solve_l2(
    problem: Problem, start: Point | None, aim: float, budget: Budget, step: DirectStep | None
) -> Evidence:
    if not _pivots_quickly(problem):
        may_pivot = len(problem.terms.row) <= min(FACTORISABLE, problem.design.width)
        return _iterate(problem, start, aim, budget, may_pivot, step)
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
        begin = starting(problem, start, budget)
        return Newton(problem, *begin, kept or DirectStep(problem), aim).solve(budget)
    first = descend(problem, start or constant(problem), aim, budget)
    if may_pivot and first.gap > aim and not budget.spent:
        first = better(first, pivot(problem, None, aim, budget), aim)
    if first.gap <= aim or budget.spent:
        return first
    direct = width <= FACTORISABLE
    step = DirectStep(problem) if direct else ConjugateStep(problem, budget.run)
    newton = Newton(problem, *taking_over(problem, first), step, aim)
    return better(first, newton.solve(budget), aim)


def _centred(problem: Problem, point: Point) -> Point:
    """With the middle one of the intercepts that minimise the hinge for this w."""
    w = point.w.copy()
    w[-1] += best_intercept(*problem.kinks(w))
    return Point(w, point.alpha)
