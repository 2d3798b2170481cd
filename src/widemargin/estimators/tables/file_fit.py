"""The work of `widemargin fit`: prepare a file's rows, fit them all, and score on held-out ones."""

from dataclasses import replace

from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import InputError
from widemargin.estimators.storage import to_saved
from widemargin.estimators.tables.held_out import score_held_out
from widemargin.estimators.tables.preparing import learn_preparation
from widemargin.estimators.tables.recipe import Recipe, follow
from widemargin.files.rows.training import TrainingSet
from widemargin.model.outputs import Outputs
from widemargin.present.fits.record import FitRecord


def fit_examples(examples: TrainingSet, recipe: Recipe, score: bool = True) -> FitRecord:
    target, y = examples.target, examples.target.y
    prepared = learn_preparation(examples, scale=recipe.scale)
    title = "Searching" if recipe.search else "Fitting"
    fitted = follow(recipe, prepared.X, y, title, target.labels)
    estimator, notes = fitted.estimator, [f"Warning: {warning}" for warning in fitted.warnings]
    estimator.model_ = replace(estimator.model_, classes=target.classes)
    fold_warnings: list[str] = []

    def train(rows: Array) -> tuple[Outputs, Matrix]:
        X = learn_preparation(examples, rows, recipe.scale).X
        fold = follow(recipe, X[rows], None if y is None else y[rows], "Scoring", target.labels)
        fold_warnings.extend(fold.warnings)
        return Outputs(fold.estimator.model_, n_jobs=recipe.parameters.get("n_jobs")), X

    held_out = None
    try:
        held_out = score_held_out(examples.values, target, train) if score else None
    except InputError as error:
        # All the rows may allow what four fifths of them do not, such as a large ν.
        notes.append(f"Nothing was scored, because a fold could not be fitted: {error}")
    notes += [f"Warning, while scoring: {warning}" for warning in fold_warnings[:1]]
    return FitRecord(
        source=examples.source,
        target=examples.target_name,
        task=target.task,
        saved=to_saved(estimator, prepared.preparation),
        X=prepared.X,
        y=y,
        treatments=[*prepared.treatments, *examples.set_aside],
        held_out=held_out,
        search=fitted.search,
        notes=[*examples.notes, *notes],
        target_unit=fitted.target_unit,
        parameters=fitted.parameters,
    )
