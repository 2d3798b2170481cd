"""Problems large or hard enough to reach each stage of the solver, checked by `verify`."""

import numpy as np
import pytest
from problems import ESTIMATORS, FORMS, rows, targets, values
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.preprocessing import scale

from widemargin import SVC, SVR, NuSVC, NuSVR, verify
from widemargin.compute.state import State
from widemargin.core.kernel import Kernel
from widemargin.solvers.kernel.factors import explicit_features, pivoted_cholesky
from widemargin.solvers.kernel.free_newton import newton_step
from widemargin.solvers.progress import Run, watching


def assert_certified(model, X, y):
    checked = verify(model.fit(X, y), X, y)
    assert model.certificate_.converged
    assert checked.converged
    # The solver's figure is an upper bound.
    assert checked.kkt_violation <= model.certificate_.kkt_violation + 1e-9
    assert checked.duality_gap <= model.certificate_.duality_gap + 1e-9


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_shortlists_and_shrinking_reach_the_optimum(estimator):
    X = rows(9000, 4)
    model = estimator(nu=0.3) if "nu" in estimator().get_params() else estimator()
    assert_certified(model, X, targets(model, X))


def test_large_class_pairs_narrow_together():
    X = rows(14000, 3)
    assert_certified(SVC(C=5), X, targets(SVC(), X, classes=3, noise=0.1))


def test_more_class_pairs_than_one_batch_holds():
    X = rows(400, 3)
    assert_certified(SVC(C=10), X, targets(SVC(), X, classes=50))
    assert_certified(SVC(kernel="linear"), X, targets(SVC(), X, classes=50))


@pytest.mark.parametrize(
    "options", [{"cache_size": 0.2}, {"cache_size": 1e-9}, {"shrinking": False}]
)
def test_the_optimum_does_not_depend_on_the_cache_or_on_shrinking(options):
    X = rows(1500, 40)
    y = targets(SVC(), X, classes=3)
    model = SVC(C=3, decision_function_shape="ovo", **options)
    assert_certified(model, X, y)
    usual = SVC(C=3, decision_function_shape="ovo").fit(X, y)
    np.testing.assert_allclose(values(model, X), values(usual, X), atol=3e-3)


@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-10])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tolerances_below_float32s_rounding(tol, dtype):
    X = rows(1200, 6).astype(dtype)
    assert_certified(SVC(C=30, gamma=1, tol=tol), X, targets(SVC(), X))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "model",
    [SVC(kernel="linear"), SVR(kernel="linear"), NuSVR(kernel="linear"), NuSVC(kernel="linear")],
)
def test_unscaled_columns(model, form):
    X = rows(1000, 5)
    y = targets(model, X)
    assert_certified(model, form(X * [1, 1e2, 1e4, 1e-2, 1e3] + [0, 5e3, 1e5, 1, 0]), y)


@pytest.mark.parametrize(
    "model", [SVC(C=1e7), SVR(C=1e5), SVC(C=1e4, kernel="poly", degree=5, coef0=1)]
)
def test_huge_c_on_noisy_data(model):
    X = rows(700, 2)
    assert_certified(model, X, targets(model, X))


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_huge_c_on_separable_data_closes_the_gap(kernel):
    X = rows(600, 3)
    X[:, 0] += np.sign(X[:, 0])
    assert_certified(SVC(C=1e10, kernel=kernel), X * 1e4, X[:, 0] > 0)


@pytest.mark.parametrize("estimator", [SVC, SVR])
@pytest.mark.parametrize("C", [1, 1e4])
def test_an_indefinite_kernel_ends_at_a_stationary_point(estimator, C):
    X = rows(800)
    model = estimator(kernel="sigmoid", gamma=1, coef0=-1, C=C).fit(X, y := targets(estimator(), X))
    assert verify(model, X, y).converged
    assert np.isnan(model.certificate_.duality_gap)


@pytest.mark.parametrize("C", [300, 1e4])
def test_a_precomputed_kernel_that_float32_made_indefinite(C):
    X, y = load_breast_cancer(return_X_y=True)
    X = scale(X).astype(np.float32)
    assert_certified(SVC(kernel="precomputed", C=C), X @ X.T, y)


def test_a_negative_margin_gives_scikit_learns_model_and_a_warning():
    X, y = load_iris(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="negative margin"):
        model = NuSVC(kernel="sigmoid").fit(X, y)
    assert model.score(X, y) >= 0.7


@pytest.mark.parametrize("seed", range(8))
def test_shared_empty_rows_leave_a_small_nu_no_boundary(seed):
    X = rows(500, 33, 0.02, seed)
    with pytest.raises(ValueError, match="too small"):
        NuSVC(nu=0.3).fit(X, X.sum(axis=1) + 0.5 * rows(500, 1, seed=99)[:, 0] > 0)


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("reach", [1e9, 1.0])
def test_a_newton_step_levels_the_ascent_of_what_stays_free(groups, reach):
    K, ascent, group = rbf_kernel(rows(60)), rows(60, 1)[:, 0], np.arange(60) % groups
    beta = newton_step(K, ascent, np.zeros(60), np.full(60, -reach), np.full(60, reach), group)
    free, after = np.abs(beta) < reach, ascent - K @ beta
    assert free.all() == (reach > 1)
    assert beta @ (ascent + after) > 0
    for ours in (group == g for g in range(groups)):
        assert abs(beta[ours].sum()) < 1e-10
        assert np.ptp(after[ours & free]) < 1e-6


@pytest.mark.parametrize(
    ("model", "scales", "offset"),
    [
        (SVC(kernel="linear", C=1e8), [1, 1], 100),
        (SVR(kernel="linear", C=100), [1e-4, 1e4], 0),
        (SVC(kernel="linear", C=1e8), [1e-4, 0.1, 1e3], 0),
    ],
)
def test_a_start_from_the_linear_solvers_ends_in_few_rounds_where_w_cancels(model, scales, offset):
    X, reports = rows(3000, len(scales)), []
    with watching(reports.append):
        assert_certified(model, X * scales + offset, targets(model, X))
    assert len(reports) < 3000


def test_beyond_float64_the_warning_gives_the_cause_and_the_cure():
    X = rows(300, 2)
    y = targets(SVC(), X)
    with pytest.warns(ConvergenceWarning, match="Rounding in float64.*scale the columns"):
        model = SVC(kernel="poly", gamma=1, C=100).fit(X * 1e3, y)
    assert model.certificate_ == verify(model, X * 1e3, y)
    assert not model.certificate_.converged


@pytest.mark.parametrize("coef0", [0.0, 2.0])
def test_explicit_features_give_the_polynomial_kernel(coef0):
    X = rows(20, 3)
    features = explicit_features(Kernel("poly", 0.5, 4, coef0), X)
    expected = polynomial_kernel(X, degree=4, gamma=0.5, coef0=coef0)
    np.testing.assert_allclose(features @ features.T, expected, atol=1e-11)


def test_pivoted_cholesky_finds_a_low_rank_or_says_that_there_is_none():
    X, chosen = rows(900, 2), np.arange(0, 900, 2)
    features = pivoted_cholesky(Kernel("rbf", 0.1), X, chosen, 450, Run(1, None))
    assert features.shape[1] < 150
    np.testing.assert_allclose(features @ features.T, rbf_kernel(X[chosen], gamma=0.1), atol=1e-12)
    assert pivoted_cholesky(Kernel("rbf", 50.0), X, chosen, 100, Run(1, None)) is None


@pytest.mark.parametrize("estimator", [SVR(C=100, gamma=2), NuSVR(C=100, gamma=2)], ids=str)
def test_neighbourhoods_solve_a_slow_problem_in_few_columns(estimator, monkeypatch):
    X, sizes, surround = rows(2500, 4), [], State.surround

    def counted(state, live, size):
        inner = surround(state, live, size)
        sizes.append(inner.sizes.max())
        return inner

    monkeypatch.setattr(State, "surround", counted)
    y = targets(estimator, X)
    assert verify(estimator.fit(X, y), X, y).converged
    assert set(sizes) == {640}
