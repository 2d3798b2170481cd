import dask
import pytest

from widemargin.compute.cluster.loopback import loopback_client
from widemargin.estimators.cluster import intake, predicting
from widemargin.solvers.cluster import core, kernel_solver, state
from widemargin.solvers.kernel import decomposition
from widemargin.training.cluster import linear


@pytest.fixture(scope="package")
def cluster():
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        # This long after a worker dies, Dask gives it up for good if it has just been killed again.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        loopback_client(n_workers=2, threads_per_worker=1, silence_logs=100) as client,
    ):
        # Dask holds messages back to batch them, which is much of a tiny fit's time.
        scheduler = client.cluster.scheduler
        streams = *scheduler.client_comms.values(), *scheduler.stream_comms.values()
        for stream in (client.scheduler_comm, *streams):
            stream.interval = 0
        yield client


@pytest.fixture
def client(cluster, monkeypatch):
    """Two worker processes, and limits so low that a thousand rows are too many for the driver."""
    monkeypatch.setattr(intake, "_SMALL_ENTRIES", 0)
    monkeypatch.setattr(predicting, "_ONE_TASK_ENTRIES", 0)
    monkeypatch.setattr(state, "_DRIVER_ROWS", (450, 450))
    monkeypatch.setattr(state, "_SET_ROWS", (400, 400))
    monkeypatch.setattr(decomposition, "_SHORTLIST_ROWS", 300)
    monkeypatch.setattr(kernel_solver, "_LEAST_GROWTH", 50)
    monkeypatch.setattr(core, "_SAMPLE_ROWS", 300)
    monkeypatch.setattr(linear, "_SAMPLE_BYTES", 8000)
    return cluster
