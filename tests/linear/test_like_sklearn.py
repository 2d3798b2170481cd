"""The linear estimators stand in for scikit-learn's."""

import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.svm
from linear_problems import KINDS, labels, make, objective
from problems import FORMS, rows, values
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from widemargin import LinearSVC, LinearSVR, l1_min_c

X = rows(150, 6, 0.7) + 0.3


def namesake(model):
    shared = getattr(sklearn.svm, type(model).__name__)().get_params()
    options = {name: value for name, value in model.get_params().items() if name in shared}
    options |= {"tol": 1e-9, "max_iter": 10**6, "random_state": 0}
    if options.get("multi_class") == "crammer_singer":
        # Its `n_iter_` is read from past an array's end, and may be over any lower limit.
        options["max_iter"] = 2**31 - 1
    options["intercept_scaling"] = options["intercept_scaling"] or 1
    return getattr(sklearn.svm, type(model).__name__)(**options)


@parametrize_with_checks([make(kind) for kind in KINDS])
def test_estimator_checks(estimator, check):
    if "sample_weight_equivalence" in check.func.__name__:
        estimator = sklearn.clone(estimator).set_params(tol=1e-12)
    check(estimator)


@pytest.mark.parametrize("estimator", [LinearSVC, LinearSVR])
def test_has_every_parameter_method_and_attribute(estimator):
    y = labels("squared", X)
    ours, theirs = estimator().fit(X, y), namesake(estimator()).fit(X, y)
    our_parameters = inspect.signature(estimator).parameters
    for name, parameter in inspect.signature(type(theirs)).parameters.items():
        assert our_parameters[name].kind == parameter.kind
        if name not in ("intercept_scaling", "max_iter"):
            assert our_parameters[name].default == parameter.default
    assert {name for name in dir(theirs) if not name.startswith("_")} <= set(dir(ours))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("intercept", [{"intercept_scaling": 2.5}, {"fit_intercept": False}])
# scikit-learn 1.7 gives this warning for Crammer-Singer fits that agree with ours.
@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")
def test_gives_the_same_model(kind, form, classes, intercept):
    y, weight = labels(kind, X, classes), 1.0 + np.arange(len(X)) % 3
    ours = make(kind, C=0.2, tol=1e-10, **intercept)
    if isinstance(ours, LinearSVC):
        ours.set_params(class_weight={0: 2.0, 1: 0.5})
    theirs = namesake(ours).fit(form(X), y, weight)
    ours.fit(form(X), y, weight)
    for name in ("coef_", "intercept_"):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-4)
    np.testing.assert_allclose(values(ours, form(X)), values(theirs, form(X)), atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_the_default_tolerance_bounds_the_objective(kind):
    y = labels(kind, X)
    ours = make(kind, intercept_scaling=1).fit(X, y)
    assert objective(ours, X, y) <= 1.0001 * objective(ours, X, y, namesake(ours).fit(X, y))


@pytest.mark.parametrize("ignored", [{"dual": True}, {"dual": False}, {"random_state": 3}])
@pytest.mark.parametrize("kind", ["hinge", "l1"])
def test_dual_and_random_state_change_nothing(kind, ignored):
    y = labels(kind, X)
    assert (make(kind, **ignored).fit(X, y).coef_ == make(kind).fit(X, y).coef_).all()


def test_sparsify_and_densify_keep_the_predictions():
    y = labels("l1", X)
    model = LinearSVC("l1", C=0.02).fit(X, y)
    coef, expected = model.coef_, model.decision_function(X)
    assert sparse.issparse(model.sparsify().coef_)
    assert 0 < model.coef_.nnz < coef.size
    for form in FORMS:
        np.testing.assert_allclose(model.decision_function(form(X)), expected)
    assert (pickle.loads(pickle.dumps(model)).densify().coef_ == coef).all()


def test_edited_coefficients_are_used():
    model = LinearSVR().fit(X, X[:, 0])
    model.coef_, model.intercept_ = np.arange(6.0), 2.0
    np.testing.assert_allclose(model.predict(X), X @ np.arange(6) + 2)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_works_inside_scikit_learn(frame):
    table = frame({f"c{j}": X[:, j] for j in range(6)})
    y = np.where(X[:, 1] + X[:, 4] > 0.9, "yes", "no")
    search = GridSearchCV(make_pipeline(StandardScaler(), LinearSVC()), {"linearsvc__C": [1e-5, 9]})
    assert search.fit(table, y).best_params_ == {"linearsvc__C": 9}
    assert CalibratedClassifierCV(LinearSVC()).fit(table, y).score(table, y) > 0.95
    for selector in (
        RFE(LinearSVC(), n_features_to_select=2),
        SelectFromModel(LinearSVC("l1", C=0.03)),
    ):
        assert selector.fit(table, y).get_feature_names_out().tolist() == ["c1", "c4"]
    assert LinearSVC().fit(table, y).feature_names_in_[5] == "c5"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("intercept", [{}, {"intercept_scaling": 9.0}, {"fit_intercept": False}])
def test_l1_min_c_is_where_the_first_coefficient_appears(form, classes, intercept):
    y = np.minimum(labels("l1", X, 4), classes - 1)
    least = l1_min_c(form(X), y, **intercept)
    for factor in (0.99, 1.01):
        model = LinearSVC("l1", C=factor * least, tol=1e-10, **intercept).fit(form(X), y)
        penalised = np.append(model.coef_, model.intercept_ if intercept else 0)
        assert penalised.any() == (factor > 1)
    for loss in ("squared_hinge", "log") if intercept else ():
        expected = sklearn.svm.l1_min_c(X, y, loss=loss, **intercept)
        assert l1_min_c(form(X), y, loss=loss, **intercept) == pytest.approx(expected)


def test_l1_min_c_for_logistic_regression_with_a_free_intercept():
    y = labels("l1", X, 4) > 0
    least = l1_min_c(X, y, loss="log")
    model = LogisticRegression(solver="saga", tol=1e-10, max_iter=10**4, random_state=0, l1_ratio=1)
    # scikit-learn 1.8 renamed the L1 penalty, and 1.10 replaced C by its inverse.
    if LogisticRegression().l1_ratio is None:
        model.set_params(penalty="elasticnet")
    for factor in (0.98, 1.02):
        C = factor * least
        model.set_params(**{"alpha": 1 / C} if hasattr(model, "alpha") else {"C": C})
        assert model.fit(X, y).coef_.any() == (factor > 1)
