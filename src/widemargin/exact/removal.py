"""What changes when one row is left out."""

from dataclasses import dataclass
from fractions import Fraction

from widemargin.exact.numbers import dot
from widemargin.exact.solution import ExactSolution
from widemargin.exact.solve import optimum

# Each removal is a whole solve, so there is a limit on their number and on their total size.
MAX_REMOVALS = 25
MAX_VALUES_SOLVED = 20_000


@dataclass(frozen=True)
class Removal:
    row: int
    # None if the row was the last of its class, and then the row counts as an error.
    solution: ExactSolution | None
    still_right: bool


def removals(solution: ExactSolution) -> list[Removal] | None:
    """One for each row whose removal can change the model. None if there are too many."""
    problem = solution.problem
    if len(solution.support) > MAX_REMOVALS:
        return None
    # Beyond the support vectors, a row may mark an end of b's interval.
    reach = 1 + solution.b_interval[1] - solution.b
    rows = [i for i, margin in enumerate(solution.signed_margins) if margin <= reach]
    if len(rows) * len(problem.y) * len(solution.w) > MAX_VALUES_SOLVED:
        return None
    found = []
    for row in rows:
        if problem.y.count(problem.y[row]) == 1 and problem.fit_intercept:
            found.append(Removal(row, None, False))
            continue
        refit = optimum(problem.without(row))
        positive = dot(refit.w, problem.features[row]) + refit.b >= 0
        found.append(Removal(row, refit, positive == (problem.y[row] > 0)))
    return found


def leave_one_out_error(solution: ExactSolution, found: list[Removal]) -> Fraction:
    return Fraction(sum(not removal.still_right for removal in found), len(solution.alpha))
