"""Whole kernel matrices for rows with many columns, from one matrix of dot products.

The solver computes a working set's block afresh in every round of every fold. With hundreds of
columns, looking those values up is cheaper, and the dot products serve every gamma.
"""

import threading
from functools import cached_property

import numpy as np

from widemargin.compute.budgets import cache_bytes, thread_count
from widemargin.compute.gram import dot_products, gram_seconds, kernel_values
from widemargin.compute.rows import choose_frame
from widemargin.core.arrays import Array, Matrix
from widemargin.core.kernel import Kernel
from widemargin.model.plain import dense
from widemargin.solvers.progress import Run
from widemargin.training.kernel.settings import Settings

# Looking a kernel value up costs about as much as computing it from this many entries.
_LEAST_ENTRIES = 300
# Emptier rows are multiplied faster as they are.
_LEAST_DENSITY = 0.25
# Up to this γ|x|², the rounding of 2x·z − |x|² − |z|² costs a kernel value under two digits.
_LONGEST = 100
# Past this many times a typical squared length, one wide column takes six of the others' digits.
_DROWNS = 1e6

_one_at_a_time = threading.Lock()


def is_wide(X: Matrix, settings: Settings) -> bool:
    """Whether `WideRows` pays, and its matrices fit in half of the cache."""
    # Calibration looks for identical rows, which it cannot do in a rounded matrix.
    if settings.kernel not in ("rbf", "linear") or settings.device != "cpu" or settings.probability:
        return False
    (n_rows, n_columns), matrices = X.shape, 1 + thread_count(settings.n_jobs)
    if n_columns < _LEAST_ENTRIES or 16 * matrices * n_rows**2 > cache_bytes(settings.cache_size):
        return False
    entries = np.count_nonzero(X) if isinstance(X, np.ndarray) else X.nnz
    return entries / n_rows >= max(_LEAST_ENTRIES, _LEAST_DENSITY * n_columns)


class WideRows:
    def __init__(self, X: Matrix) -> None:
        self.X, self._products = X, np.empty((0, 0))

    @cached_property
    @np.errstate(over="ignore", invalid="ignore")
    def _typical_length(self) -> float:
        """A centred row's squared length, if every column had the median variance."""
        variances = dense(self.X[:: 1 + self.X.shape[0] // 64]).var(axis=0, dtype=np.float64)
        varying = variances[variances > 0]
        return len(varying) * float(np.median(varying)) if len(varying) else 0.0

    def kernel_matrix(self, gamma: float | None, threads: int, run: Run) -> Array | None:
        """The RBF kernel's, or with no gamma the linear one's.

        None if rounding would spoil it, or the time left is too short.
        """
        with _one_at_a_time:
            if not self._products.size:
                if run.lacks(lambda: gram_seconds(self.X, threads)):
                    return None
                X = dense(self.X)
                # Neither kernel's model depends on the origin, and the mean is the most accurate.
                with np.errstate(over="ignore", invalid="ignore"):
                    self._products = dot_products(X, X.mean(axis=0, dtype=np.float64), threads)
        lengths = self._products.diagonal()
        if gamma is None:
            return self._products if lengths.max() < _DROWNS * self._typical_length else None
        if not lengths.max() < _LONGEST / gamma:
            return None
        # The frame's centre plays no part, so one row is enough to choose it.
        return kernel_values(choose_frame(self.X[:1], Kernel("rbf", gamma)), self._products)
