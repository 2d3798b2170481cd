"""The one heavy operation: out += K(targets, sources) @ coef, with K never stored whole.

Gradient updates, working-set blocks, float64 rechecks and predictions are all this product.

Targets are taken one panel at a time, so that each entry of a source row costs one wide
multiply-add. Kernel values are made in tiles that stay in the L1 cache, in the rows' own
precision, and summed in float64.
"""

import math
from typing import NamedTuple

import numpy as np

from widemargin.compute import pool
from widemargin.compute.distances import mend_distances
from widemargin.compute.jit import compiled, inner
from widemargin.compute.panels import FIRST_COLUMN, SLICE_COLUMNS, Kept, choose_lines, clear, pack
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

# A tile of this many sources shares the L1 cache with a slice of a panel.
_TILE_SOURCES = 8192 // WIDE_BYTES
# Enough stored values in flight to cover the latency of main memory.
_PREFETCH_PANELS = 8
# A short sparse row often spills into a second cache line.
_PREFETCH_ENTRIES = 12
# Stored lines are read far faster in long runs. So a task grows up to this many panels, while its
# sums are no more than the second number of panels, and each thread has the third number of tasks.
_MOST_PANELS, _MOST_SUMS, _TASKS_EACH = 16, 64, 3
_PAD = CACHE_LINE_BYTES
# Panels are compact where rows have entries in under one column of this many.
_COMPACT_FROM = 32
# Reading back more panels than this would be no quicker than packing them again.
_MOST_KEPT_BYTES = 12 * 2**20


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
        columns, entries = 0 if given else targets.n_columns, len(targets.values)
        compact = len(targets.columns) and columns * len(targets.offsets) > _COMPACT_FROM * entries
        places, columns = (columns + _PAD, min(columns, entries)) if compact else (0, columns)
        self.panel_size = 0 if compact or given else (FIRST_COLUMN + columns) * self.lanes
        self.none_kept = Kept(np.empty((0, 0), self.dtype), np.empty(0, np.bool_))
        outputs = max(outputs, 1)
        panels = min(_MOST_PANELS, 2 ** max(_MOST_SUMS // outputs, 1).bit_length() // 2)
        self._task_sizes = self.lanes, panels * self.lanes, _TASKS_EACH * threads
        self.scratch = (
            aligned((threads, (_TILE_SOURCES + FIRST_COLUMN + columns) * self.lanes), self.dtype),
            aligned((threads, outputs * panels * self.lanes), np.float64),
            # The padding keeps one thread's entries off another's cache lines.
            np.zeros((threads, places), np.uint32),
            np.empty((threads, columns + _PAD), np.uint32),
        )

    def room_to_keep(self, layout: Layout) -> Kept:
        """Memory for the panels of a layout that will be used again, unless they are too many."""
        count = len(layout.rows) // self.lanes + len(layout.bounds)
        if not 0 < count * self.panel_size * self.dtype.itemsize <= _MOST_KEPT_BYTES:
            return self.none_kept
        return Kept(aligned((count, self.panel_size), self.dtype), np.zeros(count, np.bool_))

    def __call__(
        self,
        layout: Layout,
        plan: Plan,
        out: Array,
        stored: Array | None = None,
        kept: Kept | None = None,
    ) -> None:
        firsts = np.empty(len(layout.bounds), np.int64)
        span, fresh, read = _number_tasks(layout.bounds, plan, *self._task_sizes, firsts)
        pool.run(
            _multiply,
            firsts[-1],
            fresh * self.seconds_per_value + read * 0.3e-9,
            self.threads,
            firsts,
            span,
            self.shape,
            self.targets,
            self.sources,
            layout,
            plan,
            self.no_store if stored is None else stored,
            out,
            kept or self.none_kept,
            *self.scratch,
        )


@compiled
def _number_tasks(
    targets: Array, plan: Plan, least: int, most: int, wanted: int, firsts: Array
) -> tuple[int, int, int]:
    """Find each segment's first task. Return a task's rows, and the values to compute and read."""
    computed = read = rows = firsts[0] = 0
    for s in range(len(targets) - 1):
        firsts[s + 1] = targets[s + 1] - targets[s] if plan.bounds[s + 1] > plan.bounds[s] else 0
        rows += firsts[s + 1]
        computed += firsts[s + 1] * (plan.fresh[s] - plan.bounds[s])
        read += firsts[s + 1] * (plan.bounds[s + 1] - plan.fresh[s])
    span = least
    while read and span < most and 2 * span * wanted <= rows:
        span *= 2
    for s in range(len(targets) - 1):
        firsts[s + 1] = firsts[s] - (-firsts[s + 1] // span)
    return span, computed, read


@compiled
def _multiply(
    ticket: Array,
    thread: int,
    firsts: Array,
    span: int,
    shape: Shape,
    targets: Rows,
    sources: Rows,
    layout: Layout,
    plan: Plan,
    stored: Array,
    out: Array,
    kept: Kept,
    all_floats: Array,
    all_sums: Array,
    all_places: Array,
    all_owners: Array,
) -> None:
    """A task is `span` rows of one segment. Output j of its rows is summed from sums[j · span]."""
    width = lanes_of(stored)
    floats, sums, place = all_floats[thread], all_sums[thread], all_places[thread]
    tile, own_panel = floats[: _TILE_SOURCES * width], floats[_TILE_SOURCES * width :]
    owners, keeps, s = all_owners[thread], len(kept.packed) > 0, 0
    task = take(ticket, thread)
    while task >= 0:
        while firsts[s + 1] <= task:
            s += 1
        start = (task - firsts[s]) * span
        rows = layout.rows[layout.bounds[s] : layout.bounds[s + 1]][start : start + span]
        places = layout.places[layout.outputs[s] : layout.outputs[s + 1]]
        for k in range(len(places) * span):
            sums[k] = 0.0
        for lane in range(0, len(rows) if plan.fresh[s] > plan.bounds[s] else 0, width):
            members, own_sums, position = rows[lane : lane + width], sums[lane:], start + lane
            used, number = 0, (layout.bounds[s] + position) // width + s
            panel = kept.panels[number] if keeps else own_panel
            if len(place):
                fresh = plan.rows[plan.bounds[s] : plan.fresh[s]]
                used = choose_lines(targets, members, sources, fresh, place, owners)
            if shape.function != GIVEN and not (keeps and kept.packed[number]):
                pack(targets, members, panel, place)
            for first in range(plan.bounds[s], plan.fresh[s], _TILE_SOURCES):
                end = min(first + _TILE_SOURCES, plan.fresh[s])
                chosen, lines = plan.rows[first:end], plan.lines[first:end]
                fill_tile(shape, sources, chosen, members, panel, place, tile)
                if shape.function == DISTANCE and len(sources.columns):
                    mend_distances(-shape.factor, sources, chosen, targets, members, panel, tile)
                for line in lines if len(stored) else lines[:0]:
                    _fetch(stored, line + position if line >= 0 else 0, width)
                for k in range(len(chosen)):
                    apply_function(shape, tile, k * width)
                    if lines[k] >= 0:
                        store(stored, lines[k] + position, load(tile, k * width))
                    _add_terms(plan, first + k, tile, k * width, own_sums, span)
            if keeps:
                kept.packed[number] = True
            else:
                clear(targets, members, panel, place)
            for line in range(used):
                place[owners[line + 1]] = 0
        end, ahead = plan.bounds[s + 1], 1 + _PREFETCH_PANELS * width // len(rows)
        for i in range(plan.fresh[s], end):
            later = plan.lines[min(i + ahead, end - 1)] + start
            for lane in range(0, len(rows), width):
                _fetch(stored, later + lane, width)
                _add_terms(plan, i, stored, plan.lines[i] + start + lane, sums[lane:], span)
        for j in range(len(places)):
            into, total = out[places[j] + start :], sums[j * span :]
            for k in range(len(rows)):
                into[k] += total[k]
        task = take_next(ticket, thread)


@inner
def fill_tile(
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
    elif len(sources.columns):
        lines = panel[FIRST_COLUMN * width :]
        for k in range(len(chosen)):
            ahead = sources.starts[np.uint64(chosen[k + 2 if k + 2 < len(chosen) else k])]
            for entry in (ahead, ahead + _PREFETCH_ENTRIES):
                prefetch(sources.values, entry)
                prefetch(sources.columns, entry)
            row, after = np.uint64(chosen[k]), np.uint64(chosen[k] + 1)
            total = plus(load(panel, 0), sources.offsets[row])
            entries = range(np.uint64(sources.starts[row]), np.uint64(sources.starts[after]))
            if len(place):
                for e in entries:
                    line = load(panel, (place[sources.columns[e]] + 1) * width)
                    total = plus_product(total, line, sources.values[e])
            else:
                for e in entries:
                    line = load(lines, sources.columns[e] * width)
                    total = plus_product(total, line, sources.values[e])
            store(tile, k * width, total)
    else:
        for first in range(0, sources.n_columns, SLICE_COLUMNS):
            count = min(SLICE_COLUMNS, sources.n_columns - first)
            lines = panel[(FIRST_COLUMN + first) * width :]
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
def apply_function(shape: Shape, tile: Array, offset: int) -> None:
    """Turn one Wide value of s into kernel values."""
    values = tile[offset:]
    if shape.function == DISTANCE:
        for k in range(lanes_of(tile)):
            values[k] *= shape.factor
    if shape.function in (EXP, DISTANCE):
        exp2(tile, offset)
    elif shape.function == TANH:
        # tanh s = (e²ˢ − 1) / (e²ˢ + 1), which is 1 to the last digit long before s = 30.
        gain, most, one = like(tile, 2 / math.log(2)), like(tile, 30), like(tile, 1)
        for k in range(lanes_of(tile)):
            values[k] = gain * (values[k] if values[k] < most else most)
        exp2(tile, offset)
        for k in range(lanes_of(tile)):
            values[k] = (values[k] - one) / (values[k] + one)
    elif shape.function == POWER and shape.degree == 0:
        for k in range(lanes_of(tile)):
            values[k] = 1
    elif shape.function == POWER:
        power = base = load(tile, offset)
        for _ in range(shape.degree - 1):
            power = times(power, base)
        store(tile, offset, power)


@inner
def _fetch(stored: Array, position: int, width: int) -> None:
    for k in range(0, width, width * CACHE_LINE_BYTES // WIDE_BYTES):
        prefetch(stored, position + k)


@inner
def _add_terms(plan: Plan, source: int, values: Array, offset: int, sums: Array, span: int) -> None:
    # Unsigned indices spare Numba its test for negative ones.
    t, end = np.uint64(plan.terms[np.uint64(source)]), np.uint64(plan.terms[np.uint64(source + 1)])
    while t < end:
        accumulate(sums, plan.output[t] * span, values, offset, plan.coef[t])
        t += np.uint64(1)
