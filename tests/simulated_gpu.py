"""A GPU for tests: the part of CuPy that the library uses, over Numba's CUDA simulator.

Left alone, the simulator forgives what a card would not. Here a block's threads take turns from
barrier to barrier, and these are errors: a race, a barrier that only some threads reach, an index
outside an array, a read of shared memory that nothing wrote, and a device array that is used as a
NumPy one. Fresh device memory holds rubbish.
"""

import operator
import sys
import threading
import weakref
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import numpy as np
from numba.cuda.simulator import kernel as simulator
from numba.cuda.simulator import kernelapi
from scipy import sparse

from widemargin.compute.cuda import jit
from widemargin.core import extras

# Its threads may write to one place at once, where either value will do.
_WRITES_MAY_RACE = "assign_lines"


class Running:
    """The thread whose turn it is. A phase lasts from one barrier to the next."""

    kernel = block = phase = thread = None


class Pointer:
    """What a kernel sees of an array."""

    def __init__(self, values, shared=False):
        self.values, self.shared = values, shared
        self.reads, self.writes, self.atomics = {}, {}, {}

    def _touch(self, index, ours, *others):
        index = operator.index(index)
        assert index >= 0, "a negative index"
        now = Running.block, Running.phase, Running.thread
        for log in others:
            if (then := log.get(index)) is not None:
                apart = self.shared if then[0] != now[0] else then[1] != now[1] or then == now
                assert apart, f"a race at index {index}"
        then = ours.get(index, now)
        if then[0] != now[0] and not self.shared:
            now = None, None, None
        elif then[:2] == now[:2] and then != now:
            now = *now[:2], None
        ours[index] = now
        return index

    def __getitem__(self, index):
        index = self._touch(index, self.reads, self.writes, self.atomics)
        if self.shared:
            assert self.writes.get(index, [None])[0] == Running.block, "unwritten shared memory"
        return self.values[index]

    def __setitem__(self, index, value):
        writes = {} if Running.kernel == _WRITES_MAY_RACE else self.writes
        self.values[self._touch(index, self.writes, self.reads, self.atomics, writes)] = value

    def atomically(self, combine, index, value):
        index = self._touch(index, self.atomics, self.reads, self.writes)
        self.values[index] = combine(self.values[index], value)


def _shared_array(self, shape, dtype, alignment=None):
    line = sys._getframe(1).f_lineno
    if line not in self._allocations:
        self._allocations[line] = Pointer(np.empty(shape, dtype), shared=True)
    return self._allocations[line]


class _Thread(simulator.BlockThread):
    def run(self):
        self.wait_for_turn()
        with np.errstate(all="ignore"):
            super().run()
        self.barrier = None
        self._manager.pass_turn(self)

    def wait_for_turn(self):
        self.turn.acquire()
        Running.thread = self.thread_id

    def syncthreads(self):
        caller = sys._getframe(2)
        self.barrier = caller.f_code, caller.f_lineno, caller.f_back.f_lineno
        self._manager.pass_turn(self)
        self.wait_for_turn()
        assert not self._manager.diverged, "only some threads reached a barrier"


class _Block(simulator.BlockManager):
    def run(self, grid_point, *arguments):
        Running.block, Running.phase, self.diverged = grid_point, 0, False
        self.waiting, self.queue = [], []
        for point in np.ndindex(*self._block_dim):
            thread = _Thread(lambda: self._f(*arguments), self, grid_point, point, False)
            thread.turn = threading.Semaphore(0)
            self.queue.append(thread)
            thread.start()
        threads = list(self.queue)
        self.queue.pop().turn.release()
        for thread in threads:
            thread.join()
        errors = [thread.exception for thread in threads if thread.exception]
        for error, trace in sorted(errors, key=lambda pair: "a barrier" in str(pair[0])):
            raise error.with_traceback(trace)

    def pass_turn(self, thread):
        self.waiting.append(thread)
        if not self.queue:
            self.diverged |= len({other.barrier for other in self.waiting}) > 1
            self.queue, self.waiting = [t for t in self.waiting if t.barrier], []
            Running.phase += 1
        if self.queue:
            self.queue.pop().turn.release()


class DeviceArray:
    """As in CuPy, values cross to and from the host only by `get` and `set`."""

    __array_ufunc__ = None

    def __init__(self, gpu, values):
        self.gpu, self.values = gpu, values
        self.shape, self.dtype, self.size = values.shape, values.dtype, values.size
        self.ndim = values.ndim

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __dlpack_device__(self):
        return 2, 0

    def __len__(self):
        return self.shape[0]

    def get(self):
        self.gpu.downloads.append(self.shape)
        return self.values.copy()

    def set(self, values):
        assert (type(values), values.shape, values.dtype) == (np.ndarray, self.shape, self.dtype)
        assert self.values.flags.forc, "CuPy cannot set an array that is not contiguous"
        self.values[...] = values

    def fill(self, value):
        self.values.fill(value)

    def __setitem__(self, key, value):
        self.values[key] = _unwrapped(value)

    def __imul__(self, other):
        self.values *= _unwrapped(other)
        return self

    def __iadd__(self, other):
        self.values += _unwrapped(other)
        return self

    @property
    def T(self):
        return DeviceArray(self.gpu, self.values.T)


def _unwrapped(value):
    assert not isinstance(value, np.ndarray), "a host array was used on the device"
    return value.values if isinstance(value, DeviceArray) else value


def _forwarded(name):
    def method(self, *arguments, **options):
        assert not options.keys() & {"casting", "subok", "mode"}, "CuPy lacks this option"
        result = getattr(self.values, name)(*map(_unwrapped, arguments), **options)
        return DeviceArray(self.gpu, result)

    return method


for _name in ("__getitem__", "__matmul__", "astype", "reshape", "take", "toarray"):
    setattr(DeviceArray, _name, _forwarded(_name))


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        super().__init__({2: "cudaErrorMemoryAllocation", 100: "cudaErrorNoDevice"}[status])
        self.status = status


class SimulatedGpu:
    """Stands for the module `cupy`. It counts memory, and logs launches and copies to the host."""

    def __init__(self, monkeypatch):
        self.total_bytes, self.used_bytes, self.peak_bytes = 2**30, 0, 0
        self.launches, self.downloads, self._pooled = [], [], True
        runtime = SimpleNamespace(
            CUDARuntimeError=CUDARuntimeError,
            driverGetVersion=lambda: 13_000,
            getDevice=lambda: 0,
            getDeviceProperties=lambda _: {"name": b"Simulator", "major": 9, "minor": 0},
            memGetInfo=lambda: (self.total_bytes - self.used_bytes, self.total_bytes),
        )
        self.cuda = SimpleNamespace(
            runtime=runtime,
            using_allocator=self._using_allocator,
            Device=nullcontext,
            get_current_stream=lambda: SimpleNamespace(synchronize=int),
        )
        monkeypatch.setitem(sys.modules, "cupy", self)
        monkeypatch.setitem(sys.modules, "cupyx.scipy.sparse", self)
        monkeypatch.setattr(extras, "find_spec", lambda _: True)
        monkeypatch.setattr(jit.Kernel, "machine_code", self._machine_code)
        monkeypatch.setattr(simulator, "BlockManager", _Block)
        monkeypatch.setattr(kernelapi.FakeCUDAShared, "array", _shared_array)
        for name, combine in (("max", max), ("add", operator.add)):
            monkeypatch.setattr(kernelapi.FakeCUDAAtomic, name, _atomic(combine))

    def get_default_memory_pool(self):
        return SimpleNamespace(free_bytes=int, get_limit=int, free_all_blocks=int)

    @contextmanager
    def _using_allocator(self, allocator):
        before, self._pooled = self._pooled, allocator is not None
        try:
            yield
        finally:
            self._pooled = before

    def empty(self, shape, dtype):
        values = np.empty(shape, dtype)
        if self.used_bytes + values.nbytes > self.total_bytes:
            raise MemoryError if self._pooled else CUDARuntimeError(2)
        values.fill(np.nan if values.dtype.kind == "f" else np.iinfo(values.dtype).max)
        self._count(values.nbytes)
        weakref.finalize(values, self._count, -values.nbytes)
        return DeviceArray(self, values)

    def _count(self, size):
        self.used_bytes += size
        self.peak_bytes = max(self.peak_bytes, self.used_bytes)

    def asarray(self, values):
        return DeviceArray(self, np.array(values))

    def from_dlpack(self, array):
        return array

    def csr_matrix(self, parts, shape):
        return DeviceArray(self, sparse.csr_matrix(tuple(map(_unwrapped, parts)), shape))

    @property
    def _machine_code(self):
        def record(kernel, signature, capability):
            self.kernel = kernel

        return record

    def RawModule(self, path):
        function = self.kernel.function
        most_threads = self.kernel.bounds(())[0]

        def launch(grid, block, arguments):
            assert min(grid) > 0
            assert grid[0] < 2**31
            assert max(grid[1:], default=1) < 2**16
            assert block[0] <= most_threads
            self.launches.append(function.__name__)
            Running.kernel, pointers = function.__name__, {}
            for array in arguments:
                if isinstance(array, DeviceArray):
                    assert array.values.flags.c_contiguous
                    pointers[id(array)] = Pointer(array.values.reshape(-1))
            kernel = simulator.FakeCUDAKernel(function, device=False)
            kernel[grid, block](*(pointers.get(id(given), given) for given in arguments))

        return SimpleNamespace(get_function=lambda name: launch)


def _atomic(combine):
    return lambda _, pointer, index, value: pointer.atomically(combine, index, value)
