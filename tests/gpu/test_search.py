"""The searches score the same cells on the GPU as on the CPU."""

import numpy as np
import pytest
from problems import rows, targets
from sklearn.base import clone

from widemargin import SVCCV, SVRCV, LinearSVCCV
from widemargin.solvers.kernel import descent

X = rows(8, 2)
SQUARES = "neg_mean_squared_error"


def mean_value(model, X, y):
    return model.decision_function(X).mean()


@pytest.mark.parametrize(
    "search",
    [
        SVCCV(Cs=[0.5, 4], gammas=[0.5], cv=2, scoring=mean_value),
        SVRCV(Cs=[0.2, 1], gammas=["scale"], cv=2, scoring=SQUARES, refit=False),
        LinearSVCCV(Cs=[0.5, 4], cv=2, scoring=mean_value),
    ],
    ids=lambda search: type(search).__name__,
)
def test_the_scores_are_the_cpus(gpu, search):
    y = targets(search, X)
    ours = clone(search).set_params(device="cuda").fit(gpu.asarray(X), gpu.asarray(y))
    theirs = clone(search).fit(X, y)
    for name in ("split0_test_score", "split1_test_score"):
        np.testing.assert_allclose(ours.cv_results_[name], theirs.cv_results_[name], atol=0.01)
    if search.refit:
        assert ours.best_estimator_.device == "cuda"
        assert (ours.predict(gpu.asarray(X)) == theirs.predict(X)).all()


def test_folds_and_values_of_c_are_one_batch(gpu, monkeypatch):
    batches, start = [], descent.Descent.__init__
    monkeypatch.setattr(descent.Descent, "__init__", lambda *a: batches.append(a[2]) or start(*a))
    SVCCV(Cs=[1, 2, 4], gammas=[1], cv=2, refit=False, device="cuda").fit(X, np.arange(8) % 2)
    assert [len(dual.batch.sizes) for dual in batches] == [6]
