"""X as the linear solvers read it, and the way between their coefficients and a model's."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from widemargin.compute.cuda.card import open_card
from widemargin.compute.cuda.resident import on_host
from widemargin.core.arrays import Array, Matrix
from widemargin.solvers.linear.design import Design, compressed
from widemargin.solvers.linear.on_card import CudaDesign
from widemargin.training.linear.offsets import without_offsets
from widemargin.training.linear.settings import LinearSettings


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
    columns, places = np.unique(X.indices, return_inverse=True)
    return sparse.csr_matrix((X.data, places, X.indptr), (X.shape[0], len(columns))), columns
