"""A batch of kernel problems whose rows, coefficients and scores are on Dask workers.

The loop narrows it as it does any other. While a narrowed problem is large, it stays on the
workers. Once it is small, its rows come to the driver, where the loop goes on with no messages,
and only its net change goes back. A working set is such a problem too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from distributed import Future

from widemargin.compute.cache import Directory
from widemargin.compute.cluster import level
from widemargin.compute.cluster.chunks import Shard
from widemargin.compute.cluster.crew import Crew
from widemargin.compute.cluster.level import Choice, Known, Outlook, Picked
from widemargin.compute.cluster.lines import Moved
from widemargin.compute.cpu import CpuState, holds_enough, shrink_threshold
from widemargin.compute.rows import Frame, prepare
from widemargin.compute.simd import aligned
from widemargin.compute.smo import Moves
from widemargin.compute.state import State
from widemargin.compute.workspace import Workspace
from widemargin.core.arrays import Array
from widemargin.core.dual import Batch, Dual, Extremes, Variables, bounds_of
from widemargin.solvers.kernel.decomposition import decompose
from widemargin.solvers.kernel.free_newton import NewtonSchedule
from widemargin.solvers.kernel.setup import Setup

# A round's messages take about this long. A problem comes to the driver if the usual number of
# moves, applied to all its rows, would take no longer.
_MESSAGE_SECONDS, _USUAL_MOVES, _DRIVER_ROWS = 0.08, 3000, (2000, 25_000)
# A working set is large enough to keep a worker busy for this long.
_ROUND_SECONDS, _SET_ROWS = 0.1, (512, 2048)
# Dask cannot interrupt a task, so moves are applied in tasks of about this length.
_TASK_SECONDS, _LEAST_MOVES = 1.0, 512
# A shard offers at least its worst violator at each end of each group, or the loop could stall.
_LEAST_OFFER = 8
_NOTHING_KNOWN = Known(np.empty(0, np.int64), np.empty(0))

# Each shard's level, and its outlook.
Stage = tuple[list[Future], list[Future]]


@dataclass(eq=False)
class Team:
    """What the states of one fit share. `setup` has only a sample of the rows."""

    crew: Crew
    setup: Setup
    frame: Frame
    dtype: Any
    n_shards: int
    threads: int
    # For one of those threads.
    seconds_per_value: float
    # How many kernel values each shard may cache. Cheap ones are never cached.
    cache_values: int
    seeds: "count[int]" = field(default_factory=count)

    @property
    def driver_rows(self) -> float:
        return float(
            np.clip(_MESSAGE_SECONDS / (_USUAL_MOVES * self.seconds_per_value), *_DRIVER_ROWS)
        )

    def room(self, left: int, n_rows: int, largest: int) -> int:
        """Each shard's cache for a level: two thirds of what is left, if that is enough to pay."""
        room = min(2 * left // 3, 2 * n_rows**2 // self.n_shards)
        return int(room) if holds_enough(room * self.n_shards, n_rows, largest) else 0

    @cached_property
    def store(self) -> Array:
        """One cache for all the driver's problems, since touching fresh memory is slow."""
        size = min(self.setup.cache_bytes // self.dtype.itemsize, int(4 * self.driver_rows**2))
        return aligned((size,), self.dtype, np.empty)


class Gathered(NamedTuple):
    """What the shards picked, as one batch. Its rows are in the order of the whole data."""

    shard: Shard
    dual: Dual
    score: Array
    # For each slot: the shard that has it, and its number there.
    homes: Array
    slots: Array
    # Where each slot was among the shards' picks, end to end.
    order: Array

    @classmethod
    def of(cls, picks: Sequence[Picked], problems: int, parts: int, groups: int) -> "Gathered":
        shards, rows, slots, part, variables, score = zip(*picks, strict=True)
        shard = Shard.joined(shards)
        firsts = bounds_of(np.array([len(piece.numbers) for piece in shards]))
        homes = np.arange(len(picks)).repeat([len(piece) for piece in slots])
        by_number = shard.numbers.argsort()
        row = by_number.argsort()[np.concatenate(rows) + firsts[homes]]
        order = np.lexsort([row, np.concatenate(part)])
        bounds = np.concatenate(part)[order].searchsorted(np.arange(problems + 1) * parts)
        joined = Variables(*map(np.hstack, zip(*variables, strict=True))).subset(order)
        return cls(
            shard.take(by_number),
            Dual(Batch.of_rows(row[order], bounds), joined, groups),
            np.concatenate(score)[order],
            homes[order],
            np.concatenate(slots)[order],
            order,
        )


class _Visit(NamedTuple):
    """Slots that are being solved on the driver, and their β when they came."""

    gathered: Gathered
    before: Array
    state: CpuState


class ClusterState(State):
    """A problem has `parts` parts, as in `Batch`."""

    newton_cost = math.inf

    def __init__(
        self, team: Team, stage: Stage, parts: int, room: int, left: int | None = None
    ) -> None:
        """Each shard caches `room` values of the `left` that outer levels have not taken."""
        self.team, self.parts = team, parts
        self.cached, self.shrink_below = room > 0, shrink_threshold(room > 0)
        self._left = (team.cache_values if left is None else left) - room
        self._go_to(stage)
        self.whole = np.zeros(len(self.sizes), np.bool_)
        longest = self._shares.sum(axis=1).max() * team.seconds_per_value
        shared = math.sqrt(np.count_nonzero(self.sizes) or 1)
        rows = min(_ROUND_SECONDS / max(longest, 1e-9), self.sizes.max() / 4)
        self.capacity = int(np.clip(rows, _SET_ROWS[0], max(_SET_ROWS[1] / shared, _SET_ROWS[0])))
        self._newton: NewtonSchedule | None = None
        self._staying = [np.empty(0, np.int64)] * len(self.levels)

    def _go_to(self, stage: Stage) -> Extremes:
        self.stage, (self.levels, outlooks) = stage, stage
        seen: list[Outlook] = self.team.crew.results(outlooks)
        top = np.max([shard.top for shard in seen], axis=0)
        bottom = np.min([shard.bottom for shard in seen], axis=0)
        self.extremes, self._free = Extremes(top, bottom), sum(shard.free for shard in seen)
        # Each of these has a row for each shard, and a column for each problem.
        self._shares = np.array([shard.sizes for shard in seen])
        passing = [
            [level.can_violate(*ends).sum() / max(ends[0].shape[-1], 1) for ends in problems]
            for problems in (zip(shard.samples, top, bottom, strict=True) for shard in seen)
        ]
        self._active = self._shares * np.array(passing)
        return self.extremes

    @property
    def sizes(self) -> Array:
        return self._shares.sum(axis=0)

    @property
    def active_counts(self) -> Array:
        return self._active.sum(axis=0)

    @property
    def move_seconds(self) -> Array:
        threads = min(len(self.levels), self.team.threads)
        return self.sizes * self.team.seconds_per_value / threads

    def candidates(self, live: Array) -> Extremes:
        return self.extremes

    def _choices(self, sizes: Array, staying: Sequence[Array | None]) -> list[Choice]:
        """A shard's share of a problem's size follows its share of the slots that can violate."""
        share = (self._active + 1) / (self._active + 1).sum(axis=0)
        quotas = np.maximum(share * sizes, _LEAST_OFFER) * (sizes > 0)
        return list(map(partial(Choice, self.extremes), quotas, staying, self.team.seeds))

    def gathered(self, picks: Sequence[Picked]) -> Gathered:
        problems, groups = self.extremes.top.shape
        return Gathered.of(picks, problems, self.parts, groups)

    def _fetch(self, choices: list[Choice]) -> CpuState:
        team, setup = self.team, self.team.setup
        gathered = self.gathered(team.crew.ask(level.offer, self.levels, choices))
        work = Workspace(gathered.shard.X, team.frame, team.dtype, setup.threads, setup.cache_bytes)
        work.store, work.capacity = team.store, min(work.capacity, len(team.store))
        dual = gathered.dual
        state = CpuState(dual, gathered.score, work, Directory.empty(dual.batch))
        self._visit = _Visit(gathered, dual.variables.beta.copy(), state)
        return state

    def solve_block(self, live: Array, goals: Array, limits: Array, steps: Array) -> None:
        state, setup = (
            self._fetch(self._choices(live * self.capacity, self._staying)),
            self.team.setup,
        )
        self._newton = self._newton or NewtonSchedule(steps)
        decompose(state, lambda _: goals, steps, steps + live * limits, setup.run, self._newton)
        self._staying = self._newest_free(self._visit.gathered)

    def _newest_free(self, gathered: Gathered) -> list[Array]:
        """Up to half of each working set stays, so that rounds do not undo each other."""
        homes, batch = [gathered.homes == k for k in range(len(self.levels))], gathered.dual.batch
        age = np.random.default_rng(next(self.team.seeds)).random(len(gathered.slots))
        for ours, before in zip(homes, self._staying, strict=True):
            age[ours] += np.isin(gathered.slots[ours], before)
        free, stays = level.is_free(gathered.dual.variables), np.zeros(len(age), np.bool_)
        for span in batch.spans:
            places = span.start + free[span].nonzero()[0]
            stays[places[age[places].argsort()[: self.capacity // 2]]] = True
        return [gathered.slots[ours & stays] for ours in homes]

    def apply(self, moves: None, live: Array) -> Extremes:
        gathered, before, state = self._visit
        del self._visit
        places = [(gathered.homes == k).nonzero()[0] for k in range(len(self.levels))]
        known = [Known(gathered.slots[ours], state.score[ours]) for ours in places]
        return self._go_to(self.moved(gathered, before, state.dual.variables.beta, known))

    def narrowed(self, dual: Dual, score: Array) -> State:
        raise NotImplementedError("The workers narrow their own slots.")

    def restrict(self, live: Array, sizes: Array) -> State:
        lists = live & (sizes < self.active_counts)
        expected = np.where(lists, np.maximum(sizes, self._free + sizes / 2), self.active_counts)
        choices = self._choices(
            np.where(live, np.where(lists, sizes, np.inf), 0), [None] * len(self.levels)
        )
        if np.square(expected * live).sum() <= self.team.driver_rows**2:
            return self._fetch(choices)
        room = self.team.room(self._left, (expected * live).sum(), (expected * live).max())
        stage = self.team.crew.step(level.narrow, level.outlook, self.levels, choices, room=room)
        return ClusterState(self.team, stage, self.parts, room, self._left)

    def rejoin(self, inner: State, live: Array) -> Extremes:
        if not isinstance(inner, ClusterState):
            return self.apply(None, live)
        return self._take_changes(inner.levels, self.levels, inner.levels)

    def score_start(self) -> None:
        """Give the scores, which are zero, the values that the starting β implies."""
        self._take_changes(self.levels, [None] * len(self.levels), None)

    def in_float64(self) -> "ClusterState":
        """An outermost state at the same β, with its scores computed afresh."""
        old = self.team
        team = replace(old, dtype=np.dtype(np.float64), cache_values=old.cache_values // 2)
        team.seconds_per_value *= 2
        room = team.room(team.cache_values, self.sizes.sum(), self.sizes.max())
        stage = team.crew.step(
            level.in_float64, level.outlook, self.levels, frame=team.frame, room=room
        )
        state = ClusterState(team, stage, self.parts, room)
        state.score_start()
        return state

    def _take_changes(self, new: list[Future], old: list[Any], known: Any) -> Extremes:
        picks, before = zip(*self.team.crew.ask(level.changes, new, old), strict=True)
        gathered = self.gathered(picks)
        beta = np.hstack(before)[:, gathered.order], gathered.dual.variables.beta
        return self._go_to(self.moved(gathered, *beta, known))

    def moved(
        self, gathered: Gathered, before: Array, after: Array, known: Sequence[Any] | None = None
    ) -> Stage:
        """The levels after this change of the gathered slots' β."""
        team, batch, (levels, outlooks) = self.team, gathered.dual.batch, self.stage
        changed, amounts = (after != before).any(axis=0), (after - before).sum(axis=0)
        rows, numbers = np.unique(batch.rows[changed]), gathered.shard.numbers
        each = int(_TASK_SECONDS / (self._shares.sum(axis=1).max() * team.seconds_per_value))
        pieces = -(-len(rows) // max(each, _LEAST_MOVES))
        for chosen in np.array_split(rows, pieces) if pieces else ():
            ours = (changed & (batch.rows >= chosen[0]) & (batch.rows <= chosen[-1])).nonzero()[0]
            sources = prepare(gathered.shard.X, team.frame, team.dtype, team.setup.threads, chosen)
            moves = Moves(ours.searchsorted(batch.bounds), numbers[batch.rows[ours]], amounts[ours])
            homes = [ours[gathered.homes[ours] == k] for k in range(len(levels))]
            levels, outlooks = team.crew.step(
                level.advance,
                level.outlook,
                levels,
                [gathered.slots[home] for home in homes],
                [after[:, home] for home in homes],
                known or [_NOTHING_KNOWN] * len(levels),
                moved=Moved(numbers[chosen], sources[0], moves),
            )
        return levels, outlooks
