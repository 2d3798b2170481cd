"""A worker's side of the kernel product: its own rows, against moved rows from any shard."""

from typing import Any, NamedTuple

import numpy as np

from widemargin.compute.cache import Directory, Planner
from widemargin.compute.cluster.chunks import Shard
from widemargin.compute.product import Product
from widemargin.compute.rounding import Rounding, rounding_of
from widemargin.compute.rows import Frame, Rows, Shape, prepare
from widemargin.compute.simd import aligned
from widemargin.compute.smo import Moves
from widemargin.core.arrays import Array
from widemargin.core.dual import Batch


class Prepared(NamedTuple):
    """`n_rows` counts the rows of all the shards."""

    shard: Shard
    shape: Shape
    rows: Rows
    rounding: Rounding
    n_rows: int

    @classmethod
    def of(cls, shard: Shard, frame: Frame, dtype: Any, n_rows: int) -> "Prepared":
        rows, lengths = prepare(shard.X, frame, dtype, 1)
        return cls(shard, frame.shape, rows, rounding_of(frame, rows, lengths), n_rows)


class Moved(NamedTuple):
    """The moves name rows by their `numbers` in the whole data, which are in order."""

    numbers: Array
    sources: Rows
    moves: Moves


class Lines:
    """A cache of up to `room` kernel values for one batch.

    It is the one thing on a worker that tasks change. It only saves time, so a copy starts empty.
    """

    def __init__(self, room: int = 0) -> None:
        self.room = room
        self._kept: tuple[Directory, Array] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Lines, (self.room,)

    def multiply(self, data: Prepared, targets: Batch, moved: Moved) -> Array:
        """For each problem, K(its rows in `targets`, its moved rows) @ their amounts."""
        outputs = int(np.bincount(targets.parts.ravel()).max())
        product = Product(data.shape, data.rows, moved.sources, 1, outputs)
        if self._kept is None:
            directory = Directory.empty(targets, 0, self.room, data.n_rows)
            self._kept = directory, aligned((self.room,), product.dtype, np.empty)
        (directory, store), seen = self._kept, np.zeros(data.n_rows, np.int64)
        planner = Planner(targets, directory, product.lanes, seen)
        plan, out = planner.plan(moved.moves), np.zeros(len(targets.rows))
        used = slice(plan.bounds[len(targets.segment_bounds) - 1])
        plan.rows[used] = moved.numbers.searchsorted(plan.rows[used])
        product(planner.layout, plan, out, store)
        return out
