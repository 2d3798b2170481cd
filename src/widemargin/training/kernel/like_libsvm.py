"""LIBSVM's choices around a fit: class order, folds, offsets and probability models."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.model.kernel_model import KernelModel
from widemargin.model.predict import decision_values, predict

# A one-class model's probabilities come in this many steps on each side of its boundary.
_BINS = 5
# Residuals past this many standard deviations do not count towards the Laplace scale.
_OUTLYING = 5
# A coefficient this near to its bound is on it.
ON_BOUND = 1 - 1e-10
# Beside margins of 1, a smaller intercept is only rounding.
_ROUNDING = 1e-14


def label_order(y: Array) -> Array:
    """The labels by first appearance, except that +1 comes before −1 where there are no others."""
    labels, firsts = np.unique(y, return_index=True)
    return labels[::-1] if labels.tolist() == [-1, 1] else labels[firsts.argsort()]


def deal_folds(y: Array, n_folds: int, stratified: bool) -> list[Array]:
    """The folds that LIBSVM deals on Linux, so that a cross-validation gives the same figure."""
    random = _glibc_random()
    groups = [np.arange(len(y))]
    if stratified and n_folds < len(y):
        groups = [np.flatnonzero(y == label) for label in label_order(y)]
    shares = []
    for rows in (group.tolist() for group in groups):
        for i in range(len(rows)):
            j = i + next(random) % (len(rows) - i)
            rows[i], rows[j] = rows[j], rows[i]
        shares.append(np.split(np.array(rows), np.arange(1, n_folds) * len(rows) // n_folds))
    return [np.concatenate(parts) for parts in zip(*shares, strict=True)]


def _glibc_random() -> Iterator[int]:
    """C's unseeded rand(): r[i] = r[i − 31] + r[i − 3], after a linear congruential start."""
    state = deque(pow(16807, i, 2**31 - 1) for i in range(31))
    state.rotate(-3)
    for step in range(2**63):
        state.append((state.popleft() + state[-3]) % 2**32)
        if step >= 310:
            yield state[-1] >> 1


def held_out_predictions(
    X: Matrix, y: Array, folds: list[Array], classifies: bool, fit: Callable[[Array], KernelModel]
) -> Array:
    """Each row's prediction by the model that `fit` gives for the weights of the other folds."""
    predictions, dealt = np.empty(len(y)), np.concatenate(folds)
    for rows in filter(len, folds):
        weight = np.ones(len(y))
        weight[rows] = 0
        labels = label_order(y[dealt[weight[dealt] > 0]])
        if classifies and len(labels) == 1:
            predictions[rows] = labels[0]
            continue
        model = fit(weight)
        if model.calibration is None:
            model = replace(model, precedence=class_order(model, labels).argsort())
        predictions[rows] = predict(model, X[rows], break_ties=False)
    return predictions


def class_order(model: KernelModel, labels: Array) -> Array:
    """The place in the model of each of `labels` that it has."""
    if model.classes is None:
        return np.zeros(1, np.int64)
    return model.classes.searchsorted(labels[np.isin(labels, model.classes)])


def with_libsvm_intercept(model: KernelModel, X: Matrix) -> KernelModel:
    if model.formulation.classifies:
        # Symmetric classes have b = 0, and its rounding must not settle a tie between them.
        is_zero = np.abs(model.intercept) < _ROUNDING
        return replace(model, intercept=np.where(is_zero, 0.0, model.intercept))
    free = model.support[model.coef[:, 0] < ON_BOUND]
    if model.formulation.regresses or not len(free):
        return model
    # A one-class boundary runs through the rows that lie on it, and not just outside them.
    offset = decision_values(replace(model, intercept=np.zeros(1)), X[free]).mean()
    return replace(model, intercept=np.array([-offset]))


def laplace_scale(residuals: Array) -> float:
    sizes = np.abs(residuals)
    return float(sizes[sizes <= _OUTLYING * np.sqrt(2) * sizes.mean()].mean())


def density_marks(values: Array) -> Array | None:
    """The middles of ten bins of a one-class model's training values (Que and Lin).

    None if either side of the boundary has too few rows.
    """
    values, steps = np.sort(values), np.arange(_BINS)
    outside, inside = values[values < 0], values[values >= 0]
    if min(len(outside), len(inside)) < _BINS:
        return None
    lower, upper = steps * len(outside) // _BINS, (steps + 1) * len(inside) // _BINS - 1
    edges = np.concatenate([outside[lower], [0.0], inside[upper]])
    return (edges[:-1] + edges[1:]) / 2
