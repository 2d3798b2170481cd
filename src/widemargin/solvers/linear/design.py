"""The rows of X, dense or sparse, and the products that the linear solvers take with them.

A vector holds w and then b, as in `rows`. Sums are in float64 whatever X's type, and are split by
the data's shape alone, so that the number of threads never changes a result.
"""

from functools import cached_property

import numpy as np

from widemargin.compute import pool
from widemargin.compute.jit import compiled
from widemargin.compute.pool import take, take_next
from widemargin.compute.threads import each
from widemargin.core.arrays import Array, Matrix
from widemargin.solvers.linear.rows import Rows, add, column, dot, span

# Roughly what one stored entry costs in a pass, which decides whether threads are worth waking.
_ENTRY_SECONDS = 0.7e-9
# Entries in one task. A task that has a sum of its own needs several for each entry of the sum.
_TASK_ENTRIES, _ENTRIES_PER_SUM, _MOST_SUMS = 2**16, 8, 32
# Rows are copied out for BLAS in blocks that stay in the cache, but are deep enough to fill it.
_BLOCK_ENTRIES, _LEAST_BLOCK_ROWS = 2**15, 512
# From this many vectors, BLAS on a copy of dense rows beats a pass over them for each.
_BLAS_FROM = 4
# Below this density, multiplying a row's entries in pairs beats BLAS on its dense copy.
_PAIRS_BELOW = 0.2
# Multiply-adds in one task of a Gram matrix: from a few milliseconds to a few tenths of a second.
_LEAST_GRAM_WORK, _MOST_GRAM_WORK = 1e8, 4e9
# An L1 fit uses few of many more dense columns than this, so they are not all copied.
_FEW_COLUMNS = 1000
# Enough rows to tell the scale of X.
_SAMPLE_ROWS = 256


@compiled
def _products(
    ticket: Array, thread: int, rows: Rows, chosen: Array, step: int, w: Array, out: Array
) -> None:
    task = take(ticket, thread)
    while task >= 0:
        for k in range(task * step, min((task + 1) * step, len(chosen))):
            out[k] = dot(rows, chosen[k], w)
        task = take_next(ticket, thread)


@compiled
def _totals(
    ticket: Array, thread: int, rows: Rows, chosen: Array, step: int, coef: Array, out: Array
) -> None:
    task = take(ticket, thread)
    while task >= 0:
        total = out[task]
        for k in range(task * step, min((task + 1) * step, len(chosen))):
            add(rows, chosen[k], coef[k], total, coef[k])
        task = take_next(ticket, thread)


@compiled
def _squares(rows: Rows, chosen: Array, coef: Array, by_row: Array, by_column: Array) -> None:
    for k in range(len(chosen)):
        first, last = span(rows, chosen[k])
        total = 0.0
        for j in range(last - first):
            square = np.float64(rows.values[first + j]) ** 2
            total += square
            if len(by_column):
                by_column[column(rows, first, j)] += coef[k] * square
        by_row[k] = total


@compiled
def _copy_out(rows: Rows, chosen: Array, factor: Array, block: Array) -> None:
    for k in range(len(chosen)):
        add(rows, chosen[k], factor[k], block[k], factor[k])


@compiled
def _pairs(rows: Rows, chosen: Array, weight: Array, gram: Array) -> None:
    for k in range(len(chosen)):
        first, last = span(rows, chosen[k])
        x, columns = rows.values[first:last], rows.columns[first:last]
        for i in range(len(x)):
            line, factor = gram[columns[i]], weight[k] * x[i]
            for j in range(i + 1):
                line[columns[j]] += factor * x[j]
        add(rows, chosen[k], weight[k], gram[rows.width], weight[k])
    for i in range(len(gram)):
        for j in range(i):
            gram[j, i] = gram[i, j]


@compiled
def _inner_products(rows: Rows, chosen: Array, dense: Array, out: Array) -> None:
    for i in range(len(chosen)):
        add(rows, chosen[i], 1.0, dense, 0.0)
        for j in range(i + 1):
            out[i, j] = out[j, i] = dot(rows, chosen[j], dense)
        add(rows, chosen[i], -1.0, dense, 0.0)


def _fixed(array: Array) -> Array:
    """A read-only view, so that read-only input needs no second compilation."""
    view = array.reshape(-1).view()
    view.flags.writeable = False
    return view


class Design:
    """X is a float array or canonical CSR. `chosen` is always an array of row numbers."""

    def __init__(self, X: Matrix, threads: int) -> None:
        self.threads, (self.n_rows, self.width) = threads, X.shape
        self.X = np.ascontiguousarray(X) if isinstance(X, np.ndarray) else X
        if isinstance(X, np.ndarray):
            parts = self.X, np.empty(0, np.uint32), np.empty(0, np.int64)
        else:
            columns = np.ascontiguousarray(X.indices, np.int32).view(np.uint32)
            parts = np.ascontiguousarray(X.data), columns, X.indptr.astype(np.int64)
        self.rows = Rows(_fixed(parts[0]), _fixed(parts[1]), _fixed(parts[2]), self.width)
        # For each row, on average, with an allowance for the row itself.
        self.entries = len(self.rows.values) // max(self.n_rows, 1) + 8
        self._inner_products = np.empty(0), np.empty((0, 0))

    def products(self, chosen: Array, w: Array) -> Array:
        """x·w + b for each chosen row."""
        out, step = np.empty(len(chosen)), 1 + _TASK_ENTRIES // self.entries
        self._run(_products, chosen, step, w, out)
        return out

    def products_with_each(self, chosen: Array, w: Array) -> Array:
        """`products` for each row of w, as columns."""
        if len(w) < _BLAS_FROM or len(self.rows.offsets):
            return np.stack([self.products(chosen, one) for one in w], axis=1)
        out, step = np.empty((len(chosen), len(w))), _LEAST_BLOCK_ROWS
        for run in (slice(first, first + step) for first in range(0, len(chosen), step)):
            np.matmul(self.block(chosen[run], np.ones(step)), w.T, out=out[run])
        return out

    def total(self, chosen: Array, coef: Array) -> Array:
        """Σ coef · (x, 1)"""
        least = max(_TASK_ENTRIES, _ENTRIES_PER_SUM * self.width) // self.entries
        step = 1 + max(least, len(chosen) // _MOST_SUMS)
        out = np.zeros((max(1, -(-len(chosen) // step)), self.width + 1))
        self._run(_totals, chosen, step, coef, out)
        return out[0] if len(out) == 1 else out.sum(axis=0)

    def _run(self, function: object, chosen: Array, step: int, *arrays: Array) -> None:
        seconds = len(chosen) * self.entries * _ENTRY_SECONDS
        tasks = -(-len(chosen) // step)
        pool.run(function, tasks, seconds, self.threads, self.rows, chosen, step, *arrays)

    def block(self, chosen: Array, factor: Array) -> Array:
        """factor · (x, 1) for each chosen row, dense."""
        block = np.zeros((len(chosen), self.width + 1))
        _copy_out(self.rows, chosen, factor, block)
        return block

    def gram(self, chosen: Array, weight: Array) -> Array:
        """Σ weight · (x, 1)(x, 1)ᵀ"""
        size = self.width + 1
        in_pairs = len(self.rows.offsets) and self.entries - 8 < _PAIRS_BELOW * size
        depth = max(_BLOCK_ENTRIES // size, _LEAST_BLOCK_ROWS)

        def part(first: int) -> Array:
            gram, last = np.zeros((size, size)), min(first + step, len(chosen))
            if in_pairs:
                _pairs(self.rows, chosen[first:last], weight[first:last], gram)
                return gram
            for start in range(first, last, depth):
                run = slice(start, min(start + depth, last))
                block = self.block(chosen[run], np.sqrt(weight[run]))
                gram += block.T @ block
            return gram

        work = (self.entries**2 * 8 if in_pairs else size**2) + 1000
        step = int(min(max(len(chosen) / 8, _LEAST_GRAM_WORK / work), _MOST_GRAM_WORK / work))
        step = max(step, 4 * depth)
        parts = each(part, range(0, max(len(chosen), 1), step), self.threads)
        gram = next(parts)
        for more in parts:
            gram += more
        return gram

    def inner_products(self, chosen: Array) -> Array:
        """x·x′ for each pair of chosen rows. The last answer is kept, for the next class or C."""
        rows, products = self._inner_products
        if np.array_equal(rows, chosen):
            return products
        products = np.zeros((len(chosen), len(chosen)))
        if isinstance(self.X, np.ndarray):
            for first in range(0, self.width, _LEAST_BLOCK_ROWS):
                block = np.asarray(self.X[chosen, first : first + _LEAST_BLOCK_ROWS], np.float64)
                products += block @ block.T
        else:
            _inner_products(self.rows, chosen, np.zeros(self.width + 1), products)
        self._inner_products = chosen, products
        return products

    def diagonal(self, chosen: Array, weight: Array) -> Array:
        """Of `gram`."""
        diagonal = np.zeros(self.width + 1)
        _squares(self.rows, chosen, weight, np.empty(len(chosen)), diagonal)
        diagonal[-1] = weight.sum()
        return diagonal

    def _lengths(self, chosen: Array) -> Array:
        lengths = np.empty(len(chosen))
        _squares(self.rows, chosen, lengths, lengths, np.empty(0))
        return lengths

    def columns(self, wanted: Array) -> tuple["Design", Array]:
        """A copy whose rows are X's columns, or at least the wanted ones, and where those are."""
        if isinstance(self.X, np.ndarray) and self.width > max(self.n_rows, _FEW_COLUMNS):
            return Design(self.X.take(wanted, axis=1).T, self.threads), np.arange(len(wanted))
        return self._transposed, wanted

    def entries_in(self, columns: Array) -> int:
        if isinstance(self.X, np.ndarray):
            return len(columns) * self.n_rows
        offsets = self._transposed.rows.offsets
        return int((offsets[columns + 1] - offsets[columns]).sum())

    @cached_property
    def ones(self) -> Rows:
        """The intercept's column, as a row like those of `columns`."""
        return Design(np.ones((1, self.n_rows), self.X.dtype), 1).rows

    @cached_property
    def _transposed(self) -> "Design":
        return Design(
            self.X.T if isinstance(self.X, np.ndarray) else self.X.T.tocsr(), self.threads
        )

    @cached_property
    def lengths(self) -> Array:
        """|x|² for every row."""
        return self._lengths(np.arange(self.n_rows))

    @cached_property
    def typical_length(self) -> float:
        """The mean of |x|² over a sample of rows, or 1 if they are all zero."""
        sample = np.arange(0, self.n_rows, 1 + self.n_rows // _SAMPLE_ROWS)
        return float(self._lengths(sample).mean()) or 1.0
