"""The prepared data, scratch and cache memory that the problems of one fit share."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from widemargin.compute.cache import Directory, Planner
from widemargin.compute.product import Product, stored_blocks
from widemargin.compute.rounding import rounding_of
from widemargin.compute.rows import GIVEN, Frame, prepare
from widemargin.compute.simd import aligned
from widemargin.compute.smo import Moves
from widemargin.compute.state import State, Work
from widemargin.core.arrays import Array, Matrix
from widemargin.core.dual import Batch, Dual

# Rows with more entries than this cost more to multiply than to fetch from main memory.
_DEAR_ABOVE_ENTRIES = 30
# This share of the cache budget is kept for one dense block and its inverse. The block may always
# have the first number of rows, and past the second, inverting it would hold up Ctrl-C.
_BLOCK_SHARE, _BLOCK_BYTES_EACH, _BLOCK_ROWS = 1 / 8, 16, (1000, 3000)


class Workspace(Work):
    """X, or its chosen rows, in one precision. `outputs` problems at most may share a segment."""

    def __init__(
        self,
        X: Matrix,
        frame: Frame,
        dtype: Any,
        threads: int,
        cache_bytes: int = 0,
        outputs: int = 1,
        chosen: Array | None = None,
    ) -> None:
        self.frame = frame
        self.rows, lengths = prepare(X, frame, dtype, threads, chosen)
        self.longest = float(lengths.max())
        self.rounding = rounding_of(frame, self.rows, lengths)
        self.product = Product(frame.shape, self.rows, self.rows, threads, outputs)
        self.dtype = self.product.dtype
        self.seconds_per_value = self.product.seconds_per_value / threads
        self.dear = self.product.entries > _DEAR_ABOVE_ENTRIES
        self.seen = np.zeros(len(lengths), np.int64)
        # The whole matrix, with padding, and as much again for the problems that it shrinks to.
        ample = 2 * len(lengths) * (len(lengths) + (outputs + 1) * self.product.lanes)
        affordable = (
            0 if frame.shape.function == GIVEN else cache_bytes // self.product.dtype.itemsize
        )
        self.capacity = min(ample, int(affordable * (1 - _BLOCK_SHARE)))
        fitting = math.isqrt(int(cache_bytes * _BLOCK_SHARE) // _BLOCK_BYTES_EACH)
        self.most_block_rows = min(max(fitting, _BLOCK_ROWS[0]), _BLOCK_ROWS[1])
        self._outermost: tuple[Array, Directory] | None = None
        self._scratch = self.product.no_store

    @cached_property
    def store(self) -> Array:
        return aligned((self.capacity,), self.product.dtype, np.empty)

    def scratch(self, entries: int) -> Array:
        """Memory that is free again after each round. New pages would cost as much as a block."""
        if len(self._scratch) < entries:
            self._scratch = aligned((entries,), self.dtype, np.empty)
        return self._scratch

    def state(self, dual: Dual, score: Array) -> State:
        from widemargin.compute.cpu import CpuState

        return CpuState(dual, score, self)

    def directory(self, batch: Batch, start: int, room: int, outermost: bool) -> Directory:
        """An outermost batch takes over the last one's lines, if it has the same segments."""
        if not outermost:
            return Directory.empty(batch, start, start + room)
        last = self._outermost
        if last is None or last[0] is not batch.segment_rows or (room and not len(last[1].rows)):
            last = self._outermost = batch.segment_rows, Directory.empty(batch, 0, room)
        return last[1]

    def multiply(self, targets: Batch, moves: Moves) -> Array:
        planner = Planner(targets, Directory.empty(targets), self.product.lanes, self.seen)
        out = np.zeros(len(targets.rows))
        self.product(planner.layout, planner.plan(moves), out)
        return out

    def block(self, rows: Array) -> Array:
        count, lanes = len(rows), self.product.lanes
        matrix = aligned((count, -(-count // lanes) * lanes), self.product.dtype, np.empty)
        lines = np.arange(count) * matrix.shape[1]
        job = stored_blocks(rows, np.array([0, count]), lines)
        self.product(*job, np.empty(0), matrix.reshape(-1))
        return matrix[:, :count]
