"""One decision function for each pair of classes, and the vote among them."""

from functools import cache

import numpy as np

from widemargin.core.arrays import Array

# The most classes that a file may have. This many make half a million pairs.
MAX_CLASSES = 1000


@cache
def class_pairs(n_classes: int) -> Array:
    """(n_pairs, 2): (0, 1), (0, 2), …, (1, 2), …"""
    return np.stack(np.triu_indices(n_classes, 1), axis=1)


@cache
def pairs_of_class(n_classes: int) -> Array:
    """(n_classes, n_classes − 1): each class's pairs, in the order of the other class.

    A model with no classes counts as one class, with its one function.
    """
    if n_classes == 1:
        return np.zeros((1, 1), np.int64)
    return class_pairs(n_classes).ravel().argsort(kind="stable").reshape(n_classes, -1) // 2


@cache
def sides_of_class(n_classes: int) -> Array:
    """Laid out as `pairs_of_class`: +1 where the class is the pair's positive side, else −1."""
    return np.where(np.tri(n_classes, n_classes - 1, -1, dtype=bool), 1.0, -1.0)


def positive(values: Array, precedence: Array | None = None) -> Array:
    """Whether each function chooses its second class, or an inlier. By default, zero does."""
    if precedence is None:
        return values >= 0
    if len(precedence) == 1:
        return values > 0
    first, second = precedence[class_pairs(len(precedence)).T]
    return np.where(second > first, values >= 0, values > 0)


def votes(values: Array, n_classes: int, precedence: Array | None = None) -> Array:
    """(n_rows, n_classes) wins, from (n_rows, n_pairs) decision values."""
    seconds = positive(values, precedence)[:, pairs_of_class(n_classes)]
    return (seconds == (sides_of_class(n_classes) > 0)).sum(axis=2)


def vote_winners(values: Array, n_classes: int, precedence: Array | None = None) -> Array:
    """(n_rows,) the class with most votes, and the earliest of those in a tie."""
    wins = votes(values, n_classes, precedence)
    return (wins if precedence is None else n_classes * wins - precedence).argmax(axis=1)


def class_scores(values: Array, n_classes: int) -> Array:
    """Votes plus summed decision values, squeezed into (−⅓, ⅓) so that they only break ties."""
    sums = np.einsum("rcj,cj->rc", values[:, pairs_of_class(n_classes)], sides_of_class(n_classes))
    return votes(values, n_classes) + sums / (3 * (np.abs(sums) + 1))


def by_class(values: Array, n_classes: int) -> Array:
    """A score for each row and class, or with under three classes one value for each row."""
    return values[:, 0] if n_classes <= 2 else class_scores(values, n_classes)
