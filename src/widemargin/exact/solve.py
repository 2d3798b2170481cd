"""From a problem to its checked, exact answer."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from operator import sub
from typing import Any

from flint import fmpq

from widemargin.core.errors import NotSeparableError
from widemargin.exact import notation
from widemargin.exact.active_set import ActiveSet, Dual, Offsets, Unbounded
from widemargin.exact.checker import check_overlap, check_solution
from widemargin.exact.features import too_large
from widemargin.exact.least_norm import least_norm
from widemargin.exact.matrices import Rows, from_flint, null_space, to_flint
from widemargin.exact.numbers import Vector, dot
from widemargin.exact.problem import Problem, make_problem
from widemargin.exact.solution import ExactSolution, Overlap

# Up to these sizes the exact method is done before NumPy, or SciPy, could have loaded.
SOFT_GUESS_ABOVE_ROWS = 60
GUESS_ABOVE_RANK = 20
# The answer's digits grow as the rank times the digits of the data, and it has one long fraction
# for each row. Full floats (about 20 digits) pass both limits at any size that has few columns.
MAX_RANK_DIGITS = 2500
MAX_TABLE_DIGITS = 20_000_000


def solve_exact(
    X: Any,
    y: Any,
    C: Any = None,
    *,
    kernel: str = "linear",
    degree: Any = 2,
    gamma: Any = 1,
    coef0: Any = 1,
    feature_map: str | Callable[[Vector], Any] | None = None,
    fit_intercept: bool = True,
    positive: Any = None,
) -> ExactSolution:
    """Solve a two-class SVM in exact fractions.

    Every answer is verified by a checker that shares no code with the solver.

    Parameters
    ----------
    X : list of rows, array or data frame of shape (n_rows, n_columns)
        Integers, floats, Decimals, Fractions or text such as "1/3". A float means its shortest
        decimal, so 0.1 is 1/10. A flat list is one column.
    y : list or array of shape (n_rows,)
        Two distinct labels.
    C : number or str, optional
        The cost of slack. Without it, the margin is hard.
    kernel : {"linear", "poly"}, default "linear"
        "poly" is `(gamma x·z + coef0)^degree`. Its defaults are not those of `SVC`.
    degree : int, default 2
        The degree of the polynomial kernel.
    gamma : number or str, default 1
        The scale of the polynomial kernel.
    coef0 : number or str, default 1
        The constant in the polynomial kernel, which is at least 0.
    feature_map : str or callable, optional
        Text such as "x, x^2", or a function from one row, a tuple of Fractions, to its features.
    fit_intercept : bool, default True
        False holds b at 0.
    positive : label, optional
        The positive class. By default it is "+" or "+1", or else the greater label.

    Returns
    -------
    ExactSolution
        w, b, the multipliers and the margins, as Fractions.

    Raises
    ------
    NotSeparableError
        If C is None and no boundary separates the classes.
    InputError
        If the input cannot be read, or is past a limit on its size.

    See Also
    --------
    explain : The same answer, with its reasoning.

    Examples
    --------
    >>> from widemargin import solve_exact
    >>> solution = solve_exact([(-1, 1), (2, 0)], [-1, 1])
    >>> solution.w, solution.b
    ((Fraction(3, 5), Fraction(-1, 5)), Fraction(-1, 5))
    >>> solution.margin_squared
    Fraction(5, 2)
    """
    problem = make_problem(
        X, y, C, kernel=kernel, degree=degree, gamma=gamma, coef0=coef0,
        feature_map=feature_map, fit_intercept=fit_intercept, positive=positive,
    )  # fmt: skip
    answer = solve(problem)
    if isinstance(answer, ExactSolution):
        return answer
    rows = ", ".join(map(str, answer.weights))
    cause = (
        f"the point {notation.point(answer.point)} is in both classes' convex hulls"
        if fit_intercept
        else "the origin is in the convex hull of the rows times their signs"
    )
    raise NotSeparableError(
        f"no boundary separates the classes: {cause} (zero-based rows {rows}). "
        "Give C for a soft margin, or use kernel='poly' or a feature_map."
    )


def solve(problem: Problem) -> ExactSolution | Overlap:
    dual, units = to_dual(problem)
    try:
        method = ActiveSet(dual, *_start(dual))
        offsets = method.solve()
    except Unbounded as unbounded:
        overlap = _overlap(problem, unbounded.ray)
        check_overlap(overlap)
        return overlap
    solution = _solution(problem, method, offsets, units)
    check_solution(solution)
    return solution


def optimum(problem: Problem) -> ExactSolution:
    """For a problem that must have one: it has a cost C, or it is known to be separable."""
    solution = solve(problem)
    assert isinstance(solution, ExactSolution)
    return solution


def to_dual(problem: Problem) -> tuple[Dual, list[int]]:
    """The problem in integers, and what each column was multiplied by to get there."""
    n = len(problem.y)
    rank = min(n, len(problem.space.names))
    digits = min(MAX_RANK_DIGITS // rank, MAX_TABLE_DIGITS // (rank * n))
    limit = 10**digits
    refusal = too_large(f"at this size, a feature may have {digits} digits over its denominator")
    units, columns = [], []
    for values in zip(*problem.features, strict=True):
        unit = 1
        for denominator in {value.denominator for value in values}:
            if (unit := math.lcm(unit, denominator)) > limit:
                raise refusal
        columns.append([value.numerator * (unit // value.denominator) for value in values])
        units.append(unit)
    weights = [c / unit**2 for c, unit in zip(problem.space.weights, units, strict=True)]
    scale = 1
    for weight in weights:
        if (scale := math.lcm(scale, weight.denominator)) > limit**2:
            raise refusal
    metric = [int(weight * scale) for weight in weights]
    if any(g * max(map(abs, z)) ** 2 > limit**2 for g, z in zip(metric, columns, strict=True)):
        raise refusal
    C = None if problem.C is None else to_flint(problem.C)
    rows = list(zip(*columns, strict=True))
    return Dual(rows, problem.y, metric, scale, C, problem.fit_intercept), units


def signed_rows(dual: Dual, indices: Sequence[int]) -> Rows:
    """yᵢ(zᵢ, 1). Two sets of α give the same model when they combine these to the same sum."""
    if not dual.intercept:
        return [[dual.y[i] * z for z in dual.rows[i]] for i in indices]
    # Any origin will do, and one among the rows keeps a large offset out of the numbers.
    origin = dual.rows[indices[0]]
    return [[dual.y[i] * z for z in (*map(sub, dual.rows[i], origin), 1)] for i in indices]


def _start(dual: Dual) -> tuple[list[fmpq], list[int]]:
    n = len(dual.y)
    many_features = min(n, len(dual.metric)) > GUESS_ABOVE_RANK
    if dual.C is not None and (many_features or n > SOFT_GUESS_ABOVE_ROWS):
        from widemargin.exact.guess import guess_soft_margin

        return guess_soft_margin(dual, dual.C)
    if not many_features:
        return [fmpq()] * n, []
    from widemargin.exact.guess import guess_hard_margin

    rows = guess_hard_margin(dual)
    for dependency in null_space(dual.as_columns(rows))[:1]:
        ray = {i: fmpq(value) for i, value in zip(rows, dependency, strict=True) if value}
        if len({dual.y[i] * value > 0 for i, value in ray.items()}) == 1:
            raise Unbounded({i: dual.y[i] * abs(value) for i, value in ray.items()})
    return [fmpq()] * n, rows


def _solution(
    problem: Problem, method: ActiveSet, offsets: Offsets, units: list[int]
) -> ExactSolution:
    dual, unit = method.dual, int(offsets.unit)
    low, high = map(int, offsets.interval()) if dual.intercept else (0, 0)
    # y(w·x + b) = 1 + y(b − offset), here over 2 × unit.
    tops = [2 * unit + y * (low + high - 2 * int(offsets.values[i])) for i, y in enumerate(dual.y)]
    alpha = [abs(value) for value in method.beta]
    if tied := [i for i, top in enumerate(tops) if top == 2 * unit]:
        least = least_norm(signed_rows(dual, tied), [alpha[i] for i in tied], dual.C)
        for i, value in zip(tied, least, strict=True):
            alpha[i] = value
    sums = zip(problem.space.weights, method.direction_sum().entries(), units, strict=True)
    zero = Fraction(0)
    return ExactSolution(
        problem,
        w=tuple(weight * from_flint(total) / u for weight, total, u in sums),
        b=Fraction(low + high, 2 * unit),
        b_interval=(Fraction(low, unit), Fraction(high, unit)),
        alpha=tuple(from_flint(value) if value else zero for value in alpha),
        signed_margins=tuple(Fraction(top, 2 * unit) for top in tops),
    )


def _overlap(problem: Problem, ray: dict[int, fmpq]) -> Overlap:
    sizes = {i: abs(from_flint(ray[i])) for i in sorted(ray)}
    total = sum(sizes.values(), Fraction(0)) / (2 if problem.fit_intercept else 1)
    weights = {i: size / total for i, size in sizes.items()}
    rows = [i for i in weights if problem.y[i] > 0 or not problem.fit_intercept]
    signed = [problem.y[i] * weights[i] for i in rows]
    columns = zip(*(problem.features[i] for i in rows), strict=True)
    return Overlap(problem, weights, tuple(dot(signed, values) for values in columns))
