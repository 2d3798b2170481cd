"""How well predictions match the truth. Plain NumPy, so that `evaluate` starts quickly."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.core.arrays import Array


@dataclass(frozen=True, eq=False)
class ClassScores:
    accuracy: float
    # The mean recall of the classes that have rows.
    balanced_accuracy: float
    # Of each class against the rest, averaged. NaN unless two classes have rows.
    auc: float
    # (n_classes,) NaN for a class with no rows.
    recall: Array
    # (n_classes, n_classes) rows counted by their true class, and then by their predicted one.
    confusion: Array


@dataclass(frozen=True)
class RegressionScores:
    """In the target's own units. `r2` is NaN if the truth never varies."""

    rmse: float
    mae: float
    r2: float


Scores = ClassScores | RegressionScores


def beside_baseline(
    truth: Array, predictions: Array, guesses: Any, strengths: Array | None = None
) -> tuple[Scores, Scores]:
    """The model's scores, and those of `guesses`: one for each row, or the same for all.

    A regression has no `strengths`.
    """
    guesses = np.broadcast_to(guesses, len(truth))
    if strengths is None:
        return regression_scores(truth, predictions), regression_scores(truth, guesses)
    return (
        classification_scores(truth, predictions, strengths),
        classification_scores(truth, guesses, np.zeros_like(strengths)),
    )


def classification_scores(truth: Array, predictions: Array, strengths: Array) -> ClassScores:
    """Classes are numbered from 0. `strengths` is (n_rows, n_classes), higher where likelier.

    The truth may have one class more, for labels that the model lacks.
    """
    k = max(strengths.shape[1], int(truth.max()) + 1)
    confusion = np.bincount(truth * k + predictions, minlength=k * k).reshape(k, k)
    counts = confusion.sum(axis=1)
    recall = confusion.diagonal() / np.where(counts, counts, np.nan)
    # A class's rows have the strength −∞ where the model had never seen that class.
    areas = [
        _auc(truth == c, own)
        for c, own in enumerate(strengths.T)
        if counts[c] < len(truth) and np.isfinite(own[truth == c]).any()
    ]
    return ClassScores(
        accuracy=float(confusion.trace() / len(truth)),
        balanced_accuracy=float(np.nanmean(recall)),
        auc=float(np.mean(areas)) if areas else np.nan,
        recall=recall,
        confusion=confusion,
    )


def regression_scores(truth: Array, predictions: Array) -> RegressionScores:
    errors = predictions - truth
    squared = float(np.mean(np.square(errors)))
    r2 = 1 - squared / float(truth.var()) if truth.var() > 0 and np.ptp(truth) else np.nan
    return RegressionScores(squared**0.5, float(np.mean(np.abs(errors))), r2)


def _auc(is_member: Array, strength: Array) -> float:
    """The chance that a member outranks another row, with a tie counting a half."""
    members, others = np.sort(strength[is_member]), np.sort(strength[~is_member])
    below = others.searchsorted(members, "left") + others.searchsorted(members, "right")
    return float(below.mean() / (2 * len(others)))
