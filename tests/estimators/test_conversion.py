import warnings

import numpy as np
import pandas as pd
import pytest
from libsvm_problems import problem
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widemargin
from widemargin import from_sklearn, load, save, verify
from widemargin.core.errors import InputError

MODELS = [
    svm.SVC(class_weight="balanced"),
    svm.SVC(kernel="linear", decision_function_shape="ovo"),
    svm.SVC(kernel="poly", degree=2, coef0=1, break_ties=True),
    svm.NuSVC(kernel="sigmoid", gamma=0.01),
    svm.SVR(gamma="auto"),
    svm.SVR(epsilon=100),
    svm.NuSVR(kernel="linear"),
    svm.OneClassSVM(nu=0.2),
    svm.LinearSVC(),
    svm.LinearSVC(penalty="l1", fit_intercept=False),
    svm.LinearSVC(multi_class="crammer_singer", max_iter=10**5),
    svm.LinearSVR(max_iter=10**5),
]
NEW = np.random.default_rng(1).normal(size=(300, 5))


def plain(values):
    return values.toarray() if sparse.issparse(values) else values


@pytest.mark.parametrize("model", MODELS, ids=range(len(MODELS)))
@pytest.mark.parametrize(
    ("labels", "layout"), [(("b", "a"), sparse.csr_matrix), ((7, -2, 30, 1), np.array)]
)
def test_a_converted_or_saved_model_gives_the_same_answers(model, labels, layout, tmp_path):
    regresses = type(model).__name__.endswith("R")
    X, y = problem(3 * regresses, labels)
    theirs = clone(model).fit(layout(X), y)
    save(theirs, tmp_path / "model.wm")
    for ours in (from_sklearn(theirs), load(tmp_path / "model.wm")):
        assert type(ours) is getattr(widemargin, type(model).__name__)
        assert not ours.certificate_.converged
        assert list(ours.predict(NEW)) == pytest.approx(list(theirs.predict(NEW)))
        if not regresses:
            assert ours.decision_function(NEW) == pytest.approx(theirs.decision_function(NEW))
        for name in ("coef_", "intercept_", "support_", "dual_coef_"):
            if hasattr(theirs, name) and getattr(model, "epsilon", 0) < 100:
                assert plain(getattr(ours, name)) == pytest.approx(plain(getattr(theirs, name)))


@pytest.mark.parametrize("labels", [(0, 1), (7, -2, 30, 1)])
def test_probabilities_carry_over_and_change_no_prediction(labels):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        theirs = svm.SVC(probability=True, random_state=0).fit(*problem(0, labels))
    ours = from_sklearn(theirs)
    # scikit-learn stops coupling the pairs' probabilities early.
    assert ours.predict_proba(NEW) == pytest.approx(theirs.predict_proba(NEW), abs=6e-3)
    assert ours.predict(NEW).tolist() == theirs.predict(NEW).tolist()


def test_a_precomputed_kernel():
    X, y = problem()
    theirs = svm.SVC(kernel="precomputed").fit(X @ X.T, y)
    expected = theirs.decision_function(NEW @ X.T)
    assert from_sklearn(theirs).decision_function(NEW @ X.T) == pytest.approx(expected)


def test_a_pipeline_keeps_its_other_steps_and_column_names():
    X, y = problem()
    frame = pd.DataFrame(X, columns=list("abcde"))
    theirs = make_pipeline(StandardScaler(), svm.SVC()).set_output(transform="pandas").fit(frame, y)
    ours = from_sklearn(theirs)
    assert (type(ours[-1]), type(theirs[-1])) == (widemargin.SVC, svm.SVC)
    assert ours[-1].feature_names_in_.tolist() == list("abcde")
    assert ours.predict(frame).tolist() == theirs.predict(frame).tolist()


def test_verify_certifies_what_scikit_learn_solved_and_a_refit_is_our_own():
    X, y = problem()
    ours = from_sklearn(svm.SVC(C=3, class_weight={7: 2}).fit(X, y))
    assert verify(ours, X, y).kkt_violation < 2e-3
    assert ours.fit(X, y).certificate_.converged


def test_verify_says_why_a_converted_linear_model_has_no_certificate():
    X, y = [[0.0], [1.0]], [0, 1]
    with pytest.raises(InputError, match="keeps no multipliers"):
        verify(from_sklearn(svm.LinearSVC().fit(X, y)), X, y)


def test_what_cannot_be_converted():
    X, y = problem()
    with pytest.raises(NotFittedError):
        from_sklearn(svm.SVC())
    with pytest.raises(InputError, match="StandardScaler"):
        from_sklearn(StandardScaler().fit(X))
    with pytest.raises(InputError, match="callable kernel"):
        from_sklearn(svm.SVC(kernel=lambda a, b: a @ b.T).fit(X, y))
    with pytest.raises(InputError, match="had no weight"):
        from_sklearn(svm.SVC().fit(X, y, sample_weight=y != 1))
