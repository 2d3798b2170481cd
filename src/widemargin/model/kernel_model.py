"""A fitted kernel SVM as plain arrays."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.core.certificate import Certificate
from widemargin.core.formulation import Formulation
from widemargin.core.kernel import Kernel
from widemargin.model.pairs import pairs_of_class
from widemargin.model.plain import BLOCK_ENTRIES, PlainKernel, dense

# Dense rows of this many columns go at least the second number at a time, if the support vectors
# are as many. BLAS copies all those vectors for each block.
WIDE_COLUMNS, _LEAST_WIDE_ROWS = 2000, 256


@dataclass(frozen=True, eq=False)
class KernelModel:
    """One or more decision functions f(x) = Σ βᵢ K(x, vᵢ) + b over shared support vectors.

    A classifier has one function for each class pair (0, 1), (0, 2), …, (1, 2), …, which is
    positive for the pair's second class. Any other model has one function.
    """

    formulation: Formulation
    kernel: Kernel
    # The bound on the violation, after any scaling to the problem's units.
    tol: float
    certificate: Certificate
    # (n_support, n_columns) float64, dense or CSR, grouped by class.
    vectors: Matrix
    # (n_support,) the training row that each vector came from.
    support: Array
    # (n_classes,) the number of vectors in each class; (1,) where there are no classes.
    support_counts: Array
    # (n_support, max(1, n_classes − 1)) β, against each of the vector's other classes in order.
    coef: Array
    # (n_functions,) b.
    intercept: Array
    # (n_functions,) what the dual solution was divided by: the margin ρ of ν-SVC, otherwise 1.
    scale: Array
    # (n_functions,) the SMO steps taken.
    steps: Array
    # (n_classes,) the sorted labels, and the factor on each one's C. None without classes.
    classes: Array | None = None
    class_weight: Array | None = None
    # (n_functions, n_columns) w, dense or CSR, for the linear kernel only, which predicts from it.
    weights: Matrix | None = None
    # (n_functions, 2) A and B of P(second class) = 1 / (1 + exp(A f + B)), if calibrated.
    calibration: Array | None = None
    # (n_functions,) |w|² in the kernel's space, as the solver found it.
    squared_norms: Array | None = None
    # (n_classes,) each class's place in LIBSVM's order, for a model that keeps LIBSVM's rules:
    # f = 0 goes to the later class or is an outlier, a tied vote goes to the earliest, and
    # calibration changes no prediction.
    precedence: Array | None = None
    # The feature index of column 0, for a model from a LIBSVM file. Such a file gives no number of
    # columns, so its model takes rows of any width.
    first_index: int | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached for prediction."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def plain(self) -> PlainKernel:
        given = self.kernel.name == "precomputed"
        return PlainKernel(self.kernel, self.support if given else self.vectors)

    @cached_property
    def functions(self) -> Array:
        """Laid out as `coef`: the function that each coefficient belongs to."""
        return pairs_of_class(len(self.support_counts)).repeat(self.support_counts, axis=0)

    def coefficient_matrix(self) -> Matrix:
        """(n_functions, n_support) β, sparse unless it is small and the vectors are dense."""
        shape = len(self.intercept), len(self.support)
        places = self.functions.ravel(), np.arange(shape[1]).repeat(self.coef.shape[1])
        if isinstance(self.vectors, np.ndarray) and shape[0] * shape[1] <= BLOCK_ENTRIES:
            matrix = np.zeros(shape)
            matrix[places] = self.coef.ravel()
            return matrix
        from scipy.sparse import csr_array

        return csr_array((self.coef.ravel(), places), shape)

    def blocks(self, n_rows: int) -> list[slice]:
        """Runs of rows that are short enough to pass to `values`."""
        width = self.vectors.shape[1] if isinstance(self.vectors, np.ndarray) else 0
        kernel_values = 0 if self.weights is not None else len(self.support)
        step = 1 + BLOCK_ENTRIES // max(kernel_values, len(self.intercept), width)
        if width >= WIDE_COLUMNS:
            step = max(step, min(kernel_values, _LEAST_WIDE_ROWS))
        return [slice(first, first + step) for first in range(0, n_rows, step)]

    def values(self, X: Matrix) -> Array:
        """(n_rows, n_functions) decision values, in plain NumPy."""
        if self.weights is not None:
            return dense(self.weights @ X.T).T + self.intercept
        kernel = self.plain(X)
        if len(self.intercept) == 1:
            return kernel @ self.coef + self.intercept
        # With a row for each function, a class's functions are added to as whole rows.
        values, first = self.intercept[:, None].repeat(X.shape[0], axis=1), 0
        for functions, count in zip(
            pairs_of_class(len(self.support_counts)), self.support_counts.tolist(), strict=True
        ):
            own = slice(first, first + count)
            values[functions] += self.coef[own].T @ kernel[:, own].T
            first += count
        return values.T
