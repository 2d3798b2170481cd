"""Fitting an L2 linear model to rows on a cluster, one function after another."""

from functools import partial
from typing import Any

import numpy as np
from distributed import Future

from widemargin.compute.budgets import one_blas_thread, thread_count
from widemargin.compute.cluster.chunks import Chunks, Labels, Shard
from widemargin.core.arrays import Array, Matrix
from widemargin.core.linear_form import LinearForm
from widemargin.model.linear_model import LinearModel
from widemargin.solvers.cluster.linear_solver import ClusterProblem, solve
from widemargin.solvers.cluster.sweep import Share
from widemargin.solvers.linear.design import Design
from widemargin.solvers.linear.problem import Terms
from widemargin.solvers.progress import Run
from widemargin.training.cluster.summary import class_numbers, class_summary
from widemargin.training.cluster.verify import linear_certificate
from widemargin.training.data import Classes
from widemargin.training.linear.fit import aim_for, budget_for, refuse_overflow
from widemargin.training.linear.offsets import column_ranges, far_columns, less, offsets_of
from widemargin.training.linear.outcome import Function, checked, model_of, rounding_may_show
from widemargin.training.linear.settings import LinearSettings

# The driver finds a start from a sample of this size, which saves most of the passes over X.
_SAMPLE_BYTES = 2**24


def fit_linear_model(chunks: Chunks, settings: LinearSettings) -> tuple[LinearModel, str | None]:
    crew, form, run = chunks.crew, settings.form, Run(settings.tol, settings.max_time, "gap")
    classes = None if form.regresses else class_summary(chunks, settings.class_weight)[0]
    share = min(1.0, _SAMPLE_BYTES / chunks.n_bytes)
    sample = Shard.joined(chunks.ask(_sample, chunks.bounds[:-1], share=share))
    rows, offsets = _without_offsets(chunks, sample.X, form)
    design = Design(less(sample.X, offsets), thread_count(settings.n_jobs))
    aim, doubtful = aim_for(settings, chunks.shape[0] * chunks.n_columns), bool(offsets.any())
    count = 1 if classes is None or len(classes.rows) == 2 else len(classes.rows)
    functions, weights, intercept = [], np.empty((count, chunks.n_columns)), np.empty(count)
    for m in range(count):
        which: dict[str, Any] = {"form": form, "classes": classes, "m": m}
        terms = _terms(Labels(sample.y, sample.weight), **which)
        refuse_overflow(design, terms.cost)
        all_terms = crew.map(_terms, chunks.labels, **which)
        problem = ClusterProblem(design, form, terms, crew, rows, all_terms)
        budget = budget_for(settings, run)
        with one_blas_thread(), np.errstate(all="ignore"):
            found = solve(problem, aim, budget)
        doubtful |= rounding_may_show(found, design, terms.cost, settings.tol)
        w, shares = found.point
        weights[m], intercept[m] = w[:-1], w[-1] - w[:-1] @ offsets
        support = crew.ask(_support, shares.parts, chunks.bounds[:-1])  # type: ignore[attr-defined]
        numbers, beta = map(np.concatenate, zip(*support, strict=True))
        functions.append(Function(w, numbers, beta, found.gap, found.violation, budget.steps))
    labelled = (None, None) if classes is None else (classes.labels, classes.class_weight)
    model = model_of(functions, weights, intercept, chunks.shape[0], settings, *labelled)
    return checked(model, doubtful, partial(linear_certificate, chunks), settings, run)


def _sample(X: Matrix, labels: Labels, first: int, share: float) -> Shard:
    """Random rows, whose weights add up to the chunk's."""
    rows, (y, weight) = labels.weight.nonzero()[0], labels
    count = min(len(rows), 1 + int(share * len(rows)))
    rows = np.sort(np.random.default_rng(first).choice(rows, count, replace=False))
    scaled = weight[rows] * (weight.sum() / weight[rows].sum() if count else 0.0)
    return Shard(X[rows], y[rows], scaled, first + rows)


def _without_offsets(
    chunks: Chunks, sample: Matrix, form: LinearForm
) -> tuple[list[Future], Array]:
    """Only a free intercept can absorb an offset without changing the problem."""
    columns, offsets = far_columns(sample), None
    if form.free_intercept and len(columns):
        low, high = np.stack(chunks.crew.ask(column_ranges, chunks.rows, columns=columns), axis=1)
        offsets = offsets_of(sample, columns, low.min(axis=0), high.max(axis=0))
    if offsets is None:
        return chunks.rows, np.zeros(chunks.n_columns, sample.dtype)
    return chunks.crew.map(less, chunks.rows, offsets=offsets), offsets


def _terms(labels: Labels, form: LinearForm, classes: Classes | None, m: int) -> Terms:
    y, weight = labels
    if classes is not None and (factors := classes.class_weight) is not None:
        numbers, known = class_numbers(y, classes)
        own = numbers == (1 if len(factors) == 2 else m)
        # Against the rest, a class's weight counts only in that class's own problem.
        counted = own | (len(factors) == 2)
        y, weight = (
            np.where(own, 1.0, -1.0),
            weight * known * np.where(counted, factors[numbers], 1),
        )
    rows = weight.nonzero()[0]
    return Terms.of(form, rows, y[rows], form.C * weight[rows])


def _support(share: Share, first: int) -> tuple[Array, Array]:
    problem = share.problem
    beta = problem.terms.net(problem.cancelled(share.alpha), problem.form)
    kept = beta.nonzero()[0]
    return first + problem.terms.row[kept], beta[kept]
