"""Data frames, lazy predictions, and what is refused."""

import os
import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from chunked import chunked, sorted_problem
from scipy import sparse

from widemargin import SVC, SVCCV, SVR, SVRCV, LinearSVC, LinearSVCCV, OneClassSVM, verify
from widemargin.compute.cluster.crew import Crew, Worker
from widemargin.core.errors import InputError
from widemargin.estimators.cluster import intake, predicting
from widemargin.training.cluster import search as cluster_search
from widemargin.training.search import kernel_cells, walks

pytestmark = pytest.mark.usefixtures("client")
at_any_size = pytest.mark.usefixtures("size")
X, y = sorted_problem(SVC(), 200, classes=3)


@pytest.fixture(params=["large", "small"])
def size(request, client, monkeypatch):
    monkeypatch.setattr(intake, "_SMALL_ENTRIES", 10**6 * (request.param == "small"))


def test_small_data_is_fitted_on_the_driver_after_one_round_trip(monkeypatch):
    trips, results = [], Crew.results
    monkeypatch.setattr(Crew, "results", lambda *given: trips.append(1) or results(*given))
    monkeypatch.setattr(intake, "_SMALL_ENTRIES", X.size)
    model = SVC().fit(chunked(X), chunked(y), chunked(1 + y))
    assert (len(trips), model.shape_fit_) == (1, X.shape)
    assert (model.dual_coef_ == SVC().fit(X, y, 1 + y).dual_coef_).all()
    monkeypatch.setattr(intake, "_SMALL_KERNEL_ROWS", len(X) - 1)
    LinearSVC().fit(chunked(X), y)
    assert len(trips) == 2
    SVC().fit(chunked(X), y)
    assert len(trips) > 10


@at_any_size
@pytest.mark.parametrize("model", [SVC(), LinearSVC()], ids=str)
def test_a_data_frame_with_text_labels_and_an_empty_partition(model):
    table = pd.DataFrame(X, columns=list("pqrs")).assign(n=np.arange(200) % 2)
    table["y"] = np.array(["low", "mid", "top"])[y]
    lazy = dd.from_pandas(table.astype({"n": "Int64"}), npartitions=4)
    lazy, table = lazy.map_partitions(lambda part: part[part.index >= 50]), table[50:]
    model.fit(lazy.drop(columns="y"), lazy["y"])
    assert model.feature_names_in_.tolist() == list("pqrsn")
    assert verify(model, table.drop(columns="y"), table["y"]).converged
    expected = model.predict(table.drop(columns="y"))
    assert (model.predict(lazy.drop(columns="y")).compute() == expected).all()
    assert model.score(lazy.drop(columns="y"), lazy["y"]) == (expected == table["y"]).mean()
    with pytest.raises(ValueError, match="same order"):
        model.predict(lazy[list("nsrqp")])


@at_any_size
def test_chunks_of_mixed_kinds_and_of_unknown_sizes():
    kinds = [lambda b: b.astype(np.float32), sparse.coo_array, np.asfortranarray, sparse.csc_matrix]
    rows = X.astype(np.float32).astype(float)
    lazy = da.from_array(rows, chunks=(50, 4))
    mixed = lazy.map_blocks(lambda b, block_id: kinds[block_id[0]](b), meta=np.empty((0, 0)))
    assert verify(SVC().fit(mixed, y.tolist()), rows, y).converged
    kept = rows[:, 0] > 0
    filtered = da.from_array(rows, chunks=(50, 3))[da.from_array(kept, chunks=50)]
    assert verify(SVC().fit(filtered, y[kept], 2.0), rows[kept], y[kept], 2.0).converged


@pytest.mark.parametrize(
    ("model", "methods"),
    [
        (SVC(probability=True), "predict decision_function predict_proba predict_log_proba"),
        (SVR(), "predict"),
        (OneClassSVM(), "predict decision_function score_samples"),
        (LinearSVC(), "predict decision_function"),
    ],
)
def test_predictions_are_lazy_and_follow_the_chunks(model, methods):
    model.fit(X, y)
    for name in methods.split():
        lazy, expected = getattr(model, name)(chunked(X, True)), getattr(model, name)(X)
        assert lazy.chunks[0] == chunked(X).chunks[0]
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(lazy.compute(), expected, atol=1e-9)


@pytest.mark.parametrize("as_sparse", [False, True])
def test_a_small_array_is_predicted_in_one_task(monkeypatch, as_sparse):
    monkeypatch.setattr(predicting, "_ONE_TASK_ENTRIES", X.size)
    model = SVC().fit(X, y)
    lazy = model.decision_function(chunked(X, as_sparse))
    assert lazy.chunks == ((200,), (3,))
    np.testing.assert_allclose(lazy.compute(), model.decision_function(X), atol=1e-9)
    assert model.predict(chunked(X)[:0]).compute().shape == (0,)


def test_a_frames_predictions_have_its_index():
    table, model = pd.DataFrame(X, index=np.arange(200) * 3), LinearSVC().fit(X, y)
    found = model.decision_function(dd.from_pandas(table, npartitions=3)).compute()
    pd.testing.assert_frame_equal(found, pd.DataFrame(model.decision_function(X), table.index))


def test_predictions_for_other_rows_or_after_a_refit_are_not_confused():
    model = SVR().fit(X, y)
    lazy = [model.predict(chunked(X)), model.predict(chunked(-X))]
    expected = [model.predict(X), model.predict(-X)]
    lazy.append(model.fit(X, -y).predict(chunked(X)))
    np.testing.assert_allclose(da.compute(*lazy), [*expected, model.predict(X)], atol=1e-9)


def test_a_search_spreads_its_gammas_over_the_workers():
    def scoring(model, X, y):
        return {"accuracy": model.score(X, y), "process": os.getpid()}

    search = SVCCV(Cs=[1, 10], gammas=[0.1, 1, 3, 10], cv=3, scoring=scoring, refit="accuracy")
    ours = search.fit(chunked(X, True), chunked(y)).cv_results_
    assert verify(search, chunked(X), y).converged
    assert len(set(ours["split0_test_process"]) - {os.getpid()}) == 2
    local = search.fit(X, y).cv_results_
    np.testing.assert_allclose(ours["mean_test_accuracy"], local["mean_test_accuracy"], atol=0.011)


def test_a_regression_search_with_weights_chooses_the_local_grid():
    target, weight = X[:, 0] + np.sin(2 * X[:, 1]), 1 + np.arange(len(X)) % 3
    ours = SVRCV(cv=3).fit(chunked(X), chunked(target), chunked(weight))
    local = SVRCV(cv=3).fit(X, target, weight)
    assert ours.cv_results_["params"] == local.cv_results_["params"]
    assert ours.best_score_ == pytest.approx(local.best_score_, abs=1e-3)
    assert verify(ours, X, target, weight).converged


def test_a_search_keeps_within_its_workers_threads_and_memory(monkeypatch):
    jobs, used, setup = [], [], kernel_cells.kernel_setup
    monkeypatch.setattr(walks.Scoreboard, "_tell", lambda board, _: jobs.append(board.job))
    SVCCV(Cs=[1], gammas=[1], refit=False).fit(X, y)
    monkeypatch.setattr(kernel_cells, "kernel_setup", lambda *a: used.append(a[2]) or setup(*a))
    cluster_search._walk(jobs[0], walks.Walk(1.0, [1.0]), Worker(6, 400 * 2**20), 2, np.inf)
    assert (used[0].n_jobs, used[0].cache_size) == (3, 100)


def spoiled(values, row, value):
    values = values.astype(float)
    values[row] = value
    return chunked(values)


@at_any_size
@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (LinearSVC(penalty="l1"), (chunked(X), y), "penalty='l1' cannot be used with Dask"),
        (LinearSVC(multi_class="crammer_singer"), (chunked(X), y), "multi_class='crammer_singer'"),
        (LinearSVCCV(), (chunked(X), y), "LinearSVCCV cannot"),
        (SVC(warm_start=True), (chunked(X), y), "warm_start=True cannot"),
        (SVC(kernel="precomputed"), (chunked(X @ X.T), y), "precomputed or callable"),
        (
            SVC(),
            (spoiled(X, 25, np.nan), y),
            "at row 21: Input X contains NaN at row 4,|^Input X contains NaN at row 25,",
        ),
        (SVR(), (chunked(X), spoiled(y, 3, np.inf)), "Input y contains infinity at row 3 "),
        (SVC(), (chunked(X), y, spoiled(y, 3, -1)), "sample_weight is negative at row 3 "),
        (SVC(), (chunked(X), y, 0), "Every sample weight is zero"),
        (SVC(), (chunked(X), chunked(y[1:])), "X has 200 rows, and y has 199"),
        (SVC(), (chunked(X), None), "requires y"),
        (SVC(), (chunked(X), y * 0), "at least two classes"),
        (SVC(), (chunked(X)[:0], y[:0]), "no rows"),
        (SVC(), (chunked(y), y), "two dimensions"),
        (SVC(), (dd.from_pandas(pd.DataFrame({"a": ["x"]})), [1]), "column 'a' holds"),
    ],
)
def test_bad_input_is_refused_by_name(model, arguments, message):
    with pytest.raises(InputError, match=message):
        model.fit(*arguments)
    assert not hasattr(model, "n_features_in_")


def test_a_bad_row_in_a_prediction_is_placed_in_its_chunk():
    model, rows = SVR().fit(X, y), spoiled(X, 25, np.nan)
    with pytest.raises(InputError, match="In chunk 4: Input X contains NaN at row 4,"):
        model.predict(rows).compute()
    with pytest.raises(InputError, match="In partition 1: Input X contains NaN at row 5,"):
        model.score(dd.from_array(rows.compute()[:40], 20), y[:40])


def test_dask_is_loaded_only_for_its_own_input_and_needs_a_client():
    script = """
import sys, widemargin
widemargin.SVC().fit([[0], [1]], [0, 1]).predict([[2]])
assert "dask" not in sys.modules
import dask.array
widemargin.SVC().fit(dask.array.eye(2), [0, 1])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "no Dask client is active" in done.stderr
