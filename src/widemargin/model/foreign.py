"""Kernel models that LIBSVM fitted, or that it will read. It lists the classes in its own order."""

import math
from dataclasses import replace

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.core.certificate import Certificate
from widemargin.core.dual import ranges
from widemargin.core.formulation import Formulation
from widemargin.core.kernel import Kernel
from widemargin.model.kernel_model import KernelModel
from widemargin.model.pairs import class_pairs, pairs_of_class
from widemargin.model.plain import dense
from widemargin.model.sparse_columns import select_columns, spread_columns, used_columns

# Nothing is known of how near another program came to the optimum.
NO_CERTIFICATE = Certificate(False, math.nan, math.nan)
LIBSVM_TOL = 1e-3
# Exact ties come from symmetry, in models with no more than about this many numbers.
_TIES_UP_TO = 256


def adopted(
    formulation: Formulation,
    kernel: Kernel,
    vectors: Matrix,
    support: Array,
    counts: Array,
    coef: Array,
    rho: Array,
    labels: Array | None,
    sigmoids: Array | None,
) -> KernelModel:
    """The model of LIBSVM's arrays, in which a pair's function is positive for its first class."""
    sign = 1.0 if labels is None else -1.0
    model = KernelModel(
        formulation=formulation,
        kernel=kernel,
        tol=LIBSVM_TOL,
        certificate=NO_CERTIFICATE,
        vectors=vectors,
        support=support.astype(np.int64),
        support_counts=counts.astype(np.int64),
        coef=np.ascontiguousarray(sign * coef),
        intercept=-sign * rho,
        scale=np.ones(len(rho)),
        steps=np.zeros(len(rho), np.int64),
        classes=labels,
        class_weight=None if labels is None else np.ones(len(labels)),
        calibration=None if sigmoids is None else sigmoids * (1, -1),
        precedence=np.arange(len(counts)),
    )
    if labels is not None:
        model = reordered(model, labels.argsort(kind="stable"))
    return replace(model, weights=summed_vectors(model)) if kernel.name == "linear" else model


def summed_vectors(model: KernelModel) -> Matrix:
    """(n_functions, n_columns) Σβx."""
    coef, vectors = model.coefficient_matrix(), model.vectors
    if isinstance(vectors, np.ndarray):
        return coef @ vectors
    columns = used_columns(vectors)
    weights = type(vectors)(coef @ select_columns(vectors, columns))
    return spread_columns(weights.sorted_indices(), columns, vectors.shape[1])


def reordered(model: KernelModel, order: Array) -> KernelModel:
    """The same classifier, with the class that was at `order[c]` now at c."""
    assert model.classes is not None
    k = len(order)
    if np.array_equal(order, np.arange(k)):
        return model
    first, second = order[class_pairs(k).T]
    sign = np.where(first < second, 1.0, -1.0)
    pairs = pairs_of_class(k)[first, second - (second > first)]

    ends, counts = model.support_counts.cumsum(), model.support_counts[order]
    rows = ranges(ends[order] - counts, ends[order])[0]
    own_pairs = pairs_of_class(k)
    others = (first + second)[own_pairs] - order[:, None]
    columns = (others - (others > order[:, None])).repeat(counts, axis=0)
    coef = model.coef[rows[:, None], columns] * sign[own_pairs].repeat(counts, axis=0)

    def taken(values: Array | None, places: Array) -> Array | None:
        return None if values is None else values[places]

    weights, calibration = taken(model.weights, pairs), taken(model.calibration, pairs)
    if isinstance(weights, np.ndarray):
        weights *= sign[:, None]
    elif weights is not None:
        weights.data *= sign.repeat(np.diff(weights.indptr))
    if calibration is not None:
        calibration[:, 1] *= sign
    return replace(
        model,
        vectors=model.vectors if model.kernel.name == "precomputed" else model.vectors[rows],
        support=model.support[rows],
        support_counts=counts,
        coef=coef,
        intercept=model.intercept[pairs] * sign,
        scale=model.scale[pairs],
        steps=model.steps[pairs],
        classes=model.classes[order],
        class_weight=taken(model.class_weight, order),
        weights=weights,
        calibration=calibration,
        squared_norms=taken(model.squared_norms, pairs),
        precedence=taken(model.precedence, order),
    )


def may_tie(model: KernelModel) -> bool:
    cells = len(model.support) * (model.coef.shape[1] + model.vectors.shape[1])
    return model.precedence is not None and 0 < cells <= _TIES_UP_TO


def literal_values(model: KernelModel, X: Matrix) -> Array:
    """Decision values by LIBSVM's own steps, so that a tie by symmetry is exactly zero here too.

    Centring, or a fused multiply-add, would leave a rounding error of either sign.
    """
    assert model.precedence is not None
    if model.kernel.name == "rbf":
        differences = dense(X)[:, None] - dense(model.vectors)
        kernel = np.exp(-model.kernel.gamma * np.square(differences).sum(axis=2))
    else:
        kernel = model.plain(X)
    order = model.precedence.repeat(model.support_counts).argsort(kind="stable")
    terms, n_functions = kernel[:, order, None] * model.coef[order], len(model.intercept)
    places = model.functions[order] + n_functions * np.arange(len(terms))[:, None, None]
    sums = np.bincount(places.ravel(), terms.ravel(), len(terms) * n_functions)
    return sums.reshape(-1, n_functions) + model.intercept
