"""Fitting a linear model at each of a series of C, each from the last."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from widemargin.core.arrays import Array
from widemargin.model.linear_model import LinearModel
from widemargin.model.verify_linear import verify_linear
from widemargin.solvers.progress import Run
from widemargin.training.linear.data import LinearData
from widemargin.training.linear.fit import Fit
from widemargin.training.linear.outcome import checked
from widemargin.training.linear.settings import LinearSettings


def fit_linear_path(
    data: LinearData,
    y: Array,
    weight: Array,
    settings: LinearSettings,
    Cs: Iterable[float],
    run: Run | None = None,
) -> Iterator[tuple[LinearModel, str | None]]:
    """As `fit_linear_model` for each C in turn, each from the last. Rising values are quickest.

    `max_time` is for the whole path. A `run` replaces it, so that several paths can share a limit.
    """
    run = run or Run(settings.tol, settings.max_time, "gap")
    recent: list[LinearModel] = []
    unit = Fit(data, y, weight, replace(settings, form=replace(settings.form, C=1.0)), run)
    verify = partial(verify_linear, X=data.X, y=y, weight=weight)
    for C in Cs:
        model, doubtful = unit.times(float(C)).model(_extrapolated(recent, float(C)))
        recent = [*recent[-1:], model]
        yield checked(model, doubtful, verify, settings, run)


def _extrapolated(recent: list[LinearModel], C: float) -> LinearModel | None:
    """A start for this C. Under a squared loss, w nears its limit in proportion to 1 / C."""
    if not recent:
        return None
    first, last = recent[0], recent[-1]
    form = last.formulation
    if not (form.squared and form.penalty == "l2" and first.formulation.C < form.C < C):
        return last
    share = min((1 / form.C - 1 / C) / (1 / first.formulation.C - 1 / form.C), 1.0)
    return replace(
        last,
        weights=last.weights + share * (last.weights - first.weights),
        intercept=last.intercept + share * (last.intercept - first.intercept),
    )
