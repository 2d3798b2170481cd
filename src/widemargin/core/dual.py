"""The one dual problem, which every formulation is turned into.

In signed coefficients β:

    minimise    ½ βᵀKβ − pᵀβ
    subject to  lower ≤ β ≤ upper, and a fixed sum of β over each group.

p is `target`, Kβ is `score`, and p − Kβ is the `ascent`. At the optimum each group has a
multiplier λ: no variable that can rise has an ascent above λ, and none that can fall has one
below it. The `violation` is how far the greatest of the first exceeds the least of the second.

Problems come in batches over the same data. A *slot* is one data row in one problem. Regression
has two variables for each slot, so the variables' arrays have the shape (layers, slots).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from widemargin.core.arrays import Array


def bounds_of(sizes: Array) -> Array:
    """Where consecutive runs of these sizes start, and where the last one ends."""
    bounds = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=bounds[1:])
    return bounds


def ranges(starts: Array, ends: Array) -> tuple[Array, Array]:
    """The numbers from each start up to its end, in one array, and the bounds of each run."""
    lengths = ends - starts
    bounds = bounds_of(lengths)
    return np.arange(bounds[-1]) + (starts - bounds[:-1]).repeat(lengths), bounds


@dataclass(frozen=True, eq=False)
class Batch:
    """Which data rows each problem has.

    Segment s is segment_rows[segment_bounds[s]:segment_bounds[s + 1]], and problem p is the
    segments parts[p], end to end. Problems share the kernel values of a segment that they share.
    """

    segment_rows: Array
    segment_bounds: Array
    parts: Array
    # Part j of problem p starts at the slot part_bounds[p · n_parts + j].
    part_bounds: Array
    # The data row of each slot. Problem p has the slots from bounds[p] up to bounds[p + 1].
    rows: Array
    bounds: Array
    sizes: Array

    @classmethod
    def of_segments(cls, segment_rows: Array, segment_bounds: Array, parts: Array) -> "Batch":
        segments = parts.ravel()
        positions, part_bounds = ranges(segment_bounds[segments], segment_bounds[segments + 1])
        bounds = part_bounds[:: parts.shape[1]].copy()
        rows, sizes = segment_rows[positions], bounds[1:] - bounds[:-1]
        return cls(segment_rows, segment_bounds, parts, part_bounds, rows, bounds, sizes)

    @classmethod
    def of_rows(cls, rows: Array, bounds: Array) -> "Batch":
        """Problems that share nothing."""
        parts = np.arange(len(bounds) - 1).reshape(-1, 1)
        return cls(rows, bounds, parts, bounds, rows, bounds, bounds[1:] - bounds[:-1])

    def subset(self, slots: Array) -> "Batch":
        """The same problems, with only these slots, which are in order."""
        return Batch.of_rows(self.rows[slots], slots.searchsorted(self.bounds))

    def problems(self, wanted: Array) -> "Batch":
        """Only the problems that are marked, over the same segments."""
        if wanted.all():
            return self
        return Batch.of_segments(self.segment_rows, self.segment_bounds, self.parts[wanted])

    def spread(self, values: Array) -> Array:
        """Each problem's value, for each of its slots."""
        return values.repeat(self.sizes, axis=0)

    def total(self, values: Array) -> Array:
        """The sum over each problem's slots. No problem may be empty."""
        return np.add.reduceat(values, self.bounds[:-1])

    def sides(self) -> Array:
        """For problems of two parts: −1 for each slot of the first, and +1 for the second."""
        signs = np.arange(self.parts.size) % 2 * 2.0 - 1.0
        return signs.repeat(self.part_bounds[1:] - self.part_bounds[:-1])

    @cached_property
    def spans(self) -> list[slice]:
        return [slice(*pair) for pair in zip(self.bounds[:-1], self.bounds[1:], strict=True)]


class Variables(NamedTuple):
    """Each array has the shape (layers, slots). `beta` is feasible, and the solver moves it."""

    beta: Array
    lower: Array
    upper: Array
    target: Array
    group: Array

    def subset(self, slots: Array) -> "Variables":
        return Variables(*(array.take(slots, axis=1) for array in self))

    def window(self, span: slice) -> "Variables":
        return Variables(*(array[:, span] for array in self))

    def net(self) -> Array:
        """Each slot's coefficient."""
        return self.beta.sum(axis=0)


@dataclass(frozen=True, eq=False)
class Dual:
    """A batch of problems of one formulation."""

    batch: Batch
    variables: Variables
    groups: int

    def subset(self, slots: Array) -> "Dual":
        return Dual(self.batch.subset(slots), self.variables.subset(slots), self.groups)

    def problem(self, p: int) -> "Dual":
        """A copy of one problem, as a batch of its own."""
        slots = np.arange(self.batch.bounds[p], self.batch.bounds[p + 1])
        batch = Batch.of_rows(self.batch.rows[slots], np.array([0, len(slots)]))
        return Dual(batch, self.variables.subset(slots), self.groups)


class Extremes(NamedTuple):
    """For each problem and group, the greatest ascent that can rise and the least that can fall."""

    top: Array
    bottom: Array

    def violation(self) -> Array:
        return np.maximum((self.top - self.bottom).max(axis=-1), 0.0)

    def multipliers(self) -> Array:
        """The middle of each multiplier's interval.

        An unbounded interval means that ν is at its limit. The multipliers are then those that a
        slightly lower ν would give: the ascents of the variables that would leave their bounds.
        """
        unbounded = np.isinf(self.top - self.bottom)
        if not unbounded.any():
            return 0.5 * (self.top + self.bottom)
        top = np.where(self.top == -np.inf, self.bottom, self.top)
        bottom = np.where(self.bottom == np.inf, top, self.bottom)
        ends = np.where(np.arange(top.shape[-1]) == 0, bottom, top)
        return np.where(unbounded.any(axis=-1, keepdims=True), ends, 0.5 * (top + bottom))
