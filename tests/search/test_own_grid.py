"""With no grid, a search finds a cell as good as a full grid's best, from far fewer."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, make_classification, make_moons

from widemargin import SVCCV, SVRCV, LinearSVCCV

RANDOM = np.random.default_rng(0)


def checkerboard(n_rows, squares):
    X = np.random.default_rng(0).uniform(0, squares, (n_rows, 2))
    return X, np.floor(X).sum(axis=1) % 2


def test_is_as_good_as_the_full_grid():
    X, y = make_moons(300, noise=0.3, random_state=0)
    full = SVCCV(Cs=2.0 ** np.arange(-5, 16, 2), gammas=2.0 ** np.arange(-15, 4, 2)).fit(X, y)
    own = SVCCV().fit(X, y)
    assert own.best_score_ >= full.best_score_ - 0.007
    assert len(own.cv_results_["params"]) < len(full.cv_results_["params"]) / 3


def test_follows_the_scale_of_the_data():
    X = RANDOM.normal(size=(150, 3))
    y = np.sin(2 * X[:, 0]) + 0.1 * RANDOM.normal(size=150)
    plain = SVRCV(tol=1e-6).fit(X, y)
    scaled = SVRCV(epsilon=102.4, tol=1e-3).fit(X / 64 + 1e4, 1024 * y)
    assert plain.best_score_ > 0.8
    assert scaled.best_score_ == pytest.approx(plain.best_score_, abs=1e-4)
    assert scaled.best_params_["C"] == 1024 * plain.best_params_["C"]
    assert scaled.best_params_["gamma"] == 64**2 * plain.best_params_["gamma"]


def test_extends_gamma_to_a_fine_pattern():
    X, y = checkerboard(600, 7)
    search = SVCCV(cv=3).fit(X, y)
    assert search.best_score_ > 0.7
    assert search.best_params_["gamma"] >= 16 / X.var(axis=0).sum() / 1.5


@pytest.mark.parametrize("search", [SVCCV(cv=3), LinearSVCCV(cv=3)], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_the_best_cell_is_not_left_on_an_edge(search, seed):
    X, y = make_classification(150, 30, n_informative=4, flip_y=0.2, random_state=seed)
    results = search.fit(X, y).cv_results_
    for name in search.best_params_:
        values, scores = results[f"param_{name}"], results["mean_test_score"]
        inside = (values > values.min()) & (values < values.max())
        assert scores[inside].max() == search.best_score_


def test_one_axis_may_be_given():
    X, y = checkerboard(200, 3)
    by_gamma, by_C = SVCCV(Cs=[3, 30]).fit(X, y), SVCCV(gammas=["auto"]).fit(X, y)
    assert set(by_gamma.cv_results_["param_C"]) == {3, 30}
    assert len(set(by_gamma.cv_results_["param_gamma"])) >= 5
    assert set(by_C.cv_results_["param_gamma"]) == {0.5}
    assert min(by_gamma.best_score_, by_C.best_score_) > 0.8


def test_a_rare_class_is_worth_a_large_C():
    X = RANDOM.normal(size=(600, 2))
    y = np.hypot(*(X - 0.3).T) < 0.3
    search = SVCCV(scoring="balanced_accuracy").fit(X, y)
    assert search.best_score_ > 0.9


def test_the_threads_change_nothing():
    X, y = checkerboard(400, 3)
    one, all_ = SVCCV(n_jobs=1).fit(X, y).cv_results_, SVCCV().fit(X, y).cv_results_
    assert one["params"] == all_["params"]
    assert (one["mean_test_score"] == all_["mean_test_score"]).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_few_far_rows_do_not_set_gamma(form):
    X, y = make_moons(200, noise=0.1, random_state=0)
    X[:2, 0] = -999
    assert SVCCV(cv=3).fit(form(X), y).best_score_ > 0.97


def test_wide_columns_do_not_hide_the_others():
    X, y = load_breast_cancer(return_X_y=True)
    search = SVCCV(kernel="linear", cv=3).fit(X[::2], y[::2])
    assert (
        search.best_score_ >= SVCCV(kernel="linear", cv=3, Cs=[1]).fit(X[::2], y[::2]).best_score_
    )


def test_the_units_of_y_and_of_the_weights_do_not_matter():
    X = np.random.default_rng(1).normal(size=(120, 2))
    assert SVRCV(cv=3).fit(X, 1e-4 * np.sin(2 * X[:, 0])).best_score_ > 0.8
    y = X[:, 0] * X[:, 1] > 0
    light, plain = SVCCV(cv=3).fit(X, y, np.full(120, 2.0**-24)), SVCCV(cv=3).fit(X, y)
    assert light.best_score_ == plain.best_score_ > 0.8
