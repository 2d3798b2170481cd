"""`svm-scale`'s linear maps, and its range file."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import sparse

from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import InputError, quoted
from widemargin.files.libsvm.fields import MAX_INDEX
from widemargin.files.libsvm.rows import filled_lines, numbers_in
from widemargin.files.text import read_text
from widemargin.model.sparse_columns import (
    column_places,
    select_columns,
    spread_columns,
    used_columns,
)

# Entries that are scaled at a time, so that sparse rows never become dense all at once.
_ENTRIES_AT_ONCE = 2**17


@dataclass(frozen=True, eq=False)
class Ranges:
    """Feature `features[j]` goes from [least[j], most[j]] to `limits`. Others are dropped."""

    limits: tuple[float, float]
    features: Array
    least: Array
    most: Array
    # The labels' limits, and then their own least and most, if they are scaled too.
    target: tuple[float, float, float, float] | None = None

    @cached_property
    def _moved_zeros(self) -> Matrix:
        """One row, in which an imaginary part holds a place for each zero that will not stay so."""
        moved = stretched(np.zeros(len(self.features)), *self.limits, self.least, self.most) != 0
        return sparse.csr_matrix(1j * moved[None, :])

    def rows_at_once(self, X: Matrix) -> int:
        return 1 + _ENTRIES_AT_ONCE // max(1, self._moved_zeros.nnz, X.nnz // X.shape[0])

    def scaled(self, X: Matrix) -> Matrix:
        """Feature i is column i."""
        X, places = select_columns(X, self.features), self._moved_zeros
        if X.nnz < X.shape[0] * X.shape[1] and places.nnz:
            X = X + places[np.zeros(X.shape[0], np.intp)]
        ends = self.least.take(X.indices), self.most.take(X.indices)
        values = stretched(X.data.real, *self.limits, *ends)
        X = sparse.csr_matrix((values, X.indices, X.indptr.copy()), X.shape)
        X.eliminate_zeros()
        return spread_columns(X, self.features)


def stretched(
    values: Array, lower: float, upper: float, least: Array | float, most: Array | float
) -> Array:
    """In LIBSVM's order of operations, so that the same values come out as exactly zero."""
    with np.errstate(all="ignore"):
        result = lower + (upper - lower) * (values - least) / (most - least)
    result[values == most] = upper
    result[values == least] = lower
    return result


class Extremes:
    """The least and greatest label, and value of each feature, in the rows seen so far."""

    def __init__(self) -> None:
        self.n_rows, self.labels = 0, (math.inf, -math.inf)
        self.features = np.empty(0, np.int64)
        self.least = self.most = self.counts = np.empty(0)

    def add(self, X: Matrix, y: Array) -> None:
        self.n_rows += len(y)
        self.labels = min(self.labels[0], y.min()), max(self.labels[1], y.max())
        features = np.union1d(self.features, used_columns(X))
        old, new = features.searchsorted(self.features), column_places(X, features)
        least, most = np.full(len(features), np.inf), np.full(len(features), -np.inf)
        counts = np.bincount(new, minlength=len(features)).astype(np.float64)
        least[old], most[old] = self.least, self.most
        counts[old] += self.counts
        np.minimum.at(least, new, X.data)
        np.maximum.at(most, new, X.data)
        self.features, self.least, self.most, self.counts = features, least, most, counts

    def ranges(self, limits: tuple[float, float]) -> Ranges:
        """An absent entry counts as zero, and a constant feature is left out."""
        has_zero = self.counts < self.n_rows
        least = np.where(has_zero, np.minimum(self.least, 0), self.least)
        most = np.where(has_zero, np.maximum(self.most, 0), self.most)
        varies = least < most
        return Ranges(limits, self.features[varies], least[varies], most[varies])


def ranges_text(ranges: Ranges) -> str:
    def line(values: Iterable[float]) -> str:
        return " ".join(f"{value:.17g}" for value in values)

    target = ["y", line(ranges.target[:2]), line(ranges.target[2:])] if ranges.target else []
    features = np.column_stack([ranges.features, ranges.least, ranges.most]).tolist()
    return "\n".join([*target, "x", line(ranges.limits), *map(line, features), ""])


def read_ranges(path: str | Path) -> Ranges:
    return parse_ranges(read_text(path), str(path))


def parse_ranges(text: str, source: str) -> Ranges:
    lines = list(filled_lines(text))

    def refusal(place: int, expected: str) -> InputError:
        if place >= len(lines):
            return InputError(f"{source} is cut short: expected {expected}.")
        number, line = lines[place]
        return InputError(
            f"{source}, line {number}: expected {expected}, but found {quoted(line)}."
        )

    def words(place: int) -> list[str]:
        return lines[place][1].split() if place < len(lines) else []

    def pair(place: int, expected: str) -> tuple[float, float]:
        values = numbers_in(words(place))
        if values is None or len(values) != 2 or values[0] > values[1]:
            raise refusal(place, expected)
        return float(values[0]), float(values[1])

    target, start = None, 0
    if words(0) == ["y"]:
        target = *pair(1, "the labels' limits"), *pair(2, "the least and the greatest label")
        start = 3
    if words(start) != ["x"]:
        raise refusal(start, "the line 'x' of a range file")
    limits = pair(start + 1, "a lower and an upper limit")
    found: dict[int, tuple[float, float]] = {}
    for place in range(start + 2, len(lines)):
        values = numbers_in(words(place))
        if values is None or len(values) != 3 or values[0] % 1 or not 0 <= values[0] <= MAX_INDEX:
            raise refusal(place, "an index, a minimum and a maximum")
        if int(values[0]) in found:
            raise refusal(place, "an index that has not come before")
        found[int(values[0])] = values[1], values[2]
    features = sorted(index for index, (least, most) in found.items() if least != most)
    least, most = np.array([found[index] for index in features]).reshape(-1, 2).T.copy()
    return Ranges(limits, np.array(features, np.int64), least, most, target)
