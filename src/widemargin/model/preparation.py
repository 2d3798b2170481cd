"""How the columns of a file become the columns of a model, as plain arrays."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from widemargin.core.arrays import Array, Matrix


@dataclass(frozen=True, eq=False)
class Scaling:
    """Column j becomes (x − offset[j]) × factor[j]."""

    offset: Array
    factor: Array

    def apply(self, X: Matrix) -> Matrix:
        """Sparse rows stay sparse, apart from the columns that have an offset."""
        if not sparse.issparse(X):
            return (X - self.offset) * self.factor
        ones = sparse.csr_matrix(np.ones((X.shape[0], 1)))
        scaled = sparse.csr_matrix(X) - ones @ sparse.csr_matrix(self.offset[None, :])
        scaled.data *= self.factor[scaled.indices]
        scaled.eliminate_zeros()
        scaled.sort_indices()
        return scaled


@dataclass(frozen=True, eq=False)
class TableColumns:
    """Where a model's columns were in the table that it was fitted on."""

    # The name of every column of that table, in order, whether or not it was used.
    names: list[str]
    has_header: bool
    # Places in `names`: of each of the model's columns, and of the labels.
    features: Array
    target: int

    @property
    def feature_names(self) -> list[str]:
        return [self.names[column] for column in self.features]


@dataclass(frozen=True, eq=False)
class IndexedColumns:
    """The feature index that each of a model's columns had in LIBSVM text, in rising order."""

    features: Array

    def select(self, X: Matrix) -> Matrix:
        """The model's columns of a CSR matrix in which feature i is column i."""
        # SciPy's own indexing would allocate an array as long as the largest index.
        places = np.searchsorted(self.features, X.indices)
        known = self.features.take(places, mode="clip") == X.indices
        row_starts = np.append(0, np.cumsum(known))[X.indptr]
        shape = (X.shape[0], len(self.features))
        return sparse.csr_matrix((X.data[known], places[known], row_starts), shape)


@dataclass(frozen=True, eq=False)
class Preparation:
    columns: TableColumns | IndexedColumns
    scaling: Scaling
    # Each class as the training file spelt it, such as "+1".
    labels: list[str]
