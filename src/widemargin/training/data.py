"""Checking training data, and deriving what depends on it: classes, weights, gamma and `tol`.

Throughout, a row of weight k counts as k copies of it, and a row of weight 0 as absent.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from widemargin.compute.budgets import thread_count
from widemargin.compute.cuda.resident import DeviceRows, on_host
from widemargin.compute.threads import over_rows
from widemargin.core.arrays import Array, Matrix
from widemargin.core.dual import bounds_of
from widemargin.core.errors import InputError
from widemargin.core.kernel import Kernel
from widemargin.training.kernel.settings import Settings

# Entries taken at a time, so that temporary arrays stay in the processor's cache.
_BLOCK_ENTRIES = 2**16
# With fewer labels, converting them would cost more than a faster sort saves.
_RADIX_FROM_ROWS = 1000


def check_finite(values: Matrix, name: str) -> None:
    """Raise an error that gives the place of the first NaN or infinity."""
    if isinstance(values, DeviceRows):
        if np.isfinite(values.moments()[0]).all():
            return
        values = on_host(values)
    entries = values if isinstance(values, np.ndarray) else values.data
    # One pass and no temporary. The sum is finite unless an entry is not, or the sum overflows.
    with np.errstate(over="ignore", invalid="ignore"):
        if math.isfinite(entries.sum()):
            return
    bad = np.argwhere(~np.isfinite(entries))
    if len(bad):
        value, place = entries[tuple(bad[0])], bad[0]
        if entries is not values:
            place = values.indptr.searchsorted(place[0], "right") - 1, values.indices[place[0]]
        where = ", ".join(
            f"{axis} {index}" for axis, index in zip(("row", "column"), place, strict=False)
        )
        what = "NaN" if np.isnan(value) else "infinity"
        raise InputError(
            f"Input {name} contains {what} at {where} (counting from 0). Fill in or drop that row."
        )


def check_weights(sample_weight: Any, n_rows: int, partial: bool = False) -> Array:
    """`partial` says that these are only some of the rows, and so may all have no weight."""
    if sample_weight is None:
        return np.ones(n_rows)
    weight = np.array(on_host(sample_weight), np.float64)
    if weight.ndim == 0:
        weight = np.full(n_rows, weight)
    if weight.shape != (n_rows,):
        raise InputError(f"sample_weight has the shape {weight.shape}, but X has {n_rows} rows.")
    check_finite(weight, "sample_weight")
    if weight.min() < 0:
        raise InputError(f"sample_weight is negative at row {weight.argmin()} (counting from 0).")
    if not partial:
        refuse_no_weight(weight.max())
    return weight


def refuse_no_weight(amount: float) -> None:
    if not amount:
        raise InputError("Every sample weight is zero, so there are no rows to train on.")


class Classes(NamedTuple):
    """The rows that have weight, grouped by class. A model with no classes has one group."""

    labels: Array | None
    class_weight: Array | None
    rows: Array
    bounds: Array
    # For each row of X, its weight times its class's.
    weight: Array


def single_group(weight: Array) -> Classes:
    rows = weight.nonzero()[0]
    return Classes(None, None, rows, np.array([0, len(rows)]), weight)


def group_by_class(
    y: Array, weight: Array, class_weight: Mapping[Any, float] | str | None
) -> Classes:
    rows = weight.nonzero()[0]
    rows = rows[_sort_keys(y[rows]).argsort(kind="stable")]
    ordered = y[rows]
    edges = np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]).nonzero()[0]
    starts, counts = edges[:-1], edges[1:] - edges[:-1]
    labels = ordered[starts]
    factors = np.ones(len(labels))
    if isinstance(class_weight, str):
        factors = weight.sum() / (len(labels) * np.add.reduceat(weight[rows], starts))
    elif class_weight is not None:
        factors = _named_weights(labels.tolist(), class_weight, y)
    if class_weight is not None:
        weight = weight.copy()
        weight[rows] *= factors.repeat(counts)
        kept = factors > 0
        rows, labels, factors, counts = (
            rows[kept.repeat(counts)],
            labels[kept],
            factors[kept],
            counts[kept],
        )
    if len(labels) < 2:
        found = f"1 class, {labels.tolist()[0]!r}" if len(labels) else "no class"
        has = "y has" if len(rows) == len(y) else "the rows with a weight above zero have"
        raise InputError(f"A classifier needs at least two classes, but {has} {found}.")
    return Classes(labels, factors, rows, bounds_of(counts), weight)


def without_dropped_classes(weight: Array, y: Any, class_weight: Any) -> Array:
    """The weights, with none for the rows of a class that `class_weight` gives none."""
    if not isinstance(class_weight, Mapping):
        return weight
    return weight * ~np.isin(y, [label for label, factor in class_weight.items() if factor == 0])


def _sort_keys(labels: Array) -> Array:
    """NumPy sorts 16-bit integers by radix, which is several times faster."""
    if labels.dtype.kind not in "fiu" or len(labels) < _RADIX_FROM_ROWS:
        return labels
    with np.errstate(invalid="ignore"):
        short = labels.astype(np.int16)
    return short if (short == labels).all() else labels


def _named_weights(labels: list[Any], class_weight: Mapping[Any, float], y: Array) -> Array:
    # A fold may lack a class that the dict names, but then every class that it has is named too.
    if any(label not in class_weight for label in labels):
        present = set(y.tolist())
        for label in class_weight:
            if label not in present:
                raise InputError(
                    f"class_weight names {label!r}, which is not among the classes {labels}."
                )
    factors = np.array([class_weight.get(label, 1.0) for label in labels], np.float64)
    for label, factor in zip(labels, factors, strict=True):
        if not 0 <= factor < math.inf:
            raise InputError(
                f"class_weight for {label!r} is {factor}, but must be finite and not negative."
            )
    return factors


def resolve_kernel(settings: Settings, X: Matrix, weight: Array) -> Kernel:
    threads = thread_count(settings.n_jobs)
    gamma = resolve_gamma(settings, X.shape[1], lambda: moments(X, weight, threads)[1])
    return Kernel(settings.kernel, gamma, int(settings.degree), float(settings.coef0))


def resolve_gamma(settings: Settings, n_columns: int, variance_of_X: Callable[[], float]) -> float:
    gamma = settings.gamma
    if settings.kernel in ("linear", "precomputed"):
        gamma = 1.0 if isinstance(gamma, str) else gamma
    elif gamma == "auto":
        gamma = 1 / n_columns
    elif gamma == "scale":
        variance = variance_of_X()
        gamma = 1 / (n_columns * variance) if variance else 1.0
        if not 0 < gamma < math.inf:
            raise InputError(
                "The variance of X overflows or underflows, so gamma='scale' has no value. "
                "Scale the columns."
            )
    return float(gamma)


def tolerance(settings: Settings, y: Array | None, weight: Array) -> float:
    """`tol`, shrunk where the decision values are small, or a useless start would pass it."""
    if settings.formulation == "one_class":
        return settings.tol * min(1.0, settings.nu * float(weight.sum()))
    if settings.form.regresses and y is not None:
        return settings.tol * min(1.0, math.sqrt(moments(y[:, None], weight)[1]) or 1.0)
    return settings.tol


@np.errstate(over="ignore", invalid="ignore")
def moments(X: Matrix, weight: Array, threads: int = 1) -> tuple[float, float]:
    """The mean and variance of all the entries, shifted first so that an offset does not cancel."""
    count = weight.sum() * X.shape[1]
    if not isinstance(X, np.ndarray | DeviceRows):
        weights, values = weight.repeat(np.diff(X.indptr)), X.data.astype(np.float64)
        mean = np.einsum("i,i->", weights, values) / count
        values -= mean
        zeros = (weight * (X.shape[1] - np.diff(X.indptr))).sum()
        squares = np.einsum("i,i,i->", weights, values, values) + zeros * mean**2
        return float(mean), float(squares / count)
    rows = weight.nonzero()[0]
    X, weight = (X, weight) if len(rows) == len(X) else (X[rows], weight[rows])
    sample = on_host(X[:: 1 + len(X) // 64])
    shift = np.float64(sample[0, 0]) + np.subtract(sample, sample[0, 0], dtype=np.float64).mean()
    sums = X.moments(shift) if isinstance(X, DeviceRows) else _row_moments(X, shift, threads)
    mean, square = (np.float64((weight * own).sum() / count) for own in sums)
    return float(shift + mean), float(max(square - mean**2, 0.0))


def _row_moments(X: Array, shift: float, threads: int) -> Array:
    """Each row's sum, and sum of squares, after the shift."""
    sums, step = np.empty((2, len(X))), 1 + _BLOCK_ENTRIES // X.shape[1]

    @np.errstate(over="ignore", invalid="ignore")
    def fill(run: slice) -> None:
        for first in range(run.start, run.stop, step):
            rows = slice(first, min(first + step, run.stop))
            block = X[rows] - shift
            sums[:, rows] = np.einsum("ij->i", block), np.einsum("ij,ij->i", block, block)

    over_rows(fill, X.shape, threads)
    return sums
