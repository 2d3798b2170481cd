"""What compiled code does with one row of X, dense or sparse, and the order that it visits them in.

Every row ends in an implicit 1, so a vector of `width` + 1 entries holds w and then b.
"""

from typing import NamedTuple

import numpy as np

from widemargin.compute.jit import compiled, inner, summing
from widemargin.compute.simd import lone_index, prefetch
from widemargin.core.arrays import Array

# Entries that a serial loop takes between looks at the clock and at Ctrl-C.
SLICE_ENTRIES = 2**24
# A longer w is over 1 MB, which few cores can keep in their own cache.
_CACHED_WIDTH = 2**17
# Enough runs to mix sorted data well, and long enough for the processor to read ahead in them.
_LEAST_RUNS, _LONGEST_RUN = 10_000, 64


class Rows(NamedTuple):
    """CSR arrays. Dense rows have only `values`."""

    values: Array
    columns: Array
    offsets: Array
    width: int


@inner
def span(rows: Rows, i: int) -> tuple[int, int]:
    if len(rows.offsets):
        return rows.offsets[i], rows.offsets[i + 1]
    return i * rows.width, (i + 1) * rows.width


@inner
def column(rows: Rows, first: int, k: int) -> np.uint64:
    """The column of entry k of the row that starts at `first`."""
    return np.uint64(lone_index(rows.columns, first + k)) if len(rows.offsets) else np.uint64(k)


@summing
def dot(rows: Rows, i: int, w: Array) -> float:
    first, last = span(rows, i)
    x, total = rows.values[first:last], 0.0
    for k in range(len(x)):
        total += x[k] * w[column(rows, first, k)]
    return total + w[rows.width]


@summing
def add(rows: Rows, i: int, factor: float, w: Array, last_factor: float) -> None:
    """Add `factor` times row i to w, and `last_factor` to b."""
    first, last = span(rows, i)
    x = rows.values[first:last]
    for k in range(len(x)):
        w[column(rows, first, k)] += factor * x[k]
    w[rows.width] += last_factor


@inner
def fetch(rows: Rows, i: int) -> None:
    """Start loading a row that is visited out of order."""
    first, last = span(rows, i)
    for k in range(first, min(last, first + 64), 8):
        prefetch(rows.values, k)
        if len(rows.offsets):
            prefetch(rows.columns, k)


@inner
def fetch_weights(rows: Rows, i: int, w: Array) -> None:
    """Start loading the entries of w that a sparse row will need, if w is too long to be cached."""
    if len(rows.offsets) and rows.width > _CACHED_WIDTH:
        for k in range(rows.offsets[i], rows.offsets[i + 1]):
            prefetch(w, np.int64(rows.columns[k]))


@summing
def add_and_fetch(rows: Rows, i: int, factor: float, w: Array, coming: int) -> None:
    """`add` without b, woven with `fetch_weights` so that the sums hide the wait for memory."""
    if not len(rows.offsets) or rows.width <= _CACHED_WIDTH:
        add(rows, i, factor, w, 0.0)
        return
    first, last = span(rows, i)
    x, start, end = rows.values[first:last], rows.offsets[coming], len(rows.columns) - 1
    for k in range(len(x)):
        w[column(rows, first, k)] += factor * x[k]
        prefetch(w, np.int64(rows.columns[np.uint64(min(start + k, end))]))


@compiled
def shuffle(order: Array, seed: int) -> None:
    """A long order moves in runs, so that rows which are neighbours in memory stay together."""
    state, run = np.uint64(seed), min(1 + len(order) // _LEAST_RUNS, _LONGEST_RUN)
    for k in range(len(order) // run - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = np.int64(((state >> np.uint64(32)) * np.uint64(k + 1)) >> np.uint64(32))
        for j in range(run):
            here, there = k * run + j, other * run + j
            order[here], order[there] = order[there], order[here]
