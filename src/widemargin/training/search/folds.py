"""The folds of a search, and what a fold's model says about its held-out rows."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.errors import InputError
from widemargin.training.data import Classes, group_by_class, single_group


class Fold(NamedTuple):
    """Row numbers. A row that `train` lists twice counts twice."""

    train: Array
    test: Array

    def weights(self, weight: Array) -> Array:
        """For every row, its weight in this fold's training."""
        return weight * np.bincount(self.train, minlength=len(weight))


class Folds:
    """The folds, and the targets and weights of all the rows. Each fold can be trained on."""

    def __init__(
        self,
        splits: list[Fold],
        y: Array,
        weight: Array,
        classifies: bool,
        class_weight: Mapping[Any, float] | str | None = None,
    ) -> None:
        self.splits, self.y, self.weight = splits, y, weight
        self.classifies, self.class_weight = classifies, class_weight
        self.everyone = self._grouped(weight)
        if not splits:
            raise InputError("cv gave no folds. A generator can be used only once.")
        for number, fold in enumerate(splits):
            place = f"Fold {number} (counting from 0)"
            if not (weight[fold.train].any() and weight[fold.test].any()):
                cure = "Drop the rows of weight 0, or give cv a splitter that shuffles."
                raise InputError(f"{place} trains on, or holds out, no row with weight. {cure}")
            trained = y[fold.train[self.everyone.weight[fold.train] > 0]]
            if classifies and (trained == trained[:1]).all():
                raise InputError(
                    f"{place} would train on only 1 class, {trained[:1].tolist()}. Another class "
                    "needs a second row, or cv needs to be a splitter that shuffles or stratifies."
                )

    def classes(self, number: int) -> Classes:
        """As a separate fit on this fold would find them, so held-out labels play no part."""
        return self._grouped(self.splits[number].weights(self.weight))

    def _grouped(self, weight: Array) -> Classes:
        if not self.classifies:
            return single_group(weight)
        return group_by_class(self.y, weight, self.class_weight)

    def groups(self, most: int) -> Iterator[range]:
        """The folds' numbers, in runs of about equal length."""
        total = len(self.splits)
        count = -(-total // max(most, 1))
        return (range(k * total // count, (k + 1) * total // count) for k in range(count))


class HeldOut(NamedTuple):
    """One fold's model at one cell, as far as a score needs it.

    Each output is made on demand, and only until the search moves to the next C.
    """

    fold: int
    classes: Array | None
    converged: bool
    predictions: Callable[[], Array]
    decision_values: Callable[[], Array]
    probabilities: Callable[[], Array] | None = None
