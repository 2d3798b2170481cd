"""Preparing rows on the card, as `compute.rows` does on the host.

Dense rows are padded with zeros to a multiple of the product's depth. Sparse rows become dense
too unless they are very sparse, because a tile is so much quicker than matching columns.
"""

from typing import Any

import numpy as np
from numba import cuda

from widemargin.compute.cuda.block import blocks_for
from widemargin.compute.cuda.card import Card
from widemargin.compute.cuda.jit import Doubles, Inputs, Ints, Longs, Reals, kernel
from widemargin.compute.cuda.product import DEPTH, TILE
from widemargin.compute.cuda.resident import for_card, on_host
from widemargin.compute.rows import GIVEN, Frame, Rows, offsets_of, prepare
from widemargin.core.arrays import Array, Matrix

# Matching one entry of two sparse rows takes about as many instructions as this many columns do.
COLUMNS_PER_ENTRY = 40
# A dense copy of sparse rows may take this share of the free memory, if it were float64.
_EXPANDED_SHARE = 1 / 4


def stays_sparse(card: Card, X: Matrix, frame: Frame) -> bool:
    if frame.dense or not for_card(X).sparse:
        return False
    entries = X.shape[0] * X.shape[1]
    return bool(
        entries > COLUMNS_PER_ENTRY * X.size or 8 * entries > _EXPANDED_SHARE * card.free_bytes()
    )


def prepare_on(
    card: Card, X: Matrix, frame: Frame, dtype: Any, sparse: bool, chosen: Array | None = None
) -> tuple[Rows, Array]:
    """The chosen rows, or all, as arrays on the card, and their squared lengths on the host."""
    if sparse or frame.shape.function == GIVEN:
        rows, lengths = prepare(on_host(X), frame, dtype, 1, chosen)
        if sparse:
            matrix = rows.as_matrix().sorted_indices()
            rows = rows._replace(values=matrix.data, columns=np.append(matrix.indices, 0))
        types = dtype, np.int32, np.int64, dtype
        values, columns, starts, offsets = map(card.upload, rows[:4], types)
        return Rows(values, columns, starts, offsets, rows.n_columns), lengths

    X, chosen = for_card(X), np.arange(X.shape[0]) if chosen is None else chosen
    no_columns, no_starts = card.empty(0, np.int32), card.empty(0, np.int64)
    if X.sparse:
        indices = card.upload(X.host.indices, np.int32), card.upload(X.host.indptr, np.int64)
        given = card.upload(X.host.data), *indices, 1
    else:
        given = X.array, no_columns, no_starts, 0
    count, n_columns = len(chosen), int(X.shape[1])
    width, centre = blocks_for(n_columns, DEPTH) * DEPTH, np.zeros(n_columns)
    centre[frame.full] = frame.centre
    values, on_card = card.empty(count * width, dtype), card.empty(count)
    job = card.upload(chosen, np.int64), count, n_columns, width, card.upload(centre), frame.scale
    card.launch(copy_rows, blocks_for(count, TILE), TILE, *given, *job, values, on_card)
    lengths = on_card.get()
    with np.errstate(over="ignore"):
        offsets = card.upload(offsets_of(frame, lengths), dtype)
    return Rows(values, no_columns, no_starts, offsets, width), lengths


@kernel(TILE)
def copy_rows(
    given: Inputs,
    columns: Ints,
    starts: Longs,
    sparse: int,
    chosen: Longs,
    count: int,
    n_columns: int,
    width: int,
    centre: Doubles,
    scale: float,
    values: Reals,
    lengths: Doubles,
) -> None:
    i = cuda.blockIdx.x * TILE + cuda.threadIdx.x
    if i >= count:
        return
    row, length = chosen[i], 0.0
    entry, end = (starts[row], starts[row + 1]) if sparse else (0, 0)
    for column in range(width):
        value = 0.0
        if column < n_columns:
            if not sparse:
                value = np.float64(given[row * n_columns + column])
            elif entry < end and columns[entry] == column:
                value, entry = np.float64(given[entry]), entry + 1
            value = (value - centre[column]) * scale
        values[i * width + column] = value
        length += np.float64(values[i * width + column]) ** 2
    lengths[i] = length


@kernel(TILE)
def row_moments(
    given: Inputs, count: int, n_columns: int, shift: float, sums: Doubles, squares: Doubles
) -> None:
    """The sum of each row's shifted entries, and of their squares."""
    i = cuda.blockIdx.x * TILE + cuda.threadIdx.x
    if i >= count:
        return
    total = square = 0.0
    for column in range(n_columns):
        value = np.float64(given[i * n_columns + column]) - shift
        total, square = total + value, square + value * value
    sums[i], squares[i] = total, square
