"""A linear model's certificate, recomputed in float64 from the model and its training data alone.

This shares no code with the solvers, on purpose. The stored multipliers β are first made feasible,
so that whatever they are, the dual objective is a true lower bound on the optimum.
"""

import math
from collections.abc import Iterator

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.core.certificate import Certificate
from widemargin.core.errors import InputError
from widemargin.model.linear_model import LinearModel, linear_values, row_blocks
from widemargin.model.plain import dense

# A bound is a product of floats, so a multiplier is on it if it is within this share.
_ROUNDING = 1e-10


def verify_linear(model: LinearModel, X: Matrix, y: Array, weight: Array) -> Certificate:
    check_row_count(model, X.shape[0])
    if model.formulation.loss == "crammer_singer" and len(model.intercept) > 1:
        label, cost, factors = _costs(model, y, weight)
        return certificate_of(model, [_joint(model, X, label, cost * factors[label])])
    return certificate_of(model, [_one(function, X) for function in functions(model, y, weight)])


def check_row_count(model: LinearModel, n_rows: int) -> None:
    if not model.dual.shape[1]:
        raise InputError(
            "This model was converted from scikit-learn, which keeps no multipliers for a linear "
            "model, so there is nothing to verify. Fit it again to get a certificate."
        )
    if model.dual.shape[1] != n_rows:
        raise InputError(
            f"X has {n_rows} rows, but the model was trained on {model.dual.shape[1]}."
        )


def _costs(model: LinearModel, y: Array, weight: Array) -> tuple[Array, Array, Array]:
    """Each row's class number, its cost before its class's factor, and those factors."""
    assert model.classes is not None
    assert model.class_weight is not None
    label = np.minimum(model.classes.searchsorted(y), len(model.classes) - 1)
    # A class whose rows all had no weight is not in the model.
    return label, model.formulation.C * weight * (model.classes[label] == y), model.class_weight


def functions(model: LinearModel, y: Array, weight: Array) -> Iterator["Function"]:
    """The model's functions, on the rows that `model.dual` has."""
    form = model.formulation
    if model.classes is None:
        yield Function(model, 0, np.zeros(len(y)), np.asarray(y, np.float64), form.C * weight)
        return
    label, cost, factors = _costs(model, y, weight)
    if len(factors) == 2:
        # For two classes, Crammer and Singer's problem is the hinge at twice the cost.
        cost = cost * factors[label] * (2 if form.loss == "crammer_singer" else 1)
        yield Function(model, 0, 2.0 * label - 1, 2.0 * label - 1, cost)
        return
    for m, factor in enumerate(factors):
        sign = np.where(label == m, 1.0, -1.0)
        yield Function(model, m, sign, sign, cost * np.where(sign > 0, factor, 1.0))


def certificate_of(model: LinearModel, found: list[tuple[float, float, float]]) -> Certificate:
    """From each function's violation, gap and primal objective."""
    violation, gap, primal = np.array(found).T
    relative = float(np.max(gap / np.maximum(primal, np.finfo(float).tiny)))
    return Certificate(bool(relative <= model.tol), float(violation.max()), relative)


def _combined(beta: Array, X: Matrix) -> Matrix:
    """Σ β x"""
    blocks = row_blocks(X)
    return beta @ X if len(blocks) == 1 else sum(beta[..., b] @ X[b] for b in blocks)


class Function:
    """Function m of a model, on some or all of its rows. `sign` is 0 for a regression.

    The first row of each array is for f too low, and the second for f too high.
    """

    def __init__(self, model: LinearModel, m: int, sign: Array, y: Array, cost: Array) -> None:
        self.model, self.m, self.form, self.y, self.cost = model, m, model.formulation, y, cost
        self.applies, beta = np.stack([sign >= 0, sign <= 0]) & (cost > 0), model.multipliers(m)
        most = math.inf if self.form.squared else cost
        self.alpha = np.clip(np.stack([beta, -beta]), 0, most) * self.applies
        self.safe_cost = np.where(cost > 0, cost, 1.0)

    def measure(self, X: Matrix) -> float:
        """Find the slacks, and return the violation under an L2 penalty."""
        form, alpha, y, m = self.form, self.alpha, self.y, self.m
        f = linear_values(X, dense(self.model.weights[[m]]), self.model.intercept[m])[:, 0]
        slack = np.stack([y - f, f - y]) - form.epsilon
        self.short, self.beyond = np.maximum(slack, 0) * self.applies, np.maximum(-slack, 0)
        ascent = slack - form.squared * alpha / (2 * self.safe_cost)
        rises = self.applies & (form.squared | (alpha < self.cost * (1 - _ROUNDING)))
        return max((ascent * rises).max(), (-ascent * (alpha > 0)).max())

    def balance(self, X: Matrix, totals: Array) -> Array:
        """Make the multipliers feasible, given each side's whole total. Returns Σ β (x, 1)."""
        if self.form.free_intercept and totals.max():
            self.alpha[totals.argmax()] *= totals.min() / totals.max()
        beta = self.alpha[0] - self.alpha[1]
        return np.append(_combined(beta, X), beta.sum())

    def gap_and_loss(self) -> tuple[float, float]:
        cost, short, alpha, squared = self.cost, self.short, self.alpha, self.form.squared
        unpaid = (
            np.square(cost * short - alpha / 2) / self.safe_cost
            if squared
            else (cost - alpha) * short
        )
        return unpaid.sum() + (alpha * self.beyond).sum(), (cost * short ** (1 + squared)).sum()


def _penalised(model: LinearModel, m: int, pull: Array) -> tuple[Array, Array]:
    """The coefficients that the penalty is on, and the multipliers' pull on each."""
    w, b = dense(model.weights[[m]])[0], model.intercept[m]
    if 0 < (scaling := model.formulation.intercept_scaling) < math.inf:
        return np.append(w, b / scaling), np.append(pull[:-1], scaling * pull[-1])
    return w, pull[:-1]


def _has_stray_intercept(model: LinearModel, m: int) -> bool:
    return bool(model.intercept[m] and not model.formulation.intercept_scaling)


def l2_figures(
    model: LinearModel, m: int, violation: float, pull: Array, gap: float, loss: float
) -> tuple[float, float, float]:
    """The violation, the gap and the primal objective, from a function's sums on all the rows."""
    if _has_stray_intercept(model, m):
        return math.inf, math.inf, 1.0
    w, pull = _penalised(model, m, pull)
    return violation, gap + 0.5 * np.square(w - pull).sum(), float(0.5 * w @ w) + loss


def _one(function: Function, X: Matrix) -> tuple[float, float, float]:
    model, m, violation = function.model, function.m, function.measure(X)
    pull = function.balance(X, function.alpha.sum(axis=1))
    if function.form.penalty == "l2" or _has_stray_intercept(model, m):
        return l2_figures(model, m, violation, pull, *function.gap_and_loss())
    w, pull = _penalised(model, m, pull)
    violation = np.where(w == 0, np.abs(pull) - 1, np.abs(pull - np.sign(w))).max(initial=0)
    shrink = 1 / max(1.0, np.abs(pull).max())
    function.alpha *= shrink
    gap, loss = function.gap_and_loss()
    return violation, gap + (np.abs(w) - shrink * pull * w).sum(), np.abs(w).sum() + loss


def _joint(model: LinearModel, X: Matrix, label: Array, cost: Array) -> tuple[float, float, float]:
    """Crammer and Singer's problem. Arrays have a row for each class."""
    w, b, scaling = dense(model.weights), model.intercept, model.formulation.intercept_scaling
    if b.any() and not scaling:
        return math.inf, math.inf, 1.0
    f, own = linear_values(X, w, b).T, label == np.arange(len(w))[:, None]
    slack = np.where(own, 0.0, 1 + f - (f * own).sum(axis=0))
    alpha = np.maximum(-dense(model.dual), 0) * ~own
    alpha *= cost / np.maximum(alpha.sum(axis=0), np.where(cost > 0, cost, 1.0))
    beta = own * alpha.sum(axis=0) - alpha
    # What a row does not spend on other classes belongs to its own.
    shares, behind = own * cost - beta, slack.max(axis=0) - slack
    violation = (behind * np.where(own, shares > _ROUNDING * cost, alpha > 0)).max()
    w = np.column_stack([w, b / (scaling or 1.0)])
    pull = np.column_stack([_combined(beta, X), scaling * beta.sum(axis=1)])
    gap = (np.maximum(shares, 0) * behind).sum() + 0.5 * np.square(w - pull).sum()
    return violation, gap, 0.5 * np.square(w).sum() + cost @ slack.max(axis=0)
