"""The certificate, recomputed in float64 from a model and its training data alone.

This shares no code with the solvers, on purpose. Every formulation is checked in one form: f
should be within ε of y (±1 for a classifier, 0 for one class), except that a row whose
coefficient is at the end of its box is excused on that side.
"""

import math

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.core.certificate import GAP_LIMIT, Certificate
from widemargin.core.errors import InputError
from widemargin.model.kernel_model import KernelModel
from widemargin.model.pairs import pairs_of_class, sides_of_class
from widemargin.model.plain import dense, squared_lengths

# Boxes and sums are products and sums of floats, so they hold only to about this, relatively.
_ROUNDING = 1e-10
# A sum that is this much smaller than its terms is only their rounding.
_CANCELLATION = 1e-13


def verify_model(model: KernelModel, X: Matrix, y: Array | None, weight: Array) -> Certificate:
    form, n_classes, n_functions = (
        model.formulation,
        len(model.support_counts),
        len(model.intercept),
    )
    if model.support.max(initial=-1) >= X.shape[0]:
        raise InputError(f"X has {X.shape[0]} rows, but the model was trained on more.")
    # Each array below has one row for each data row, and one column for each of its functions.
    classes, targets, weight = _row_targets(model, y, weight)
    functions = pairs_of_class(n_classes)[classes]
    beta = np.zeros(functions.shape)
    beta[model.support] = model.coef
    blocks = model.blocks(X.shape[0])
    f = np.concatenate([np.take_along_axis(model.values(X[b]), functions[b], 1) for b in blocks])
    intercept, scale = model.intercept[functions], model.scale[functions]

    def total(values: Array) -> Array:
        values = np.broadcast_to(values, beta.shape)
        return np.bincount(functions.ravel(), values.ravel(), n_functions)

    def largest(values: Array) -> Array:
        result = np.zeros(n_functions)
        np.maximum.at(result, functions.ravel(), values.ravel())
        return result

    hard = math.inf == form.C
    weight = weight[:, None]
    reach = np.where(weight > 0, math.inf, 0.0) if hard else weight * form.C / scale
    upper = np.where(targets > 0, reach, 0.0) if form.classifies else reach
    lower = np.where(targets < 0, -reach, 0.0) if form.classifies else -reach * form.regresses
    tube = form.epsilon * form.regresses
    too_low, too_high = targets - tube - f, f - targets - tube

    rises, falls = beta < upper * (1 - _ROUNDING), beta > lower * (1 - _ROUNDING)
    up = np.where(rises, np.where(beta < 0, -too_high, too_low), 0.0)
    down = np.where(falls, np.where(beta > 0, -too_low, too_high), 0.0)
    violation = largest(up) + largest(down)

    size, net, share = total(np.abs(beta)), total(beta), form.nu * total(weight)
    feasible = total((beta > upper * (1 + _ROUNDING)) | (beta < lower * (1 + _ROUNDING))) == 0
    feasible &= np.abs(net - share * (form.name == "one_class")) <= _ROUNDING * size
    if form.name == "nu_svc":
        feasible &= np.abs(size * model.scale - share) <= _ROUNDING * share
    elif form.name == "nu_svr":
        unspent = 1 - size / (form.C * share)
        feasible &= (unspent >= -_ROUNDING) & ((unspent <= _ROUNDING) | (tube <= model.tol))
    if not (feasible.all() and _has_these_vectors(model, X)):
        return Certificate(False, math.inf, math.inf)

    # primal − dual is the loss, less what the multipliers account for.
    paid = -beta * np.where(beta > 0, too_low, -too_high)
    loss = 0.0 if hard else upper * np.maximum(too_low, 0) - lower * np.maximum(too_high, 0)
    gap = total(np.maximum(loss + paid, 0.0))
    squared_norm = total(beta * (f - intercept))
    if model.weights is not None:
        squared_norm, mismatch = _linear_terms(model)
        gap += 0.5 * mismatch
    dual = total(beta * (targets - intercept) - tube * np.abs(beta)) - 0.5 * squared_norm
    if form.name != "one_class":
        dual += model.intercept * net
    relative = float(np.max(gap / np.maximum(np.abs(dual + gap), np.finfo(float).tiny + gap)))
    # A one-class objective is −½|w|², so where w = 0 no gap is small in relation to it.
    if not model.kernel.convex or (
        form.name == "one_class" and _is_zero(squared_norm, model, size)
    ):
        relative = math.nan
    worst = float(violation.max())
    return Certificate(bool(worst <= model.tol and not relative >= GAP_LIMIT), worst, relative)


def _row_targets(model: KernelModel, y: Array | None, weight: Array) -> tuple[Array, Array, Array]:
    """Each row's class number, its targets, and its weight with its class's weight included."""
    if model.classes is None or model.class_weight is None or y is None:
        regression = y is not None and model.formulation.regresses
        targets = np.asarray(y, np.float64) if regression else np.zeros(len(weight))
        return np.zeros(len(weight), np.int64), targets[:, None], weight
    classes = np.minimum(model.classes.searchsorted(y), len(model.classes) - 1)
    # A class whose rows all had no weight is not in the model.
    known = model.classes[classes] == y
    weight = weight * model.class_weight[classes] * known
    return classes, sides_of_class(len(model.classes))[classes], weight


def _has_these_vectors(model: KernelModel, X: Matrix) -> bool:
    if model.kernel.name == "precomputed" or not len(model.support):
        return True
    ours, theirs = model.vectors, X[model.support]
    if isinstance(ours, np.ndarray) or isinstance(theirs, np.ndarray):
        ours, theirs = dense(ours), dense(theirs)
    return bool((ours != theirs).sum() == 0)


def _linear_terms(model: KernelModel) -> tuple[Array, Array]:
    """|w|², and how far w is from Σβx: the square of the part that rounding cannot explain."""
    coef = model.coefficient_matrix()
    difference = abs(coef @ model.vectors - model.weights)
    slack = _CANCELLATION * (abs(coef) @ abs(model.vectors))
    excess = difference - slack
    excess = (excess + abs(excess)) / 2
    return squared_lengths(model.weights), squared_lengths(excess)


def _is_zero(squared_norm: Array, model: KernelModel, size: Array) -> bool:
    """Whether |w|² is lost in the rounding of the terms that it is the sum of."""
    if model.kernel.name == "precomputed":
        return False
    largest = np.abs(model.plain(model.vectors[:64])).max()
    return bool(squared_norm[0] <= _CANCELLATION * size[0] ** 2 * largest)
