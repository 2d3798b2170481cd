"""How kernels are declared, and compiled to machine code that is kept between processes.

Numba only compiles. CuPy owns the memory and launches the code, so there is one stream and one
context, and a launch converts no arrays. A kernel therefore takes bare pointers and numbers, and
its annotations say which. `Reals` and `Inputs` each stand for float32 or for float64.
"""

import itertools
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, TypeAlias, get_args

import numpy as np
from numba import cuda
from numba.core.compiler_lock import global_compiler_lock

from widemargin.compute.jit import cache_folder

Doubles: TypeAlias = Annotated[Any, "float64"]
Longs: TypeAlias = Annotated[Any, "int64"]
Ints: TypeAlias = Annotated[Any, "int32"]
Bytes: TypeAlias = Annotated[Any, "uint8"]
Reals: TypeAlias = Annotated[Any, "real"]
Inputs: TypeAlias = Annotated[Any, "input"]

# Numba's simulator gives each CUDA thread a Python thread, so there blocks are tiny.
SIMULATED = bool(cuda.config.ENABLE_CUDASIM)

# For each argument, the dtype that it points to, or else int or float.
Signature: TypeAlias = tuple[Any, ...]


def inline(function: Callable[..., Any]) -> Any:
    """A function that only kernels call. It becomes part of each."""
    return cuda.jit(device=True, inline="always")(function)


class Kernel:
    """`bounds` is the most threads in a block, and how many blocks a multiprocessor must hold."""

    def __init__(self, function: Callable[..., None], bounds: Callable[[Signature], Any]) -> None:
        self.function, self.name, self.bounds = function, function.__name__, bounds
        kinds = [kind for name, kind in function.__annotations__.items() if name != "return"]
        self.signatures = {
            tuple(_resolved(kind, {"real": real, "input": given}) for kind in kinds)
            for real, given in itertools.product(("float32", "float64"), repeat=2)
        }

    def signature_of(self, arguments: tuple[Any, ...]) -> Signature:
        """Nothing converts an argument on its way in, so a wrong type must stop here."""
        found = tuple(a.dtype if getattr(a, "ndim", 0) else type(a) for a in arguments)
        if found not in self.signatures:
            raise TypeError(f"The kernel {self.name} does not take {found}.")
        return found

    def ptx(self, signature: Signature, capability: tuple[int, int]) -> str:
        types = tuple(map(_numba_type, signature))
        bounds = self.bounds(signature)
        with global_compiler_lock, _row_stack_restored():
            ptx, _ = cuda.compile_ptx(self.function, types, cc=capability, launch_bounds=bounds)
        (mangled,) = re.findall(r"\.entry (\w+)", ptx)
        return str(ptx.replace(mangled, self.name))

    def machine_code(self, signature: Signature, capability: tuple[int, int]) -> Path:
        """The file that holds it, which is made if need be."""
        name = "{}-{}-sm{}{}.cubin".format(self.name, type_letters(signature), *capability)
        path = _folder() / name
        if not path.exists():
            # While this is held, a fit's clock stands still.
            with global_compiler_lock:
                code, _ = assemble(self.ptx(signature, capability), capability)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
                draft.write(code)
            Path(draft.name).replace(path)
        return path


def kernel(threads: int, float32_blocks: int = 1) -> Callable[[Callable[..., None]], Kernel]:
    """Asking for more blocks at once limits the registers, of which float64 needs all."""

    def bounds(signature: Signature) -> tuple[int, int]:
        return threads, float32_blocks if np.dtype("float32") in signature else 1

    return lambda function: Kernel(function, bounds)


def assemble(ptx: str, capability: tuple[int, int]) -> tuple[bytes, str]:
    """Machine code and the assembler's report. A driver refuses PTX that is newer than itself."""
    from cuda.bindings import nvjitlink

    options, text = ["-arch=sm_{}{}".format(*capability), "-Xptxas=-v", "-verbose"], ptx.encode()
    linker = nvjitlink.create(len(options), options)
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, text + b"\0", len(text) + 1, "kernel")
        nvjitlink.complete(linker)
        code = bytearray(nvjitlink.get_linked_cubin_size(linker))
        nvjitlink.get_linked_cubin(linker, code)
        report = bytearray(nvjitlink.get_info_log_size(linker))
        nvjitlink.get_info_log(linker, report)
    finally:
        nvjitlink.destroy(linker)
    return bytes(code), report.decode()


def type_letters(signature: Signature) -> str:
    return "".join(kind.char for kind in signature if isinstance(kind, np.dtype))


@contextmanager
def _row_stack_restored() -> Iterator[None]:
    """numba-cuda 0.30 names `np.row_stack` as its compiler loads, but NumPy 2.5 removed it."""
    names = vars(np)
    missing = "row_stack" not in names
    names.setdefault("row_stack", np.vstack)
    try:
        yield
    finally:
        if missing:
            del names["row_stack"]


def _resolved(kind: Any, precisions: dict[str, str]) -> Any:
    if kind in (int, float):
        return kind
    name = get_args(kind)[1]
    return np.dtype(precisions.get(name, name))


def _numba_type(kind: Any) -> Any:
    from numba.cuda import types

    if isinstance(kind, np.dtype):
        return types.CPointer(getattr(types, kind.name))
    return types.int64 if kind is int else types.float64


@cache
def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def _folder() -> Path:
    folder = Path(cache_folder(Path(__file__).parent), "cuda-" + version("numba-cuda"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return Path(_scratch_folder().name)
    return folder if os.access(folder, os.W_OK) else Path(_scratch_folder().name)
