"""How well a model does on rows that it, its preparation and its search never saw."""

from collections.abc import Callable

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.files.rows.targets import Target
from widemargin.model.outputs import Outputs
from widemargin.model.scores import beside_baseline
from widemargin.present.fits.record import HeldOut

FOLDS = 5
# From this many rows, one fold is enough to measure accuracy to about a point.
ONE_FOLD_ROWS = 5000


def held_out_folds(
    X: Matrix, strata: Array | None, one_fold_from: int = ONE_FOLD_ROWS
) -> list[Array]:
    """Masks of rows to hold out: seeded, even along `strata`, and never parting identical rows.

    The list is empty if some fold would leave only one value of `strata` to learn from.
    """
    group = _first_identical_row(X)
    random = np.random.default_rng(0)
    firsts = random.permutation(np.flatnonzero(group == np.arange(len(group))))
    if strata is not None:
        firsts = firsts[np.argsort(strata[firsts], kind="stable")]
    fold = np.empty(len(group), int)
    fold[firsts] = np.arange(len(firsts)) % FOLDS
    # Few distinct rows make uneven folds, of which no one can stand for the rest.
    count = 1 if len(firsts) >= one_fold_from else min(FOLDS, len(firsts))
    masks = [fold[group] == number for number in range(count)]
    learnable = group if strata is None else strata
    return masks if all((~m).any() and np.ptp(learnable[~m]) > 0 for m in masks) else []


def score_held_out(
    values: Matrix, target: Target, train: Callable[[Array], tuple[Outputs, Matrix]]
) -> HeldOut | None:
    """`train(mask)` learns from those rows alone, and gives its model and the rest prepared."""
    y, masks = target.y, held_out_folds(values, target.y)
    if not masks:
        return None
    n, k = len(masks[0]), len(target.labels or "01")
    predictions, means = np.zeros((2, n), float if target.task == "regression" else np.intp)
    strengths, margins = np.full((n, k), -np.inf), np.full(n, np.nan)
    for mask in masks:
        outputs, X = train(~mask)
        if y is not None and outputs.regresses:
            predictions[mask], means[mask] = outputs.predictions(X), y[~mask].mean()
            continue
        # A class with few rows may be absent from a fold's training rows.
        seen = np.arange(2) if y is None else np.flatnonzero(np.bincount(y[~mask]))
        classes = np.ones(X.shape[0], np.intp) if y is None else y[mask]
        places = seen.searchsorted(classes).clip(max=len(seen) - 1)
        own_strengths, own_margins = outputs.strengths_and_margins(X, places)
        strengths[np.ix_(mask, seen)] = own_strengths
        margins[mask] = np.where(seen[places] == classes, own_margins, np.nan)
        predictions[mask] = seen[outputs.predictions_given(X, own_strengths)]

    rows = np.flatnonzero(np.any(masks, axis=0))
    predictions = predictions[rows]
    if y is None:
        return HeldOut(rows, len(masks), 2 * predictions - 1, margins[rows], None, None)
    if target.task == "regression":
        errors = beside_baseline(y[rows], predictions, means[rows])
        return HeldOut(rows, len(masks), predictions, None, *errors)
    # Among even classes, the commonest in a fold's training rows is the rarest in its own.
    scores = beside_baseline(y[rows], predictions, np.bincount(y).argmax(), strengths[rows])
    return HeldOut(rows, len(masks), predictions, margins[rows], *scores)


def _first_identical_row(X: Matrix) -> Array:
    if isinstance(X, np.ndarray):
        # Adding zero turns −0.0 into 0.0.
        keys = map(np.ndarray.tobytes, np.add(X, 0.0, order="C"))
    else:
        spans = map(slice, X.indptr[:-1].tolist(), X.indptr[1:].tolist())
        keys = (X.indices[span].tobytes() + X.data[span].tobytes() for span in spans)  # type: ignore[assignment]
    first: dict[bytes, int] = {}
    return np.array([first.setdefault(key, row) for row, key in enumerate(keys)])
