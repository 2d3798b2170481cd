"""The linear solvers' products on a GPU, through cuBLAS and cuSPARSE, all in float64."""

import numpy as np

from widemargin.compute.cuda.card import Card
from widemargin.core.arrays import Array, Matrix
from widemargin.solvers.linear.design import Design

# The rows of a Gram matrix are copied out in dense blocks of this many entries.
_BLOCK_ENTRIES = 2**25


class CudaDesign(Design):
    """The rows stay on the host too, for coordinate descent, which takes them one by one."""

    def __init__(self, X: Matrix, threads: int, card: Card) -> None:
        super().__init__(X, threads)
        self.card, self._dense = card, isinstance(X, np.ndarray)
        with card.allocating(12 * X.size):
            if self._dense:
                self._X = card.upload(self.X).astype(np.float64, copy=False)
            else:
                self._X = card.sparse(X)
            # cuSPARSE would multiply by a transpose with atomics, whose order varies.
            self._transpose = self._X.T if self._dense else card.sparse(X.T.tocsr())
            # Classes and folds run on other threads, which have their own current streams.
            card.xp.cuda.get_current_stream().synchronize()

    def products(self, chosen: Array, w: Array) -> Array:
        with self.card.allocating(8 * self.n_rows):
            return np.asarray((self._X @ self.card.upload(w[:-1])).get()[chosen] + w[-1])

    def total(self, chosen: Array, coef: Array) -> Array:
        with self.card.allocating(8 * (self.n_rows + self.width)):
            by_row = self.card.upload(np.bincount(chosen, coef, self.n_rows), np.float64)
            return np.append((self._transpose @ by_row).get(), coef.sum())

    def gram(self, chosen: Array, weight: Array) -> Array:
        card, size = self.card, self.width + 1
        step = 1 + _BLOCK_ENTRIES // size
        with card.allocating(16 * size * (min(len(chosen), step) + size)):
            gram = card.zeros(size * size).reshape(size, size)
            for run in (slice(first, first + step) for first in range(0, len(chosen), step)):
                rows = self._X[card.upload(chosen[run], np.int32)]
                block = card.empty((rows.shape[0], size))
                block[:, :-1], block[:, -1] = rows if self._dense else rows.toarray(), 1.0
                block *= card.upload(np.sqrt(weight[run]))[:, None]
                gram += block.T @ block
            return np.asarray(gram.get())
