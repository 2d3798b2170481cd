"""Classes that cannot be separated: their convex hulls, and a point in both."""

from typing import Any

import numpy as np

from widemargin.core.arrays import Array
from widemargin.exact.audit import Audit
from widemargin.exact.solution import Overlap
from widemargin.present.explanation.figures import flat
from widemargin.present.explanation.figures.chart import Chart, draw_rows, row_labels, short_formula
from widemargin.present.figures import canvas


def draw_hulls(ax: Any, overlap: Overlap, chart: Chart, audit: Audit | None) -> None:
    problem, point = overlap.problem, chart.place([overlap.point])
    y = np.array(problem.y)
    if problem.fit_intercept:
        groups = [(chart.points, y < 0, "--"), (chart.points, y > 0, "-")]
        name = "in both hulls"
    else:
        groups, name = [(chart.points * y[:, None], y != 0, "-")], "in the hull of y × point"
    own = [flat.audited_flat(audit, chart)] if audit else []
    box = flat.set_stage(ax, chart, own, [point, groups[0][0]])
    draw_rows(ax, overlap, chart.points)
    labeller = flat.labeller_for(ax, chart, own, box)
    for k, (points, members, dashes) in enumerate(groups):
        style = {
            "color": canvas.COLOURS[k] if len(groups) > 1 else canvas.GREY,
            "linestyle": dashes,
        }
        if len(chart.names) == 3:
            # A whole hull would hide the inside, so join only the rows that make the point.
            corners = points[[i for i in overlap.weights if members[i]]]
            outline = np.array([end for a in corners for b in corners for end in (a, b)])
        else:
            outline = _outline(points[members])
            if len(chart.names) == 1:
                outline[:, 1] = (k - 0.5) * 0.06 * np.ptp(box[:, 0])
                style |= {"marker": "|"}
            ax.fill(*outline.T, facecolor=style["color"], alpha=0.12)
        ax.plot(*outline.T, linewidth=1.3, **style)
        labeller.avoid(outline)
    written = short_formula(problem.space.written(overlap.point), "this point")
    canvas.scatter(ax, point, marker="*", s=170, color=canvas.INK, label=f"{written} is {name}")
    labeller.keep_clear(point)
    labeller.name_rows(chart.points, row_labels(overlap))
    if audit:
        flat.key_flat(labeller, own[0], box, flat.audit_remark(audit))
    canvas.legend(ax)


def _outline(points: Array) -> Array:
    """A closed path round the hull. Qhull wants four points, and joggles any that are in line."""
    points = np.unique(points, axis=0)
    if len(points) > 3:
        from scipy.spatial import ConvexHull

        points = points[ConvexHull(points - points[0], qhull_options="QJ").vertices]
    return np.vstack([points, points[0]])
