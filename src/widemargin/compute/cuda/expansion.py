"""Evaluating fitted kernel expansions on the card."""

from typing import Any

import numpy as np

from widemargin.compute.cuda import card as cards
from widemargin.compute.cuda.cache import add_stored
from widemargin.compute.cuda.product import Product, Runs
from widemargin.compute.cuda.rows import prepare_on, stays_sparse
from widemargin.compute.expansion import Expansion
from widemargin.compute.rows import Rows
from widemargin.core.arrays import Array, Matrix
from widemargin.core.dual import bounds_of
from widemargin.core.kernel import Kernel

# The rows that are worked on at once, and their kernel values, take this share of the free memory.
_MEMORY_SHARE = 1 / 4


class CudaExpansion(Expansion):
    def __init__(
        self,
        kernel: Kernel,
        vectors: Matrix,
        coef: Array,
        functions: Array,
        dtype: Any,
        threads: int,
    ) -> None:
        self.card = card = cards.open_card()
        super().__init__(kernel, vectors, coef, functions, dtype, threads)
        # Each function is one problem, whose sources are its own vectors.
        plan, order = self.plan, self.plan.output.argsort(kind="stable")
        vector_of_term = plan.rows.repeat(np.diff(plan.terms))
        bounds = bounds_of(np.bincount(plan.output, minlength=self.n_functions))
        self._terms = Runs.of(card, vector_of_term[order], bounds)
        self._coef = card.upload(plan.coef[order])
        self._vectors = Runs.of(card, plan.rows, plan.bounds)

    def _prepare_sources(self, vectors: Matrix, threads: int) -> tuple[Rows, Array]:
        self._sparse = stays_sparse(self.card, vectors, self.frame)
        return prepare_on(self.card, vectors, self.frame, self.dtype, self._sparse)

    def _sums(self, X: Matrix, threads: int) -> tuple[Array, Array]:
        width = X.size // X.shape[0] if self._sparse else self.sources.n_columns
        stored = self._vectors.longest * (self.n_functions > 1)
        row_bytes = 16 * (width + self.n_functions + 1) + stored * np.dtype(self.dtype).itemsize
        step = 1 + int(_MEMORY_SHARE * self.card.free_bytes()) // row_bytes
        parts = [self._part(X[first : first + step]) for first in range(0, X.shape[0], step)]
        sums, lengths = zip(*parts, strict=True)
        return np.concatenate(sums), np.concatenate(lengths)

    def _part(self, X: Matrix) -> tuple[Array, Array]:
        card, count, outputs = self.card, int(X.shape[0]), self.n_functions
        targets, lengths = prepare_on(card, X, self.frame, self.dtype, self._sparse)
        product = Product(card, self.frame.shape, targets, self.sources)
        runs = Runs.of(card, np.tile(np.arange(count), outputs), np.arange(outputs + 1) * count)
        sums = card.zeros(outputs * count)
        if outputs > 1:
            # A kernel value serves several functions, so it is stored.
            store = card.empty(self._vectors.longest * count, self.dtype)
            once = Runs.of(card, np.arange(count), np.array([0, count]))
            product.store(once, self._vectors, card.upload(self.plan.rows * count), store)
            add_stored(card, runs, self._terms, self._coef, self._vectors.rows, count, store, sums)
        else:
            product.add(runs, self._terms, self._coef, sums)
        return sums.get().reshape(outputs, count).T, lengths
