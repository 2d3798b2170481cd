"""The row cache, in the card's memory. The host never learns what it holds.

A *line* is the kernel values between one source row and all the cache's `columns`, which are data
rows too. Every problem of a batch reads the same lines, and so do later batches over those rows.
"""

from typing import Any

import numpy as np
from numba import cuda

from widemargin.compute.cuda.block import MOST_THREADS, SCRATCH, blocks_for, place
from widemargin.compute.cuda.card import Card
from widemargin.compute.cuda.jit import Doubles, Longs, Reals, kernel
from widemargin.compute.cuda.product import TILE, Product, Runs
from widemargin.core.arrays import Array


class Cache:
    def __init__(self, product: Product, columns: Array, lines: int) -> None:
        self.product, self.lines, self.width = product, lines, len(columns)
        card, n_rows = product.card, len(product.sources.offsets)
        # For each data row, its place in a line, or −1.
        self.places = np.full(n_rows, -1)
        self.places[columns] = np.arange(self.width)
        self._store = card.unpooled(lines * self.width, product.sources.values.dtype)
        self._columns = Runs.of(card, columns, np.array([0, self.width]))
        self._line_of, self._claims = card.upload(np.full(n_rows, -1)), card.empty(n_rows, np.int64)
        self._owners, self._rounds = card.upload(np.full(lines, -1)), card.zeros(lines, np.int64)
        self._hand, self._round = card.zeros(1, np.int64), 0
        self._fresh = Runs.of(card, np.zeros(lines), np.zeros(2))
        self._fresh_lines = card.empty(lines, np.int64)

    def holds(self, count: int) -> bool:
        """Whether the lines of this many moves are sure to fit at once."""
        return min(count, self.width) <= self.lines

    def add(self, targets: Runs, sources: Runs, coef: Any, out: Any) -> None:
        """As `Product.add`, but the targets are given by their places."""
        card, problems = self.product.card, len(sources.counts)
        self._round += 1
        directory = self._line_of, self._claims, self._owners, self._rounds, self._hand
        fresh = self._fresh.rows, self._fresh.counts, self._fresh_lines
        sizes = problems, self.lines, self.width, self._round
        card.launch(assign_lines, 1, MOST_THREADS, *sources[:3], *sizes, *directory, *fresh)
        missing = self._fresh._replace(longest=min(problems * sources.longest, self.lines))
        self.product.store(self._columns, missing, self._fresh_lines, self._store)
        add_stored(card, targets, sources, coef, self._line_of, self.width, self._store, out)


def add_stored(card: Card, targets: Runs, sources: Runs, *rest: Any) -> None:
    """`rest` is the last five arguments of `sum_lines`."""
    tiles = blocks_for(targets.longest, TILE)
    card.launch(
        sum_lines, tiles * len(targets.counts), TILE, tiles, *targets[:3], *sources[:3], *rest
    )


@kernel(MOST_THREADS)
def assign_lines(
    rows: Longs,
    firsts: Longs,
    counts: Longs,
    problems: int,
    lines: int,
    width: int,
    now: int,
    line_of: Longs,
    claims: Longs,
    owners: Longs,
    rounds: Longs,
    hand: Longs,
    fresh_rows: Longs,
    fresh_count: Longs,
    fresh_lines: Longs,
) -> None:
    """Give each source with no line the next in the ring that this round does not use."""
    scratch = cuda.shared.array(SCRATCH, np.int32)
    k, start = cuda.threadIdx.x, hand[0]
    for p in range(problems):
        for j in range(firsts[p] + k, firsts[p] + counts[p], MOST_THREADS):
            # Threads that share a row race here, and it does not matter which of them wins.
            if line_of[rows[j]] >= 0:
                rounds[line_of[rows[j]]] = now
            else:
                claims[rows[j]] = j
    cuda.syncthreads()

    fresh = 0
    for p in range(problems):
        for done in range(0, counts[p], MOST_THREADS):
            j = firsts[p] + done + k
            won = done + k < counts[p] and line_of[rows[j]] < 0 and claims[rows[j]] == j
            before, total = place(won, scratch)
            if won:
                fresh_rows[fresh + before] = rows[j]
            fresh += total
    cuda.syncthreads()

    given = done = 0
    while given < fresh and done < lines:
        line = (start + done + k) % lines
        unused = done + k < lines and rounds[line] != now
        before, total = place(unused, scratch)
        if unused and given + before < fresh:
            row = fresh_rows[given + before]
            if owners[line] >= 0:
                line_of[owners[line]] = -1
            owners[line], line_of[row], fresh_lines[given + before] = row, line, line * width
            if given + before == fresh - 1:
                hand[0] = line + 1
        given, done = given + total, done + MOST_THREADS
    if k == 0:
        fresh_count[0] = fresh


@kernel(TILE)
def sum_lines(
    tiles: int,
    x_places: Longs,
    x_firsts: Longs,
    x_counts: Longs,
    z_rows: Longs,
    z_firsts: Longs,
    z_counts: Longs,
    coef: Doubles,
    line_of: Longs,
    width: int,
    store: Reals,
    out: Doubles,
) -> None:
    k = cuda.threadIdx.x
    p, position = cuda.blockIdx.x // tiles, cuda.blockIdx.x % tiles * TILE
    if position >= x_counts[p]:
        return
    starts = cuda.shared.array(TILE, np.int64)
    weights = cuda.shared.array(TILE, np.float64)
    column, total = x_places[x_firsts[p] + min(position + k, x_counts[p] - 1)], 0.0
    for done in range(0, z_counts[p], TILE):
        count = min(z_counts[p] - done, TILE)
        j = z_firsts[p] + done + min(k, count - 1)
        starts[k], weights[k] = line_of[z_rows[j]] * width, coef[j] if k < count else 0.0
        cuda.syncthreads()
        # This form of loop is unrolled, which keeps many reads in flight.
        i = 0
        while i < TILE:
            total += weights[np.uint64(i)] * np.float64(store[starts[np.uint64(i)] + column])
            i += 1
        cuda.syncthreads()
    if position + k < x_counts[p]:
        out[x_firsts[p] + position + k] += total
