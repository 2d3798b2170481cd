"""One pool of threads, which runs the numbered tasks of a compiled function.

The caller works too, and each thread takes the next task from a shared counter. So a helper that
is slow to wake delays nobody, and a result never depends on which thread ran which task.

A task function has this form:

    def function(ticket, thread, ...):
        task = take(ticket, thread)
        while task >= 0:
            ...
            task = take_next(ticket, thread)
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

import numpy as np

from widemargin.compute.jit import compiled, inner
from widemargin.compute.simd import aligned, fetch_add, peek
from widemargin.core.arrays import Array

# Handing a job to a helper takes tens of microseconds, which shorter jobs do not win back.
SHARE_ABOVE_SECONDS = 60e-6
# Python runs between slices of about this length, so Ctrl-C is seen promptly.
SLICE_SECONDS = 0.1
# About a millisecond. The wait is usually shorter, and waking from sleep is slow.
_SPINS = 3_000_000

# A ticket is one cache line of counters, followed by the ticket for its caller's next job.
_TAKEN, _DONE, _FIRST, _COUNT = range(4)
_TICKET, _TICKETS_AT_ONCE = 8, 256


@inner
def take(ticket: Array, thread: int) -> int:
    """The next task, or −1.

    A helper with nothing left waits here until its caller starts another job. The GIL is then
    free, so it joins that job at once, without having slept or held up the caller's Python.
    """
    task = fetch_add(ticket, _TAKEN, 1)
    if task < ticket[_COUNT]:
        return ticket[_FIRST] + task
    for _ in range(_SPINS if thread else 0):
        if peek(ticket, _TICKET + _TAKEN):
            break
    return -1


@inner
def take_next(ticket: Array, thread: int) -> int:
    """Report a task as done, and take another."""
    fetch_add(ticket, _DONE, 1)
    return take(ticket, thread)


@compiled
def _finished(ticket: Array) -> bool:
    for _ in range(_SPINS):  # noqa: SIM110 (Numba has no generator expressions)
        if peek(ticket, _DONE) == ticket[_COUNT]:
            return True
    return False


class _Tickets(threading.local):
    """A ticket is never reused, because a late helper may still hold it."""

    unused = np.zeros(0, np.int64)

    def issue(self, first: int, count: int) -> Array:
        if len(self.unused) < 2 * _TICKET:
            self.unused = aligned((_TICKET * _TICKETS_AT_ONCE,), np.int64)
        ticket, self.unused = self.unused, self.unused[_TICKET:]
        ticket[_FIRST], ticket[_COUNT] = first, count
        return ticket


class _Pool:
    def __init__(self) -> None:
        self.jobs: SimpleQueue[tuple[Callable[..., None], tuple[Any, ...]]] = SimpleQueue()
        self.helpers = 0
        self.callers: set[int] = set()
        self.residents: set[int] = set()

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
            for thread in range(1, threads // len(self.callers | self.residents)):
                if thread > self.helpers:
                    self.helpers += 1
                    threading.Thread(target=self._help, name="widemargin", daemon=True).start()
                self.jobs.put((function, (ticket, thread, *arguments)))
            function(ticket, 0, *arguments)
            while ticket[_DONE] != ticket[_COUNT] and not _finished(ticket):
                time.sleep(0)
        finally:
            self.callers.discard(caller)


_pool, _tickets = _Pool(), _Tickets()
if hasattr(os, "register_at_fork"):
    # A forked child has none of its parent's threads.
    os.register_at_fork(after_in_child=lambda: _Pool.__init__(_pool))


@contextmanager
def holding_a_core() -> Iterator[None]:
    """Count this thread as busy between its jobs too, so that helpers leave it its share."""
    _pool.residents.add(threading.get_ident())
    try:
        yield
    finally:
        _pool.residents.discard(threading.get_ident())


def run(function: Any, tasks: int, seconds: float, threads: int, *arguments: Any) -> None:
    """Run tasks 0 to `tasks` − 1, which would take one thread roughly `seconds` in all."""
    if seconds < SHARE_ABOVE_SECONDS or tasks == 1:
        function(np.array((0, 0, 0, tasks)), 0, *arguments)
        return
    step = threads * max(1, int(tasks * SLICE_SECONDS / seconds))
    for first in range(0, tasks, step):
        ticket = _tickets.issue(first, min(step, tasks - first))
        _pool.share(function, ticket, min(threads, tasks), arguments)
