"""The record of a fit with any estimator, built by hand, so that tests can choose every part."""

from dataclasses import replace

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor

from widemargin.estimators.storage import to_saved
from widemargin.model.pairs import pairs_of_class, sides_of_class
from widemargin.model.preparation import Column, IndexedColumns, Preparation, Scaling, TableColumns
from widemargin.model.scores import classification_scores, regression_scores
from widemargin.present.fits.record import FitRecord, HeldOut, Treatment


def table_of(cells):
    """From each column's cells by name: the preparation, and the prepared rows."""
    used, values = [], []
    for place, (name, own) in enumerate(cells.items()):
        if np.asarray(own).dtype.kind in "OU":
            categories, codes = np.unique(own, return_inverse=True)
            used.append(Column(name, place, "category", categories=categories.tolist()))
            values.append(codes)
        else:
            used.append(Column(name, place, fill=float(np.nanmedian(own))))
            values.append(own)
    columns = TableColumns(list(cells), True, used, None)
    X = columns.encode(np.column_stack(values).astype(float))
    X = X if isinstance(X, np.ndarray) else X.toarray()
    is_number = np.repeat([column.kind == "number" for column in used], np.diff(columns.bounds))
    scaling = Scaling(X.mean(axis=0) * is_number, 1 / np.where(is_number, X.std(axis=0), 1))
    return Preparation(columns, scaling), scaling.apply(X)


def record_of(estimator, data, y=None, held_out=True):
    """`data` is cells by column name, or a matrix that stands for LIBSVM text."""
    if isinstance(data, dict):
        preparation, X = table_of(data)
        names = list(data)
    else:
        X, d = data, data.shape[1]
        preparation = Preparation(
            IndexedColumns(np.arange(d) + 1), Scaling(np.zeros(d), np.ones(d))
        )
        names = preparation.columns.feature_names
    task = "regression" if is_regressor(estimator) else "one-class"
    if is_classifier(estimator):
        task, (labels, y) = "classification", np.unique(y, return_inverse=True)
        preparation = replace(preparation, labels=[*map(str, labels.tolist())])
    return FitRecord(
        source="data.csv",
        target=None if y is None else "target",
        task=task,
        saved=to_saved(clone(estimator).fit(X, y), preparation),
        X=X,
        y=y,
        treatments=[Treatment("standardised", names)],
        held_out=_held_out(estimator, X, y, task) if held_out else None,
        search=None,
        notes=[],
    )


def _held_out(estimator, X, y, task):
    held = np.random.default_rng(0).random(X.shape[0]) < 0.25
    rows, model = np.flatnonzero(held), clone(estimator).fit(X[~held], y if y is None else y[~held])
    predictions = model.predict(X[rows])
    if task == "one-class":
        return HeldOut(rows, 1, predictions, model.decision_function(X[rows]), None, None)
    if task == "regression":
        guesses = np.full(len(rows), y[~held].mean())
        scores = [regression_scores(y[rows], each) for each in (predictions, guesses)]
        return HeldOut(rows, 1, predictions, None, *scores)
    f = model.decision_function(X[rows])
    strengths = np.column_stack([-f, f]) if f.ndim == 1 else f
    guesses = np.full(len(rows), np.bincount(y[~held]).argmax())
    scores = classification_scores(y[rows], predictions, strengths)
    baseline = classification_scores(y[rows], guesses, 0 * strengths)
    k = strengths.shape[1]
    if k > 2 and hasattr(model, "decision_function_shape"):
        f = -model.set_params(decision_function_shape="ovo").decision_function(X[rows])
        strengths = (f[:, pairs_of_class(k)] * sides_of_class(k)).min(axis=2)
    return HeldOut(rows, 1, predictions, strengths[np.arange(len(rows)), y[rows]], scores, baseline)
