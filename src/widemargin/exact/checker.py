"""An independent check of every answer, in plain fractions. It shares no code with the solver.

A feasible primal point and a feasible dual point that meet the KKT conditions are both optimal,
however they were found.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from operator import mul

from widemargin.exact.problem import Problem
from widemargin.exact.solution import ExactSolution, Overlap


class CheckFailed(RuntimeError):
    """An answer is wrong. This is a fault in widemargin, not in the data."""


def check_solution(solution: ExactSolution) -> None:
    problem, alpha, margins = solution.problem, solution.alpha, solution.signed_margins
    C, y, w = problem.C, problem.y, solution.w
    _require(len(alpha) == len(margins) == len(y), "there is one α and one margin for each row")
    _check_kernel(problem)
    _check_margins(solution)
    for a, margin in zip(alpha, margins, strict=True):
        # Comparing a Fraction with 1 is several times slower than this.
        if margin.numerator > margin.denominator:
            _require(not a, "a row outside the margin has α = 0")
        elif margin.numerator < margin.denominator:
            _require(a == C, "a row inside the margin has α = C")
        else:
            _require(a >= 0 and (C is None or a <= C), "0 ≤ α ≤ C")
    signed = {i: a if y[i] > 0 else -a for i, a in enumerate(alpha) if a}
    combined = _combination(problem, signed)
    weights = problem.space.weights
    _require(list(w) == [c * v for c, v in zip(weights, combined, strict=True)], "w = Σαyx")
    if problem.fit_intercept:
        _require(sum(_whole(list(signed.values()))[0]) == 0, "Σαy = 0")
        _check_interval(solution)
    else:
        _require(solution.b == 0 and solution.b_interval == (0, 0), "b = 0 without an intercept")


def check_overlap(overlap: Overlap) -> None:
    problem, weights = overlap.problem, overlap.weights
    _check_kernel(problem)
    _require(all(weight > 0 for weight in weights.values()), "the weights are positive")
    if not problem.fit_intercept:
        signed = {i: problem.y[i] * weight for i, weight in weights.items()}
        _require(sum(weights.values()) == 1, "the weights sum to 1")
        _require(not any(_combination(problem, signed)), "the signed mean is the origin")
        return
    for sign in (-1, 1):
        own = {i: weight for i, weight in weights.items() if problem.y[i] == sign}
        _require(sum(own.values()) == 1, "each class's weights sum to 1")
        _require(_combination(problem, own) == list(overlap.point), "the point is in both hulls")


def _check_margins(solution: ExactSolution) -> None:
    problem, ((*w, b), common) = solution.problem, _whole([*solution.w, solution.b])
    columns = [_whole(values) for values in zip(*problem.features, strict=True)]
    unit = math.lcm(*(bottom for _, bottom in columns))
    w, b = [c * (unit // bottom) for c, (_, bottom) in zip(w, columns, strict=True)], b * unit
    rows, common = zip(*(tops for tops, _ in columns), strict=True), common * unit
    for row, y, margin in zip(rows, problem.y, solution.signed_margins, strict=True):
        _require(
            y * (sum(map(mul, w, row)) + b) * margin.denominator == margin.numerator * common,
            "each signed margin is y(w·x + b)",
        )


def _check_interval(solution: ExactSolution) -> None:
    """b can move until a row with α < C would enter the margin, or one with α > 0 would leave."""
    C, y, margins = solution.problem.C, solution.problem.y, solution.signed_margins

    def room(sign: int) -> Fraction:
        rows = list(zip(y, solution.alpha, margins, strict=True))
        entering = [m for side, a, m in rows if side != sign and a != C]
        leaving = [m for side, a, m in rows if side == sign and a]
        if 1 in entering or 1 in leaving:
            return Fraction(0)
        return min([m - 1 for m in entering] + [1 - m for m in leaving])

    down, up = room(-1), room(1)
    _require(solution.b_interval == (solution.b - down, solution.b + up), "b's interval is exact")
    _require(down == up, "b is the midpoint of its interval")


def _check_kernel(problem: Problem) -> None:
    """The features stand in for the kernel, so compare the two on some pairs of rows."""
    if (kernel := problem.space.kernel) is None:
        return
    for i in range(min(len(problem.y), 20)):
        terms = zip(
            problem.space.weights, problem.features[i], problem.features[i - 1], strict=True
        )
        expected = kernel(problem.points[i], problem.points[i - 1])
        _require(sum(c * u * v for c, u, v in terms) == expected, "the features give the kernel")


def _combination(problem: Problem, coefficients: dict[int, Fraction]) -> list[Fraction]:
    """Σ coefficient × features, with the coefficients and each column over one denominator."""
    scaled, common = _whole(list(coefficients.values()))
    columns = zip(*(problem.features[i] for i in coefficients), strict=True)
    sums = [
        Fraction(sum(map(mul, scaled, tops)), common * unit) for tops, unit in map(_whole, columns)
    ]
    return sums or [Fraction(0)] * len(problem.space.weights)


def _whole(values: Sequence[Fraction]) -> tuple[list[int], int]:
    """The numerators over a common denominator, and that. Integers add with no gcd."""
    ratios = [value.as_integer_ratio() for value in values]
    common = math.lcm(*{bottom for _, bottom in ratios})
    return [top * (common // bottom) for top, bottom in ratios], common


def _require(holds: bool, condition: str) -> None:
    if not holds:
        raise CheckFailed(f"the exact answer failed the check that {condition}; please report this")
