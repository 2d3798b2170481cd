"""`LinearSVCCV`."""

from typing import Any

from widemargin.core.arrays import Matrix
from widemargin.core.docstrings import borrowing
from widemargin.estimators.linear import LinearSVC
from widemargin.estimators.search.base import Search
from widemargin.estimators.search.kernel import SVCCV


@borrowing(LinearSVC, SVCCV)
class LinearSVCCV(Search):
    """`LinearSVC` with C chosen by cross-validation. Each C starts from the last.

    Parameters
    ----------
    Cs, cv, scoring, refit
        As for `SVCCV`.
    penalty, loss, tol, multi_class, fit_intercept, intercept_scaling, class_weight, verbose
        As for `LinearSVC`.
    n_jobs, device
        As for `LinearSVC`.
    max_time
        As for `SVCCV`.

    Attributes
    ----------
    coef_, intercept_
        As for `LinearSVC`.
    best_params_, best_score_, best_estimator_, best_index_, cv_results_, n_splits_, refit_time_
        As for `SVCCV`.
    scorer_, certificate_, classes_, n_features_in_, feature_names_in_
        As for `SVCCV`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import LinearSVCCV
    >>> X, y = load_iris(return_X_y=True)
    >>> LinearSVCCV(Cs=[0.001, 1]).fit(X, y).best_params_
    {'C': 1.0}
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

    @property
    def coef_(self) -> Matrix:
        return self._best.coef_

    @property
    def intercept_(self) -> Any:
        return self._best.intercept_
