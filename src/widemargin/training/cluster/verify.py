"""A model's certificate, recomputed chunk by chunk where the training rows lie."""

from dataclasses import replace
from typing import Any

import numpy as np

from widemargin.compute.cluster.chunks import Chunks, Labels
from widemargin.core.arrays import Array, Matrix
from widemargin.core.certificate import Certificate
from widemargin.model import verify_linear
from widemargin.model.kernel_model import KernelModel
from widemargin.model.linear_model import LinearModel
from widemargin.model.verify import Sums, check_row_count, sums_of
from widemargin.training.data import without_dropped_classes


def kernel_sums(chunks: Chunks, class_weight: Any, model: KernelModel) -> Sums:
    check_row_count(model, chunks.shape[0])
    models = chunks.crew.shared(model) * len(chunks.rows)
    return Sums.joined(chunks.ask(_sums, models, chunks.bounds[:-1], class_weight=class_weight))


def _sums(X: Matrix, labels: Labels, model: KernelModel, first: int, class_weight: Any) -> Sums:
    weight = without_dropped_classes(labels.weight, labels.y, class_weight)
    return sums_of(model, X, labels.y, weight, first)


def linear_certificate(chunks: Chunks, model: LinearModel) -> Certificate:
    """Under an L2 penalty, with a problem for each function."""
    verify_linear.check_row_count(model, chunks.shape[0])
    crew, spans = chunks.crew, map(slice, chunks.bounds[:-1], chunks.bounds[1:])
    # Slicing CSR columns costs a pass over all the entries each time.
    dual = model.dual.tocsc()
    models = crew.shared(*(replace(model, dual=dual[:, span].tocsr()) for span in spans))
    totals = crew.total(crew.map(_side_totals, chunks.labels, models))
    sums = crew.total(crew.map(_linear_sums, chunks.rows, chunks.labels, models, totals=totals))
    found = [
        verify_linear.l2_figures(model, m, max(violations), *rest)
        for m, (violations, *rest) in enumerate(sums)
    ]
    return verify_linear.certificate_of(model, found)


def _side_totals(labels: Labels, model: LinearModel) -> Array:
    return np.array([f.alpha.sum(axis=1) for f in verify_linear.functions(model, *labels)])


def _linear_sums(X: Matrix, labels: Labels, model: LinearModel, totals: Array) -> tuple[Any, ...]:
    return tuple(
        ([f.measure(X)], f.balance(X, totals[f.m]), *f.gap_and_loss())
        for f in verify_linear.functions(model, *labels)
    )
