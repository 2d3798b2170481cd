"""What the three searches share: the folds, the choice of the best cell, and its final fit."""

import math
import sys
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from itertools import product
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from widemargin.compute.cuda.resident import on_host
from widemargin.core.arrays import Array, Matrix
from widemargin.core.certificate import Certificate
from widemargin.core.errors import InputError
from widemargin.estimators.fitting import Estimator, progress_of
from widemargin.estimators.lazy import computed, is_lazy
from widemargin.training.data import check_weights
from widemargin.training.kernel.settings import check_parameters
from widemargin.training.search.folds import Fold, Folds

if TYPE_CHECKING:
    from widemargin.training.search.start import Start
    from widemargin.training.search.walks import Cell, Cells

# Under `max_time`, this share of it is for the cells, and the rest for the final fit.
_SEARCH_SHARE = 0.8
_OWN_PARAMETERS = {"Cs", "gammas", "cv", "scoring", "refit"}


def _best_has(name: str) -> Callable[["Search"], bool]:
    def check(search: "Search") -> bool:
        if not search.refit:
            raise AttributeError(f"{name} is not available when refit=False")
        return hasattr(getattr(search, "best_estimator_", None) or search._template(), name)

    return check


class Search(BaseEstimator):
    """Every parameter that is not the search's own goes to its `_estimator`."""

    _estimator: ClassVar[type[Estimator]]
    best_estimator_: Any

    def _store(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    def _template(self) -> Any:
        names = set(self._get_param_names()) - _OWN_PARAMETERS
        return self._estimator(**{name: getattr(self, name) for name in names})

    def _check_parameters(self) -> None:
        check_parameters(vars(self._template()) | {"refit": self.refit})

    def __sklearn_tags__(self) -> Any:
        return get_tags(self._template())

    def _cells(self, template: Any, X: Matrix, folds: Folds) -> "tuple[Cells, Start]":
        raise NotImplementedError

    def _gammas(self, template: Any, X: Matrix, weight: Array) -> list[float] | None:
        return None

    def _suit(self, template: Any, y: Array, weight: Array) -> None:
        """Set the parameters that follow the data, and are not searched."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score the cells, and fit the best on all rows. If this raises, nothing is changed.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_rows, n_columns)
        y : array of shape (n_rows,)
        sample_weight : array of shape (n_rows,), optional
            A weight of k counts as k copies of the row, in the scores too.
        groups : array of shape (n_rows,), optional
            For a splitter that keeps groups together, such as `GroupKFold`.
        """
        # Prediction needs no solver, and so need not wait for Numba to load.
        from widemargin.estimators.search.results import parameters_of, results_of
        from widemargin.estimators.search.scoring import Scorer
        from widemargin.solvers.progress import Run
        from widemargin.training.search.grids import explore
        from widemargin.training.search.walks import Job, Scoreboard

        self._check_parameters()
        Cs, template = positive_numbers("Cs", self.Cs), self._template().set_params(verbose=0)
        checker, arguments, elsewhere = clone(template), (X, y, sample_weight), self._elsewhere(X)
        X, y, sample_weight, groups = computed(X, y, sample_weight, groups)
        rows = checker._training_rows(X)
        targets = checker._checked_y(y, rows.shape[0])
        weight = check_weights(sample_weight, rows.shape[0])
        self._suit(template, targets, weight)
        splits = self._splits(on_host(rows), targets, on_host(groups))
        class_weight = getattr(self, "class_weight", None)
        folds = Folds(splits, targets, weight, is_classifier(self), class_weight)
        gammas, weighted = self._gammas(template, rows, weight), sample_weight is not None
        given = indexable(on_host(X))[0]
        scorer = Scorer(template, given, folds, self.scoring, self.refit, weighted)
        cells, start = self._cells(template, rows, folds)
        with progress_of(self), elsewhere as spread:
            run = Run(cells.tol, self.max_time and _SEARCH_SHARE * self.max_time)
            board = Scoreboard(Job(cells, scorer), run, spread)
            explore(board, Cs, gammas, start)
            out_of_time, scored = run.out_of_time, _in_order(board.cells, Cs, gammas)
            best = self._choose(scored, out_of_time)
            del board, cells, rows
            chosen = parameters_of(scored[best])
            fitted: dict[str, Any] = {"best_params_": chosen, "best_index_": best}
            if self.refit:
                searched, final = run.seconds, clone(template).set_params(**chosen)
                if self.max_time:
                    left = max(self.max_time - searched, (1 - _SEARCH_SHARE) * self.max_time)
                    final.set_params(max_time=left)
                final.fit(*arguments)
                final.set_params(max_time=self.max_time, verbose=self.verbose)
                fitted |= {"best_estimator_": final, "refit_time_": run.seconds - searched}
        fitted |= {"best_score_": scored[best].mean, "cv_results_": results_of(scored)}
        fitted |= {"n_splits_": len(splits)}
        fitted |= {name: vars(checker)[name] for name in vars(checker) if name.endswith("_in_")}
        self.__dict__ = {k: v for k, v in vars(self).items() if not k.endswith("_")} | fitted
        self._report(scored, out_of_time)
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

    def _choose(self, cells: "list[Cell]", out_of_time: bool) -> int:
        if not cells:
            raise InputError(
                f"No cell was scored within max_time={self.max_time:g} s. Allow more time, "
                "or search on a sample of the rows."
            )
        means = [cell.mean for cell in cells]
        if max(means) == -math.inf:
            raise InputError(
                "No cell has a score: it is undefined on some fold, such as one that holds out "
                "only one class. Use fewer folds, or another scoring."
            )
        return means.index(max(means))

    def _report(self, cells: "list[Cell]", out_of_time: bool) -> None:
        if self.verbose:
            best = ", ".join(f"{name} {value:g}" for name, value in self.best_params_.items())
            summary = f"{best} scored {self.best_score_:.4g}, the best of {len(cells)} cells"
            print(f"{type(self).__name__}: {summary}", file=sys.stderr)
        if out_of_time:
            trouble = (
                f"The search stopped at max_time={self.max_time:g} s, after {len(cells)} cells."
            )
            warnings.warn(f"{trouble} Allow it more time.", ConvergenceWarning, stacklevel=3)
        if failed := sum(not cell.converged for cell in cells):
            warnings.warn(
                f"{failed} of {len(cells)} cells did not converge on every fold; "
                "cv_results_['converged'] marks them. Scale the columns, or lower the largest C.",
                ConvergenceWarning,
                stacklevel=3,
            )

    @property
    def _best(self) -> Any:
        check_is_fitted(self, "best_params_")
        if not hasattr(self, "best_estimator_"):
            raise AttributeError("There is no final model when refit=False")
        return self.best_estimator_

    @available_if(_best_has("predict"))
    def predict(self, X: Any) -> Array:
        """As `best_estimator_` does."""
        return self._best.predict(X)

    @available_if(_best_has("decision_function"))
    def decision_function(self, X: Any) -> Array:
        """As `best_estimator_` does."""
        return self._best.decision_function(X)

    @available_if(_best_has("predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        """As `best_estimator_` does."""
        return self._best.predict_proba(X)

    @available_if(_best_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Array:
        """As `best_estimator_` does."""
        return self._best.predict_log_proba(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The final model's score on these rows, by `scoring`."""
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


def positive_numbers(name: str, values: Any) -> list[float] | None:
    if values is None:
        return None
    listed = list(values) if np.iterable(values) else []
    if not (listed and all(isinstance(x, Real) and 0 < float(x) < math.inf for x in listed)):
        raise InputError(
            f"The {name!r} parameter must be None, or a list of positive finite numbers such as "
            f"[0.1, 1, 10]. Got {values!r}."
        )
    return [float(value) for value in listed]


def _in_order(
    cells: "dict[Any, Cell]", Cs: list[float] | None, gammas: list[float] | None
) -> "list[Cell]":
    """As `GridSearchCV` would list them. An axis that was chosen here is in rising order."""
    axes = [given or sorted({key[k] for key in cells}) for k, given in enumerate((Cs, gammas))]
    return [cells[key] for key in product(*axes) if key in cells]
