"""Panels: as many target rows as a Wide value has lanes, transposed for the kernel product.

Line 0 of a panel has the rows' offsets, line 1 is zeros, and the rest are columns. Usually column
c is line c + 2. Very sparse rows would leave most of those empty, so their panels are *compact*:
they hold only the columns that occur in them, and `place` says where.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.compute.jit import inner
from widemargin.compute.rows import Rows
from widemargin.compute.simd import WIDE_BYTES, lanes_of, load, store
from widemargin.core.arrays import Array

FIRST_COLUMN = 2
# This many lines take half of a 32 KB L1 cache.
SLICE_COLUMNS = 16384 // WIDE_BYTES


class Kept(NamedTuple):
    """Panels that outlive a product, for the next one over the same targets."""

    panels: Array
    packed: Array


@inner
def pack(targets: Rows, members: Array, panel: Array, place: Array, owners: Array) -> Any:
    """Transpose the members into a panel of zeros, and return how many columns `clear` must undo.

    In a compact panel, column c gets line place[c] + 1, and owners[place[c]] = c. A column that no
    member has keeps place 0, and so reads the zeros of line 1.
    """
    width = np.uint64(lanes_of(panel))
    for lane in range(len(members)):
        panel[lane] = targets.offsets[members[lane]]
    if not len(targets.columns):
        _pack_dense(targets, members, panel[FIRST_COLUMN * width :])
        return np.uint32(0)
    used = np.uint32(0 if len(place) else targets.n_columns)
    for lane in range(np.uint64(len(members))):
        first, end = targets.starts[members[lane]], targets.starts[members[lane] + 1]
        values, columns = targets.values[first:end], targets.columns[first:end]
        lines = panel[FIRST_COLUMN * width + lane :]
        if len(place):
            for k in range(len(values)):
                column = columns[k]
                line = place[column]
                owners[used + np.uint32(1)] = column
                used = np.uint32(used + np.uint32(line == 0))
                line = place[column] = np.uint32(line | used * np.uint32(line == 0))
                lines[(line - np.uint64(1)) * width] = values[k]
        else:
            for k in range(len(values)):
                lines[columns[k] * width] = values[k]
    return used


@inner
def _pack_dense(targets: Rows, members: Array, lines: Array) -> None:
    width = lanes_of(lines)
    for first in range(0, targets.n_columns, SLICE_COLUMNS):
        for lane in range(len(members)):
            values = targets.values[members[lane] * targets.n_columns + first :]
            into = lines[first * width + lane :]
            for k in range(min(SLICE_COLUMNS, targets.n_columns - first)):
                into[np.uint64(k * width)] = values[k]


@inner
def clear(panel: Array, place: Array, owners: Array, used: int) -> None:
    width = lanes_of(panel)
    zeros = load(panel, width)
    for line in range(used):
        store(panel, (FIRST_COLUMN + line) * width, zeros)
    for line in range(used if len(place) else 0):
        place[owners[line + 1]] = 0
