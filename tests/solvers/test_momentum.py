"""Momentum and the late cache, on problems too slow for SMO alone."""

import numpy as np
import pytest
from problems import rows, targets
from sklearn.metrics.pairwise import rbf_kernel

from widemargin import SVC, SVR, NuSVC, NuSVR, verify
from widemargin.compute import cpu
from widemargin.compute.state import State
from widemargin.solvers.kernel.momentum import Momentum


@pytest.fixture
def without_newton(monkeypatch):
    monkeypatch.setattr(State, "newton_cost", 1e9)


@pytest.mark.parametrize("model", [SVC(C=300), NuSVC(nu=0.05), SVR(C=5), NuSVR(C=5)], ids=repr)
def test_a_push_keeps_the_sums_the_boxes_and_the_scores(monkeypatch, without_newton, model):
    X, pushes, push = rows(900, 10), [], Momentum._push
    K = rbf_kernel(X, gamma=0.1)

    def checked(self, p, steps, cut):
        state = self.state
        beta, lower, upper, _, group = state.dual.variables
        before, score, chosen = beta.copy(), state.score.copy(), state.dual.batch.rows
        pushes.append(push(self, p, steps, cut))
        assert ((lower <= beta) & (beta <= upper)).all()
        np.testing.assert_allclose(
            np.bincount(group.ravel(), (beta - before).ravel()), 0, atol=1e-9
        )
        rise = K[np.ix_(chosen, chosen)] @ ((beta - before).sum(axis=0) - cut)
        np.testing.assert_allclose(state.score - score, rise, atol=1e-3)
        return pushes[-1]

    monkeypatch.setattr(Momentum, "_push", checked)
    y = targets(model, X)
    assert verify(model.set_params(gamma=0.1).fit(X, y), X, y).converged
    assert any(pushes)


def test_momentum_saves_steps(monkeypatch, without_newton):
    X, model = rows(1500, 10), SVR(C=5, gamma=0.1)
    y = targets(model, X)
    steps = model.fit(X, y).n_iter_
    monkeypatch.setattr(cpu.CpuState, "has_momentum", False)
    assert steps < 0.8 * model.fit(X, y).n_iter_


@pytest.mark.parametrize("classes", [2, 3])
def test_a_cache_that_opens_late_changes_no_answer(monkeypatch, classes):
    monkeypatch.setattr(cpu, "_CACHE_BELOW_SLOTS", 0)
    monkeypatch.setattr(cpu, "_CACHE_AFTER_MOVES", 1)
    opened, open_cache = [], cpu.CpuState._open_cache
    monkeypatch.setattr(
        cpu.CpuState, "_open_cache", lambda s, w: opened.append(w) or open_cache(s, w)
    )
    X = rows(1500, 8)
    y = targets(SVC(), X, classes=classes)
    assert verify(SVC(C=100, probability=True).fit(X, y), X, y).converged
    assert any(opened)
