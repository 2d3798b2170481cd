"""Watching a fit while it runs."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from widemargin.compute.jit import working_time
from widemargin.core.arrays import Array


class Report(NamedTuple):
    """Where a fit stands. The violation is the worst among the rows now being worked on."""

    violation: float
    tol: float
    rounds: int
    seconds: float


Watcher = Callable[[Report], None]
_watchers: ContextVar[tuple[Watcher, ...]] = ContextVar("watchers", default=())


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Call `watcher` after every round of the fits that this thread starts inside the block."""
    token = _watchers.set((*_watchers.get(), watcher))
    try:
        yield
    finally:
        _watchers.reset(token)


class Run:
    """What one fit has spent, and when it must stop."""

    def __init__(self, tol: float, max_time: float | None) -> None:
        self.tol, self.rounds = tol, 0
        self._started = working_time()
        self._max_time = math.inf if max_time is None else max_time
        self._watchers = _watchers.get()

    @property
    def seconds(self) -> float:
        return working_time() - self._started

    @property
    def out_of_time(self) -> bool:
        return self.seconds >= self._max_time

    def count_round(self, violation: Array) -> None:
        self.rounds += 1
        for watcher in self._watchers:
            watcher(Report(float(violation.max()), self.tol, self.rounds, self.seconds))
