"""A search's scores, as a heat map over C and gamma, or as a curve over C alone."""

from numbers import Real
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle

from widemargin.core.arrays import Array
from widemargin.present.figures import canvas

# With more columns than this, a cell has no room for its score.
_MOST_LABELLED = 12
_MOST_TICKS = 14
# Hopeless cells would take up the whole range of colours, so it starts at this quantile.
_DARKEST = 0.25


def draw_search(ax: Any, search: Any) -> None:
    """From anything with `GridSearchCV`'s attributes whose grid is over C, and perhaps gamma."""
    results = search.cv_results_
    named = search.refit if isinstance(search.refit, str) else "score"
    means = [key for key in results if key.startswith("mean_test_")]
    key = f"mean_test_{named}" if f"mean_test_{named}" in means else means[0]
    name = key.removeprefix("mean_test_")
    if name == "score" and search.scoring is None:
        name = "accuracy" if search.__sklearn_tags__().estimator_type == "classifier" else "R²"
    elif name == "score" and isinstance(search.scoring, str):
        name = search.scoring
    Cs, gammas = results["param_C"], results.get("param_gamma")
    draw_scores(ax, Cs, gammas, results[key], search.best_index_, name)


def draw_scores(ax: Any, Cs: Any, gammas: Any, scores: Any, best: int, name: str) -> None:
    """Each array has an entry for each scored cell. A higher score is better."""
    Cs, scores = np.asarray(Cs, float), np.asarray(scores, float)
    title = f"Cross-validated {canvas.short(name, 40)}: {scores[best]:.4g} at C = {Cs[best]:.4g}"
    # A `GridSearchCV` may have gammas such as "scale", and cells with none.
    gammas = None if gammas is None else np.ma.asarray(gammas, object).tolist()
    if gammas and gammas[best] is not None:
        title += f", gamma = {_written(gammas[best], 4)}"
    if gammas is None or len(set(gammas)) == 1:
        _draw_curve(ax, Cs, scores, best)
        ax.set_ylabel(canvas.short(name, 40), **canvas.LITERAL)
    else:
        _draw_cells(ax, Cs, gammas, scores, best)
    ax.set_title(title, fontsize=canvas.FONT_SIZE, **canvas.LITERAL)
    ax.set_xlabel("C")


def _draw_curve(ax: Any, Cs: Array, scores: Array, best: int) -> None:
    order = Cs.argsort()
    ax.semilogx(Cs[order], scores[order], "o-", color=canvas.COLOURS[1], markersize=4)
    ax.plot(Cs[best], scores[best], "o", markersize=12, fillstyle="none", color=canvas.INK)
    ax.grid(color="#dddddd")


def _written(value: Any, digits: int = 3) -> str:
    if value is None or isinstance(value, str):
        return canvas.short(value or "none")
    return f"{value:.{5 if 1e3 <= value < 1e5 else digits}g}"


def _draw_cells(ax: Any, Cs: Array, gammas: list[Any], scores: Array, best: int) -> None:
    across, columns = np.unique(Cs, return_inverse=True)
    up = sorted(set(gammas), key=lambda g: (0, g) if isinstance(g, Real) else (1, str(g)))
    rows = np.array([up.index(gamma) for gamma in gammas])
    grid, finite = np.full((len(up), len(across)), np.nan), scores[np.isfinite(scores)]
    # Where other parameters were searched too, a cell shows its best score.
    np.fmax.at(grid, (rows, columns), scores)
    low = np.quantile(finite, _DARKEST)
    shades = Normalize(low if low < finite.max() else finite.min() - 1e-3, finite.max())
    colours = colormaps["viridis"].with_extremes(bad="#f3f3f3")
    edges = np.arange(len(across) + 1) - 0.5, np.arange(len(up) + 1) - 0.5
    mesh = ax.pcolormesh(*edges, grid, cmap=colours, norm=shades, edgecolor="white", linewidth=0.5)
    bar = ax.figure.colorbar(mesh, ax=ax, extend="min" if low > finite.min() else "neither")
    if np.isnan(grid).any():
        bar.set_label("grey cells were not scored", color=canvas.GREY, fontsize=8)
    for (row, column), score in np.ndenumerate(grid):
        if len(across) <= _MOST_LABELLED and np.isfinite(score):
            ink = "black" if shades(score) > 0.6 else "white"
            text = f"{score:.3f}".replace("0.", ".") if abs(score) < 1 else f"{score:.3g}"
            ax.text(column, row, text, ha="center", va="center", fontsize=6.5, color=ink)
    corner = columns[best] - 0.5, rows[best] - 0.5
    outline = Rectangle(corner, 1, 1, fill=False, edgecolor=canvas.COLOURS[0], linewidth=2.5)
    ax.add_patch(outline).set_clip_on(False)
    for axis, values, turn in ((ax.xaxis, across, 45), (ax.yaxis, up, 0)):
        shown = np.arange(0, len(values), -(-len(values) // _MOST_TICKS))
        names = [_written(values[k]) for k in shown]
        axis.set_ticks(shown, names, rotation=turn, fontsize=8)
    ax.set_ylabel("gamma")
    ax.spines[:].set_visible(False)
