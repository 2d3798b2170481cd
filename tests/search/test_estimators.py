"""The searches as scikit-learn estimators: checks, bad input, limits, progress and figures."""

import signal
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from widemargin import SVCCV, SVRCV, LinearSVCCV, plot, verify
from widemargin.core.errors import InputError
from widemargin.solvers import progress
from widemargin.solvers.progress import Tally, watching

X, Y = make_moons(100, noise=0.25, random_state=0)
SMALL = {"Cs": [1, 10], "gammas": [0.5]}


@parametrize_with_checks([SVCCV(cv=3), SVRCV(cv=3), LinearSVCCV(cv=3)])
def test_estimator_checks(estimator, check):
    if "sample_weight_equivalence" in check.func.__name__:
        estimator = clone(estimator).set_params(tol=1e-9)
    check(estimator)


def test_works_in_a_pipeline_and_on_a_data_frame():
    frame = pd.DataFrame(X, columns=["a", "b"], index=np.arange(100)[::-1])
    pipeline = make_pipeline(StandardScaler(), SVCCV(**SMALL))
    assert cross_val_score(pipeline, frame, Y, cv=2).mean() > 0.8
    search = SVCCV(**SMALL, scoring="f1").fit(frame, pd.Series(Y, frame.index))
    assert search.feature_names_in_.tolist() == ["a", "b"]
    assert search.best_score_ == SVCCV(**SMALL, scoring="f1").fit(X, Y).best_score_
    assert search.certificate_.converged
    assert verify(search, frame, Y).converged


@pytest.mark.parametrize("search", [SVCCV(), LinearSVCCV()], ids=str)
def test_classes_smaller_than_the_number_of_folds(search):
    four = clone(search).fit([[-2], [-1], [1], [2]], [0, 0, 1, 1])
    assert four.n_splits_ == 2
    assert four.predict([[-2], [2]]).tolist() == [0, 1]
    rare = clone(search).fit([*X, [9, 9], [-9, 9], [-9, 8]], [*Y, 2, 3, 3])
    assert rare.classes_.tolist() == [0, 1, 2, 3]
    assert rare.best_score_ > 0.75


@pytest.mark.parametrize(
    ("search", "y", "options", "message"),
    [
        (SVCCV(cv=KFold(2)), np.sort(Y), {}, "Fold 0 .* 1 class"),
        (LinearSVCCV(), np.arange(100) == 7, {}, "Fold 4 .* 1 class.* second row"),
        (SVCCV(), Y, {"groups": np.arange(100)}, "GroupKFold"),
        (SVCCV(cv=[]), Y, {}, "no folds"),
        (SVCCV(cv=[([0, 1], [100])]), Y, {}, "row numbers"),
        (SVCCV(cv=KFold(2)), Y, {"sample_weight": np.arange(100) < 50}, "no row with weight"),
        (SVRCV(cv=LeaveOneOut()), Y, {}, "R² has no value"),
        (SVCCV(Cs=10), Y, {}, "'Cs' parameter"),
        (SVCCV(Cs=[1, np.inf]), Y, {}, "'Cs' parameter"),
        (SVCCV(gammas=[]), Y, {}, "'gammas' parameter"),
        (SVCCV(gammas="scale"), Y, {}, "'gammas' parameter"),
        (SVCCV(tol=0), Y, {}, "'tol' parameter"),
        (SVCCV(scoring=["f1", "recall"]), Y, {}, "refit must"),
        (SVCCV(refit="f1"), Y, {}, "among the scores"),
        (SVCCV(scoring="neg_log_loss"), Y, {}, "probability=True"),
        (SVCCV(scoring=lambda *_: np.nan), Y, {}, "No cell has a score"),
    ],
)
def test_clear_errors(search, y, options, message):
    with pytest.raises(InputError, match=message):
        search.fit(X, y, **options)
    assert not hasattr(search, "best_params_")


def test_max_time_keeps_the_cells_so_far(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(progress, "working_time", lambda: clock[0])

    def tick(report):
        clock[0] += isinstance(report, Tally)

    search = SVCCV(Cs=[1, 2, 4, 8, 16], gammas=[1], max_time=3)
    with watching(tick), pytest.warns(ConvergenceWarning, match="max_time=3 s, after 3 cells"):
        search.fit(X, Y)
    assert search.cv_results_["param_C"].tolist() == [1, 2, 4]
    assert search.best_estimator_.max_time == 3
    assert search.certificate_.converged


def test_ctrl_c_stops_every_thread_and_changes_nothing():
    search, seen = SVCCV(**SMALL).fit(X, Y), []

    def interrupt(report):
        seen.append(report)
        if len(seen) == 1:
            signal.raise_signal(signal.SIGINT)

    threads = threading.active_count()
    search.set_params(Cs=2.0 ** np.arange(9), gammas=2.0 ** np.arange(-20, 9))
    with watching(interrupt), pytest.raises(KeyboardInterrupt):
        search.fit(X, Y)
    assert len(seen) < 9 * 29
    assert threading.active_count() <= threads + 1
    assert len(search.cv_results_["params"]) == 2


def test_verbose_shows_progress_and_the_choice(capsys):
    search = SVCCV(**SMALL, verbose=True).fit(X, Y)
    lines = capsys.readouterr().err.splitlines()
    assert lines[0].startswith("SVCCV: 1 cells, best score")
    assert f"gamma 0.5 scored {search.best_score_:.4g}, the best of 2 cells" in lines[-1]


def test_the_cache_size_caps_the_whole_search():
    X, y = make_classification(2500, 40, random_state=0)
    search = SVCCV(Cs=[1], gammas=[0.02, 0.03], cv=2, refit=False)

    def peak(cache_size):
        tracemalloc.start()
        try:
            scores = (
                search.set_params(cache_size=cache_size).fit(X, y).cv_results_["mean_test_score"]
            )
            return tracemalloc.get_traced_memory()[1] / 2**20, scores
        finally:
            tracemalloc.stop()

    _, (least, _), (capped, scores), (whole, expected) = map(peak, (0.01, 0.01, 8, None))
    assert capped <= least + 8 < whole
    np.testing.assert_allclose(scores, expected, atol=1e-3)


def test_plot_draws_the_scores(tmp_path):
    search = SVCCV(Cs=[0.1, 1, 10], gammas=[0.1, 1]).fit(X, Y)
    ax = plot(search, path=tmp_path / "scores.png")
    drawn = ax.collections[0].get_array()
    np.testing.assert_array_equal(drawn.T.ravel(), search.cv_results_["mean_test_score"])
    assert f"accuracy: {search.best_score_:.4g}" in ax.get_title()
    linear = LinearSVCCV(Cs=[10, 0.1]).fit(X, Y)
    curve = plot(linear, path=tmp_path / "curve.svg").lines[0]
    assert curve.get_ydata().tolist() == linear.cv_results_["mean_test_score"][::-1].tolist()
    assert plot(search, X, Y, path=tmp_path / "boundary.png").get_legend()
