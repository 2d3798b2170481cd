"""Which of the file's columns the saved model leans on, found by shuffling each in turn."""

from dataclasses import dataclass, replace

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.model.kernel_model import KernelModel
from widemargin.model.plain import BLOCK_ENTRIES, PlainKernel, dense
from widemargin.present.report.probe import Probe

# Up to this many columns are all shuffled. Of more, only the steepest few are.
_ALL_UP_TO, _SHORTLIST = 64, 24
# Rows for each shuffle: enough to rank the columns, and enough for shares to about two points.
_FEWEST_ROWS, _MOST_ROWS = 100, 600
# Rows at which the slope is taken.
_SLOPE_ROWS = 48


@dataclass(frozen=True)
class Influence:
    column: int
    name: str
    # How far the decision values move, on average. A regression's are in the target's units.
    shift: float
    # The share of rows whose class changes.
    changed: float


def influences(probe: Probe) -> list[Influence]:
    """The greatest first. A category's 0/1 columns are shuffled together."""
    columns = np.arange(len(probe.bounds) - 1)
    if len(columns) > _ALL_UP_TO:
        columns = np.sort(np.argsort(-_estimates(probe), kind="stable")[:_SHORTLIST])
    count = int(np.clip(probe.affordable_rows // len(columns), _FEWEST_ROWS, _MOST_ROWS))
    rows, donors = probe.draw(count), probe.draw(count)
    values = probe.values(rows)
    winners = probe.winners(values)
    functions = probe.functions_of(winners)[0]
    found = []
    for column in columns.tolist():
        shuffled = probe.values(_swapped(rows, donors, *probe.bounds[column : column + 2]))
        shift = np.abs(np.take_along_axis(shuffled - values, functions, 1)).mean()
        changed = np.mean(probe.winners(shuffled) != winners)
        found.append(Influence(column, probe.name(column), float(shift), float(changed)))
    return sorted(found, key=lambda influence: -influence.shift)


def _swapped(rows: Matrix, donors: Matrix, first: int, end: int) -> Matrix:
    parts = [rows[:, :first], donors[:, first:end], rows[:, end:]]
    if isinstance(rows, np.ndarray):
        return np.hstack(parts)
    from scipy import sparse

    return sparse.hstack(parts, format="csr")


def _estimates(probe: Probe) -> Array:
    """Each column's shift to first order: its slope times how far a shuffle moves it."""
    count = int(np.clip(probe.affordable_rows, _FEWEST_ROWS, 4 * _MOST_ROWS))
    moves = np.asarray(abs(probe.draw(count) - probe.draw(count)).mean(axis=0)).ravel()
    model = probe.model
    if isinstance(model, KernelModel) and model.weights is None:
        slopes = _kernel_slopes(probe, model) if len(model.support) else 0
    else:
        weights: Matrix = model.weights
        slopes = np.asarray(abs(weights).sum(axis=0)).ravel()
    return np.add.reduceat(slopes * moves, probe.bounds[:-1])


def _kernel_slopes(probe: Probe, model: KernelModel) -> Array:
    """Σ |∂f/∂x| over some rows, up to a constant, where f sums the predicted class's functions."""
    kernel, rows = model.kernel, probe.draw(_SLOPE_ROWS)
    functions, signs = probe.functions_of(probe.winners(probe.values(rows)))
    chosen = np.zeros((_SLOPE_ROWS, len(model.intercept)))
    np.put_along_axis(chosen, functions, signs, 1)
    # The kernel's derivative in x·z.
    if kernel.name == "poly":
        rates = PlainKernel(replace(kernel, degree=max(kernel.degree - 1, 0)), model.vectors)(rows)
    else:
        rates = model.plain(rows) if kernel.name == "rbf" else 1 - model.plain(rows) ** 2
    pulls = rates * (chosen @ model.coefficient_matrix())
    slopes, step = np.zeros(rows.shape[1]), 1 + BLOCK_ENTRIES // rows.shape[1]
    for block in (slice(first, first + step) for first in range(0, _SLOPE_ROWS, step)):
        gradients = pulls[block] @ model.vectors
        if kernel.name == "rbf":
            gradients -= pulls[block].sum(axis=1)[:, None] * dense(rows[block])
        slopes += np.abs(gradients).sum(axis=0)
    return slopes
