"""One pool of threads, which runs the numbered tasks of a compiled function.

The caller works too, and each thread takes the next task from a shared counter. So a helper that
is slow to wake delays nobody, and a result never depends on which thread ran which task.

A task function has this form:

    def function(ticket, thread, ...):
        task = take(ticket)
        while task >= 0:
            ...
            task = take_next(ticket)
"""

import os
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

import numpy as np

from widemargin.compute.jit import compiled, inner
from widemargin.compute.simd import fetch_add, peek
from widemargin.core.arrays import Array

# Waking a helper takes tens of microseconds, which shorter jobs do not win back.
SHARE_ABOVE_SECONDS = 100e-6
# Python runs between slices of about this length, so Ctrl-C is seen promptly.
SLICE_SECONDS = 0.1
# About 100 µs. The last task is usually done by then, and sleeping would take longer.
_SPINS = 300_000

_NEXT, _DONE, _END = range(3)


@inner
def take(ticket: Array) -> int:
    task = fetch_add(ticket, _NEXT, 1)
    return task if task < ticket[_END] else -1


@inner
def take_next(ticket: Array) -> int:
    """Report a task as done, and take another."""
    fetch_add(ticket, _DONE, 1)
    return take(ticket)


@compiled
def _finished(ticket: Array) -> bool:
    for _ in range(_SPINS):  # noqa: SIM110 (Numba has no generator expressions)
        if peek(ticket, _DONE) == ticket[_END]:
            return True
    return False


class _Pool:
    def __init__(self) -> None:
        self.jobs: SimpleQueue[tuple[Callable[..., None], tuple[Any, ...]]] = SimpleQueue()
        self.helpers = 0
        self.callers: set[int] = set()

    def _help(self) -> None:
        while True:
            function, arguments = self.jobs.get()
            function(*arguments)
            # An idle helper must not keep a finished fit's arrays alive.
            del function, arguments

    def share(self, function: Any, ticket: Array, threads: int, arguments: tuple[Any, ...]) -> None:
        caller = threading.get_ident()
        try:
            self.callers.add(caller)
            # Callers on other threads already occupy cores.
            for thread in range(1, threads // len(self.callers)):
                if thread > self.helpers:
                    self.helpers += 1
                    threading.Thread(target=self._help, name="widemargin", daemon=True).start()
                self.jobs.put((function, (ticket, thread, *arguments)))
            function(ticket, 0, *arguments)
            while ticket[_DONE] != ticket[_END] and not _finished(ticket):
                time.sleep(0)
        finally:
            self.callers.discard(caller)


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    # A forked child has none of its parent's threads.
    os.register_at_fork(after_in_child=lambda: _Pool.__init__(_pool))


def run(function: Any, tasks: int, seconds: float, threads: int, *arguments: Any) -> None:
    """Run tasks 0 to `tasks` − 1, which would take one thread roughly `seconds` in all."""
    if seconds < SHARE_ABOVE_SECONDS or tasks == 1:
        function(np.array((0, 0, tasks)), 0, *arguments)
        return
    step = threads * max(1, int(tasks * SLICE_SECONDS / seconds))
    for first in range(0, tasks, step):
        ticket = np.array((first, first, min(first + step, tasks)))
        _pool.share(function, ticket, min(threads, tasks), arguments)
