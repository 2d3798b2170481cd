"""What every kernel estimator shares: training, input checks and the fitted attributes."""

import copy
from dataclasses import fields, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils import _safe_indexing, check_random_state
from sklearn.utils.validation import check_is_fitted

from widemargin.compute.cuda.resident import on_host
from widemargin.core.arrays import Array, Matrix
from widemargin.core.certificate import Certificate
from widemargin.core.errors import InputError
from widemargin.core.formulation import FormulationName
from widemargin.estimators.fitting import Estimator
from widemargin.estimators.inputs import checked_rows
from widemargin.estimators.lazy import by_block
from widemargin.model.kernel_model import KernelModel
from widemargin.model.plain import dense
from widemargin.model.predict import decision_values, predict
from widemargin.model.verify import verify_model
from widemargin.training.data import check_finite, without_dropped_classes
from widemargin.training.kernel.settings import Settings

_SETTINGS = {field.name for field in fields(Settings)}


class KernelEstimator(Estimator):
    """Every fitted attribute, apart from the input's shape and names, comes from `model_`."""

    _formulation: ClassVar[FormulationName]

    @cached_property
    def model_(self) -> KernelModel:
        # A fit sets the attribute, which hides this. The error is an AttributeError too.
        raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call its fit first.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def _train(self, X: Matrix, y: Any, weight: Array, previous: Any) -> tuple[Any, str | None]:
        # Prediction needs no solver, and so need not wait for Numba to load.
        from widemargin.training.kernel.fit import fit_kernel_model

        return fit_kernel_model(X, y, weight, self._settings(), previous)

    def _verify(self, X: Matrix, y: Any, weight: Array) -> Certificate:
        weight = without_dropped_classes(weight, y, getattr(self, "class_weight", None))
        return verify_model(self.model_, X, y, weight)

    def _settings(self) -> Settings:
        chosen = {name: value for name, value in vars(self).items() if name in _SETTINGS}
        if callable(self.kernel):
            chosen["kernel"] = "precomputed"
        if chosen.get("probability"):
            chosen["seed"] = check_random_state(self.random_state).randint(2**31 - 1)
        return Settings(self._formulation, **chosen)

    def _training_rows(self, X: Any) -> Matrix:
        # What the last fit left, with another kind of kernel.
        for name in ("_kernel_rows", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        if not callable(self.kernel):
            rows = checked_rows(self, X, reset=True)
            self.shape_fit_ = rows.shape
            return rows
        # A kernel function may compare anything, such as strings, so X goes to it unchecked.
        self._kernel_rows = copy.deepcopy(X)
        self.shape_fit_ = X.shape if hasattr(X, "shape") else (len(X),)
        return self._call_kernel(X)

    def _call_kernel(self, X: Any) -> Array:
        values = on_host(self.kernel(X, self._kernel_rows))
        values = np.asarray(values.toarray() if sparse.issparse(values) else values, np.float64)
        expected = X.shape[0] if hasattr(X, "shape") else len(X), self.shape_fit_[0]
        if values.shape != expected:
            raise InputError(
                f"The kernel function returned the shape {values.shape}, but {expected} is needed."
            )
        check_finite(values, "kernel(X, X_train)")
        return values

    def _rows(self, X: Any) -> Matrix:
        if not hasattr(self, "model_"):
            check_is_fitted(self)
        if self.model_.first_index is not None:
            # A model from a LIBSVM file takes rows of any width.
            return checked_rows(copy.copy(self), X, reset=True)
        return self._call_kernel(X) if callable(self.kernel) else checked_rows(self, X, reset=False)

    def _values(self, X: Any) -> Array:
        rows = self._placed_rows(X)
        return decision_values(self.model_, rows, self.n_jobs)

    @by_block
    def predict(self, X: Any) -> Array:
        """Predict each row of X.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_rows, n_columns)
            With `kernel="precomputed"`, the kernel values with the training rows.

        Returns
        -------
        array of shape (n_rows,)
            Classes, regression values, or for one class +1 (inlier) and −1 (outlier). Dask input
            gives a Dask array.
        """
        rows = self._placed_rows(X)
        return predict(self.model_, rows, getattr(self, "break_ties", True), self.n_jobs)

    @property
    def certificate_(self) -> Certificate:
        return self.model_.certificate

    @property
    def fit_status_(self) -> int:
        return int(not self.model_.certificate.converged)

    @property
    def n_iter_(self) -> Any:
        steps = self.model_.steps
        return steps if self.model_.formulation.classifies else int(steps[0])

    @property
    def support_(self) -> Array:
        return self.model_.support.astype(np.int32)

    @property
    def n_support_(self) -> Array:
        return self.model_.support_counts.astype(np.int32)

    @property
    def support_vectors_(self) -> Matrix:
        if callable(self.kernel):
            return _safe_indexing(self._kernel_rows, self.model_.support)
        if self.model_.kernel.name == "precomputed":
            return np.empty((0, 0))
        # An edit in place would reach neither the certificate nor what prediction has cached.
        vectors = self.model_.vectors
        return (
            vectors.copy() if sparse.issparse(vectors) else np.broadcast_to(vectors, vectors.shape)
        )

    def _signed(self, values: Matrix) -> Matrix:
        """With over two classes, scikit-learn's functions are positive for a pair's first class."""
        return -values if len(self.model_.support_counts) > 2 else values.copy()

    @property
    def dual_coef_(self) -> Matrix:
        coef, vectors = self._signed(self.model_.coef.T), self.model_.vectors
        return type(vectors)(coef) if sparse.issparse(vectors) else coef

    @dual_coef_.setter
    def dual_coef_(self, coef: Matrix) -> None:
        self._edit(coef=self._signed(np.array(dense(coef), np.float64).T))

    @property
    def intercept_(self) -> Array:
        return self._signed(self.model_.intercept)

    @intercept_.setter
    def intercept_(self, intercept: Any) -> None:
        self._edit(intercept=self._signed(np.array(intercept, np.float64).reshape(-1)))

    def _edit(self, **changes: Any) -> None:
        """A model that was edited by hand predicts accordingly, and has no certificate."""
        for name, value in changes.items():
            if value.shape != getattr(self.model_, name).shape:
                raise InputError(f"The new {name} does not have the fitted one's shape.")
        model = replace(self.model_, certificate=Certificate(False, np.nan, np.nan), **changes)
        if "coef" in changes and model.weights is not None:
            model = replace(model, weights=model.coefficient_matrix() @ model.vectors)
        self.model_ = model

    @property
    def coef_(self) -> Matrix:
        if self.model_.weights is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._signed(self.model_.weights)
