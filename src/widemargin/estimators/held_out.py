"""How well a model does on rows that it, and its scaling, never saw."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from widemargin.core.arrays import Array, Matrix

FOLDS = 5
# From this many rows, one fold is enough to measure accuracy to about a point.
ONE_FOLD_ROWS = 5000


@dataclass(frozen=True)
class HeldOut:
    right: int
    rows: int
    folds: int
    # How many of those rows the commonest class of the training rows would get right.
    baseline: int


def held_out_folds(X: Matrix, codes: Array) -> list[Array]:
    """Masks of rows to hold out: seeded, stratified, and never parting identical rows.

    The list is empty if some fold would leave only one class to learn from.
    """
    group = _first_identical_row(X)
    firsts = np.random.default_rng(0).permutation(np.unique(group))
    firsts = firsts[np.argsort(codes[firsts], kind="stable")]
    fold = np.empty(len(codes), int)
    fold[firsts] = np.arange(len(firsts)) % FOLDS
    # Few distinct rows make uneven folds, of which no one can stand for the rest.
    count = 1 if len(firsts) >= ONE_FOLD_ROWS else min(FOLDS, len(firsts))
    masks = [fold[group] == number for number in range(count)]
    return masks if all(len(np.unique(codes[~mask])) > 1 for mask in masks) else []


def score_held_out(
    X: Matrix, codes: Array, predict: Callable[[Matrix, Array, Matrix], Array]
) -> HeldOut | None:
    """`predict(X, codes, new_rows)` learns all that it needs from its first two arguments."""
    masks = held_out_folds(X, codes)
    right = baseline = rows = 0
    for mask in masks:
        right += int(np.sum(predict(X[~mask], codes[~mask], X[mask]) == codes[mask]))
        baseline += int(np.sum(np.bincount(codes[~mask]).argmax() == codes[mask]))
        rows += int(mask.sum())
    return HeldOut(right, rows, len(masks), baseline) if masks else None


def _first_identical_row(X: Matrix) -> Array:
    if sparse.issparse(X):
        spans = map(slice, X.indptr[:-1], X.indptr[1:])
        keys = (X.indices[span].tobytes() + X.data[span].tobytes() for span in spans)
    else:
        # Adding zero turns −0.0 into 0.0.
        keys = ((row + 0.0).tobytes() for row in X)
    first: dict[bytes, int] = {}
    return np.array([first.setdefault(key, row) for row, key in enumerate(keys)])
