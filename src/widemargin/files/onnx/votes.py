"""From the class pairs' decision values to votes and probabilities, as in `model`."""

import numpy as np

from widemargin.core.arrays import Array
from widemargin.files.onnx.graph import FLOAT, Value
from widemargin.model.pairs import class_pairs, pairs_of_class, positive, sides_of_class
from widemargin.model.probability import LEAST


def is_positive(values: Value, n_functions: int, precedence: Array | None) -> Value:
    at_zero = positive(np.zeros(n_functions), precedence)[:, None]
    return (values > 0.0).op("Or", (values >= 0.0).op("And", at_zero))


def votes(values: Value, n_classes: int, precedence: Array | None = None) -> Value:
    """(n_classes, rows)."""
    second_wins = is_positive(values, len(class_pairs(n_classes)), precedence).cast(FLOAT)
    # A class is first in one pair for each later class, and wins those unless it loses them.
    return _signed_sums(second_wins, n_classes) + np.arange(n_classes - 1.0, -1, -1)[:, None]


def class_scores(values: Value, n_classes: int) -> Value:
    sums = _signed_sums(values, n_classes)
    return votes(values, n_classes) + sums / (3.0 * (sums.op("Abs") + 1.0))


def _signed_sums(values: Value, n_classes: int) -> Value:
    return (values[pairs_of_class(n_classes)] * sides_of_class(n_classes)[:, :, None]).sum(1)


def class_probabilities(values: Value, calibration: Array, n_classes: int) -> Value:
    """(n_classes, rows)."""
    graph, k = values.graph, n_classes
    odds = (values * calibration[:, :1] + calibration[:, 1:]).op("Exp")
    second = (odds + 1.0).op("Reciprocal").op("Clip", LEAST, 1 - LEAST)
    both = graph.join([1.0 - second, second])
    if k == 2:
        return both
    i, j = class_pairs(k).T
    places = np.zeros((k, k), np.int64)
    places[i, j], places[j, i] = np.arange(2 * len(i)).reshape(2, -1)
    identity = np.eye(k)[:, :, None]
    wins = both[places] * (1 - identity)
    form = 1.0 - wins * wins.op("Transpose", perm=[1, 0, 2]) + identity * (wins * wins).sum(0)
    solution = _solve_for_ones(form, identity).op("Max", LEAST**2)
    return solution / solution.sum(0)


def _solve_for_ones(form: Value, identity: Array) -> Value:
    """Gauss-Jordan elimination, as ONNX has no solver. A positive definite form needs no pivots."""
    graph, k = form.graph, len(identity)
    units = graph.value(identity)

    def eliminate(step: Value, system: Value) -> Value:
        row = system[step]
        column = system.op("Gather", step, axis=1) - units[step]
        return system - column.new_axis(1) * (row / row[step])

    solved = graph.repeat(k, form.op("Pad", [0, 0, 0, 0, 1, 0], 1.0), eliminate)
    return solved.op("Gather", k, axis=1)
