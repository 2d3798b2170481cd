"""The certificate, recomputed in float64 from a model and its training data alone.

This shares no code with the solvers, on purpose. Every formulation is checked in one form: f
should be within ε of y (±1 for a classifier, 0 for one class), except that a row whose
coefficient is at the end of its box is excused on that side.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.core.certificate import GAP_LIMIT, Certificate
from widemargin.core.errors import InputError
from widemargin.model.kernel_model import KernelModel
from widemargin.model.pairs import pairs_of_class, sides_of_class
from widemargin.model.plain import dense, diagonal, squared_lengths

# Boxes and sums are products and sums of floats, so they hold only to about this, relatively.
_ROUNDING = 1e-10
# A sum that is this much smaller than its terms is only their rounding.
_CANCELLATION = 1e-13
# Two ways to compute one scaling of a column agree to this share of its range.
_RESCALING = 1e-11


def verify_model(model: KernelModel, X: Matrix, y: Array | None, weight: Array) -> Certificate:
    check_row_count(model, X.shape[0])
    return certificate_of(model, sums_of(model, X, y, weight))


def check_row_count(model: KernelModel, n_rows: int) -> None:
    if model.support.max(initial=-1) >= n_rows:
        raise InputError(f"X has {n_rows} rows, but the model was trained on more.")


class Sums(NamedTuple):
    """For each function, what some of the rows add to the certificate."""

    # The most that f is too low, and too high, at a row with no excuse.
    low: Array
    high: Array
    # Coefficients outside their boxes, and support vectors that are not these rows.
    faults: Array
    weight: Array
    # Σ|β|, Σβ, Σβy and Σβ(f − b), which is |w|².
    size: Array
    net: Array
    gain: Array
    squared_norm: Array
    gap: Array

    @classmethod
    def joined(cls, parts: Sequence["Sums"]) -> "Sums":
        fields = np.stack(parts, axis=1)
        return cls(*fields[:2].max(axis=1), *fields[2:].sum(axis=1))


def sums_of(model: KernelModel, X: Matrix, y: Array | None, weight: Array, first: int = 0) -> Sums:
    """X has the training rows from number `first` on.

    Each array here has one row for each of those, and one column for each function that has it.
    """
    form, count = model.formulation, len(model.intercept)
    classes, targets, weight = _row_targets(model, y, weight, first)
    functions = pairs_of_class(len(model.support_counts))[classes]
    here = (first <= model.support) & (model.support < first + X.shape[0])
    beta, rows = np.zeros(functions.shape), model.support[here] - first
    beta[rows] = model.coef[here]
    blocks = model.blocks(X.shape[0])
    f = np.vstack([np.take_along_axis(model.values(X[b]), functions[b], 1) for b in blocks])

    def total(values: Array) -> Array:
        values = np.broadcast_to(values, functions.shape)
        return np.bincount(functions.ravel(), values.ravel(), count)

    def largest(values: Array, counted: Array) -> Array:
        result = np.zeros(count)
        np.maximum.at(result, functions[counted], values[counted])
        return result

    weight = weight[:, None]
    reach = np.where(weight > 0, form.C, 0.0) * weight / np.abs(model.scale[functions])
    upper, lower = reach, -reach if form.regresses else np.zeros(reach.shape)
    if form.classifies:
        upper, lower = np.where(targets > 0, reach, 0.0), np.where(targets < 0, -reach, 0.0)
    tube = form.epsilon * form.regresses
    too_low, too_high = targets - tube - f, f - targets - tube
    rises, falls = beta < upper * (1 - _ROUNDING), beta > lower * (1 - _ROUNDING)
    boxed = (beta <= upper * (1 + _ROUNDING)) & (beta >= lower * (1 + _ROUNDING))
    # Row by row, primal − dual is the loss, less what the coefficient accounts for.
    terms = -beta * np.where(beta > 0, too_low, -too_high)
    if not form.hard:
        terms += upper * too_low.clip(0) - lower * too_high.clip(0)
    return Sums(
        low=largest(np.where(beta < 0, -too_high, too_low), rises),
        high=largest(np.where(beta > 0, -too_low, too_high), falls),
        faults=total(~boxed) + (not _has_these_vectors(model, here, X, rows)),
        weight=total(weight),
        size=total(np.abs(beta)),
        net=total(beta),
        gain=total(beta * targets),
        squared_norm=total(beta * (f - model.intercept[functions])),
        gap=total(terms.clip(0)),
    )


def certificate_of(model: KernelModel, sums: Sums) -> Certificate:
    """From the sums over all the rows."""
    form = model.formulation
    if not _is_feasible(model, sums):
        return Certificate(False, math.inf, math.inf)
    violation, gap = float((sums.low + sums.high).max()), _relative_gap(model, sums)
    if form.name == "nu_svr" and _unspent(model, sums)[0] > _ROUNDING * sums.size[0]:
        # Then the tube should have no width.
        violation = max(violation, form.epsilon)
    return Certificate(violation <= model.tol and not gap >= GAP_LIMIT, violation, gap)


def _unspent(model: KernelModel, sums: Sums) -> Array:
    """How far ν-SVR's Σ|β| is under its budget."""
    return model.formulation.C * (model.formulation.nu * sums.weight) - sums.size


def _is_feasible(model: KernelModel, sums: Sums) -> bool:
    form, size = model.formulation, sums.size
    share = form.nu * sums.weight
    holds = np.abs(sums.net - share * (form.name == "one_class")) <= _ROUNDING * size
    if form.name == "nu_svc":
        holds &= np.abs(size * model.scale - share) <= _ROUNDING * share
    elif form.name == "nu_svr":
        holds &= _unspent(model, sums) >= -_ROUNDING * size
    return bool(holds.all() and not sums.faults.any())


def _relative_gap(model: KernelModel, sums: Sums) -> float:
    form, gap, squared_norm = model.formulation, sums.gap, sums.squared_norm
    if model.weights is not None:
        squared_norm, mismatch = _linear_terms(model)
        gap = gap + 0.5 * mismatch
    # A one-class objective is −½|w|², so where w = 0 no gap is small in relation to it.
    one_class = form.name == "one_class"
    if not model.kernel.convex or (one_class and _is_zero(squared_norm, model, sums.size)):
        return math.nan
    dual = (-model.intercept * sums.net if one_class else sums.gain) - 0.5 * squared_norm
    if form.name == "nu_svr":
        gap = gap + form.epsilon * _unspent(model, sums).clip(0)
    elif form.regresses:
        dual -= form.epsilon * sums.size
    return float(np.max(gap / np.maximum(np.abs(dual + gap), np.finfo(float).tiny + gap)))


def _row_targets(
    model: KernelModel, y: Array | None, weight: Array, first: int
) -> tuple[Array, Array, Array]:
    """Each row's class number, its targets, and its weight with its class's weight included."""
    if model.classes is None or model.class_weight is None or y is None:
        regression = y is not None and model.formulation.regresses
        targets = np.asarray(y, np.float64) if regression else np.zeros(len(weight))
        return np.zeros(len(weight), np.int64), targets[:, None], weight
    classes = np.minimum(model.classes.searchsorted(y), len(model.classes) - 1)
    # A class whose rows all had no weight is not in the model.
    unknown = (model.classes[classes] != y) & (weight > 0)
    if unknown.any():
        row = unknown.argmax()
        raise InputError(
            f"y has {y[row : row + 1].tolist()[0]!r} at row {first + row}, which the model lacks."
        )
    weight = weight * model.class_weight[classes]
    return classes, sides_of_class(len(model.classes))[classes], weight


def _has_these_vectors(model: KernelModel, here: Array, X: Matrix, rows: Array) -> bool:
    if model.kernel.name == "precomputed" or not len(rows):
        return True
    ours, theirs = model.vectors[here], X[rows]
    if isinstance(ours, np.ndarray) or isinstance(theirs, np.ndarray):
        ours, theirs = dense(ours), dense(theirs)
    if (ours != theirs).sum() == 0:
        return True
    spread = dense(X.max(axis=0) - X.min(axis=0))
    return bool((dense(abs(ours - theirs).max(axis=0)) <= _RESCALING * spread).all())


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
    largest = diagonal(model.kernel, model.vectors).max()
    return bool(squared_norm[0] <= _CANCELLATION * size[0] ** 2 * largest)
