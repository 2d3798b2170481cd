"""Turning Dask arrays and data frames into checked chunks, without moving their rows."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.sizeof import sizeof
from distributed import Future, futures_of
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.validation import validate_data

from widemargin.compute.cluster.chunks import Chunks, Labels, cut
from widemargin.compute.cluster.crew import Crew
from widemargin.core.arrays import Array, Matrix
from widemargin.core.dual import bounds_of
from widemargin.core.errors import InputError, quoted
from widemargin.estimators.inputs import checked_rows
from widemargin.estimators.lazy import together
from widemargin.training.data import check_weights, refuse_no_weight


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


def as_array(X: Any) -> da.Array:
    """With one block for each run of rows."""
    if isinstance(X, da.Array):
        return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X
    return X.map_partitions(_numbers, meta=_numbers(X._meta))


def _numbers(frame: Any) -> Array:
    dtype = np.float32 if (frame.dtypes == np.float32).all() else np.float64
    return np.ascontiguousarray(frame.to_numpy(dtype, na_value=np.nan))


def plain_block(block: Any) -> Matrix:
    """Blocks of the `sparse` package, and SciPy's other formats, become CSR."""
    return block.tocsr() if hasattr(block, "tocsr") else block


def take_in(crew: Crew, estimator: Any, X: Any, y: Any, weight: Any, reset: bool) -> Chunks:
    """y and the weights may be local or lazy, and may be chunked differently from X."""
    check_columns(estimator, X, reset)
    checker, n_columns = clone(estimator), X.shape[1]
    blocks, ys, weights = _persist(crew, X, y, weight)
    facts = _Facts(*map(np.array, zip(*crew.ask(_inspect, blocks), strict=True)))
    kept = facts.n_rows.nonzero()[0]
    if not len(kept):
        raise InputError("X has no rows.")
    bounds, as_sparse = bounds_of(facts.n_rows[kept]), bool(facts.sparse[kept].any())
    rows = [blocks[k] for k in kept]
    # A chunk that is usable as it is stays Dask's own, so that its memory is not counted twice.
    unfit = (~facts.usable[kept] | (facts.sparse[kept] != as_sparse)).nonzero()[0]
    options = {"checker": checker, "as_sparse": as_sparse}
    converted = crew.map(_converted, [rows[k] for k in unfit], bounds[unfit], **options)
    for k, chunk in zip(unfit, converted, strict=True):
        rows[k] = chunk
    columns = _aligned(crew, ys, bounds, "y"), _aligned(crew, weights, bounds, "sample_weight")
    labels = crew.map(_labels, *columns, bounds[:-1], bounds[1:], checker=checker)
    n_bytes, total = np.sum(crew.ask(_amounts, rows, labels), axis=0)
    refuse_no_weight(total)
    return Chunks(crew, rows, labels, bounds, n_columns, int(n_bytes), float(total))


def _persist(crew: Crew, X: Any, *others: Any) -> tuple[Any, ...]:
    """The futures of each lazy input's blocks. A local input is returned as it is."""
    X = as_array(X) if isinstance(X, da.Array) else X
    return together(
        lambda lazy: [crew.own(_blocks(c)) for c in crew.client.persist(lazy)], (X, *others)
    )


def _blocks(collection: Any) -> list[Future]:
    return sorted(futures_of(collection), key=lambda future: future.key[1:])


class _Facts(NamedTuple):
    n_rows: Any
    sparse: Any
    usable: Any


def _inspect(block: Any) -> _Facts:
    is_sparse = hasattr(block, "tocsr")
    in_order = type(block) is np.ndarray and block.flags.c_contiguous
    floats = in_order and block.dtype in (np.float32, np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        return _Facts(block.shape[0], is_sparse, floats and np.isfinite(block.sum()))


def _converted(block: Any, first: int, checker: Any, as_sparse: bool) -> Matrix:
    with placed(first):
        block = _numbers(block) if hasattr(block, "to_numpy") else plain_block(block)
        X = checked_rows(copy.copy(checker), block, reset=True)
    if sparse.issparse(X):
        return X
    return sparse.csr_matrix(X) if as_sparse else np.ascontiguousarray(X)


def _aligned(crew: Crew, values: Any, bounds: Array, name: str) -> list[Any]:
    """For each chunk of X, a list of pieces that make up its values, or one value for all."""
    if values is None or np.isscalar(values) or getattr(values, "ndim", 1) == 0:
        return [values] * (len(bounds) - 1)
    lazy = isinstance(values, list) and bool(values) and isinstance(values[0], Future)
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


def _amounts(X: Matrix, labels: Labels) -> tuple[int, float]:
    return sizeof(X), labels.weight.sum()


@contextmanager
def placed(number: int, chunk: str = "the chunk that starts at row") -> Iterator[None]:
    """An error counts rows from the start of its chunk, so it must say which that is."""
    try:
        yield
    except InputError as error:
        if not number or " row " not in str(error):
            raise
        raise InputError(f"In {chunk} {number}: {error}") from None
