"""`save` and `load`: fitted estimators to and from model files."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_array, check_is_fitted

import widemargin
from widemargin.core.arrays import Matrix
from widemargin.core.errors import InputError, quoted
from widemargin.estimators.conversion import from_sklearn, sklearn_name
from widemargin.files.model_file import SavedModel, read_model, write_model
from widemargin.files.text import listed
from widemargin.model.preparation import Preparation, TableColumns

ESTIMATORS = {
    "SVC": "c_svc",
    "NuSVC": "nu_svc",
    "SVR": "epsilon_svr",
    "NuSVR": "nu_svr",
    "OneClassSVM": "one_class",
    "LinearSVC": "linear_svc",
    "LinearSVR": "linear_svr",
}


class Prepare(TransformerMixin, BaseEstimator):
    """Prepares raw columns as `widemargin fit` did. It learns nothing more.

    A data frame's columns are found by name. For a model of a table, an array holds the
    model's columns in order. For a model of LIBSVM text, column i holds feature i.
    """

    def __init__(self, preparation: Preparation) -> None:
        self.preparation = preparation

    def fit(self, X: Matrix, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> Matrix:
        columns = self.preparation.columns
        if isinstance(columns, TableColumns):
            X = _table_columns(X, columns)
        else:
            X = check_array(X, accept_sparse="csr", dtype=np.float64)
            if X.shape[1] <= columns.features[-1]:
                raise InputError(
                    f"X has {X.shape[1]} columns, but needs {columns.features[-1] + 1}: column i "
                    "is LIBSVM's feature i. Read the file with zero_based=True and n_features."
                )
            X = X[:, columns.features] if isinstance(X, np.ndarray) else columns.select(X)
        return self.preparation.scaling.apply(X)

    def __sklearn_is_fitted__(self) -> bool:
        return True


def _table_columns(X: Any, columns: TableColumns) -> Matrix:
    names = columns.feature_names
    if columns.has_header and hasattr(X, "columns"):
        if missing := [name for name in names if name not in X.columns]:
            raise InputError(f"X lacks columns that the model needs: {listed(missing)}.")
        X = X[names]
    X = check_array(X, accept_sparse="csr", dtype=np.float64)
    if X.shape[1] != len(names):
        raise InputError(f"X has {X.shape[1]} columns, but needs {len(names)}: {listed(names)}.")
    return X


def save(model: Any, path: str | Path) -> None:
    """Write a fitted estimator, or what `load` returned, to a file: whole, or not at all."""
    preparation = None
    if isinstance(model, Pipeline) and len(model) == 2 and isinstance(model[0], Prepare):
        preparation, model = model[0].preparation, model[1]
    write_model(path, to_saved(model, preparation))


def to_saved(estimator: Any, preparation: Preparation | None = None) -> SavedModel:
    estimator = from_sklearn(estimator) if sklearn_name(estimator) else estimator
    kind = type(estimator)
    if kind.__name__ not in ESTIMATORS or kind is not getattr(widemargin, kind.__name__):
        raise InputError(
            f"save takes widemargin's or sklearn.svm's {', '.join(ESTIMATORS)}, "
            f"but this is {kind.__module__}.{kind.__name__}."
        )
    check_is_fitted(estimator)
    parameters = estimator.get_params(deep=False)
    if callable(parameters.get("kernel")):
        raise InputError(
            "a model file holds no code, so it cannot hold a callable kernel. "
            'Fit with kernel="precomputed" instead.'
        )
    if isinstance(parameters.get("random_state"), np.random.RandomState):
        parameters["random_state"] = None
    names = getattr(estimator, "feature_names_in_", None)
    return SavedModel(
        estimator=kind.__name__,
        parameters=parameters,
        n_rows=estimator.shape_fit_[0],
        n_columns=estimator.n_features_in_,
        feature_names=None if names is None else names.tolist(),
        model=estimator.model_,
        preparation=preparation,
    )


def load(path: str | Path) -> Any:
    """Read a model file. No code in the file is run.

    Returns the estimator that was saved. A model from `widemargin fit` comes as a pipeline of
    its column preparation and its estimator, so that it predicts from raw columns.
    """
    saved = read_model(path)
    if ESTIMATORS.get(saved.estimator) != saved.model.formulation.name:
        raise InputError(
            f"{path} is not a valid model: its estimator is {quoted(saved.estimator)}."
        )
    try:
        estimator = getattr(widemargin, saved.estimator)(**saved.parameters)
    except TypeError as error:
        raise InputError(f"{path} needs a newer widemargin: {error}.") from error
    estimator.model_ = saved.model
    estimator.n_features_in_ = saved.n_columns
    estimator.shape_fit_ = (saved.n_rows, saved.n_columns)
    if saved.feature_names is not None:
        estimator.feature_names_in_ = np.array(saved.feature_names, dtype=object)
    if saved.preparation is None:
        return estimator
    return Pipeline([("prepare", Prepare(saved.preparation)), ("svm", estimator)])
