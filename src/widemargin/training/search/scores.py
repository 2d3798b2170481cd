"""The usual scores of a fold. scikit-learn's checks of their input take as long as a small fit."""

from dataclasses import dataclass

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.errors import InputError
from widemargin.training.search.folds import Folds, HeldOut


def _accuracy(y: Array, predictions: Array, weight: Array) -> float:
    return float(weight[y == predictions].sum() / weight.sum())


def _balanced_accuracy(y: Array, predictions: Array, weight: Array) -> float:
    classes = np.unique(y, return_inverse=True)[1]
    right, total = np.bincount(classes, weight * (y == predictions)), np.bincount(classes, weight)
    return float(np.mean(right[total > 0] / total[total > 0]))


def _r2(y: Array, predictions: Array, weight: Array) -> float:
    if len(y) < 2:
        raise InputError(
            "R² has no value on one held-out row. Use scoring='neg_mean_squared_error'."
        )
    error = (weight * np.square(y - predictions)).sum()
    spread = (weight * np.square(y - np.average(y, weights=weight))).sum()
    return float(1 - error / spread if spread else error == 0)


# By scikit-learn's names. The first of each is the default.
CLASS_SCORES = {"accuracy": _accuracy, "balanced_accuracy": _balanced_accuracy}
REGRESSION_SCORES = {"r2": _r2}


@dataclass(frozen=True)
class PlainScore:
    """A search's `Score`, for one of those names."""

    folds: Folds
    name: str

    def __call__(self, held: HeldOut, parameters: dict[str, float]) -> dict[str, float]:
        test, score = (
            self.folds.splits[held.fold].test,
            (CLASS_SCORES | REGRESSION_SCORES)[self.name],
        )
        return {"score": score(self.folds.y[test], held.predictions(), self.folds.weight[test])}
