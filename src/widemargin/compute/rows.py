"""Data rows in the form that the kernel product reads.

Every kernel becomes a function of one number, s = x·z + offset(x) + offset(z):

    linear   s        rows are centred, where the problem allows it
    poly     s^degree rows are scaled by √γ, and each offset is coef0 / 2
    sigmoid  tanh s   the same
    rbf      2^s      rows are centred and scaled by √(2γ log₂e), and offset(x) = −½|x|²

Columns that are mostly non-zero are stored for every row. Of the others, only the non-zero
entries are, whether the input was dense or sparse.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from widemargin.compute import pool
from widemargin.compute.jit import compiled, inner, summing
from widemargin.compute.pool import take, take_next
from widemargin.core.arrays import Array, Matrix
from widemargin.core.kernel import Kernel

# DISTANCE is the RBF kernel from rows as they are. GIVEN is a precomputed kernel.
LINEAR, POWER, TANH, EXP, DISTANCE, GIVEN = range(6)
_FUNCTIONS = {"linear": LINEAR, "poly": POWER, "sigmoid": TANH, "rbf": EXP}

# A sparse entry costs a little more than a dense one, so skipping zeros pays below this density.
SPARSE_BELOW = 0.7
# Centring fills a column's zeros. An emptier column's mean is under twice its spread anyway.
_CENTRE_ABOVE = 0.8
# Any centre is valid, so a sample of this many rows is enough to choose one.
SAMPLE_ROWS = 256
# Past this squared length, x·z − ½|x|² − ½|z|² keeps under eleven digits, even in float64.
CANCELS_ABOVE = 1e5
_ROWS_PER_TASK = 256


class Rows(NamedTuple):
    """Row i is values[starts[i]:starts[i + 1]]. Dense rows have no `columns`."""

    values: Array
    columns: Array
    starts: Array
    offsets: Array
    n_columns: int

    def as_matrix(self) -> Matrix:
        shape = len(self.offsets), self.n_columns
        if not len(self.columns):
            return self.values.reshape(shape)
        from scipy.sparse import csr_array

        return csr_array((self.values, self.columns[:-1].view(np.int32), self.starts), shape)


class Shape(NamedTuple):
    """The function that turns s into a kernel value, and its parameters."""

    function: int
    degree: int
    factor: float


@dataclass(frozen=True, eq=False)
class Frame:
    """How a data set's rows are prepared. Both sides of a kernel product use the same frame."""

    kernel: Kernel
    shape: Shape
    n_columns: int
    # The columns that every row stores, and what is subtracted from each.
    full: Array
    centre: Array
    scale: float

    @property
    def dense(self) -> bool:
        return len(self.full) == self.n_columns


def choose_frame(X: Matrix, kernel: Kernel, shift_invariant: bool = False) -> Frame:
    """`shift_invariant` says that moving the origin changes only a linear model's intercept."""
    n_rows, n_columns = X.shape
    if kernel.name == "precomputed":
        return _plain_frame(kernel, Shape(GIVEN, 0, 0.0), n_columns)
    stride = -(-n_rows // SAMPLE_ROWS)
    if isinstance(X, np.ndarray):
        sample = X[::stride]
        seen = np.arange(n_columns)
        counts, sums = (sample != 0).sum(axis=0), sample.sum(axis=0, dtype=np.float64)
    else:
        sample = X[::stride] if stride > 1 else X
        seen, place = np.arange(min(n_columns, sample.nnz)), sample.indices
        if n_columns > sample.nnz:
            seen, place = np.unique(place, return_inverse=True)
        counts, sums = (
            np.bincount(place, None, len(seen)),
            np.bincount(place, sample.data, len(seen)),
        )
    size = sample.shape[0]
    mostly_filled = counts > _CENTRE_ABOVE * size
    full, centre = seen[mostly_filled], sums[mostly_filled] / size
    if len(full) + counts[~mostly_filled].sum() / size > SPARSE_BELOW * n_columns:
        full, centre = np.arange(n_columns), np.bincount(seen, sums, n_columns) / size
    if not (kernel.radial or (kernel.name == "linear" and shift_invariant)):
        centre = np.zeros(len(full))
    gain = {"linear": 1.0, "rbf": 2 * kernel.gamma / math.log(2)}.get(kernel.name, kernel.gamma)
    shape = Shape(_FUNCTIONS[kernel.name], int(kernel.degree), 0.0)
    return Frame(kernel, shape, n_columns, full, centre, math.sqrt(gain))


def _plain_frame(kernel: Kernel, shape: Shape, n_columns: int) -> Frame:
    return Frame(kernel, shape, n_columns, np.arange(n_columns), np.zeros(n_columns), 1.0)


def careful_frame(X: Matrix, frame: Frame, longest: float) -> Frame:
    """The frame for float64 work, given the largest squared length that `frame` gave a row."""
    if frame.shape.function != EXP or longest < CANCELS_ABOVE:
        return frame
    shape = Shape(DISTANCE, 0, -frame.kernel.gamma / math.log(2))
    if frame.dense or isinstance(X, np.ndarray):
        return _plain_frame(frame.kernel, shape, frame.n_columns)
    return Frame(frame.kernel, shape, frame.n_columns, np.arange(0), np.zeros(0), 1.0)


def _frozen(array: Array, dtype: Any = None) -> Array:
    # Numba would compile once for writable input and again for read-only input.
    view = np.ascontiguousarray(array, dtype).reshape(-1)
    view.flags.writeable = False
    return view


_NO_COLUMNS = np.empty(0, np.uint32)


def prepare(
    X: Matrix, frame: Frame, dtype: Any, threads: int, chosen: Array | None = None
) -> tuple[Rows, Array]:
    """The chosen rows of X, or all of them, and the squared length of each as prepared."""
    n_rows, n_columns = X.shape
    if isinstance(X, np.ndarray):
        entries = _frozen(X), _frozen(_NO_COLUMNS, np.int32), np.arange(n_rows + 1) * n_columns
    else:
        entries = _frozen(X.data), _frozen(X.indices, np.int32), X.indptr.astype(np.int64)
    chosen = np.arange(n_rows) if chosen is None else chosen
    if frame.shape.function == GIVEN:
        # The matrix is read where it lies.
        values = np.require(X, np.float64, ["C", "W"]).reshape(-1)
        given = Rows(values, _NO_COLUMNS, entries[2], np.zeros(n_rows), n_columns)
        return given, np.abs(X.diagonal())
    count, full = len(chosen), frame.full.astype(np.uint32)
    # One-based, so that the untouched pages of a very wide table cost nothing.
    rank = np.zeros(n_columns, np.uint32)
    rank[full] = np.arange(1, len(full) + 1)
    tasks = -(-count // _ROWS_PER_TASK)
    seconds = 1e-9 * count * len(entries[0]) / max(n_rows, 1)

    if frame.dense:
        starts = np.arange(count + 1) * n_columns
    else:
        starts = np.zeros(count + 1, np.int64)
        pool.run(_count_entries, tasks, seconds, threads, *entries, chosen, rank, starts[1:])
        starts[1:] += len(full)
        starts.cumsum(out=starts)
    # One spare entry tells sparse rows with no entries from dense ones.
    columns = _NO_COLUMNS if frame.dense else np.empty(starts[-1] + 1, np.uint32)
    rows = Rows(np.empty(starts[-1], dtype), columns, starts, np.zeros(count, dtype), n_columns)
    lengths = np.empty(count)
    layout = rank, full, frame.centre, frame.scale
    pool.run(_copy_entries, tasks, 2 * seconds, threads, *entries, chosen, *layout, rows, lengths)
    with np.errstate(over="ignore"):
        rows.offsets[:] = offsets_of(frame, lengths)
    return rows, lengths


def offsets_of(frame: Frame, lengths: Array) -> Array:
    if frame.shape.function == EXP or (frame.shape.function == DISTANCE and not frame.dense):
        return -0.5 * lengths
    return np.full(len(lengths), 0.5 * frame.kernel.coef0 * (frame.shape.function in (POWER, TANH)))


@compiled
def _count_entries(
    ticket: Array,
    thread: int,
    values: Array,
    columns: Array,
    starts: Array,
    chosen: Array,
    rank: Array,
    counts: Array,
) -> None:
    """Count each row's non-zero entries outside the full columns."""
    task = take(ticket, thread)
    while task >= 0:
        for i in range(task * _ROWS_PER_TASK, min((task + 1) * _ROWS_PER_TASK, len(chosen))):
            first = starts[chosen[i]]
            row = values[first : starts[chosen[i] + 1]]
            count = 0
            for k in range(len(row)):
                count += (row[k] != 0) & (rank[columns[first + k] if len(columns) else k] == 0)
            counts[i] = count
        task = take_next(ticket, thread)


@compiled
def _copy_entries(
    ticket: Array,
    thread: int,
    values: Array,
    columns: Array,
    starts: Array,
    chosen: Array,
    rank: Array,
    full: Array,
    centre: Array,
    scale: float,
    rows: Rows,
    lengths: Array,
) -> None:
    task = take(ticket, thread)
    while task >= 0:
        for i in range(task * _ROWS_PER_TASK, min((task + 1) * _ROWS_PER_TASK, len(chosen))):
            first = starts[chosen[i]]
            row = values[first : starts[chosen[i] + 1]]
            out = rows.values[rows.starts[i] : rows.starts[i + 1]]
            if len(columns) or len(rows.columns) or len(row) != len(out):
                places = rows.columns[rows.starts[i] : rows.starts[i + 1]]
                _copy_sparse(row, columns[first:], rank, full, centre, scale, out, places)
            else:
                for k in range(len(row)):
                    out[k] = (row[k] - centre[k]) * scale
            lengths[i] = _squared_length(out)
        task = take_next(ticket, thread)


@inner
def _copy_sparse(
    row: Array,
    columns: Array,
    rank: Array,
    full: Array,
    centre: Array,
    scale: float,
    out: Array,
    out_columns: Array,
) -> None:
    """Either the row or its copy may be dense, and then has no columns."""
    for k in range(len(full)):
        out[k] = -centre[k] * scale
        if len(out_columns):
            out_columns[k] = full[k]
    end = len(full)
    for k in range(len(row)):
        column = columns[k] if len(columns) else k
        place = rank[column]
        if place:
            out[place - 1] = (row[k] - centre[place - 1]) * scale
        elif end < len(out):
            # A zero is written and then overwritten, which beats an unpredictable branch.
            out[end] = row[k] * scale
            out_columns[end] = column
            end += row[k] != 0


@summing
def _squared_length(row: Array) -> float:
    length = 0.0
    for k in range(len(row)):
        length += np.float64(row[k]) * row[k]
    return length
