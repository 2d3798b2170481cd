"""Linear fits against closed forms, the exact solver, and their own definitions."""

import math
import warnings

import numpy as np
import pytest
from linear_problems import KINDS, labels, make, never_pivot, objective
from problems import FORMS, column, rows, values
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVR, LinearSVC, LinearSVR, solve_exact, verify

CLASSIFIERS = ["squared", "hinge", "l1", "joint"]


@pytest.fixture(params=["pivoting", "iterating"])
def either_method(request, monkeypatch):
    if request.param == "iterating":
        never_pivot(monkeypatch)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["squared", "hinge", "l1"])
@pytest.mark.parametrize("origin", [2020, 1.7e9])
def test_years_and_timestamps_are_classified_at_the_defaults(form, kind, origin):
    X, y = form(origin + column(-2, -1, 1, 2)), np.array([0, 0, 1, 1])
    model = make(kind).fit(X, y)
    assert model.predict(X).tolist() == [0, 0, 1, 1]
    assert verify(model, X, y).converged
    # The minimum of the penalty plus twice the loss of 1 − w.
    assert model.coef_[0, 0] == pytest.approx({"squared": 0.8, "hinge": 1, "l1": 0.75}[kind], 1e-3)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.usefixtures("either_method")
def test_the_hinge_agrees_with_the_exact_solver(seed):
    random = np.random.default_rng(seed)
    X = random.integers(-3, 4, (random.integers(2, 12), random.integers(1, 4)))
    y, C = np.resize([-1, 1, 1 - 2 * (seed % 2)], len(X)), 2.0 ** random.integers(-5, 6)
    options = {"C": C, "fit_intercept": seed % 5 > 0}
    exact = solve_exact(X.tolist(), y.tolist(), **options)
    model = LinearSVC(loss="hinge", tol=1e-11, **options).fit(X, y)
    np.testing.assert_allclose(model.coef_[0], np.array(exact.w, float), atol=1e-4)
    # Where b may be anywhere in an interval, both give its middle.
    np.testing.assert_allclose(model.intercept_, float(exact.b), atol=1e-4)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(200, 8), (20_000, 8), (40, 300)])
def test_the_squared_loss_with_no_tube_is_ridge_regression(form, shape):
    X = rows(*shape, 0.5) + 1
    y, centred = labels("absolute", X), X - X.mean(axis=0)
    w = np.linalg.solve(centred.T @ centred + np.eye(shape[1]) / 6, centred.T @ y)
    model = LinearSVR(loss="squared_epsilon_insensitive", C=3, tol=1e-12).fit(form(X), y)
    np.testing.assert_allclose(model.predict(X), centred @ w + y.mean(), atol=1e-5)


def test_the_absolute_loss_agrees_with_the_kernel_solver():
    X = rows(300, 4)
    y = labels("absolute", X)
    expected = SVR(kernel="linear", epsilon=0.2, tol=1e-9).fit(X, y).predict(X)
    np.testing.assert_allclose(
        LinearSVR(epsilon=0.2, tol=1e-11).fit(X, y).predict(X), expected, atol=1e-5
    )


@pytest.mark.parametrize("kind", ["absolute", "least-squares"])
@pytest.mark.parametrize(("y", "epsilon", "middle"), [([5, 5.1, 6], 1, 5.5), ([7, 7, 7], 0, 7)])
def test_a_tube_that_holds_every_row_gives_a_constant(kind, y, epsilon, middle):
    model = make(kind, epsilon=epsilon).fit(column(1, 2, 3), y)
    assert model.predict(column(-50, 50)) == pytest.approx([middle, middle])
    assert verify(model, column(1, 2, 3), y).converged


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("width", [2, 200])
@pytest.mark.usefixtures("either_method")
def test_rows_of_zeros_converge(kind, form, intercept, width):
    X, y = form(np.zeros((7, width))), np.array([0, 0, 0, 0, 1, 1, 2])
    model = make(kind, fit_intercept=intercept).fit(X, y)
    assert not model.coef_.any()
    assert verify(model, X, y).converged


@pytest.mark.parametrize("kind", KINDS)
def test_a_weight_is_that_many_copies_of_the_row(kind):
    X, weight = rows(60, 3), np.arange(60) % 4
    y = labels(kind, X)
    options = {"tol": 1e-11} | ({"class_weight": "balanced"} if kind in CLASSIFIERS else {})
    weighted = make(kind, **options).fit(X, y, weight)
    repeated = make(kind, **options).fit(X.repeat(weight, axis=0), y.repeat(weight))
    np.testing.assert_allclose(values(weighted, X), values(repeated, X), atol=1e-4)
    assert verify(weighted, X, y, weight).converged


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("by_class", [True, False])
def test_a_class_with_no_weight_is_absent(kind, by_class):
    X, y = column(0, 1, 10, 11, 20, 21), np.array(list("aabbcc"))
    weight = None if by_class else [0, 0, 1, 1, 1, 1]
    model = make(kind, C=100, class_weight={"a": 0} if by_class else None).fit(X, y, weight)
    assert model.predict(column(0, 10.5, 20.5)).tolist() == ["b", "b", "c"]
    assert verify(model, X, y, weight).converged


@pytest.mark.parametrize("kind", KINDS)
def test_every_form_of_input_gives_the_same_model(kind):
    X = rows(90, 12, 0.3).astype(np.float32).astype(float)
    y, wide_indices, frozen = labels(kind, X), sparse.csr_array(X), X.copy()
    wide_indices.indices, wide_indices.indptr = (
        part.astype(np.int64) for part in (wide_indices.indices, wide_indices.indptr)
    )
    frozen.flags.writeable = False
    expected = values(make(kind, tol=1e-11).fit(X, y), X)
    single = X.astype(np.float32)
    for data in single, sparse.csc_matrix(single), np.asfortranarray(X), wide_indices, frozen:
        np.testing.assert_allclose(
            values(make(kind, tol=1e-11).fit(data, y), data), expected, atol=1e-4
        )


def awkward(seed, decades):
    """A problem whose columns, targets and C each range over ± this many powers of ten."""
    random, kind = np.random.default_rng(seed), list(KINDS)[seed % len(KINDS)]
    X = rows(random.choice([6, 40, 300]), random.choice([1, 4, 25]), seed=seed)
    X = [X, 1.0 * (X > 0.5) + np.eye(*X.shape), X + 3 * X[:, :1]][random.integers(3)]
    y = labels(kind, X, noise=random.choice([0, 0.3, 3]))
    sizes = 10 ** random.uniform(-decades, decades, X.shape[1] + 3)
    X = X * sizes[3:] + sizes[0] ** 1.5 * random.integers(2, size=X.shape[1])
    intercept = [{}, {}, {"intercept_scaling": 1}, {"fit_intercept": False}][random.integers(4)]
    y = y if kind in CLASSIFIERS else y * sizes[1]
    return make(kind, C=sizes[2], **intercept), FORMS[random.integers(2)](X), y


@pytest.fixture(params=range(120))
def seed(request, monkeypatch):
    """Half of each kind's problems go without pivoting."""
    if request.param // len(KINDS) % 2:
        never_pivot(monkeypatch)
    return request.param


def test_badly_scaled_problems_converge(seed):
    model, X, y = awkward(seed, 2.5)
    claimed, checked = model.fit(X, y).certificate_, verify(model, X, y)
    assert claimed.converged
    assert checked.converged
    assert claimed.duality_gap == pytest.approx(checked.duality_gap, abs=1e-6)
    assert claimed.kkt_violation == pytest.approx(checked.kkt_violation, rel=1e-2, abs=1e-4)


def test_at_the_limits_of_float64_a_fit_is_right_or_says_that_it_is_not(seed):
    model, X, y = awkward(seed, 6)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model.fit(X, y)
    assert np.isfinite(values(model, X)).all()
    if model.certificate_.converged:
        assert not caught
        assert verify(model, X, y).converged
    else:
        assert "Centre and scale" in str(caught[0].message)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("intercept", [{}, {"intercept_scaling": 0.5}, {"fit_intercept": False}])
@pytest.mark.parametrize("steps", [1, 3, 8])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_gap_bounds_the_distance_from_the_optimum(kind, intercept, steps):
    X = rows(200, 5) + 1
    y = labels(kind, X, 3 if kind == "joint" else 2)
    best, early = (make(kind, tol=1e-10, max_iter=n, **intercept).fit(X, y) for n in (-1, steps))
    excess = 1 - objective(best, X, y) / objective(early, X, y)
    assert -1e-9 <= excess <= verify(early, X, y).duality_gap + 1e-12


@pytest.mark.parametrize("kind", KINDS)
def test_verify_notices_another_model_or_other_data(kind):
    X = rows(200, 5)
    y = labels(kind, X)
    model = make(kind).fit(X, y)
    assert verify(model, X, y).converged
    assert not verify(model, X, y[::-1]).converged
    assert not verify(model, X, y, np.full(200, 3.0)).converged
    with pytest.raises(ValueError, match="X has 199 rows, but the model was trained on 200"):
        verify(model, X[1:], y[1:])
    model.coef_ *= 1.2
    assert not verify(model, X, y).converged


@pytest.mark.parametrize("kind", ["hinge", "joint"])
def test_verify_refuses_an_intercept_that_was_not_allowed(kind):
    X = rows(50, 2)
    model = make(kind, fit_intercept=False).fit(X, labels(kind, X))
    model.intercept_ = 1e-3
    assert verify(model, X, labels(kind, X)).duality_gap == math.inf
