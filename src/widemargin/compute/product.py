"""The one heavy operation: out += K(targets, sources) @ coef, with K never stored whole.

Gradient updates, working-set blocks, float64 rechecks and predictions are all this product.

Targets are taken one panel at a time: as many rows as a Wide value has lanes, transposed, so
that each entry of a source row costs one wide multiply-add. A panel of sparse rows holds only
the columns that occur in it. Kernel values are made in tiles that stay in the L1 cache, in the
rows' own precision, and summed in float64.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from widemargin.compute import pool
from widemargin.compute.jit import compiled, inner
from widemargin.compute.pool import take, take_next
from widemargin.compute.rows import DISTANCE, EXP, GIVEN, POWER, TANH, Rows, Shape
from widemargin.compute.simd import (
    CACHE_LINE_BYTES,
    WIDE_BYTES,
    accumulate,
    aligned,
    exp2,
    lanes,
    lanes_of,
    like,
    load,
    plus,
    plus_product,
    plus_squared_difference,
    prefetch,
    store,
    times,
)
from widemargin.core.arrays import Array

# A tile of this many sources, and a slice of this many panel columns, share a 32 KB L1 cache.
_TILE_SOURCES = 8192 // WIDE_BYTES
_SLICE_COLUMNS = 16384 // WIDE_BYTES
# Enough stored lines in flight to cover the latency of main memory.
_PREFETCH_LINES = 6
# A short sparse row often spills into a second cache line.
_PREFETCH_ENTRIES = 12
_PANELS_PER_TASK = 2
_PAD = CACHE_LINE_BYTES


class Layout(NamedTuple):
    """The targets, in segments, and where each segment's sums go.

    Segment s is rows[bounds[s]:bounds[s + 1]]. It has the outputs numbered from outputs[s] up to
    outputs[s + 1], and output j is added to `out` from position places[j] onwards.
    """

    rows: Array
    bounds: Array
    outputs: Array
    places: Array


class Plan(NamedTuple):
    """The sources for each segment, and their coefficients.

    Segment s uses the sources numbered from bounds[s] up to bounds[s + 1]. Those before fresh[s]
    are computed, and stored if lines[i] is not −1. The rest are read from the store, at lines[i].
    Source i adds to the segment's output number output[t], times coef[t], for each t from
    terms[i] up to terms[i + 1].
    """

    bounds: Array
    fresh: Array
    rows: Array
    lines: Array
    terms: Array
    output: Array
    coef: Array


def stored_blocks(rows: Array, bounds: Array, lines: Array) -> tuple[Layout, Plan]:
    """Each segment's own kernel matrix: a product with no outputs, whose lines are all stored."""
    zeros = np.zeros(len(rows) + len(bounds), np.int64)
    plan = Plan(bounds, bounds[1:], rows, lines, zeros, zeros, np.empty(0))
    return Layout(rows, bounds, zeros, zeros), plan


class Product:
    """Multiplies by the kernel matrix between two sets of rows. It owns each thread's scratch."""

    def __init__(
        self, shape: Shape, targets: Rows, sources: Rows, threads: int, outputs: int
    ) -> None:
        self.shape, self.targets, self.sources, self.threads = shape, targets, sources, threads
        self.dtype = targets.values.dtype
        self.lanes = lanes(self.dtype)
        self.epsilon = float(np.finfo(self.dtype).eps)
        self.no_store = np.empty(0, self.dtype)
        given = shape.function == GIVEN
        # One wide multiply-add for each entry, and about ten more for the function and the sum.
        self.entries = 0 if given else len(sources.values) / max(len(sources.offsets), 1)
        self.seconds_per_value = 1.5e-9 * (self.entries + 10) / self.lanes
        columns = 0 if given else min(targets.n_columns, len(targets.values))
        self.scratch = (
            aligned((threads, (columns + _TILE_SOURCES + 2) * self.lanes), self.dtype),
            aligned((threads, max(outputs, 1) * self.lanes), np.float64),
            # The padding keeps one thread's entries off another's cache lines.
            np.zeros((threads, targets.n_columns + _PAD if len(targets.columns) else 0), np.uint32),
            np.empty((threads, columns + _PAD), np.uint32),
        )

    def __call__(self, layout: Layout, plan: Plan, out: Array, stored: Array | None = None) -> None:
        firsts = np.empty(len(layout.bounds), np.int64)
        fresh, read = _number_tasks(layout.bounds, plan.bounds, plan.fresh, self.lanes, firsts)
        pool.run(
            _multiply,
            firsts[-1],
            fresh * self.seconds_per_value + read * 0.3e-9,
            self.threads,
            firsts,
            self.shape,
            self.targets,
            self.sources,
            layout,
            plan,
            self.no_store if stored is None else stored,
            out,
            *self.scratch,
        )


@compiled
def _number_tasks(
    targets: Array, sources: Array, fresh: Array, width: int, firsts: Array
) -> tuple[int, int]:
    """Find each segment's first task, and count the kernel values to be computed and read."""
    computed = read = firsts[0] = 0
    for s in range(len(targets) - 1):
        size = targets[s + 1] - targets[s] if sources[s + 1] > sources[s] else 0
        firsts[s + 1] = firsts[s] - (-size // (width * _PANELS_PER_TASK))
        computed += size * (fresh[s] - sources[s])
        read += size * (sources[s + 1] - fresh[s])
    return computed, read


@compiled
def _multiply(
    ticket: Array,
    thread: int,
    firsts: Array,
    shape: Shape,
    targets: Rows,
    sources: Rows,
    layout: Layout,
    plan: Plan,
    stored: Array,
    out: Array,
    all_floats: Array,
    all_sums: Array,
    all_places: Array,
    all_owners: Array,
) -> None:
    width = lanes_of(stored)
    floats, sums, place = all_floats[thread], all_sums[thread], all_places[thread]
    tile, panel = floats[: _TILE_SOURCES * width], floats[_TILE_SOURCES * width :]
    owners, s = all_owners[thread], 0
    task = take(ticket, thread)
    while task >= 0:
        while firsts[s + 1] <= task:
            s += 1
        rows = layout.rows[layout.bounds[s] : layout.bounds[s + 1]]
        places = layout.places[layout.outputs[s] : layout.outputs[s + 1]]
        start = (task - firsts[s]) * _PANELS_PER_TASK * width
        for position in range(start, min(start + _PANELS_PER_TASK * width, len(rows)), width):
            members = rows[position : position + width]
            for k in range(len(places) * width):
                sums[k] = 0.0
            used = 0
            if plan.fresh[s] > plan.bounds[s] and shape.function != GIVEN:
                used = _pack(targets, members, panel, place, owners)
            for first in range(plan.bounds[s], plan.fresh[s], _TILE_SOURCES):
                chosen = plan.rows[first : min(first + _TILE_SOURCES, plan.fresh[s])]
                _fill_tile(shape, sources, chosen, members, panel, place, tile)
                _apply_function(shape, tile[: len(chosen) * width])
                for k in range(len(chosen)):
                    line = plan.lines[np.uint64(first + k)]
                    if line >= 0:
                        store(stored, line + position, load(tile, k * width))
                    _add_terms(plan, first + k, tile, k * width, sums)
            _clear(panel, place, owners, used)
            _add_stored(plan, plan.fresh[s], plan.bounds[s + 1], stored, position, sums)
            for j in range(len(places)):
                into, total = out[places[j] + position :], sums[j * width :]
                for k in range(len(members)):
                    into[k] += total[k]
        task = take_next(ticket, thread)


@inner
def _pack(targets: Rows, members: Array, panel: Array, place: Array, owners: Array) -> Any:
    """Transpose the members into a panel of zeros, and return how many lines that uses.

    Line 0 is for the offsets. Sparse column c gets line place[c] + 1, and owners[place[c]] = c.
    A column that no member has keeps place 0, and so reads the zeros of line 1.
    """
    width = np.uint64(lanes_of(panel))
    lines, used = panel[width:], np.uint32(0)
    for lane in range(np.uint64(len(members))):
        row = members[lane]
        panel[lane] = targets.offsets[row]
        values = targets.values[targets.starts[row] : targets.starts[row + 1]]
        if len(place):
            columns = targets.columns[targets.starts[row] :]
            for k in range(len(values)):
                column = columns[k]
                line = place[column]
                owners[used + np.uint32(1)] = column
                used = np.uint32(used + np.uint32(line == 0))
                line = place[column] = np.uint32(line | used * np.uint32(line == 0))
                lines[line * width + lane] = values[k]
        else:
            for k in range(len(values)):
                lines[np.uint64(k + 1) * width + lane] = values[k]
    return used


@inner
def _clear(panel: Array, place: Array, owners: Array, used: int) -> None:
    width = lanes_of(panel)
    zeros = load(panel, width)
    for line in range(1, used + 1):
        store(panel, (line + 1) * width, zeros)
        place[owners[line]] = 0


@inner
def _fill_tile(
    shape: Shape,
    sources: Rows,
    chosen: Array,
    members: Array,
    panel: Array,
    place: Array,
    tile: Array,
) -> None:
    """tile[k] = x·z + both offsets, between source chosen[k] and each row in the panel."""
    width = lanes_of(panel)
    if shape.function == GIVEN:
        for k in range(len(chosen)):
            given = sources.values[sources.starts[chosen[k]] :]
            for lane in range(width):
                tile[k * width + lane] = given[members[lane]] if lane < len(members) else 0.0
    elif len(place):
        for k in range(len(chosen)):
            ahead = sources.starts[np.uint64(chosen[k + 2 if k + 2 < len(chosen) else k])]
            for entry in (ahead, ahead + _PREFETCH_ENTRIES):
                prefetch(sources.values, entry)
                prefetch(sources.columns, entry)
            row, after = np.uint64(chosen[k]), np.uint64(chosen[k] + 1)
            total = plus(load(panel, 0), sources.offsets[row])
            for e in range(np.uint64(sources.starts[row]), np.uint64(sources.starts[after])):
                line = load(panel, (place[sources.columns[e]] + 1) * width)
                total = plus_product(total, line, sources.values[e])
            store(tile, k * width, total)
    else:
        for first in range(0, sources.n_columns, _SLICE_COLUMNS):
            count = min(_SLICE_COLUMNS, sources.n_columns - first)
            lines = panel[(first + 2) * width :]
            for k in range(len(chosen)):
                row = chosen[k]
                values = sources.values[row * sources.n_columns + first :]
                if first == 0:
                    total = plus(load(panel, 0), sources.offsets[row])
                else:
                    total = load(tile, k * width)
                if shape.function == DISTANCE:
                    for c in range(count):
                        total = plus_squared_difference(total, load(lines, c * width), values[c])
                else:
                    for c in range(count):
                        total = plus_product(total, load(lines, c * width), values[c])
                store(tile, k * width, total)


@inner
def _apply_function(shape: Shape, tile: Array) -> None:
    if shape.function == DISTANCE:
        for k in range(len(tile)):
            tile[k] *= shape.factor
    if shape.function in (EXP, DISTANCE):
        for k in range(0, len(tile), lanes_of(tile)):
            exp2(tile, k)
    elif shape.function == TANH:
        # tanh s = (e²ˢ − 1) / (e²ˢ + 1), which is 1 to the last digit long before s = 30.
        gain, most, one = like(tile, 2 / math.log(2)), like(tile, 30), like(tile, 1)
        for k in range(len(tile)):
            tile[k] = gain * (tile[k] if tile[k] < most else most)
        for k in range(0, len(tile), lanes_of(tile)):
            exp2(tile, k)
        for k in range(len(tile)):
            tile[k] = (tile[k] - one) / (tile[k] + one)
    elif shape.function == POWER and shape.degree == 0:
        for k in range(len(tile)):
            tile[k] = 1
    elif shape.function == POWER:
        for k in range(0, len(tile), lanes_of(tile)):
            power = base = load(tile, k)
            for _ in range(shape.degree - 1):
                power = times(power, base)
            store(tile, k, power)


@inner
def _add_stored(
    plan: Plan, first: int, end: int, stored: Array, position: int, sums: Array
) -> None:
    width = lanes_of(stored)
    for i in range(first, end):
        ahead = plan.lines[min(i + _PREFETCH_LINES, end - 1)] + position
        for k in range(0, width, width * CACHE_LINE_BYTES // WIDE_BYTES):
            prefetch(stored, ahead + k)
        _add_terms(plan, i, stored, plan.lines[i] + position, sums)


@inner
def _add_terms(plan: Plan, source: int, values: Array, offset: int, sums: Array) -> None:
    # Unsigned indices spare Numba its test for negative ones.
    t, end = np.uint64(plan.terms[np.uint64(source)]), np.uint64(plan.terms[np.uint64(source + 1)])
    while t < end:
        accumulate(sums, plan.output[t] * lanes_of(values), values, offset, plan.coef[t])
        t += np.uint64(1)
