"""On worker processes, a kernel fit gives the model and the certificate of a local one."""

import pickle

import numpy as np
import pytest
from chunked import chunked, dual_objective, otherwise_chunked, sorted_problem
from problems import ESTIMATORS, rows, values
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVR, NotSeparableError, NuSVR, load, save, verify
from widemargin.solvers.cluster import kernel_solver
from widemargin.solvers.cluster.state import ClusterState
from widemargin.solvers.progress import watching
from widemargin.training.kernel import fit

pytestmark = pytest.mark.usefixtures("client")


def assert_like_local(model, X, y, weight=None):
    local = clone(model).fit(X, y, weight)
    checked, claimed = verify(model, X, y, weight), model.certificate_
    assert claimed.converged
    assert checked.converged
    assert checked.kkt_violation <= claimed.kkt_violation + 1e-12
    assert model.model_.tol == pytest.approx(local.model_.tol)
    assert model.model_.kernel.gamma == pytest.approx(local.model_.kernel.gamma)
    assert dual_objective(model) == pytest.approx(dual_objective(local), rel=2e-3)
    np.testing.assert_allclose(values(model, X), values(local, X), atol=5e-3, rtol=1e-2)


@pytest.mark.parametrize("as_sparse", [False, True])
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_formulation_reaches_the_local_optimum(kind, as_sparse):
    X, y = sorted_problem(kind(), 700, density=0.5 if as_sparse else 1.0)
    model = kind(**{"nu": 0.3} if "nu" in kind().get_params() else {})
    model.fit(chunked(X, as_sparse), otherwise_chunked(y))
    assert sparse.issparse(model.support_vectors_) == as_sparse
    assert_like_local(model, X, y)


@pytest.mark.parametrize(
    ("model", "columns"),
    [
        (SVC(kernel="poly", degree=2, coef0=1), 4),
        (SVC(kernel="linear"), 4),
        (SVC(shrinking=False), 4),
        (SVC(tol=1e-7), 4),
        (SVC(C=10), 40),
        (SVR(epsilon=0), 4),
    ],
    ids=["poly", "linear", "no shrinking", "float64", "cached", "no tube"],
)
def test_other_kernels_and_settings(model, columns):
    X, y = sorted_problem(model, 900, columns)
    assert_like_local(model.fit(chunked(X), y), X, y)


def test_dense_rows_that_are_mostly_zeros_give_dense_vectors():
    X, y = sorted_problem(SVC(), 600, 12, density=0.2)
    model = SVC().fit(chunked(X), y)
    assert isinstance(model.support_vectors_, np.ndarray)
    assert_like_local(model, X, y)


def test_a_narrowed_problem_stays_on_the_workers_while_it_is_large(monkeypatch):
    narrowed, restrict = [], ClusterState.restrict

    def recorded(*arguments):
        narrowed.append(restrict(*arguments))
        return narrowed[-1]

    monkeypatch.setattr(ClusterState, "restrict", recorded)
    X, y = sorted_problem(SVC(), 2200)
    assert_like_local(SVC().fit(chunked(X), y), X, y)
    on_driver = [state.sizes.sum() for state in narrowed if not isinstance(state, ClusterState)]
    assert 0 < len(on_driver) < len(narrowed)
    assert max(on_driver) < len(X) / 4


@pytest.mark.parametrize("batch_slots", [10**6, 100])
def test_classes_weights_and_probabilities(monkeypatch, batch_slots):
    monkeypatch.setattr(fit, "_BATCH_SLOTS", batch_slots)
    X, y = sorted_problem(SVC(), classes=4)
    y, weight = np.array(list("abcd"))[y], np.arange(len(X)) % 3 * (np.arange(len(X)) > 120)
    model = SVC(class_weight={"a": 2, "c": 0}, probability=True, random_state=0)
    model.set_params(decision_function_shape="ovo").fit(chunked(X), y, otherwise_chunked(weight))
    assert model.classes_.tolist() == ["a", "b", "d"]
    assert_like_local(model, X, y, weight)
    assert verify(model, chunked(X), y, weight).converged
    local = clone(model).fit(X, y, weight)
    assert np.abs(model.predict_proba(X) - local.predict_proba(X)).mean() < 0.02


def test_a_hard_margin_is_found_or_refused():
    X = rows(700, 2)
    y = X[:, 0] > 0
    X[:, 0] += np.where(y, 0.3, -0.3)
    assert_like_local(SVC(C=np.inf, kernel="linear").fit(chunked(X), y), X, y)
    y[X[:, 0].argmax()] = False
    with pytest.raises(NotSeparableError):
        SVC(C=np.inf, kernel="linear").fit(chunked(X), y)


def test_a_tube_of_no_width():
    X, y = sorted_problem(SVR(), 150)
    model = NuSVR(nu=1, C=100, gamma=2).fit(chunked(X), y)
    assert model.model_.formulation.epsilon == 0
    assert_like_local(model, X, y)


def test_rows_that_the_last_stage_puts_in_doubt_join_it(monkeypatch):
    monkeypatch.setattr(kernel_solver, "allowance_for", lambda sizes: sizes // 10)
    X, y = sorted_problem(SVC())
    assert_like_local(SVC().fit(chunked(X), y), X, y)


def test_the_workers_change_to_float64_before_every_row_is_in_doubt(monkeypatch):
    sizes_of, gather_core, cores = kernel_solver.sizes_of, kernel_solver.gather_core, []

    def as_if_far_larger(*arguments):
        sizes = sizes_of(*arguments)
        return sizes._replace(masses=1e6 * sizes.masses)

    def recorded(*arguments, **options):
        cores.append(gather_core(*arguments, **options))
        return cores[-1]

    monkeypatch.setattr(kernel_solver, "sizes_of", as_if_far_larger)
    monkeypatch.setattr(kernel_solver, "gather_core", recorded)
    X = rows(900, 2)
    y = X[:, 0] > 0
    model = SVC().fit(chunked(X), y)
    assert_like_local(model, X, y)
    assert len(cores[-1].shard.y) < 1.5 * len(model.support_) < len(X) / 3


def test_unscaled_data_on_which_smo_crawls():
    X, y = sorted_problem(SVC(), 300, 2)
    model = SVC(kernel="poly", gamma=1, coef0=1).fit(chunked(X * 8), y)
    assert model.certificate_.converged
    assert verify(model, X * 8, y).converged


@pytest.mark.parametrize("limit", [{"max_iter": 150}, {"max_time": 1e-3}])
def test_a_stopped_fit_has_an_honest_certificate(limit):
    X, y = sorted_problem(SVC())
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = SVC(**limit).fit(chunked(X), y)
    checked = verify(model, X, y)
    assert model.certificate_.kkt_violation == pytest.approx(checked.kkt_violation, rel=1e-2)
    assert model.certificate_.duality_gap == pytest.approx(checked.duality_gap, rel=1e-2)


def test_the_result_is_an_ordinary_model(tmp_path):
    X, y = sorted_problem(SVC(), 400)
    reports = []
    with watching(reports.append):
        model = SVC(class_weight="balanced").fit(chunked(X[50:]), y[50:])
    assert reports[-1].violation < reports[0].violation
    assert_like_local(model, X[50:], y[50:])
    assert b"dask" not in pickle.dumps(model)
    save(model, tmp_path / "model")
    assert verify(load(tmp_path / "model"), X[50:], y[50:]).converged
    there, here = verify(model, chunked(X[50:]), y[50:]), verify(model, X[50:], y[50:])
    assert there.kkt_violation == pytest.approx(here.kkt_violation)
    assert there.duality_gap == pytest.approx(here.duality_gap)
    assert not verify(model, chunked(X[50:]), 1 - y[50:]).converged
