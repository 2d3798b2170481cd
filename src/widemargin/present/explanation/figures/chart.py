"""Choosing up to three axes on which an exact problem can be seen at its true distances."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.errors import InputError
from widemargin.exact import notation
from widemargin.exact.numbers import Vector
from widemargin.exact.problem import Problem
from widemargin.exact.solution import ExactSolution, Overlap
from widemargin.present.explanation.figures.labels import MAX_NAMED_ROWS
from widemargin.present.figures import canvas

# Beyond this, squaring a coordinate overflows.
_LARGEST = 1e140
_MAX_FORMULA_LENGTH = 44


@dataclass(frozen=True)
class Chart:
    """Coordinates are values × `axes`. A number line has one name, and a second coordinate of 0."""

    problem: Problem
    axes: Array
    names: list[str]
    points: Array

    def place(self, values: Sequence[Vector]) -> Array:
        return floats(values) @ self.axes

    def normal(self, w: Vector) -> Array:
        """The coefficients, on the chart's axes, of the function w·values."""
        return np.linalg.lstsq(self.axes, floats(w))[0]


def floats(values: Any) -> Array:
    try:
        found = np.array(values, dtype=float)
    except OverflowError:
        found = np.array(np.inf)
    largest = np.abs(found).max()
    if largest > _LARGEST or 0 < largest < 1 / _LARGEST:
        raise InputError("these numbers are beyond the range that a figure can show")
    return found


def short_formula(text: str, otherwise: str) -> str:
    """The formula, or if it is too long, a stand-in. Cutting it would change its numbers."""
    return notation.to_text(text) if len(text) <= _MAX_FORMULA_LENGTH else otherwise


def short_equation(text: str, level: str) -> str:
    return short_formula(text, f"w·x + b = {level}")


def input_names(problem: Problem) -> list[str]:
    pairs = zip(problem.variables, problem.columns or problem.variables, strict=True)
    return [v if c in (v, notation.to_ascii(v)) else f"{v} ({canvas.short(c)})" for v, c in pairs]


def chart_of(
    result: ExactSolution | Overlap, most: int = 3, other: Sequence[Fraction] | None = None
) -> Chart:
    """The features themselves if there are at most `most`, or else a projection that keeps w.

    `other` is a second set of coefficients for the projection to keep.
    """
    problem, space = result.problem, result.problem.space
    w = result.w if isinstance(result, ExactSolution) else (Fraction(0),) * len(space.names)
    scale = np.sqrt(floats(space.weights))
    values = floats(problem.features)
    kept = [k for k, name in enumerate(space.names) if name or w[k]]
    used = [k for k in kept if w[k]]
    plain = [k for k in kept if space.names[k] in problem.variables and k not in used]
    if len(kept) > most and space.kind != "linear" and 0 < len(used) <= most:
        kept = (plain + [k for k in kept if k not in used + plain])[: most - len(used)] + used
    if len(kept) <= most:
        if space.kind == "poly":
            kept.sort(key=lambda k: space.names[k] not in problem.variables)
        axes = np.diag(scale)[:, kept]
        names = [short_formula(space.scaled_name(k), f"feature {k + 1}") for k in kept]
        names = input_names(problem) if space.kind == "linear" else names
    else:
        wanted = [floats(v) / scale for v in (w, other or ()) if any(v)]
        lifts = space.kind != "linear" and most == 3
        axes = scale[:, None] * _directions(wanted, values * scale, 3 if lifts else 2)
        names = ["along w", "across w", "also across w"] if any(w) else []
        names = (names or [f"direction {k} of the data" for k in (1, 2, 3)])[: axes.shape[1]]
        if lifts:
            axes, names = axes[:, ::-1], names[::-1]
    if len(names) == 1:
        axes = np.column_stack([axes, np.zeros(len(axes))])
    return Chart(problem, axes, names, values @ axes)


def draw_rows(ax: Any, result: ExactSolution | Overlap, points: Array) -> None:
    problem = result.problem
    names = [f"class {canvas.short(name)}" for name in problem.class_names]
    canvas.draw_classes(ax, points, (np.array(problem.y) + 1) // 2, names)
    if isinstance(result, ExactSolution):
        canvas.ring(ax, points, np.isin(np.arange(len(points)), result.support))


def row_labels(result: ExactSolution | Overlap) -> dict[int, str]:
    """The rows to name, most telling first. Without names of their own, they show their points."""
    problem = result.problem
    rows = result.support if isinstance(result, ExactSolution) else list(result.weights)
    if len(problem.y) <= MAX_NAMED_ROWS:
        rows = list(dict.fromkeys([*rows, *range(len(problem.y))]))
    elif len(rows) > MAX_NAMED_ROWS:
        return {}
    if problem.row_names or len(problem.variables) > 3:
        return {i: canvas.short(problem.name(i)) for i in rows}
    first = {problem.points[i]: i for i in reversed(rows)}
    written = {i: notation.point(problem.points[i]) for i in rows if first[problem.points[i]] == i}
    return {i: text if len(text) <= 30 else f"row {i + 1}" for i, text in written.items()}


def _directions(wanted: list[Array], points: Array, count: int) -> Array:
    """Orthonormal columns: those wanted, and then the directions in which the rest varies most."""
    found = np.zeros((points.shape[1], 0))
    for vector in wanted:
        rest = vector - found @ (found.T @ vector)
        if np.linalg.norm(rest) > 1e-9 * np.linalg.norm(vector):
            found = np.column_stack([found, rest / np.linalg.norm(rest)])
    centred = points[canvas.sample(len(points))] - points.mean(axis=0)
    spread = np.linalg.svd(centred - centred @ found @ found.T, full_matrices=False)[2]
    # The identity fills in if the points span too few directions.
    basis, triangle = np.linalg.qr(np.column_stack([found, spread.T, np.eye(len(found), count)]))
    return (basis * np.where(triangle.diagonal() < 0, -1, 1))[:, :count]
