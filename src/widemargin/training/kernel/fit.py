"""Fitting a kernel model: from checked data to problems, and from their solutions to a model."""

import math
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from widemargin.compute.budgets import cache_bytes, thread_count
from widemargin.compute.cuda.resident import for_card, on_host
from widemargin.core.arrays import Array, Matrix
from widemargin.core.builders import build, move_start
from widemargin.core.dual import Batch, Dual
from widemargin.core.errors import InputError
from widemargin.core.formulation import Formulation
from widemargin.model.kernel_model import KernelModel
from widemargin.model.pairs import class_pairs
from widemargin.model.verify import Sums, certificate_of, sums_of
from widemargin.solvers.kernel.setup import Setup
from widemargin.solvers.kernel.solve import Solution, solve
from widemargin.solvers.progress import Run
from widemargin.training.data import (
    Classes,
    group_by_class,
    resolve_kernel,
    single_group,
    tolerance,
)
from widemargin.training.kernel.assembly import Part, assemble
from widemargin.training.kernel.calibration import FOLDS, Calibrator
from widemargin.training.kernel.outcome import check_nu, explain_failure, refuse_collapse
from widemargin.training.kernel.settings import Settings

# Class pairs are solved together up to these totals: about 40 MB of variables.
_BATCH_SLOTS, _BATCH_PROBLEMS = 300_000, 1024
# A GPU takes all the problems of a batch at once, and so wants many.
_CUDA_BATCH_SLOTS = 4_000_000
# ν-SVR's net coefficients add up to twice one side's sum, unless the sides cancel.
_SPENT = 0.1
# With fewer rows in a problem, or fewer for each column, SMO is as quick as the linear solvers.
_LINEAR_FROM_ROWS, _LINEAR_ROWS_PER_COLUMN = 2000, 30


class Fit(NamedTuple):
    """`trouble` says why the model did not converge and what to try, or is None."""

    model: KernelModel
    trouble: str | None


def fit_kernel_model(
    X: Matrix,
    y: Array | None,
    weight: Array,
    settings: Settings,
    previous: KernelModel | None = None,
) -> Fit:
    """X is finite, and is a float array or canonical CSR. `previous` is a model to start from."""
    form, tol = settings.form, tolerance(settings, y, weight)
    run = Run(tol, settings.max_time)
    if form.classifies and y is not None:
        classes = group_by_class(y, weight, settings.class_weight)
        parts = class_pairs(len(classes.bounds) - 1)
        check_nu(form, classes)
    else:
        classes, parts = single_group(weight), np.zeros((1, 1), np.int64)
    copies = FOLDS if settings.probability else 1
    most_shared = copies * max(1, len(classes.bounds) - 2)
    setup = kernel_setup(solver_rows(X, settings), weight, settings, tol, most_shared, run)
    calibrator = Calibrator(setup, classes, weight, settings.seed) if settings.probability else None
    found = []
    for span in batch_spans(np.diff(classes.bounds)[parts].sum(axis=1), copies, settings.device):
        batch = Batch.of_segments(classes.rows, classes.bounds, parts[span])
        solution = _solve_batch(setup, batch, span, y, classes, previous)
        solved = solution.beta, solution.score, solution.decision
        sigmoids = calibrator.fit(batch, *solved, form.C) if calibrator else None
        found.append(Part.of(batch, solution, sigmoids))
    model = assemble(X, setup, classes, found)
    return concluded(
        model, setup, settings, lambda m: sums_of(m, on_host(X), y, weight * (classes.weight > 0))
    )


def concluded(
    model: KernelModel, setup: Setup, settings: Settings, check: Callable[[KernelModel], Sums]
) -> Fit:
    """`check` recomputes a model's sums over all the training rows."""
    out_of_time = setup.run.out_of_time
    stopped = out_of_time or model.steps.max() >= setup.max_steps
    # The solver's certificate allows for the worst rounding, and knows nothing of w's.
    if not stopped and (not model.certificate.converged or model.weights is not None):
        model = _verified(model, check)
    return Fit(model, explain_failure(model, settings, out_of_time))


def kernel_setup(
    X: Matrix, weight: Array, settings: Settings, tol: float, most_shared: int, run: Run
) -> Setup:
    """X is from `solver_rows`."""
    if settings.device == "cuda":
        # Dense rows are sent once. They then serve gamma="scale", each precision and each recheck.
        placed = for_card(X)
        X = on_host(X) if placed.sparse or settings.kernel in ("linear", "precomputed") else placed
    return Setup(
        X,
        resolve_kernel(settings, X, weight),
        settings.form,
        tol,
        thread_count(settings.n_jobs),
        cache_bytes(settings.cache_size),
        sys.maxsize if settings.max_iter < 0 else int(settings.max_iter),
        bool(settings.shrinking),
        most_shared,
        run,
        device=settings.device,
    )


def _verified(model: KernelModel, check: Callable[[KernelModel], Sums]) -> KernelModel:
    """The model with its recomputed certificate, and an intercept that suits those figures."""
    sums = check(model)
    model = replace(model, certificate=certificate_of(model, sums))
    if model.certificate.converged:
        return model
    # Where f is huge, the solver's b can be off by whole roundings of it, all in one direction.
    shift = (sums.low - sums.high) / np.where((sums.low > 0) & (sums.high > 0), 2, 1)
    moved = replace(model, intercept=model.intercept + shift)
    moved = replace(moved, certificate=certificate_of(moved, check(moved)))
    return moved if moved.certificate.converged else model


def solver_rows(X: Matrix, settings: Settings) -> Matrix:
    if settings.kernel == "precomputed":
        if X.shape[0] != X.shape[1]:
            raise InputError(
                f"A precomputed kernel must be square, but X is {X.shape[0]} × {X.shape[1]}."
            )
        # The solver reads K(·, z) from row z.
        X, step = on_host(X), 256
        symmetric = all(
            np.array_equal(X[i : i + step, j : j + step], X[j : j + step, i : i + step].T)
            for i in range(0, len(X), step)
            for j in range(i, len(X), step)
        )
        return np.require(X if symmetric else X.T, np.float64, ["C", "W"])
    return np.ascontiguousarray(X) if isinstance(X, np.ndarray) else X


def batch_spans(sizes: Array, copies: int = 1, device: str = "cpu") -> list[slice]:
    """Runs of problems that are small enough to solve together."""
    most_slots = _CUDA_BATCH_SLOTS if device == "cuda" else _BATCH_SLOTS
    spans, first, slots = [], 0, 0
    for p, size in enumerate(sizes.tolist()):
        if p > first and (slots + size > most_slots or (p - first) * copies >= _BATCH_PROBLEMS):
            spans.append(slice(first, p))
            first, slots = p, 0
        slots += size
    return [*spans, slice(first, len(sizes))]


def slot_targets(form: Formulation, batch: Batch, y: Array | None) -> Array:
    if form.classifies:
        return batch.sides()
    return y[batch.rows] if y is not None and form.regresses else np.zeros(len(batch.rows))


def _solve_batch(
    setup: Setup,
    batch: Batch,
    span: slice,
    y: Array | None,
    classes: Classes,
    previous: KernelModel | None,
) -> Solution:
    form = bounded(setup)
    targets = slot_targets(form, batch, y)
    weight = classes.weight[batch.rows]
    dual = build(form, batch, targets, weight)
    near = None
    # A limit on SMO's steps is a limit on the work, which a start would go round.
    unlimited, rows = setup.max_steps == sys.maxsize, batch.sizes.mean()
    if unlimited and suits_linear_start(setup.kernel.name, setup.form, rows, setup.X.shape[1]):
        # Most fits never need these solvers, whose code takes time to load.
        from widemargin.training.kernel.linear_start import move_near_optimum

        near = move_near_optimum(setup, dual, targets, weight)
    elif previous is not None and _is_like(previous, setup, classes):
        move_start(dual, _previous_coefficients(previous, setup, batch, span))
    solution = solve(setup, dual, near)
    if simpler := tubeless(form, dual, solution):
        dual = build(simpler, batch, targets, weight)
        move_start(dual, solution.beta)
        solution = solve(replace(setup, form=simpler), dual)
    refuse_collapse(setup.form, classes, batch, solution, np.abs(solution.beta) >= form.C * weight)
    return solution


def bounded(setup: Setup) -> Formulation:
    """The formulation to build, in which a regression's boxes are finite."""
    if setup.form.regresses and setup.form.hard:
        # A coefficient that reaches this stand-in shows that no function fits in the tube.
        return replace(setup.form, C=setup.largest_useful_coefficient())
    return setup.form


def tubeless(form: Formulation, dual: Dual, solution: Solution) -> Formulation | None:
    """ν-SVR's two sides may cancel, which costs digits. Then ε = 0, so that is solved instead."""
    spent = np.abs(solution.beta).sum() if form.name == "nu_svr" else math.inf
    if spent < _SPENT * dual.variables.beta[0].sum():
        return replace(form, name="epsilon_svr", epsilon=0.0)
    return None


def suits_linear_start(kernel: str, form: Formulation, n_rows: float, n_columns: int) -> bool:
    """`n_rows` is the mean over the problems."""
    if kernel != "linear" or form.name not in ("c_svc", "epsilon_svr") or form.hard:
        return False
    return n_rows >= max(_LINEAR_FROM_ROWS, _LINEAR_ROWS_PER_COLUMN * n_columns)


def _is_like(previous: KernelModel, setup: Setup, classes: Classes) -> bool:
    same_classes = np.array_equal(np.asarray(previous.classes), np.asarray(classes.labels))
    return same_classes and previous.formulation.name == setup.form.name


def _previous_coefficients(previous: KernelModel, setup: Setup, batch: Batch, span: slice) -> Array:
    """Each slot's β in the previous model, by row number. A poor guess only costs time."""
    old, new = previous.formulation, setup.form
    guess, coef = np.zeros(len(batch.rows)), previous.coef * previous.scale[previous.functions]
    if math.isfinite(old.C) and math.isfinite(new.C):
        # Coefficients at their bound mostly stay there. With none there, C changes nothing.
        coef = coef * (new.C / old.C if np.abs(coef).max(initial=0) >= min(old.C, new.C) else 1.0)
    known = previous.support < setup.X.shape[0]
    for p, slots in enumerate(batch.spans, span.start):
        vectors, columns = np.nonzero((previous.functions == p) & known[:, None])
        by_row = np.zeros(setup.X.shape[0])
        by_row[previous.support[vectors]] = coef[vectors, columns]
        guess[slots] = by_row[batch.rows[slots]]
    return guess
