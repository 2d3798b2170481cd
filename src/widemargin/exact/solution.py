"""What the exact solver finds: an optimum, or the proof that there is none."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

from widemargin.core.errors import InputError
from widemargin.exact import notation
from widemargin.exact.numbers import Vector, dot, total
from widemargin.exact.problem import Problem, to_points


class Summarised:
    """Shows a result's main figures at the prompt, and typeset in Jupyter."""

    def summary(self) -> dict[str, str]:
        """Formulas, by what each one is."""
        raise NotImplementedError

    def __repr__(self) -> str:
        lines = (f"\n  {name}: {notation.to_text(value)}" for name, value in self.summary().items())
        return type(self).__name__ + "".join(lines)

    def _repr_latex_(self) -> str:
        rows = (rf"\text{{{k}}} & {notation.to_latex(v)}" for k, v in self.summary().items())
        return r"$$\begin{array}{ll}" + r" \\ ".join(rows) + r"\end{array}$$"


@dataclass(frozen=True, eq=False, repr=False)
class ExactSolution(Summarised):
    """The optimum of an SVM, in fractions. `solve_exact` returns it.

    Attributes
    ----------
    w : tuple of Fraction
        The decision function is w·x + b. With a kernel or a map, `w` holds the coefficient of each
        of `feature_names`.
    b : Fraction
        The midpoint of `b_interval`.
    b_interval : (Fraction, Fraction)
        The least and greatest optimal b.
    alpha : tuple of Fraction
        One multiplier for each row. If several sets are optimal, this is the one of least norm.
    signed_margins : tuple of Fraction
        y(w·x + b) for each row.
    problem : Problem
        The rows, signs and options, as they were read.
    """

    problem: Problem
    w: Vector
    b: Fraction
    b_interval: tuple[Fraction, Fraction]
    alpha: Vector
    signed_margins: Vector

    @property
    def feature_names(self) -> tuple[str, ...]:
        """What each entry of `w` multiplies, as it would be typed."""
        return tuple(notation.to_ascii(name) or "1" for name in self.problem.space.names)

    @cached_property
    def norm_squared(self) -> Fraction:
        """`|w|²`, measured in the feature space."""
        return self.problem.space.norm_squared(self.w)

    @property
    def margin_squared(self) -> Fraction | None:
        """`1/|w|²`, or None if w = 0 and there is no boundary."""
        return 1 / self.norm_squared if self.norm_squared else None

    @cached_property
    def support(self) -> list[int]:
        """The zero-based rows whose signed margin is at most 1."""
        return [i for i, m in enumerate(self.signed_margins) if m.numerator <= m.denominator]

    @cached_property
    def on_margin(self) -> list[int]:
        """The zero-based rows whose signed margin is exactly 1."""
        return [i for i in self.support if self.signed_margins[i] == 1]

    @cached_property
    def slacks(self) -> Vector:
        """For each row, how far its signed margin falls short of 1."""
        slacks = [Fraction(0)] * len(self.alpha)
        for i in self.support:
            slacks[i] = 1 - self.signed_margins[i]
        return tuple(slacks)

    @cached_property
    def primal_objective(self) -> Fraction:
        """`½|w|² + C Σ slack`."""
        slack = len(self.support) - total(self.signed_margins[i] for i in self.support)
        return self.norm_squared / 2 + (self.problem.C or 0) * slack

    @cached_property
    def dual_objective(self) -> Fraction:
        """`Σα − ½|w|²`, which always equals `primal_objective`."""
        return total(self.alpha[i] for i in self.support) - self.norm_squared / 2

    @property
    def has_boundary(self) -> bool:
        """False if the decision function is constant."""
        return any(w for w, name in zip(self.w, self.problem.space.names, strict=True) if name)

    def width_points(self) -> list[tuple[int | None, Vector]]:
        """x₊ and x₋, a point on each margin line, each with its row if it is one."""
        problem, found = self.problem, []
        for y in (1, -1):
            row = next((i for i in self.on_margin if problem.y[i] == y), None)
            near = problem.y.index(y) if row is None else row
            step = y * (1 - self.signed_margins[near]) / self.norm_squared
            moves = zip(problem.features[near], self.w, problem.space.weights, strict=True)
            found.append((row, tuple(x + step * w / weight for x, w, weight in moves)))
        return found

    def equation(self, level: str = "0") -> str:
        """The boundary, or with the level "1", "−1" or "±1" the margin lines, as a formula."""
        return notation.equation(self.w, self.b, self.problem.space.names, level)

    def decision_function(self, X: Any) -> Vector:
        """w·x + b for new rows.

        Parameters
        ----------
        X : list of rows, array or data frame of shape (n_rows, n_columns)
            As `solve_exact` takes them, before any kernel or map.

        Returns
        -------
        tuple of Fraction
            A row whose value is at least 0 is classified as positive.
        """
        points, width = to_points(X, "X", limit_rank=False), len(self.problem.variables)
        if len(points[0]) != width:
            raise InputError(f"the rows have {len(points[0])} values, but the data has {width}")
        return tuple(dot(self.w, self.problem.space.values(x)) + self.b for x in points)

    def summary(self) -> dict[str, str]:
        """The main figures as formulas, by what each one is."""
        lines = {"w": notation.vector(self.w), "b": notation.number(self.b)}
        if self.has_boundary:
            lines |= {"boundary": self.equation(), "margin": notation.length(1 / self.norm_squared)}
        return lines | {
            "support": notation.bracketed(list(map(str, self.support))),
            "alpha": notation.vector(self.alpha),
        }


@dataclass(frozen=True, eq=False, repr=False)
class Overlap:
    """The proof that no boundary separates the classes.

    Attributes
    ----------
    weights : dict of int to Fraction
        A positive weight for each of a few zero-based rows. With an intercept, each class's sum
        to 1. Without one, they all do.
    point : tuple of Fraction
        With an intercept, both classes' weighted mean of the features. Without one, it is
        Σ weight × y × features, which is the origin.
    problem : Problem
        The rows, signs and options, as they were read.
    """

    problem: Problem
    weights: dict[int, Fraction]
    point: Vector
