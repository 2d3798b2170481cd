"""Making a command's process quick to start and to end. Imports are most of a small job's time."""

import atexit
import gc
import os
import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

# SciPy imports the first two as it copies NumPy's names, and Numba the third in case it finds a
# file of settings. Together they take 0.13 s.
_SELDOM_USED = ("numpy.f2py", "numpy.testing", "yaml")
# With one of these, a command line may need no NumPy at all.
_LIGHT_WORDS = {"explain", "--help", "-h", "--version"}
# Imports make objects that all stay, so Python's search for cycles after every 700 is wasted.
_OBJECTS_BETWEEN_COLLECTIONS = 500_000
# OpenBLAS's idle threads spin for 2 to this power of cycles. Its default keeps a core busy.
_BLAS_SPIN = "20"


def hasten(words: list[str]) -> None:
    """For a process that exists only to run this command line."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", _BLAS_SPIN)
    if words and _LIGHT_WORDS.isdisjoint(words):
        for name in _SELDOM_USED:
            if name not in sys.modules:
                _defer(name)


def _defer(name: str) -> None:
    """`importlib.util.LazyLoader` would not do, as an import statement is enough to wake it."""
    package, _, own_name = name.rpartition(".")
    spec = find_spec(name)
    if spec is None:
        return
    stand_in = sys.modules[name] = ModuleType(name)

    def attribute(wanted: str) -> Any:
        if wanted == "__file__":
            # `inspect` asks every module for this.
            raise AttributeError(wanted)
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]
        return getattr(import_module(name), wanted)

    vars(stand_in).update(__getattr__=attribute, __spec__=spec)
    if package:
        setattr(sys.modules[package], own_name, stand_in)
