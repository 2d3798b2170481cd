"""From the solvers' results to a model, its certificate, and why it did not converge."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from widemargin.core.arrays import Array
from widemargin.core.certificate import Certificate
from widemargin.core.dual import bounds_of
from widemargin.model.linear_model import LinearModel
from widemargin.solvers.linear.design import Design
from widemargin.solvers.linear.problem import Evidence, may_be_rounding
from widemargin.solvers.progress import Run
from widemargin.training.linear.settings import LinearSettings
from widemargin.training.stopping import limit_reached


class Function(NamedTuple):
    """One decision function: w and then b, its non-zero multipliers, and how its fit ended."""

    w: Array
    rows: Array
    beta: Array
    gap: float
    violation: float
    steps: int

    @classmethod
    def of(cls, w: Array, rows: Array, beta: Array, found: Evidence, steps: int) -> "Function":
        kept = (beta != 0).nonzero()[0]
        return cls(w, rows[kept], beta[kept], found.gap, found.violation, steps)


def model_of(
    functions: list[Function],
    weights: Array,
    intercept: Array,
    n_rows: int,
    settings: LinearSettings,
    labels: Array | None,
    class_weight: Array | None,
) -> LinearModel:
    _, rows, beta, gaps, violations, steps = zip(*functions, strict=True)
    parts = np.concatenate(beta), np.concatenate(rows), bounds_of(np.array([*map(len, rows)]))
    return LinearModel(
        formulation=settings.form,
        tol=settings.tol,
        certificate=Certificate(max(gaps) <= settings.tol, max(violations), max(gaps)),
        weights=weights,
        intercept=intercept,
        dual=sparse.csr_matrix(parts, (len(functions), n_rows)),
        steps=max(steps),
        classes=labels,
        class_weight=class_weight,
    )


def rounding_may_show(found: Evidence, design: Design, cost: Array, tol: float) -> bool:
    w = found.point.w
    size = math.sqrt(design.typical_length * np.vdot(w[..., :-1], w[..., :-1]))
    return may_be_rounding(found.primal, cost, size + math.hypot(*w[..., -1:].flat), tol)


def checked(
    model: LinearModel,
    doubtful: bool,
    verify: Callable[[LinearModel], Certificate],
    settings: LinearSettings,
    run: Run,
) -> tuple[LinearModel, str | None]:
    """The model, verified afresh if it is `doubtful`, and why it did not converge, or None."""
    stopped = run.out_of_time
    if doubtful:
        model = replace(model, certificate=verify(model))
    return model, None if model.certificate.converged else _explain(model, settings, stopped)


def _explain(model: LinearModel, settings: LinearSettings, out_of_time: bool) -> str:
    cause = limit_reached(out_of_time, settings.max_time, settings.max_iter, model.steps) or (
        "The problem is so ill-conditioned that the solver stopped improving in float64. "
        "Centre and scale the columns (StandardScaler), lower C, or raise tol."
    )
    gap = model.certificate.duality_gap
    return (
        f"The fit did not converge: the duality gap is {gap:.3g} (tol is {model.tol:.3g}). {cause}"
    )
