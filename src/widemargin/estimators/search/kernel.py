"""`SVCCV` and `SVRCV`."""

from typing import Any

from widemargin.core.docstrings import borrowing
from widemargin.estimators.classifiers import SVC
from widemargin.estimators.regressors import SVR
from widemargin.estimators.search.base import Search
from widemargin.training.search.start import USUAL_EPSILON, suited_epsilon


@borrowing(SVC)
class SVCCV(Search):
    """`SVC` with C and gamma chosen by cross-validation, in about the time of a few fits.

    It scores cells as `GridSearchCV(SVC(), {"C": Cs, "gamma": gammas})` would, but the folds, class
    pairs and values of C share their kernel values, and each C starts from the last.

    Parameters
    ----------
    Cs : list of float, optional
        The values of C. By default they are chosen from the data's scale, from coarse to fine.
    gammas : list of float, optional
        The values of gamma, by default chosen from the data's scale. "scale" and "auto" may be
        among them, and are worked out once, from all the rows.
    cv : int, splitter or list of (train, test) row numbers, default 5
        As in `GridSearchCV`. A number means folds that are not shuffled, stratified for classes.
    scoring : str, callable, list or dict, optional
        As in `GridSearchCV`. The default is accuracy, or R² for regression.
    refit : bool or str, default True
        Whether to fit the best cell on all the rows. With several scores, the one to choose by.
    kernel, degree, coef0, probability, tol
        As for `SVC`.
    cache_size : float, optional
        A cap on the whole search's kernel caches and folds, in MB. The default is a quarter of the
        process's memory.
    class_weight, verbose, random_state, n_jobs, device
        As for `SVC`.
    max_time : float, optional
        A limit in seconds on the whole search, with its final fit.

    Attributes
    ----------
    best_params_ : dict
        The best cell's "C", and its "gamma" if the kernel has one.
    best_score_ : float
        The best cell's mean over the folds. Having been chosen as the best, it is a little hopeful.
    best_estimator_ : estimator
        The best cell, fitted on all the rows. It is absent with `refit=False`.
    best_index_ : int
        The best cell's place in `cv_results_`. Of equal scores, it is the first.
    cv_results_ : dict of arrays of shape (n_cells,)
        As in `GridSearchCV`, with "converged" too. It lists only the cells that were scored.
    n_splits_ : int
        The number of folds, which is under `cv` if there are too few rows.
    refit_time_ : float
        The seconds that the final fit took.
    scorer_ : callable
        What `score` calls.
    certificate_ : Certificate
        That of `best_estimator_`.
    classes_ : array of shape (n_classes,)
        The labels, in sorted order.
    n_features_in_, feature_names_in_
        As for `SVC`.

    See Also
    --------
    plot : Draws the scores as a heat map.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import SVCCV
    >>> X, y = load_iris(return_X_y=True)
    >>> search = SVCCV(Cs=[0.1, 1], gammas=[0.001, 0.1]).fit(X, y)
    >>> search.best_params_, round(search.best_score_, 2)
    ({'C': 1.0, 'gamma': 0.1}, 0.98)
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


@borrowing(SVR, SVCCV)
class SVRCV(Search):
    """`SVR` with C and gamma chosen by cross-validation, as `SVCCV` does for classes.

    Parameters
    ----------
    Cs, gammas, cv, scoring, refit, kernel, degree, coef0
        As for `SVCCV`.
    epsilon : float, optional
        Errors up to this size cost nothing. It is not searched. The default is 0.1, but where `Cs`
        is not given it is at most a fifth of the standard deviation of y.
    tol
        As for `SVR`.
    cache_size, verbose, n_jobs, device, max_time
        As for `SVCCV`.

    Attributes
    ----------
    best_params_, best_score_, best_estimator_, best_index_, cv_results_, n_splits_, refit_time_
        As for `SVCCV`.
    scorer_, certificate_, n_features_in_, feature_names_in_
        As for `SVCCV`.

    Examples
    --------
    >>> import numpy as np
    >>> from widemargin import SVRCV
    >>> X = np.random.default_rng(0).uniform(0, 6, size=(100, 1))
    >>> SVRCV().fit(X, np.sin(X[:, 0])).best_score_ > 0.95
    True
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

    def _template(self, y: Any = None, weight: Any = None) -> Any:
        template = super()._template()
        if self.epsilon is None:
            suits_data = self.Cs is None and y is not None
            template.epsilon = suited_epsilon(y, weight) if suits_data else USUAL_EPSILON
        return template
