"""How the columns of a file become the columns of a model, as plain arrays.

First `columns` picks them, fills their gaps and encodes their categories. Then `scaling` applies.
A regression's target needs no step here: its scaling is multiplied into the model's coefficients.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.model.sparse_columns import select_columns

Kind = Literal["number", "date", "category"]

# Encoded rows are held sparse when no more than this share of their entries can be non-zero.
SPARSE_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Scaling:
    """Column j becomes (x − offset[j]) × factor[j]."""

    offset: Array
    factor: Array

    def apply(self, X: Matrix) -> Matrix:
        """Sparse rows stay sparse, apart from the columns that have an offset."""
        if isinstance(X, np.ndarray):
            scaled = np.subtract(X, self.offset, order="C")
            scaled *= self.factor
            return scaled
        from scipy import sparse

        rows = sparse.csr_matrix(X, dtype=np.float64, copy=True)
        if self.offset.any():
            rows -= sparse.csr_matrix(self.offset[None, :])[np.zeros(X.shape[0], np.intp)]
        rows.data *= self.factor[rows.indices]
        rows.eliminate_zeros()
        rows.sort_indices()
        return rows


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a table that a model uses.

    A number, or a date as days since 1970, gives one model column, with `fill` in its gaps.
    A category gives one 0/1 column for each of `categories`, in which "" stands for a gap.
    Any other category is 0 in all of them.
    """

    name: str
    # Its place in the training table, from 0.
    place: int
    kind: Kind = "number"
    fill: float = 0.0
    categories: list[str] = field(default_factory=list)
    # What may follow each number, such as "kg".
    unit: str = ""

    @property
    def feature_names(self) -> list[str]:
        if self.kind != "category":
            return [self.name]
        return [f"{self.name} = {category or '(empty)'}" for category in self.categories]


@dataclass(frozen=True, eq=False)
class TableColumns:
    """The table that a model was fitted on, and the columns of it that the model uses."""

    # The name of every column of that table, in order, whether or not it was used.
    names: list[str]
    has_header: bool
    # In the order of the model's columns.
    used: list[Column]
    # The target's place in `names`. A one-class model has none.
    target: int | None
    # Further spellings of a gap, and the order of 01/02/2024 if training showed it.
    missing: list[str] = field(default_factory=list)
    day_first: bool | None = None
    # What may follow each number of a regression's target.
    target_unit: str = ""
    # Whether training read any numbers with a decimal comma, so that 1.234 was over a thousand.
    decimal_comma: bool = False

    @property
    def feature_names(self) -> list[str]:
        """One for each of the model's columns."""
        return [name for column in self.used for name in column.feature_names]

    @cached_property
    def bounds(self) -> Array:
        """`used[u]` gives the model's columns from bounds[u] up to bounds[u + 1]."""
        return np.cumsum(
            [0, *(len(c.categories) if c.kind == "category" else 1 for c in self.used)]
        )

    @cached_property
    def is_category(self) -> Array:
        return np.array([column.kind == "category" for column in self.used])

    def encode(self, values: Array) -> Matrix:
        """The model's columns, unscaled, from one column of `values` for each of `used`.

        A gap in a number is NaN. A category is its place in `categories`, or −1.
        """
        n, width = len(values), int(self.bounds[-1])
        if (gaps := np.isnan(values)).any():
            values = np.where(gaps, [column.fill for column in self.used], values)
        if not (is_category := self.is_category).any():
            return values
        places = self.bounds[:-1] + np.where(is_category, values.clip(0), 0).astype(np.intp)
        entries = np.where(is_category, values >= 0, values)
        if len(self.used) > SPARSE_SHARE * width:
            X = np.zeros((n, width))
            np.put_along_axis(X, places, entries, axis=1)
            return X
        from scipy import sparse

        starts = np.arange(n + 1) * len(self.used)
        rows = sparse.csr_matrix((entries.ravel(), places.ravel(), starts), (n, width))
        rows.eliminate_zeros()
        return rows


@dataclass(frozen=True, eq=False)
class IndexedColumns:
    """The feature index that each of a model's columns had in LIBSVM text, in rising order."""

    features: Array

    @property
    def feature_names(self) -> list[str]:
        return [f"feature {index}" for index in self.features.tolist()]

    def select(self, X: Matrix) -> Matrix:
        """The model's columns of a CSR matrix in which feature i is column i."""
        return select_columns(X, self.features)


@dataclass(frozen=True, eq=False)
class Preparation:
    # None for a pipeline from Python, which takes the model's own columns.
    columns: TableColumns | IndexedColumns | None
    scaling: Scaling
    # Each class as the training file spelt it, such as "+1". None if no file did.
    labels: list[str] | None = None
    # (2, n_columns) the least and greatest training value of each model column, before scaling.
    ranges: Array | None = None


@dataclass(frozen=True, eq=False)
class Treatment:
    """One thing that was done, and the file's columns that it was done to."""

    # Such as "standardised", "gaps filled with the median" or "set aside as an identifier".
    action: str
    columns: list[str]
    sets_aside: bool = False
