"""The GPU's memory and launches. This is the only file that imports CuPy."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.errors import DeviceError
from widemargin.core.extras import require_extra

if TYPE_CHECKING:
    from widemargin.compute.cuda.jit import Kernel, Signature

# CUDA 13 supports nothing older.
_LEAST_CAPABILITY, _LEAST_DRIVER = (7, 5), 13_000
# The driver needs some memory for the kernels' code and stacks.
_USABLE_SHARE = 0.95
_OUT_OF_MEMORY = 2
_OTHERWISE = "or use device='cpu'."


def open_card() -> "Card":
    """CuPy's current GPU, or an error that says why there is none."""
    require_extra("gpu", "device='cuda'", DeviceError, _OTHERWISE)
    try:
        import cupy
    except ImportError as error:
        raise DeviceError(f"CuPy does not load. Reinstall it, {_OTHERWISE} {error}") from error
    runtime = cupy.cuda.runtime
    driver = runtime.driverGetVersion()
    if driver < _LEAST_DRIVER:
        found = f"this one supports only CUDA {driver // 1000}" if driver else "none was found"
        raise DeviceError(
            f"device='cuda' needs NVIDIA's driver 580 or later, and {found}. Install it (in a "
            f"container, pass the GPU in, as with `docker run --gpus all`), {_OTHERWISE}"
        )
    try:
        return _card(cupy, runtime.getDevice())
    except runtime.CUDARuntimeError as error:
        raise DeviceError(
            f"device='cuda' found a driver but no usable GPU ({error}). Check `nvidia-smi` and "
            f"CUDA_VISIBLE_DEVICES, {_OTHERWISE}"
        ) from error


@cache
def _card(cupy: Any, number: int) -> "Card":
    return Card(cupy, number)


class Card:
    """Everything runs in order, on CuPy's current stream. Only a copy to the host waits."""

    def __init__(self, cupy: Any, number: int) -> None:
        self.xp, self.number = cupy, number
        properties = cupy.cuda.runtime.getDeviceProperties(number)
        self.name = properties["name"].decode()
        self.capability = properties["major"], properties["minor"]
        if self.capability < _LEAST_CAPABILITY:
            raise DeviceError(
                f"The {self.name} is too old: device='cuda' needs compute capability 7.5 or later. "
                f"Choose another GPU with CUDA_VISIBLE_DEVICES, {_OTHERWISE}"
            )
        self._functions: dict[tuple[Kernel, Signature], Any] = {}

    def free_bytes(self) -> int:
        """What we may take: what the card has free, and what CuPy's pool holds unused."""
        pool = self.xp.get_default_memory_pool()
        free = int(_USABLE_SHARE * self.xp.cuda.runtime.memGetInfo()[0]) + pool.free_bytes()
        return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free

    @contextmanager
    def allocating(self, size: int) -> Iterator[None]:
        """For CuPy's calls that take about `size` bytes, from any thread."""
        try:
            with self.xp.cuda.Device(self.number):
                yield
        except (MemoryError, self.xp.cuda.runtime.CUDARuntimeError) as error:
            # CuPy's pool raises the first, and a direct allocation the second.
            if getattr(error, "status", _OUT_OF_MEMORY) != _OUT_OF_MEMORY:
                raise
            raise DeviceError(
                f"The {self.name} has too little memory: this needs {size / 2**20:,.0f} MB more, "
                f"and {self.free_bytes() / 2**20:,.0f} MB is free. Free some (`nvidia-smi` shows "
                f"what holds it), pass float32 or fewer rows, lower cache_size, {_OTHERWISE}"
            ) from error

    def empty(self, shape: Any, dtype: Any = np.float64) -> Any:
        size = math.prod(shape) if isinstance(shape, tuple) else shape
        with self.allocating(int(size) * np.dtype(dtype).itemsize):
            return self.xp.empty(shape, dtype)

    def unpooled(self, size: int, dtype: Any) -> Any:
        """An array that goes back to the driver when it is dropped, for other libraries to use."""
        pool = self.xp.get_default_memory_pool()
        if pool.get_limit():
            # The limit counts only what the pool gave out.
            return self.empty(size, dtype)
        pool.free_all_blocks()
        with self.xp.cuda.using_allocator(None):
            return self.empty(size, dtype)

    def zeros(self, size: int, dtype: Any = np.float64) -> Any:
        array = self.empty(size, dtype)
        array.fill(0)
        return array

    def upload(self, values: Array, dtype: Any = None) -> Any:
        values = np.ascontiguousarray(values, dtype)
        array = self.empty(values.shape, values.dtype)
        array.set(values)
        return array

    def sparse(self, X: Any) -> Any:
        """A copy of a SciPy CSR matrix, in float64."""
        from cupyx.scipy.sparse import csr_matrix

        if X.nnz > np.iinfo(np.int32).max:
            raise DeviceError(f"CuPy takes under 2³¹ sparse entries. Pass fewer rows, {_OTHERWISE}")
        parts = zip((X.data, X.indices, X.indptr), (np.float64, np.int32, np.int32), strict=True)
        return csr_matrix(tuple(self.upload(*part) for part in parts), shape=X.shape)

    def launch(self, kernel: "Kernel", grid: Any, threads: int, *arguments: Any) -> None:
        """`grid` is a number of blocks, or a pair. Every array is C-contiguous."""
        key = kernel, kernel.signature_of(arguments)
        if key not in self._functions:
            path = kernel.machine_code(key[1], self.capability)
            self._functions[key] = self.xp.RawModule(path=str(path)).get_function(kernel.name)
        self._functions[key](grid if isinstance(grid, tuple) else (grid,), (threads,), arguments)
