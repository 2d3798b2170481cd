"""Evaluating fitted kernel expansions, Σⱼ βⱼ K(x, vⱼ), on new rows."""

from typing import Any

import numpy as np

from widemargin.compute.product import Layout, Plan, Product
from widemargin.compute.rounding import mass, rounding_of
from widemargin.compute.rows import CANCELS_ABOVE, EXP, Rows, careful_frame, choose_frame, prepare
from widemargin.core.arrays import Array, Matrix
from widemargin.core.dual import bounds_of
from widemargin.core.kernel import Kernel


class Expansion:
    """Vector j adds coef[j, k] to the function numbered functions[j, k], for each k."""

    def __init__(
        self,
        kernel: Kernel,
        vectors: Matrix,
        coef: Array,
        functions: Array,
        dtype: Any,
        threads: int,
    ) -> None:
        self.frame, self.dtype = choose_frame(vectors, kernel), dtype
        self.sources, lengths = self._prepare_sources(vectors, threads)
        if dtype == np.float64:
            careful = careful_frame(vectors, self.frame, lengths.max())
            if careful is not self.frame:
                self.frame = careful
                self.sources, lengths = self._prepare_sources(vectors, threads)
        self.cancels = self.frame.shape.function == EXP and lengths.max() >= CANCELS_ABOVE
        self.n_functions = int(functions.max()) + 1
        used, count = coef != 0, np.array([0, len(coef)])
        sources, terms = np.arange(len(coef)), bounds_of(used.sum(axis=1))
        self.plan = Plan(
            count, count[1:], sources, np.full(len(coef), -1), terms, functions[used], coef[used]
        )
        with np.errstate(over="ignore", invalid="ignore"):
            sized = (
                np.abs(coef) * rounding_of(self.frame, self.sources, lengths).size[:, None]
            ).ravel()
            self.masses = mass(*(np.bincount(functions.ravel(), x) for x in (sized, sized * sized)))
            # A value that underflows is off by up to the least normal number, whatever its size.
            totals = np.bincount(functions.ravel(), np.abs(coef).ravel())
            shares = totals / np.maximum(self.masses, np.finfo(float).tiny)
            self.least_error = float(np.finfo(dtype).tiny) * shares.max()

    def __call__(self, X: Matrix, threads: int) -> tuple[Array, Array]:
        """The (n_rows, n_functions) sums, and each row's rounding error for each unit of mass."""
        sums, lengths = self._sums(X, threads)
        return sums, rounding_of(self.frame, self.sources, lengths).error + self.least_error

    def _prepare_sources(self, vectors: Matrix, threads: int) -> tuple[Rows, Array]:
        return prepare(vectors, self.frame, self.dtype, threads)

    def _sums(self, X: Matrix, threads: int) -> tuple[Array, Array]:
        """Also returns the rows' squared lengths."""
        targets, lengths = prepare(X, self.frame, self.dtype, threads)
        count, outputs = X.shape[0], self.n_functions
        ends = np.array([[0, count], [0, outputs]])
        layout = Layout(np.arange(count), ends[0], ends[1], np.arange(outputs) * count)
        sums = np.zeros((outputs, count))
        product = Product(self.frame.shape, targets, self.sources, threads, outputs)
        product(layout, self.plan, sums.reshape(-1))
        return sums.T, lengths
