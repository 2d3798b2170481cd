"""These tests run in Numba's simulator, or with WIDEMARGIN_TEST_GPU=1 on a real card."""

import os

import pytest

REAL = bool(os.environ.get("WIDEMARGIN_TEST_GPU"))
if not REAL:
    # Numba reads this when its CUDA target is first imported.
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"


def pytest_configure(config):
    # With NumPy 2.5, numba-cuda 0.30 gives this as it is imported, and here warnings are errors.
    ignored = "ignore:The 'generic' unit:DeprecationWarning:numba.cuda.np.npdatetime_helpers"
    config.addinivalue_line("filterwarnings", ignored)


@pytest.fixture
def simulated(monkeypatch):
    if REAL:
        pytest.skip("This test looks inside the simulator.")
    pytest.importorskip("numba_cuda")
    from numba.core import config

    config.reload_config()
    from simulated_gpu import SimulatedGpu

    return SimulatedGpu(monkeypatch)


@pytest.fixture
def real():
    if not REAL:
        pytest.skip("This test needs a GPU, and WIDEMARGIN_TEST_GPU=1.")
    import cupy

    return cupy


@pytest.fixture
def gpu(request):
    """CuPy, or what stands for it."""
    return request.getfixturevalue("real" if REAL else "simulated")
