"""Every formulation against a 320-bit reference, over extreme scales, offsets and values of C."""

import warnings

import numpy as np
import pytest
from problems import ESTIMATORS
from reference import reference_model
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, NuSVC, OneClassSVM, verify
from widemargin.core.errors import InputError
from widemargin.model.verify import verify_model
from widemargin.training.data import resolve_kernel, tolerance


def draw(estimator, seed):
    random = np.random.default_rng([seed, ESTIMATORS.index(estimator)])
    n, d = random.integers(6, 11), random.integers(1, 4)
    points = random.normal(size=(n, d))
    signal = points.sum(axis=1) + random.choice([0.1, 1.0]) * random.normal(size=n)
    y = np.where(signal > np.median(signal), 1.0, -1.0) if estimator in (SVC, NuSVC) else signal
    scale = 10.0 ** random.integers(-6, 7, random.choice([1, d]))
    X = points * scale + random.choice([0.0, 10.0 ** random.integers(0, 10)])
    choices = {
        "C": 10.0 ** random.integers(-4, 10),
        "nu": random.uniform(0.1, 0.5),
        "kernel": str(random.choice(["linear", "rbf", "poly"])),
        "gamma": str(random.choice(["scale", "auto"])),
        "degree": 2,
        "coef0": 1.0,
    }
    model = estimator(**{k: v for k, v in choices.items() if k in estimator().get_params()})
    return model, X, y, random.integers(1, 3, n).astype(float)


def objective(model, y):
    """The dual's value, which is unique where the solution is not."""
    beta = model.coef[:, 0] * model.scale[0]
    form = model.formulation
    squared_norm = beta @ model.plain(model.vectors) @ beta
    linear = 0.0 if form.name in ("nu_svc", "one_class") else beta @ y[model.support]
    tube = form.epsilon * np.abs(beta).sum() if form.name == "epsilon_svr" else 0.0
    terms = np.abs(beta) @ np.abs(model.plain(model.vectors)) @ np.abs(beta)
    return linear - tube - 0.5 * squared_norm, 1e-14 * terms


def rounding(model):
    return np.finfo(float).eps * (np.abs(model.plain(model.vectors)) @ np.abs(model.coef)).max()


def compare(estimator, seed):
    model, X, y, weight = draw(estimator, seed)
    settings = model._settings()
    kernel, tol = resolve_kernel(settings, X, weight), tolerance(settings, y, weight)
    reference = reference_model(settings.form, kernel, tol, X, y, weight)
    attainable = reference is not None and verify_model(reference, X, y, weight).converged
    rows = sparse.csr_array(X) if seed % 4 == 0 else X
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        try:
            model.fit(rows, y, sample_weight=weight)
        except InputError:
            assert not attainable
            return False
    checked = verify(model, rows, y, sample_weight=weight)
    if model.certificate_.converged:
        assert checked.converged
        assert checked.kkt_violation <= tol
        assert not caught
    else:
        # Where one rounding of f is wider than tol, a model passes only if two of them coincide.
        assert not attainable or rounding(reference) > tol
        assert any(cure in str(caught[0].message) for cure in ("Lower C", "To cure it"))
    if attainable and estimator is not OneClassSVM:
        (ours, noise), (best, _) = objective(model.model_, y), objective(reference, y)
        assert abs(ours - best) <= 1e-2 * abs(best) + noise
    return attainable


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("first", range(0, 60, 15))
def test_converges_exactly_when_float64_allows(estimator, first):
    attainable = [compare(estimator, seed) for seed in range(first, first + 15)]
    assert sum(attainable) >= 5
