"""Stopping, resuming, watching and storing a linear fit, and refusing bad input."""

import _thread
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from linear_problems import KINDS, labels, make
from numpy.random import default_rng
from problems import FORMS, column, rows, values
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from threadpoolctl import threadpool_info

from widemargin import LinearSVC, LinearSVR, l1_min_c, load, save, verify
from widemargin.compute import budgets
from widemargin.files.model_file import read_model
from widemargin.files.predictions import Predictor
from widemargin.files.reading import AS_FOUND
from widemargin.solvers.progress import watching

X = rows(3000, 12) + 0.5
WIDE = rows(150, 400, 0.1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("data", [X, WIDE], ids=["narrow", "wide"])
@pytest.mark.parametrize(
    ("limit", "message"), [({"max_time": 1e-9}, "max_time"), ({"max_iter": 1}, "max_iter=1 ")]
)
def test_a_stopped_fit_has_an_honest_certificate(kind, data, limit, message):
    y = labels(kind, data)
    with pytest.warns(ConvergenceWarning, match=message):
        model = make(kind, tol=1e-9, **limit).fit(data, y)
    assert not model.certificate_.converged
    assert model.n_iter_ == limit.get("max_iter", 0)
    assert model.certificate_.duality_gap == pytest.approx(verify(model, data, y).duality_gap)
    assert np.isfinite(values(model, data)).all()


@pytest.mark.parametrize("kind", KINDS)
def test_an_interrupted_fit_leaves_the_estimator_as_it_was_and_nothing_running(kind):
    y = labels(kind, X, 8)
    model = make(kind, tol=1e-9).fit(X[:100, :2], y[:100])
    before, once = dict(vars(model)), threading.Lock()
    with (
        watching(lambda report: once.acquire(blocking=False) and _thread.interrupt_main()),
        pytest.raises(KeyboardInterrupt),
    ):
        model.fit(X, y)
    assert all(value is before[name] for name, value in vars(model).items())
    for thread in threading.enumerate():
        if thread.name.startswith("widemargin_"):
            thread.join(30)
            assert not thread.is_alive()
    assert verify(model.fit(X, y), X, y).converged


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("change", ["C", "rows"])
def test_a_warm_start_reaches_the_same_optimum_in_fewer_steps(kind, change):
    y, count = labels(kind, X), 2990 if change == "rows" else 3000
    warm = make(kind, C=1.0 if change == "rows" else 0.9, tol=1e-7, warm_start=True)
    warm.fit(X[:count], y[:count]).set_params(C=1.0).fit(X, y)
    cold = make(kind, tol=1e-7).fit(X, y)
    assert verify(warm, X, y).converged
    np.testing.assert_allclose(values(warm, X), values(cold, X), atol=0.05)
    assert warm.n_iter_ < cold.n_iter_


@pytest.mark.parametrize("kind", KINDS)
def test_a_warm_start_from_the_optimum_of_a_wide_problem_takes_no_steps(kind):
    model, y = make(kind, tol=1e-9, warm_start=True), labels(kind, WIDE)
    assert model.fit(WIDE, y).n_iter_ > 0
    assert model.set_params(tol=1e-4).fit(WIDE, y).n_iter_ == 0


@pytest.mark.parametrize("kind", KINDS)
def test_a_warm_start_on_unrelated_data_is_still_right(kind):
    model = make(kind, warm_start=True).fit(X, labels(kind, X))
    for data, options in (50 * X[:300] + 1e5, {}), (X[:500], {"fit_intercept": False}), (WIDE, {}):
        y = labels(kind, data, seed=5)
        options = {"intercept_scaling": 1e4} if kind == "joint" and not options else options
        assert verify(model.set_params(**options).fit(data, y), data, y).converged


def test_verbose_reports_progress_and_the_certificate(capsys):
    y = labels("squared", X)
    LinearSVC().fit(X, y)
    assert capsys.readouterr() == ("", "")
    LinearSVC(verbose=1).fit(X, y)
    out, err = capsys.readouterr()
    assert out == ""
    assert "LinearSVC: gap " in err
    assert "converged=True" in err


@pytest.mark.parametrize("kind", ["squared", "hinge", "l1"])
@pytest.mark.parametrize("classes", [2, 4])
def test_the_model_is_the_same_bit_for_bit_on_any_number_of_threads(monkeypatch, kind, classes):
    monkeypatch.setattr(budgets, "usable_cores", lambda: 5)
    data = rows(12_000, 40)
    y = labels(kind, data, classes)
    first, *others = (make(kind, n_jobs=n_jobs).fit(data, y) for n_jobs in (1, 2, 5))
    for other in others:
        assert (other.coef_ == first.coef_).all()
        assert (other.intercept_ == first.intercept_).all()


def test_concurrent_fits_give_the_serial_answers():
    def fit(seed):
        return LinearSVC(C=1 + seed, loss="hinge").fit(X, labels("hinge", X, 2 + seed % 2)).coef_[0]

    serial, pools = [fit(seed) for seed in range(8)], threadpool_info()
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_array_equal(list(pool.map(fit, range(8))), serial)
    assert threadpool_info() == pools


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("intercept", [True, False])
def test_a_saved_model_predicts_and_verifies(tmp_path, kind, intercept):
    data, y = X[:200], labels(kind, X[:200])
    model = make(kind, fit_intercept=intercept).fit(data, y)
    save(model.sparsify() if kind == "l1" else model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert (loaded.get_params(), loaded.certificate_) == (model.get_params(), model.certificate_)
    assert (values(loaded, data) == values(model, data)).all()
    assert verify(loaded, data, y) == verify(model, data, y)
    np.savetxt(tmp_path / "rows.csv", data, delimiter=",")
    predictor = Predictor(read_model(tmp_path / "model"))
    (found,) = predictor.rows(tmp_path / "rows.csv", AS_FOUND)
    predicted = predictor.outputs.predictions(found.X)
    printed = np.array(predictor.labels, float)[predicted] if predictor.labels else predicted
    np.testing.assert_allclose(printed, model.predict(data))


def test_predicting_a_sparse_row_does_not_copy_the_weights(tmp_path):
    data = sparse.random_array(
        (40, 50_000), density=1e-3, format="csr", random_state=default_rng(0)
    )
    model, row = LinearSVC().fit(data, np.arange(40) % 8), data[:1]
    save(model, tmp_path / "model")
    for fitted in model, load(tmp_path / "model"):
        tracemalloc.start()
        assert fitted.predict(row) == [0]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < model.coef_.nbytes / 10


def test_a_model_file_with_the_wrong_shapes_is_refused(tmp_path):
    model = LinearSVC().fit(X, labels("squared", X))
    model.coef_ = model.coef_[:, 1:]
    save(model, tmp_path / "model")
    with pytest.raises(ValueError, match="a fault in its weights"):
        load(tmp_path / "model")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LinearSVC("l3"), "'penalty' parameter must be 'l1' or 'l2'"),
        (LinearSVC("l1", "hinge"), "penalty='l1' and loss='hinge'"),
        (LinearSVC(loss="epsilon_insensitive"), "'loss' parameter must be 'hinge' or"),
        (LinearSVR(loss="hinge"), "'loss' parameter must be 'epsilon_insensitive' or"),
        (LinearSVC(C=np.inf), "hard margin, use SVC"),
        (LinearSVC(C=1e300), "overflows"),
        (LinearSVC(dual="yes"), "'dual' parameter"),
        (LinearSVC(multi_class="ovo"), "'multi_class' parameter"),
        (LinearSVC(intercept_scaling=0), "'intercept_scaling' parameter"),
        (LinearSVR(fit_intercept="no"), "'fit_intercept' parameter"),
        (LinearSVR(epsilon=-1), "'epsilon' parameter"),
    ],
)
def test_a_bad_parameter_is_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(column(1, 2, 3), [0, 1, 1])
    with pytest.raises(NotFittedError):
        model.predict(column(1))


@pytest.mark.parametrize("fit", [LinearSVC().fit, LinearSVR().fit, l1_min_c])
def test_a_missing_value_is_placed(fit):
    with pytest.raises(ValueError, match="NaN at row 1, column 0"):
        fit(column(1, np.nan, 3), [0, 1, 1])


def test_l1_min_c_refuses_what_has_no_answer():
    with pytest.raises(ValueError, match="Ill-posed"):
        l1_min_c(column(1, 1, 1, 1), [0, 1, 0, 1])
    with pytest.raises(ValueError, match="'loss' parameter must be 'squared_hinge' or 'log'"):
        l1_min_c(column(1, 2), [0, 1], loss="hinge")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("weights", ["dense", "a zero", "sparse"])
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_prediction_refuses_a_gap_whatever_its_columns_weight(form, weights, value, name):
    X = np.random.default_rng(0).normal(size=(30, 3))
    model = LinearSVC().fit(X, np.arange(30) % 3)
    model.coef_[:, 1] *= weights == "dense"
    if weights == "sparse":
        model.sparsify()
    X[4, 1] = value
    with pytest.raises(ValueError, match=f"{name} at row 4, column 1"):
        model.predict(form(X))
