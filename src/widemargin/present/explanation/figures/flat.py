"""A straight boundary and its margin, on a number line, in the plane or in space."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.patches import FancyArrowPatch
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from widemargin.core.arrays import Array
from widemargin.exact import notation
from widemargin.exact.audit import Audit
from widemargin.exact.solution import ExactSolution
from widemargin.present.explanation.figures.chart import (
    Chart,
    draw_rows,
    floats,
    row_labels,
    short_equation,
)
from widemargin.present.explanation.figures.labels import Labeller
from widemargin.present.figures import canvas

# Where on a line its equation may go: near an end, where the points are not.
_NEAR_ENDS = [share for k in range(8, 51, 2) for share in (1 - k / 100, k / 100)]


@dataclass(frozen=True)
class Flat:
    """The line or plane w·x + b = 0, on a chart."""

    w: Array
    b: float
    name: str
    equation: str
    style: dict[str, Any]

    def foot(self, point: Array) -> Array:
        return point - (point @ self.w + self.b) * self.w / (self.w @ self.w)


def flats_of(solution: ExactSolution, chart: Chart) -> list[Flat]:
    """The boundary, then the positive and the negative margin line."""
    if not solution.has_boundary:
        return []
    w = chart.normal(solution.w)
    edge = "margin " + ("planes" if len(w) == 3 else "lines")
    return [
        Flat(
            w,
            float(floats(solution.b - value)),
            name,
            short_equation(solution.equation(level), level),
            style,
        )
        for value, level, name, style in [
            (0, "0", "boundary", canvas.BOUNDARY),
            (1, "1", edge, canvas.MARGIN),
            (-1, "−1", edge, canvas.MARGIN),
        ]
    ]


def audited_flat(audit: Audit, chart: Chart) -> Flat:
    equation = short_equation(audit.equation(), "0")
    return Flat(
        chart.normal(audit.w), float(floats(audit.b)), "your line", equation, canvas.AUDITED
    )


def set_stage(ax: Any, chart: Chart, flats: Sequence[Flat], also: Sequence[Array] = ()) -> Array:
    """Frame the points and a piece of each line, draw the lines, and return the box."""
    centre, span = chart.points.mean(axis=0), np.ptp(chart.points, axis=0).max()
    feet = [flat.foot(centre) for flat in flats]
    # A line far from the data would shrink the data to a dot.
    near = [foot for foot in feet if np.linalg.norm(foot - centre) <= 5 * span]
    box = canvas.bounds(np.vstack([chart.points, *near, *also]))
    if len(chart.names) == 1:
        box[:, 1] = np.array([-0.17, 0.27]) * np.ptp(box[:, 0])
    canvas.frame(ax, box, chart.names)
    pieces = [canvas.clip_line(flat.w, flat.b, box) for flat in flats]
    for flat, corners in zip(flats, pieces, strict=True):
        if ax.name != "3d":
            ax.plot(*corners.T, zorder=2, **flat.style)
        elif len(corners) > 2:
            ax.plot(*np.vstack([corners, corners[0]]).T, **flat.style | {"linewidth": 1})
            shade = 0.16 if flat.style is canvas.BOUNDARY else 0.04
            ax.add_collection3d(
                Poly3DCollection([corners], facecolor=flat.style["color"], alpha=shade)
            )
    if ax.name == "3d":
        ax.view_init(*_side_view(flats[0].w if flats else None))
    elif len(flats) >= 3:
        normal = flats[0].w / np.linalg.norm(flats[0].w)
        reach = np.array([-normal[1], normal[0]]) * 2 * np.linalg.norm(np.ptp(box, axis=0))
        high, low = feet[1:3]
        ax.fill(*np.array([high + reach, high - reach, low - reach, low + reach]).T, **canvas.BAND)
    return box


def labeller_for(ax: Any, chart: Chart, flats: Sequence[Flat], box: Array) -> Labeller:
    labeller = Labeller(ax, chart.points)
    for flat in flats:
        corners = canvas.clip_line(flat.w, flat.b, box)
        labeller.avoid(np.vstack([corners, corners[:1]]))
    if len(chart.names) == 1:
        labeller.avoid(box * [1, 0])
    return labeller


def label_flat(labeller: Labeller, flat: Flat, box: Array) -> bool:
    ends = canvas.clip_line(flat.w, flat.b, box)
    ends = ends[np.argsort(ends[:, 1])]
    return labeller.along(ends, flat.equation, _NEAR_ENDS, color=flat.style["color"])


def arrow(labeller: Labeller, ends: Array, heads: str, colour: str, **style: Any) -> None:
    labeller.avoid(ends)
    if ends.shape[1] == 3:
        labeller.ax.plot(*ends.T, color=colour, linewidth=1.2, marker=".")
        return
    look: dict[str, Any] = {
        "shrinkA": 0,
        "shrinkB": 0,
        "mutation_scale": 11,
        "linewidth": 1.2,
        "zorder": 5,
    } | style
    labeller.ax.add_artist(
        FancyArrowPatch(ends[0], ends[1], arrowstyle=heads, color=colour, **look)
    )


def draw_flat(ax: Any, solution: ExactSolution, chart: Chart, audit: Audit | None) -> None:
    flats = flats_of(solution, chart)
    own = [audited_flat(audit, chart)] if audit else []
    box = set_stage(ax, chart, flats + own)
    draw_rows(ax, solution, chart.points)
    labeller = labeller_for(ax, chart, flats + own, box)
    measures = []
    if flats:
        ends = _clear_crossing(flats, chart, box)
        measures.append((ends, f"width {notation.root(4 / solution.norm_squared)}", canvas.INK))
    if audit and audit.margin_squared and not audit.optimal and len(chart.names) == 2:
        # Each margin as the distance that it is, from different rows if that can be done.
        nearest = chart.points[audit.support[0]]
        size = notation.root(audit.margin_squared)
        measures.append((np.array([nearest, own[0].foot(nearest)]), size, canvas.GREEN))
        if rows := sorted(solution.on_margin, key=audit.support[0].__eq__):
            ends = np.array([chart.points[rows[0]], flats[0].foot(chart.points[rows[0]])])
            measures.append((ends, notation.root(1 / solution.norm_squared), canvas.INK))
    for ends, _, colour in measures:
        from_row = (chart.points == ends[0]).all(axis=1).any()
        arrow(labeller, ends, "<->", colour, zorder=3, shrinkA=4 * from_row)
        labeller.keep_clear(ends)
    # In three dimensions, a label in the middle would hide the planes.
    for ends, text, colour in measures if ax.name != "3d" else ():
        labeller.measure(ends, text, color=colour)
    labeller.name_rows(chart.points, row_labels(solution))
    if flats:
        margin = f"margin {notation.length(1 / solution.norm_squared)}"
        key_flat(labeller, flats[0], box, margin)
        labelled = [label_flat(labeller, flat, box) for flat in flats[1:]]
        details = [] if all(labelled) else [short_equation(solution.equation("±1"), "±1")]
        details.append(f"width {notation.length(4 / solution.norm_squared)}")
        canvas.key(ax, _entry(flats[1].name, details), **canvas.MARGIN)
    else:
        canvas.note(ax, "w = 0, so there is no boundary")
    if audit:
        key_flat(labeller, own[0], box, audit_remark(audit))
    canvas.legend(ax)


def key_flat(labeller: Labeller, flat: Flat, box: Array, remark: str) -> None:
    """The equation goes on the line if there is room, and in the legend if there is not."""
    details = [remark] if label_flat(labeller, flat, box) else [flat.equation, remark]
    canvas.key(labeller.ax, _entry(flat.name, details), **flat.style)


def audit_remark(audit: Audit) -> str:
    if audit.optimal:
        return "optimal"
    if audit.margin_squared is None:
        return "does not separate"
    return f"margin {notation.length(audit.margin_squared)}"


def _entry(name: str, details: list[str]) -> str:
    return f"{name}: " + ",\n".join(details) if details else name


def _clear_crossing(flats: Sequence[Flat], chart: Chart, box: Array) -> Array:
    """A segment across the margin that is in view, and as far as can be from the points."""
    corners = canvas.clip_line(flats[0].w, flats[0].b, box)
    if not len(corners):
        corners = flats[0].foot(box.mean(axis=0))[None]
    shares = np.linspace(0.15, 0.85, 15)[:, None]
    centres = corners[0] + shares * (corners[len(corners) // 2] - corners[0])
    points, size = chart.points[canvas.sample(len(chart.points))], np.ptp(box, axis=0).max()

    def merit(ends: Array) -> float:
        samples = np.linspace(ends[0], ends[1], 9)
        clearance = np.linalg.norm(samples[:, None] - points, axis=2).min()
        overhang = np.maximum(box[0] - ends, ends - box[1]).max() + 0.02 * size
        off_centre = np.linalg.norm(ends.mean(axis=0) - box.mean(axis=0))
        return min(clearance, 0.16 * size) - 10 * max(overhang, 0) - 0.1 * off_centre

    return max((np.array([flats[2].foot(c), flats[1].foot(c)]) for c in centres), key=merit)


def _side_view(w: Array | None) -> tuple[float, float]:
    """An elevation and azimuth from which the plane is nearly edge on, so that the gap shows."""
    if w is None:
        return 22, -60

    def fault(angles: tuple[float, float]) -> float:
        elevation, azimuth = np.radians(angles)
        eye = np.append(
            np.cos(elevation) * np.array([np.cos(azimuth), np.sin(azimuth)]), np.sin(elevation)
        )
        return abs(abs(eye @ w) / np.linalg.norm(w) - 0.14) + 0.002 * abs(angles[0] - 18)

    # Azimuths near a multiple of 90° squeeze one axis's tick labels together.
    azimuths = [quarter + turn for quarter in (-90, 0, 90, 180) for turn in range(25, 66, 5)]
    return min(((e, a) for e in range(10, 41, 4) for a in azimuths), key=fault)
