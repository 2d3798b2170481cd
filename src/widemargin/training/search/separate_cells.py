"""A kernel model's folds as separate fits, in the two cases where sharing costs more than it saves.

With a linear kernel and many rows, a fit starts from the linear solvers and predicts from its w.
That takes time in proportion to the rows, where sharing kernel values would take their square.
With many classes and many rows, there is no room for a value for each pair and held-out row.
"""

from collections.abc import Iterator, Sequence
from contextvars import Context
from dataclasses import replace
from functools import partial

from widemargin.compute.budgets import cache_bytes
from widemargin.compute.cuda.resident import on_host
from widemargin.core.arrays import Matrix
from widemargin.model.pairs import by_class
from widemargin.model.predict import map_values, predict, probabilities
from widemargin.solvers.progress import Run
from widemargin.training.kernel.fit import fit_kernel_model, suits_linear_start
from widemargin.training.kernel.settings import Settings
from widemargin.training.search.folds import Folds, HeldOut
from widemargin.training.search.kernel_cells import KernelCells, folds_that_fit


def are_faster_apart(X: Matrix, folds: Folds, settings: Settings) -> bool:
    if not folds_that_fit(folds) and settings.device == "cpu" and settings.kernel != "precomputed":
        return True
    n_classes = len(folds.everyone.bounds) - 1
    n_rows = min(2 / n_classes, 1) * min(len(fold.train) for fold in folds.splits)
    return suits_linear_start(settings.kernel, settings.form, n_rows, X.shape[1])


class SeparateCells(KernelCells):
    def paths(
        self, gamma: float | None, Cs: Sequence[float], run: Run, sharers: int = 1
    ) -> Iterator[Iterator[list[HeldOut]]]:
        cache_size = cache_bytes(self.settings.cache_size) / sharers / 2**20
        settings = replace(self.settings, gamma=gamma or 0.0, cache_size=cache_size)
        numbers = range(len(self.folds.splits))
        yield (
            [self._fit(k, replace(settings, C=C), run) for k in numbers if not run.out_of_time]
            for C in Cs
        )

    def _fit(self, number: int, settings: Settings, run: Run) -> HeldOut:
        X, fold, n_jobs = on_host(self.X), self.folds.splits[number], settings.n_jobs
        weight, held = fold.weights(self.folds.weight), X[fold.test]
        settings = replace(settings, max_time=run.seconds_left)
        # In an empty context, nobody watches this fit's rounds.
        model = Context().run(fit_kernel_model, X, self.folds.y, weight, settings).model
        shaped = partial(by_class, n_classes=len(model.support_counts))
        return HeldOut(
            number,
            model.classes,
            model.certificate.converged,
            partial(predict, model, held, n_jobs=n_jobs),
            partial(map_values, model, held, n_jobs, shaped),
            partial(probabilities, model, held, n_jobs) if settings.probability else None,
        )
