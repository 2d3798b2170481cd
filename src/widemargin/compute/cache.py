"""Planning a gradient update: which kernel lines to compute, and which to read from the cache.

A *line* is the kernel values between one source row and one segment. Problems that share the
segment share the line, so class pairs compute each block of the kernel matrix once.
"""

from typing import NamedTuple

import numpy as np

from widemargin.compute.jit import compiled, inner
from widemargin.compute.product import Layout, Plan
from widemargin.compute.smo import Moves
from widemargin.core.arrays import Array
from widemargin.core.dual import Batch, bounds_of

_NEXT_FREE, _LIMIT, _ROUND = range(3)


class Directory(NamedTuple):
    """Segment s has entries from bounds[s] on, of which it has used[s], and evicts at hand[s]."""

    bounds: Array
    used: Array
    hand: Array
    # For each entry: its source row, where its line is stored, and the round that last used it.
    rows: Array
    lines: Array
    rounds: Array
    counters: Array

    @classmethod
    def empty(cls, batch: Batch, start: int = 0, limit: int = 0, n_rows: int = 0) -> "Directory":
        """For a batch's segments, with lines kept between `start` and `limit` of the store.

        `n_rows` is how many rows may move, where they are not only the batch's own.
        """
        lengths = batch.segment_bounds[1:] - batch.segment_bounds[:-1]
        # A segment of a class pair may need a line for any row. Any other needs only its own.
        sources = n_rows or (len(batch.segment_rows) if batch.parts.shape[1] > 1 else lengths)
        bounds = bounds_of(np.minimum(sources, (limit - start) // (lengths + 1) + (limit > start)))
        usage, entries = np.zeros((2, len(lengths)), np.int64), np.empty((3, bounds[-1]), np.int64)
        return cls(
            bounds,
            usage[0],
            usage[1],
            entries[0],
            entries[1],
            entries[2],
            np.array((start, limit, 0)),
        )

    @property
    def next_free(self) -> int:
        return int(self.counters[_NEXT_FREE])


class Planner:
    """Turns one batch's moves into plans. `seen` is scratch: a zero for each data row."""

    def __init__(self, batch: Batch, directory: Directory, lanes: int, seen: Array) -> None:
        segments, parts = len(batch.segment_bounds) - 1, batch.parts.ravel()
        order = parts.argsort(kind="stable")
        outputs = bounds_of(np.bincount(parts, minlength=segments))
        places = batch.part_bounds[order]
        self.layout = Layout(batch.segment_rows, batch.segment_bounds, outputs, places)
        self.parts, self.problems = batch.parts.shape[1], order // batch.parts.shape[1]
        self.directory, self.lanes, self.seen, self._size = directory, lanes, seen, 0

    def plan(self, moves: Moves) -> Plan:
        """The plan is valid until the next one is made."""
        size = self.parts * moves.bounds[-1] + len(self.layout.bounds)
        if size > self._size:
            self._size = size
            bounds, fresh, rows, lines, terms, output, *self._spare = np.empty((9, size), np.int64)
            self._latest = Plan(bounds, fresh, rows, lines, terms, output, np.empty(size))
        cache = self.directory, self.lanes, self.seen
        _plan(self.layout, self.problems, moves, *cache, *self._spare, self._latest)
        return self._latest


@compiled
def _plan(
    layout: Layout,
    problems: Array,
    moves: Moves,
    directory: Directory,
    lanes: int,
    seen: Array,
    unique: Array,
    cursor: Array,
    cached: Array,
    plan: Plan,
) -> None:
    """`seen` is zero between calls. Within one, it is a row's place in `unique`, plus one."""
    directory.counters[_ROUND] += 1
    source = plan.bounds[0] = plan.terms[0] = 0
    for s in range(len(layout.bounds) - 1):
        users = problems[layout.outputs[s] : layout.outputs[s + 1]]
        count = 0
        for p in users:
            for k in range(moves.bounds[p], moves.bounds[p + 1]):
                if moves.amounts[k] != 0:
                    row = moves.rows[k]
                    if seen[row] == 0:
                        unique[count], cursor[count], cached[count] = row, 0, -1
                        count += 1
                        seen[row] = count
                    cursor[seen[row] - 1] += 1
        if count:
            for entry in range(directory.bounds[s], directory.bounds[s] + directory.used[s]):
                if seen[directory.rows[entry]]:
                    cached[seen[directory.rows[entry]] - 1] = directory.lines[entry]
                    directory.rounds[entry] = directory.counters[_ROUND]

        length = -((layout.bounds[s] - layout.bounds[s + 1]) // lanes) * lanes
        room = True
        for reading in range(2):
            plan.fresh[s] = source
            for u in range(count):
                if (cached[u] >= 0) == reading:
                    line = cached[u]
                    if room and not reading:
                        line = _new_line(directory, s, unique[u], length)
                        room = line >= 0
                    plan.rows[source], plan.lines[source] = unique[u], line
                    plan.terms[source + 1] = plan.terms[source] + cursor[u]
                    cursor[u] = plan.terms[source]
                    source += 1
        plan.bounds[s + 1] = source

        for j in range(len(users)):
            for k in range(moves.bounds[users[j]], moves.bounds[users[j] + 1]):
                if moves.amounts[k] != 0:
                    u = seen[moves.rows[k]] - 1
                    plan.output[cursor[u]], plan.coef[cursor[u]] = j, moves.amounts[k]
                    cursor[u] += 1
        for u in range(count):
            seen[unique[u]] = 0


@inner
def _new_line(directory: Directory, s: int, row: int, length: int) -> int:
    """Take free space, or the segment's oldest line that this round does not use, or else −1."""
    counters, entry = directory.counters, -1
    listed = directory.bounds[s] + directory.used[s] < directory.bounds[s + 1]
    if listed and counters[_NEXT_FREE] + length <= counters[_LIMIT]:
        entry = directory.bounds[s] + directory.used[s]
        directory.used[s] += 1
        directory.lines[entry] = counters[_NEXT_FREE]
        counters[_NEXT_FREE] += length
    else:
        for _ in range(directory.used[s]):
            oldest = directory.bounds[s] + directory.hand[s]
            directory.hand[s] = (directory.hand[s] + 1) % directory.used[s]
            if directory.rounds[oldest] != counters[_ROUND]:
                entry = oldest
                break
    if entry < 0:
        return -1
    directory.rows[entry], directory.rounds[entry] = row, counters[_ROUND]
    return directory.lines[entry]
