"""Predictions. Small jobs use plain NumPy, and large ones the compiled product."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from widemargin.compute.budgets import one_blas_thread, thread_count
from widemargin.compute.cuda.resident import DeviceRows, on_host
from widemargin.compute.threads import each
from widemargin.core.arrays import Array, Matrix
from widemargin.model.any_width import narrowed
from widemargin.model.foreign import literal_values, may_tie
from widemargin.model.kernel_model import WIDE_COLUMNS, KernelModel
from widemargin.model.linear_model import linear_values
from widemargin.model.pairs import class_scores, pairs_of_class, positive, vote_winners, votes
from widemargin.model.probability import class_probabilities

if TYPE_CHECKING:
    from widemargin.compute.expansion import Expansion

# The compiled product pads its rows to a whole vector, and takes 0.1 ms to set up.
_COMPILED_FROM_ROWS, _COMPILED_FROM_VALUES = 8, 2e4
# Loading Numba takes as long as NumPy does for this many kernel values.
_LOAD_FROM_VALUES = 3e7
# With Numba loaded, fetching the product takes as long as it does for this many.
_FETCH_FROM_VALUES = 6e6
# Entries of input and output that the compiled product takes at a time.
_CHUNK_ENTRIES = 2**22
# With this many functions, votes and probabilities cost as much as the product. Threads then take
# whole chunks, of about the second number of values.
_MANY_FUNCTIONS, _CACHED_VALUES = 100, 2**18
# This many rows' terms, with a model that may tie, stay in the processor's cache.
_LITERAL_ROWS = 1024

_expansions: "WeakKeyDictionary[KernelModel, dict[Any, Expansion]]" = WeakKeyDictionary()
_values_asked_for = 0


def decision_values(model: KernelModel, X: Matrix, n_jobs: int | None = None) -> Array:
    """(n_rows, n_functions), in float64."""
    return map_values(model, X, n_jobs, lambda values: values)


def probabilities(model: KernelModel, X: Matrix, n_jobs: int | None = None) -> Array:
    """(n_rows, n_classes), from a calibrated model."""
    calibration, n_classes = model.calibration, len(model.support_counts)
    assert calibration is not None
    return map_values(model, X, n_jobs, lambda f: class_probabilities(f, calibration, n_classes))


def predict(
    model: KernelModel, X: Matrix, break_ties: bool = True, n_jobs: int | None = None
) -> Array:
    """Labels, regression values, or +1 for an inlier and −1 for an outlier."""
    if model.formulation.regresses:
        return decision_values(model, X, n_jobs)[:, 0]
    if model.classes is None:
        return 2 * _winners(model, X, break_ties, n_jobs) - 1
    if model.calibration is not None and model.precedence is None:
        return model.classes[probabilities(model, X, n_jobs).argmax(axis=1)]
    return model.classes[_winners(model, X, break_ties, n_jobs)]


def map_values(
    model: KernelModel, X: Matrix, n_jobs: int | None, finish: Callable[[Array], Array]
) -> Array:
    """Apply `finish` to the decision values a run of rows at a time, and join the results."""
    model, X = narrowed(model, X)
    if not (_worth_compiling(model, X) and (expansion := _expansion(model, X, np.float64, n_jobs))):
        return _map_plainly(model, X, n_jobs, finish)

    def finished(part: Matrix, threads: int) -> Array:
        return finish(expansion(part, threads)[0] + model.intercept)

    return _in_chunks(model, X, thread_count(n_jobs), finished)


def _map_plainly(
    model: KernelModel, X: Matrix, n_jobs: int | None, finish: Callable[[Array], Array]
) -> Array:
    if isinstance(X, DeviceRows) and model.weights is not None:
        return finish(linear_values(X, model.weights, model.intercept))
    X, blocks = on_host(X), model.blocks(X.shape[0])
    if len(blocks) == 1:
        return finish(model.values(X))

    def part(k: int) -> Array:
        return finish(model.values(X[blocks[k]]))

    if not (_suits_blas(model) or len(model.intercept) >= _MANY_FUNCTIONS):
        return np.concatenate([*map(part, range(len(blocks)))])
    with one_blas_thread():
        return np.concatenate([*each(part, range(len(blocks)), thread_count(n_jobs))])


def _suits_blas(model: KernelModel) -> bool:
    """A panel of long dense rows is too large for the cache, so the compiled product is slow."""
    vectors = model.vectors
    if not isinstance(vectors, np.ndarray) or vectors.shape[1] < WIDE_COLUMNS:
        return False
    return bool(np.count_nonzero(vectors[:4]) > vectors[:4].size / 2)


def _winners(model: KernelModel, X: Matrix, break_ties: bool, n_jobs: int | None) -> Array:
    """A label needs only signs. They come from float32 wherever its error cannot change them."""
    model, X = narrowed(model, X)
    n_classes = len(model.support_counts)

    def choose(values: Array) -> Array:
        if n_classes <= 2:
            return positive(values, model.precedence)[:, 0].astype(np.int64)
        if break_ties:
            return class_scores(values, n_classes).argmax(axis=1)
        return vote_winners(values, n_classes, model.precedence)

    if may_tie(model):
        starts = range(0, X.shape[0], _LITERAL_ROWS)
        parts = (X[first : first + _LITERAL_ROWS] for first in starts)
        return np.concatenate([choose(literal_values(model, on_host(part))) for part in parts])
    if not _worth_compiling(model, X):
        return _map_plainly(model, X, n_jobs, choose)
    if not (rough := _expansion(model, X, np.float32, n_jobs)):
        return map_values(model, X, n_jobs, choose)

    @np.errstate(invalid="ignore", over="ignore")
    def sure_winners(part: Matrix, threads: int) -> Array:
        """−1 where the winner is in doubt."""
        values, error = rough(part, threads)
        values += model.intercept
        if n_classes <= 2:
            winners, masses = choose(values), rough.masses
        else:
            wins = votes(values, n_classes)
            winners = wins.argmax(axis=1)
            # A class that wins all its pairs cannot be tied, and only those pairs matter.
            own = pairs_of_class(n_classes)[winners]
            values, masses = np.take_along_axis(values, own, 1), rough.masses[own]
            winners[wins.max(axis=1) < n_classes - 1] = -1
        sure = (np.abs(values) > error[:, None] * masses) & np.isfinite(values)
        return np.where(sure.all(axis=1), winners, -1)

    winners = _in_chunks(model, X, thread_count(n_jobs), sure_winners)
    doubtful = np.flatnonzero(winners < 0)
    for first in range(0, len(doubtful), step := _chunk_rows(model, X)):
        rows = doubtful[first : first + step]
        winners[rows] = map_values(model, X[rows], n_jobs, choose)
    return winners


def _worth_compiling(model: KernelModel, X: Matrix) -> bool:
    if model.kernel.name in ("linear", "precomputed"):
        return False
    if isinstance(X, DeviceRows):
        return len(model.support) > 0
    if X.shape[0] < _COMPILED_FROM_ROWS or _suits_blas(model):
        return False
    n_values = X.shape[0] * len(model.support)
    if n_values < _COMPILED_FROM_VALUES or "widemargin.compute.product" in sys.modules:
        return n_values >= _COMPILED_FROM_VALUES
    # A file is predicted a block at a time, so the blocks so far count together.
    global _values_asked_for
    _values_asked_for += n_values
    return _values_asked_for >= (
        _FETCH_FROM_VALUES if "numba" in sys.modules else _LOAD_FROM_VALUES
    )


def _expansion(model: KernelModel, X: Matrix, dtype: Any, n_jobs: int | None) -> "Expansion | None":
    """None where its exponents would cancel, which spoils the values and their error estimate."""
    from widemargin.compute.expansion import Expansion

    kind, card = Expansion, X.card if isinstance(X, DeviceRows) else None
    if card is not None:
        from widemargin.compute.cuda.expansion import CudaExpansion

        kind = CudaExpansion
    ready = _expansions.setdefault(model, {})
    if (dtype, card) not in ready:
        vectors = model.vectors, model.coef, model.functions
        ready[dtype, card] = kind(model.kernel, *vectors, dtype, thread_count(n_jobs))
    return None if ready[dtype, card].cancels else ready[dtype, card]


def _in_chunks(
    model: KernelModel, X: Matrix, threads: int, function: Callable[[Matrix, int], Array]
) -> Array:
    """Join the results of `function`, which takes a run of rows and the threads that it may use."""
    step, outer = _chunk_rows(model, X), 1
    if len(model.intercept) >= _MANY_FUNCTIONS and not isinstance(X, DeviceRows):
        step, outer, threads = min(step, _rows_in_cache(model)), threads, 1
    if step >= X.shape[0]:
        return function(X, threads * outer)
    starts = range(0, X.shape[0], step)
    return np.concatenate(list(each(lambda i: function(X[i : i + step], threads), starts, outer)))


def _rows_in_cache(model: KernelModel) -> int:
    return 64 * (1 + _CACHED_VALUES // (64 * len(model.intercept)))


def _chunk_rows(model: KernelModel, X: Matrix) -> int:
    if isinstance(X, DeviceRows):
        return X.rows_at_once(len(model.intercept))
    # Sparse rows become dense where the support vectors are.
    entries = max(X.size // X.shape[0], model.vectors.size // len(model.support))
    return 64 + _CHUNK_ENTRIES // (entries + len(model.intercept))
