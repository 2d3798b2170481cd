"""The work of `widemargin fit --scheduler`. The workers read, prepare and fit the files' rows.

The preparation is learnt on the driver, from a sample that has every class and category.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from widemargin.compute.cluster.chunks import stacked
from widemargin.compute.cluster.crew import Crew
from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import InputError, quoted
from widemargin.estimators.tables.file_fit import record_of
from widemargin.estimators.tables.held_out import FOLDS
from widemargin.estimators.tables.preparing import Prepared, learn_preparation
from widemargin.estimators.tables.recipe import Fitted, Recipe, follow
from widemargin.files.reading import Reading
from widemargin.files.rows.new_rows import RowReader
from widemargin.files.rows.training import Choices, TrainingSet, training_set
from widemargin.files.rows.truth import TruthReader
from widemargin.files.tables.folder import Piece, sample_of, sample_table
from widemargin.files.text import counted
from widemargin.model.outputs import Outputs
from widemargin.model.preparation import Preparation
from widemargin.model.scores import beside_baseline
from widemargin.present.fits.record import FitRecord, HeldOut
from widemargin.training.kernel.calibration import row_hashes

# The driver learns the preparation from about this many cells.
_SAMPLE_CELLS = 5_000_000
# This many held-out rows measure an accuracy to a tenth of a point.
_MOST_HELD_OUT = 200_000
# These notes count the rows of the sample, which are not the files' own.
_ABOUT_THE_SAMPLE = ("Left out ", "These classes have only one row")


class Folder(NamedTuple):
    pieces: list[Piece]
    reading: Reading
    sample: TrainingSet
    n_rows: int


def survey(pieces: list[Piece], source: str, reading: Reading, choices: Choices) -> Folder:
    with Crew() as crew:
        found = crew.ask(sample_of, pieces, reading=reading, most_cells=_SAMPLE_CELLS)
    if not (samples := [sample for sample in found if sample]):
        raise InputError(f"{source} has no rows of data.")
    n_rows = sum(sample.n_rows for sample in samples)
    table = sample_table(samples, f"a sample of {source}", reading)
    sample = training_set(table, choices)
    notes = [note for note in sample.notes if not note.startswith(_ABOUT_THE_SAMPLE)]
    if len(table.lines) < n_rows:
        notes.append(f"The columns were judged from {len(table.lines):,} of the {n_rows:,} rows.")
    return Folder(pieces, reading, replace(sample, source=source, notes=notes), n_rows)


class _Rows(NamedTuple):
    """Prepared rows that have a target, which is a value or a class's number."""

    X: Matrix
    y: Array


class _Side(NamedTuple):
    """The held-out rows, or else the rest. Identical rows are on the same side."""

    # The final model's. It serves only to give each row a hash.
    preparation: Preparation
    held_share: float
    held_out: bool

    def has(self, prepared: Matrix) -> Array:
        return (row_hashes(prepared, 0) < self.held_share * 2**64) == self.held_out


def _read(
    piece: Piece, reading: Reading, preparation: Preparation, target: str | None, side: _Side | None
) -> _Rows:
    reader, truth = RowReader(preparation), TruthReader(preparation.labels)
    parts = [(np.empty((0, len(preparation.scaling.factor))), np.empty(0))]
    for number, table in enumerate(piece.tables(reading)):
        rows = reader.read(table, target)
        y = np.zeros(rows.X.shape[0]) if target is None else truth.read(rows)
        if truth.unknown:
            raise InputError(
                f"{piece.name} has the label {quoted(truth.unknown[0])}, which is one of too many."
            )
        kept = ~np.isnan(y)
        if side:
            kept &= side.has(RowReader(side.preparation).read(table, target).X)
        parts[number:] = [(rows.X[kept], y[kept])]
    X, y = map(stacked, zip(*parts, strict=True))
    return _Rows(X, y if preparation.labels is None else y.astype(np.intp))


def _lazy_rows(folder: Folder, preparation: Preparation, side: _Side | None = None) -> list[Any]:
    """The `_Rows` of each piece."""
    whole = partial(dask.delayed, traverse=False)
    shared = [*map(whole, (folder.reading, preparation, folder.sample.target_name, side))]
    return [dask.delayed(_read)(whole(piece), *shared) for piece in folder.pieces]


def _train(
    folder: Folder, recipe: Recipe, title: str, preparation: Preparation, side: _Side | None = None
) -> tuple[Fitted, Any]:
    """The fit, and the targets that it learnt from."""
    rows, target = _lazy_rows(folder, preparation, side), folder.sample.target
    width, kind = len(preparation.scaling.factor), float if target.classes is None else np.intp
    X = da.concatenate([da.from_delayed(r[0], (np.nan, width), float) for r in rows])
    blocks = [da.from_delayed(r[1], (np.nan,), kind) for r in rows]
    y = None if target.y is None else da.concatenate(blocks, allow_unknown_chunksizes=True)
    y = y if y is None else y.persist()
    return follow(recipe, X, y, title, target.labels), y


def _score(folder: Folder, recipe: Recipe, prepared: Prepared) -> tuple[HeldOut | None, list[str]]:
    """A second fit's score and warnings. Its preparation never sees the held-out rows either."""
    rest = _Side(prepared.preparation, min(1 / FOLDS, _MOST_HELD_OUT / folder.n_rows), False)
    if not (learnt_from := rest.has(prepared.X)).any():
        raise InputError("There are too few distinct rows.")
    own = learn_preparation(folder.sample, learnt_from, recipe.scale).preparation
    fold, seen = _train(folder, recipe, "Scoring", own, rest)
    held = _lazy_rows(folder, own, rest._replace(held_out=True))
    n_classes = len(folder.sample.target.labels or "01")
    return _scored(fold.saved.model, held, seen, n_classes), fold.warnings


def fit_folder(folder: Folder, recipe: Recipe, score: bool = True) -> FitRecord:
    sample = folder.sample
    prepared = learn_preparation(sample, scale=recipe.scale)
    title = "Searching" if recipe.search else "Fitting"
    fitted, y = _train(folder, recipe, title, prepared.preparation)
    if absent := folder.n_rows - fitted.saved.n_rows:
        note = f"Left out {counted(absent, 'row')} with no target."
        sample = replace(sample, notes=[*sample.notes, note])
    scoring = partial(_score, folder, recipe, prepared) if score else None
    record = record_of(sample, prepared, fitted, scoring)
    # The summary needs only the targets' range.
    ends = None if y is None else np.array(dask.compute(y.min(), y.max()))
    return replace(record, X=prepared.X[:0], y=ends)


def _judged(model: Any, rows: _Rows) -> tuple[Array, Array, Array] | None:
    if not len(rows.y):
        return None
    outputs = Outputs(model)
    strengths = rows.y[:, None] if outputs.regresses else outputs.strengths(rows.X)
    return rows.y, outputs.predictions(rows.X), strengths


def _scored(model: Any, held: list[Any], seen: Any, n_classes: int) -> HeldOut | None:
    """`seen` has the targets that the model learnt from."""
    shared = dask.delayed(model, traverse=False)
    found = list(filter(None, dask.compute(*(dask.delayed(_judged)(shared, h) for h in held))))
    if not found:
        return None
    truth, predictions, own = map(np.concatenate, zip(*found, strict=True))
    rows = np.arange(len(truth))
    if seen is None:
        return HeldOut(rows, 1, 2 * predictions - 1, None, None, None)
    if model.classes is None:
        errors = beside_baseline(truth, predictions, float(seen.mean()))
        return HeldOut(rows, 1, predictions, None, *errors)
    # A class with few rows may be absent from the training rows.
    predictions, strengths = model.classes[predictions], np.full((len(truth), n_classes), -np.inf)
    strengths[:, model.classes] = own
    commonest = da.bincount(seen, minlength=n_classes).compute().argmax()
    scores = beside_baseline(truth, predictions, commonest, strengths)
    return HeldOut(rows, 1, predictions, None, *scores)
