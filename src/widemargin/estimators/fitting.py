"""What every estimator shares: a fit that happens whole or not at all, and `verify`."""

import sys
import warnings
from contextlib import nullcontext
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from widemargin.compute.cuda.resident import for_card, on_host
from widemargin.core.arrays import Array, Matrix
from widemargin.core.certificate import Certificate
from widemargin.core.errors import DeviceError
from widemargin.estimators.lazy import computed, is_lazy
from widemargin.training.data import check_weights
from widemargin.training.parameters import check_parameters


class Parameterised(BaseEstimator):
    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep the arguments of `__init__` as they are, as scikit-learn requires."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")


class Estimator(Parameterised):
    """A subclass checks its own input, and trains and verifies its own kind of `model_`."""

    def _check_parameters(self) -> None:
        check_parameters(vars(self))

    def _training_rows(self, X: Any) -> Matrix:
        raise NotImplementedError

    def _rows(self, X: Any) -> Matrix:
        """Rows to predict, in the form that the model takes."""
        raise NotImplementedError

    def _placed_rows(self, X: Any) -> Matrix:
        """Rows to predict, on the device. A fitted model still works where there is no GPU."""
        rows = self._rows(X)
        if self.device != "cuda":
            return rows
        try:
            return for_card(rows)
        except DeviceError as error:
            cure = "Predicting on the CPU. `set_params(device='cpu')` ends this warning."
            warnings.warn(f"{cure} {error}", stacklevel=3)
            return rows

    def _checked_y(self, y: Any, n_rows: int) -> Array | None:
        return None

    def _train(self, X: Matrix, y: Any, weight: Array, previous: Any) -> tuple[Any, str | None]:
        """The model, and why it did not converge if it did not."""
        raise NotImplementedError

    def _verify(self, X: Matrix, y: Any, weight: Array) -> Certificate:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. If this raises, or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_rows, n_columns)
            With `kernel="precomputed"`, the (n_rows, n_rows) kernel matrix. A Dask array or data
            frame is fitted where it lies, on the active client's workers.
        y : array of shape (n_rows,)
            Each row's class or target.
        sample_weight : array of shape (n_rows,), optional
            A weight of k counts as k copies of the row.

        Returns
        -------
        self

        Warns
        -----
        ConvergenceWarning
            If the fit did not converge. The message gives the cause and the cure.
        """
        self._check_parameters()
        fitted = object.__new__(type(self))
        fitted.__dict__.update(vars(self))
        if is_lazy(X):
            from widemargin.estimators.cluster.fitting import train

            with progress_of(self):
                fitted.model_, trouble = train(fitted, X, y, sample_weight)
        else:
            X, y, sample_weight = computed(X, y, sample_weight)
            rows = fitted._training_rows(X)
            targets = fitted._checked_y(y, rows.shape[0])
            weight = check_weights(sample_weight, rows.shape[0])
            previous = getattr(self, "model_", None) if self.warm_start else None
            with progress_of(self):
                fitted.model_, trouble = self._train(rows, targets, weight, previous)
        self.__dict__ = fitted.__dict__
        if self.verbose:
            print(f"{type(self).__name__}: {self.certificate_}", file=sys.stderr)
        if trouble:
            warnings.warn(trouble, ConvergenceWarning, stacklevel=2)
        return self


def progress_of(estimator: Any) -> Any:
    """A context that shows the progress of a verbose estimator."""
    if not estimator.verbose:
        return nullcontext()
    from widemargin.present.fits.progress import showing_progress

    return showing_progress(type(estimator).__name__, always=True)


def verify(model: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
    """Recompute a fitted model's certificate in float64, with none of the solver's code.

    For a kernel model, this computes every row's kernel value with every support vector.

    Parameters
    ----------
    model : estimator
        Any of widemargin's fitted estimators. For a search, its `best_estimator_` is checked.
    X : array, data frame or sparse matrix of shape (n_rows, n_columns)
        The rows that it was fitted on, in the same order.
    y : array of shape (n_rows,), optional
        Their classes or targets. `OneClassSVM` needs none.
    sample_weight : array of shape (n_rows,), optional
        Their weights, if the fit had any.

    Returns
    -------
    Certificate
        On other data, or for a model that was altered, it is not `converged`.

    Examples
    --------
    >>> from widemargin import SVC, verify
    >>> X, y = [[0], [1], [2], [3]], [0, 0, 1, 1]
    >>> model = SVC().fit(X, y)
    >>> verify(model, X, y).converged
    True
    >>> verify(model, X, [0, 1, 0, 1]).converged
    False
    """
    model = getattr(model, "best_estimator_", model)
    if not isinstance(model, Estimator):
        raise TypeError(_not_verifiable(model))
    if is_lazy(X):
        from widemargin.estimators.cluster.fitting import verify_on_cluster

        return verify_on_cluster(model, X, y, sample_weight)
    X, y, sample_weight = computed(X, y, sample_weight)
    rows = on_host(model._rows(X))
    weight = check_weights(sample_weight, rows.shape[0])
    return model._verify(rows, model._checked_y(y, rows.shape[0]), weight)


def _not_verifiable(model: Any) -> str:
    kind = type(model)
    if hasattr(model, "steps"):
        cure = "For a pipeline, pass model[-1] and model[:-1].transform(X)."
    elif kind.__module__.startswith("sklearn.svm"):
        cure = "This one is scikit-learn's: convert it with from_sklearn."
    else:
        cure = "The model comes first, and then its rows."
    return f"verify takes a fitted widemargin estimator, not {kind.__name__}. {cure}"
