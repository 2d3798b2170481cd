"""A model's decision functions, from (n_columns, rows) to (n_functions, rows).

Factors are multiplied into the matrices here, because onnxruntime would fuse a scalar that stands
next to a matrix product into that product, as a float32.
"""

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import InputError
from widemargin.files.onnx.graph import Value
from widemargin.model.kernel_model import KernelModel
from widemargin.model.linear_model import LinearModel
from widemargin.model.pairs import pairs_of_class
from widemargin.model.plain import dense, squared_lengths

# Where γ·z² passes this in some column, |x|² + |z|² − 2x·z would round by over 10⁻¹¹.
_SUBTRACT_ABOVE = 1e5
# A dense product is the faster one down to about this share of entries.
_SPARSE_BELOW = 0.02
# A matrix that would take more than 64 MB stays sparse wherever that at least halves it.
_LARGE_ENTRIES, _LARGE_SPARSE_BELOW = 2**23, 0.25
# Sparse rows are padded to the longest of a group, whose lengths are within this factor.
_GROUP_RATIO = 1.3


def decision_values(model: KernelModel | LinearModel, x: Value) -> Value:
    if model.weights is not None:
        return _times(model.weights, x) + model.intercept[:, None]
    assert isinstance(model, KernelModel)
    if not len(model.support):
        return np.zeros((len(model.intercept), 1)) @ x[[0]] + model.intercept[:, None]
    return _expansion(model, _kernel_values(model, x)) + model.intercept[:, None]


def entries_per_row(model: KernelModel | LinearModel) -> int:
    """About the size of the largest tensor that one row needs."""
    matrix: Matrix = model.weights
    if isinstance(model, KernelModel) and matrix is None:
        matrix = model.vectors
    n, d = matrix.shape
    # A sparse product gathers one group of rows at a time.
    sizes = [n, d, matrix.nnz // 4 if _stays_sparse(matrix) else 0]
    if isinstance(model, KernelModel):
        sizes.append(len(model.support_counts) ** 2)
        if model.kernel.name == "rbf" and n:
            sizes.append(n * _far_columns(model)[0].sum())
    return int(max(sizes))


def _kernel_values(model: KernelModel, x: Value) -> Value:
    """(n_support, rows)."""
    kernel = model.kernel
    if kernel.name == "rbf":
        return _rbf_exponents(model, x).op("Exp")
    dots = _times(kernel.gamma * model.vectors, x) + float(kernel.coef0)
    if kernel.name == "poly":
        return dots.op("Pow", float(kernel.degree))
    if kernel.name == "sigmoid":
        return dots.op("Tanh")
    raise InputError(f"the {kernel.name} kernel cannot be exported to ONNX.")


def _rbf_exponents(model: KernelModel, x: Value) -> Value:
    """−γ|x − z|², by a matrix product in the columns where that is accurate."""
    gamma, (far, centre), parts = float(model.kernel.gamma), _far_columns(model), []
    if not far.all():
        near = np.flatnonzero(~far)
        rows, vectors = (x[near], model.vectors[:, near]) if far.any() else (x, model.vectors)
        if centre.any():
            rows, vectors = rows - centre[near, None], vectors - centre[near]
        own = (rows * rows).sum(0) * gamma
        lengths = gamma * squared_lengths(vectors)[:, None]
        parts.append(_times(2 * gamma * vectors, rows) - lengths - own)
    if far.any():
        x.graph.check_room(8 * len(model.support) * int(far.sum()))
        apart = x[np.flatnonzero(far)].new_axis(1) - dense(model.vectors[:, far]).T[:, :, None]
        parts.append((apart * apart).sum(0) * -gamma)
    return x.graph.op("Sum", *parts) if len(parts) > 1 else parts[0]


def _far_columns(model: KernelModel) -> tuple[Array, Array]:
    """Which columns reach too far from the centre, and that centre. Sparse vectors keep theirs."""
    vectors = model.vectors
    low, high = (dense(ends).ravel() for ends in (vectors.min(axis=0), vectors.max(axis=0)))
    centre = low / 2 + high / 2 if isinstance(vectors, np.ndarray) else np.zeros(len(low))
    reach = np.maximum(high - centre, centre - low)
    return np.sqrt(model.kernel.gamma) * reach > np.sqrt(_SUBTRACT_ABOVE), centre


def _expansion(model: KernelModel, kernel: Value) -> Value:
    """Σ β K for each function. A class's vectors count only in that class's pairs."""
    if len(model.intercept) == 1:
        return model.coef.T @ kernel
    graph, counts = kernel.graph, model.support_counts.astype(np.int64)
    coefs = np.split(model.coef, np.cumsum(counts)[:-1])
    kernels = graph.several(len(counts), "Split", kernel, counts, axis=0)
    halves = graph.join([coef.T @ own for coef, own in zip(coefs, kernels, strict=True)])
    first, second = pairs_of_class(len(counts)).ravel().argsort(kind="stable").reshape(-1, 2).T
    return halves[first] + halves[second]


def _stays_sparse(matrix: Matrix) -> bool:
    if isinstance(matrix, np.ndarray):
        return False
    entries = matrix.shape[0] * matrix.shape[1]
    return matrix.nnz < entries * (
        _LARGE_SPARSE_BELOW if entries > _LARGE_ENTRIES else _SPARSE_BELOW
    )


def _times(matrix: Matrix, x: Value) -> Value:
    """matrix @ x. ONNX has no sparse product, so sparse rows gather the entries that they need."""
    if not _stays_sparse(matrix):
        x.graph.check_room(8 * matrix.shape[0] * matrix.shape[1])
        return dense(matrix) @ x
    lengths = np.diff(matrix.indptr)
    groups = np.floor(np.log(np.maximum(lengths, 1)) / np.log(_GROUP_RATIO))
    parts = []
    for group in np.unique(groups):
        rows = matrix[groups == group]
        own = lengths[groups == group, None]
        stored = np.arange(max(own.max(), 1)) < own
        columns, entries = np.zeros(stored.shape, np.int32), np.zeros(stored.shape)
        columns[stored], entries[stored] = rows.indices, rows.data
        parts.append((entries[:, None, :] @ x[columns]).op("Squeeze", [1]))
    return x.graph.join(parts)[groups.argsort(kind="stable").argsort()]
