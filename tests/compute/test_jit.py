"""Start-up, in processes of their own."""

import os
import subprocess
import sys

import pytest

# Compiles the smallest compiled function, and says whether it came from the cache.
SMALLEST = """
import numpy as np
from widemargin.compute.pool import _finished
assert _finished(np.zeros(4, np.int64))
print(sum(_finished.stats.cache_hits.values()))
"""


def run(code, stderr=subprocess.PIPE, **environment):
    command, environment = [sys.executable, "-c", code], {**os.environ, **environment}
    return subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, stderr=stderr, text=True, check=True
    )


def test_importing_loads_nothing_heavy():
    code = "import sys, widemargin; print({'numpy', 'numba', 'sklearn'} & set(sys.modules))"
    assert run(code).stdout == "set()\n"


def test_compiling_is_announced_on_a_terminal_and_happens_once(tmp_path):
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    hits = [run(SMALLEST, terminal, NUMBA_CACHE_DIR=str(tmp_path)).stdout for _ in range(2)]
    assert hits == ["0\n", "1\n"]
    assert os.read(screen, 1000).count(b"compiling") == 1
    os.close(screen)
    os.close(terminal)


def test_works_when_no_folder_is_writable():
    # Numba tests each folder with a temporary file. Permissions would not stop a test run as root.
    refuse = """
import tempfile
def refuse(*args, **kwargs):
    raise PermissionError
tempfile.TemporaryFile = refuse
"""
    results = [run(refuse + SMALLEST) for _ in range(2)]
    assert [(result.stdout, result.stderr) for result in results] == [("0\n", "")] * 2


def test_cached_code_loads_without_the_compiler_and_a_late_blas_is_held_too():
    code = """
import sys
from threadpoolctl import threadpool_info
from widemargin.compute.budgets import one_blas_thread
def counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
before = counts()
with one_blas_thread():
    print("scipy.linalg" in sys.modules)
    import scipy.linalg
    with one_blas_thread():
        assert counts() <= {1}
assert counts() == before
"""
    run(SMALLEST)
    assert run(SMALLEST + code).stdout == "1\nFalse\n"
