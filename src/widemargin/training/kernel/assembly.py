"""Gathering the solutions of a fit's problems into one model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from widemargin.compute.cuda.resident import DeviceRows, on_host
from widemargin.compute.rows import prepare
from widemargin.compute.threads import over_rows
from widemargin.core.arrays import Array, Matrix
from widemargin.core.certificate import Certificate
from widemargin.core.dual import Batch, ranges
from widemargin.model.kernel_model import KernelModel
from widemargin.model.plain import dense
from widemargin.solvers.kernel.setup import Setup
from widemargin.solvers.kernel.solve import Solution
from widemargin.training.data import Classes


class Part(NamedTuple):
    """One batch's share of a model: its non-zero coefficients, and then each problem's results."""

    rows: Array
    columns: Array
    coef: Array
    intercept: Array
    scale: Array
    tube: Array
    violation: Array
    gap: Array
    converged: Array
    steps: Array
    squared_norms: Array
    sigmoids: Array
    weights: dict[int, Array]

    @classmethod
    def of(cls, batch: Batch, solution: Solution, sigmoids: Array | None) -> "Part":
        offset, scale, tube = solution.decision
        slots = solution.beta.nonzero()[0]
        parts = batch.part_bounds.searchsorted(slots, "right") - 1
        # In the pair (i, j), class i's coefficients go in column j − 1, and class j's in column i.
        columns = (
            (batch.parts[:, ::-1] - (1, 0)).ravel()
            if batch.parts.shape[1] == 2
            else batch.parts.ravel()
        )
        coef = solution.beta[slots] / scale[parts // batch.parts.shape[1]]
        return cls(
            batch.rows[slots],
            columns[parts],
            coef,
            offset / scale,
            scale,
            tube,
            solution.violation,
            solution.gap,
            solution.converged,
            solution.steps,
            batch.total(solution.beta * solution.score) / scale / scale,
            np.empty((0, 2)) if sigmoids is None else sigmoids,
            {p: w / scale[p] for p, w in solution.weights.items()},
        )


def assemble(X: Matrix, setup: Setup, classes: Classes, parts: list[Part]) -> KernelModel:
    whole = parts[0] if len(parts) == 1 else _joined(parts)
    place = np.zeros(X.shape[0], np.int64)
    place[whole.rows] = 1
    positions = place[classes.rows].nonzero()[0]
    support, ends = classes.rows[positions], positions.searchsorted(classes.bounds)
    place[support] = np.arange(len(support))
    coef = np.zeros((len(support), max(1, len(ends) - 2)))
    coef[place[whole.rows], whole.columns] = whole.coef
    form, given = setup.form, setup.kernel.name == "precomputed"
    model = KernelModel(
        formulation=replace(form, epsilon=max(0.0, float(whole.tube[0])))
        if form.name == "nu_svr"
        else form,
        kernel=setup.kernel,
        tol=setup.tol,
        certificate=Certificate(
            bool(whole.converged.all()), float(whole.violation.max()), float(whole.gap.max())
        ),
        vectors=np.empty((0, X.shape[1])) if given else _float64_rows(X, support, setup.threads),
        support=support,
        support_counts=ends[1:] - ends[:-1],
        coef=coef,
        intercept=whole.intercept,
        scale=whole.scale,
        steps=whole.steps,
        classes=classes.labels,
        class_weight=classes.class_weight,
        calibration=whole.sigmoids if len(whole.sigmoids) else None,
        squared_norms=whole.squared_norms,
    )
    return _with_weights(model, setup, whole.weights) if setup.kernel.name == "linear" else model


def _float64_rows(X: Matrix, rows: Array, threads: int) -> Matrix:
    if isinstance(X, np.ndarray) and X.flags.c_contiguous:
        chosen = np.empty((len(rows), X.shape[1]), X.dtype)
        # With any other mode, `take` fills a buffer first.
        over_rows(lambda run: X.take(rows[run], 0, chosen[run], "clip"), chosen.shape, threads)
        return chosen.astype(np.float64, copy=False)
    if isinstance(X, np.ndarray | DeviceRows):
        return on_host(X[rows]).astype(np.float64, copy=False)
    # SciPy's own indexing would take an eighth of a small fit's time.
    entries, bounds = ranges(X.indptr[rows], X.indptr[rows + 1])
    arrays = X.data[entries].astype(np.float64), X.indices[entries], bounds.astype(X.indptr.dtype)
    return type(X)(arrays, (len(rows), X.shape[1]))


def _joined(parts: list[Part]) -> Part:
    firsts = np.cumsum([0, *(len(part.scale) for part in parts[:-1])])
    weights = {
        first + p: w
        for first, part in zip(firsts, parts, strict=True)
        for p, w in part.weights.items()
    }
    return Part._make(
        [*map(np.concatenate, zip(*(part[:-1] for part in parts), strict=True)), weights]
    )


def _with_weights(model: KernelModel, setup: Setup, solved: dict[int, Array]) -> KernelModel:
    """w = Σβx, from centred rows so that an offset does not cancel, unless it was solved for."""
    frame, sparse = setup.frame, not isinstance(model.vectors, np.ndarray)
    centred = prepare(model.vectors, frame, np.float64, setup.threads)[0].as_matrix()
    weights = model.coefficient_matrix() @ centred
    if solved or not sparse:
        weights = np.ascontiguousarray(dense(weights))
        for p, w in solved.items():
            weights[p] = w
    intercept = model.intercept - weights[:, frame.full] @ frame.centre
    return replace(
        model, weights=type(model.vectors)(weights) if sparse else weights, intercept=intercept
    )
