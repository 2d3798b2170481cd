"""What a user asks of a linear fit, the checks on it, and the least C that is worth asking for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import InputError
from widemargin.core.linear_form import LinearForm


@dataclass(frozen=True)
class LinearSettings:
    """The names and meanings are the estimators'."""

    form: LinearForm
    tol: float = 1e-4
    class_weight: Mapping[Any, float] | str | None = None
    max_iter: int = -1
    max_time: float | None = None
    n_jobs: int | None = None
    device: str = "cpu"


def linear_form(parameters: Mapping[str, Any], losses: tuple[str, str]) -> LinearForm:
    """From an estimator's parameters, each of which but `loss` has passed its own check."""
    loss, penalty, C = parameters["loss"], parameters.get("penalty", "l2"), parameters.get("C", 1)
    if not (isinstance(loss, str) and loss in losses):
        raise InputError(
            f"The 'loss' parameter must be {losses[0]!r} or {losses[1]!r}. Got {loss!r}."
        )
    if math.inf == C:
        raise InputError(
            "The 'C' parameter of a linear estimator must be finite. For a hard margin, use "
            "SVC or SVR with kernel='linear'."
        )
    scaling = parameters["intercept_scaling"] or math.inf
    if parameters.get("multi_class") == "crammer_singer":
        loss, penalty, scaling = "crammer_singer", "l2", parameters["intercept_scaling"] or 1.0
    if (penalty, loss) == ("l1", "hinge"):
        raise InputError(
            "The combination of penalty='l1' and loss='hinge' is not supported. "
            "Use loss='squared_hinge', or penalty='l2'."
        )
    scaling = float(scaling) if parameters["fit_intercept"] else 0.0
    name: Any = loss
    return LinearForm(name, penalty, float(C), float(parameters.get("epsilon", 0)), scaling)


def least_useful_cost(X: Matrix, y: Array, form: LinearForm) -> float:
    """The C at which the loss's gradient at w = 0 first outweighs the L1 penalty, for any class."""
    steepest = 0.0
    labels = np.unique(y)
    for label in labels[1:] if len(labels) == 2 else labels:
        sign = np.where(y == label, 1.0, -1.0)
        if form.free_intercept:
            # For either loss, the best constant leaves a gradient in proportion to this.
            sign -= sign.mean()
        else:
            steepest = max(steepest, form.intercept_scaling * abs(sign.sum()))
        steepest = max(steepest, np.abs(sign @ X).max())
    return float((0.5 if form.squared else 2.0) / steepest) if steepest else math.inf
