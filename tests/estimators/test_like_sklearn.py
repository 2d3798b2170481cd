"""Changing the import is all that a user of `sklearn.svm` has to do."""

import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import sklearn.svm
from problems import ESTIMATORS, FORMS, dense, rows, targets, values
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM

X, NEW = rows(150, 6, 0.7) + 0.3, rows(40, 6, seed=9)


def namesake(estimator):
    return getattr(sklearn.svm, estimator.__name__)


def expected_failures(estimator):
    reason = "its weights make nu infeasible"
    return {"check_class_weight_classifiers": reason} if isinstance(estimator, NuSVC) else {}


@parametrize_with_checks(
    [
        *(estimator() for estimator in ESTIMATORS),
        SVC(probability=True),
        SVC(kernel="linear"),
        SVC(kernel="precomputed"),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    if "sample_weight_equivalence" in check.func.__name__:
        estimator = clone(estimator).set_params(tol=1e-12)
        if isinstance(estimator, NuSVC):
            estimator.set_params(nu=0.1)
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_has_every_parameter_method_and_attribute(estimator):
    y = targets(estimator(), X)
    ours, theirs = (
        estimator(kernel="linear").fit(X, y),
        namesake(estimator)(kernel="linear").fit(X, y),
    )
    different = {"break_ties", "cache_size", "probability"}
    for name, parameter in inspect.signature(namesake(estimator)).parameters.items():
        default = inspect.signature(estimator).parameters[name].default
        assert name in different or default == parameter.default
    public = {name for name in dir(theirs) if not name.startswith("_")} - {"unused_param"}
    # scikit-learn also sets the other estimators' parameters, to values that nothing reads.
    assert public - set(dir(ours)) <= {
        "C",
        "nu",
        "epsilon",
        "class_weight",
        "probability",
        "random_state",
    }


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "kernel",
    [
        {"kernel": "rbf"},
        {"kernel": "linear"},
        {"kernel": "poly", "degree": 2, "coef0": 1, "gamma": "auto"},
        {"kernel": "sigmoid", "gamma": 0.02},
    ],
)
def test_gives_the_same_model(estimator, form, classes, kernel):
    # An offset gives a one-class boundary a direction under every kernel.
    data, y = (
        form(X + 2 * (estimator is OneClassSVM) * (X != 0.3)),
        targets(estimator(), X, classes),
    )
    options = {**kernel, "tol": 1e-7} | ({"nu": 0.71} if "nu" in estimator().get_params() else {})
    ours, theirs = estimator(**options).fit(data, y), namesake(estimator)(**options).fit(data, y)
    # LIBSVM keeps its kernel values in float32.
    close = {"atol": 2e-4, "rtol": 2e-4}
    np.testing.assert_allclose(values(ours, NEW), values(theirs, NEW), **close)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, **close)
    if kernel["kernel"] == "rbf":
        for name in (
            "support_",
            "n_support_",
            "support_vectors_",
            "dual_coef_",
            "shape_fit_",
            "fit_status_",
        ):
            mine, expected = getattr(ours, name), getattr(theirs, name)
            assert hasattr(mine, "toarray") == hasattr(expected, "toarray")
            np.testing.assert_allclose(dense(mine), dense(expected), atol=2e-3)
        assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    if kernel["kernel"] == "linear":
        np.testing.assert_allclose(dense(ours.coef_), dense(theirs.coef_), **close)


@pytest.mark.parametrize("break_ties", [False, True])
def test_votes_and_pair_values_are_the_same(break_ties):
    y, grid = np.array(list("abcde"))[targets(SVC(), X, 5, noise=2)], rows(3000, 6, seed=3)
    options = {"break_ties": break_ties, "tol": 1e-8, "class_weight": {"b": 2}}
    ours, theirs = SVC(**options).fit(X, y), sklearn.svm.SVC(**options).fit(X, y)
    assert (ours.predict(grid) == theirs.predict(grid)).all()
    assert ours.class_weight_.tolist() == theirs.class_weight_.tolist()
    for model in (ours, theirs):
        model.decision_function_shape = "ovo"
    np.testing.assert_allclose(values(ours, NEW), values(theirs, NEW), atol=1e-5)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_precomputed_and_callable_kernels_match_the_built_in_one(estimator):
    y, options = targets(estimator(), X, 3), {"tol": 1e-9}
    built_in = estimator(gamma=1 / 6, **options).fit(X, y)
    given = estimator(kernel="precomputed", **options).fit(rbf_kernel(X), y)
    called = estimator(kernel=rbf_kernel, **options).fit(X, y)
    np.testing.assert_allclose(values(given, rbf_kernel(NEW, X)), values(built_in, NEW), atol=1e-7)
    np.testing.assert_allclose(values(called, NEW), values(built_in, NEW), atol=1e-7)
    assert (called.support_vectors_ == X[called.support_]).all()


def test_a_kernel_function_may_compare_strings():
    def shared_letters(first, second):
        return [[len(set(a) & set(b)) for b in second] for a in first]

    model = SVC(kernel=shared_letters).fit(["ab", "abc", "xy", "xyz"], [0, 0, 1, 1])
    assert model.predict(["cab", "zyx"]).tolist() == [0, 1]


def test_cross_validation_slices_a_precomputed_kernel():
    y = targets(SVC(), X)
    expected = cross_val_score(SVC(gamma=1 / 6), X, y)
    assert (cross_val_score(SVC(kernel="precomputed"), rbf_kernel(X), y) == expected).all()


def test_a_pipeline_searches_in_worker_processes():
    y, grid = targets(SVC(), X), {"svc__C": [0.1, 10], "svc__gamma": [0.01, 0.3]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), svc(tol=1e-6)), grid, n_jobs=n_jobs).fit(X, y)
        for svc, n_jobs in ((SVC, 2), (sklearn.svm.SVC, 1))
    )
    assert (ours.cv_results_["mean_test_score"] == theirs.cv_results_["mean_test_score"]).all()


def test_meta_estimators_get_the_same_results():
    y = targets(SVC(), X, 3)
    ours, theirs = (
        CalibratedClassifierCV(svc(tol=1e-7)).fit(X, y) for svc in (SVC, sklearn.svm.SVC)
    )
    np.testing.assert_allclose(ours.predict_proba(NEW), theirs.predict_proba(NEW), atol=1e-4)
    for estimator in (SVC, SVR, NuSVR):
        y = targets(estimator(), X)
        ours, theirs = (
            RFE(svm(kernel="linear")).fit(X, y) for svm in (estimator, namesake(estimator))
        )
        assert ours.ranking_.tolist() == theirs.ranking_.tolist()


def test_weights_are_routed_as_metadata():
    y, weight = targets(SVC(), X), np.arange(len(X)) % 3
    with sklearn.config_context(enable_metadata_routing=True):
        routed = make_pipeline(SVC().set_fit_request(sample_weight=True)).fit(
            X, y, sample_weight=weight
        )
        assert (values(routed, NEW) == values(SVC().fit(X, y, weight), NEW)).all()


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_data_frames(library, estimator):
    frame, y = library.DataFrame(dict(zip("abcdef", X.T, strict=True))), targets(estimator(), X)
    model = estimator().fit(frame, None if y is None else library.Series(y))
    assert model.feature_names_in_.tolist() == list("abcdef")
    np.testing.assert_allclose(values(model, frame), values(estimator().fit(X, y), X), atol=1e-12)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("bacdef")])
    assert not hasattr(model.fit(X, y), "feature_names_in_")


def test_a_pickle_holds_the_model_but_not_what_prediction_cached():
    model = SVC().fit(X, targets(SVC(), X))
    before, expected = pickle.dumps(model), values(model, rows(2000, 6))
    model.predict(X[:1])
    assert pickle.dumps(model) == before
    assert (values(pickle.loads(before), rows(2000, 6)) == expected).all()
