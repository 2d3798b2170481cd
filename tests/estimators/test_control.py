"""Stopping, resuming and watching a fit, and running several at once."""

import _thread
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from types import FunctionType

import numpy as np
import pytest
from joblib import Parallel, delayed
from problems import ESTIMATORS, rows, targets, values
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info

from widemargin import SVC, verify
from widemargin.compute import budgets
from widemargin.solvers.progress import watching
from widemargin.training.kernel import fit as kernel_fit
from widemargin.training.kernel.calibration import Calibrator

X = rows(2500)
Y = targets(SVC(), X, classes=3)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    ("limit", "message"), [({"max_time": 1e-9}, "max_time"), ({"max_iter": 50}, "max_iter=50")]
)
def test_a_stopped_fit_has_an_honest_certificate(estimator, limit, message):
    y = targets(estimator(), X)
    with pytest.warns(ConvergenceWarning, match=message):
        model = estimator(**limit).fit(X, y)
    assert (model.certificate_.converged, model.fit_status_) == (False, 1)
    assert model.tol < verify(model, X, y).kkt_violation <= model.certificate_.kkt_violation + 1e-9
    assert np.isfinite(values(model, X)).all()


def test_a_stopped_fit_has_the_intercept_of_least_loss():
    with pytest.warns(ConvergenceWarning):
        model = SVC(max_iter=300).fit(X, Y > 0)
    margins, signs = values(model, X), np.where(Y > 0, 1, -1)
    losses = [np.maximum(1 - signs * (margins + shift), 0).sum() for shift in (0, -0.01, 0.01)]
    assert losses[0] == min(losses)


def test_an_interrupted_fit_leaves_the_estimator_as_it_was():
    model = SVC().fit(X[:100, :2], Y[:100])
    before = dict(vars(model))
    with (
        watching(lambda report: report.rounds == 3 and _thread.interrupt_main()),
        pytest.raises(KeyboardInterrupt),
    ):
        model.fit(X, Y)
    assert vars(model) == before
    assert verify(model.fit(X, Y), X, Y).converged


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("change", ["parameter", "rows"])
def test_a_warm_start_reaches_the_same_optimum_in_fewer_steps(estimator, change):
    y = np.zeros(len(X)) if (y := targets(estimator(), X, classes=3)) is None else y
    name, first, second = ("C", 1.0, 1.1) if "C" in estimator().get_params() else ("nu", 0.4, 0.41)
    cold, warm = estimator(**{name: second}, gamma=0.2), estimator(gamma=0.2, warm_start=True)
    count = 2450 if change == "rows" else 2500
    warm.set_params(**{name: second if change == "rows" else first}).fit(X[:count], y[:count])
    for model in (warm.set_params(**{name: second}), cold):
        model.set_params(**{key: "ovo" for key in model.get_params() if key.endswith("shape")}).fit(
            X, y
        )
    assert verify(warm, X, y).converged
    np.testing.assert_allclose(values(warm, X), values(cold, X), atol=1e-2)
    assert np.sum(warm.n_iter_) < np.sum(cold.n_iter_)


def test_a_warm_start_on_unrelated_data_is_still_right():
    model = SVC(warm_start=True).fit(X, Y)
    for data, y in ((X[:500, :2], Y[::5]), (X[:300], Y[:300] > 0)):
        assert verify(model.fit(data, y), data, y).converged


def test_verbose_reports_progress_and_the_certificate(capsys):
    SVC().fit(X, Y)
    assert capsys.readouterr() == ("", "")
    SVC(verbose=True).fit(X, Y)
    out, err = capsys.readouterr()
    assert out == ""
    assert "violation 2.0e+00, goal 1e-03" in err
    assert "converged=True" in err


@pytest.mark.parametrize("shape", [(9000, 4), (2000, 40)])
def test_the_model_is_the_same_bit_for_bit_on_any_number_of_threads(monkeypatch, shape):
    monkeypatch.setattr(budgets, "usable_cores", lambda: 5)
    data = rows(*shape)
    y = targets(SVC(), data)
    first, *others = (SVC(n_jobs=n_jobs).fit(data, y) for n_jobs in (2, 2, 1, 5))
    for other in others:
        assert (other.dual_coef_ == first.dual_coef_).all()
        assert other.intercept_ == first.intercept_


def fit_values(seed, data=X[:900], y=Y[:900] > 0):
    # Odd seeds reach the stage that uses BLAS.
    model = SVC(kernel="linear", C=1e6) if seed % 2 else SVC(C=1 + seed)
    return model.fit(data, y).decision_function(data)


def in_threads(function, seeds):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(function, seeds))


def after_a_fork(function, seeds):
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("this system cannot fork")
    with multiprocessing.get_context("fork").Pool(2) as pool:
        return pool.map_async(function, seeds).get(120)


def in_joblib(function, seeds):
    # Workers cannot import a test file, so the function goes by value.
    copy = FunctionType(function.__code__, {"SVC": SVC}, "copy", function.__defaults__)
    return Parallel(2)(delayed(copy)(seed) for seed in seeds)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("spread", [in_threads, after_a_fork, in_joblib])
def test_concurrent_fits_give_the_serial_answers(spread):
    serial, pools = [fit_values(seed) for seed in range(8)], threadpool_info()
    np.testing.assert_allclose(spread(fit_values, range(8)), serial, atol=1e-9)
    assert threadpool_info() == pools


@pytest.mark.parametrize(
    ("proved", "message"), [(True, "converged, but its probabilities"), (False, "not rechecked")]
)
def test_time_that_runs_out_in_calibration_is_reported(monkeypatch, proved, message):
    calibrate, solve = Calibrator.fit, kernel_fit.solve

    def late(self, *arguments):
        self.setup.run.stop()
        return calibrate(self, *arguments)

    def solved(*arguments):
        solution = solve(*arguments)
        return solution._replace(converged=solution.converged & proved)

    monkeypatch.setattr(Calibrator, "fit", late)
    monkeypatch.setattr(kernel_fit, "solve", solved)
    with pytest.warns(ConvergenceWarning, match=f"{message}.*max_time=100 s"):
        model = SVC(probability=True, max_time=100).fit(X, targets(SVC(), X))
    assert model.certificate_.converged == proved


def test_a_fit_keeps_nothing_of_another_kind_of_kernel():
    y = targets(SVC(), X)
    model = SVC().fit(X, y).set_params(kernel=lambda a, b: a @ b.T).fit(X[:50, :1], y[:50])
    assert not hasattr(model, "n_features_in_")
    assert not hasattr(model.set_params(kernel="rbf").fit(X[:50], y[:50]), "_kernel_rows")


def test_the_support_vectors_cannot_be_edited_behind_the_models_back():
    with pytest.raises(ValueError, match="read-only"):
        SVC().fit(X, targets(SVC(), X)).support_vectors_[0] = 0
