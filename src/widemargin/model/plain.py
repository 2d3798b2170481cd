"""Kernel values in plain float64 NumPy, for `verify` and for small predictions."""

from collections.abc import Callable

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.core.kernel import Kernel

# Entries in one block of kernel values: 8 MB.
BLOCK_ENTRIES = 2**20
# Past this γ(|x|² + |z|²), the rounding of |x|² + |z|² − 2x·z starts to show.
_SUBTRACT_ABOVE = 1e3
# Filling in this many cells takes no longer than setting up a product of two sparse matrices.
_ALWAYS_DENSE = 100_000

# Each kernel's values from the dot products, or if it is radial, from the squared distances.
_FUNCTIONS: dict[str, Callable[[Kernel, Array], Array]] = {
    "linear": lambda k, dots: dots,
    "poly": lambda k, dots: (k.gamma * dots + k.coef0) ** k.degree,
    "sigmoid": lambda k, dots: np.tanh(k.gamma * dots + k.coef0),
    "rbf": lambda k, squares: np.exp(np.multiply(squares, -k.gamma, squares), squares),
}


def diagonal(kernel: Kernel, X: Matrix) -> Array:
    """K(x, x) for each row."""
    measure = np.zeros(X.shape[0]) if kernel.radial else squared_lengths(X)
    return _FUNCTIONS[kernel.name](kernel, measure)


def dense(matrix: Matrix) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def squared_lengths(X: Matrix) -> Array:
    if isinstance(X, np.ndarray):
        return np.einsum("ij,ij->i", X, X)
    rows = np.arange(X.shape[0]).repeat(np.diff(X.indptr))
    return np.bincount(rows, np.square(X.data), X.shape[0])


class PlainKernel:
    """Called on rows X, gives K(X, vectors). For a precomputed kernel, `vectors` is row numbers."""

    def __init__(self, kernel: Kernel, vectors: Matrix) -> None:
        self.kernel, self.vectors, self.centred = kernel, vectors, vectors
        if kernel.radial:
            is_dense = isinstance(vectors, np.ndarray) and len(vectors)
            self._centre_on(vectors.mean(axis=0) if is_dense else None)
            if is_dense and kernel.gamma * self.longest > _SUBTRACT_ABOVE:
                # A code such as 99999 pulls the mean away from every row.
                self._centre_on(np.median(vectors[:: 1 + len(vectors) // 256], axis=0))

    def _centre_on(self, centre: Array | None) -> None:
        self.centre = centre
        self.centred = self.vectors if centre is None else self.vectors - centre
        self.lengths = squared_lengths(self.centred)
        self.longest = self.lengths.max(initial=0.0)

    def __call__(self, X: Matrix) -> Array:
        kernel = self.kernel
        if kernel.name == "precomputed":
            return X[:, self.vectors]
        X = X.astype(np.float64, copy=False)
        if isinstance(self.vectors, np.ndarray):
            X = dense(X)
        measure = self._squared_distances(X) if kernel.radial else self._dots(X)
        return _FUNCTIONS[kernel.name](kernel, measure)

    def _dots(self, X: Matrix) -> Array:
        if isinstance(self.centred, np.ndarray):
            return X @ self.centred.T
        # A dense factor is quicker, unless filling it in takes longer than the product.
        cells = X.shape[0] * X.shape[1]
        pays = cells <= min(_ALWAYS_DENSE + X.shape[0] * self.centred.nnz / 4, 4 * BLOCK_ENTRIES)
        return dense(self.centred @ (dense(X) if pays else X).T).T

    def _squared_distances(self, X: Matrix) -> Array:
        centred = X if self.centre is None else X - self.centre
        own = squared_lengths(centred)
        distances = self._dots(centred)
        distances *= -2.0
        distances += self.lengths
        distances += own[:, None]
        if self.kernel.gamma * (own.max() + self.longest) > _SUBTRACT_ABOVE:
            # Rows that are close to each other but far from the centre are subtracted instead.
            rows, columns = np.nonzero(~(distances > 1e-2 * (own[:, None] + self.lengths)))
            entries = self.vectors.size / max(self.vectors.shape[0], 1)
            step = 1 + int(BLOCK_ENTRIES / (entries + 1))
            X = X if isinstance(self.vectors, np.ndarray) else type(self.vectors)(X)
            for first in range(0, len(rows), step):
                i, j = rows[first : first + step], columns[first : first + step]
                distances[i, j] = squared_lengths(X[i] - self.vectors[j])
        return distances
