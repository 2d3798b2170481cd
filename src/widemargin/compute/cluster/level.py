"""One shard's part of a batch of kernel problems, and what its worker does to it.

A *level* is the slots that the loop is now working on: all of them, or those that it narrowed to.
Slots are always numbered as in the shard's whole batch. So if a level that was lost is rebuilt
with slightly different members, as rounding may cause, every later message still holds.
"""

from typing import NamedTuple

import numpy as np

from widemargin.compute.cluster.chunks import Shard
from widemargin.compute.cluster.lines import Lines, Moved, Prepared
from widemargin.compute.rows import Frame
from widemargin.compute.shortlist import shortlist
from widemargin.core.arrays import Array
from widemargin.core.dual import Batch, Dual, Extremes, Variables

# The driver estimates how many slots can still violate from this many of each problem and shard.
_SAMPLE_SLOTS = 512


class Level(NamedTuple):
    """`whole` has the current β. `batch` and `score` have only the level's `slots`."""

    data: Prepared
    whole: Variables
    whole_batch: Batch
    groups: int
    slots: Array
    batch: Batch
    score: Array
    lines: Lines

    @property
    def dual(self) -> Dual:
        every = len(self.slots) == len(self.whole_batch.rows)
        return Dual(self.batch, self.whole if every else self.whole.subset(self.slots), self.groups)


class Outlook(NamedTuple):
    """What the driver learns of a level in each round. Each field has an entry for each problem."""

    top: Array
    bottom: Array
    sizes: Array
    free: Array
    # (2, groups, some slots) as `_ends` gives them.
    samples: list[Array]


class Choice(NamedTuple):
    """Of each problem's slots, about `sizes` are wanted. Infinity means all that can violate."""

    extremes: Extremes
    sizes: Array
    # For a working set, the slots that stay from the last one. A shortlist has None, and takes
    # all the free slots, however many they are.
    staying: Array | None
    seed: int


class Picked(NamedTuple):
    """Some slots on their way to the driver. Slot k has the row rows[k] of `shard`."""

    shard: Shard
    rows: Array
    slots: Array
    # Problem p's part j has the number p · n_parts + j.
    parts: Array
    variables: Variables
    score: Array


class Known(NamedTuple):
    """Scores that are already up to date. A level can stand in for this."""

    slots: Array
    score: Array


def _ends(variables: Variables, score: Array, groups: int) -> Array:
    """(2, groups, slots): the ascent where a slot can rise, and minus it where it can fall."""
    beta, lower, upper, target, group = variables
    ascent, ends = target - score, np.empty((2, groups, len(score)))
    for g in range(groups):
        ours = group == g
        np.where(ours & (beta < upper), ascent, -np.inf).max(axis=0, out=ends[0, g])
        np.where(ours & (beta > lower), -ascent, -np.inf).max(axis=0, out=ends[1, g])
    return ends


def is_free(variables: Variables) -> Array:
    beta, lower, upper, _, _ = variables
    return np.logical_or.reduce((lower < beta) & (beta < upper))


def can_violate(ends: Array, top: Array, bottom: Array) -> Array:
    """Whether each slot could be half of a violating pair, given the extremes of all the shards."""
    reaches = (ends >= np.stack([bottom, -top])[..., None]) & (ends > -np.inf)
    return np.logical_or.reduce(reaches, axis=(0, 1))


def outlook(level: Level) -> Outlook:
    variables, spans = level.dual.variables, level.batch.spans
    ends, free = _ends(variables, level.score, level.groups), is_free(variables)
    best = np.array([ends[..., span].max(axis=-1, initial=-np.inf) for span in spans])
    steps = 1 + level.batch.sizes // _SAMPLE_SLOTS
    samples = [ends[..., span][..., ::step].copy() for span, step in zip(spans, steps, strict=True)]
    counts = np.array([np.count_nonzero(free[span]) for span in spans])
    return Outlook(best[:, 0], -best[:, 1], level.batch.sizes, counts, samples)


def _chosen(level: Level, choice: Choice) -> Array:
    """Places in the level."""
    variables, (tops, bottoms) = level.dual.variables, choice.extremes
    random, kept = np.random.default_rng(choice.seed), np.zeros(len(level.slots), np.bool_)
    for p in (choice.sizes > 0).nonzero()[0]:
        span, size = level.batch.spans[p], choice.sizes[p]
        window = variables.window(span), level.score[span]
        if size == np.inf:
            kept[span] = can_violate(_ends(*window, level.groups), tops[p], bottoms[p])
        elif choice.staying is None or 2 * is_free(window[0]).sum() <= size:
            multipliers = Extremes(tops[p], bottoms[p]).multipliers()
            kept[span] = shortlist(*window, multipliers, int(size), random)
        else:
            kept[span] = np.isin(level.slots[span], choice.staying)
            each = int(max(size - kept[span].sum(), size / 2)) // (2 * level.groups)
            for line in _ends(*window, level.groups).reshape(2 * level.groups, -1):
                places = ((line > -np.inf) & ~kept[span]).nonzero()[0]
                worst = line[places].argsort()[::-1][:each]
                kept[span][places[worst]] = True
    return kept.nonzero()[0]


def narrow(level: Level, choice: Choice, room: int) -> Level:
    places = _chosen(level, choice)
    slots, score = level.slots[places], level.score[places]
    return level._replace(
        batch=level.batch.subset(places), lines=Lines(room), slots=slots, score=score
    )


def pick(level: Level, places: Array) -> Picked:
    slots, batch = level.slots[places], level.whole_batch
    unique, rows = np.unique(batch.rows[slots], return_inverse=True)
    shard = level.data.shard.take(unique)
    parts = batch.part_bounds.searchsorted(slots, "right") - 1
    return Picked(shard, rows, slots, parts, level.whole.subset(slots), level.score[places])


def offer(level: Level, choice: Choice) -> Picked:
    return pick(level, _chosen(level, choice))


def advance(level: Level, slots: Array, beta: Array, known: Known | Level, moved: Moved) -> Level:
    """Set these slots' β, and apply all the shards' moves to the scores that are not known."""
    whole, score = level.whole._replace(beta=level.whole.beta.copy()), level.score.copy()
    whole.beta[:, slots] = beta
    _, ours, theirs = np.intersect1d(level.slots, known.slots, True, True)
    batch = level.batch
    # Cached or shared lines save more than leaving out the known slots would.
    if level.lines.room or len(batch.rows) > len(batch.segment_rows):
        score += level.lines.multiply(level.data, batch, moved)
    else:
        rest = np.delete(np.arange(len(score)), ours)
        score[rest] += Lines().multiply(level.data, batch.subset(rest), moved)
    score[ours] = known.score[theirs]
    return level._replace(whole=whole, score=score)


def in_float64(level: Level, frame: Frame, room: int) -> Level:
    """With scores of zero."""
    data = Prepared.of(level.data.shard, frame, np.float64, level.data.n_rows)
    return level._replace(data=data, score=np.zeros(len(level.score)), lines=Lines(room))


def changes(inner: Level, outer: Level | None) -> tuple[Picked, Array]:
    """The slots whose β differs from the outer level's, or from zero, and their old β."""
    old = np.zeros_like(inner.whole.beta) if outer is None else outer.whole.beta
    slots = (inner.whole.beta != old).any(axis=0).nonzero()[0]
    every = np.arange(old.shape[1])
    return pick(inner._replace(slots=every, score=np.zeros(len(every))), slots), old[:, slots]
