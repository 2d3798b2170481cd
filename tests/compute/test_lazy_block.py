"""SMO on a block whose lines are computed as they are needed."""

import numpy as np
import pytest
from problems import FORMS, rows, targets, values

from widemargin import SVC, SVR, NuSVC, NuSVR, verify
from widemargin.compute import lazy_block
from widemargin.compute.workspace import Workspace


@pytest.fixture(autouse=True)
def spoilt_scratch(monkeypatch):
    """A line that is read before it is computed then spoils the fit."""
    monkeypatch.setattr(
        Workspace, "scratch", lambda work, entries: np.full(entries + 2**16, np.nan, work.dtype)
    )


@pytest.mark.parametrize("estimator", [SVC, NuSVC, SVR, NuSVR])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("density", [1.0, 0.2])
def test_the_optimum_is_that_of_whole_blocks(monkeypatch, estimator, form, density):
    X = rows(900, 20, density)
    y = targets(estimator(), X, 3)
    lazy = estimator(tol=1e-5).fit(form(X), y)
    monkeypatch.setattr(lazy_block, "_MOST_PANEL_BYTES", 0)
    whole = estimator(tol=1e-5).fit(form(X), y)
    assert verify(lazy, X, y).converged
    np.testing.assert_allclose(values(lazy, X), values(whole, X), atol=1e-3)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("rare", [0, 1])
def test_a_class_with_every_multiplier_at_its_bound_has_no_line_to_read(kernel, rare):
    X, y = rows(40, 3), np.where(np.arange(40) < 10, rare, 1 - rare)
    X[:10] += 1
    model = NuSVC(nu=0.5, kernel=kernel, coef0=1).fit(X, y)
    assert verify(model, X, y).converged
    assert model.n_iter_[0] < 100
