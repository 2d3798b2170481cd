"""An RBF working set's kernel block, computed a line at a time as SMO asks for it.

Most variables of a working set never move, and a line that its own thread computes is already in
that core's cache. It takes a panel for each run of the set's rows, so these must be short.
"""

from typing import NamedTuple

import numpy as np

from widemargin.compute.jit import compiled, inner
from widemargin.compute.panels import clear, pack
from widemargin.compute.product import Product, fill_tile
from widemargin.compute.rows import EXP, Rows, Shape
from widemargin.compute.simd import aligned, exp2, lanes_of
from widemargin.core.arrays import Array

# Every line reads the panels, so they must stay in a core's own cache.
_MOST_PANEL_BYTES = 2**20


class LazyBlock(NamedTuple):
    """Each thread has its `panels`, or none if blocks are computed whole, and its `known` lines."""

    shape: Shape
    rows: Rows
    panels: Array
    known: Array
    no_place: Array

    @classmethod
    def of(cls, product: Product, capacity: int) -> "LazyBlock":
        count, size = capacity // product.lanes, product.panel_size
        short = 0 < count * size * product.dtype.itemsize <= _MOST_PANEL_BYTES
        count *= short and product.shape.function == EXP
        panels = aligned((product.threads, count, size), product.dtype)
        known = np.ones((product.threads, capacity), np.bool_)
        return cls(product.shape, product.targets, panels, known, np.empty(0, np.uint32))

    @property
    def in_use(self) -> bool:
        return self.panels.size > 0


@compiled
def begin_block(lazy: LazyBlock, thread: int, members: Array, block: Array) -> None:
    """Until its line is known, a variable's diagonal is 1. The first line can always be read."""
    width = lanes_of(block)
    size = -(-len(members) // width) * width
    for first in range(0, size, width):
        panel = lazy.panels[thread, first // width]
        pack(lazy.rows, members[first : first + width], panel, lazy.no_place)
    for k in range(size):
        lazy.known[thread, k], block[k] = False, 0


@compiled
def compute_line(lazy: LazyBlock, thread: int, members: Array, k: int, line: Array) -> None:
    width = lanes_of(line)
    for first in range(0, len(members), width):
        panel, source = lazy.panels[thread, first // width], members[k : k + 1]
        fill_tile(lazy.shape, lazy.rows, source, members, panel, lazy.no_place, line[first:])
        exp2(line, first)
    lazy.known[thread, k] = True


@inner
def end_block(lazy: LazyBlock, thread: int, members: Array) -> None:
    width = lanes_of(lazy.panels)
    for first in range(0, len(members), width):
        clear(lazy.rows, members, lazy.panels[thread, first // width], lazy.no_place)
