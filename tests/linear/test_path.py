"""Fits along a path of C, which share their preparation."""

import numpy as np
import pytest
from linear_problems import KINDS, labels, make
from problems import FORMS, rows, values
from scipy import sparse

from widemargin import verify
from widemargin.model.verify_linear import verify_linear
from widemargin.training.linear.data import LinearData
from widemargin.training.linear.path import fit_linear_path
from widemargin.training.linear.settings import LinearSettings

CS = 2.0 ** np.arange(-5, 16, 2)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", FORMS)
def test_every_fold_and_cost_on_a_path_is_at_its_own_optimum(kind, form):
    X = rows(400, 6, 0.6)
    y, X = labels(kind, X), form(X + np.array([1e5, 0, 0, 0, 0, 0]) * (kind != "joint"))
    settings = LinearSettings(make(kind)._form())
    data = LinearData(X, settings)
    for fold in range(2):
        weight = 1.0 * (np.arange(400) % 3 != fold)
        path = fit_linear_path(data, y, weight, settings, CS)
        for C, (model, trouble) in zip(CS, path, strict=True):
            assert (model.formulation.C, trouble) == (C, None)
            assert verify_linear(model, X, y, weight).converged
            assert not model.dual[:, weight == 0].nnz


@pytest.mark.parametrize("kind", KINDS)
def test_empty_columns_change_nothing(kind):
    X = rows(60, 5, 0.6) + np.array([0, 0, 1e3, 0, 0]) * (kind != "joint")
    y, used = labels(kind, X), [3, 70, 900, 901, 4999]
    spread = sparse.lil_matrix((60, 5000))
    spread[:, used] = X
    model = make(kind, tol=1e-9, warm_start=True).fit(spread, y)
    assert verify(model, spread, y).converged
    assert not np.delete(model.coef_, used, axis=-1).any()
    expected = values(make(kind, tol=1e-9).fit(X, y), X)
    np.testing.assert_allclose(values(model, spread), expected, atol=1e-3)
    assert model.set_params(tol=1e-4).fit(spread, y).n_iter_ <= 1
