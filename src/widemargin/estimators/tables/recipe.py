"""Which estimator `widemargin fit` trains, and training it on prepared rows."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import widemargin
from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import InputError
from widemargin.estimators.lazy import computed
from widemargin.estimators.tables.held_out import held_out_folds
from widemargin.model.linear_model import LinearModel
from widemargin.present.fits.option_words import FIT
from widemargin.present.fits.progress import showing_progress
from widemargin.present.fits.record import Search

# Close cells of a search are told apart by fewer rows than this only with all five folds.
SEARCH_ONE_FOLD_ROWS = 20_000


@dataclass(frozen=True)
class Recipe:
    # The estimator's class name, and its arguments. They apply to the scaled columns and target.
    estimator: str
    parameters: dict[str, Any]
    scale: bool = True
    search: bool = False


@dataclass(frozen=True, eq=False)
class Fitted:
    # A regressor predicts in the target's own units.
    estimator: Any
    # Its arguments as they would be typed, and what the target was divided by to go with them.
    parameters: dict[str, Any]
    target_unit: float
    search: Search | None
    warnings: list[str]


def follow(
    recipe: Recipe, X: Matrix, y: Array | None, title: str, labels: list[str] | None = None
) -> Fitted:
    """A classifier's `y` holds places in `labels`."""
    centre, unit = 0.0, 1.0
    if y is not None and recipe.scale and recipe.estimator.endswith("SVR"):
        centre, unit = float(y.mean()), float(y.std()) or 1.0
        y = (y - centre) / unit
    with (
        FIT.rewording(labels),
        showing_progress(title),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        if recipe.search:
            estimator, search = _search(recipe, X, y)
        else:
            estimator, search = getattr(widemargin, recipe.estimator)(**recipe.parameters), None
            estimator.fit(X, y)
    parameters = estimator.get_params()
    if (centre, unit) != (0, 1):
        _restore_units(estimator, centre, unit)
    said = dict.fromkeys(FIT.reword(str(warning.message), labels) for warning in caught)
    return Fitted(estimator, parameters, unit, search, list(said))


def _search(recipe: Recipe, X: Matrix, y: Array | None) -> tuple[Any, Search]:
    rows, targets = computed(X, y)
    masks = held_out_folds(rows, targets, SEARCH_ONE_FOLD_ROWS)
    if not masks:
        raise InputError("There are too few distinct rows to hold any out for --search.")
    parameters = dict(recipe.parameters)
    # A value that the user gave is not searched for.
    for name in ("C", "gamma"):
        if name in parameters:
            parameters[f"{name}s"] = [parameters.pop(name)]
    balanced = parameters.get("class_weight") is not None
    score = "r2" if recipe.estimator == "SVR" else "balanced_accuracy" if balanced else "accuracy"
    folds = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]
    found = getattr(widemargin, f"{recipe.estimator}CV")(cv=folds, scoring=score, **parameters)
    cells = found.fit(X, y).cv_results_
    has_gamma = "param_gamma" in cells
    return found.best_estimator_, Search(
        Cs=np.asarray(cells["param_C"], float),
        gammas=np.asarray(cells["param_gamma"], float) if has_gamma else None,
        scores=np.asarray(cells["mean_test_score"], float),
        best=int(found.best_index_),
        score_name="R²" if score == "r2" else score.replace("_", " "),
    )


def _restore_units(estimator: Any, centre: float, unit: float) -> None:
    """Turn a regressor of (y − centre) / unit into the equal one of y, with C and ε to match."""
    model = estimator.model_
    is_linear = isinstance(model, LinearModel)
    form, certificate = model.formulation, model.certificate
    # A squared loss grows with the unit as fast as the penalty does.
    cost = form.C if is_linear and form.squared else form.C * unit
    changes = {
        "formulation": replace(form, C=cost, epsilon=form.epsilon * unit),
        "certificate": replace(certificate, kkt_violation=certificate.kkt_violation * unit),
        "intercept": model.intercept * unit + centre,
        "weights": None if model.weights is None else model.weights * unit,
    }
    if is_linear:
        changes["dual"] = model.dual * unit
    else:
        changes |= {"coef": model.coef * unit, "tol": model.tol * unit}
        estimator.tol *= max(unit, 1.0)
    estimator.model_, estimator.C = replace(model, **changes), cost
    if hasattr(estimator, "epsilon"):
        estimator.epsilon *= unit
