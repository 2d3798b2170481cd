"""The *core* of a batch: its support vectors, and the rows that may yet become ones.

Every other row has β = 0 and is clear of its margin by more than its rounding error. Such a row
adds nothing to the violation or to the gap, so the core's certificate is the whole problem's.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from widemargin.compute.cluster.chunks import Shard, stacked
from widemargin.compute.cluster.level import Level, Picked, pick
from widemargin.compute.rounding import mass
from widemargin.compute.rows import Frame
from widemargin.compute.smo import Moves
from widemargin.compute.workspace import Workspace
from widemargin.core.arrays import Array
from widemargin.core.dual import Batch, Dual, bounds_of
from widemargin.core.formulation import Formulation
from widemargin.solvers.cluster.state import ClusterState, Gathered
from widemargin.solvers.kernel.certify import Tally, tally
from widemargin.solvers.kernel.setup import Setup

# A sample of the rows outside the core has about this many of each class.
_SAMPLE_ROWS = 4000


@dataclass(eq=False, kw_only=True)
class CoreSetup(Setup):
    """Keeps the workers' frame, so that their scores are its own."""

    origin: Frame
    # Computes `exact_scores` on the workers.
    recheck: Callable[[Batch, Moves], tuple[Array, Array]] | None = None

    @classmethod
    def of(cls, sample: Setup, X: Any, recheck: Any = None) -> "CoreSetup":
        same = {f.name: getattr(sample, f.name) for f in fields(Setup) if f.name[0] != "_"}
        return cls(**same | {"X": X}, origin=sample.frame, recheck=recheck)

    @property
    def frame(self) -> Frame:
        return self.origin

    def exact_scores(self, targets: Batch, moves: Moves) -> tuple[Array, Array]:
        return (self.recheck or super().exact_scores)(targets, moves)


class Core(NamedTuple):
    """Its batch has the shape of a local fit's: a segment for each class in `classes`."""

    gathered: Gathered
    classes: Array
    dual: Dual
    setup: Setup

    @property
    def shard(self) -> Shard:
        return self.gathered.shard


def gather_core(
    state: ClusterState, levels: Any, held: list[Array], parts: Array, sampled: bool = False
) -> Core:
    """The support vectors and each shard's `held` rows. A sample's weights stand for the rest."""
    team = state.team
    wanted = sampled * _SAMPLE_ROWS / len(levels)
    gathered = state.gathered(team.crew.ask(_core_rows, levels, held, wanted=wanted))
    classes, numbers = np.unique(parts, return_inverse=True)
    y = gathered.shard.y
    y = classes.searchsorted(y) if len(classes) > 1 else np.zeros(len(y), np.int64)
    bounds = bounds_of(np.bincount(y, minlength=len(classes)))
    batch = Batch.of_segments(y.argsort(kind="stable"), bounds, numbers.reshape(parts.shape))
    dual = Dual(batch, gathered.dual.variables, gathered.dual.groups)
    recheck = partial(_exact_scores, state, gathered)
    return Core(gathered, classes, dual, CoreSetup.of(team.setup, gathered.shard.X, recheck))


def _exact_scores(
    state: ClusterState, core: Gathered, targets: Batch, moves: Moves
) -> tuple[Array, Array]:
    """The targets are few, so they go to the workers, and each adds up its own support vectors."""
    home = np.empty(len(core.shard.numbers), np.int64)
    home[core.dual.batch.rows] = core.homes
    numbers, own = core.shard.numbers[moves.rows], []
    for k in range(len(state.levels)):
        ours = (home[moves.rows] == k).nonzero()[0]
        own.append(Moves(ours.searchsorted(moves.bounds), numbers[ours], moves.amounts[ours]))
    unique, rows = np.unique(targets.rows, return_inverse=True)
    shared = {"X": core.shard.X[unique], "targets": Batch.of_rows(rows, targets.bounds)}
    found = state.team.crew.ask(_exact_part, state.levels, own, frame=state.team.frame, **shared)
    scores, errors = np.stack(found, axis=1)
    return scores.sum(axis=0), errors.max(axis=0)


def _exact_part(
    level: Level, moves: Moves, X: Any, targets: Batch, frame: Frame
) -> tuple[Array, Array]:
    shard = level.data.shard
    order, (numbers, places) = shard.numbers.argsort(), np.unique(moves.rows, return_inverse=True)
    vectors = shard.X[order[shard.numbers.searchsorted(numbers, sorter=order)]]
    work = Workspace(stacked([X, vectors]), frame, np.float64, 1)
    score = work.multiply(targets, moves._replace(rows=places + X.shape[0]))
    return score, work.rounding.error[targets.rows]


def _in_core(level: Level, held: Array) -> Array:
    """For each row of the shard."""
    inside = np.zeros(len(level.data.shard.weight), np.bool_)
    inside[held] = inside[level.batch.rows[level.whole.beta.any(axis=0)]] = True
    return inside


def _is_real(level: Level) -> Array:
    """False for the slots that only keep a problem from being empty."""
    return np.logical_or.reduce(level.whole.upper > level.whole.lower)


def _core_rows(level: Level, held: Array, wanted: float) -> Picked:
    batch, real, inside = level.batch, _is_real(level), _in_core(level, held)
    odds, counts = np.zeros(len(inside)), np.diff(batch.part_bounds)
    odds[batch.rows[real]] = np.minimum(wanted / counts, 1.0).repeat(counts)[real]
    odds[inside] = 1.0
    drawn = np.random.default_rng(level.data.shard.numbers[0]).random(len(odds)) < odds
    picked = pick(level, (drawn[batch.rows] & real).nonzero()[0])
    factor, variables = 1 / odds[np.unique(batch.rows[picked.slots])], picked.variables
    box = {name: getattr(variables, name) * factor[picked.rows] for name in ("lower", "upper")}
    shard = picked.shard._replace(weight=picked.shard.weight * factor)
    return picked._replace(shard=shard, variables=variables._replace(**box))


class Sizes(NamedTuple):
    """For each problem: the factor on a row's rounding error, and the sum of those errors."""

    masses: Array
    errors: Array


def sizes_of(state: ClusterState, levels: Any) -> Sizes:
    absolute, square, errors = np.sum(state.team.crew.ask(_size_sums, levels), axis=0)
    return Sizes(mass(absolute, square), errors)


def _size_sums(level: Level) -> list[Array]:
    batch, (error, size) = level.batch, level.data.rounding
    sized = np.abs(level.whole.net()) * size[batch.rows]
    return [batch.total(terms) for terms in (sized, sized * sized, error[batch.rows])]


class Review(NamedTuple):
    """One shard's part of the certificate, and the rows outside the core that are in doubt."""

    tally: Tally
    doubts: int
    nearest: Array


def review(
    level: Level,
    held: Array,
    most: int,
    form: Formulation,
    multipliers: Array,
    masses: Array,
    width: Array,
) -> Review:
    """`nearest` has the `most` rows that are least clear, of those within `width` of doubt."""
    batch = level.batch
    error = level.data.rounding.error[batch.rows] * batch.spread(masses)
    sums, clearance = tally(form, level.dual, level.score, error, multipliers)
    room = np.where(_in_core(level, held)[batch.rows], np.inf, clearance - error)
    near = (room < batch.spread(width)).nonzero()[0]
    near = near[room[near].argsort(kind="stable")[:most]]
    return Review(sums, len(np.unique(batch.rows[room < 0])), np.unique(batch.rows[near]))


def first_rows(level: Level) -> Array:
    """The support vectors, and in each part the other rows that bound the intercept."""
    batch, ascent = level.batch, level.whole.target - level.score
    inside = _in_core(level, np.empty(0, np.int64))
    others = _is_real(level) & ~inside[batch.rows]
    for span in map(slice, batch.part_bounds[:-1], batch.part_bounds[1:]):
        if len(slots := span.start + others[span].nonzero()[0]):
            ends = ascent[:, slots].argmax(axis=1), ascent[:, slots].argmin(axis=1)
            inside[batch.rows[slots[np.concatenate(ends)]]] = True
    return inside.nonzero()[0]
