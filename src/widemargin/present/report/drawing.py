"""The figures of a fit's report. Each is small enough to read on a phone."""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib import dates, style
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogFormatter, MaxNLocator

from widemargin.core.arrays import Array
from widemargin.files.numerals import is_number
from widemargin.present.figures import canvas

# In inches, without the labels and the legend.
_SIZE = (3.9, 3.1)
# The browser sets the text, since it has fonts for every script.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "widemargin", "text.parse_math": False}
_WRONG, _RIGHT, _NEAR = canvas.COLOURS[0], canvas.COLOURS[1], "#9ccbe8"
_BINS = 40
# About how many letters fit across a figure.
_LEGEND_LETTERS = 54


def svg(draw: Callable[[Any], None]) -> bytes:
    with style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does")
        figure = Figure(_SIZE)
        ax = figure.add_axes((0, 0, 1, 1))
        draw(ax)
        _legend(ax)
        if ax.get_xscale() == "log":
            # Its usual labels are formulas, which are turned off here.
            ax.xaxis.set_major_formatter("{x:g}")
            ax.xaxis.set_minor_formatter(LogFormatter())
        for text in figure.findobj(Text):
            text.set_fontfamily("sans-serif")
        stream = io.BytesIO()
        figure.savefig(stream, format="svg", bbox_inches="tight", metadata={"Date": None})
    return stream.getvalue()


def _legend(ax: Any) -> None:
    """In even rows below the axes. Its width is estimated, as the browser chooses the font."""
    if not (labels := ax.get_legend_handles_labels()[1]):
        return
    most = max(1, _LEGEND_LETTERS // (max(map(len, labels)) + 5))
    rows = -(-len(labels) // most)
    legend = ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.46, -0.15),
        ncols=-(-len(labels) // rows),
        frameon=False,
        columnspacing=1.2,
        handletextpad=0.4,
    )
    for handle in legend.legend_handles:
        if isinstance(handle, PathCollection):
            handle.set_sizes([45])


def frame(ax: Any, limits: Sequence[Sequence[float]], names: Sequence[str]) -> None:
    canvas.frame(ax, np.array(limits).T, [canvas.short(name, 36) for name in names], equal=False)
    ax.locator_params(nbins=5)
    for axis, (low, high) in zip((ax.xaxis, ax.yaxis), limits, strict=True):
        if 1e4 <= max(abs(low), abs(high)) < 1e7 and high - low > 10:
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))


def mark(axis: Any, levels: list[str] | None, is_date: bool) -> None:
    """Ticks for categories or dates."""
    if levels:
        room = 14 if axis.axis_name == "y" else max(5, 48 // len(levels))
        axis.set_ticks(range(len(levels)), [canvas.short(level, room) for level in levels])
        axis.grid(visible=False)
    elif is_date:
        locator = dates.AutoDateLocator(minticks=2, maxticks=6)
        axis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))


def draw_rows(ax: Any, points: Array, classes: Array, labels: dict[int, str]) -> None:
    """The rarest class is drawn last. A label that starts with _ would drop out of the legend."""
    for turn, (c, label) in enumerate(labels.items()):
        own, colour = points[classes == c], canvas.COLOURS[turn % len(canvas.COLOURS)]
        ax.scatter(
            *own.T,
            s=float(np.clip(6000 / len(points), 13, 40)),
            marker=canvas.MARKERS[turn],
            color=colour,
            edgecolors="white",
            linewidths=0.3,
            alpha=0.85,
            zorder=4 - len(own) / len(points),
            label=("class " if is_number(label) else " ") + canvas.short(label),
        )


def draw_regions(ax: Any, xs: Array, ys: Array, strengths: Array) -> None:
    """`strengths` is (len(ys), len(xs), n_classes), and the greatest wins."""
    runner_up, greatest = np.moveaxis(np.sort(strengths)[..., -2:], -1, 0)
    for c, own in enumerate(np.moveaxis(strengths, -1, 0)):
        lead = own - np.where(own == greatest, runner_up, greatest)
        if lead.max() > 0:
            colour = canvas.COLOURS[c % len(canvas.COLOURS)]
            ax.contourf(xs, ys, lead, [0, np.inf], colors=[colour], alpha=0.13, zorder=1)
        if lead.min() < 0 < lead.max():
            ax.contour(xs, ys, lead, [0], colors=[canvas.INK], linewidths=1.3, zorder=5)
    canvas.key(ax, "boundary", color=canvas.INK, linewidth=1.3)
    ax.grid(visible=False)


def draw_margin_curves(ax: Any, xs: Array, ys: Array, values: Array) -> None:
    if crossed := [level for level in (-1, 1) if values.min() < level < values.max()]:
        looks = {f"{key}s": [value] for key, value in canvas.MARGIN.items()}
        ax.contour(xs, ys, values, crossed, zorder=5, **looks)
        canvas.key(ax, "margin", **canvas.MARGIN)


def draw_tube(ax: Any, xs: Array, centre: Array, epsilon: float, label: str) -> None:
    ax.plot(xs, centre, label=label, zorder=5, **canvas.BOUNDARY)
    if epsilon:
        ax.plot(xs, centre + epsilon, label="margin", zorder=5, **canvas.MARGIN)
        ax.plot(xs, centre - epsilon, zorder=5, **canvas.MARGIN)


def draw_dots(ax: Any, points: Array) -> None:
    area = float(np.clip(4000 / len(points), 9, 36))
    ax.scatter(*points.T, s=area, color=_RIGHT, alpha=0.5, linewidths=0, zorder=3, label="row")


def draw_lines(ax: Any, zero: str, margins: Sequence[float]) -> None:
    ax.axvline(0, label=zero, zorder=5, **canvas.BOUNDARY)
    for turn, level in enumerate(margins):
        ax.axvline(level, label=None if turn else "margin", zorder=5, **canvas.MARGIN)


def draw_histogram(
    ax: Any, values: Array, name: str, zero: str, margins: Sequence[float], signed: bool
) -> None:
    """With `signed`, left of zero is the wrong side. The end bars hold all that is beyond them."""
    low, high = np.quantile(values, [0.002, 0.998] if len(values) > 500 else [0, 1])
    low, high = min([low, 0, *margins]), max([high, 0, *margins])
    width = (high - low) / np.clip(2 * len(values) ** 0.5, 10, _BINS) or 1.0
    if signed and margins and width < 1:
        # No bar then straddles the margin.
        width = 1 / np.round(1 / width)
    edges = width * np.arange(np.floor(low / width), np.floor(high / width) + 2)
    counts = np.histogram(np.clip(values, low, high), edges)[0]
    middles = edges[:-1] + width / 2
    zones = np.searchsorted([0, max(margins, default=0)], middles) if signed else 2
    for zone, colour in enumerate([_WRONG, _NEAR, _RIGHT]):
        ax.stairs(np.where(zones == zone, counts, 0), edges, fill=True, color=colour, linewidth=0)
    draw_lines(ax, zero, margins)
    frame(ax, [(edges[0] - width, edges[-1] + width), (0, 1.05 * counts.max())], [name, "rows"])
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))


def draw_confusion(ax: Any, shares: Array) -> None:
    """For more classes than a table can show."""
    image = ax.imshow(100 * shares, cmap="Blues", vmin=0, vmax=100, interpolation="none")
    ax.figure.colorbar(image, ax=ax, label="% of the true class's rows").outline.set_visible(False)
    ax.set(xticks=[], yticks=[], xlabel="predicted class, in order", ylabel="true class, in order")
    ax.spines[:].set_color(canvas.GREY)
