"""The work of `widemargin fit`: prepare a file's rows, fit them all, and score on held-out ones."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import InputError
from widemargin.estimators.tables.held_out import score_held_out
from widemargin.estimators.tables.preparing import Prepared, learn_preparation
from widemargin.estimators.tables.recipe import Fitted, Recipe, follow
from widemargin.files.rows.training import TrainingSet
from widemargin.model.outputs import Outputs
from widemargin.present.fits.record import FitRecord, HeldOut


def fit_examples(examples: TrainingSet, recipe: Recipe, score: bool = True) -> FitRecord:
    prepared, target = learn_preparation(examples, scale=recipe.scale), examples.target
    title = "Searching" if recipe.search else "Fitting"
    fitted = follow(recipe, prepared.X, target.y, title, target.labels)
    return record_of(
        examples, prepared, fitted, partial(_score, examples, recipe) if score else None
    )


def record_of(
    examples: TrainingSet,
    prepared: Prepared,
    fitted: Fitted,
    score: Callable[[], tuple[HeldOut | None, list[str]]] | None,
) -> FitRecord:
    """`score` gives the held-out results, and the warnings of the fits behind them."""
    target, held_out = examples.target, None
    notes = [*examples.notes, *(f"Warning: {warning}" for warning in fitted.warnings)]
    try:
        held_out, warnings = score() if score else (None, [])
        notes += [f"Warning, while scoring: {warning}" for warning in warnings[:1]]
    except InputError as error:
        # All the rows may allow what four fifths of them do not, such as a large ν.
        notes.append(f"Nothing was scored, because a fold could not be fitted: {error}")
    model = replace(fitted.saved.model, classes=target.classes)
    return FitRecord(
        source=examples.source,
        target=examples.target_name,
        task=target.task,
        saved=replace(fitted.saved, model=model, preparation=prepared.preparation),
        X=prepared.X,
        y=target.y,
        treatments=[*prepared.treatments, *examples.set_aside],
        held_out=held_out,
        search=fitted.search,
        notes=notes,
        target_unit=fitted.target_unit,
        parameters=fitted.parameters,
    )


def _score(examples: TrainingSet, recipe: Recipe) -> tuple[HeldOut | None, list[str]]:
    target, y, warnings = examples.target, examples.target.y, list[str]()

    def train(rows: Array) -> tuple[Outputs, Matrix]:
        X = learn_preparation(examples, rows, recipe.scale, for_new_rows=False).X
        fold = follow(recipe, X[rows], None if y is None else y[rows], "Scoring", target.labels)
        warnings.extend(fold.warnings)
        return Outputs(fold.saved.model, n_jobs=recipe.parameters.get("n_jobs")), X[~rows]

    return score_held_out(examples.values, target, train), warnings
