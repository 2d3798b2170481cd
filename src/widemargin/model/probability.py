"""Class probabilities from calibrated decision values.

Each pair's sigmoid gives rᵢⱼ, the probability of class i given that it is i or j. The class
probabilities p minimise Σ (rⱼᵢ pᵢ − rᵢⱼ pⱼ)² with Σp = 1 (Wu, Lin and Weng's second method).
"""

import math

import numpy as np

from widemargin.core.arrays import Array
from widemargin.model.pairs import class_pairs

# No pair is ever certain, which keeps the system well conditioned and logarithms finite.
LEAST = 1e-7
_MOST_ODDS = math.log(1 / LEAST - 1)


def class_probabilities(values: Array, calibration: Array, n_classes: int) -> Array:
    against = np.clip(calibration[:, 0] * values + calibration[:, 1], -_MOST_ODDS, _MOST_ODDS)
    second = 1 / (1 + np.exp(against))
    if n_classes == 2:
        return np.hstack([1 - second, second])
    i, j = class_pairs(n_classes).T
    wins = np.zeros((len(values), n_classes, n_classes))
    wins[:, i, j], wins[:, j, i] = 1 - second, second
    # Adding a constant to the quadratic form changes nothing where Σp = 1, and makes it regular.
    form = 1 - wins * wins.transpose(0, 2, 1)
    diagonal = np.arange(n_classes)
    form[:, diagonal, diagonal] += np.square(wins).sum(axis=1)
    solution = np.linalg.solve(form, np.ones((len(values), n_classes, 1)))[:, :, 0]
    solution = np.maximum(solution, LEAST**2)
    return solution / solution.sum(axis=1, keepdims=True)


def inlier_probabilities(values: Array, marks: Array) -> Array:
    """LIBSVM's one-class estimate: the share of the marks that each decision value has reached."""
    return np.clip((values[:, None] >= marks).mean(axis=1), 0.001, 0.999)
