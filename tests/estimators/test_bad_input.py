import numpy as np
import pytest
import sklearn.svm
from problems import ESTIMATORS, FORMS, rows, targets
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, SVR, NuSVR, save, verify

X, Y = rows(6, 3), np.arange(6) % 2


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_bad_cell_is_named_with_its_place(estimator, form, value, name):
    bad = X.copy()
    bad[0, 0], bad[1, 2] = 0, value
    model = estimator().fit(X, targets(estimator(), X))
    for call in (lambda: estimator().fit(form(bad), Y), lambda: model.predict(form(bad))):
        with pytest.raises(ValueError, match=f"{name} at row 1, column 2"):
            call()


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (SVC(), (X, np.ones(6)), "two classes, but y has 1 class, 1.0"),
        (SVC(), (X, Y, Y), "weight above zero have 1 class, 1"),
        (SVC(), (X[:0], Y[:0]), "0 sample"),
        (SVC(), (X[:, :0], Y), "0 feature"),
        (SVC(), (X[:, 0], Y), "Expected 2D array"),
        (SVC(), (X, Y[:5]), "X has 6 rows, and y has 5"),
        (SVC(), (X, None), "y is None"),
        (SVC(), (X, X[:, 0]), "continuous"),
        (SVC(), (X, [0, 1, 0, np.nan, 0, 1]), "y contains NaN at row 3"),
        (SVC(), (X, ["a", "b", None, "b", "a", "b"]), "None .* at row 2"),
        (SVR(), (X, [0, 1, np.inf, 0, 0, 1]), "y contains infinity at row 2"),
        (SVC(), (X, Y, np.ones(5)), r"sample_weight has the shape \(5,\)"),
        (SVC(), (X, Y, [1, 1, 1, 1, -1, 1]), "negative at row 4"),
        (SVC(), (X, Y, np.zeros(6)), "weight is zero"),
        (SVC(class_weight={5: 2}), (X, Y), "class_weight names 5"),
        (SVC(class_weight={0: -1}), (X, Y), "class_weight for 0 is -1"),
        (SVC(kernel="precomputed"), (X, Y), "square"),
        (SVC(kernel=lambda a, b: a), (X, Y), r"returned the shape \(6, 3\)"),
        (SVC(kernel="poly", gamma=1, degree=50), (X * 1e9, Y), "overflow"),
        (SVC(), (X * 1e200, Y), "variance of X overflows"),
        (NuSVR(C=np.inf), (X, Y), "must be finite"),
    ],
)
def test_errors_name_their_cause(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)
    assert not hasattr(model, "n_features_in_")


def test_sparse_indices_outside_the_matrix():
    one_based = sparse.csr_array((X.ravel(), np.tile([1, 2, 3], 6), np.arange(7) * 3), X.shape)
    for call in (lambda rows: SVC().fit(rows, Y), SVC().fit(X, Y).predict):
        with pytest.raises(ValueError, match="row 0 has an entry in column 3"):
            call(one_based)


def test_an_edited_model_predicts_accordingly():
    for kernel in ("linear", "rbf"):
        model = SVC(kernel=kernel).fit(X, Y)
        before = model.decision_function(X)
        model.dual_coef_ *= 2
        model.intercept_ *= 2
        np.testing.assert_allclose(model.decision_function(X), 2 * before)
        with pytest.raises(ValueError, match="shape"):
            model.dual_coef_ = np.ones((2, 2))


BAD_VALUES = {
    "C": [0, -1, np.nan, "1"],
    "nu": [0, 1.1],
    "epsilon": [-1, np.inf],
    "kernel": ["RBF", None],
    "degree": [-1, 2.5],
    "gamma": ["fast", -1, np.inf, np.ones(2)],
    "coef0": [np.nan],
    "tol": [0, None],
    "cache_size": [0],
    "class_weight": ["equal", [1, 2]],
    "max_iter": [-2, 1.5],
    "max_time": [0],
    "n_jobs": [0],
    "verbose": ["yes"],
    "decision_function_shape": ["ova"],
    "device": ["tpu"],
    "shrinking": ["no"],
    "probability": [None],
    "break_ties": [2],
    "warm_start": ["no"],
    "random_state": ["seed"],
}


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_parameter_is_checked(estimator):
    for name in estimator().get_params():
        for value in BAD_VALUES[name]:
            with pytest.raises(ValueError, match=f"'{name}' parameter"):
                estimator(**{name: value}).fit(X, Y)


def test_prediction_checks_the_columns_and_that_there_is_a_model():
    with pytest.raises(ValueError, match="X has 2 features, but SVC is expecting 3"):
        SVC().fit(X, Y).predict(X[:, :2])
    for call in (SVC().predict, lambda rows: verify(SVC(), rows, Y)):
        with pytest.raises(NotFittedError):
            call(X)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_fitted_attribute_says_that_there_was_no_fit(estimator):
    assert not hasattr(estimator(), "certificate_")
    with pytest.raises(NotFittedError, match=f"This {estimator.__name__} is not fitted"):
        _ = estimator().certificate_


def test_the_wrong_kind_of_model_is_told_what_to_pass():
    pipeline = make_pipeline(StandardScaler(), SVC()).fit(X, Y)
    for model, cure in [
        (pipeline, r"pass model\[-1\] and"),
        (sklearn.svm.SVC().fit(X, Y), "from_sklearn"),
        (X, "The model comes first"),
    ]:
        with pytest.raises(TypeError, match=cure):
            verify(model, X, Y)
    assert verify(pipeline[-1], pipeline[:-1].transform(X), Y).converged
    with pytest.raises(ValueError, match="the model first"):
        save("model.wm", pipeline)
