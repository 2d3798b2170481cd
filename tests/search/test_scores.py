"""On a given grid and folds, a search scores each cell as separate fits do."""

import numpy as np
import pytest
import sklearn.svm
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_classification, make_friedman1
from sklearn.metrics import make_scorer, recall_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    TimeSeriesSplit,
)

from widemargin import SVC, SVCCV, SVR, SVRCV, LinearSVC, LinearSVCCV
from widemargin.training.kernel import fit as kernel_fit
from widemargin.training.kernel import linear_start
from widemargin.training.search import kernel_cells, run, wide_rows

GRID = {"Cs": [100.0, 0.3, 5.0], "gammas": [0.02, 0.5]}
TIGHT = {"tol": 1e-8}
SINGLE = {SVCCV: SVC, SVRCV: SVR, LinearSVCCV: LinearSVC}


def classes(n_classes, n_rows=120, seed=0):
    options = {"n_informative": 4, "n_redundant": 0, "flip_y": 0.1, "random_state": seed}
    return make_classification(n_rows, 5, n_classes=n_classes, n_clusters_per_class=1, **options)


def separate_fits(search, estimator=None):
    own = search.get_params()
    grid = {"C": own.pop("Cs")} | ({"gamma": g} if (g := own.pop("gammas", None)) else {})
    shared = {name: own.pop(name) for name in ("cv", "scoring", "refit")}
    return GridSearchCV(estimator or SINGLE[type(search)](**own), grid, **shared)


def assert_same(search, X, y, estimator=None, atol=1e-6, **options):
    theirs = separate_fits(search, estimator).fit(X, y, **options)
    ours = search.fit(X, y, **options)
    assert set(ours.cv_results_) == {*theirs.cv_results_, "converged"}
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert ours.cv_results_["converged"].all()
    for key, expected in theirs.cv_results_.items():
        if "test_" in key and not key.startswith("rank"):
            np.testing.assert_allclose(ours.cv_results_[key], expected, atol=atol, err_msg=key)
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=atol)
    return ours, theirs


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, np.float32])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_matches_libsvm_fits(n_classes, form):
    X, y = classes(n_classes)
    X, y = form(X * (X > -0.5)), np.array(list("dbca"))[y]
    peer = sklearn.svm.SVC(break_ties=True, **TIGHT)
    ours, theirs = assert_same(SVCCV(**GRID, **TIGHT), X, y, peer)
    assert ours.best_params_ == theirs.best_params_
    assert ours.best_index_ == theirs.best_index_
    assert (ours.cv_results_["rank_test_score"] == theirs.cv_results_["rank_test_score"]).all()
    assert (ours.predict(X) == theirs.predict(X)).all()
    assert ours.score(X, y) == theirs.score(X, y)


@pytest.mark.parametrize("epsilon", [0.0, 0.5])
def test_regression_matches_libsvm_fits(epsilon):
    X, y = make_friedman1(100, 5, noise=1, random_state=0)
    peer = sklearn.svm.SVR(epsilon=epsilon, **TIGHT)
    assert_same(SVRCV(**GRID, epsilon=epsilon, **TIGHT), X, y, peer, atol=1e-4)


def bootstrap(n_rows):
    draws = np.random.default_rng(0).integers(n_rows, size=(3, n_rows))
    return [(train, np.arange(0, n_rows, 2)) for train in draws]


SPLITTERS = [
    TimeSeriesSplit(3, gap=5),
    ShuffleSplit(3, train_size=0.4, test_size=0.3, random_state=0),
    GroupKFold(3),
    bootstrap(120),
    [(np.arange(120) % 3 > 0, np.arange(120) % 3 == 0)],
]


@pytest.mark.parametrize("cv", SPLITTERS, ids=lambda cv: type(cv).__name__)
@pytest.mark.parametrize("search", [SVCCV, SVRCV, LinearSVCCV])
def test_any_splitter_with_weights(search, cv):
    X, y = classes(3)
    options = {"sample_weight": np.random.default_rng(1).integers(0, 4, len(y)) / 2}
    options |= {"groups": np.arange(len(y)) % 7} if isinstance(cv, GroupKFold) else {}
    grid = {"Cs": [0.3, 5.0]} | ({} if search is LinearSVCCV else {"gammas": [0.3]})
    grid |= {"epsilon": 0.1} if search is SVRCV else {"class_weight": "balanced"}
    assert_same(search(**grid, cv=cv, tol=1e-10), X, 1.0 * y, **options)


def test_leaves_one_out_in_several_groups(monkeypatch):
    monkeypatch.setattr(kernel_cells, "_GROUP_SLOTS", 700)
    assert_same(SVCCV(Cs=[0.5, 20], gammas=[0.3], cv=LeaveOneOut(), **TIGHT), *classes(3, 30))


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "linear", "gammas": None},
        {"kernel": "poly", "degree": 2, "coef0": 1.0},
        {"kernel": rbf_kernel, "gammas": None, "scoring": "f1_macro"},
        {"kernel": "precomputed", "gammas": None, "scoring": "f1_macro"},
        {"class_weight": {0: 3.0}},
    ],
)
def test_other_models(options):
    X, y = classes(3, 75)
    X = rbf_kernel(X) if options.get("kernel") == "precomputed" else X
    assert_same(SVCCV(**GRID | options, cv=3, **TIGHT), X, y)


def few_vectors(model, X, y):
    return model.score(X, y) + model.score(X[:9], y[:9]) - 0.01 * model.n_support_.sum()


@pytest.mark.parametrize(
    ("scoring", "refit"),
    [
        ("roc_auc", True),
        ("balanced_accuracy", False),
        (make_scorer(recall_score, pos_label=0), True),
        (few_vectors, True),
        (["average_precision", "f1"], "f1"),
    ],
)
def test_any_scoring(scoring, refit):
    X, y = classes(2)
    search = SVCCV(Cs=[0.3, 9], gammas=[0.2], cv=3, scoring=scoring, refit=refit, **TIGHT)
    ours, theirs = assert_same(search, X, y)
    assert hasattr(ours, "predict") == bool(refit)
    if refit:
        assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_are_calibrated_within_each_fold(n_classes):
    X, y = classes(n_classes)
    scores = {"scoring": ["neg_log_loss", "accuracy"], "refit": "neg_log_loss"}
    search = SVCCV(**GRID, cv=3, probability=True, random_state=0, **scores, **TIGHT)
    # Calibration uses only the rows near the margin, and which those are can be a tie.
    ours, theirs = assert_same(search, X, y, atol=1e-3)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


@pytest.mark.parametrize(
    "options",
    [{}, {"loss": "hinge"}, {"penalty": "l1"}, {"multi_class": "crammer_singer"}],
    ids=str,
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_linear_models(n_classes, options):
    search = LinearSVCCV(Cs=[0.1, 10.0], cv=3, tol=1e-10, **options)
    ours, theirs = assert_same(search, *classes(n_classes))
    np.testing.assert_allclose(ours.coef_, theirs.best_estimator_.coef_)


def held_out_values(search, X, y):
    found = []

    def record(model, X, y):
        found.append(getattr(model, "decision_function", model.predict)(X).copy())
        return 0.0

    clone(search).set_params(scoring=record, refit=False, n_jobs=1).fit(X, y)
    return np.array(found)


@pytest.mark.parametrize("cache_size", [None, 0.05])
def test_values_are_within_the_tolerance_along_a_long_path(cache_size):
    """Large enough for float32, shrinking and Newton steps, and over twenty doublings of C."""
    X, y = classes(2, 1500)
    Cs, (train, test) = 2.0 ** np.arange(-5, 16, 4), next(KFold(4).split(X))
    search = SVCCV(Cs=Cs, gammas=[0.01], cv=[(train, test)] * 2, cache_size=cache_size)
    for C, found in zip(Cs, held_out_values(search, X, y)[::2], strict=True):
        exact = SVC(C=C, gamma=0.01, tol=1e-6).fit(X[train], y[train]).decision_function(X[test])
        assert np.median(np.abs(found - exact)) < 2e-3
        assert (np.sign(found) == np.sign(exact))[np.abs(exact) > 0.01].all()


@pytest.mark.parametrize(
    "search",
    [
        SVCCV(**GRID, class_weight="balanced", **TIGHT),
        SVRCV(**GRID, **TIGHT),
        LinearSVCCV(Cs=GRID["Cs"], class_weight="balanced", **TIGHT),
    ],
    ids=lambda search: type(search).__name__,
)
def test_a_held_out_label_never_affects_its_prediction(search):
    X, y = classes(3)
    cv = list(KFold(3).split(X))
    changed = y.copy()
    # A class that no training row has, too.
    changed[cv[0][1]] = np.random.default_rng(0).integers(4, size=len(cv[0][1]))
    search = clone(search).set_params(cv=cv[:1] * 2)
    before, after = held_out_values(search, X, y), held_out_values(search, X, changed)
    np.testing.assert_allclose(after, before, atol=1e-5)


def test_several_values_of_C_at_once_give_the_same_scores(monkeypatch):
    """A GPU's batches, solved on the CPU."""
    X, y = classes(3)
    search = SVCCV(Cs=[0.1, 0.5, 2, 9, 40], gammas=[0.3], cv=3, probability=True, **TIGHT)
    search.set_params(random_state=0, scoring="neg_log_loss", refit=False)
    expected = search.fit(X, y).cv_results_["mean_test_score"]
    monkeypatch.setattr(kernel_cells, "_problems_at_once", lambda device: 20)
    found = search.fit(X, y).cv_results_["mean_test_score"]
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, np.float32])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_many_columns_share_one_matrix_of_products(kernel, form, monkeypatch):
    made, products = [], wide_rows.dot_products
    monkeypatch.setattr(wide_rows, "dot_products", lambda *a: made.append(1) or products(*a))
    X, y = make_classification(60, 400, n_informative=50, n_classes=3, random_state=0)
    # The last gamma is too large for that matrix to be accurate.
    gammas = [1e-4, 1e-3, 0.5] if kernel == "rbf" else None
    search = SVCCV(Cs=[0.01, 10], gammas=gammas, kernel=kernel, cv=3, scoring=total_value, **TIGHT)
    assert_same(search, form(X + 3), y, atol=1e-4)
    assert len(made) == 1


def total_value(model, X, y):
    method = model.decision_function if hasattr(model, "classes_") else model.predict
    return float(np.abs(method(X)).sum())


def test_far_rows_in_many_columns_keep_their_digits():
    X, y = make_classification(40, 400, n_informative=50, random_state=0)
    X[::2] += 1e7
    assert_same(SVCCV(Cs=[10], gammas=[1e-3], cv=2, scoring=total_value, **TIGHT), X, y, atol=1e-4)


@pytest.mark.parametrize(
    "search",
    [
        SVCCV(class_weight="balanced", scoring=total_value),
        SVCCV(probability=True, random_state=0, scoring="neg_log_loss"),
        SVRCV(epsilon=0.2),
    ],
    ids=["weighted", "calibrated", "regression"],
)
def test_a_linear_kernel_on_many_rows_takes_the_linear_start(search, monkeypatch):
    starts, move = [], linear_start.move_near_optimum
    monkeypatch.setattr(linear_start, "move_near_optimum", lambda *a: starts.append(1) or move(*a))
    monkeypatch.setattr(kernel_fit, "_LINEAR_FROM_ROWS", 100)
    X, y = classes(3, 600)
    search = clone(search).set_params(Cs=[0.1, 1], kernel="linear", cv=2, refit=False, **TIGHT)
    search.fit(X, y)
    assert len(starts) == 4
    assert_same(search.set_params(refit=True), X, y, atol=1e-4)


def test_a_grid_that_is_given_does_not_need_the_scale_of_the_data(monkeypatch):
    monkeypatch.setattr(run, "natural_start", None)
    assert SVCCV(**GRID).fit(*classes(2)).best_score_ > 0.7


def test_of_equal_scores_the_first_cell_is_best():
    X, y = np.arange(20.0)[:, None] % 2, np.arange(20) % 2
    assert SVCCV(Cs=[100, 10], gammas=[2, 1]).fit(X, y).best_params_ == {"C": 100, "gamma": 2}
    assert SVCCV(Cs=[100, 10]).fit(X, y).best_params_["C"] == 100


@pytest.mark.parametrize("scoring", [None, total_value])
def test_too_many_held_out_values_mean_separate_fits(scoring, monkeypatch):
    monkeypatch.setattr(kernel_cells, "KernelPath", None)
    monkeypatch.setattr(kernel_cells, "_GROUP_HELD_VALUES", 45 * 100 - 1)
    X, y = make_blobs(200, 3, centers=10, cluster_std=2, random_state=0)
    assert_same(SVCCV(Cs=[1, 10], gammas=[0.01, 0.1], cv=2, scoring=scoring, **TIGHT), X, y)
