"""Panels: as many target rows as a Wide value has lanes, transposed for the kernel product.

Line 0 of a panel has the rows' offsets, line 1 is zeros, and the rest are columns. Usually column
c is line c + 2. Very sparse rows would leave most of those empty, so their panels are *compact*:
they hold only columns that the product can need, and `place` says where.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.compute.jit import inner
from widemargin.compute.rows import Rows
from widemargin.compute.simd import WIDE_BYTES, lanes_of, like, load, lone_index, store
from widemargin.core.arrays import Array

FIRST_COLUMN = 2
# This many lines take half of a 32 KB L1 cache.
SLICE_COLUMNS = 16384 // WIDE_BYTES


class Kept(NamedTuple):
    """Panels that outlive a product, for the next one over the same targets."""

    panels: Array
    packed: Array


@inner
def choose_lines(
    targets: Rows, members: Array, sources: Rows, fresh: Array, place: Array, owners: Array
) -> Any:
    """Give a compact panel's lines to the columns of whichever side has fewer entries.

    Column c gets line place[c] + 1, and owners[place[c]] = c. The rest keep place 0, and so share
    line 1, which only one side then touches. Returns how many lines were given.
    """
    spare = 0
    for i in members:
        spare += targets.starts[i + 1] - targets.starts[i]
    for i in fresh:
        spare -= sources.starts[i + 1] - sources.starts[i]
        if spare < 0:
            return _give_lines(targets, members, place, owners)
    return _give_lines(sources, fresh, place, owners)


@inner
def _give_lines(rows: Rows, chosen: Array, place: Array, owners: Array) -> Any:
    used = np.uint32(0)
    for i in chosen:
        for column in rows.columns[rows.starts[i] : rows.starts[i + 1]]:
            line = place[column]
            owners[used + np.uint32(1)] = column
            used = np.uint32(used + np.uint32(line == 0))
            place[column] = np.uint32(line | used * np.uint32(line == 0))
    return used


@inner
def pack(targets: Rows, members: Array, panel: Array, place: Array) -> None:
    """Transpose the members into a panel of zeros. Only a compact one has a `place`."""
    for lane in range(len(members)):
        panel[lane] = targets.offsets[members[lane]]
    if len(targets.columns):
        _scatter(targets, members, panel, place, False)
    else:
        _pack_dense(targets, members, panel[FIRST_COLUMN * lanes_of(panel) :])


@inner
def _scatter(targets: Rows, members: Array, panel: Array, place: Array, erase: bool) -> None:
    width = np.uint64(lanes_of(panel))
    for lane in range(np.uint64(len(members))):
        first, end = targets.starts[members[lane]], targets.starts[members[lane] + 1]
        values, columns = targets.values[first:end], targets.columns[first:end]
        lines = panel[(1 if len(place) else FIRST_COLUMN) * lanes_of(panel) :][lane:]
        for k in range(len(values)):
            line = lone_index(columns, k)
            line = place[line] if len(place) else line
            lines[line * width] = like(panel, 0) if erase else values[k]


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
def clear(targets: Rows, members: Array, panel: Array, place: Array) -> None:
    """Undo `pack`. A compact panel is nearly all zeros, so only its entries are erased."""
    if len(place):
        _scatter(targets, members, panel, place, True)
    elif len(targets.columns):
        width = lanes_of(panel)
        zeros = load(panel, width)
        for line in range(targets.n_columns):
            store(panel, (FIRST_COLUMN + line) * width, zeros)
