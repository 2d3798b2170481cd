import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics, svm
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from spreadsheets import ANIMALS

import widemargin
from widemargin import load, verify
from widemargin.estimators.tables import held_out
from widemargin.estimators.tables.file_fit import fit_examples
from widemargin.estimators.tables.held_out import ONE_FOLD_ROWS, held_out_folds
from widemargin.estimators.tables.recipe import PARAMETERS, Recipe, follow
from widemargin.files.model_file import write_model
from widemargin.files.rows.training import Choices, training_set
from widemargin.files.tables.frames import frame_table
from widemargin.model.scores import classification_scores


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_folds_cover_each_row_once_by_class_and_keep_copies_together(form):
    X = np.tile(np.arange(100.0), 2)[:, None]
    codes = (X[:, 0] < 10).astype(int)
    masks = np.array(held_out_folds(form(X), codes))
    assert (masks.sum(axis=0) == 1).all()
    assert np.array_equal(masks[:, :100], masks[:, 100:])
    assert (masks @ codes).tolist() == [4] * 5


def test_large_data_holds_out_one_fifth():
    X = np.arange(float(ONE_FOLD_ROWS))[:, None]
    (mask,) = held_out_folds(X, np.arange(ONE_FOLD_ROWS) % 2)
    assert mask.mean() == 0.2


def held_out_twice(frame, target, name, peer):
    """Our held-out record, and the predictions of the same steps in scikit-learn."""
    examples = training_set(frame_table(frame, "X"), Choices(target))
    record = fit_examples(examples, Recipe(name, {"gamma": 0.2, "tol": 1e-6}))
    X = frame.drop(columns=target)
    numeric = X.select_dtypes("number").columns
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numeric),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    masks = held_out_folds(examples.values, examples.target.y)
    folds = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]
    return record, cross_val_predict(make_pipeline(columns, peer), X, frame[target], cv=folds)


def test_each_fold_learns_its_own_preparation_and_target_scaling():
    frame = ANIMALS.dropna(subset="mass").copy()
    # Only the folds that train on this row may know its category, or feel its length.
    frame.loc[frame.index[0], ["island", "length"]] = "Skye", 500.0
    peer = TransformedTargetRegressor(svm.SVR(gamma=0.2, tol=1e-6), transformer=StandardScaler())
    record, expected = held_out_twice(frame, "mass", "SVR", peer)
    np.testing.assert_allclose(record.held_out.predictions, expected, rtol=1e-5)
    scores, truth = record.held_out.scores, frame["mass"]
    assert scores.rmse == pytest.approx(metrics.root_mean_squared_error(truth, expected), 1e-4)
    assert scores.mae == pytest.approx(metrics.mean_absolute_error(truth, expected), 1e-4)
    assert scores.r2 == pytest.approx(metrics.r2_score(truth, expected), 1e-4)
    assert record.held_out.baseline.rmse == pytest.approx(truth.std(), 0.01)


def test_a_class_that_a_fold_never_saw_counts_as_an_error():
    frame = ANIMALS.copy()
    frame.loc[5, "species"] = "albatross"
    peer = svm.SVC(gamma=0.2, tol=1e-6, break_ties=True)
    record, expected = held_out_twice(frame, "species", "SVC", peer)
    held = record.held_out
    assert np.array(record.preparation.labels)[held.predictions].tolist() == expected.tolist()
    assert held.scores.recall[0] == 0
    assert np.flatnonzero(np.isnan(held.margins)).tolist() == [5]
    assert np.array_equal(held.margins > 0, held.predictions == record.y)


@pytest.mark.parametrize("search", [False, True])
def test_a_held_out_rows_target_never_affects_its_prediction(search, monkeypatch):
    frame = ANIMALS.dropna(subset="mass")
    examples = training_set(frame_table(frame, "X"), Choices("mass"))
    masks = held_out_folds(examples.values, examples.target.y)[:1]
    monkeypatch.setattr(held_out, "held_out_folds", lambda *_: masks)
    recipe = Recipe("SVR", {"gamma": 0.1}, search=search)
    before = fit_examples(examples, recipe).held_out.predictions
    examples.target.y[masks[0]] *= -3
    assert np.array_equal(fit_examples(examples, recipe).held_out.predictions, before)


def test_class_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 200, p=[0.6, 0.3, 0.1])
    strengths = (np.eye(3)[truth] + rng.normal(size=(200, 3))).round()
    guesses = strengths.argmax(axis=1)
    scores = classification_scores(truth, guesses, strengths)
    assert scores.accuracy == metrics.accuracy_score(truth, guesses)
    assert scores.balanced_accuracy == pytest.approx(
        metrics.balanced_accuracy_score(truth, guesses)
    )
    assert scores.auc == pytest.approx(metrics.roc_auc_score(np.eye(3)[truth], strengths))
    assert np.array_equal(scores.confusion, metrics.confusion_matrix(truth, guesses))


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("SVR", {}),
        ("SVR", {"kernel": "linear"}),
        ("NuSVR", {}),
        ("LinearSVR", {"epsilon": 0.1}),
        ("LinearSVR", {"loss": "squared_epsilon_insensitive"}),
    ],
)
@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_a_regressor_in_the_targets_units_is_the_optimum_there(name, parameters, unit, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3))
    y = unit * (50 + X[:, 0] + np.sin(X[:, 1]) + rng.normal(size=80) / 3)
    write_model(tmp_path / "m", follow(Recipe(name, parameters), X, y, "").saved)
    estimator = load(tmp_path / "m")
    assert verify(estimator, X, y).converged
    refitted = type(estimator)(**estimator.get_params()).fit(X, y)
    np.testing.assert_allclose(estimator.predict(X), refitted.predict(X), atol=0.03 * unit)


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_recipe_takes_the_estimators_arguments_and_has_its_settings(name):
    kind = getattr(widemargin, name)
    options = set().union(*PARAMETERS.values()) - {"random_state"}
    assert PARAMETERS[name] & options == kind().get_params().keys() & options
    changed = {"C": 3, "nu": 0.2, "epsilon": 0.3, "tol": 0.01, "n_jobs": 1, "max_time": 9}
    changed |= {"probability": True, "random_state": 0, "class_weight": "balanced", "penalty": "l1"}
    for given in ({}, {key: changed[key] for key in changed.keys() & PARAMETERS[name]}):
        assert Recipe(name, given).settings() == kind(**given)._settings()
