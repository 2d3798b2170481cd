"""A decision function in the data's own one or two dimensions, where its boundary may bend."""

from typing import Any

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.errors import InputError
from widemargin.exact.solution import ExactSolution
from widemargin.present.explanation.figures.chart import (
    draw_rows,
    floats,
    input_names,
    row_labels,
    short_equation,
)
from widemargin.present.explanation.figures.labels import Labeller
from widemargin.present.figures import canvas
from widemargin.present.figures.levels import draw_graph, draw_levels


def draw_curved(ax: Any, solution: ExactSolution) -> None:
    problem, points = solution.problem, floats(solution.problem.points)
    w, b = floats(solution.w), float(floats(solution.b))

    def value(point: list[float]) -> float:
        try:
            return float(np.array(problem.space.values(point), dtype=float) @ w) + b
        except (InputError, ArithmeticError, ValueError):
            # A map need only be defined at the rows.
            return np.nan

    def function(rows: Array) -> Array:
        return np.array([value(row) for row in rows.tolist()])

    boundary, margins = "no boundary", None
    if solution.has_boundary:
        boundary = f"boundary: {short_equation(solution.equation(), '0')}"
        margins = f"margins: {short_equation(solution.equation('±1'), '±1')}"
    if points.shape[1] == 1:
        points = np.column_stack([points, np.zeros(len(points))])
        draw_rows(ax, solution, points)
        curves = draw_graph(ax, function, points[:, 0], [*input_names(problem), boundary], margins)
    else:
        draw_rows(ax, solution, points)
        box = canvas.bounds(points, pad=0.3)
        curves = draw_levels(ax, function, box, boundary, margins)
        canvas.frame(ax, box, input_names(problem))
    labeller = Labeller(ax, points)
    for curve in curves:
        labeller.avoid(curve)
    labeller.name_rows(points, row_labels(solution))
    canvas.legend(ax)
