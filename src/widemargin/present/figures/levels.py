"""The boundary and margins of any decision function of one or two columns."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from widemargin.core.arrays import Array
from widemargin.present.figures import canvas

# Samples of a function along each side of a figure.
GRID = 150


def on_grid(
    function: Callable[[Array], Array], box: Array, count: int = GRID
) -> tuple[Array, Array, Array]:
    xs, ys = np.meshgrid(*np.linspace(box[0], box[1], count).T)
    return xs, ys, np.reshape(function(np.column_stack([xs.ravel(), ys.ravel()])), xs.shape)


def draw_levels(
    ax: Any, function: Callable[[Array], Array], box: Array, boundary: str, margins: str | None
) -> list[Array]:
    """The curves on which the function is 0 and, unless `margins` is None, ±1."""
    xs, ys, values = on_grid(function, box)
    values, curves = np.ma.masked_invalid(values), []
    ax.contourf(xs, ys, values, [-np.inf, 0, np.inf], colors=canvas.COLOURS[:2], alpha=0.07)
    for levels, name, style in [
        ([0], boundary, canvas.BOUNDARY),
        ([-1, 1], margins, canvas.MARGIN),
    ]:
        if name is None:
            continue
        canvas.key(ax, name, **style)
        if crossed := [level for level in levels if values.min() < level < values.max()]:
            looks = {f"{key}s": [value] for key, value in style.items()}
            contours = ax.contour(xs, ys, values, crossed, zorder=2, **looks)
            curves += [curve for level in contours.allsegs for curve in level]
    return curves


def draw_graph(
    ax: Any, function: Callable[[Array], Array], x: Array, names: Sequence[str], margins: str | None
) -> list[Array]:
    """The function over a number line, with a vertical boundary wherever it changes sign.

    `names` are those of the axis and of the boundary.
    """
    xs = canvas.spaced(x, 8 * GRID, pad=0.18)
    values = function(xs[:, None])
    reach = 1.3 * max(1.5, np.abs(function(x[canvas.sample(len(x)), None])).max())
    box = np.array([[xs[0], -reach], [xs[-1], reach]])
    canvas.frame(ax, box, [names[0], "decision value"], equal=False)
    ax.axhline(0, color=canvas.GREY, linewidth=0.8)
    ax.plot(xs, values, color=canvas.GREEN, linewidth=1.5, linestyle=":", label="decision value")
    curves = [np.column_stack([xs, np.nan_to_num(values)]), box * [1, 0]]
    for levels, name, style in [
        ([0], names[1], canvas.BOUNDARY),
        ([-1, 1], margins, canvas.MARGIN),
    ]:
        if name is None:
            continue
        canvas.key(ax, name, **style)
        for level in levels:
            above = values > level
            for k in np.flatnonzero((above[1:] != above[:-1]) & np.isfinite(np.diff(values))):
                curves.append(box * [0, 1] + [xs[k : k + 2].mean(), 0])
                ax.plot(*curves[-1].T, zorder=2, **style)
    return curves
