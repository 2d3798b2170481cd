"""How many threads, and how much memory, one fit or prediction may use."""

import math
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

# The default kernel cache. Memory is touched only as rows are stored, and several fits may run.
CACHE_SHARE = 1 / 4
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# In each version of cgroups, the files that give a container's processor time and its period.
_CGROUP_QUOTAS = (
    ["/sys/fs/cgroup/cpu.max"],
    ["/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"],
)


@cache
def _core_quota() -> int:
    """As `joblib.cpu_count`, whose import would be a tenth of a small command's time."""
    cores = os.cpu_count() or 1
    for names in _CGROUP_QUOTAS:
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join(Path(name).read_text() for name in names).split())
            return min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores


def usable_cores() -> int:
    """The cores that this process may use, given its affinity and any container's quota."""
    if hasattr(os, "sched_getaffinity"):
        return min(_core_quota(), len(os.sched_getaffinity(0)))
    return _core_quota()


def _own_cores() -> int:
    # joblib and Dask give each worker process its share of the cores through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return min(usable_cores(), int(share)) if share.isdecimal() and int(share) else usable_cores()


def thread_count(n_jobs: int | None) -> int:
    """None and −1 mean all cores, and −2 all but one."""
    if n_jobs is not None and n_jobs > 0:
        return min(n_jobs, usable_cores())
    return max(1, _own_cores() + 1 + (n_jobs or -1))


@cache
def _usable_memory() -> int:
    import psutil

    limits = [Path(name).read_text().strip() for name in _CGROUP_LIMITS if Path(name).exists()]
    return min([psutil.virtual_memory().total, *(int(x) for x in limits if x.isdecimal())])


def cache_bytes(cache_size: float | None) -> int:
    """`cache_size` is a cap in MB. Free memory plays no part, so that fits are repeatable."""
    if cache_size is not None:
        return int(min(cache_size * 2**20, _usable_memory()))
    return int(CACHE_SHARE * _usable_memory() * _own_cores() / usable_cores())


@cache
def _blas(with_scipy: bool) -> Any:
    """Finding the libraries takes milliseconds, so it is repeated only once SciPy's has loaded."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_blas_lock = threading.Lock()
_blas_limits: dict[Any, Any] = {}
_blas_holders = 0


def _limit_for_any_thread(libraries: Any) -> Any:
    """A limit that is lifted on leaving it as a context, whichever thread does that."""
    limits = libraries.limit(limits=1)
    # Once a thread has set a limit, threadpoolctl ignores the others until it leaves a context.
    with libraries.limit(limits=1):
        return limits


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread. Where fits overlap, the last to leave restores the first's count.

    SciPy has its own BLAS, which is held too if `scipy.linalg` was imported before this call.
    """
    global _blas_holders
    with _blas_lock:
        libraries = _blas("scipy.linalg.lapack" in sys.modules)
        if libraries not in _blas_limits:
            _blas_limits[libraries] = _limit_for_any_thread(libraries)
        _blas_holders += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_holders -= 1
            while _blas_limits and not _blas_holders:
                with _blas_limits.popitem()[1]:
                    pass
