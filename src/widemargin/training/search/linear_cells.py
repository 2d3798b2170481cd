"""A linear model's folds, at each of a rising series of C. They share one preparation of X."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from widemargin.compute.budgets import thread_count
from widemargin.compute.cuda.resident import on_host
from widemargin.compute.threads import each
from widemargin.core.arrays import Matrix
from widemargin.model.linear_model import LinearModel, linear_predictions, linear_values
from widemargin.solvers.progress import Run
from widemargin.training.linear.data import LinearData
from widemargin.training.linear.path import fit_linear_path
from widemargin.training.linear.settings import LinearSettings
from widemargin.training.search.folds import Folds, HeldOut

# Folds go along C together up to this many rows in all, as each keeps its last multipliers.
_GROUP_ROWS = 10_000_000
# Smaller fits are mostly Python, which threads would only take turns at.
_THREADED_ENTRIES = 100_000


class LinearCells:
    """The settings' own C is not used."""

    def __init__(self, X: Matrix, folds: Folds, settings: LinearSettings) -> None:
        self.X, self.folds, self.settings, self.tol = on_host(X), folds, settings, settings.tol
        self.data = LinearData(X, settings)

    def side_by_side(self) -> int:
        return 1

    def paths(
        self, gamma: float | None, Cs: Sequence[float], run: Run, sharers: int = 1
    ) -> Iterator[Iterator[list[HeldOut]]]:
        """For each group of folds, for each C, the folds' results."""
        for numbers in self.folds.groups(_GROUP_ROWS // len(self.folds.y)):
            yield self._together(numbers, Cs, run)

    def _together(self, numbers: range, Cs: Sequence[float], run: Run) -> Iterator[list[HeldOut]]:
        threads = thread_count(self.settings.n_jobs) if self.X.size >= _THREADED_ENTRIES else 1
        settings = replace(self.settings, n_jobs=max(1, threads // len(numbers)))
        paths = [self._fold(number, settings, Cs, run) for number in numbers]
        for _ in Cs:
            yield list(each(lambda k: next(paths[k]), range(len(paths)), threads, run.stop))

    def _fold(
        self, number: int, settings: LinearSettings, Cs: Sequence[float], run: Run
    ) -> Iterator[HeldOut]:
        fold, y = self.folds.splits[number], self.folds.y
        weight, held = fold.weights(self.folds.weight), self.X[fold.test]
        for model, _ in fit_linear_path(self.data, y, weight, settings, Cs, run):
            yield _held_out(number, model, held)


def _held_out(number: int, model: LinearModel, X: Matrix) -> HeldOut:
    values = linear_values(X, model.weights, model.intercept)
    return HeldOut(
        number,
        model.classes,
        model.certificate.converged,
        lambda: linear_predictions(values, model.classes),
        lambda: values[:, 0] if values.shape[1] == 1 else values,
    )
