"""Any fitted model with scikit-learn's interface, alone, in a pipeline or in a search."""

from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.errors import InputError
from widemargin.present.figures import canvas
from widemargin.present.figures.levels import GRID, draw_graph, draw_levels, on_grid


def draw_fitted(ax: Any, model: Any, X: Any, y: Any) -> None:
    fit = _Fit(model, X, y)
    if fit.classes is not None or hasattr(fit.model, "decision_function"):
        points = _draw_classifier(ax, fit)
    else:
        points = _draw_regressor(ax, fit)
    if fit.ringed.any():
        canvas.ring(ax, points, fit.ringed)
    canvas.legend(ax)


class _Fit:
    """A model and its rows, with what a figure needs to know about them."""

    def __init__(self, model: Any, X: Any, y: Any) -> None:
        self.model = model = getattr(model, "best_estimator_", model)
        self.last = model[-1] if hasattr(model, "steps") else model
        if not any(name.endswith("_") for name in vars(self.last)):
            raise InputError("the model is not fitted yet; call its fit method first")
        if getattr(self.last, "kernel", None) == "precomputed":
            raise InputError("a model with a precomputed kernel has no points to draw")
        vectors = getattr(self.last, "support_vectors_", None)
        if X is None and (vectors is None or self.last is not model):
            raise InputError("give the rows to draw as well: plot(model, X, y)")
        X = vectors if X is None else X
        self.frame_type = type(X) if hasattr(X, "columns") else None
        self.columns = list(getattr(X, "columns", ()))
        self.X = _dense(X)
        self.classes = getattr(model, "classes_", None)
        self.y = self.call("predict")(self.X) if y is None else np.asarray(y).ravel()
        if len(self.y) != len(self.X):
            raise InputError(f"X has {len(self.X):,} rows, but y has {len(self.y):,}")
        numbered = [f"column {k + 1}" for k in range(self.X.shape[1])]
        self.names = [canvas.short(name) for name in self.columns] or numbered
        self.ringed = np.zeros(len(self.X), bool)
        if vectors is not None:
            # By value, since these need not be the training rows, nor in their order.
            seen = (
                self.X if self.last is model or len(model) == 1 else _dense(model[:-1].transform(X))
            )
            known = {row.tobytes() for row in _dense(vectors) + 0.0}
            self.ringed = np.array([row.tobytes() in known for row in seen + 0.0])

    def call(self, method: str) -> Callable[[Array], Array]:
        """The model's method, on rows in the form that it was given."""

        def apply(rows: Any) -> Array:
            if self.frame_type:
                rows = self.frame_type(dict(zip(self.columns, rows.T, strict=True)))
            return np.asarray(getattr(self.model, method)(rows))

        return apply

    def box(self) -> tuple[Array, bool]:
        """The plane's limits, and whether the columns are alike enough for equal axes."""
        spans = np.ptp(self.X, axis=0)
        if spans.max() <= 4 * spans.min():
            return canvas.bounds(self.X, pad=0.08), True
        return _own_scales(self.X), False


def _draw_classifier(ax: Any, fit: _Fit) -> Array:
    X, one_class = fit.X, fit.classes is None
    if fit.classes is None:
        classes, names = (fit.call("predict")(X) > 0).astype(int), ["outlier", "inlier"]
    else:
        classes = _positions(fit.classes, fit.y)
        names = [f"class {canvas.short(name)}" for name in fit.classes]
    scored = len(names) == 2 and hasattr(fit.model, "decision_function")
    margins = None if one_class else "margins"
    flat = np.zeros(len(X))
    if X.shape[1] == 2:
        points = X
    elif X.shape[1] == 1:
        points = np.column_stack([X, flat])
    elif scored:
        points = np.column_stack([fit.call("decision_function")(X), np.arange(len(X))])
    else:
        centred = X - X.mean(axis=0)
        points = (
            centred @ np.linalg.svd(centred[canvas.sample(len(X))], full_matrices=False)[2][:2].T
        )
    canvas.draw_classes(ax, points, classes, names)

    if X.shape[1] > 2 and scored:
        _name_axes(ax, points, ["decision value", "row"])
        ax.axvline(0, label="boundary", **canvas.BOUNDARY)
        for level in [] if one_class else [-1, 1]:
            ax.axvline(level, label="margins" * (level > 0), **canvas.MARGIN)
    elif X.shape[1] > 2:
        # No plane holds the boundaries, so show where they go wrong.
        _name_axes(ax, points, ["first principal direction", "second principal direction"])
        wrong = points[fit.call("predict")(X) != fit.y]
        canvas.scatter(ax, wrong, marker="x", color=canvas.INK, label="misclassified")
    elif scored and X.shape[1] == 1:
        draw_graph(ax, fit.call("decision_function"), X[:, 0], [*fit.names, "boundary"], margins)
    else:
        box, equal = fit.box() if X.shape[1] == 2 else (canvas.bounds(points) * [1, 0.3], True)
        if scored:
            draw_levels(ax, fit.call("decision_function"), box, "boundary", margins)
        else:
            _draw_regions(ax, fit, box)
        canvas.frame(ax, box, fit.names, equal)
    return points


def _draw_regions(ax: Any, fit: _Fit, box: Array) -> None:
    def winner(rows: Array) -> Array:
        return _positions(fit.classes, fit.call("predict")(rows[:, : fit.X.shape[1]]))

    xs, ys, winners = on_grid(winner, box, 2 * GRID)
    for k in np.unique(winners):
        region = (winners == k).astype(float)
        colour = canvas.COLOURS[k % len(canvas.COLOURS)]
        ax.contourf(xs, ys, region, [0.5, 1.5], colors=[colour], alpha=0.1)
        if not region.all():
            ax.contour(xs, ys, region, [0.5], colors=[canvas.INK], linewidths=1.2)
    canvas.key(ax, "boundary", color=canvas.INK, linewidth=1.2)


def _draw_regressor(ax: Any, fit: _Fit) -> Array:
    """Against the one column, or with more, against the prediction, where the tube is straight."""
    predict, single = fit.call("predict"), fit.X.shape[1] == 1
    predicted = predict(fit.X)
    points = np.column_stack([fit.X[:, 0] if single else predicted, fit.y.astype(float)])
    canvas.draw_classes(ax, points, np.zeros(len(points), int), ["row"])
    xs = canvas.spaced(points[:, 0], 4 * GRID, pad=0.02)
    centre = predict(xs[:, None]) if single else xs
    ax.plot(xs, centre, label="prediction", zorder=5, **canvas.BOUNDARY)
    tube = getattr(fit.last, "epsilon", 0)
    if not tube and fit.ringed.any():
        # ν-SVR finds its own ε, which is the residual of its nearest support vector.
        tube = np.abs(points[:, 1] - predicted)[fit.ringed].min()
    if tube:
        ax.fill_between(xs, centre - tube, centre + tube, **canvas.BAND)
        ax.plot(xs, centre + tube, label=f"tube, ε = {tube:.3g}", **canvas.MARGIN)
        ax.plot(xs, centre - tube, **canvas.MARGIN)
    edges = [np.column_stack([xs, centre + side * tube]) for side in (-1, 1)]
    _name_axes(
        ax, np.vstack([points, *edges]), [fit.names[0] if single else "prediction", "target"]
    )
    return points


def _name_axes(ax: Any, points: Array, names: list[str]) -> None:
    canvas.frame(ax, _own_scales(points), names, equal=False)


def _own_scales(points: Array) -> Array:
    return np.column_stack([canvas.bounds(column[:, None], pad=0.05) for column in points.T])


def _positions(classes: Any, labels: Array) -> Array:
    position = {label: k for k, label in enumerate(np.asarray(classes).tolist())}
    try:
        return np.array([position[label] for label in labels.tolist()])
    except KeyError as error:
        raise InputError(f"y has the label {error}, which is not one of the model's") from None


def _dense(X: Any) -> Array:
    try:
        rows = np.asarray(X.toarray() if hasattr(X, "toarray") else X, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"only numeric columns can be drawn: {error}") from None
    return rows[:, None] if rows.ndim == 1 else rows
