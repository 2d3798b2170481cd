"""A figure of one or more panels, and its bytes as a file."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from widemargin.core.errors import InputError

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


def draw_panels(panels: list[Panel], in_pyplot: bool) -> Any:
    """Draw side by side on a new figure, and return the first axes."""
    figure = _new_figure(len(panels), in_pyplot)
    # A fixed layout, because labels are placed in pixels and must not be moved afterwards.
    for k, panel in enumerate(panels):
        place = ((k + 0.12) / len(panels), 0.26, 0.82 / len(panels), 0.71)
        # 3-D axes take their grid's colour only from the settings.
        with rc_context({"grid.color": "#dddddd"}):
            ax = figure.add_axes(place, projection="3d" if panel.three_d else None)
        panel.draw(ax)
    return figure.axes[0]


def _new_figure(count: int, in_pyplot: bool) -> Figure:
    size = (PANEL_SIZE[0] * count, PANEL_SIZE[1])
    if in_pyplot:
        from matplotlib import pyplot

        return pyplot.figure(figsize=size, layout="none")
    figure = Figure(size)
    figure.set_layout_engine("none")
    FigureCanvasAgg(figure)
    return figure


def format_of(path: str | Path) -> str:
    if (kind := Path(path).suffix.lower().lstrip(".")) not in FORMATS:
        raise InputError(f"cannot write {path}: a figure's name must end in .png, .svg or .pdf")
    return kind


def encoded(figure: Figure, kind: str) -> bytes:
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
