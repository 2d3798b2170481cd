import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

import numpy as np
import pytest
from problems import rows, targets
from threadpoolctl import threadpool_info, threadpool_limits

from widemargin import SVC
from widemargin.compute import budgets


@pytest.mark.parametrize(
    ("n_jobs", "threads"), [(None, 8), (-1, 8), (-2, 7), (-20, 1), (3, 3), (99, 8)]
)
def test_n_jobs_follows_joblib(monkeypatch, n_jobs, threads):
    monkeypatch.setattr(budgets, "usable_cores", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert budgets.thread_count(n_jobs) == threads


def test_a_worker_process_takes_its_share_of_cores_and_memory(monkeypatch):
    monkeypatch.setattr(budgets, "usable_cores", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    whole = budgets.cache_bytes(None)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert budgets.thread_count(None) == 2
    assert budgets.cache_bytes(None) == whole // 4


def counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_any_thread_can_limit_and_restore_the_blas_threads():
    before = counts()
    with ThreadPoolExecutor(1) as other:
        here, there = (lambda call: call()), (lambda call: other.submit(call).result())
        for enter, leave in product((here, there), repeat=2):
            limit = budgets.one_blas_thread()
            enter(limit.__enter__)
            assert counts() <= {1}
            leave(partial(limit.__exit__, None, None, None))
            assert counts() == before


def test_overlapping_fits_restore_the_blas_threads():
    with threadpool_limits(2, "blas"):
        before = counts()
        first, second = budgets.one_blas_thread(), budgets.one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert counts() <= {1}
        second.__exit__(None, None, None)
        assert counts() == before


def test_a_fit_allocates_no_kernel_matrix_past_its_budget():
    X = rows(6000, 40)
    y = targets(SVC(), X)
    SVC().fit(X[:1000], y[:1000])
    tracemalloc.start()
    model = SVC(cache_size=8).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.certificate_.converged
    assert 8 * 2**20 < peak < 8 * 2**20 + 3 * X.nbytes + 8e6 < len(X) ** 2 * np.float32().nbytes / 4


@pytest.mark.parametrize(
    ("files", "cores"),
    [(["250000 100000"], 3), (["max 100000"], 8), (["50", "100"], 1), (["-1", "100"], 8)],
)
def test_a_containers_quota_limits_the_cores(files, cores, tmp_path, monkeypatch):
    names = [tmp_path / str(number) for number in range(len(files))]
    for name, text in zip(names, files, strict=True):
        name.write_text(f"{text}\n")
    monkeypatch.setattr(budgets, "_CGROUP_QUOTAS", ([tmp_path / "absent"], names))
    monkeypatch.setattr("os.cpu_count", lambda: 8)
    assert budgets._core_quota.__wrapped__() == cores
