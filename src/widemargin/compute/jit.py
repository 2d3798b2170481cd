"""How functions are compiled, and where the machine code is kept between processes."""

import contextlib
import hashlib
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, event

# Compiled functions never allocate, so they need no reference counts, on which threads contend.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def cache_folder(package: Path) -> str:
    # Numba notices a change only in the caller's own file, so each version gets its own folder.
    # Compiled code may call into its own package and into this one.
    digest = hashlib.sha256()
    for source in sorted({*package.glob("*.py"), *Path(__file__).parent.glob("*.py")}):
        digest.update(source.read_bytes())
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("widemargin")
    return str(Path(root, digest.hexdigest()[:16]))


class _Cache(caching.FunctionCache):
    """Numba readies its whole compiler before it loads code, which takes a third of a second.

    Code that never allocates needs none of it, and the compiler readies itself when it runs.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It runs without the GIL."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    folder = cache_folder(Path(function.__code__.co_filename).parent)
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
    # Numba raises this when no folder is writable. Each process then compiles for itself.
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = _Cache(function)
    numba.config.CACHE_DIR = users_folder
    return dispatcher


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls, which keeps it as part of itself."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def summing(function: Callable[..., Any]) -> Any:
    """As `inner`, but its sums may be reordered, which lets them vectorise."""
    options = _OPTIONS | {"fastmath": {"reassoc", "contract", "nsz"}}
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **options)(function)


class _Notice(event.Listener):
    """Explains the pause, the first time that one of our functions is missing from the cache."""

    shown = False

    def on_start(self, started: Any) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith("widemargin.")
        if ours and not self.shown and sys.stderr is not None and sys.stderr.isatty():
            self.shown = True
            print("widemargin: compiling for this machine; later runs reuse it.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


class _Stopwatch(event.Listener):
    """Adds up the time that Numba spends compiling and loading. Its events nest."""

    seconds, depth, started = 0.0, 0, 0.0

    def on_start(self, started: Any) -> None:
        if not self.depth:
            self.started = time.perf_counter()
        self.depth += 1

    def on_end(self, ended: Any) -> None:
        self.depth -= 1
        if not self.depth:
            self.seconds += time.perf_counter() - self.started


def working_time() -> float:
    """A clock in seconds that stops while Numba compiles, so that a first fit gets its time too."""
    return time.perf_counter() - _stopwatch.seconds


_stopwatch = _Stopwatch()
event.register("numba:compiler_lock", _stopwatch)
event.register("numba:compile", _Notice())
