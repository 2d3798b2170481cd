"""A batch of dual problems on the GPU.

A round is a handful of launches, each for the whole batch. β, the scores, the working sets and the
moves stay on the card. Only a few numbers for each problem go there and back.
"""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from widemargin.compute.cpu import shrink_threshold
from widemargin.compute.cuda.block import MOST_THREADS, WARP, blocks_for
from widemargin.compute.cuda.product import Runs
from widemargin.compute.cuda.selection import choose, deal, mark_active
from widemargin.compute.cuda.smo import solve_sets
from widemargin.compute.selection import empty_survey
from widemargin.compute.smo import Moves
from widemargin.compute.state import State
from widemargin.core.arrays import Array
from widemargin.core.dual import Dual, Extremes

if TYPE_CHECKING:
    from widemargin.compute.cuda.workspace import CudaWorkspace

# The blocks of a whole batch fit in this many entries, unless a set would fall under a quarter.
_BLOCK_ENTRIES = 2**25
# A problem is surveyed by this many blocks at most, since one block then reads all their buckets.
# A batch needs no more than the second number to fill the card.
_MOST_SHARES, _ENOUGH_BLOCKS = 32, 256
# Narrowing is work for the host. Shrinking pays only where a round's product takes this many
# seconds, about a third of what its SMO does.
_SHRINK_FROM_SECONDS = 3e-4
# A shortlist pays only where applying one move takes as long as the host does over ten slots.
_SHORTLIST_FROM_SECONDS = 6e-7
# The host takes Newton steps one by one, but the card takes all the problems' SMO steps at once,
# each about this many times slower than the host would.
_STEP_SLOWNESS = 3


class CudaState(State):
    work: "CudaWorkspace"

    def __init__(self, dual: Dual, score: Array, work: "CudaWorkspace") -> None:
        self.dual, self.score, self.work = dual, score, work
        card, batch, variables = work.card, dual.batch, dual.variables
        layers, slots = variables.beta.shape
        problems, largest = len(batch.sizes), int(batch.sizes.max())
        most = max(math.isqrt(_BLOCK_ENTRIES // problems), MOST_THREADS // 4)
        self.capacity = size = blocks_for(min(layers * largest, most, MOST_THREADS), WARP) * WARP
        self.whole = layers * batch.sizes <= size
        self.found = empty_survey(problems, dual.groups, 0, 0, slots)
        self.newton_cost = max(1.0, problems / _STEP_SLOWNESS)
        self._cache = None if self.whole.all() else work.cache_for(batch, problems * size)
        each = 0.0 if self._cache else work.seconds_per_value
        self.shrink_below = shrink_threshold(False) * (slots * size * each > _SHRINK_FROM_SECONDS)
        self.cached = largest * each < _SHORTLIST_FROM_SECONDS

        self._slots = Runs.of(card, batch.rows, batch.bounds)
        if self._cache:
            self._places = self._slots._replace(rows=card.upload(self._cache.places[batch.rows]))
        self._sizes = layers, slots, dual.groups
        self._beta, self._target = card.empty((layers, slots)), card.empty((layers, slots))
        self._box = card.upload(variables.lower), card.upload(variables.upper)
        self._score, member = card.empty(slots), card.upload(variables.group)
        self._variables = self._beta, *self._box, self._target, member, self._score
        self._active, self._taken = card.zeros(slots, "uint8"), card.zeros(layers * slots, "uint8")
        # Whether the card has changed β or the scores, or the active slots, since the last copy.
        self._moved = self._surveyed = False

        self._shares = min(blocks_for(largest, size), blocks_for(_ENOUGH_BLOCKS, problems))
        self._shares = min(self._shares, _MOST_SHARES)
        buckets = problems * dual.groups * 2 * self._shares * size
        self._buckets = card.empty(buckets), card.empty(buckets, np.int64)
        self._extremes = card.upload(np.full((problems, dual.groups, 2), -np.inf))
        # Each problem's steps in the last round, and then its shares' counts of active slots.
        self._tallies = card.zeros(problems * (1 + self._shares), np.int64)
        # A live problem's entry is the size of its block, and any other's is 0.
        self._live, self._limits = card.empty(problems, np.int64), card.empty(problems, np.int64)
        self._goals = card.empty(problems)

        members, starts = problems * size, card.upload(np.arange(problems) * size)
        self._chosen = card.zeros(members, np.int64), card.zeros(problems, np.int64)
        self._sets = Runs(card.zeros(members, np.int64), starts, self._live, size)
        self._lines = card.upload(np.arange(members) * size)
        self._blocks = card.empty(members * size, work.dtype)
        moved = card.empty(members, np.int64), card.empty(problems, np.int64)
        self._moves, self._amounts = Runs(moved[0], starts, moved[1], size), card.empty(members)

    def narrowed(self, dual: Dual, score: Array) -> "CudaState":
        return CudaState(dual, score, self.work)

    def sync(self) -> None:
        if self._moved:
            self.dual.variables.beta[:], self.score[:] = self._beta.get(), self._score.get()
        if self._surveyed:
            self.found.active[:] = self._active.get()
        self._moved = self._surveyed = False

    def candidates(self, live: Array) -> Extremes:
        self._send(live)
        return self._survey(None)

    def solve_block(self, live: Array, goals: Array, limits: Array, steps: Array) -> Array:
        """The moves stay on the card. What `apply` gets is the counts that it is to add to."""
        self._live.set(live * np.int64(self.capacity))
        self._goals.set(goals.astype(np.float64))
        self._limits.set(limits.astype(np.int64))
        self.work.product.store(self._sets, self._sets, self._lines, self._blocks)
        orders = self._live, self._limits, self._goals, *self._sizes[1:]
        sets = self._extremes, *self._chosen, self._sets.rows, self._blocks
        flat = float(np.finfo(self.work.dtype).eps)
        results = self._moves.rows, self._moves.counts, self._amounts, self._tallies
        job = *orders, *self._variables, *sets, flat, *results
        self.work.card.launch(solve_sets, len(live), self.capacity, *job)
        return steps

    def apply(self, moves: Moves | Array, live: Array) -> Extremes:
        if not isinstance(moves, Moves):
            self._add(self._moves, self._amounts, len(self._amounts))
            return self._survey(moves)
        card = self.work.card
        self._send(live)
        runs = Runs.of(card, moves.rows, moves.bounds)
        self._add(runs, card.upload(moves.amounts), len(moves.rows))
        return self._survey(None)

    def _send(self, live: Array) -> None:
        # The host can have changed nothing while it was behind.
        if not self._moved:
            self._beta.set(self.dual.variables.beta)
            self._target.set(self.dual.variables.target)
            self._score.set(self.score)
        self._live.set(live * np.int64(self.capacity))

    def _add(self, moves: Runs, amounts: Any, most: int) -> None:
        self._moved = True
        if self._cache and self._cache.holds(most):
            self._cache.add(self._places, moves, amounts, self._score)
        else:
            self.work.product.add(self._slots, moves, amounts, self._score)

    def _survey(self, steps: Array | None) -> Extremes:
        launch, found, size = self.work.card.launch, self.found, self.capacity
        problems, self._surveyed = len(self.whole), True
        grid, batch = (problems, self._shares), (self._live, *self._slots[1:3], *self._sizes)
        launch(deal, grid, size, *batch, *self._variables, *self._buckets)
        buckets = self._shares, *self._buckets, self._taken, self._slots.rows
        sets = self._extremes, *self._chosen, self._sets.rows
        launch(choose, problems, size, *batch, self._beta, *self._box, *buckets, *sets)
        marks = self._extremes, self._active, self._tallies[problems:]
        launch(mark_active, grid, size, *batch, *self._variables, *marks)

        extremes, tallies = self._extremes.get(), self._tallies.get()
        found.top[:], found.bottom[:] = extremes[..., 0], -extremes[..., 1]
        found.active_counts[:] = tallies[problems:].reshape(grid).sum(axis=1)
        if steps is not None:
            steps += tallies[:problems]
        return Extremes(found.top, found.bottom)
