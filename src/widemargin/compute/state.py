"""What the solver's loop needs of a machine: prepared rows, and a batch of problems over them.

A `Work` holds the rows, wherever they are, and makes each `State`. The loop, the choice of when to
narrow, the Newton steps and the certificate are the same for every kind.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from widemargin.compute.rounding import Rounding, mass
from widemargin.compute.rows import Frame
from widemargin.compute.selection import Survey
from widemargin.compute.shortlist import shortlist
from widemargin.compute.smo import Moves
from widemargin.core.arrays import Array
from widemargin.core.dual import Batch, Dual, Extremes


class Work(ABC):
    """Data rows in one precision, numbered from 0, and the kernel cache of one fit."""

    frame: Frame
    dtype: np.dtype[Any]
    rounding: Rounding
    # The largest squared length of a prepared row.
    longest: float
    # Whether a kernel value costs more to compute than to fetch, and how many the cache holds.
    dear: bool
    capacity: int
    # The most rows that `block` may be asked for.
    most_block_rows: int
    # Roughly the wall time of one kernel value in a large product.
    seconds_per_value: float

    @abstractmethod
    def state(self, dual: Dual, score: Array) -> "State":
        """The state of an outermost batch. It takes over both arguments, and copies neither."""

    @abstractmethod
    def multiply(self, targets: Batch, moves: Moves) -> Array:
        """For each problem, K(its rows in `targets`, its moved rows) @ their amounts."""

    @abstractmethod
    def block(self, rows: Array) -> Array:
        """The kernel matrix of these rows."""

    @cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng(0)

    def masses(self, dual: Dual) -> Array:
        """For each problem, the factor on `rounding.error`."""
        sized = np.abs(dual.variables.net()) * self.rounding.size[dual.batch.rows]
        return mass(dual.batch.total(sized), dual.batch.total(sized * sized))


class State(ABC):
    """Owns `dual.variables.beta` and `score`, which is Kβ for each slot, and keeps them in step.

    `live` arguments mark the problems to work on.

    A state may work on copies that are kept elsewhere. `found.top`, `found.bottom` and
    `found.active_counts` are always current, but β, `score` and `found.active` are so only after
    `sync`. A caller may then change β, the targets or `score`, if it next calls `candidates`, or
    `apply` with moves of its own. Those two read them afresh.
    """

    dual: Dual
    score: Array
    work: Work
    found: Survey
    # The size of a working set, and the problems whose working set is all of their variables.
    capacity: int
    whole: Array
    # A problem shrinks when under this share of its rows can still violate.
    shrink_below: float
    # Whether a row that moves again is cheap to apply, as it is from a cache. No shortlist pays.
    cached: bool
    # How many times more SMO steps a Newton step costs here than on the CPU.
    newton_cost: float = 1.0
    # Whether kernel values fall with distance, in few enough columns for `surround` to pay.
    has_neighbourhoods: bool = False
    # Whether β and `score` are always current, so that they are cheap to change every few rounds.
    has_momentum: bool = False

    # The loop reads no slot's own figures, so a state whose slots are elsewhere can give these.
    @property
    def sizes(self) -> Array:
        return self.dual.batch.sizes

    @property
    def active_counts(self) -> Array:
        return self.found.active_counts

    @property
    def move_seconds(self) -> Array:
        """For each problem, about how long it takes to apply one moved row."""
        return self.sizes * self.work.seconds_per_value

    @abstractmethod
    def candidates(self, live: Array) -> Extremes:
        """Choose the live problems' working sets. Returns the extremes of every problem."""

    @abstractmethod
    def solve_block(self, live: Array, goals: Array, limits: Array, steps: Array) -> Any:
        """Improve β on the working sets. The result is for `apply`, which must come next.

        By the end of that, the steps taken have been added to `steps`.
        """

    @abstractmethod
    def apply(self, moves: Any, live: Array) -> Extremes:
        """Bring the scores up to date with the moves, and choose the next candidates."""

    @abstractmethod
    def narrowed(self, dual: Dual, score: Array) -> "State":
        """The state of some of this one's slots."""

    def sync(self) -> None:  # noqa: B027
        """Bring β, `score` and `found.active` up to date."""

    def restrict(self, live: Array, sizes: Array) -> "State":
        """The problems over only the slots that can still violate, or the likeliest `sizes`."""
        self.sync()
        batch, active = self.dual.batch, self.found.active
        self._kept = active & batch.spread(live)
        for p in (live & (sizes < self.found.active_counts)).nonzero()[0]:
            span = batch.spans[p]
            multipliers = Extremes(self.found.top[p], self.found.bottom[p]).multipliers()
            window = self.dual.variables.window(span), self.score[span]
            self._kept[span] = shortlist(*window, multipliers, sizes[p], self.work.random)
        return self._only_kept()

    def surround(self, live: Array, size: int) -> "State":
        """As `restrict`, to the `size` slots that can violate and are nearest the worst one."""
        self.sync()
        batch, (beta, lower, upper, target, group) = self.dual.batch, self.dual.variables
        self._kept = np.zeros(len(self.score), np.bool_)
        for p in live.nonzero()[0]:
            slots = batch.bounds[p] + self.found.active[batch.spans[p]].nonzero()[0]
            rises, falls = beta[:, slots] < upper[:, slots], beta[:, slots] > lower[:, slots]
            multipliers = Extremes(self.found.top[p], self.found.bottom[p]).multipliers()
            excess = target[:, slots] - self.score[slots] - multipliers[group[:, slots]]
            violation = np.maximum(excess * rises, -excess * falls).max(axis=0)
            # The extremes at both ends tie, so chance decides between them.
            centre = slots[violation.argpartition(-2)[-self.work.random.integers(1, 3)]]
            rows, ends = batch.rows[slots], np.array([0, len(slots)])
            one = Moves(np.array([0, 1]), batch.rows[[centre]], np.ones(1))
            closeness = self.work.multiply(Batch.of_rows(rows, ends), one)
            self._kept[slots[closeness.argpartition(-size)[-size:]]] = True
        return self._only_kept()

    def _only_kept(self) -> "State":
        slots = self._kept.nonzero()[0]
        return self.narrowed(self.dual.subset(slots), self.score[slots])

    def rejoin(self, inner: "State", live: Array) -> Extremes:
        """Take over what `restrict` returned, and apply its net change to the other slots."""
        inner.sync()
        beta, batch, slots = self.dual.variables.beta, self.dual.batch, self._kept.nonzero()[0]
        change = (inner.dual.variables.beta - beta.take(slots, axis=1)).sum(axis=0)
        beta[:, slots] = inner.dual.variables.beta
        moves = nonzero_moves(inner.dual.batch, change)
        # Cached or shared lines save more than leaving out the kept slots would.
        if self.cached or len(batch.rows) > len(batch.segment_rows):
            return self.apply(moves, live)
        self.score[slots] = inner.score
        rest = (batch.spread(live) & ~self._kept).nonzero()[0]
        self.score[rest] += self.work.multiply(batch.subset(rest), moves)
        return self.candidates(live)


def nonzero_moves(batch: Batch, amounts: Array) -> Moves:
    """Moves from an amount for each slot."""
    moved = amounts.nonzero()[0]
    return Moves(moved.searchsorted(batch.bounds), batch.rows[moved], amounts[moved])
