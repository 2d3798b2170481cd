"""What the three searches share: scikit-learn's side of `run_search`, and the final fit."""

import sys
import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from widemargin.compute.cuda.resident import on_host
from widemargin.core.arrays import Array, Matrix
from widemargin.core.certificate import Certificate
from widemargin.core.errors import InputError
from widemargin.estimators.fitting import Estimator, Parameterised, progress_of
from widemargin.estimators.lazy import computed, is_lazy
from widemargin.training.data import check_weights
from widemargin.training.parameters import check_parameters
from widemargin.training.search.folds import Fold, Folds

_OWN_PARAMETERS = {"Cs", "gammas", "cv", "scoring", "refit"}


def _best_has(name: str) -> Callable[["Search"], bool]:
    def check(search: "Search") -> bool:
        if not search.refit:
            raise AttributeError(f"{name} is not available when refit=False")
        return hasattr(getattr(search, "best_estimator_", None) or search._template(), name)

    return check


class Search(Parameterised):
    """Every parameter that is not the search's own goes to its `_estimator`."""

    _estimator: ClassVar[type[Estimator]]
    best_estimator_: Any

    def _template(self, y: Any = None, weight: Any = None) -> Any:
        """An unfitted estimator. Given the targets, its parameters may follow their scale."""
        names = set(self._get_param_names()) - _OWN_PARAMETERS
        return self._estimator(**{name: getattr(self, name) for name in names})

    def _check_parameters(self) -> None:
        check_parameters(vars(self._template()) | {"refit": self.refit})

    def __sklearn_tags__(self) -> Any:
        return get_tags(self._template())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score the cells, and fit the best on all rows. If this raises, nothing is changed.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_rows, n_columns)
            A Dask array or data frame is gathered, and each gamma goes to one worker.
        y : array of shape (n_rows,)
            Each row's class or target.
        sample_weight : array of shape (n_rows,), optional
            A weight of k counts as k copies of the row, in the scores too.
        groups : array of shape (n_rows,), optional
            For a splitter that keeps groups together, such as `GroupKFold`.

        Returns
        -------
        self
        """
        # Prediction needs no solver, and so need not wait for Numba to load.
        from widemargin.estimators.search.results import results_of
        from widemargin.estimators.search.scoring import score_of
        from widemargin.training.search.run import run_search

        self._check_parameters()
        checker, arguments, elsewhere = self._template(), (X, y, sample_weight), self._elsewhere(X)
        X, y, sample_weight, groups = computed(X, y, sample_weight, groups)
        rows = checker._training_rows(X)
        targets = checker._checked_y(y, rows.shape[0])
        weight = check_weights(sample_weight, rows.shape[0])
        template = self._template(targets, weight).set_params(verbose=0)
        splits = self._splits(on_host(rows), targets, on_host(groups))
        class_weight = getattr(self, "class_weight", None)
        folds = Folds(splits, targets, weight, is_classifier(self), class_weight)
        score = score_of(template, X, folds, self.scoring, self.refit, sample_weight is not None)
        with progress_of(self), elsewhere as spread:
            axes = self.Cs, getattr(self, "gammas", None)
            found = run_search(rows, folds, template._settings(), score, *axes, spread)
            del rows
            best = found.cells[found.best]
            fitted = {
                "best_params_": best.parameters,
                "best_score_": best.mean,
                "best_index_": found.best,
                "cv_results_": results_of(found.cells),
                "n_splits_": len(splits),
            }
            if self.refit:
                started, final = time.perf_counter(), clone(template).set_params(**best.parameters)
                final.set_params(max_time=found.best_settings.max_time).fit(*arguments)
                final.set_params(max_time=self.max_time, verbose=self.verbose)
                fitted |= {"best_estimator_": final, "refit_time_": time.perf_counter() - started}
        fitted |= {name: value for name, value in vars(checker).items() if name.endswith("_in_")}
        self.__dict__ = {k: v for k, v in vars(self).items() if not k.endswith("_")} | fitted
        if self.verbose:
            chosen = ", ".join(f"{name} {value:g}" for name, value in best.parameters.items())
            summary = f"{chosen} scored {best.mean:.4g}, the best of {len(found.cells)} cells"
            print(f"{type(self).__name__}: {summary}", file=sys.stderr)
        for trouble in found.troubles:
            warnings.warn(trouble, ConvergenceWarning, stacklevel=2)
        return self

    def _elsewhere(self, X: Any) -> Any:
        """A context that gives the `Spread` for Dask input, and otherwise None."""
        if not is_lazy(X):
            return nullcontext()
        from widemargin.estimators.cluster.fitting import spread_search

        return spread_search(self._template(), X)

    def _splits(self, X: Matrix, y: Array, groups: Any) -> list[Fold]:
        cv = 5 if self.cv is None else self.cv
        if isinstance(cv, Integral):
            if groups is not None:
                raise InputError(f"cv={cv} would split groups. Use cv=GroupKFold({cv}) instead.")
            # Stratified folds each need a row of the largest class, and R² needs two rows.
            most = np.unique(y, return_counts=True)[1].max() if is_classifier(self) else len(y) // 2
            cv = min(int(cv), max(most, 2))
        splitter, numbers = check_cv(cv, y, classifier=is_classifier(self)), np.arange(len(y))
        with warnings.catch_warnings():
            # A class that is smaller than the number of folds is simply not in every score.
            warnings.filterwarnings("ignore", "The least populated class", UserWarning)
            splits = list(splitter.split(X, y, groups))
        try:
            return [Fold(numbers[train], numbers[test]) for train, test in splits]
        except IndexError as error:
            raise InputError(f"cv's folds must be row numbers of X: {error}.") from None

    @property
    def _best(self) -> Any:
        check_is_fitted(self, "best_params_")
        if not hasattr(self, "best_estimator_"):
            raise AttributeError("There is no final model when refit=False")
        return self.best_estimator_

    @available_if(_best_has("predict"))
    def predict(self, X: Any) -> Array:
        """The `predict` of `best_estimator_`."""
        return self._best.predict(X)

    @available_if(_best_has("decision_function"))
    def decision_function(self, X: Any) -> Array:
        """The `decision_function` of `best_estimator_`."""
        return self._best.decision_function(X)

    @available_if(_best_has("predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        """The `predict_proba` of `best_estimator_`."""
        return self._best.predict_proba(X)

    @available_if(_best_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Array:
        """The `predict_log_proba` of `best_estimator_`."""
        return self._best.predict_log_proba(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The final model's score on these rows, by `scoring`. They are as for `fit`."""
        if self.scoring is not None:
            # A scorer may ask anything of the rows.
            X, y, sample_weight = computed(X, y, sample_weight)
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        found = self.scorer_(self._best, X, y, **options)
        return float(found[self.refit] if isinstance(found, dict) else found)

    @property
    def scorer_(self) -> Any:
        check_is_fitted(self, "best_params_")
        return check_scoring(self._template(), self.scoring)

    @property
    def classes_(self) -> Array:
        return self._best.classes_

    @property
    def certificate_(self) -> Certificate:
        return self._best.certificate_
