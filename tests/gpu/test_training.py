"""The GPU reaches the CPU's optimum, and `verify` agrees. The problems suit the simulator."""

import numpy as np
import pytest
from gpu_problems import agree, very_sparse
from problems import ESTIMATORS, column, rows, targets
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVR, NotSeparableError, verify
from widemargin.solvers.kernel import decomposition, free_newton, setup
from widemargin.solvers.progress import watching


@pytest.fixture
def float32(monkeypatch):
    """Tiny problems would be solved in float64."""
    monkeypatch.setattr(setup, "_FLOAT32_FROM_VALUES", 0)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_formulation(gpu, float32, kind):
    X = rows(11, 2)
    agree(kind(), X, targets(kind(), X))


@pytest.mark.parametrize("kernel", ["linear", "poly", "sigmoid", "precomputed"])
def test_every_kernel(gpu, float32, kernel):
    X = rows(10, 3)
    y = targets(SVC(), X)
    model = SVC(kernel=kernel, gamma=0.1, coef0=0.3)
    agree(model, X @ X.T if kernel == "precomputed" else X, y)


@pytest.mark.parametrize("layout", ["expanded", "sparse"])
def test_sparse_rows(gpu, float32, layout):
    plain, wide = very_sparse(10)
    agree(SVC(gamma=0.5), wide if layout == "sparse" else sparse.csr_array(plain), plain[:, 0] > 0)


def test_class_pairs_with_weights(gpu):
    X, weight = rows(13, 2), np.arange(13) % 4
    model = agree(SVC(), X, targets(SVC(), X, classes=3), weight)
    labels = model.predict(X)
    assert (labels == model.set_params(device="cpu").predict(X)).all()


def test_all_the_pairs_of_a_round_are_one_launch(simulated):
    reports = []
    with watching(reports.append):
        SVC(device="cuda").fit(rows(8, 2), np.arange(8) % 4)
    assert simulated.launches.count("solve_sets") == len(reports) < 6


def test_calibration_folds(gpu):
    X = rows(8, 2)
    y, model = targets(SVC(), X), SVC(probability=True, random_state=0, tol=1e-4)
    expected = model.fit(X, y).predict_proba(X)
    found = model.set_params(device="cuda").fit(X, y).predict_proba(X)
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_rows_that_float32_leaves_in_doubt_are_rechecked(gpu, float32, monkeypatch):
    calls, exact = [], setup.Setup.exact_scores
    monkeypatch.setattr(setup, "_FLOAT32_ERROR", np.inf)
    monkeypatch.setattr(setup.Setup, "exact_scores", lambda *a: calls.append(a) or exact(*a))
    X = rows(9, 2)
    agree(SVC(tol=2e-6), X, targets(SVC(), X), within=1e-4)
    assert calls[0][0].device == "cuda"


@pytest.fixture
def small_sets(gpu, monkeypatch):
    """The module of the state, whose working sets are now as small as can be."""
    from widemargin.compute.cuda import state

    monkeypatch.setattr(state, "MOST_THREADS", state.WARP)
    return state


@pytest.mark.parametrize("way", ["_SHRINK_FROM_SECONDS", "_SHORTLIST_FROM_SECONDS"])
def test_narrowing(small_sets, monkeypatch, way):
    inner, narrowed = [], small_sets.CudaState.narrowed
    monkeypatch.setattr(small_sets, way, 0)
    monkeypatch.setattr(decomposition, "_SHORTLIST_ROWS", 2 * small_sets.WARP)
    monkeypatch.setattr(
        small_sets.CudaState, "narrowed", lambda *a: inner.append(a) or narrowed(*a)
    )
    X = rows(6 * small_sets.WARP, 1)
    agree(SVC(C=10, tol=0.01), X, X[:, 0] > 0, within=0.1)
    assert inner


def test_newton_steps_on_the_host(small_sets, monkeypatch):
    steps, step = [], free_newton.newton_step
    monkeypatch.setattr(free_newton, "_COST", (3, 0, 0, 0))
    monkeypatch.setattr(free_newton, "newton_step", lambda *a: steps.append(a) or step(*a))
    X = rows(2 * small_sets.WARP, 2)
    agree(SVR(C=10), X, targets(SVR(), X))
    assert steps


@pytest.mark.parametrize("lines", [1.5, 3])
def test_the_cache(small_sets, monkeypatch, lines):
    """It holds half of the rows, and so must evict, or else all of them."""
    from widemargin.compute.cuda import cache, workspace

    X, reads, add = rows(3 * small_sets.WARP, 2), [], cache.Cache.add
    y, megabytes = targets(SVC(), X), lines * small_sets.WARP * len(X) * 8 / 2**20
    monkeypatch.setattr(workspace, "_DEAR_ABOVE_COLUMNS", 0)
    monkeypatch.setattr(cache.Cache, "add", lambda *a: reads.append(a[0].lines) or add(*a))
    agree(SVC(cache_size=megabytes), X, y)
    assert set(reads) == {lines * small_sets.WARP}


def test_a_warm_start_at_the_optimum_takes_no_steps(gpu):
    X = rows(10, 2)
    y = targets(SVC(), X)
    model = SVC(tol=1e-6, warm_start=True).fit(X, y).set_params(tol=1e-3, device="cuda").fit(X, y)
    assert model.n_iter_ == 0
    assert verify(model, X, y).converged


def test_a_limit_on_steps_is_kept_and_reported(gpu):
    X = rows(12, 2)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = SVC(max_iter=2, device="cuda").fit(X, targets(SVC(), X))
    assert model.n_iter_ == 2


@pytest.mark.parametrize(
    ("parameters", "X", "y", "expected"),
    [
        ({"kernel": "linear", "C": 0.25}, column(-1, 1), [0, 1], [-0.5, 0.5]),
        ({"kernel": "linear", "C": 10}, 20000 + column(0, 1, 3, 4), [0, 0, 1, 1], [-2, -1, 1, 2]),
        ({"kernel": "linear", "C": np.inf}, column(0, 4), [0, 1], [-1, 1]),
        ({"gamma": 0.25, "C": 100}, 1.7e9 + column(0, 2), [0, 1], [-1, 1]),
        # These rows are so far apart that only plain differences keep their digits.
        ({"gamma": 0.25, "C": 100}, column(0, 2, 1e9, 1e9 + 2), [0, 1, 0, 1], [-1, 1, -1, 1]),
    ],
)
def test_known_answers(gpu, parameters, X, y, expected):
    model = SVC(**parameters, device="cuda").fit(X, y)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=2e-3)


def test_a_hard_margin_that_does_not_exist(gpu):
    with pytest.raises(NotSeparableError):
        SVC(kernel="linear", C=np.inf, device="cuda").fit(column(0, 2, 1), [0, 0, 1])


def test_a_model_with_no_support_vectors(gpu):
    model = SVR(epsilon=1, device="cuda").fit(column(1, 2, 3), [5, 5.5, 6])
    assert model.predict(column(9)) == pytest.approx(5.5)
