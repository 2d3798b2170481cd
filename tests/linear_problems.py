"""The kinds of linear model, and their objectives written straight from the definitions."""

import numpy as np
from problems import dense, targets
from sklearn.base import is_classifier

from widemargin import LinearSVC, LinearSVR
from widemargin.solvers.linear import solve

KINDS = {
    "squared": (LinearSVC, {}),
    "hinge": (LinearSVC, {"loss": "hinge"}),
    "l1": (LinearSVC, {"penalty": "l1"}),
    "joint": (LinearSVC, {"multi_class": "crammer_singer"}),
    "absolute": (LinearSVR, {"epsilon": 0.1}),
    "least-squares": (LinearSVR, {"loss": "squared_epsilon_insensitive", "epsilon": 0.1}),
}


def make(kind, **options):
    estimator, own = KINDS[kind]
    return estimator(**(own | options))


def never_pivot(monkeypatch):
    """Give small problems to the methods that large ones get."""
    monkeypatch.setattr(solve, "_SMALL_WORK", 0)
    monkeypatch.setattr(solve, "_solve_l2", lambda *given: solve._iterate(*given, False))


def labels(kind, X, classes=3, **options):
    return targets(make(kind), dense(X), classes, **options)


def objective(model, X, y, fitted=None):
    """Of `model`'s problem with no weights, at the coefficients of `fitted` or else its own."""
    fitted = model if fitted is None else fitted
    w, b = np.atleast_2d(fitted.coef_), np.atleast_1d(fitted.intercept_)
    f, joint = X @ w.T + b, getattr(model, "multi_class", "") == "crammer_singer"
    scaling = model.intercept_scaling or (1 if joint else np.inf)
    penalised = np.append(w, b / scaling)
    l1 = getattr(model, "penalty", "") == "l1"
    penalty = np.abs(penalised).sum() if l1 else 0.5 * penalised @ penalised
    if not is_classifier(model):
        slack = np.abs(f[:, 0] - y) - model.epsilon
    else:
        own = y[:, None] == np.unique(y)[-len(w) :]
        if joint:
            return penalty + model.C * ((f + ~own).max(axis=1) - f[own]).sum()
        slack = 1 - np.where(own, f, -f)
    return penalty + model.C * (np.maximum(slack, 0) ** (1 + ("squared" in model.loss))).sum()
