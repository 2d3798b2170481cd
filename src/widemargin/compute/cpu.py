"""A batch of dual problems on the CPU: the operations that the solver's loop is made of."""

import math

import numpy as np

from widemargin.compute import pool
from widemargin.compute.cache import Directory, Planner
from widemargin.compute.lazy_block import LazyBlock
from widemargin.compute.product import stored_blocks
from widemargin.compute.selection import BUCKETS_EACH, empty_survey, survey
from widemargin.compute.simd import aligned
from widemargin.compute.smo import SCRATCH_LINES, Moves, place_blocks, solve_blocks
from widemargin.compute.state import State
from widemargin.compute.workspace import Workspace
from widemargin.core.arrays import Array
from widemargin.core.dual import Dual, Extremes

# A working set's block of this size, 1 MB, is about as large as SMO can read quickly.
_MOST_VARIABLES = 512
# A block costs its size squared, so a working set is at most this share of its problem.
# Most rows of a narrowed problem matter, so there it pays to take more.
_SET_SHARE, _INNER_SET_SHARE = 1 / 8, 1 / 3
# Shrink when under this share of the rows can still violate. A smaller problem has to compute its
# lines afresh, so where dear ones are cached it must be much smaller.
_SHRINK_BELOW, _SHRINK_CACHED_BELOW = 0.4, 0.15
# The blocks of a whole batch fit in this many entries.
_BLOCK_ENTRIES = 2**22
# Cheap rows are cached only in problems so small that the lines stay in the processor's cache.
_CACHE_BELOW_SLOTS = 6000
# Or in problems so slow that they have already made this many moves for each slot.
_CACHE_AFTER_MOVES = 4
# A cache with lines for one row in this many holds most of the rows that keep moving.
_CACHE_HOLDS_SHARE = 8
# In more columns than this, a row's nearest neighbours are hardly nearer than the rest.
_NEIGHBOURS_COLUMNS = 30


def holds_enough(room: float, line_length: int, variables: int) -> bool:
    return room * _CACHE_HOLDS_SHARE >= line_length * variables


def shrink_threshold(caches_dear_rows: bool) -> float:
    return _SHRINK_CACHED_BELOW if caches_dear_rows else _SHRINK_BELOW


class CpuState(State):
    work: Workspace
    has_momentum = True

    def __init__(
        self, dual: Dual, score: Array, work: Workspace, outer: Directory | None = None
    ) -> None:
        self.dual, self.score, self.work = dual, score, work
        product, batch = work.product, dual.batch
        layers, slots = dual.variables.beta.shape
        variables, problems = layers * batch.sizes, len(batch.sizes)
        largest = int(variables.max())
        share = _SET_SHARE if outer is None else _INNER_SET_SHARE
        wanted = largest if largest <= _MOST_VARIABLES else int(largest * share)
        # Blocks are never cached, so dear rows get smaller ones.
        most = _MOST_VARIABLES // 2 if work.dear and largest > _MOST_VARIABLES else _MOST_VARIABLES
        wanted = min(wanted, most, math.isqrt(_BLOCK_ENTRIES // problems))
        self.capacity = capacity = -(-wanted // product.lanes) * product.lanes
        # The problems whose working set is all of their variables.
        self.whole = variables <= capacity
        self.found = empty_survey(problems, dual.groups, capacity, layers, slots)
        buckets = product.threads, BUCKETS_EACH * capacity
        self._buckets = np.empty(buckets), np.empty(buckets, np.int64)
        self._local = aligned((product.threads, SCRATCH_LINES, capacity), product.dtype)

        members = int(np.minimum(variables, capacity).sum())
        bounds, rows, lines = np.zeros((3, members + problems + 1), np.int64)
        bounds = bounds[: problems + 1]
        self._moves, self._lines = Moves(bounds, rows, np.empty(members)), lines
        self._blocks = work.scratch(members * capacity)
        self._block_job = stored_blocks(rows, bounds, lines)
        self._lazy = LazyBlock.of(product, capacity)

        self._outer, self._largest = outer, largest
        worthwhile = (work.dear or slots < _CACHE_BELOW_SLOTS) and largest > capacity
        self._open_cache(worthwhile)
        # Lines that are evicted before their rows move again would only slow things down.
        fits = 2 * len(batch.segment_rows) ** 2 <= work.capacity
        self._may_cache_late = fits and largest > capacity and not worthwhile
        self._moves_before_cache = _CACHE_AFTER_MOVES * slots
        # A problem that is solved whole takes one round.
        self._panels = product.room_to_keep(self._planner.layout) if largest > capacity else None
        few = work.frame.n_columns <= _NEIGHBOURS_COLUMNS
        self.has_neighbourhoods = work.frame.kernel.radial and few
        self.shrink_below = shrink_threshold(work.dear and self.cached)

    def _open_cache(self, wanted: bool) -> None:
        work, batch = self.work, self.dual.batch
        start = 0 if self._outer is None else self._outer.next_free
        # A third of what is left is kept for the problems that this one narrows to.
        room = 2 * (work.capacity - start) // 3 * wanted
        directory = work.directory(batch, start, room, self._outer is None)
        self._planner = Planner(batch, directory, work.product.lanes, work.seen)
        self._store = work.store if len(directory.rows) else None
        # Whether a row that moves again is likely to find its line in the cache.
        self.cached = holds_enough(room, len(batch.segment_rows), self._largest)

    def candidates(self, live: Array) -> Extremes:
        problems, threads = live.nonzero()[0], self.work.product.threads
        seconds = len(problems) * (2e-9 * len(self.score) / len(live) + 2e-8 * self.capacity)
        state = self.dual.batch.bounds, self.dual.variables, self.score, self.found
        pool.run(survey, len(problems), seconds, threads, problems, *state, *self._buckets)
        return Extremes(self.found.top, self.found.bottom)

    def solve_block(self, live: Array, goals: Array, limits: Array, steps: Array) -> Moves:
        product, problems = self.work.product, live.nonzero()[0]
        slot_rows = self.dual.batch.rows
        place_blocks(live, self.found, slot_rows, product.lanes, self._moves, self._lines)
        if not self._lazy.in_use:
            product(*self._block_job, self.score, self._blocks)
        seconds = 1e-9 * len(problems) * self.capacity**2
        state = self.dual.variables, self.score, self.found
        blocks = self._blocks, self._lines, self._lazy, product.epsilon, self._local
        job = problems, goals, limits, *state, *blocks, self._moves, steps
        pool.run(solve_blocks, len(problems), seconds, product.threads, *job)
        return self._moves

    def apply(self, moves: Moves, live: Array) -> Extremes:
        if self._may_cache_late:
            if self._moves_before_cache <= 0:
                self._may_cache_late = False
                self._open_cache(True)
            self._moves_before_cache -= np.count_nonzero(moves.amounts[: moves.bounds[-1]])
        plan = self._planner.plan(moves)
        self.work.product(self._planner.layout, plan, self.score, self._store, self._panels)
        return self.candidates(live)

    def narrowed(self, dual: Dual, score: Array) -> "CpuState":
        return CpuState(dual, score, self.work, self._planner.directory)
