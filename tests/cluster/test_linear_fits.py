"""On worker processes, a linear fit reaches the local optimum."""

import numpy as np
import pytest
from chunked import chunked, otherwise_chunked, sorted_problem
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from widemargin import LinearSVC, LinearSVR, verify
from widemargin.solvers.cluster import linear_solver

pytestmark = pytest.mark.usefixtures("client")


def assert_like_local(model, X, y, weight=None):
    local, checked = clone(model).fit(X, y, weight), verify(model, X, y, weight)
    assert model.certificate_.converged
    assert checked.converged
    assert model.certificate_.duality_gap == pytest.approx(checked.duality_gap, abs=1e-9)
    np.testing.assert_allclose(model.coef_, local.coef_, atol=0.02)
    ours, theirs = (X @ np.transpose(m.coef_) + m.intercept_ for m in (model, local))
    np.testing.assert_allclose(ours, theirs, atol=0.1)


@pytest.mark.parametrize(
    ("model", "as_sparse"),
    [
        (LinearSVC(), False),
        (LinearSVC(intercept_scaling=1), True),
        (LinearSVC(loss="hinge", tol=1e-3, C=0.05), True),
        (LinearSVR(epsilon=0.1, tol=1e-3), False),
        (LinearSVR(loss="squared_epsilon_insensitive", fit_intercept=False), True),
    ],
    ids=str,
)
def test_every_loss_reaches_the_local_optimum(model, as_sparse):
    X, y = sorted_problem(model, density=0.5)
    assert_like_local(model.fit(chunked(X, as_sparse), otherwise_chunked(y)), X, y)


def test_classes_weights_and_offsets():
    X, y = sorted_problem(LinearSVC(), classes=3)
    X[:, 0] += 1e7
    weight = np.arange(len(X)) % 3 * (np.arange(len(X)) > 120)
    model = LinearSVC(class_weight="balanced").fit(chunked(X), y, otherwise_chunked(weight))
    assert_like_local(model, X, y, weight)
    assert not verify(model, chunked(X), y[::-1], weight).converged


def test_wide_data_takes_conjugate_gradients(monkeypatch):
    monkeypatch.setattr(linear_solver, "NARROW", 2)
    X, y = sorted_problem(LinearSVC(), density=0.5)
    assert_like_local(LinearSVC().fit(chunked(X, True), y), X, y)


@pytest.mark.parametrize("model", [LinearSVR(epsilon=9), LinearSVC(loss="hinge", C=1e-4)], ids=str)
def test_a_free_intercept_is_the_middle_of_its_interval(model):
    X, y = sorted_problem(model, 200)
    local = clone(model).fit(X, y)
    assert model.fit(chunked(X), y).intercept_ == pytest.approx(local.intercept_, abs=1e-3)


def test_a_stopped_fit_has_an_honest_certificate():
    X, y = sorted_problem(LinearSVC())
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = LinearSVC(loss="hinge", max_iter=2).fit(chunked(X), y)
    assert model.certificate_.duality_gap == pytest.approx(verify(model, X, y).duality_gap)
