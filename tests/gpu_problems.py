"""What the GPU's test files share."""

import numpy as np
from problems import rows, values
from scipy import sparse
from sklearn.base import clone

from widemargin import verify


def agree(estimator, X, y, weight=None, within=0.02):
    """Fit on both, and return the GPU's model."""
    ours = clone(estimator).set_params(device="cuda").fit(X, y, sample_weight=weight)
    theirs = clone(estimator).set_params(tol=1e-6).fit(X, y, sample_weight=weight)
    checked = verify(ours, X, y, weight)
    assert ours.certificate_.converged
    assert checked.converged
    assert checked.kkt_violation <= min(ours.tol, ours.certificate_.kkt_violation + 1e-12)
    if hasattr(ours, "decision_function_shape"):
        ours.decision_function_shape = theirs.decision_function_shape = "ovo"
    np.testing.assert_allclose(values(ours, X), values(theirs, X), atol=within)
    return ours


def very_sparse(n, seed=0):
    """Three columns that matter, among so many that the rows stay sparse."""
    X = rows(n, 3, density=0.8, seed=seed)
    return X, sparse.hstack([X[:, :1], sparse.csr_array((n, 150)), X[:, 1:]], "csr")
