"""The prepared rows and the cache that the problems of one fit share, on the card."""

from typing import Any

import numpy as np

from widemargin.compute.cuda import card as cards
from widemargin.compute.cuda.cache import Cache
from widemargin.compute.cuda.product import Product, Runs
from widemargin.compute.cuda.rows import COLUMNS_PER_ENTRY, prepare_on, stays_sparse
from widemargin.compute.cuda.state import CudaState
from widemargin.compute.rounding import rounding_of
from widemargin.compute.rows import GIVEN, Frame
from widemargin.compute.smo import Moves
from widemargin.compute.state import State, Work
from widemargin.core.arrays import Array, Matrix
from widemargin.core.dual import Batch, Dual

# Estimates from an H100's data sheet: the seconds for one float32 column of one kernel value, and
# the kernel function and the sum in columns. They only steer narrowing and the time limit.
_COLUMN_SECONDS, _FUNCTION_COLUMNS = 5e-14, 12
# With fewer columns, a round's product is short beside its SMO, and a cache would save little.
_DEAR_ABOVE_COLUMNS = 200
# The cache may take this share of the free memory. The rest is for the problems and the rechecks.
_CACHE_SHARE = 1 / 2
# With lines for one row in this many, the cache holds most of the rows that keep moving.
_CACHE_HOLDS_SHARE = 8


class CudaWorkspace(Work):
    """Takes the arguments of the CPU's workspace."""

    # The Newton step inverts its block on the host.
    most_block_rows = 3000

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
        self.card = card = cards.open_card()
        self.frame, self.dtype = frame, np.dtype(dtype)
        sparse = stays_sparse(card, X, frame)
        rows, lengths = prepare_on(card, X, frame, dtype, sparse, chosen)
        self.longest = float(lengths.max())
        self.rounding = rounding_of(frame, rows, lengths)
        self.product = Product(card, frame.shape, rows, rows)
        columns = len(rows.values) / len(lengths) * (COLUMNS_PER_ENTRY if sparse else 1)
        columns *= frame.shape.function != GIVEN
        self.dear = columns > _DEAR_ABOVE_COLUMNS
        self.seconds_per_value = (
            _COLUMN_SECONDS * (columns + _FUNCTION_COLUMNS) * self.dtype.itemsize / 4
        )
        budget = min(cache_bytes, _CACHE_SHARE * card.free_bytes()) if self.dear else 0
        self.capacity = int(budget // self.dtype.itemsize)
        self._cache: Cache | None = None

    def state(self, dual: Dual, score: Array) -> State:
        return CudaState(dual, score, self)

    def cache_for(self, batch: Batch, moves: int) -> Cache | None:
        """The cache, if it pays for a batch whose rounds each make up to this many moves."""
        if not self.capacity:
            return None
        if self._cache is None or self._cache.places[batch.segment_rows].min() < 0:
            firsts = np.unique(batch.segment_rows, return_index=True)[1]
            columns = batch.segment_rows[np.sort(firsts)]
            width, lines = len(columns), min(len(columns), self.capacity // len(columns))
            # The smaller the problems are beside a line, the more it costs to lose one.
            enough = max(moves, width * width // (_CACHE_HOLDS_SHARE * batch.sizes.max()))
            if lines < min(enough, width):
                return None
            # The old lines must be given back before the new ones are taken.
            self._cache = None
            self._cache = Cache(self.product, columns, lines)
        return self._cache if self._cache.holds(moves) else None

    def multiply(self, targets: Batch, moves: Moves) -> Array:
        card, out = self.card, self.card.zeros(len(targets.rows))
        runs = Runs.of(card, targets.rows, targets.bounds), Runs.of(card, moves.rows, moves.bounds)
        self.product.add(*runs, card.upload(moves.amounts), out)
        return np.asarray(out.get())

    def block(self, rows: Array) -> Array:
        card, count = self.card, len(rows)
        runs, block = Runs.of(card, rows, np.array([0, count])), card.empty(count**2, self.dtype)
        self.product.store(runs, runs, card.upload(np.arange(count) * count), block)
        return np.asarray(block.get()).reshape(count, count)
