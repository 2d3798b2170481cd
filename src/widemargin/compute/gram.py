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
_BLOCK_ROWS, _SLAB_COLUMNS = 768, 2048
# A centre whose squared length is under this share of a row's is left in an RBF kernel's rows.
_SLIGHT = 0.25
# One core's time for a float64 multiply-add, doubled to leave as long again for the solver.
_SECONDS_EACH = 2e-10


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
        centred = frame.centre.any() and not (frame.kernel.radial and _is_slight(frame.centre, X))
        products = dot_products(X, frame.centre if centred else None, threads)
        with np.errstate(over="ignore", invalid="ignore"):
            lengths = frame.scale**2 * products.diagonal()
        matrix = kernel_values(frame, products, overwrite=True)
        given = choose_frame(matrix, Kernel("precomputed"))
        super().__init__(matrix, given, np.float64, threads, cache_bytes - matrix.nbytes, outputs)
        self.longest = float(lengths.max())
        self.rounding = rounding_for(frame, self.dtype, frame.n_columns, lengths)


@np.errstate(over="ignore", invalid="ignore")
def _is_slight(centre: Array, X: Array) -> bool:
    """Whether it adds too little to the rows' lengths, and so to their rounding, to be removed."""
    sample = X[:: 1 + len(X) // 8]
    return bool(np.square(centre).sum() < _SLIGHT * np.square(sample, dtype=float).sum(1).min())


def dot_products(X: Array, centre: Array | None, threads: int) -> Array:
    """Those of the rows of X − centre."""
    in_place = centre is None and X.dtype == np.float64 and X.flags.forc
    centre = np.zeros(X.shape[1]) if centre is None else centre
    matrix = _padded_square(len(X))
    ends = np.linspace(0, len(X), 1 - (-len(X) // _BLOCK_ROWS)).astype(int)
    pairs = list(combinations_with_replacement(map(slice, ends[:-1], ends[1:]), 2))
    # The blocks on the diagonal take half as long, so they are best left to the end.
    pairs.sort(key=lambda pair: pair[0] == pair[1])

    @np.errstate(over="ignore", invalid="ignore")
    def multiply(task: int) -> None:
        upper, lower = pairs[task]
        total = X[upper] @ X[lower].T if in_place else _centred_block(X, upper, lower, centre)
        matrix[upper, lower], matrix[lower, upper] = total, total.T

    with one_blas_thread():
        list(each(multiply, range(len(pairs)), threads))
    return matrix


def _centred_block(X: Array, upper: slice, lower: slice, centre: Array) -> Array:
    total, part = np.zeros((2, upper.stop - upper.start, lower.stop - lower.start))
    # New memory for each slab would add a tenth to the time.
    rooms = [np.empty((count, _SLAB_COLUMNS)) for count in total.shape]
    for first in range(0, X.shape[1], _SLAB_COLUMNS):
        slab = slice(first, first + _SLAB_COLUMNS)
        left, right = (room[:, : len(centre[slab])] for room in rooms)
        np.subtract(X[upper, slab], centre[slab], out=left)
        right = left if upper == lower else np.subtract(X[lower, slab], centre[slab], out=right)
        total += np.matmul(left, right.T, out=part)
    return total


def kernel_values(frame: Frame, products: Array, overwrite: bool = False) -> Array:
    """The kernel matrix, from what `dot_products` returned."""
    matrix, gain = products if overwrite else _padded_square(len(products)), frame.scale**2
    with np.errstate(over="ignore", invalid="ignore"):
        offsets = offsets_of(frame, gain * products.diagonal())
    _fill(frame.shape, gain, offsets, products, matrix.base)
    return matrix


def _padded_square(count: int) -> Array:
    """Its `base` is flat, and has room for a last Wide value."""
    return np.zeros(count**2 + lanes(np.float64))[: count**2].reshape(count, count)


@compiled
def _fill(shape: Shape, gain: float, offsets: Array, products: Array, values: Array) -> None:
    for i in range(len(offsets)):
        row = values[i * len(offsets) :]
        for j in range(len(offsets)):
            row[j] = gain * products[i, j] + (offsets[i] + offsets[j])
    for offset in range(0, products.size, lanes_of(values)):
        apply_function(shape, values, offset)
