"""Each figure of the report, with the words that say how to read it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.core.arrays import Array
from widemargin.files.text import counted
from widemargin.model.outputs import Outputs
from widemargin.present.figures import canvas
from widemargin.present.pages import svg_address
from widemargin.present.report import drawing
from widemargin.present.report.probe import Probe
from widemargin.present.report.views import MOST_POINTS, Axis, SideView, Slice
from widemargin.present.report.wording import amount, named, percent


@dataclass(frozen=True)
class Picture:
    address: str
    # For those who cannot see it.
    summary: str
    paragraphs: list[str]
    # What each part of the figure holds, and its share of the rows.
    shares: dict[str, float]


def picture(
    draw: Callable[[Any], None], summary: str, *texts: str, shares: dict[str, float] | None = None
) -> Picture:
    """Empty texts are left out."""
    return Picture(svg_address(drawing.svg(draw)), summary, [*filter(None, texts)], shares or {})


def residuals_picture(probe: Probe) -> Picture:
    truth, predicted, which = _predictions(probe)
    shown = probe.random.permutation(len(truth))[:MOST_POINTS]
    points = np.column_stack([predicted, truth])[shown]
    limits = Axis("", points.ravel()).limits

    def draw(ax: Any) -> None:
        drawing.draw_dots(ax, points)
        drawing.draw_tube(ax, np.array(limits), np.array(limits), 0, "exactly right")
        drawing.frame(ax, [limits, limits], ["predicted", "true"])

    total = len(truth) if probe.record.held_out else probe.record.X.shape[0]
    half, most = np.quantile(np.abs(truth - predicted), [0.5, 0.9])
    return picture(
        draw,
        "The true values against the predicted ones",
        f"Each dot is a {which} row. Its height above or below the line is the model's error, or "
        "residual. A bend or a funnel in the dots means that some range is predicted less well.",
        f"Half of the predictions are within {amount(half)} of the truth, and nine in ten are "
        f"within {amount(most)}.",
        _left_out(points, [limits, limits], total),
    )


def margins_picture(probe: Probe) -> Picture:
    if probe.record.task == "regression":
        return _errors_picture(probe)
    margins, which = _margins(probe)
    if probe.record.task == "one-class":
        levels, shares = [], {"Outliers": margins < 0, "Inliers": margins >= 0}
        text = (
            f"Each {which} row gets a score for how well it fits in with the rest. Rows that score "
            "below zero are outliers, and the further to the left, the more unusual they are."
        )
    else:
        levels, shares = [1.0], {"On the wrong side": margins < 0}
        shares["On the right side, but inside the margin"] = (margins >= 0) & (margins < 1)
        shares["Clear of the margin"] = margins >= 1
        text = (
            "The model keeps a safety strip, the margin, along its boundary. This shows how far "
            f"each {which} row is on its own class's side: 0 is on the boundary, and 1 is at the "
            "edge of the margin. Rows near 0 are close calls."
        ) + " A row counts at its class's nearest boundary." * (len(probe.labels) > 2)
        if len(probe.labels) > 2:
            text += " It can be on the wrong side of that one, and still be predicted rightly."
    name = "signed margin" if levels else "score"
    return picture(
        lambda ax: drawing.draw_histogram(ax, margins, name, "boundary", levels, signed=True),
        f"A histogram of each row's {name}",
        text,
        shares={zone: float(rows.mean()) for zone, rows in shares.items()},
    )


def _errors_picture(probe: Probe) -> Picture:
    truth, predicted, which = _predictions(probe)
    errors, epsilon = truth - predicted, probe.model.formulation.epsilon
    levels = [-epsilon, epsilon] if epsilon else []
    zones = {
        "Predicted too high": errors < -epsilon,
        "Within the margin" if epsilon else "Exactly right": np.abs(errors) <= epsilon,
        "Predicted too low": errors > epsilon,
    }
    return picture(
        lambda ax: drawing.draw_histogram(
            ax, errors, "true − predicted", "no error", levels, False
        ),
        "A histogram of the errors",
        f"These are the errors on the {which} rows. A narrow heap around zero is best.",
        f"In training, the model ignored any error under {amount(epsilon)}. That is its margin."
        * bool(epsilon),
        shares={zone: float(rows.mean()) for zone, rows in zones.items()},
    )


def _predictions(probe: Probe) -> tuple[Array, Array, str]:
    """A regression's truth and predictions, and which rows they are of."""
    y, held_out = probe.record.y, probe.record.held_out
    assert y is not None
    if held_out:
        return y[held_out.rows], held_out.predictions, "held-out"
    rows = probe.some_rows(MOST_POINTS)
    return y[rows], probe.values(probe.rows(rows))[:, 0], "training"


def _margins(probe: Probe) -> tuple[Array, str]:
    record = probe.record
    if record.held_out and record.held_out.margins is not None:
        margins = record.held_out.margins
        return margins[np.isfinite(margins)], "held-out"
    rows = probe.some_rows(MOST_POINTS)
    classes = np.ones(len(rows), int) if record.y is None else record.y[rows]
    return Outputs(probe.model).strengths_and_margins(probe.rows(rows), classes)[1], "training"


def view_picture(probe: Probe, view: Slice | SideView) -> Picture:
    if isinstance(view, SideView):
        return _side_picture(probe, view)
    return _slice_picture(probe, view) if probe.labels else _curve_picture(probe, view)


def _slice_picture(probe: Probe, view: Slice) -> Picture:
    axes, grids, values = view.axes, view.grids, view.values
    if len(axes) == 1:
        axes = [*axes, Axis("", np.zeros(len(view.answers)), [""])]
        grids, values = [*grids, axes[1].grid(2)], np.tile(values, (2, 1))
    points, shape = _spread_out(probe, axes), (len(grids[1]), len(grids[0]), -1)

    def draw(ax: Any) -> None:
        drawing.draw_rows(ax, points, view.answers, dict(enumerate(probe.labels)))
        _frame(ax, axes)
        drawing.draw_regions(ax, grids[0], grids[1], probe.strengths(values).reshape(shape))
        is_smooth = not all(axis.levels for axis in axes)
        if is_smooth and probe.record.task == "classification" and len(probe.labels) == 2:
            drawing.draw_margin_curves(ax, grids[0], grids[1], values.reshape(shape)[..., 0])

    shown = " and ".join(named(axis.name) for axis in view.axes)
    honesty = "The model uses no other columns, so this is the whole picture."
    if view.hidden:
        honesty = (
            f"This is only a slice. The model also uses {counted(view.hidden, 'other column')}, "
            "held here at what is usual for each spot. A row's own values differ from those, so "
            "its side here may not be its real one. The slice gives the same answer "
            f"as the whole model for {percent(view.agreement, 0)} of the rows drawn."
        )
    return picture(
        draw,
        f"The boundary, by {shown}",
        f"Each mark is a training row, placed by {shown}. The tint behind it is what the model "
        "predicts at that spot.",
        honesty,
        _left_out(points, [axis.limits for axis in axes], probe.record.X.shape[0]),
        "Within a band, marks are scattered at random so that they can be told apart."
        * any(axis.levels is not None for axis in axes),
    )


def _curve_picture(probe: Probe, view: Slice) -> Picture:
    axes = [view.axes[0], Axis(probe.record.target or "target", view.answers)]
    points, epsilon = _spread_out(probe, axes), probe.model.formulation.epsilon

    def draw(ax: Any) -> None:
        drawing.draw_dots(ax, points)
        drawing.draw_tube(ax, view.grids[0], view.values[:, 0], epsilon, "prediction")
        _frame(ax, axes)

    return picture(
        draw,
        f"The prediction, against {named(axes[0].name)}",
        "A model that predicts a number has a curve in place of a boundary. Each dot is a training "
        f"row, and the line shows how the prediction changes with {named(axes[0].name)}.",
        f"This is only a slice. The model also uses {counted(view.hidden, 'other column')}, and "
        "the line is an average over what is usual for them at each spot. A dot's distance from "
        "the line is therefore not that row's error."
        if view.hidden
        else "The model uses no other columns, so this is the whole picture.",
        _left_out(points, [axis.limits for axis in axes], probe.record.X.shape[0]),
    )


def _side_picture(probe: Probe, view: SideView) -> Picture:
    record, labels = probe.record, {c: probe.labels[c] for c in view.pair}
    has_margin = record.task == "classification" and (probe.in_pairs or len(probe.labels) == 2)
    levels = [-1.0, 1.0] if has_margin else []
    points = np.column_stack([axis.places for axis in view.axes])
    ends = np.array([*view.axes[0].limits, 0, *levels])
    limits = [Axis("", np.array([ends.min(), ends.max()])).limits, view.axes[1].limits]

    def draw(ax: Any) -> None:
        drawing.draw_rows(ax, points, view.answers, labels)
        drawing.frame(ax, limits, [axis.name for axis in view.axes])
        drawing.draw_lines(ax, "boundary", levels)
        for side, colour in zip(limits[0], canvas.COLOURS, strict=False):
            ax.axvspan(0, side, color=colour, alpha=0.1, linewidth=0)
        ax.set_yticks([])

    left, right = map(named, labels.values())
    size = counted(len(probe.bounds) - 1, "column")
    size += f" and {len(probe.labels):,} classes" * (len(probe.labels) > 2)
    total = record.X.shape[0] if record.y is None else int(np.isin(record.y, view.pair).sum())
    return picture(
        draw,
        f"The boundary between {left} and {right}, seen from its edge",
        f"No flat map would be fair to this model, with its {size}. So here is "
        + ("its boundary" if len(probe.labels) == 2 else "the boundary of one pair of classes")
        + ", straightened out and seen from its edge."
        + " No other pair is mixed up more often."
        * (len(probe.labels) > 2 and bool(record.held_out)),
        f"Each mark is a training row. The model prefers {left} on the left and {right} on the "
        "right, and a row's side is exact. Its height only spreads the rows out. Training rows "
        "look tidier than new ones will.",
        "This model predicts by its probabilities, which may tip a row near the line the other way."
        * (getattr(probe.model, "calibration", None) is not None),
        _left_out(points, limits, total),
    )


def _spread_out(probe: Probe, axes: list[Axis]) -> Array:
    noise = probe.random.uniform(-0.36, 0.36, (len(axes), len(axes[0].places)))
    return np.column_stack(
        [axis.places + own * bool(axis.levels) for axis, own in zip(axes, noise, strict=True)]
    )


def _frame(ax: Any, axes: list[Axis]) -> None:
    drawing.frame(ax, [axis.limits for axis in axes], [axis.name for axis in axes])
    for drawn, axis in zip((ax.xaxis, ax.yaxis), axes, strict=True):
        drawing.mark(drawn, axis.levels, axis.is_date)


def _left_out(points: Array, limits: list[tuple[float, float]], total: int) -> str:
    low, high = np.array(limits).T
    outside = int(((points < low) | (points > high)).any(axis=1).sum())
    sample = f"A sample of {len(points):,} of the {total:,} rows is drawn. " * (len(points) < total)
    return (sample + f"Beyond the edges: {counted(outside, 'row')}." * bool(outside)).strip()
