"""Saying why a problem has no solution, or why a fit did not reach it, and what to try."""

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.certificate import GAP_LIMIT
from widemargin.core.dual import Batch
from widemargin.core.errors import InputError, NotSeparableError
from widemargin.core.formulation import Formulation
from widemargin.model.kernel_model import KernelModel
from widemargin.solvers.kernel.solve import Solution
from widemargin.training.data import Classes
from widemargin.training.kernel.settings import Settings
from widemargin.training.stopping import limit_reached


def check_nu(form: Formulation, classes: Classes) -> None:
    """Each class of a pair must be able to supply half of ν times the pair's weight."""
    if form.name != "nu_svc":
        return
    totals = np.add.reduceat(classes.weight[classes.rows], classes.bounds[:-1])
    limit = 2 * totals.min() / (totals.min() + totals.max())
    if form.nu > limit * (1 + 1e-12):
        names = _names(classes, [int(totals.argmin()), int(totals.argmax())])
        raise InputError(
            f"nu={form.nu:g} is infeasible: the limit is {limit:.6g}, which is twice the smaller "
            f"class's share of the weight of {names}. Lower nu, or use class_weight='balanced'."
        )


def refuse_collapse(
    form: Formulation, classes: Classes, batch: Batch, solution: Solution, at_bound: Array
) -> None:
    """Raise an error where the formulation has no solution on this data."""
    if form.regresses and form.hard and at_bound.any():
        raise NotSeparableError(
            f"With C=inf every row must lie within epsilon={form.epsilon:g} of the prediction, and "
            "no function of this kernel does that. Use a finite C, or a larger epsilon."
        )
    if not solution.collapsed.any():
        return
    names = _names(classes, batch.parts[solution.collapsed.argmax()].tolist())
    if form.name == "nu_svc":
        raise InputError(
            f"nu={form.nu:g} is too small for {names}: they overlap so much that the optimum is "
            "w = 0, to within rounding, which is no boundary. Raise nu, or use SVC."
        )
    raise NotSeparableError(
        f"With C=inf the margin is hard, but this kernel does not separate {names}: their convex "
        "hulls meet, to within rounding. Use a finite C, or another kernel."
    )


def _names(classes: Classes, pair: list[int]) -> str:
    assert classes.labels is not None
    return "the classes {!r} and {!r}".format(*classes.labels[pair].tolist())


def explain_failure(model: KernelModel, settings: Settings, out_of_time: bool) -> str | None:
    certificate = model.certificate
    hurried = out_of_time and model.calibration is not None
    if certificate.converged and not hurried:
        return None
    limit = limit_reached(out_of_time, settings.max_time, settings.max_iter, model.steps.max())
    if certificate.converged:
        return f"The fit converged, but its probabilities may be too confident. {limit}"
    state = f"the KKT violation is {certificate.kkt_violation:.3g} (tol is {model.tol:.3g})"
    if certificate.duality_gap >= GAP_LIMIT:
        state += f" and the duality gap is {certificate.duality_gap:.3g}"
    elif limit and certificate.kkt_violation <= model.tol:
        state += ", but rounding leaves that in doubt, and it was not rechecked"
    cause = limit or _numerical_cause(model)
    return f"The fit did not converge: {state}. {cause}"


def _numerical_cause(model: KernelModel) -> str:
    form, noise = model.formulation, _rounding_noise(model)
    cures = ["lower C"] if form.name in ("c_svc", "epsilon_svr", "nu_svr") else []
    cures += ["raise nu"] if form.name == "nu_svc" else []
    if model.kernel.name == "precomputed":
        cures.append(
            "make sure that the kernel matrix is float64, symmetric and positive semidefinite"
        )
    else:
        cures.insert(0, "centre and scale the columns (StandardScaler)")
    if (model.scale < 0).any():
        return "This indefinite kernel gave a negative margin. Try SVC, or kernel='rbf'."
    if model.certificate.kkt_violation <= model.tol and "lower C" in cures:
        return "C is so large that it magnifies float64's rounding past the objective. Lower C."
    if noise > 0.01 * model.tol:
        cause = f"Rounding in float64 moves a decision value by about {noise:.1g}, as terms cancel."
        cures.append("raise tol")
    elif not model.kernel.convex:
        return "The solver stopped improving on this indefinite kernel. Try kernel='rbf'."
    else:
        cause = "The problem is so ill-conditioned that the solver stopped improving."
    return f"{cause} To cure it, {', or '.join(cures)}."


def _rounding_noise(model: KernelModel) -> float:
    """Machine epsilon times the terms that make up a decision value, on some support vectors."""
    terms = np.abs(model.intercept).max()
    if model.kernel.name != "precomputed" and len(model.support):
        sample = model.vectors[:: 1 + len(model.support) // 64]
        terms += (np.abs(model.plain(sample)) @ np.abs(model.coef)).max()
    return float(np.finfo(float).eps * terms)
