"""Inputs with answers known by hand, on which other solvers hang or are silently wrong."""

from itertools import permutations

import numpy as np
import pytest
from problems import ESTIMATORS, FORMS, column, dense, rows, targets, values
from scipy import sparse

from widemargin import SVC, SVR, NotSeparableError, NuSVC, NuSVR, OneClassSVM, verify


@pytest.fixture(params=FORMS)
def line(request):
    """Numbers as one column, dense or sparse."""
    return lambda *numbers: request.param(column(*numbers))


def w_and_b(model):
    return pytest.approx([dense(model.coef_)[0, 0], model.intercept_[0]], abs=1e-3)


def test_rows_of_no_weight_are_absent(line):
    model = SVC(kernel="linear", C=10).fit(line(-9, -7, -1, 1, 6), [0, 0, 0, 1, 1], [0, 0, 1, 1, 1])
    assert model.support_.tolist() == [2, 3]
    assert w_and_b(model) == [1, 0]


@pytest.mark.parametrize("estimator", [SVC, NuSVC])
def test_a_class_of_no_weight_is_never_predicted(line, estimator):
    X, y, weight = line(0, 1, 10, 11, 20, 21), list("aabbcc"), [0, 0, 1, 1, 1, 1]
    model = estimator(kernel="linear").fit(X, y, weight)
    assert model.predict(line(10.5, 20.5, 0)).tolist() == list("bcb")
    assert verify(model, X, y, weight).converged


def test_gamma_scale_ignores_rows_of_no_weight(line):
    X, y = line(0, 1, 2, 3, 4, 5, 1000), np.array([0, 0, 1, 1, 0, 0, 0])
    model = SVC(C=10).fit(X, y, [1] * 6 + [0])
    assert model.model_.kernel.gamma == pytest.approx(12 / 35)
    assert values(model, X) == pytest.approx(values(SVC(C=10).fit(X[:6], y[:6]), X))


def test_balanced_classes_count_sample_weights(line):
    model = SVC(kernel="linear", class_weight="balanced", C=0.05).fit(line(-1, 1), [0, 1], [9, 1])
    assert w_and_b(model) == [0.5, 0]


def test_nu_svc_honours_class_weights(line):
    model = NuSVC(kernel="linear", nu=0.4, class_weight={1: 3})
    model.fit(line(0, 1, 2, 4, 3, 5, 6, 7), [0] * 4 + [1] * 4)
    assert values(model, line(2.5)) == pytest.approx([0], abs=1e-3)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("form", FORMS)
def test_a_weight_of_k_is_k_copies(estimator, form):
    X, weight = rows(60, 3, 0.8), np.arange(60) % 4
    y, copies = targets(estimator(), X, 3), np.arange(60).repeat(weight)
    weighted = estimator(tol=1e-10).fit(form(X), y, weight)
    repeated = estimator(tol=1e-10).fit(form(X[copies]), None if y is None else y[copies])
    np.testing.assert_allclose(values(weighted, X), values(repeated, X), atol=1e-7)


@pytest.mark.parametrize("names", list(permutations("ABC")))
def test_a_tied_vote_does_not_depend_on_the_names(names):
    X, y = [[0, 0], [0, 2], [4, 0], [0, 6]], [names[0], *names]
    assert SVC(kernel="linear", C=100).fit(X, y).predict([[2.4, 3.8]]).tolist() == [names[1]]
    assert SVC(kernel="linear", C=100, break_ties=False).fit(X, y).predict(
        [[2.4, 3.8]]
    ).tolist() == ["A"]


def test_a_huge_scale(line):
    X = line(-3e5, -1e5, 1e5, 3e5)
    model = SVC(kernel="linear").fit(X, [0, 1, 0, 1])
    assert values(model, X) == pytest.approx([-1, -1 / 3, 1 / 3, 1], abs=1e-3)


def test_an_offset_under_the_linear_kernel(line):
    X = line(20000, 20001, 20003, 20004)
    assert values(SVC(kernel="linear", C=10).fit(X, [0, 0, 1, 1]), X) == pytest.approx(
        [-2, -1, 1, 2]
    )


def test_timestamps_under_the_rbf_kernel(line):
    X = line(1.7e9, 1.7e9 + 2)
    assert values(SVC(gamma=0.25, C=100).fit(X, [0, 1]), X) == pytest.approx([-1, 1])


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("form", FORMS)
def test_an_offset_changes_nothing(estimator, kernel, form):
    if (estimator, kernel) == (OneClassSVM, "linear"):
        pytest.skip("this model measures from the origin")
    X = (rows(400, 3) * 1024).round() / 1024
    y, model = targets(estimator(), X), estimator(kernel=kernel, tol=1e-5)
    expected = values(model.fit(X, y), X)
    np.testing.assert_allclose(
        values(model.fit(form(X + 2**30), y), form(X + 2**30)), expected, atol=1e-3
    )


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_a_hard_margin(line, scale):
    model = SVC(kernel="linear", C=np.inf).fit(line(0, 4 * scale), [0, 1])
    assert (dense(model.coef_)[0, 0], model.intercept_[0]) == pytest.approx((0.5 / scale, -1))


def test_a_hard_margin_in_a_column_far_smaller_than_the_others():
    X = rows(60, 3)
    X[:, 0] += np.sign(X[:, 0])
    model = SVC(kernel="linear", C=np.inf).fit(X * [1e-5, 1e5, 1], X[:, 0] > 0)
    assert (values(model, X * [1e-5, 1e5, 1]) * np.sign(X[:, 0])).min() == pytest.approx(
        1, abs=1e-3
    )


def test_no_hard_margin(line):
    with pytest.raises(NotSeparableError, match="classes 0 and 1"):
        SVC(kernel="linear", C=np.inf).fit(line(0, 2, 1), [0, 0, 1])
    with pytest.raises(NotSeparableError, match="classes 'b' and 'c'"):
        SVC(C=np.inf).fit(line(0, 1, 2, 2), list("abbc"))
    with pytest.raises(NotSeparableError):
        SVC(kernel="linear", C=np.inf).fit(X := rows(3000), targets(SVC(), X))


def test_a_hard_tube(line):
    assert w_and_b(SVR(kernel="linear", C=np.inf, epsilon=1).fit(line(0, 4), [0, 10])) == [2, 1]
    with pytest.raises(NotSeparableError, match="epsilon"):
        SVR(kernel="linear", C=np.inf).fit(line(0, 1, 2), [0, 5, 0])


def test_a_tiny_nu_leaves_no_training_row_outside(line):
    model = OneClassSVM(gamma=0.01, nu=1e-5).fit(line(*range(10)))
    assert model.support_.tolist() == [0, 9]
    assert (model.predict(line(*range(10))) == 1).all()
    assert (model.predict(line(-1, 10, 100)) == -1).all()


@pytest.mark.parametrize("nu", [0.001, 0.1, 0.5])
def test_nu_bounds_the_outliers_and_the_support(nu):
    model = OneClassSVM(nu=nu, gamma=2).fit(X := rows(2000, 2))
    assert (model.predict(X) == -1).mean() <= nu <= len(model.support_) / 2000


def test_nu_at_and_past_its_limit(line):
    with pytest.raises(ValueError, match=r"the limit is 0\.5,"):
        NuSVC(kernel="linear", nu=0.6).fit(line(0, 1, 2, 6), [0, 0, 0, 1])
    assert w_and_b(NuSVC(kernel="linear", nu=0.5).fit(line(0, 1, 2, 6), [0, 0, 0, 1])) == [0.5, -2]


def test_a_nu_that_leaves_no_boundary_is_refused():
    with pytest.raises(ValueError, match=r"nu=0\.05 is too small"):
        NuSVC(kernel="linear", nu=0.05).fit(X := rows(500), targets(SVC(), X, noise=2))


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_no_support_vectors(line, kernel):
    model = SVR(epsilon=1, kernel=kernel).fit(line(1, 2, 3), [5, 5.5, 6])
    assert model.support_.size == 0
    assert model.predict(line(*range(20))).tolist() == [5.5] * 20
    assert verify(model, line(1, 2, 3), [5, 5.5, 6]).converged


@pytest.mark.parametrize("estimator", [SVR, NuSVR])
def test_a_constant_target(line, estimator):
    assert estimator().fit(line(1, 2, 3), [7, 7, 7]).predict(line(9)) == pytest.approx([7])


def test_a_tiny_target_is_still_fitted():
    X = rows(100, 1)
    assert NuSVR(kernel="linear").fit(X, 1e-6 * X[:, 0]).coef_[0, 0] == pytest.approx(
        1e-6, rel=1e-2
    )


def test_an_interval_of_intercepts_gives_its_middle(line):
    assert w_and_b(SVC(kernel="linear", C=0.25).fit(line(-1, 1), [0, 1])) == [0.5, 0]
    assert SVC(C=0.1).fit(line(0, 0, 0, 0), [0, 1, 0, 1]).intercept_ == pytest.approx([0])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_sparse_layout_gives_the_same_model(estimator):
    X = sparse.csr_array(rows(300, 30, 0.2))
    y, wide, untidy = targets(estimator(), X.toarray()), X.copy(), X.copy()
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    # Each entry as two halves, which are not summed.
    untidy = sparse.csr_array((X.data.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr), X.shape)
    expected = values(estimator().fit(X, y), X)
    for form in (wide, untidy, X.tocsc(), X.tocoo(), sparse.csr_matrix(X)):
        assert (values(estimator().fit(form, y), form) == expected).all()
    assert untidy.nnz == 2 * X.nnz


def test_a_million_sparse_columns():
    X = sparse.csr_array((np.ones(400), np.arange(400) % 2 * 999_999, np.arange(401)), (400, 10**6))
    for kernel in ("rbf", "linear"):
        assert SVC(kernel=kernel).fit(X, np.arange(400) % 2).score(X, np.arange(400) % 2) == 1


def test_a_kernel_function_has_support_vectors():
    model = SVC(kernel=lambda a, b: a @ b.T).fit(column(-4, -1, 1, 4), [0, 0, 1, 1])
    assert model.support_vectors_.tolist() == [[-1], [1]]


@pytest.mark.parametrize("n_rows", [50, 3001])
@pytest.mark.parametrize("seed", range(4))
def test_balanced_weights_leave_the_intercept_in_the_middle_of_its_interval(n_rows, seed):
    """Every coefficient is on its bound, although the classes' rounded weights do not cancel."""
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(n_rows, 3)), random.random(n_rows) < 0.3
    model = SVC(C=1e-5, class_weight="balanced").fit(X, y, random.integers(1, 4, n_rows))
    f = model.decision_function(X)
    assert f[y].max() == pytest.approx(-f[~y].min(), abs=1e-6)
