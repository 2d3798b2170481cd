"""Which estimator `widemargin fit` trains, and training it on prepared rows.

The estimators themselves are left out, as importing scikit-learn takes longer than most fits.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import widemargin
from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import InputError
from widemargin.estimators.lazy import computed, is_lazy
from widemargin.estimators.tables.held_out import held_out_folds
from widemargin.files.model_file import FORMULATIONS, SavedModel
from widemargin.model.linear_model import LinearModel
from widemargin.present.fits.option_words import FIT
from widemargin.present.fits.progress import showing_progress
from widemargin.present.fits.record import Search
from widemargin.training.data import check_finite
from widemargin.training.kernel.settings import Settings
from widemargin.training.linear.settings import LinearSettings, linear_form
from widemargin.training.parameters import check_parameters
from widemargin.training.search.folds import Fold, Folds
from widemargin.training.search.scores import PlainScore

# Close cells of a search are told apart by fewer rows than this only with all five folds.
SEARCH_ONE_FOLD_ROWS = 20_000

_LIMITS = {"tol", "max_time", "n_jobs", "device"}
_KERNEL = _LIMITS | {"kernel", "gamma", "degree", "coef0"}
_CLASSES = {"class_weight", "probability", "random_state"}
# The arguments of each estimator that a recipe may give.
PARAMETERS = {
    "SVC": _KERNEL | _CLASSES | {"C"},
    "NuSVC": _KERNEL | _CLASSES | {"nu"},
    "SVR": _KERNEL | {"C", "epsilon"},
    "NuSVR": _KERNEL | {"C", "nu"},
    "OneClassSVM": _KERNEL | {"nu"},
    "LinearSVC": _LIMITS | {"C", "loss", "penalty", "multi_class", "class_weight"},
    "LinearSVR": _LIMITS | {"C", "loss", "epsilon"},
}
# Each linear estimator's losses, and its default.
_LOSSES = {
    "LinearSVC": (("hinge", "squared_hinge"), "squared_hinge"),
    "LinearSVR": (("epsilon_insensitive", "squared_epsilon_insensitive"), "epsilon_insensitive"),
}


@dataclass(frozen=True)
class Recipe:
    # The estimator's class name, and its arguments. They apply to the scaled columns and target.
    estimator: str
    parameters: dict[str, Any]
    scale: bool = True
    search: bool = False

    def settings(self) -> Settings | LinearSettings:
        """Those that the estimator would train with."""
        check_parameters(given := dict(self.parameters))
        if self.estimator in _LOSSES:
            losses, usual = _LOSSES[self.estimator]
            defaults = {"loss": usual, "fit_intercept": True, "intercept_scaling": None}
            rest = {name: given[name] for name in given.keys() & {*_LIMITS, "class_weight"}}
            return LinearSettings(linear_form(defaults | given, losses), **rest)
        if "random_state" in given:
            given["seed"] = np.random.RandomState(given.pop("random_state")).randint(2**31 - 1)
        formulation: Any = FORMULATIONS[self.estimator]
        return Settings(formulation, **given)


@dataclass(frozen=True, eq=False)
class Fitted:
    # A regressor predicts in the target's own units.
    saved: SavedModel
    # Its arguments as they would be typed, and what the target was divided by to go with them.
    parameters: dict[str, Any]
    target_unit: float
    search: Search | None
    warnings: list[str]


def follow(
    recipe: Recipe, X: Matrix, y: Array | None, title: str, labels: list[str] | None = None
) -> Fitted:
    """A classifier's `y` holds places in `labels`. X and y may be Dask arrays."""
    centre, unit = 0.0, 1.0
    if y is not None and recipe.scale and recipe.estimator.endswith("SVR"):
        centre = float(y.mean())
        # In Dask 2025.5, `std` is NaN if a chunk is empty.
        unit = float(((y - centre) ** 2).mean()) ** 0.5 or 1.0
        y = (y - centre) / unit
    with (
        FIT.rewording(labels),
        showing_progress(title),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        model, shape, search = (_train_lazily if is_lazy(X) else _train)(recipe, X, y)
    own = PARAMETERS[recipe.estimator] & {"C", "nu", "epsilon"}
    parameters = recipe.parameters | {n: getattr(model.formulation, n) for n in sorted(own)}
    if search and search.gammas is not None:
        parameters["gamma"] = model.kernel.gamma
    saved = SavedModel(recipe.estimator, parameters, *shape, None, model)
    saved = saved if (centre, unit) == (0, 1) else _in_own_units(saved, centre, unit)
    said = dict.fromkeys(FIT.reword(str(warning.message), labels) for warning in caught)
    return Fitted(saved, parameters, unit, search, list(said))


def _train(recipe: Recipe, X: Matrix, y: Any) -> tuple[Any, tuple[int, int], Search | None]:
    """The model, the shape of its rows, and any search's cells."""
    check_finite(X, "X")
    settings: Any = recipe.settings()
    weight, search, troubles = np.ones(X.shape[0]), None, list[str]()
    if recipe.search:
        from widemargin.training.search.run import run_search
        from widemargin.training.search.start import suited_epsilon

        splits, score, grid = _search_plan(recipe, X, y)
        if score == "r2" and not recipe.parameters.keys() & {"epsilon", "C"}:
            settings = replace(settings, epsilon=suited_epsilon(y, weight))
        folds = Folds(splits, y, weight, score != "r2", settings.class_weight)
        cells, best, settings, troubles = run_search(
            X, folds, settings, PlainScore(folds, score), **grid
        )
        search = _search([c.parameters for c in cells], [c.mean for c in cells], best, score)
    model: Any
    # Each kind's solvers take time to load.
    if isinstance(settings, LinearSettings):
        from widemargin.training.linear.fit import fit_linear_model

        model, trouble = fit_linear_model(X, y, weight, settings)
    else:
        from widemargin.training.kernel.fit import fit_kernel_model

        model, trouble = fit_kernel_model(X, y, weight, settings)
    for warning in filter(None, [trouble, *troubles]):
        warnings.warn(warning, stacklevel=1)
    return model, X.shape, search


def _train_lazily(recipe: Recipe, X: Any, y: Any) -> tuple[Any, tuple[int, int], Search | None]:
    """As `_train`, through the estimators, which know how to use a cluster."""
    if not recipe.search:
        estimator = getattr(widemargin, recipe.estimator)(**recipe.parameters).fit(X, y)
        return estimator.model_, estimator.shape_fit_, None
    splits, score, grid = _search_plan(recipe, *computed(X, y))
    given = {name: value for name, value in recipe.parameters.items() if f"{name}s" not in grid}
    found = getattr(widemargin, f"{recipe.estimator}CV")(cv=splits, scoring=score, **given, **grid)
    cells, best = found.fit(X, y).cv_results_, found.best_estimator_
    search = _search(cells["params"], cells["mean_test_score"], found.best_index_, score)
    return best.model_, best.shape_fit_, search


def _search_plan(recipe: Recipe, X: Matrix, y: Array) -> tuple[list[Fold], str, dict[str, Any]]:
    """The folds, the score's name, and each axis that the user's own value fixes."""
    given, masks = recipe.parameters, held_out_folds(X, y, SEARCH_ONE_FOLD_ROWS)
    if not masks:
        raise InputError("There are too few distinct rows to hold any out for --search.")
    score = "balanced_accuracy" if given.get("class_weight") else "accuracy"
    return (
        [Fold(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks],
        "r2" if recipe.estimator == "SVR" else score,
        {f"{name}s": [given[name]] for name in ("C", "gamma") if name in given},
    )


def _search(cells: list[dict[str, float]], scores: Any, best: int, score: str) -> Search:
    axes = {name: np.array([cell[name] for cell in cells], float) for name in cells[0]}
    name = "R²" if score == "r2" else score.replace("_", " ")
    return Search(axes["C"], axes.get("gamma"), np.asarray(scores, float), int(best), name)


def _in_own_units(saved: SavedModel, centre: float, unit: float) -> SavedModel:
    """Turn a regressor of (y − centre) / unit into the equal one of y, with C and ε to match."""
    model: Any = saved.model
    is_linear = isinstance(model, LinearModel)
    form, certificate = model.formulation, model.certificate
    # A squared loss grows with the unit as fast as the penalty does.
    cost = form.C if is_linear and form.squared else form.C * unit
    parameters = saved.parameters | {"C": cost}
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
        parameters["tol"] = parameters.get("tol", Settings.tol) * max(unit, 1.0)
    if "epsilon" in parameters:
        parameters["epsilon"] *= unit
    return replace(saved, parameters=parameters, model=replace(model, **changes))
