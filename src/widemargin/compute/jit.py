"""How functions are compiled, and where the machine code is kept between processes."""

import contextlib
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import event

# Compiled functions never allocate, so they need no reference counts, on which threads contend.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _cache_folder() -> str:
    # Numba notices a change only in the caller's own file, so each version gets its own folder.
    digest = hashlib.sha256()
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("widemargin")
    return str(Path(root, digest.hexdigest()[:16]))


_CACHE_FOLDER = _cache_folder()


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It runs without the GIL."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    # Numba raises this when no folder is writable. Each process then compiles for itself.
    with contextlib.suppress(RuntimeError):
        dispatcher.enable_caching()
    numba.config.CACHE_DIR = users_folder
    return dispatcher


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls, which keeps it as part of itself."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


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


event.register("numba:compile", _Notice())
