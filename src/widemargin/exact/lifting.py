"""The two ways on from data that no flat boundary separates."""

from dataclasses import replace
from fractions import Fraction

from widemargin.exact.features import TooLargeError, polynomial_space
from widemargin.exact.problem import Problem
from widemargin.exact.solution import ExactSolution
from widemargin.exact.solve import GUESS_ABOVE_RANK, optimum, solve

# The search for a kernel is an illustration, so it stays within what solves at once.
MAX_DEGREE_TRIED = 9
MAX_ROWS_TRIED = 2000


def with_soft_margin(problem: Problem) -> ExactSolution:
    return optimum(replace(problem, C=Fraction(1)))


def shared_point(problem: Problem) -> tuple[int, int] | None:
    """Two rows at one point in different classes, which no transformation can part."""
    seen: dict[tuple[Fraction, ...], int] = {}
    for i, point in enumerate(problem.points):
        if problem.y[first := seen.setdefault(point, i)] != problem.y[i]:
            return first, i
    return None


def with_least_degree(problem: Problem) -> tuple[ExactSolution | None, int]:
    """The first kernel (x·z + 1)^degree that separates the rows, and the last degree tried."""
    if len(problem.y) > MAX_ROWS_TRIED:
        return None, 1
    for degree in range(2, MAX_DEGREE_TRIED + 1):
        try:
            space = polynomial_space(problem.variables, degree, 1, 1)
            if degree > 2 and len(space.names) > GUESS_ABOVE_RANK:
                return None, degree - 1
            answer = solve(problem.in_space(space))
        except TooLargeError:
            return None, degree - 1
        if isinstance(answer, ExactSolution):
            return answer, degree
    return None, MAX_DEGREE_TRIED
