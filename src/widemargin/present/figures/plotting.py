"""`plot`: choosing the figure for a subject, and saving it."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, get_args

from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from widemargin.core.errors import InputError
from widemargin.exact.audit import Audit
from widemargin.exact.solution import ExactSolution, Overlap
from widemargin.files.output import write_whole
from widemargin.present.explanation import Explanation, explain
from widemargin.present.figures.chart import chart_of
from widemargin.present.figures.curved import draw_curved
from widemargin.present.figures.fitted import draw_fitted
from widemargin.present.figures.flat import draw_flat
from widemargin.present.figures.heat_map import draw_search
from widemargin.present.figures.hulls import draw_hulls
from widemargin.present.figures.working import draw_working
from widemargin.present.formats.document import Subject, View

# With the metadata that each would otherwise stamp with the time.
FORMATS: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
# In inches, for each panel. The lower part is for the legend.
PANEL_SIZE = (5.9, 6.0)


class Panel(NamedTuple):
    draw: Callable[[Any], None]
    three_d: bool = False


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
        panels = _panels(subject.subject if isinstance(subject, Explanation) else subject, view)
    if ax is None:
        ax = _draw(panels, _new_figure(len(panels), in_pyplot=path is None))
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
        write_whole(path, _encoded(ax.figure.figure, kind))
    return ax


def figure_bytes(subject: Subject, kind: str, view: View) -> bytes:
    panels = _panels(subject, view)
    figure = _new_figure(len(panels), in_pyplot=False)
    _draw(panels, figure)
    return _encoded(figure, kind)


def format_of(path: str | Path) -> str:
    if (kind := Path(path).suffix.lower().lstrip(".")) not in FORMATS:
        raise InputError(f"cannot write {path}: a figure's name must end in .png, .svg or .pdf")
    return kind


def _panels(subject: Subject, view: View) -> list[Panel]:
    if view not in get_args(View):
        raise InputError(f"view is {view!r}, but must be one of {', '.join(get_args(View))}")
    audit, result = (subject, subject.best) if isinstance(subject, Audit) else (None, subject)
    chart = chart_of(result, 2 if view == "working" else 3, audit.w if audit else None)
    three_d = len(chart.names) == 3
    if not isinstance(result, ExactSolution):
        if view == "working":
            raise InputError("the classes are not separable, so there is no width to show")
        return [Panel(partial(draw_hulls, overlap=result, chart=chart, audit=audit), three_d)]
    if view == "working":
        return [Panel(partial(draw_working, solution=result, chart=chart))]
    flat = Panel(partial(draw_flat, solution=result, chart=chart, audit=audit), three_d)
    if result.problem.space.kind == "linear" or len(result.problem.variables) > 2:
        return [flat]
    curved = Panel(partial(draw_curved, solution=result))
    return {"auto": [curved, flat], "data": [curved], "features": [flat]}[view]


def _new_figure(count: int, in_pyplot: bool) -> Figure:
    size = (PANEL_SIZE[0] * count, PANEL_SIZE[1])
    if in_pyplot:
        from matplotlib import pyplot

        return pyplot.figure(figsize=size, layout="none")
    figure = Figure(size)
    figure.set_layout_engine("none")
    FigureCanvasAgg(figure)
    return figure


def _draw(panels: list[Panel], figure: Figure) -> Any:
    # A fixed layout, because labels are placed in pixels and must not be moved afterwards.
    for k, panel in enumerate(panels):
        place = ((k + 0.12) / len(panels), 0.26, 0.82 / len(panels), 0.71)
        # 3-D axes take their grid's colour only from the settings.
        with rc_context({"grid.color": "#dddddd"}):
            ax = figure.add_axes(place, projection="3d" if panel.three_d else None)
        panel.draw(ax)
    return figure.axes[0]


def _suited(ax: Any, three_d: bool) -> Any:
    if (ax.name == "3d") == three_d:
        return ax
    figure, cell, place = ax.figure, ax.get_subplotspec(), ax.get_position()
    ax.remove()
    projection = "3d" if three_d else None
    if cell is None:
        return figure.add_axes(place, projection=projection)
    return figure.add_subplot(cell, projection=projection)


def _encoded(figure: Figure, kind: str) -> bytes:
    stream = io.BytesIO()
    # The tight box of 3-D axes leaves out their axis names.
    solid: list[Any] = [ax for ax in figure.axes if ax.name == "3d"]
    names = [axis.label for ax in solid for axis in (ax.xaxis, ax.yaxis, ax.zaxis)]
    with rc_context({"svg.hashsalt": "widemargin"}):
        figure.savefig(
            stream,
            format=kind,
            dpi=150,
            bbox_inches="tight",
            bbox_extra_artists=[*figure.get_default_bbox_extra_artists(), *names],
            metadata=FORMATS[kind],
        )
    return stream.getvalue()
