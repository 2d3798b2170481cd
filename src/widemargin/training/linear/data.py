"""X as the linear solvers read it, and the way between their coefficients and a model's."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from widemargin.compute.cuda.card import open_card
from widemargin.compute.cuda.resident import on_host
from widemargin.compute.jit import compiled
from widemargin.core.arrays import Array, Matrix
from widemargin.solvers.linear.design import Design
from widemargin.solvers.linear.on_card import CudaDesign
from widemargin.training.linear.offsets import without_offsets
from widemargin.training.linear.settings import LinearSettings

# Long dense rows that are mostly zeros are read faster from a sparse copy, which is the smaller.
_COMPRESS_BELOW, _COMPRESS_FROM_WIDTH, _COMPRESS_FROM_ROWS = 0.25, 128, 2000
# Rows whose density is looked at first, and entries that are copied at a time.
_SAMPLE_ROWS, _BLOCK_ENTRIES = 256, 2**16


class LinearData:
    """Prepared once, for any number of fits whose settings have the same kind of intercept.

    X is finite, and is a float array or canonical CSR.
    """

    def __init__(self, X: Matrix, settings: LinearSettings) -> None:
        self.X = X = on_host(X)
        self._kind: Callable[[Matrix, int], Design] = Design
        if settings.device == "cuda":
            self._kind = partial(CudaDesign, card=open_card())
        rows, self._columns = _without_empty_columns(X)
        # Only a free intercept can absorb an offset without changing the problem.
        rows, self.offsets = without_offsets(rows) if settings.form.free_intercept else (rows, None)
        self._rows = compressed(rows)
        self._designs: dict[int, Design] = {}

    def design(self, threads: int) -> Design:
        if threads not in self._designs:
            self._designs[threads] = self._kind(self._rows, threads)
            self._rows = self._designs[threads].X
        return self._designs[threads]

    def inward(self, weights: Array, intercept: float) -> Array:
        """A solver's w, which ends with b."""
        w = np.append(weights[self._columns], intercept)
        if self.offsets is not None:
            w[-1] += w[:-1] @ self.offsets
        return w

    def outward(self, w: Array, weights: Array) -> float:
        """Write a solver's w into a model's `weights`, which are zero, and return the intercept."""
        weights[self._columns] = w[:-1]
        return float(w[-1] if self.offsets is None else w[-1] - w[:-1] @ self.offsets)


def _without_empty_columns(X: Matrix) -> tuple[Matrix, Array | slice]:
    """With more columns than entries, as after hashing, the empty ones would take all the time."""
    if isinstance(X, np.ndarray) or not 0 < X.nnz < X.shape[1]:
        return X, slice(None)
    # Only the entries of these that are written take any memory.
    used, places = np.zeros(X.shape[1], np.bool_), np.empty(X.shape[1], X.indices.dtype)
    used[X.indices] = True
    columns = used.nonzero()[0]
    places[columns] = np.arange(len(columns))
    parts = X.data, places[X.indices], X.indptr
    return sparse.csr_matrix(parts, (X.shape[0], len(columns))), columns


@compiled
def _compress(X: Array, values: Array, columns: Array, ends: Array, count: int) -> None:
    for i in range(len(X)):
        for j in range(X.shape[1]):
            values[count], columns[count] = X[i, j], j
            count += X[i, j] != 0
        ends[i] = count


def compressed(X: Matrix) -> Matrix:
    """X, or a sparse copy of it if that is quicker to work on."""
    n_rows, width = X.shape
    if (
        not isinstance(X, np.ndarray)
        or width < _COMPRESS_FROM_WIDTH
        or n_rows < _COMPRESS_FROM_ROWS
    ):
        return X
    sample = X[:: 1 + n_rows // _SAMPLE_ROWS]
    if np.count_nonzero(sample) > _COMPRESS_BELOW * sample.size:
        return X
    step = 1 + _BLOCK_ENTRIES // width
    blocks = [slice(first, first + step) for first in range(0, n_rows, step)]
    count = sum(np.count_nonzero(X[block] != 0) for block in blocks)
    if count > _COMPRESS_BELOW * X.size:
        return X
    # The loop writes one entry past the last that it keeps.
    values, columns = np.empty(count + 1, X.dtype), np.empty(count + 1, np.int32)
    offsets = np.zeros(n_rows + 1, np.int64)
    for block in blocks:
        part = np.array(X[block], order="C")
        _compress(part, values, columns, offsets[1:][block], offsets[block.start])
    return sparse.csr_matrix((values[:count], columns[:count], offsets), X.shape)
