"""`SVCCV` and `SVRCV`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.estimators.classifiers import SVC
from widemargin.estimators.regressors import SVR
from widemargin.estimators.search.base import Search, positive_numbers
from widemargin.training.data import resolve_kernel
from widemargin.training.search.folds import Folds
from widemargin.training.search.start import Start, deviation, natural_start

if TYPE_CHECKING:
    from widemargin.training.search.walks import Cells

# In standard deviations of y.
_WIDEST_TUBE = 0.2


class KernelSearch(Search):
    def _gammas(self, template: Any, X: Matrix, weight: Array) -> list[float] | None:
        settings, gammas = template._settings(), self.gammas
        if np.iterable(gammas) and not isinstance(gammas, str):
            gammas = [
                resolve_kernel(replace(settings, gamma=gamma), X, weight).gamma
                if isinstance(gamma, str) and gamma in ("scale", "auto")
                else gamma
                for gamma in gammas
            ]
        gammas = positive_numbers("gammas", gammas)
        return None if settings.kernel in ("linear", "precomputed") else gammas

    def _cells(self, template: Any, X: Matrix, folds: Folds) -> "tuple[Cells, Start]":
        from widemargin.training.kernel.fit import solver_rows
        from widemargin.training.search.kernel_cells import KernelCells

        settings, targets = template._settings(), None if folds.classifies else folds.y
        X = solver_rows(X, settings)
        start = natural_start(X, folds.weight, settings.kernel, settings.coef0, targets)
        return KernelCells(X, folds, settings), start


class SVCCV(KernelSearch):
    """`SVC` with C and gamma chosen by cross-validation, in about the time of a few fits.

    It scores cells as `GridSearchCV(SVC(), {"C": Cs, "gamma": gammas})` would, but the folds, class
    pairs and values of C share their kernel values, and each C starts from the last.

    Parameters
    ----------
    Cs, gammas : lists of positive numbers, optional
        The grid. An axis that is not given is chosen from the data's scale, from coarse to fine.
        `gammas` may hold "scale" and "auto", which are worked out once, from all the rows.
    cv : int, splitter or list of (train, test) row numbers, default 5
        As in `GridSearchCV`. A number means stratified folds that are not shuffled.
    scoring : str, callable, list or dict, optional
        As in `GridSearchCV`. The default is accuracy.
    refit : bool or str, default True
        Whether to fit the best cell on all the rows. With several scores, the one to choose by.
    max_time : float, optional
        A limit in seconds on the whole search, with its final fit.

    The other parameters are those of `SVC`. `cache_size` caps the whole search.

    Attributes
    ----------
    best_params_ : dict
    best_score_ : float
        The best cell's mean over the folds. Having been chosen as the best, it is a little hopeful.
    best_estimator_ : SVC
        Fitted on all the rows. `predict`, `classes_` and `certificate_` are its own.
    cv_results_ : dict of arrays of shape (n_cells,)
        As in `GridSearchCV`, with `converged` too.
    best_index_, n_splits_, refit_time_, scorer_, n_features_in_, feature_names_in_
        As in `GridSearchCV`.
    """

    _estimator = SVC

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        refit: bool | str = True,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: Any = None,
        verbose: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        max_time: float | None = None,
    ) -> None:
        self._store(locals())


class SVRCV(KernelSearch):
    """`SVR` with C and gamma chosen by cross-validation.

    `epsilon` is not searched. By default it is `SVR`'s 0.1, but where `Cs` is not given it is at
    most a fifth of the standard deviation of y. A number of folds means runs of consecutive rows,
    and the default score is R². The rest is as in `SVCCV`.
    """

    _estimator = SVR

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        refit: bool | str = True,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        epsilon: float | None = None,
        tol: float = 1e-3,
        cache_size: float | None = None,
        verbose: bool = False,
        n_jobs: int | None = None,
        device: str = "cpu",
        max_time: float | None = None,
    ) -> None:
        self._store(locals())

    def _template(self) -> Any:
        template = super()._template()
        return template.set_params(epsilon=SVR().epsilon) if self.epsilon is None else template

    def _suit(self, template: Any, y: Array, weight: Array) -> None:
        if self.epsilon is None and self.Cs is None:
            # A tube as wide as y would hold every row, and every cell would be a constant.
            template.epsilon = min(template.epsilon, _WIDEST_TUBE * deviation(y, weight))
