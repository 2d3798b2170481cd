"""Judging a boundary that someone has proposed."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from widemargin.core.docstrings import borrowing
from widemargin.core.errors import InputError
from widemargin.exact import notation
from widemargin.exact.features import FeatureSpace
from widemargin.exact.numbers import Vector, dot, to_fraction, to_vector
from widemargin.exact.problem import Problem, make_problem
from widemargin.exact.solution import ExactSolution, Overlap, Summarised
from widemargin.exact.solve import optimum, solve, solve_exact


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Summarised):
    """The verdict on a proposed boundary. `audit` returns it.

    Attributes
    ----------
    w : tuple of Fraction
        The boundary's normal, turned to face the positive class. If the boundary separates, it is
        also rescaled so that the least signed margin is 1.
    b : Fraction
        Its constant, turned and rescaled likewise.
    signed_margins : tuple of Fraction
        y(w·x + b) for each row.
    typed_w : tuple of Fraction
        w as it was given.
    typed_b : Fraction
        b as it was given.
    typed_margins : tuple of Fraction
        The signed margins of `typed_w` and `typed_b`.
    separates : bool
        Whether every row is strictly on its own side.
    support : list of int
        The zero-based rows with the least signed margin, which set the margin.
    margin_squared : Fraction or None
        The squared distance to the nearest row, or None if the boundary does not separate.
    objective : Fraction or None
        With C, the least `½|w|² + C Σ slack` over all rescalings of the boundary.
    best : ExactSolution or Overlap
        The optimum, or the proof that nothing separates the classes.
    """

    w: Vector
    b: Fraction
    signed_margins: Vector
    typed_w: Vector
    typed_b: Fraction
    typed_margins: Vector
    separates: bool
    support: list[int]
    margin_squared: Fraction | None
    objective: Fraction | None
    best: ExactSolution | Overlap

    @property
    def misclassified(self) -> list[int]:
        """The rows on the wrong side. A row on the boundary counts as positive."""
        rows = enumerate(zip(self.signed_margins, self.best.problem.y, strict=True))
        return [i for i, (margin, y) in rows if (margin.numerator or y) < 0]

    @property
    def optimal(self) -> bool:
        """Whether no boundary has a wider margin or, with C, a lower objective."""
        if not isinstance(self.best, ExactSolution):
            return False
        if self.objective is not None:
            return self.objective == self.best.primal_objective
        return self.margin_squared == self.best.margin_squared

    def equation(self) -> str:
        """The boundary, as a formula."""
        return notation.boundary(self.w, self.b, self.best.problem.variables)

    def summary(self) -> dict[str, str]:
        """The main figures as formulas, by what each one is."""
        lines = {"boundary": self.equation(), "separates": "yes" if self.separates else "no"}
        if self.margin_squared:
            lines["margin"] = notation.length(self.margin_squared)
        if isinstance(self.best, ExactSolution) and self.best.margin_squared:
            lines["margin at the optimum"] = notation.length(self.best.margin_squared)
        return lines | {"optimal": "yes" if self.optimal else "no"}


@borrowing(solve_exact)
def audit(
    X: Any, y: Any, w: Any, b: Any = 0, *, C: Any = None, fit_intercept: bool = True,
    positive: Any = None,
) -> Audit:  # fmt: skip
    """Judge the boundary w·x + b = 0 against the best one, in exact fractions.

    Parameters
    ----------
    X, y
        As for `solve_exact`.
    w : list or array of shape (n_columns,)
        The boundary's normal, at any scale and facing either way.
    b : number or str, default 0
        The boundary's constant.
    C, fit_intercept, positive
        As for `solve_exact`.

    Returns
    -------
    Audit
        Whether the boundary separates and is optimal, its margins, and the best solution.

    Examples
    --------
    >>> from widemargin import audit
    >>> verdict = audit([(-1, 1), (2, 0)], [-1, 1], w=(1, 0), b=-0.5)
    >>> verdict.separates, verdict.optimal
    (True, False)
    >>> verdict.margin_squared, verdict.best.margin_squared
    (Fraction(9, 4), Fraction(5, 2))
    """
    problem = make_problem(X, y, C, fit_intercept=fit_intercept, positive=positive)
    line = checked_line(problem, w, b)
    return judge(solve(problem), *line)


def judge(best: ExactSolution | Overlap, w: Vector, b: Fraction) -> Audit:
    """w and b are from `checked_line`."""
    problem = best.problem
    line, one = (*w, b), Fraction(1)
    values = [dot(line, (*x, one)) for x in problem.points]
    typed = tuple(value if y > 0 else -value for y, value in zip(problem.y, values, strict=True))
    turned = sum(m.numerator < 0 for m in typed) > sum(m.numerator > 0 for m in typed)
    scale, nearest = (-one, max(typed)) if turned else (one, min(typed))
    least, support = scale * nearest, [i for i, margin in enumerate(typed) if margin == nearest]
    if least > 0:
        scale /= least
    return Audit(
        w=tuple(scale * value for value in w),
        b=scale * b,
        signed_margins=typed if scale == 1 else tuple(scale * margin for margin in typed),
        typed_w=w,
        typed_b=b,
        typed_margins=typed,
        separates=least > 0,
        support=support,
        margin_squared=least**2 / dot(w, w) if least > 0 else None,
        objective=None if problem.C is None else _best_objective(problem, values, dot(w, w)),
        best=best,
    )


def checked_line(problem: Problem, w: Any, b: Any) -> tuple[Vector, Fraction]:
    w, b = to_vector(w, "w"), to_fraction(b, "b")
    if problem.space.kind != "linear":
        raise InputError("a line can only be judged without a kernel or a map")
    if len(w) != len(problem.variables):
        raise InputError(f"w has {len(w)} entries, but X has {len(problem.variables)} columns")
    if not any(w):
        raise InputError("the line has w = 0, so it is no boundary")
    if b and not problem.fit_intercept:
        raise InputError("without an intercept, the line must pass through the origin")
    return w, b


def _best_objective(problem: Problem, values: list[Fraction], norm_squared: Fraction) -> Fraction:
    """Choosing the scale is itself an SVM, on the one feature w·x + b and with no intercept."""
    space = FeatureSpace("map", ("f",), (1 / norm_squared,))
    along = replace(problem, space=space, features=tuple(zip(values)), fit_intercept=False)
    return optimum(along).primal_objective
