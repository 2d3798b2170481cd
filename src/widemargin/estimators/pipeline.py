"""A model's preparation as a step of a scikit-learn pipeline, and scalers as a preparation."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.validation import check_array, check_is_fitted

from widemargin.core.arrays import Matrix
from widemargin.core.errors import InputError
from widemargin.files.rows.new_rows import RowReader
from widemargin.model.preparation import IndexedColumns, Preparation, Scaling, TableColumns

SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)


class Prepare(TransformerMixin, BaseEstimator):
    """Prepares raw columns as they were prepared for training. It learns nothing more.

    A data frame's columns are found by name. For a model of a table, an array holds the columns
    of that table, or only those that the model uses. For a model of LIBSVM text, column i holds
    feature i. An unseen category, or a value far outside the training range, gives a warning.
    """

    def __init__(self, preparation: Preparation, feature_names: list[str] | None = None) -> None:
        self.preparation, self.feature_names = preparation, feature_names

    def fit(self, X: Matrix, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> Matrix:
        columns, width = self.preparation.columns, len(self.preparation.scaling.offset)
        reader = RowReader(self.preparation, width, self.feature_names)
        if isinstance(columns, TableColumns) or (self.feature_names and hasattr(X, "columns")):
            from widemargin.files.tables.frames import frame_table

            X = reader.read(frame_table(X.toarray() if hasattr(X, "toarray") else X, "X")).X
        else:
            X = check_array(X, accept_sparse="csr", dtype=np.float64)
            if columns is None and X.shape[1] != width:
                raise InputError(f"X has {X.shape[1]} columns, but the model needs {width}.")
            X = reader.scaled(X if columns is None else _features(X, columns))
        for warning in reader.surprises.warnings():
            warnings.warn(warning, stacklevel=2)
        return X

    def __sklearn_is_fitted__(self) -> bool:
        return True


def _features(X: Matrix, columns: IndexedColumns) -> Matrix:
    if X.shape[1] <= columns.features[-1]:
        raise InputError(
            f"X has {X.shape[1]} columns, but needs {columns.features[-1] + 1}: column i "
            "is LIBSVM's feature i. Read the file with zero_based=True and n_features."
        )
    return X[:, columns.features] if isinstance(X, np.ndarray) else columns.select(X)


def joined_steps(steps: list[Any]) -> Prepare | None:
    """One step that does the work of a pipeline's fitted steps, if they do any."""
    steps = [step for step in steps if step not in (None, "passthrough")]
    if not steps or (len(steps) == 1 and isinstance(steps[0], Prepare)):
        return next(iter(steps), None)
    first, *others = map(_scaling, steps)
    offset, factor = first.offset, first.factor
    for scaling in others:
        offset, factor = offset + scaling.offset / factor, factor * scaling.factor
    names = getattr(steps[0], "feature_names_in_", None)
    return Prepare(
        Preparation(None, Scaling(offset, factor)), None if names is None else list(names)
    )


def _scaling(step: Any) -> Scaling:
    if type(step) not in SCALERS or getattr(step, "clip", False):
        raise InputError(
            f"a model file cannot hold the step {step!r:.80}. Before the SVM, a pipeline may have "
            f"{', '.join(scaler.__name__ for scaler in SCALERS)}, without clip."
        )
    check_is_fitted(step)
    zeros = np.zeros(step.n_features_in_)
    scale = zeros + (1.0 if step.scale_ is None else step.scale_)
    if isinstance(step, MinMaxScaler):
        return Scaling(-step.min_ / scale, scale)
    centre = step.mean_ if getattr(step, "with_mean", False) else getattr(step, "center_", None)
    return Scaling(zeros if centre is None else zeros + centre, 1 / scale)
