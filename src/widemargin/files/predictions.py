"""A saved model's predictions for a file, and their CSV."""

import csv
import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from widemargin.core.errors import InputError
from widemargin.files.examples import NewRows, new_rows, read_data
from widemargin.files.libsvm import LibsvmRows
from widemargin.files.model_file import SavedModel
from widemargin.files.numerals import DecimalMark, is_number
from widemargin.files.tables import Table
from widemargin.model.linear_model import LinearModel, linear_predictions, linear_values
from widemargin.model.predict import predict
from widemargin.model.preparation import Column, IndexedColumns, TableColumns

# A spreadsheet runs a cell that starts with one of these.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def predict_file(
    saved: SavedModel, path: Path, encoding: str | None, decimal: DecimalMark | None
) -> tuple[NewRows, list[str]]:
    """The file's rows, and a prediction for each, spelt as in training."""
    model, preparation = saved.model, saved.preparation
    expect_libsvm = preparation is not None and isinstance(preparation.columns, IndexedColumns)
    data = read_data(path, encoding, decimal, expect_libsvm)
    if preparation is None:
        rows = new_rows(data, _plain_columns(saved, data))
        X = rows.X
    else:
        rows = new_rows(data, preparation.columns)
        X = preparation.scaling.apply(rows.X)
        model = replace(model, classes=np.array(preparation.labels, dtype=object))
    if isinstance(model, LinearModel):
        values = linear_values(X, model.weights, model.intercept)
        predictions = linear_predictions(values, model.classes)
    else:
        predictions = predict(model, X, break_ties=bool(saved.parameters.get("break_ties", True)))
    return rows, list(map(str, predictions.tolist()))


def _plain_columns(saved: SavedModel, data: Table | LibsvmRows) -> TableColumns | IndexedColumns:
    """For a model that was fitted in Python: its own columns, with any labels after them."""
    d = saved.n_columns
    if isinstance(data, Table):
        names = saved.feature_names or [""] * d
        used = [Column(name, place) for place, name in enumerate(names)]
        return TableColumns([*names, ""], saved.feature_names is not None, used, d)
    if np.any((data.X.indices == 0) | (data.X.indices > d)):
        raise InputError(f"{data.source} has a feature index outside the model's 1 to {d}.")
    return IndexedColumns(np.arange(1, d + 1))


def predictions_csv(predictions: Sequence[str]) -> str:
    cells = {label: _as_text(label) for label in set(predictions)}
    stream = io.StringIO()
    # Some spreadsheets also cut a line at a bare semicolon or tab, which could expose a formula.
    cuts = any(sign in label for label in cells for sign in ";\t\r")
    writer = csv.writer(
        stream, lineterminator="\n", quoting=csv.QUOTE_ALL if cuts else csv.QUOTE_MINIMAL
    )
    writer.writerow(["prediction"])
    writer.writerows([cells[label]] for label in predictions)
    return stream.getvalue()


def _as_text(label: str) -> str:
    is_harmless = label in ("+", "-") or is_number(label)
    return (
        f"'{label}" if label.lstrip(" ").startswith(_FORMULA_STARTS) and not is_harmless else label
    )
