"""Rows that lie far from the centre, as those with a timestamp or a code such as 99999 do."""

import numpy as np
import pytest
from problems import dense, rows
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.model_selection import cross_val_score

from widemargin import SVC, SVCCV, OneClassSVM, verify
from widemargin.solvers.kernel import stubborn

GAMMA, N = 0.5, 500


def last_column(kind, size):
    normal, few = rows(N, 1, seed=1)[:, 0], np.arange(N) % 20 == 7
    return {
        "code": np.where(few, size, normal),
        "rare": few * size,
        "unscaled": normal * size,
        "one": np.where(np.arange(N) == 7, size, normal),
    }[kind]


def very_wide(X):
    return sparse.hstack([sparse.csr_matrix(X), sparse.csr_matrix((len(X), 10**5))], "csr")


@pytest.mark.parametrize("form", [np.asarray, very_wide])
@pytest.mark.parametrize("size", [300, 99_999, 1.7e9, 1e30])
@pytest.mark.parametrize("kind", ["code", "rare", "unscaled", "one"])
@pytest.mark.parametrize("estimator", [SVC, OneClassSVM])
def test_fits_are_optimal_and_labels_follow_the_true_values(estimator, kind, size, form):
    X = np.column_stack([rows(N, 3, density=0.7), last_column(kind, size)])
    y = np.where(X[:, 0] + X[:, 1] > 0, 1, -1)
    model = estimator(gamma=GAMMA).fit(form(X), y)
    assert verify(model, form(X), y).converged
    new = np.vstack([X, X + np.array([0.1, 0, -0.2, 0])])
    kernel = np.exp(-GAMMA * cdist(new, X[model.support_], "sqeuclidean"))
    true = kernel @ dense(model.dual_coef_)[0] + model.intercept_
    np.testing.assert_allclose(model.decision_function(form(new)), true, atol=1e-8)
    clear = np.abs(true) > 1e-8
    np.testing.assert_array_equal(model.predict(form(new))[clear], np.sign(true[clear]))


def with_timestamps(n, d):
    X = rows(n, d)
    X[:, 2] = 1.7e12 + np.random.default_rng(1).integers(0, 3e10, n)
    return X, X[:, 0] + 0.5 * rows(n, 1, seed=2)[:, 0] > 0


def test_a_linear_kernel_waits_for_its_own_columns(monkeypatch):
    """A factor of K would be affordable at once, as the timestamps leave it of rank one."""
    monkeypatch.setattr(stubborn, "_LEAST_WORK", 1)
    monkeypatch.setattr(stubborn, "_WORK_PER_STEP", 2)
    X, y = with_timestamps(300, 20)
    assert verify(SVC(kernel="linear").fit(X, y), X, y).converged


def test_a_search_on_wide_rows_keeps_the_columns_that_timestamps_drown():
    X, y = with_timestamps(90, 320)
    ours = SVCCV(kernel="linear", Cs=[1], cv=3).fit(X, y)
    assert ours.best_score_ == pytest.approx(
        cross_val_score(SVC(kernel="linear"), X, y, cv=3).mean()
    )
