"""A linear model's certificate, recomputed in float64 from the model and its training data alone.

This shares no code with the solvers, on purpose. The stored multipliers β are first made feasible,
so that whatever they are, the dual objective is a true lower bound on the optimum.
"""

import math

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.core.certificate import Certificate
from widemargin.core.errors import InputError
from widemargin.core.linear_form import LinearForm
from widemargin.model.linear_model import LinearModel, linear_values, row_blocks
from widemargin.model.plain import dense

# A bound is a product of floats, so a multiplier is on it if it is within this share.
_ROUNDING = 1e-10


def verify_linear(model: LinearModel, X: Matrix, y: Array, weight: Array) -> Certificate:
    form, weights = model.formulation, dense(model.weights)
    if model.dual.shape[1] != X.shape[0]:
        raise InputError(
            f"X has {X.shape[0]} rows, but the model was trained on {model.dual.shape[1]}."
        )
    if model.classes is None or model.class_weight is None:
        sides = [(np.zeros(len(y)), np.asarray(y, np.float64), form.C * weight)]
    else:
        label = np.minimum(model.classes.searchsorted(y), len(model.classes) - 1)
        # A class whose rows all had no weight is not in the model.
        cost, factors = form.C * weight * (model.classes[label] == y), model.class_weight
        if len(weights) == 1:
            # For two classes, Crammer and Singer's problem is the hinge at twice the cost.
            cost = cost * factors[label] * (2 if form.loss == "crammer_singer" else 1)
            sides = [(2.0 * label - 1, 2.0 * label - 1, cost)]
        elif form.loss == "crammer_singer":
            return _certificate(model, [_joint(model, X, label, cost * factors[label])])
        else:
            signs = (np.where(label == m, 1.0, -1.0) for m in range(len(weights)))
            sides = (  # type: ignore[assignment]
                (sign, sign, cost * np.where(sign > 0, factor, 1.0))
                for sign, factor in zip(signs, factors, strict=True)
            )
    found = [
        _one(form, X, weights[m], model.intercept[m], dense(model.dual[[m]])[0], *side)
        for m, side in enumerate(sides)
    ]
    return _certificate(model, found)


def _certificate(model: LinearModel, found: list[tuple[float, float, float]]) -> Certificate:
    violation, gap, primal = np.array(found).T
    relative = float(np.max(gap / np.maximum(primal, np.finfo(float).tiny)))
    return Certificate(bool(relative <= model.tol), float(violation.max()), relative)


def _combined(beta: Array, X: Matrix) -> Matrix:
    """Σ β x"""
    blocks = row_blocks(X)
    return beta @ X if len(blocks) == 1 else sum(beta[..., b] @ X[b] for b in blocks)


def _one(
    form: LinearForm, X: Matrix, w: Array, b: float, beta: Array, sign: Array, y: Array, cost: Array
) -> tuple[float, float, float]:
    """The violation, the gap and the primal objective. `sign` is 0 for a regression."""
    f = linear_values(X, w[None], b)[:, 0]
    present = cost > 0
    # The first row of each is for f too low, and the second for f too high.
    applies = np.stack([sign >= 0, sign <= 0]) & present
    slack = np.stack([y - f, f - y]) - form.epsilon
    short, beyond = np.maximum(slack, 0) * applies, np.maximum(-slack, 0)
    alpha = np.clip(np.stack([beta, -beta]), 0, math.inf if form.squared else cost) * applies
    safe_cost = np.where(present, cost, 1.0)
    ascent = slack - form.squared * alpha / (2 * safe_cost)
    rises = applies & (form.squared | (alpha < cost * (1 - _ROUNDING)))
    violation = max((ascent * rises).max(), (-ascent * (alpha > 0)).max())
    del slack, ascent

    totals, scaling = alpha.sum(axis=1), form.intercept_scaling
    if form.free_intercept and totals.max():
        alpha[totals.argmax()] *= totals.min() / totals.max()
    beta = alpha[0] - alpha[1]
    pull = _combined(beta, X)
    if 0 < scaling < math.inf:
        w, pull = np.append(w, b / scaling), np.append(pull, scaling * beta.sum())
    elif b and not scaling:
        return math.inf, math.inf, 1.0
    if form.penalty == "l2":
        penalty, gap = 0.5 * w @ w, 0.5 * np.square(w - pull).sum()
    else:
        violation = np.where(w == 0, np.abs(pull) - 1, np.abs(pull - np.sign(w))).max(initial=0)
        shrink = 1 / max(1.0, np.abs(pull).max())
        alpha *= shrink
        penalty, gap = np.abs(w).sum(), (np.abs(w) - shrink * pull * w).sum()
    unpaid = (
        np.square(cost * short - alpha / 2) / safe_cost if form.squared else (cost - alpha) * short
    )
    loss = (cost * short ** (1 + form.squared)).sum()
    return violation, gap + unpaid.sum() + (alpha * beyond).sum(), penalty + loss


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
