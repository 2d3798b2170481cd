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
    return Check(model, X, y, weight).certificate()


class Check:
    """Each array has one row for each data row, and one column for each function that has it."""

    def __init__(self, model: KernelModel, X: Matrix, y: Array | None, weight: Array) -> None:
        if model.support.max(initial=-1) >= X.shape[0]:
            raise InputError(f"X has {X.shape[0]} rows, but the model was trained on more.")
        self.model, self.X, form = model, X, model.formulation
        classes, self.targets, weight = _row_targets(model, y, weight)
        self.functions = functions = pairs_of_class(len(model.support_counts))[classes]
        self.beta = beta = np.zeros(functions.shape)
        beta[model.support] = model.coef
        blocks = model.blocks(X.shape[0])
        self.f = np.vstack(
            [np.take_along_axis(model.values(X[b]), functions[b], 1) for b in blocks]
        )

        weight = weight[:, None]
        self.nu_share = form.nu * self._total(weight)
        reach = np.where(weight > 0, form.C, 0.0) * weight / np.abs(model.scale[functions])
        self.upper, self.lower = reach, -reach if form.regresses else np.zeros(reach.shape)
        if form.classifies:
            self.upper = np.where(self.targets > 0, reach, 0.0)
            self.lower = np.where(self.targets < 0, -reach, 0.0)
        self.tube = form.epsilon * form.regresses
        self.too_low = self.targets - self.tube - self.f
        self.too_high = self.f - self.targets - self.tube
        # For each function, the most that it is too low, and too high, at a row with no excuse.
        rises, falls = beta < self.upper * (1 - _ROUNDING), beta > self.lower * (1 - _ROUNDING)
        self.low = self._largest(np.where(beta < 0, -self.too_high, self.too_low), rises)
        self.high = self._largest(np.where(beta > 0, -self.too_low, self.too_high), falls)

    def certificate(self) -> Certificate:
        if not (self._is_feasible() and _has_these_vectors(self.model, self.X)):
            return Certificate(False, math.inf, math.inf)
        violation, gap = float((self.low + self.high).max()), self._relative_gap()
        if (
            self.model.formulation.name == "nu_svr"
            and self._unspent()[0] > _ROUNDING * np.abs(self.beta).sum()
        ):
            # Then the tube should have no width.
            violation = max(violation, self.tube)
        return Certificate(violation <= self.model.tol and not gap >= GAP_LIMIT, violation, gap)

    def _unspent(self) -> Array:
        """How far ν-SVR's Σ|β| is under its budget."""
        return self.model.formulation.C * self.nu_share - self._total(np.abs(self.beta))

    def _total(self, values: Array) -> Array:
        values = np.broadcast_to(values, self.functions.shape)
        return np.bincount(self.functions.ravel(), values.ravel(), len(self.model.intercept))

    def _largest(self, values: Array, counted: Array) -> Array:
        result = np.zeros(len(self.model.intercept))
        np.maximum.at(result, self.functions[counted], values[counted])
        return result

    def _is_feasible(self) -> bool:
        beta, model, form, share = self.beta, self.model, self.model.formulation, self.nu_share
        size, net = self._total(np.abs(beta)), self._total(beta)
        holds = np.abs(net - share * (form.name == "one_class")) <= _ROUNDING * size
        if form.name == "nu_svc":
            holds &= np.abs(size * model.scale - share) <= _ROUNDING * share
        elif form.name == "nu_svr":
            holds &= self._unspent() >= -_ROUNDING * size
        boxed = (beta <= self.upper * (1 + _ROUNDING)) & (beta >= self.lower * (1 + _ROUNDING))
        return bool(holds.all() and boxed.all())

    def _relative_gap(self) -> float:
        beta, model, form = self.beta, self.model, self.model.formulation
        intercept, size = model.intercept[self.functions], self._total(np.abs(beta))
        # Row by row, primal − dual is the loss, less what the coefficient accounts for.
        terms = -beta * np.where(beta > 0, self.too_low, -self.too_high)
        if not form.hard:
            terms += self.upper * self.too_low.clip(0) - self.lower * self.too_high.clip(0)
        gap, squared_norm = self._total(terms.clip(0)), self._total(beta * (self.f - intercept))
        if model.weights is not None:
            squared_norm, mismatch = _linear_terms(model)
            gap += 0.5 * mismatch
        # A one-class objective is −½|w|², so where w = 0 no gap is small in relation to it.
        one_class = form.name == "one_class"
        if not model.kernel.convex or (one_class and _is_zero(squared_norm, model, size)):
            return math.nan
        dual = self._total(beta * (-intercept if one_class else self.targets)) - 0.5 * squared_norm
        if form.name == "nu_svr":
            gap += self.tube * self._unspent().clip(0)
        else:
            dual -= self.tube * size
        return float(np.max(gap / np.maximum(np.abs(dual + gap), np.finfo(float).tiny + gap)))


def _row_targets(model: KernelModel, y: Array | None, weight: Array) -> tuple[Array, Array, Array]:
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
            f"y has {y[row : row + 1].tolist()[0]!r} at row {row}, which the model lacks."
        )
    weight = weight * model.class_weight[classes]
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
