"""Checking Dask arrays and data frames. Large ones stay on the workers, and small ones move."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from distributed import Future, futures_of
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.validation import validate_data

from widemargin.compute.cluster.chunks import Chunks, Labels, cut, stacked
from widemargin.compute.cluster.crew import Crew
from widemargin.core.arrays import Array, Matrix
from widemargin.core.dual import bounds_of
from widemargin.core.errors import InputError, quoted
from widemargin.estimators.cluster.row_order import is_column, together
from widemargin.estimators.inputs import checked_rows
from widemargin.training.data import check_weights, refuse_no_weight

# Up to these sizes, fetching the rows takes less time than a fit's round trips would.
_SMALL_ENTRIES, _SMALL_KERNEL_ROWS = 2**24, 50_000


class Fetched(NamedTuple):
    """Checked training data on the driver."""

    X: Matrix
    y: Any
    weight: Array


def check_columns(estimator: Any, X: Any, reset: bool) -> None:
    """Record X's columns and their names in the estimator, or compare them with its own."""
    if getattr(X, "ndim", None) != 2 or np.isnan(X.shape[1]):
        raise InputError(
            "X must be a Dask array or data frame with two dimensions, whose number of columns "
            "is known. Use X[:, None] for one column, or X.compute_chunk_sizes()."
        )
    if callable(kernel := getattr(estimator, "kernel", None)) or kernel == "precomputed":
        raise InputError(
            "A precomputed or callable kernel cannot be used with Dask input. "
            "Use a built-in kernel, or pass X.compute() to work on this machine."
        )
    for name, dtype in () if isinstance(X, da.Array) else X.dtypes.items():
        if getattr(dtype, "kind", "O") not in "fiub":
            raise InputError(
                f"X's column {quoted(name)} holds {dtype}, but an SVM needs numbers. "
                "Encode it, or drop it."
            )
    sample = np.empty((0, X.shape[1])) if isinstance(X, da.Array) else X._meta
    validate_data(estimator, sample, reset=reset, skip_check_array=True)


def unnamed(estimator: Any) -> Any:
    """A copy that takes plain arrays, once the columns' names have been checked."""
    estimator = copy.copy(estimator)
    vars(estimator).pop("feature_names_in_", None)
    return estimator


def by_rows(X: da.Array) -> da.Array:
    """With one block for each run of rows."""
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X


def joined(blocks: list[Any]) -> Matrix:
    """As one matrix, which is sparse if any of them is."""
    blocks = [_plain(block) for block in [b for b in blocks if b.shape[0]] or blocks[:1]]
    if len(blocks) == 1:
        return blocks[0]
    return stacked(
        [*map(sparse.csr_matrix, blocks)] if any(map(sparse.issparse, blocks)) else blocks
    )


def _plain(block: Any) -> Matrix:
    """A frame becomes an array, and any of SciPy's or the `sparse` package's formats, CSR."""
    if hasattr(block, "to_numpy"):
        dtype = np.float32 if (block.dtypes == np.float32).all() else np.float64
        return np.ascontiguousarray(block.to_numpy(dtype, na_value=np.nan))
    return block.tocsr() if hasattr(block, "tocsr") else block


def take_in(
    crew: Crew, estimator: Any, X: Any, y: Any, weight: Any, reset: bool
) -> Chunks | Fetched:
    """y and the weights may be local or lazy, and may be chunked differently from X."""
    check_columns(estimator, X, reset)
    is_array = isinstance(X, da.Array)
    blocks, y, weight = together(
        partial(_persist, crew), X=by_rows(X) if is_array else X, y=y, sample_weight=weight
    )
    # A frame has no more entries than bytes, which the scheduler knows without running a task.
    entries = X.size if is_array else crew.n_bytes([*blocks])
    if not _is_small(estimator, entries / max(X.shape[1], 1), entries):
        facts = _Facts(*map(np.array, zip(*crew.ask(_inspect, blocks), strict=True)))
        if not _is_small(estimator, facts.n_rows.sum(), facts.entries.sum()):
            return _chunks(crew, clone(estimator), blocks, y, weight, facts, X.shape[1])
    return _fetched(crew, estimator, blocks, y, weight)


def _is_small(estimator: Any, n_rows: float, entries: float) -> bool:
    """An unknown size is NaN, which is not small."""
    few_rows = n_rows <= _SMALL_KERNEL_ROWS or not hasattr(estimator, "kernel")
    return n_rows == 0 or (few_rows and entries <= _SMALL_ENTRIES)


def _fetched(crew: Crew, estimator: Any, *inputs: Any) -> Fetched:
    found = crew.results([[*value] if isinstance(value, _Blocks) else [] for value in inputs])
    if not (X := joined(found[0])).shape[0]:
        raise InputError("X has no rows.")
    X = checked_rows(copy.copy(estimator), X, reset=True)
    y, weight = (
        np.concatenate([piece for piece in pieces if len(piece)] or pieces) if pieces else given
        for pieces, given in zip(found[1:], inputs[1:], strict=True)
    )
    return Fetched(X, estimator._checked_y(y, X.shape[0]), check_weights(weight, X.shape[0]))


def _chunks(
    crew: Crew, checker: Any, blocks: Any, y: Any, weight: Any, facts: "_Facts", n_columns: int
) -> Chunks:
    kept = facts.n_rows.nonzero()[0]
    bounds, as_sparse = bounds_of(facts.n_rows[kept]), bool(facts.sparse[kept].any())
    rows = [blocks[k] for k in kept]
    # A chunk that is usable as it is stays Dask's own, so that its memory is not counted twice.
    unfit = (~facts.usable[kept] | (facts.sparse[kept] != as_sparse)).nonzero()[0]
    options = {"checker": checker, "as_sparse": as_sparse}
    converted = crew.map(_converted, [rows[k] for k in unfit], bounds[unfit], **options)
    for k, chunk in zip(unfit, converted, strict=True):
        rows[k] = chunk
    columns = _aligned(crew, y, bounds, "y"), _aligned(crew, weight, bounds, "sample_weight")
    labels = crew.map(_labels, *columns, bounds[:-1], bounds[1:], checker=checker)
    chunks = Chunks.of(crew, rows, labels, bounds, n_columns)
    refuse_no_weight(chunks.total_weight)
    return chunks


class _Blocks(list[Future]):
    """The futures of a collection's blocks, in order."""


def _persist(crew: Crew, lazy: list[Any]) -> list[_Blocks]:
    found: list[Any] = [futures_of(collection) for collection in crew.client.persist(lazy)]
    return [_Blocks(crew.own(sorted(own, key=lambda future: future.key[1:]))) for own in found]


class _Facts(NamedTuple):
    n_rows: Any
    entries: Any
    sparse: Any
    usable: Any


def _inspect(block: Any) -> _Facts:
    is_sparse = hasattr(block, "tocsr")
    in_order = type(block) is np.ndarray and block.flags.c_contiguous
    floats = in_order and block.dtype in (np.float32, np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        return _Facts(block.shape[0], block.size, is_sparse, floats and np.isfinite(block.sum()))


def _converted(block: Any, first: int, checker: Any, as_sparse: bool) -> Matrix:
    with placed(first):
        X = checked_rows(copy.copy(checker), _plain(block), reset=True)
    if sparse.issparse(X):
        return X
    return sparse.csr_matrix(X) if as_sparse else np.ascontiguousarray(X)


def _aligned(crew: Crew, values: Any, bounds: Array, name: str) -> list[Any]:
    """For each chunk of X, a list of pieces that make up its values, or one value for all."""
    if not is_column(values):
        return [values] * (len(bounds) - 1)
    lazy = isinstance(values, _Blocks)
    ours = bounds_of(np.array(crew.ask(len, values) if lazy else [len(values)]))
    if ours[-1] != bounds[-1]:
        raise InputError(
            f"X and {name} have inconsistent numbers of samples: "
            f"X has {bounds[-1]} rows, and {name} has {ours[-1]}."
        )
    if lazy:
        return cut(crew, _slice_of, values, ours, bounds)
    return [[piece] for piece in np.split(np.asarray(values), bounds[1:-1])]


def _slice_of(values: Any, span: slice) -> Array:
    return np.asarray(values)[span]


def _labels(y: Any, weight: Any, first: int, end: int, checker: Any) -> Labels:
    y, weight = (np.concatenate(v) if isinstance(v, list) else v for v in (y, weight))
    with placed(first):
        return Labels(checker._checked_y(y, end - first), check_weights(weight, end - first, True))


@contextmanager
def placed(number: int, chunk: str = "the chunk that starts at row") -> Iterator[None]:
    """An error counts rows from the start of its chunk, so it must say which that is."""
    try:
        yield
    except InputError as error:
        if not number or " row " not in str(error):
            raise
        raise InputError(f"In {chunk} {number}: {error}") from None
