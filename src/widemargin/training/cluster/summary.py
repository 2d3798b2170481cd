"""What a fit needs to know of all the rows, from a few numbers about each chunk."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from widemargin.compute.cluster.chunks import Chunks, Labels, stacked
from widemargin.core.arrays import Array, Matrix
from widemargin.training.data import Classes, group_by_class, moments

# Enough rows to choose a frame and a precision, as a local fit does.
_SAMPLE_ROWS = 512


def class_summary(
    chunks: Chunks, class_weight: Mapping[Any, float] | str | None
) -> tuple[Classes, Array]:
    """The classes, with one row for each that has all of its weight, and how many it stands for."""
    found = zip(*chunks.crew.ask(_by_label, chunks.labels), strict=True)
    labels, weight, counts = map(np.concatenate, found)
    classes = group_by_class(labels, weight, class_weight)
    weight, counts = (
        np.add.reduceat(values[classes.rows], classes.bounds[:-1])
        for values in (classes.weight, counts)
    )
    numbers = np.arange(len(counts) + 1)
    return classes._replace(rows=numbers[:-1], bounds=numbers, weight=weight), counts


def _by_label(labels: Labels) -> tuple[Array, Array, Array]:
    found, places, counts = np.unique(labels.y, return_inverse=True, return_counts=True)
    return found, np.bincount(places, labels.weight), counts


def class_numbers(y: Array, classes: Classes) -> tuple[Array, Array]:
    """Each label's place among the classes, and whether it is there at all."""
    assert classes.labels is not None
    numbers = classes.labels.searchsorted(y).clip(max=len(classes.labels) - 1)
    return numbers, classes.labels[numbers] == y


def spread_of(chunks: Chunks, target: bool) -> float:
    """The variance of the target or of all the entries of X."""
    weight, mean, variance = np.array(chunks.ask(_moments, target=target)).T
    with np.errstate(over="ignore", invalid="ignore"):
        mean -= mean[weight.argmax()]
        mean -= np.average(mean, weights=weight)
        return float(np.average(variance + mean**2, weights=weight))


def _moments(X: Matrix, labels: Labels, target: bool) -> tuple[float, float, float]:
    if not labels.weight.any():
        return 0.0, 0.0, 0.0
    values = labels.y[:, None] if target else X
    return labels.weight.sum(), *moments(values, labels.weight)


def sample_rows(chunks: Chunks) -> Matrix:
    """Rows at even intervals."""
    step = math.ceil(chunks.shape[0] / _SAMPLE_ROWS)
    return stacked(chunks.crew.ask(_every, chunks.rows, -chunks.bounds[:-1] % step, step=step))


def _every(X: Matrix, first: int, step: int) -> Matrix:
    return X[first::step].copy()
