import numpy as np
import pytest
from problems import ESTIMATORS, FORMS, rows, targets, values

from widemargin import SVC, NuSVC
from widemargin.model import predict
from widemargin.model.pairs import class_pairs
from widemargin.model.probability import class_probabilities


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("fit_form", FORMS)
@pytest.mark.parametrize("form", FORMS)
def test_a_batch_predicts_as_its_single_rows_do(estimator, kernel, fit_form, form, monkeypatch):
    monkeypatch.setattr(predict, "_CHUNK_ENTRIES", 2000)
    X, Z = rows(300, 8, 0.5) + np.eye(8)[0], rows(700, 8, 0.5, seed=5)
    model = estimator(kernel=kernel, **({"nu": 0.9} if estimator is NuSVC else {}))
    model.fit(fit_form(X), targets(model, X, classes=4))
    for method in (model.predict, lambda some: values(model, some)):
        singly = np.concatenate([method(form(Z[i : i + 1])) for i in range(0, 700, 10)])
        np.testing.assert_allclose(method(form(Z))[::10], singly, rtol=1e-9, atol=1e-9)


def test_labels_a_hair_from_the_boundary_follow_the_float64_values():
    X = rows(500, 2)
    model = SVC(C=100).fit(X, y := targets(SVC(), X))
    low, high = X[y == 0].mean(axis=0), X[y == 1].mean(axis=0)
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (low, middle) if model.decision_function([middle])[0] >= 0 else (middle, high)
    Z = low + 1e-7 * rows(2000, 2)
    labels = model.predict(Z)
    assert 0.3 < labels.mean() < 0.7
    assert (labels == (model.decision_function(Z) >= 0)).all()


def test_rows_too_large_for_float32_get_the_intercepts_label():
    X = rows(500, 2)
    model = SVC().fit(X, targets(SVC(), X))
    assert (model.predict(rows(500, 2) * 1e60) == int(model.intercept_[0] >= 0)).all()


@pytest.mark.parametrize(("scale", "degree"), [(1e-7, 3), (1e-8, 3), (1e-5, 5), (1e-3, 9)])
def test_kernel_values_too_small_for_float32_still_give_the_labels(scale, degree):
    X, Z = rows(300, 6) * scale, rows(1000, 6, seed=1) * scale
    model = NuSVC(kernel="poly", degree=degree, gamma=1).fit(X, X[:, 0] > 0)
    true = (Z @ model.support_vectors_.T) ** degree @ model.dual_coef_[0] + model.intercept_
    assert (model.predict(Z) == (true > 0)).all()


def test_coupling_recovers_probabilities_from_consistent_pairs():
    truth = np.random.default_rng(0).dirichlet(np.ones(5), 20)
    first, second = class_pairs(5).T
    odds = np.log(truth[:, second] / truth[:, first])
    np.testing.assert_allclose(
        class_probabilities(odds, np.tile([-1.0, 0], (10, 1)), 5), truth, atol=1e-9
    )


def test_many_classes_predict_in_threads_as_they_do_row_by_row():
    X = rows(700, 3)
    model = SVC(probability=True, decision_function_shape="ovo").fit(
        X, targets(SVC(), X, classes=45)
    )
    plain = SVC().fit(X, targets(SVC(), X, classes=45))
    for method in (model.predict_proba, model.decision_function, plain.predict):
        few = np.concatenate([method(X[i : i + 7]) for i in range(0, 700, 7)])
        np.testing.assert_allclose(method(X), few, atol=1e-9)
