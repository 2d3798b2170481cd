"""Compile every kernel, for each signature that it accepts, and check what the simulator cannot.

    python tests/gpu/compile_kernels.py [CAPABILITY, such as 9.0]

This needs the packages in compiler.txt, and no GPU or driver. It is not among the tests, because
a process that has loaded the simulator cannot compile.
"""

import importlib
import pkgutil
import re
import sys
from types import SimpleNamespace

import numpy as np
from numba.cuda import dispatcher

from widemargin.compute import cuda
from widemargin.compute.cuda import jit

# The limits on a block, on every card that CUDA 13 supports.
MOST_SHARED_BYTES, MOST_REGISTERS = 48 * 1024, 2**16


def kernels():
    names = (module.name for module in pkgutil.iter_modules(cuda.__path__, cuda.__name__ + "."))
    values = (value for name in names for value in vars(importlib.import_module(name)).values())
    return sorted({v for v in values if isinstance(v, jit.Kernel)}, key=lambda k: k.name)


def check(kernel, signature, capability):
    """Returns the registers for each thread, the shared bytes and the spilt bytes."""
    ptx = kernel.ptx(signature, capability)
    # CuPy passes an array as its address, an int as 64 bits, and a float as a double.
    parameters = re.findall(rf"\.param \.(\w+) (?:\S+ )*{kernel.name}_param", ptx)
    assert parameters == ["f64" if kind is float else "u64" for kind in signature]
    assert not re.search(r"\.extern|tf32|\bmma\.|\.approx\.f64|atom\.global", ptx)
    if kernel.name == "multiply_tiles" and np.dtype("float32") in signature:
        assert re.search(r"ld\.shared\.v4\.[fb]32", ptx), "the tile's reads are not 16 bytes wide"
        assert ptx.count("fma.rn.f32") >= 64, "the tile is not multiplied in float32"

    code, report = jit.assemble(ptx, capability)
    assert code.startswith(b"\x7fELF")
    assert b"\0" + kernel.name.encode() + b"\0" in code
    registers, shared, spilt = (
        max(map(int, re.findall(rf"(\d+) {what}", report)))
        for what in ("registers", "bytes smem", "bytes spill stores")
    )
    threads, blocks = kernel.bounds(signature)
    assert registers * threads * blocks <= MOST_REGISTERS
    assert shared <= MOST_SHARED_BYTES
    assert not spilt or capability != (9, 0)
    return registers, shared, spilt


def main(version="9.0"):
    capability = tuple(map(int, version.split(".")))
    # Numba asks the card for this when it compiles a function that a kernel calls.
    dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=capability)
    print(f"{'kernel':16}{'arrays':22}{'registers':>10}{'shared':>10}{'spilt':>10}")
    for kernel in kernels():
        for signature in sorted(kernel.signatures, key=str):
            figures = "".join(f"{figure:10}" for figure in check(kernel, signature, capability))
            print(f"{kernel.name:16}{jit.type_letters(signature):22}{figures}", flush=True)
    # The way that a fit gets its code, through the cache.
    assert kernel.machine_code(signature, capability).read_bytes().startswith(b"\x7fELF")


if __name__ == "__main__":
    main(*sys.argv[1:])
