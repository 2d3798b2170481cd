"""Why the width is 2/|w|: x₊ − x₋, projected on w."""

from dataclasses import replace
from typing import Any

import numpy as np

from widemargin.core.errors import InputError
from widemargin.exact import notation
from widemargin.exact.solution import ExactSolution
from widemargin.present.explanation.figures.chart import Chart, draw_rows
from widemargin.present.explanation.figures.flat import arrow, flats_of, labeller_for, set_stage
from widemargin.present.explanation.figures.labels import MAX_NAMED_ROWS
from widemargin.present.figures import canvas

PURPLE = "#8e4585"


def draw_working(ax: Any, solution: ExactSolution, chart: Chart) -> None:
    if not (flats := flats_of(solution, chart)):
        raise InputError("w = 0, so there is no width to show")
    high, low = chart.place([point for _, point in solution.width_points()])
    w, origin = flats[0].w, np.zeros(2)
    unit, width = w / np.linalg.norm(w), 2 / np.linalg.norm(w)
    span = max(np.ptp(chart.points, axis=0).max(), width)
    # An origin far from the data is left out of view, and the arrows come in from its side.
    in_view = np.linalg.norm(chart.points.mean(axis=0)) <= 4 * span
    span = max(span, np.linalg.norm(high), np.linalg.norm(low)) if in_view else span
    to_scale = 0.12 * span <= np.linalg.norm(w) <= span
    drawn_w = w if to_scale else 0.25 * span * unit
    aside = np.array([-unit[1], unit[0]]) * span
    aside *= -1 if aside @ (high - low) > 1e-9 * span**2 or (aside @ low < 0) else 1
    # The projection is set to one side when it would lie on top of x₊ − x₋.
    parallel = abs(aside @ (high - low)) < 0.1 * span**2
    start = low + 0.16 * aside * parallel
    base = origin if in_view else flats[0].foot(low + 0.35 * aside)
    arrows = {
        "x₊": np.array([origin, high]),
        "x₋": np.array([origin, low]),
        "x₊ − x₋": np.array([low, high]),
        "w": np.array([base, base + drawn_w]),
        "width": np.array([start, start + width * unit]),
    }
    if len(chart.names) == 1:
        # On a number line they would all coincide, so each gets its own height.
        for height, ends in zip([0.1, 0.2, 0.3, -0.12, 0.42], arrows.values(), strict=True):
            ends[:, 1] = height * span * 0.7
    wanted = [
        ends if in_view or name not in ("x₊", "x₋") else ends[1:] for name, ends in arrows.items()
    ]
    box = set_stage(ax, chart, flats, wanted)
    draw_rows(ax, solution, chart.points)
    if len(chart.points) > MAX_NAMED_ROWS:
        # A crowd of rows would hide the arrows, so it fades, and labels may cover it.
        for rows in ax.collections:
            rows.set(alpha=0.15, zorder=1)
        chart = replace(chart, points=np.array([high, low]))
    labeller = labeller_for(ax, chart, flats, box)
    for point, end in zip((low, high), arrows["width"], strict=True):
        ax.plot(*np.array([point, end]).T, color=PURPLE, linestyle=":", linewidth=1.6, zorder=3)
    looks = {
        "x₊": ("-|>", canvas.COLOURS[1], 1.3, "x₊"),
        "x₋": ("-|>", canvas.COLOURS[0], 1.3, "x₋"),
        "x₊ − x₋": ("-|>", canvas.GREEN, 1.8, "x₊ − x₋"),
        "w": ("-|>", canvas.INK, 2.6, "w" if to_scale else "direction of w"),
        "width": ("<->", PURPLE, 1.8, "(x₊ − x₋)·w/|w|"),
    }
    for name, (heads, colour, thickness, _) in looks.items():
        if not in_view and name in ("x₊", "x₋"):
            tip = arrows[name][1]
            arrows[name][0] = tip + (arrows[name][0] - tip) * 0.17 * span / np.linalg.norm(tip)
        arrow(labeller, arrows[name], heads, colour, linewidth=thickness, mutation_scale=14)
    for name, (_, colour, _, text) in looks.items():
        ends = arrows[name]
        if not np.ptp(ends, axis=0).any():
            text += " = 0"
        stacked = len(chart.names) == 1 and labeller.past_an_end(ends, text, color=colour)
        if not (stacked or labeller.measure(ends, text, color=colour)):
            canvas.key(ax, text, color=colour)
    canvas.key(ax, "boundary", **canvas.BOUNDARY)
    canvas.key(ax, flats[1].name, **canvas.MARGIN)
    size = notation.length(4 / solution.norm_squared)
    canvas.key(ax, f"width 2/|w| = {size}", color=PURPLE, linewidth=1.8)
    canvas.legend(ax)
