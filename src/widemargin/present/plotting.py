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
    """Draw an exact answer, a fitted model or a search's scores.

    Parameters
    ----------
    subject : ExactSolution, Audit, Explanation, estimator or rows
        A result of `solve_exact`, `audit` or `explain`, or a fitted estimator, pipeline or search.
        A search with no X gives the heat map of its scores. `plot(X, y, **options)` draws
        `explain(X, y, **options)`.
    X : array, data frame or sparse matrix of shape (n_rows, n_columns), optional
        The rows to draw with a fitted model. The default is its support vectors.
    y : array of shape (n_rows,), optional
        Their classes or targets. The default is the model's predictions.
    ax : matplotlib.axes.Axes, optional
        Where to draw. A view in three dimensions replaces flat axes with 3-D ones in their place.
    path : str or Path, optional
        A .png, .svg or .pdf file to write. Without it, and without `ax`, pyplot holds the figure.
    view : {"auto", "data", "features", "working"}, default "auto"
        For an exact answer. "data" is the rows' own space, "features" is that of a kernel or map,
        and "working" shows why the width is `2/|w|`. "auto" is "data", with "features" beside it
        if there is room.
    **options
        Those of `explain`, where `subject` is not yet explained.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, or with two panels the first.

    Examples
    --------
    >>> from widemargin import SVC, plot, solve_exact
    >>> X, y = [(-1, 1), (2, 0)], [-1, 1]
    >>> ax = plot(solve_exact(X, y), path="exact.svg")
    >>> ax = plot(SVC().fit(X, y), X, y, path="fitted.png")
    """
    kind = None if path is None else format_of(path)
    if X is None and "param_C" in getattr(subject, "cv_results_", ()):
        panels = [Panel(lambda axes: draw_search(axes, subject))]
    elif hasattr(subject, "predict"):
        if options or view not in ("auto", "data"):
            raise InputError("a fitted model has only the data view, and takes no solver options")
        panels = [Panel(lambda axes: draw_fitted(axes, subject, X, y))]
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
