"""widemargin's models to and from the arrays of a LIBSVM model file."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import InputError
from widemargin.core.formulation import Formulation
from widemargin.core.kernel import Kernel
from widemargin.files.libsvm.models import LibsvmModel
from widemargin.model.foreign import adopted
from widemargin.model.kernel_model import KernelModel
from widemargin.model.linear_model import LinearModel
from widemargin.model.pairs import class_pairs, sides_of_class
from widemargin.model.plain import squared_lengths
from widemargin.model.sparse_columns import compact, spread_columns

# A linear-kernel model is written as w if LIBSVM's Σβ x·z would lose this share of `tol`.
_LOST_SHARE = 1e-3


def from_libsvm(stored: LibsvmModel, source: str) -> KernelModel:
    """Column j is feature j + 1, or feature j if the model uses index 0."""
    if stored.labels is not None and len(stored.labels) < 2:
        raise InputError(f"{source} has only one class, so only svm-predict can use it.")
    X, n = stored.vectors, len(stored.coef)
    if stored.kernel.name == "precomputed":
        first_index, support = 1, X[:, :1].toarray()[:, 0] - 1
        vectors = np.empty((0, int(support.max(initial=0)) + 1))
    else:
        first_index, support = int(X.indices.min(initial=1) > 0), np.arange(n)
        shape = n, max(1, X.shape[1] - first_index)
        vectors = compact(sparse.csr_matrix((X.data, X.indices - first_index, X.indptr), shape))
    sigmoids = None
    if stored.prob_a is not None and stored.prob_b is not None:
        sigmoids = np.column_stack([stored.prob_a, stored.prob_b])
    counts = np.array([n]) if stored.counts is None else stored.counts
    arrays = support, counts, stored.coef, stored.rho, stored.labels, sigmoids
    model = adopted(Formulation(stored.svm_type), stored.kernel, vectors, *arrays)
    return replace(model, first_index=first_index)


def to_libsvm(model: KernelModel, labels: Array | None, features: Array | int) -> LibsvmModel:
    """The classes stay in the model's order.

    `features` has the index of each of its columns, or of the first where they run on from that.
    For a precomputed kernel, the indices are the training rows' serial numbers.
    """
    vectors, coef, counts = model.vectors, model.coef, model.support_counts
    if model.kernel.name == "precomputed":
        serials = model.support + features if isinstance(features, int) else features[model.support]
        vectors = sparse.csr_matrix(serials[:, None].astype(np.float64))
    else:
        if _cancels(model):
            vectors, coef, counts = _as_weights(model)
        vectors = _indexed(vectors, features)
    name = model.formulation.name
    if labels is None:
        return LibsvmModel(name, model.kernel, vectors, coef, -model.intercept)
    sigmoids = () if model.calibration is None else (model.calibration * (1, -1)).T
    return LibsvmModel(
        name, model.kernel, vectors, -coef, model.intercept, labels, counts, *sigmoids
    )


def linear_to_libsvm(
    model: LinearModel, labels: Array | None, features: Array | int
) -> LibsvmModel:
    """Each w is a support vector, and a pair's function is the difference of its classes' own.

    The class with the greatest value then wins all its pairs. The classes are listed backwards,
    so that a tie goes to the earliest of them, as in widemargin.
    """
    kernel, vectors = Kernel("linear"), _indexed(model.weights, features)[::-1]
    rho, coef, counts = -model.intercept[::-1], np.ones((1, 1)), np.array([1, 0])
    if labels is None:
        return LibsvmModel("epsilon_svr", kernel, vectors, coef, rho)
    if (k := len(labels)) > 2:
        first, second = class_pairs(k).T
        rho, coef, counts = rho[first] - rho[second], -sides_of_class(k), np.ones(k, np.int64)
    return LibsvmModel("c_svc", kernel, vectors, coef, rho, labels[::-1], counts)


def _indexed(vectors: Matrix, features: Array | int) -> Matrix:
    rows = sparse.csr_matrix(vectors)
    if isinstance(features, int):
        shape = rows.shape[0], rows.shape[1] + features
        return sparse.csr_matrix(
            (rows.data, rows.indices + features, rows.indptr), shape
        ).sorted_indices()
    return spread_columns(rows, features).sorted_indices()


def _cancels(model: KernelModel) -> bool:
    if model.weights is None:
        return False
    lengths = np.sqrt(squared_lengths(model.vectors))
    terms = (lengths @ np.abs(model.coef)).max() * lengths.max(initial=0)
    return bool(np.finfo(float).eps * terms > _LOST_SHARE * model.tol)


def _as_weights(model: KernelModel) -> tuple[Matrix, Array, Array]:
    """Each function's w as a vector of its first class, with no coefficient in any other."""
    k = len(model.support_counts)
    if k == 1:
        return model.weights, np.ones((1, 1)), np.ones(1, np.int64)
    first, second = class_pairs(k).T
    return model.weights, np.eye(k - 1)[second - 1], np.bincount(first, minlength=k)
