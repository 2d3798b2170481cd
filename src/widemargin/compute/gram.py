"""The whole kernel matrix at once, for dense data with few rows and very many columns.

Nearly every such row is a support vector, so nearly every value is needed. Symmetry halves the
work, and BLAS is at its best on long rows. The sums are too long for float32.
"""

from itertools import combinations_with_replacement

import numpy as np

from widemargin.compute.budgets import one_blas_thread
from widemargin.compute.jit import compiled
from widemargin.compute.product import apply_function
from widemargin.compute.rounding import rounding_for
from widemargin.compute.rows import DISTANCE, GIVEN, Frame, Shape, choose_frame, offsets_of
from widemargin.compute.simd import lanes, lanes_of
from widemargin.compute.threads import each
from widemargin.compute.workspace import Workspace
from widemargin.core.arrays import Array, Matrix
from widemargin.core.kernel import Kernel

# With fewer columns than this, or more rows than columns, most values may never be needed.
_LEAST_COLUMNS = 512
# A task takes two blocks of this many rows, and centres this many of their columns at a time.
_BLOCK_ROWS, _SLAB_COLUMNS = 768, 1024
# One core's time for a float64 multiply-add, on the safe side.
_SECONDS_EACH = 1e-10


def suits_gram(X: Matrix, frame: Frame, cache_bytes: int) -> bool:
    if not (isinstance(X, np.ndarray) and frame.dense) or frame.shape.function in (DISTANCE, GIVEN):
        return False
    return X.shape[1] >= max(_LEAST_COLUMNS, len(X)) and 8 * len(X) ** 2 <= cache_bytes


def gram_seconds(X: Matrix, threads: int) -> float:
    return _SECONDS_EACH * X.shape[0] ** 2 / 2 * X.shape[1] / threads


class GramWorkspace(Workspace):
    """It works as on a precomputed kernel, but knows the rounding of the real one."""

    def __init__(
        self, X: Array, frame: Frame, threads: int, cache_bytes: int, outputs: int
    ) -> None:
        count = len(X)
        flat = np.zeros(count * count + lanes(np.float64))
        matrix = flat[: count * count].reshape(count, count)
        with np.errstate(over="ignore", invalid="ignore"):
            fill_products(X, frame.centre, frame.scale, threads, matrix)
            lengths = matrix.diagonal().copy()
            offsets = offsets_of(frame, lengths)
            for row, offset in zip(matrix, offsets, strict=True):
                row += offsets + offset
        _apply_to_all(frame.shape, flat)
        given = choose_frame(matrix, Kernel("precomputed"))
        super().__init__(matrix, given, np.float64, threads, cache_bytes - flat.nbytes, outputs)
        self.longest = float(lengths.max())
        self.rounding = rounding_for(frame, self.dtype, frame.n_columns, lengths)


def fill_products(X: Array, centre: Array, scale: float, threads: int, matrix: Array) -> None:
    """The dot products of the rows of (X − centre) × scale."""
    ends = np.linspace(0, len(X), 1 - (-len(X) // _BLOCK_ROWS)).astype(int)
    pairs = list(combinations_with_replacement(map(slice, ends[:-1], ends[1:]), 2))
    # The blocks on the diagonal take half as long, so they are best left to the end.
    pairs.sort(key=lambda pair: pair[0] == pair[1])

    @np.errstate(over="ignore", invalid="ignore")
    def multiply(task: int) -> None:
        upper, lower = pairs[task]
        total = np.zeros(matrix[upper, lower].shape)
        for first in range(0, X.shape[1], _SLAB_COLUMNS):
            slab = slice(first, first + _SLAB_COLUMNS)
            left = X[upper, slab] - centre[slab]
            total += left @ (left if upper == lower else X[lower, slab] - centre[slab]).T
        total *= scale**2
        matrix[upper, lower], matrix[lower, upper] = total, total.T

    with one_blas_thread():
        list(each(multiply, range(len(pairs)), threads))


@compiled
def _apply_to_all(shape: Shape, values: Array) -> None:
    for offset in range(0, len(values) - lanes_of(values), lanes_of(values)):
        apply_function(shape, values, offset)
