"""Class probabilities from calibrated decision values.

Each pair's sigmoid gives rᵢⱼ, the probability of class i given that it is i or j. The class
probabilities p minimise Σ (rⱼᵢ pᵢ − rᵢⱼ pⱼ)² with Σp = 1 (Wu, Lin and Weng's second method).
"""

import math
from contextlib import nullcontext
from functools import cache

import numpy as np

from widemargin.compute.budgets import one_blas_thread
from widemargin.core.arrays import Array
from widemargin.model.pairs import class_pairs, pairs_of_class, sides_of_class

# No pair is ever certain, which keeps the system well conditioned and logarithms finite.
LEAST = 1e-7
_MOST_ODDS = math.log(1 / LEAST - 1)
# From about this size BLAS shares each small system among its threads, which only slows it down.
_THREADED_CLASSES = 50


def class_probabilities(values: Array, calibration: Array, n_classes: int) -> Array:
    against = np.clip(calibration[:, 0] * values + calibration[:, 1], -_MOST_ODDS, _MOST_ODDS)
    second = 1 / (1 + np.exp(against))
    if n_classes == 2:
        return np.hstack([1 - second, second])
    second = np.ascontiguousarray(second)
    first = 1 - second
    # Adding a constant to the quadratic form changes nothing where Σp = 1, and makes it regular.
    form = (1 - first * second).take(_pair_numbers(n_classes), axis=1)
    losses = np.hstack([second, first]).take(_losing_places(n_classes), axis=1)
    form.reshape(len(form), -1)[:, :: n_classes + 1] = 1 + np.einsum("rcj,rcj->rc", losses, losses)
    with one_blas_thread() if n_classes >= _THREADED_CLASSES else nullcontext():
        solution = np.linalg.solve(form, np.ones((len(values), n_classes, 1)))[:, :, 0]
    solution = np.maximum(solution, LEAST**2)
    return solution / solution.sum(axis=1, keepdims=True)


@cache
def _pair_numbers(n_classes: int) -> Array:
    """(n_classes, n_classes): the pair of each two classes, and 0 on the diagonal."""
    numbers, (i, j) = np.zeros((n_classes, n_classes), np.int64), class_pairs(n_classes).T
    numbers[i, j] = numbers[j, i] = np.arange(len(i))
    return numbers


@cache
def _losing_places(n_classes: int) -> Array:
    """Where each class's chances of losing are, in the seconds' chances and then the firsts'."""
    is_second = sides_of_class(n_classes) > 0
    return pairs_of_class(n_classes) + len(class_pairs(n_classes)) * is_second


def inlier_probabilities(values: Array, marks: Array) -> Array:
    """LIBSVM's one-class estimate: the share of the marks that each decision value has reached."""
    return np.clip((values[:, None] >= marks).mean(axis=1), 0.001, 0.999)
