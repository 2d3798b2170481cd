"""A saved model's scores on a file's rows, in words and as JSON's fields."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.errors import InputError, quoted
from widemargin.files.predictions import Predictor
from widemargin.files.rows.new_rows import NewRows
from widemargin.files.rows.truth import TruthReader
from widemargin.files.text import counted, listed
from widemargin.model.preparation import TableColumns
from widemargin.model.scores import Scores, beside_baseline
from widemargin.present.fits.summary import counted_share, score_facts, score_fields


@dataclass(frozen=True)
class Evaluation:
    facts: dict[str, str]
    fields: dict[str, Any]
    notes: list[str]


def evaluate_rows(predictor: Predictor, parts: Iterable[NewRows]) -> Evaluation:
    outputs, labels, reader = predictor.outputs, predictor.labels, TruthReader(predictor.labels)
    found, assumed = [], dict[str, None]()
    for rows in parts:
        source = rows.table.source
        if rows.target is None and not outputs.is_one_class:
            rows = replace(rows, target=_spare_column(predictor, rows))
            name = quoted(rows.table.names[-1])
            assumed[f"The target is the last column, {name}. --target names another."] = None
        if outputs.regresses:
            predictions = strengths = outputs.predictions(rows.X)
        else:
            strengths = outputs.strengths(rows.X)
            predictions = outputs.predictions_given(rows.X, strengths)
        found.append((reader.read(rows), predictions, strengths))
    truth, predictions, strengths = map(np.concatenate, zip(*found, strict=True))
    notes = [*assumed, *predictor.reader.notes()]

    n, present = len(truth), ~np.isnan(truth)
    facts, fields = {"Rows": f"{n:,}"}, dict[str, Any](rows=n)
    if outputs.is_one_class:
        outliers = int(np.count_nonzero(predictions == 0))
        facts["Outliers"], fields["outlier_share"] = counted_share(outliers, n), outliers / n
        # Only labels of 1 and −1 say which rows are truly outliers.
        if reader.unknown or not present.any():
            return Evaluation(facts, fields, notes)
    if not present.any():
        raise InputError(f"No row of {source} has a target to score against.")
    if not present.all():
        notes.append(f"Left out {counted(n - int(present.sum()), 'row')} with no target.")
        facts["Rows"], fields["rows"] = f"{present.sum():,}", int(present.sum())
    if reader.unknown:
        if labels is not None and np.nanmin(truth) == len(labels):
            raise InputError(
                f"The model has none of the labels in {source}: {listed(reader.unknown)}. "
                f"It has {listed(labels)}."
            )
        notes.append(f"Labels that the model lacks count as errors: {listed(reader.unknown)}.")
    scores = _scores(truth[present], predictions[present], strengths[present], labels is None)
    return Evaluation(
        facts | score_facts(*scores, labels), fields | score_fields(*scores, labels), notes
    )


def _spare_column(predictor: Predictor, rows: NewRows) -> int:
    """A model from Python does not know its target's name, so the last column is taken."""
    table, columns = rows.table, predictor.reader.columns
    names = predictor.reader.feature_names
    if columns is None and names and table.has_header:
        last = len(table.names) - 1
        if last not in map(table.find, names):
            return last
    wanted = "column of targets"
    if isinstance(columns, TableColumns) and columns.has_header and columns.target is not None:
        wanted = f"column {quoted(columns.names[columns.target])}"
    raise InputError(f"{table.source} has no {wanted} to score against. Name one with --target.")


def _scores(
    truth: Array, predictions: Array, strengths: Array, regresses: bool
) -> tuple[Scores, Scores]:
    """The model's, and those of the best constant guess for these rows."""
    if regresses:
        return beside_baseline(truth, predictions, truth.mean())
    truth = truth.astype(np.intp)
    commonest = np.bincount(truth)[: strengths.shape[1]].argmax()
    return beside_baseline(truth, predictions, commonest, strengths)
