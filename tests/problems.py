"""Generated data that several test files use."""

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM

ESTIMATORS = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]
FORMS = [np.asarray, sparse.csr_array]


def rows(n, d=5, density=1.0, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(size=(n, d)) * (random.random((n, d)) < density)


def targets(estimator, X, classes=2, noise=0.3, seed=0):
    """A noisy curved function of X, cut into equal classes if the estimator classifies."""
    random = np.random.default_rng(seed + 1)
    signal = X @ random.normal(size=X.shape[1])
    signal = signal / signal.std() + np.sin(2 * X[:, 0]) + noise * random.normal(size=len(X))
    if is_classifier(estimator):
        return np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes))
    return signal if is_regressor(estimator) else None


def values(model, X):
    return model.predict(X) if is_regressor(model) else model.decision_function(X)


def column(*numbers):
    return np.array(numbers, float)[:, None]


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix
