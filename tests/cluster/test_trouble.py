"""Workers that die or join, data that is lost, and Ctrl-C."""

import _thread
import os
import time

import dask
import dask.array as da
import numpy as np
import psutil
import pytest
from chunked import chunked, dual_objective, sorted_problem

from widemargin import SVC, LinearSVC, verify
from widemargin.compute.cluster import crew
from widemargin.compute.cluster.loopback import loopback_client
from widemargin.core.errors import ClusterError

X, y = sorted_problem(SVC(), 1500)


@pytest.fixture
def at_trip(monkeypatch):
    """Call an action just before the driver waits for its numbered round trip."""

    def arrange(actions):
        results, trips = crew.Crew.results, iter(range(10**6))

        def hooked(self, futures):
            actions.pop(next(trips), lambda: None)()
            return results(self, futures)

        monkeypatch.setattr(crew.Crew, "results", hooked)
        return actions

    return arrange


def kill(client, address):
    psutil.Process(client.run(os.getpid, workers=[address])[address]).kill()


def busiest(client):
    held = client.has_what()
    return max(held, key=lambda address: len(held[address]))


def settles(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def test_ctrl_c_frees_the_workers(client, at_trip):
    lazy, model = chunked(X).persist(), SVC()

    def stored():
        return set().union(*client.run(lambda dask_worker: set(dask_worker.data)).values())

    ours = set(lazy.dask)
    assert settles(lambda: stored() == ours)
    during = []
    at_trip({14: lambda: during.extend(stored()), 15: _thread.interrupt_main})
    # As in an interpreter, the traceback stays alive.
    with pytest.raises(KeyboardInterrupt) as caught:
        model.fit(lazy, y)
    assert set(during) > ours
    assert settles(lambda: stored() == ours)
    assert caught.traceback
    assert not hasattr(model, "model_")
    assert (lazy.compute() == X).all()


@pytest.mark.parametrize("model", [SVC(), LinearSVC(loss="hinge", tol=1e-3)], ids=str)
def test_a_worker_dies_and_its_replacement_joins(client, at_trip, model):
    client.wait_for_workers(2, timeout=60)
    before = set(client.nthreads())

    def replaced():
        assert settles(lambda: set(client.nthreads()) - before)

    pending = at_trip({16: lambda: kill(client, busiest(client)), 19: replaced})
    model.fit(chunked(X), y)
    assert not pending
    assert verify(model, X, y).converged
    if isinstance(model, SVC):
        assert dual_objective(model) == pytest.approx(dual_objective(SVC().fit(X, y)), rel=1e-3)


def test_data_that_cannot_be_rebuilt_is_an_error(client, at_trip):
    client.wait_for_workers(2, timeout=60)
    pieces = zip(np.split(X, 2), client.nthreads(), strict=True)
    futures = [client.scatter(piece, workers=[address]) for piece, address in pieces]
    lazy = da.concatenate([da.from_delayed(future, (750, 4), float) for future in futures])

    # Either worker may hold a copy of the other's piece.
    at_trip({14: lambda: [kill(client, address) for address in client.nthreads()]})
    with pytest.raises(ClusterError, match="Dask cannot rebuild it"):
        SVC().fit(lazy, y)
    client.wait_for_workers(2, timeout=60)


def test_rows_that_come_back_in_another_order_are_an_error(client, at_trip, tmp_path):
    client.wait_for_workers(2, timeout=60)
    np.save(path := tmp_path / "rows.npy", X)
    lazy = da.from_delayed(dask.delayed(np.load)(path), X.shape, float)

    def reorder():
        np.save(path, X[::-1])
        for address in client.nthreads():
            kill(client, address)

    at_trip({6: reorder})
    with pytest.raises(ClusterError, match="came out differently"):
        LinearSVC().fit(lazy, y)
    client.wait_for_workers(2, timeout=60)


def test_a_cluster_with_no_workers_is_an_error(monkeypatch):
    monkeypatch.setattr(crew, "_LOOK_SECONDS", 0.05)
    with (
        loopback_client(n_workers=0),
        dask.config.set({"distributed.comm.timeouts.connect": 1}),
        pytest.raises(ClusterError, match="no running worker for 1 s"),
    ):
        SVC().fit(chunked(X), y)
