"""The look that all figures share. Shape and dash carry every meaning; colour only repeats it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.font_manager import get_font_names
from matplotlib.transforms import offset_copy

from widemargin.core.arrays import Array
from widemargin.present.printable import printable

# Okabe and Ito's palette, which is distinct under the common kinds of colour blindness.
COLOURS = ["#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555"]
MARKERS = "os^DvPX<>*h"
INK, GREY, GREEN = "#1a1a1a", "#555555", "#007a59"
BOUNDARY: dict[str, Any] = {"color": INK, "linewidth": 1.8}
MARGIN: dict[str, Any] = {"color": GREY, "linewidth": 1.2, "linestyle": (0, (5, 3))}
AUDITED: dict[str, Any] = {"color": GREEN, "linewidth": 1.8, "linestyle": (0, (6, 2, 1, 2))}
BAND: dict[str, Any] = {"facecolor": "#000000", "alpha": 0.05, "linewidth": 0, "zorder": 0}
# Matplotlib's own font has every mathematical sign used here, but no East Asian names.
_FALLBACKS = {
    "Noto Sans CJK JP",
    "Arial Unicode MS",
    "Hiragino Sans",
    "Microsoft YaHei",
    "Malgun Gothic",
}
_FONTS = ["DejaVu Sans", *sorted(_FALLBACKS.intersection(get_font_names()))]
# Names are literal text, whatever dollar signs they hold and whatever the user's settings are.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False, "fontfamily": _FONTS}
FONT_SIZE = 10
MAX_NAME_LENGTH = 24
# Past this many points, an even sample is drawn.
MAX_POINTS = 3000


def short(name: object, limit: int = MAX_NAME_LENGTH) -> str:
    text = printable(str(name))
    return text if len(text) <= limit else text[: limit - 1] + "…"


def sample(count: int) -> Array:
    return np.unique(np.linspace(0, count - 1, min(count, MAX_POINTS)).astype(int))


def marker_area(count: int) -> float:
    return float(np.clip(2500 / count, 8, 55))


def draw_classes(ax: Any, points: Array, classes: Array, names: Sequence[str]) -> None:
    """`classes` indexes `names`. Alternate classes are hollow."""
    shown = sample(len(points))
    for k, name in enumerate(names):
        colour = COLOURS[k % len(COLOURS)]
        scatter(
            ax,
            points[shown][classes[shown] == k],
            s=marker_area(len(points)),
            marker=MARKERS[k % len(MARKERS)],
            facecolors=colour if k % 2 or len(names) == 1 else (1, 1, 1, 0.6),
            edgecolors=colour,
            linewidths=1.4 if len(points) < 200 else 0.8,
            label=name,
        )
    if len(shown) < len(points):
        note(ax, f"{len(shown):,} of {len(points):,} rows shown")


def ring(ax: Any, points: Array, ringed: Array) -> None:
    """Ring the drawn points for which `ringed` is true."""
    shown = sample(len(points))
    # A hard margin's few support vectors matter more than the sample that might miss them.
    chosen = points[ringed] if ringed.sum() <= 50 else points[shown][ringed[shown]]
    scatter(
        ax,
        chosen,
        s=4.5 * marker_area(len(points)),
        facecolors="none",
        edgecolors=INK,
        linewidths=1 if len(points) < 200 else 0.4,
        label="support vector",
    )


def scatter(ax: Any, points: Array, **style: Any) -> None:
    depth = {"depthshade": False} if points.shape[1] == 3 else {}
    ax.scatter(*points.T, zorder=4, **depth, **style)


def key(ax: Any, label: str, **style: Any) -> None:
    """A legend entry for something that is not drawn as one line."""
    ax.plot(*[[]] * (3 if ax.name == "3d" else 2), label=label, **style)


def note(ax: Any, text: str) -> None:
    key(ax, text, linestyle="none")


def bounds(points: Array, pad: float = 0.18) -> Array:
    """Rows of low and high that hold the points, in a box that is never very thin."""
    low, high = points.min(axis=0), points.max(axis=0)
    longest = (high - low).max() or 2.0
    half = np.maximum((high - low) / 2, 0.4 * longest) + pad * longest
    return np.array([(low + high) / 2 - half, (low + high) / 2 + half])


def spaced(values: Array, count: int, pad: float) -> Array:
    """Evenly spaced numbers over the values' range and a little more."""
    low, high = bounds(values[:, None], pad)[:, 0]
    return np.linspace(low, high, count)


def frame(ax: Any, box: Array, names: Sequence[str], equal: bool = True) -> None:
    """Set limits and axis names. With one name, it is a number line through height 0."""
    for axis, limits in zip("xyz", box.T, strict=False):
        getattr(ax, f"set_{axis}lim")(*limits)
    for axis, name in zip("xyz", names, strict=False):
        getattr(ax, f"set_{axis}label")(name, fontsize=FONT_SIZE, **LITERAL)
    ax.tick_params(labelsize=FONT_SIZE - 1, colors=GREY)
    ax.locator_params(nbins=4 if ax.name == "3d" else 7, steps=[1, 2, 5, 10])
    if ax.name == "3d":
        ax.set_box_aspect(box[1] - box[0], zoom=0.92)
        ax.zaxis.set_rotate_label(False)
        ax.zaxis.label.set_rotation(90 if len(names[2]) > 4 else 0)
        return
    ax.set_aspect("equal" if equal else "auto")
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(GREY)
    if len(names) == 1:
        ax.yaxis.set_visible(False)
        ax.spines["left"].set_visible(False)
        ax.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    ax.grid(color="#ececec", linewidth=0.6)
    ax.set_axisbelow(True)


def legend(ax: Any) -> None:
    """Below the axes, where it can hide nothing, in as many columns as fit."""
    drop = 16 if ax.name == "3d" else 36
    room = 1.12 * ax.get_position(original=True).width * ax.figure.bbox.width
    for columns in (3, 2, 1):
        drawn = ax.legend(
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            bbox_transform=offset_copy(ax.transAxes, ax.figure.figure, y=-drop, units="points"),
            ncols=columns,
            frameon=False,
            fontsize=FONT_SIZE,
            handlelength=2.6,
            labelspacing=0.7,
        )
        for text in drawn.get_texts():
            text.set(**LITERAL)
        if drawn.get_window_extent().width <= room:
            return


def clip_line(w: Array, b: float, box: Array) -> Array:
    """The corners of w·x + b = 0 within a box of two or three dimensions, in order round it."""
    corners = np.array(np.meshgrid(*box.T, indexing="ij")).reshape(len(w), -1).T
    values = corners @ w + b
    found = [
        corners[i] + (corners[j] - corners[i]) * values[i] / (values[i] - values[j])
        for i in range(len(corners))
        for j in range(i)
        if (i ^ j).bit_count() == 1 and (values[i] < 0) != (values[j] < 0)
    ]
    if len(found) < 3:
        return np.array(found).reshape(-1, len(w))
    centred = np.array(found) - np.mean(found, axis=0)
    flat = centred @ np.linalg.svd(centred)[2][:2].T
    return np.array(found)[np.argsort(np.arctan2(flat[:, 1], flat[:, 0]))]
