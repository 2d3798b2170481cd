"""`plot`: the figure of an exact answer, a fitted model or a search."""

from pathlib import Path
from typing import Any

from widemargin.core.errors import InputError
from widemargin.exact.solution import Overlap
from widemargin.files.output import write_whole
from widemargin.present.explanation import Explanation, explain
from widemargin.present.explanation.figures.panels import panels_of
from widemargin.present.explanation.formats.document import View
from widemargin.present.figures.fitted import draw_fitted
from widemargin.present.figures.heat_map import draw_search
from widemargin.present.figures.sheet import Panel, draw_panels, encoded, format_of


def plot(
    subject: Any,
    X: Any = None,
    y: Any = None,
    *,
    ax: Any = None,
    path: str | Path | None = None,
    view: View = "auto",
    **options: Any,
) -> Any:
    """Draw an exact answer or a fitted model, and return the Matplotlib axes.

    Parameters
    ----------
    subject
        A result of `solve_exact`, `audit` or `explain`, or a fitted estimator with its rows as `X`
        and `y`. `plot(X, y, **options)` draws `explain(X, y, **options)`. A fitted search with no
        rows gives the heat map of its scores.
    ax
        Where to draw. A view in three dimensions replaces flat axes with 3-D ones in their place.
    path
        A .png, .svg or .pdf file to write. Without it, and without `ax`, pyplot holds the figure.
    view
        "data" is the rows' own space, "features" is that of a kernel or map, and "working" shows
        why the width is 2/|w|. "auto" is "data", with "features" beside it if there is room.
    """
    kind = None if path is None else format_of(path)
    if X is None and "param_C" in getattr(subject, "cv_results_", ()):
        panels = [Panel(lambda axes: draw_search(axes, subject))]
    elif hasattr(subject, "predict"):
        if options or view not in ("auto", "data"):
            raise InputError("a fitted model has only the data view, and takes no solver options")
        model = getattr(subject, "best_estimator_", subject)
        panels = [Panel(lambda axes: draw_fitted(axes, model, X, y))]
    else:
        if not isinstance(subject, Explanation | Overlap):
            subject = explain(subject, X if y is None else y, **options)
        elif options:
            raise InputError(f"give {next(iter(options))} to explain, before plotting its result")
        panels = panels_of(subject.subject if isinstance(subject, Explanation) else subject, view)
    if ax is None:
        ax = draw_panels(panels, in_pyplot=path is None)
    else:
        ax = _suited(ax, panels[0].three_d)
        panels[0].draw(ax)
        legend = ax.get_legend()
        # With no layout engine, nothing will make room for it below the caller's axes.
        unmanaged = legend and ax.figure.figure.get_layout_engine() is None
        if unmanaged and legend.get_window_extent().y0 < 0:
            legend.set_bbox_to_anchor(None)
            legend.set(loc="best", frame_on=True)
    if path is not None and kind is not None:
        write_whole(path, encoded(ax.figure.figure, kind))
    return ax


def _suited(ax: Any, three_d: bool) -> Any:
    if (ax.name == "3d") == three_d:
        return ax
    figure, cell, place = ax.figure, ax.get_subplotspec(), ax.get_position()
    ax.remove()
    projection = "3d" if three_d else None
    if cell is None:
        return figure.add_axes(place, projection=projection)
    return figure.add_subplot(cell, projection=projection)
