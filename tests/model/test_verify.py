"""`verify` must be able to fail, and its figures must be the textbook's."""

from dataclasses import replace

import numpy as np
import pytest
from problems import ESTIMATORS, column, rows, targets
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from widemargin import SVC, OneClassSVM, verify

X = rows(120)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_shifted_intercept_shows_as_the_violation(estimator):
    y = targets(estimator(), X)
    model = estimator(tol=1e-9).fit(X, y)
    model.intercept_ = model.intercept_ + 0.25
    assert not model.certificate_.converged
    assert not verify(model, X, y).converged
    assert verify(model, X, y).kkt_violation == pytest.approx(0.25, abs=1e-6)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("factor", [0.9, 1.1])
def test_altered_coefficients_fail(estimator, factor):
    y = targets(estimator(), X)
    model = estimator().fit(X, y)
    model.dual_coef_ = factor * model.dual_coef_
    assert not verify(model, X, y).converged


def test_other_data_fails():
    y = targets(SVC(), X, classes=3)
    model = SVC().fit(X, y)
    assert verify(model, X, y).converged
    assert not verify(model, X + 1e-9, y).converged
    assert not verify(model, X, np.roll(y, 1)).converged
    assert not verify(model, X, y, sample_weight=np.full(len(y), 2)).converged
    with pytest.raises(ValueError, match="7 at row 120"):
        verify(model, np.r_[X, X[:1]], np.r_[y, 7])
    assert verify(SVC(class_weight={1: 0}).fit(X, y), X, y).converged
    with pytest.raises(ValueError, match="trained on more"):
        verify(model, X[:50], y[:50])


def test_a_linear_model_whose_w_is_not_its_expansion_fails():
    points, y = column(-1, 1), [0, 1]
    model = SVC(kernel="linear", C=10).fit(points, y)
    model.model_ = replace(model.model_, coef=3 * model.model_.coef)
    assert verify(model, points, y).kkt_violation < 1e-12
    assert not verify(model, points, y).converged


def test_an_unfinished_fit_has_the_textbook_gap_and_violation():
    y = 2 * targets(SVC(), X) - 1
    with pytest.warns(ConvergenceWarning, match="max_iter=30"):
        model = SVC(C=2, gamma=0.3, max_iter=30).fit(X, y)
    beta = np.zeros(len(y))
    beta[model.support_] = model.dual_coef_[0]
    score, alpha = rbf_kernel(X, gamma=0.3) @ beta, beta * y
    primal = beta @ score / 2 + 2 * np.maximum(1 - y * (score + model.intercept_), 0).sum()
    dual = alpha.sum() - beta @ score / 2
    up, low = np.where(y > 0, alpha < 2, alpha > 0), np.where(y > 0, alpha > 0, alpha < 2)
    for certificate in (model.certificate_, verify(model, X, y)):
        assert certificate.duality_gap == pytest.approx((primal - dual) / primal)
        assert certificate.kkt_violation == pytest.approx(
            (y - score)[up].max() - (y - score)[low].min()
        )


def test_a_one_class_w_of_zero_is_found_whichever_vectors_come_first():
    """Here the first support vectors are all the origin."""
    bits = 1.0 * (np.random.default_rng(2).normal(size=(700, 5)) > 0.7)
    model = OneClassSVM(kernel="poly", degree=2, nu=0.05).fit(bits)
    assert verify(model, bits).converged
    assert np.isnan(verify(model, bits).duality_gap)
