"""`save` and `load`: fitted estimators to and from model files."""

from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

import widemargin
from widemargin.core.errors import InputError, quoted
from widemargin.estimators.conversion import from_sklearn, sklearn_name
from widemargin.estimators.pipeline import Prepare, joined_steps
from widemargin.files.model_file import (
    FORMULATIONS,
    SavedModel,
    SavedSearch,
    read_model,
    write_model,
)
from widemargin.model.preparation import Preparation

SEARCHES = ("SVCCV", "SVRCV", "LinearSVCCV")
_SEARCH_ATTRIBUTES = (
    "best_params_",
    "best_score_",
    "best_index_",
    "cv_results_",
    "n_splits_",
    "refit_time_",
)


def save(model: Any, path: str | Path) -> None:
    """Write a fitted model to a file: whole, or not at all.

    The file holds only numbers and text, with a checksum. `load` and the commands `predict`,
    `evaluate` and `export` read it.

    Parameters
    ----------
    model : estimator, search or pipeline
        A fitted estimator or search of widemargin's, or an estimator of `sklearn.svm`. In a
        pipeline, it may follow `StandardScaler`, `MinMaxScaler`, `MaxAbsScaler` or `RobustScaler`
        steps. Whatever `load` returns can be saved again.
    path : str or Path
        By custom it ends in ".wm". Any file there is replaced.

    Raises
    ------
    InputError
        If the model holds code, such as a callable kernel, or the file cannot be written.
    sklearn.exceptions.NotFittedError
        If the model has not been fitted.

    Examples
    --------
    >>> from widemargin import SVC, load, save
    >>> save(SVC(C=10).fit([[0, 0], [1, 1]], ["no", "yes"]), "model.wm")
    >>> load("model.wm")
    SVC(C=10)
    """
    if isinstance(model, str | Path):
        raise InputError("save takes the model first, and then the path.")
    if not isinstance(model, Pipeline):
        write_model(path, to_saved(model))
        return
    saved = to_saved(model[-1])
    if step := joined_steps([step for _, step in model.steps[:-1]]):
        saved = replace(saved, preparation=step.preparation, feature_names=step.feature_names)
    write_model(path, saved)


def to_saved(estimator: Any, preparation: Preparation | None = None) -> SavedModel:
    estimator = from_sklearn(estimator) if sklearn_name(estimator) else estimator
    kind = type(estimator)
    if kind.__name__ in SEARCHES and kind is getattr(widemargin, kind.__name__):
        check_is_fitted(estimator)
        if not estimator.refit:
            raise InputError("a search with refit=False has no model to save.")
        best = to_saved(estimator.best_estimator_, preparation)
        return replace(best, search=_saved_search(estimator))
    if kind.__name__ not in FORMULATIONS or kind is not getattr(widemargin, kind.__name__):
        raise InputError(
            f"save takes widemargin's or sklearn.svm's {', '.join(FORMULATIONS)}, "
            f"or {', '.join(SEARCHES)}, but this is {kind.__module__}.{kind.__name__}."
        )
    check_is_fitted(estimator)
    parameters = estimator.get_params(deep=False)
    if callable(parameters.get("kernel")):
        raise InputError(
            "a model file holds no code, so it cannot hold a callable kernel. "
            'Fit with kernel="precomputed" instead.'
        )
    names = getattr(estimator, "feature_names_in_", None)
    return SavedModel(
        estimator=kind.__name__,
        parameters=_without_generator(parameters),
        n_rows=estimator.shape_fit_[0],
        n_columns=estimator.n_features_in_,
        feature_names=None if names is None else names.tolist(),
        model=estimator.model_,
        preparation=preparation,
    )


def _without_generator(parameters: dict[str, Any]) -> dict[str, Any]:
    is_generator = isinstance(parameters.get("random_state"), np.random.RandomState)
    return parameters | {"random_state": None} if is_generator else parameters


def _saved_search(search: Any) -> SavedSearch:
    """A splitter or a scoring function is code, so the number of folds or the default stands in."""
    parameters = _without_generator(search.get_params(deep=False))
    parameters |= {
        name: list(grid) for name in ("Cs", "gammas") if np.iterable(grid := parameters.get(name))
    }
    if not isinstance(search.cv, Integral | None):
        parameters["cv"] = search.n_splits_
    scoring = search.scoring
    names = list(scoring.values()) if isinstance(scoring, dict) else scoring
    if not all(
        isinstance(name, str) for name in (names if isinstance(names, list | tuple) else [names])
    ):
        parameters |= {"scoring": None, "refit": True}
    attributes = {name: getattr(search, name) for name in _SEARCH_ATTRIBUTES}
    return SavedSearch(type(search).__name__, parameters, attributes)


def load(path: str | Path) -> Any:
    """Read a model file. No code in the file is run.

    Parameters
    ----------
    path : str or Path
        A file from `save` or `widemargin fit`, or a LIBSVM model file.

    Returns
    -------
    estimator, search or sklearn.pipeline.Pipeline
        What was saved, with the same decision values. A model from `widemargin fit`, or one with
        scalers, comes as a pipeline with the steps "prepare" and "svm", so that it predicts from
        raw columns. A model from LIBSVM has no certificate, and takes rows of any width.

    Raises
    ------
    InputError
        If the file cannot be read, is damaged or inconsistent, or is of a newer format.

    Examples
    --------
    >>> from widemargin import SVC, load, save
    >>> save(SVC().fit([[0, 0], [1, 1]], ["no", "yes"]), "model.wm")
    >>> load("model.wm").predict([[0.9, 0.8]]).tolist()
    ['yes']
    """
    saved = read_model(path)
    if FORMULATIONS.get(saved.estimator) != saved.model.formulation.name:
        raise InputError(
            f"{path} is not a valid model: its estimator is {quoted(saved.estimator)}."
        )
    estimator = _built(saved, path)
    estimator.model_ = saved.model
    estimator.shape_fit_ = (saved.n_rows, saved.n_columns)
    columns: dict[str, Any] = {"n_features_in_": saved.n_columns}
    if saved.feature_names is not None and saved.preparation is None:
        columns["feature_names_in_"] = np.array(saved.feature_names, dtype=object)
    vars(estimator).update(columns)
    if search := saved.search:
        if search.estimator != f"{saved.estimator}CV" or search.estimator not in SEARCHES:
            raise InputError(
                f"{path} is not a valid model: its search is {quoted(search.estimator)}."
            )
        best, estimator = estimator, _built(search, path)
        found = {name: search.attributes.get(name) for name in _SEARCH_ATTRIBUTES}
        vars(estimator).update(columns, **found, best_estimator_=best)
    if saved.preparation is None:
        return estimator
    prepare = Prepare(saved.preparation, saved.feature_names)
    return Pipeline([("prepare", prepare), ("svm", estimator)])


def _built(saved: SavedModel | SavedSearch, path: str | Path) -> Any:
    try:
        estimator = getattr(widemargin, saved.estimator)(**saved.parameters)
        estimator._check_parameters()
        return estimator
    except TypeError as error:
        raise InputError(f"{path} needs a newer widemargin: {error}.") from error
    except (InputError, OverflowError) as error:
        raise InputError(f"{path} is not a valid model. {error}") from error
