"""Writing rows as LIBSVM text.

Each entry is laid out in a cell of fixed width, and one pass then removes the padding.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from widemargin.core.arrays import Array, Matrix

# Entries that are written at a time, so that their cells stay in the processor's cache.
_BLOCK_ENTRIES = 2**16


def exact(value: float) -> str:
    """The shortest spelling that reads back as the same float."""
    return repr(value + 0.0).removesuffix(".0")


def spelt(values: Array, spell: Callable[[float], str]) -> Array:
    """As an array of bytes. Each distinct value is spelt once."""
    distinct, places = np.unique(values + 0, return_inverse=True)
    return np.array(list(map(spell, distinct.tolist())), "S").take(places)


def exactly(values: Array) -> Array:
    return spelt(values, exact)


def to_six_digits(values: Array) -> Array:
    """As C's %g. Values from 0.0001 to 10, as scaled ones are, are spelt from tables."""
    size = np.abs(values)
    usual = (size >= 1e-4) & (size < 9.99)
    size[~usual] = 1.0
    decade = sum((size >= 10.0**power).view(np.int8) for power in range(-3, 1))
    scaled = size * np.array([1e9, 1e8, 1e7, 1e6, 1e5]).take(decade)
    digits = np.rint(scaled)
    # The product was itself rounded, so it cannot settle a near tie.
    usual &= np.abs(scaled - digits) < 0.499999
    rest = (digits * np.array([1, 10, 100, 1e3, 1e4]).take(decade)).astype(np.int64)
    cells, has_more = np.empty((len(values), 4), "S4"), np.zeros(len(values), np.bool_)
    wholes, triples = _tables()
    for column in (3, 2, 1):
        higher = rest // 1000
        triple, rest = rest - 1000 * higher, higher
        cells[:, column] = triples.take(triple + 1000 * has_more)
        has_more |= triple > 0
    cells[:, 0] = wholes.take(4 * rest + 2 * (values < 0) + has_more)
    texts = cells.view("S16")[:, 0]
    texts[~usual] = spelt(values[~usual], "{:g}".format)
    return texts


@cache
def _tables() -> tuple[Array, Array]:
    wholes = [f"{sign}{n}{point}" for n in range(10) for sign in ("", "-") for point in ("", ".")]
    triples = [f"{n:03}" for n in range(1000)]
    return np.array(wholes, "S4"), np.array([t.rstrip("0") for t in triples] + triples, "S4")


def lines_of(heads: Sequence[bytes], X: Matrix, spell: Callable[[Array], Array]) -> Iterator[bytes]:
    """Blocks of the lines `head index:value … `, from CSR rows in which feature i is column i."""
    names = np.arange(X.shape[1]).astype("S") if X.shape[1] <= X.nnz // 8 else None
    width = len(str(X.shape[1]))
    cuts = X.indptr.searchsorted(np.arange(_BLOCK_ENTRIES, X.nnz, _BLOCK_ENTRIES))
    bounds = np.unique([0, *cuts, X.shape[0]]).tolist()
    for first, end in pairwise(bounds):
        starts = X.indptr[first : end + 1]
        span = slice(starts[0], starts[-1])
        values, filled = spell(X.data[span]), np.flatnonzero(np.diff(starts))
        cells = np.empty(len(values), f"S{width},S1,{values.dtype.str},S2")
        cells["f0"] = X.indices[span] if names is None else names.take(X.indices[span])
        cells["f1"], cells["f2"], cells["f3"] = b":", values, b" "
        cells["f3"][starts[filled + 1] - starts[0] - 1] = b" \n"
        tails = np.full(end - first, b"", object)
        tails[filled] = cells.tobytes().translate(None, b"\0").split(b"\n")[:-1]
        lines = zip(heads[first:end], tails.tolist(), strict=True)
        yield b"\n".join(map(b" ".join, lines)) + b"\n"
