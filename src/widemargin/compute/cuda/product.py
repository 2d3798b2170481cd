"""The one heavy operation on the GPU: K(targets, sources), either summed or stored.

A launch serves a batch. Problem p has a run of target rows and a run of source rows. Summing adds
Σⱼ coef[j] · K(target i, source j) to out[i], in float64 and in a fixed order, with no atomics.
Storing writes the values of source j from store[lines[j]] onwards.

Dense rows go through tiles. A block keeps 128 × 128 dot products in its registers, and applies
the kernel function there, so a summed value never reaches memory. The arithmetic is plain float32
or float64 and never TF32, so the CPU's estimate of the rounding error holds.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from widemargin.compute.cuda.block import blocks_for
from widemargin.compute.cuda.card import Card
from widemargin.compute.cuda.jit import SIMULATED, Doubles, Ints, Longs, Reals, inline, kernel
from widemargin.compute.rows import DISTANCE, EXP, GIVEN, LINEAR, POWER, TANH, Rows, Shape
from widemargin.core.arrays import Array

# A block is SIDE × SIDE threads, each with EACH × EACH values. It reads DEPTH columns at a time.
SIDE, EACH, DEPTH = (2, 4, 2) if SIMULATED else (16, 8, 8)
TILE, THREADS = SIDE * EACH, SIDE * SIDE
_LOADS, _LOAD_STEP = TILE * DEPTH // THREADS, THREADS // DEPTH
# A thread's rows are two runs, each one 16-byte read. The padding avoids bank conflicts.
_RUN = EACH // 2
_PANEL = DEPTH * (TILE + _RUN)
_SUMS = SIDE * TILE
_VALUES = EACH * EACH
_ALIGNMENT = None if SIMULATED else 16
# A storing launch splits its sources over this many blocks at most, which fills any card.
_MOST_SPLITS = 256
_TANH_GAIN = 2 / math.log(2)


class Runs(NamedTuple):
    """On the card: problem p has rows[starts[p]:starts[p] + counts[p]]. None is over `longest`."""

    rows: Any
    starts: Any
    counts: Any
    longest: int

    @classmethod
    def of(cls, card: Card, rows: Array, bounds: Array) -> "Runs":
        counts = np.diff(bounds)
        arrays = (card.upload(part, np.int64) for part in (rows, bounds[:-1], counts))
        return cls(*arrays, int(counts.max()))  # type: ignore[call-arg]


class Product:
    """Both sets of rows are dense, or both are sparse."""

    def __init__(self, card: Card, shape: Shape, targets: Rows, sources: Rows) -> None:
        self.card, self.shape, self.targets, self.sources = card, shape, targets, sources
        self._tiled = shape.function not in (DISTANCE, GIVEN) and not len(sources.columns)
        self._no_sums, self._no_lines = card.empty(1), card.empty(1, np.int64)
        self._no_store = card.empty(1, sources.values.dtype)

    def add(self, targets: Runs, sources: Runs, coef: Any, out: Any) -> None:
        self._launch(targets, sources, 1, 0, coef, out, self._no_lines, self._no_store)

    def store(self, targets: Runs, sources: Runs, lines: Any, store: Any) -> None:
        splits = min(blocks_for(sources.longest, TILE if self._tiled else 1), _MOST_SPLITS)
        self._launch(targets, sources, splits, 1, self._no_sums, self._no_sums, lines, store)

    def _launch(self, targets: Runs, sources: Runs, splits: int, *results: Any) -> None:
        x, z, tiles = self.targets, self.sources, blocks_for(targets.longest, TILE)
        grid = tiles * len(targets.counts), splits
        rows = x.values, x.offsets, z.values, z.offsets, z.n_columns
        job = *self.shape[:2], *rows, tiles, *targets[:3], *sources[:3], *results
        if self._tiled:
            self.card.launch(multiply_tiles, grid, THREADS, *job)
        else:
            entries = x.columns, x.starts, z.columns, z.starts, int(len(z.columns) > 0)
            self.card.launch(multiply_pairs, grid, TILE, *job, *entries, self.shape.factor)


@inline
def _tanh(s: Any) -> Any:
    """As the CPU computes it."""
    real = type(s)
    grown = real(math.exp2(real(_TANH_GAIN) * min(s, real(30))))
    return (grown - real(1)) / (grown + real(1))


@inline
def _finished(function: int, degree: int, s: Any) -> Any:
    """The kernel value."""
    real = type(s)
    if function in (EXP, DISTANCE):
        return real(math.exp2(s))
    if function == TANH:
        return _tanh(s)
    power = real(1) if function == POWER else s
    for _ in range(degree if function == POWER else 0):
        power *= s
    return power


@inline
def _owned(side: int, i: int) -> int:
    """The place in a tile of a thread's row i."""
    return i // _RUN * (TILE // 2) + side * _RUN + i % _RUN


@inline
def _list_rows(
    rows: Any, first: int, count: int, offsets: Any, width: int, starts: Any, shifts: Any
) -> None:
    """Note where a tile's rows begin, and their offsets. The last row stands in for any missing."""
    k = cuda.threadIdx.x & (THREADS - 1)
    while k < TILE:
        row = rows[first + min(k, count - 1)]
        starts[k], shifts[k] = row * width, offsets[row]
        k += THREADS


@inline
def _fetch(values: Any, starts: Any, column: int, fetched: Any) -> None:
    t = cuda.threadIdx.x & (THREADS - 1)
    for q in range(_LOADS):
        fetched[q] = values[starts[t // DEPTH + q * _LOAD_STEP] + column + t % DEPTH]


@inline
def _transpose(fetched: Any, panel: Any) -> None:
    t = cuda.threadIdx.x & (THREADS - 1)
    for q in range(_LOADS):
        panel[t % DEPTH * (TILE + _RUN) + t // DEPTH + q * _LOAD_STEP] = fetched[q]


@inline
def _multiply_panels(x_panel: Any, z_panel: Any, across: int, down: int, values: Any) -> None:
    # Unsigned indices spare Numba its test for negative ones, and so allow 16-byte reads.
    line = 0
    while line < _PANEL:
        for j in range(EACH):
            z = z_panel[np.uint64(line + _owned(down, j))]
            for i in range(EACH):
                values[j * EACH + i] += x_panel[np.uint64(line + _owned(across, i))] * z
        line += TILE + _RUN


@kernel(THREADS, float32_blocks=2)
def multiply_tiles(
    function: int,
    degree: int,
    x_values: Reals,
    x_offsets: Reals,
    z_values: Reals,
    z_offsets: Reals,
    width: int,
    tiles: int,
    x_rows: Longs,
    x_firsts: Longs,
    x_counts: Longs,
    z_rows: Longs,
    z_firsts: Longs,
    z_counts: Longs,
    storing: int,
    coef: Doubles,
    out: Doubles,
    lines: Longs,
    store: Reals,
) -> None:
    """x is the targets and z the sources. `width` is a multiple of DEPTH."""
    p, position = cuda.blockIdx.x // tiles, cuda.blockIdx.x % tiles * TILE
    targets, sources = x_counts[p] - position, z_counts[p]
    if targets <= 0 or sources <= cuda.blockIdx.y * TILE:
        return
    real, t = type(x_offsets[0]), cuda.threadIdx.x & (THREADS - 1)
    across, down = t % SIDE, t // SIDE
    x_panel = cuda.shared.array(_PANEL, real, alignment=_ALIGNMENT)
    z_panel = cuda.shared.array(_PANEL, real, alignment=_ALIGNMENT)
    x_starts = cuda.shared.array(TILE, np.int64)
    z_starts = cuda.shared.array(TILE, np.int64)
    x_shifts = cuda.shared.array(TILE, real)
    z_shifts = cuda.shared.array(TILE, real)
    weights = cuda.shared.array(TILE, np.float64)
    sums = cuda.shared.array(_SUMS, np.float64)
    values = cuda.local.array(_VALUES, real)
    spare = cuda.local.array(_VALUES, real)
    x_next = cuda.local.array(_LOADS, real)
    z_next = cuda.local.array(_LOADS, real)

    _list_rows(x_rows, x_firsts[p] + position, targets, x_offsets, width, x_starts, x_shifts)
    for i in range(EACH):
        sums[i * THREADS + t] = 0.0
    for done in range(cuda.blockIdx.y * TILE, sources, cuda.gridDim.y * TILE):
        first, count = z_firsts[p] + done, sources - done
        _list_rows(z_rows, first, count, z_offsets, width, z_starts, z_shifts)
        k = t
        while k < TILE:
            weights[k] = coef[first + k] if k < count and not storing else 0.0
            k += THREADS
        cuda.syncthreads()
        for j in range(EACH):
            for i in range(EACH):
                values[j * EACH + i] = x_shifts[_owned(across, i)] + z_shifts[_owned(down, j)]

        _fetch(x_values, x_starts, 0, x_next)
        _fetch(z_values, z_starts, 0, z_next)
        for column in range(DEPTH, width + 1, DEPTH):
            _transpose(x_next, x_panel)
            _transpose(z_next, z_panel)
            cuda.syncthreads()
            # The next columns arrive while these are multiplied.
            if column < width:
                _fetch(x_values, x_starts, column, x_next)
                _fetch(z_values, z_starts, column, z_next)
            _multiply_panels(x_panel, z_panel, across, down, values)
            cuda.syncthreads()

        if function == EXP:
            for k in range(_VALUES):
                values[k] = math.exp2(values[k])
        elif function != LINEAR:
            # Unrolled, the rarer functions would take registers from the whole kernel.
            for k in range(_VALUES):
                spare[k] = values[k]
            for k in range(_VALUES):
                spare[k] = _finished(function, degree, spare[k])
            for k in range(_VALUES):
                values[k] = spare[k]

        if storing:
            for j in range(EACH):
                if _owned(down, j) < count:
                    start = lines[first + _owned(down, j)] + position
                    for i in range(EACH):
                        if _owned(across, i) < targets:
                            store[start + _owned(across, i)] = values[j * EACH + i]
        else:
            for i in range(EACH):
                total = sums[i * THREADS + t]
                for j in range(EACH):
                    total += weights[_owned(down, j)] * np.float64(values[j * EACH + i])
                sums[i * THREADS + t] = total
        cuda.syncthreads()

    if not storing:
        for i in range(down, EACH, SIDE):
            total = 0.0
            for other in range(SIDE):
                total += sums[i * THREADS + other * SIDE + across]
            if _owned(across, i) < targets:
                out[x_firsts[p] + position + _owned(across, i)] += total


@kernel(TILE)
def multiply_pairs(
    function: int,
    degree: int,
    x_values: Reals,
    x_offsets: Reals,
    z_values: Reals,
    z_offsets: Reals,
    width: int,
    tiles: int,
    x_rows: Longs,
    x_firsts: Longs,
    x_counts: Longs,
    z_rows: Longs,
    z_firsts: Longs,
    z_counts: Longs,
    storing: int,
    coef: Doubles,
    out: Doubles,
    lines: Longs,
    store: Reals,
    x_columns: Ints,
    x_starts: Longs,
    z_columns: Ints,
    z_starts: Longs,
    sparse: int,
    factor: float,
) -> None:
    """One thread for each target: for sparse rows, plain differences and precomputed kernels."""
    p, position = cuda.blockIdx.x // tiles, cuda.blockIdx.x % tiles * TILE + cuda.threadIdx.x
    if position >= x_counts[p]:
        return
    real, x, total = type(x_offsets[0]), x_rows[x_firsts[p] + position], 0.0
    for j in range(z_firsts[p] + cuda.blockIdx.y, z_firsts[p] + z_counts[p], cuda.gridDim.y):
        z = z_rows[j]
        value = real(0) if function == DISTANCE else x_offsets[x] + z_offsets[z]
        if sparse:
            a, a_end, b, b_end = x_starts[x], x_starts[x + 1], z_starts[z], z_starts[z + 1]
            while function == DISTANCE and (a < a_end or b < b_end):
                in_x = b == b_end or (a < a_end and x_columns[a] <= z_columns[b])
                in_z = a == a_end or (b < b_end and z_columns[b] <= x_columns[a])
                difference = (x_values[a] if in_x else real(0)) - (z_values[b] if in_z else real(0))
                value += difference * difference
                a, b = a + (1 if in_x else 0), b + (1 if in_z else 0)
            while a < a_end and b < b_end:
                ours, theirs = x_columns[a], z_columns[b]
                if ours == theirs:
                    value += x_values[a] * z_values[b]
                a, b = a + (1 if ours <= theirs else 0), b + (1 if theirs <= ours else 0)
        elif function == GIVEN:
            value = z_values[z * width + x]
        else:
            for column in range(width):
                difference = x_values[x * width + column] - z_values[z * width + column]
                value += difference * difference
        if function == DISTANCE:
            value *= real(factor)
        value = _finished(function, degree, value)
        if storing:
            store[lines[j] + position] = value
        else:
            total += coef[j] * np.float64(value)
    if not storing:
        out[x_firsts[p] + position] += total
