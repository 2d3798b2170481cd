"""A kernel model's folds as separate fits, where the kernel is linear and the rows are many.

Each fit then starts from the linear solvers and predicts from its w. That takes time in proportion
to the rows, and sharing kernel values would take their square.
"""

from collections.abc import Iterator, Sequence
from contextvars import Context
from dataclasses import replace

from widemargin.compute.cuda.resident import on_host
from widemargin.core.arrays import Matrix
from widemargin.model.predict import decision_values
from widemargin.solvers.progress import Run
from widemargin.training.kernel.fit import fit_kernel_model, suits_linear_start
from widemargin.training.kernel.settings import Settings
from widemargin.training.search.folds import Folds, HeldOut
from widemargin.training.search.kernel_cells import KernelCells, from_pairs


def are_faster_apart(X: Matrix, folds: Folds, settings: Settings) -> bool:
    share_in_pair = min(2 / (len(folds.everyone.bounds) - 1), 1)
    n_rows = share_in_pair * min(len(fold.train) for fold in folds.splits)
    return suits_linear_start(settings.kernel, settings.form, n_rows, X.shape[1])


class SeparateCells(KernelCells):
    def paths(
        self, gamma: float | None, Cs: Sequence[float], run: Run, sharers: int = 1
    ) -> Iterator[Iterator[list[HeldOut]]]:
        numbers = range(len(self.folds.splits))
        yield ([self._fit(k, C, run) for k in numbers if not run.out_of_time] for C in Cs)

    def _fit(self, number: int, C: float, run: Run) -> HeldOut:
        X, fold = on_host(self.X), self.folds.splits[number]
        settings = replace(self.settings, C=C, max_time=run.seconds_left)
        # In an empty context, nobody watches this fit's rounds.
        arguments = X, self.folds.y, fold.weights(self.folds.weight), settings
        model = Context().run(fit_kernel_model, *arguments).model
        values, sigmoids = decision_values(model, X[fold.test], settings.n_jobs), model.calibration
        calibrated = None if sigmoids is None else lambda: sigmoids
        return from_pairs(number, model.classes, model.certificate.converged, values, calibrated)
