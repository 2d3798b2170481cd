"""A fitted linear SVM as plain arrays, and its predictions."""

from dataclasses import dataclass

import numpy as np

from widemargin.compute.cuda.resident import DeviceRows
from widemargin.core.arrays import Array, Matrix
from widemargin.core.certificate import Certificate
from widemargin.core.linear_form import LinearForm
from widemargin.model.plain import dense

# Entries of X that are converted to float64 at a time, so that the copy stays in the cache.
_BLOCK_ENTRIES = 2**17


@dataclass(frozen=True, eq=False)
class LinearModel:
    """One or more decision functions f(x) = w·x + b.

    With two classes there is one, which is positive for the second. With more there is one for
    each class. A regression has one.
    """

    formulation: LinearForm
    # The bound on the relative duality gap.
    tol: float
    certificate: Certificate
    # (n_functions, n_columns) w, dense or CSR, and (n_functions,) b.
    weights: Matrix
    intercept: Array
    # (n_functions, n_training_rows) CSR: the signed multipliers β, which prove the gap.
    dual: Matrix
    # The most steps that any function took.
    steps: int
    # (n_classes,) the sorted labels, and the factor on each one's C. None for a regression.
    classes: Array | None = None
    class_weight: Array | None = None

    def multipliers(self, m: int, least_rows: int = 0) -> Array:
        """Row m of `dual`, dense, and padded with zeros. SciPy's indexing takes far longer."""
        own, size = slice(*self.dual.indptr[m : m + 2]), max(self.dual.shape[1], least_rows)
        return np.bincount(self.dual.indices[own], self.dual.data[own], size).astype(
            float, copy=False
        )


def row_blocks(X: Matrix) -> list[slice]:
    """Runs of rows that are short enough to hold in float64."""
    if X.dtype == np.float64:
        return [slice(None)]
    # A product with sparse rows also costs a pass over the columns.
    entries = _BLOCK_ENTRIES if isinstance(X, np.ndarray) else 32 * max(_BLOCK_ENTRIES, X.shape[1])
    step = 1 + entries * X.shape[0] // (X.size + 1)
    return [slice(first, first + step) for first in range(0, X.shape[0], step)]


def linear_values(X: Matrix, weights: Matrix, intercept: Array | float) -> Array:
    """(n_rows, n_functions), in float64."""
    if isinstance(X, DeviceRows):
        return X.times(dense(weights).T) + intercept
    blocks = row_blocks(X)
    if len(blocks) == 1:
        values = dense(X @ weights.T)
    else:
        values = np.concatenate([dense(X[block] @ weights.T) for block in blocks])
    values += intercept
    return values


def linear_predictions(values: Array, classes: Array | None) -> Array:
    if classes is None:
        return values[:, 0]
    return classes[(values[:, 0] > 0).astype(np.intp) if values.shape[1] == 1 else values.argmax(1)]
