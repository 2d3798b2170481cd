"""`LinearSVCCV`."""

from typing import TYPE_CHECKING, Any

from widemargin.core.arrays import Matrix
from widemargin.estimators.linear import LinearSVC
from widemargin.estimators.search.base import Search
from widemargin.training.search.folds import Folds

if TYPE_CHECKING:
    from widemargin.training.search.start import Start
    from widemargin.training.search.walks import Cells


class LinearSVCCV(Search):
    """`LinearSVC` with C chosen by cross-validation. Each C starts from the last.

    `Cs`, `cv`, `scoring`, `refit` and `max_time`, and the attributes, are as in `SVCCV`. The other
    parameters, and `coef_` and `intercept_`, are those of `LinearSVC`.
    """

    _estimator = LinearSVC

    def __init__(
        self,
        *,
        Cs: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        refit: bool | str = True,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        tol: float = 1e-4,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        class_weight: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        max_time: float | None = None,
    ) -> None:
        self._store(locals())

    def _cells(self, template: Any, X: Matrix, folds: Folds) -> "tuple[Cells, Start]":
        from widemargin.training.search.linear_cells import LinearCells
        from widemargin.training.search.start import natural_start

        return LinearCells(X, folds, template._settings()), natural_start(X, folds.weight, "linear")

    @property
    def coef_(self) -> Matrix:
        return self._best.coef_

    @property
    def intercept_(self) -> Any:
        return self._best.intercept_
