"""Watching a fit while it runs."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

from widemargin.compute.jit import working_time
from widemargin.core.arrays import Array


class Report(NamedTuple):
    """Where a fit stands. The violation is the worst among the rows now being worked on."""

    violation: float
    tol: float
    rounds: int
    seconds: float
    # What `violation` and `tol` measure. A linear fit reports its duality gap.
    measure: str = "violation"


class Tally(NamedTuple):
    """Where a search stands. More cells may be planned later, and some may be dropped."""

    cells: int
    planned: int
    best_score: float
    seconds: float


Watcher = Callable[[Report | Tally], None]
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

    def __init__(self, tol: float, max_time: float | None, measure: str = "violation") -> None:
        self.tol, self.rounds, self.measure = tol, 0, measure
        self._started = working_time()
        self._max_time = math.inf if max_time is None else max_time
        self._watchers = _watchers.get()

    @property
    def seconds(self) -> float:
        return working_time() - self._started

    @property
    def seconds_left(self) -> float:
        return self._max_time - self.seconds

    @property
    def out_of_time(self) -> bool:
        return self.seconds >= self._max_time

    def lacks(self, needed: Callable[[], float]) -> bool:
        """Whether the time left is no more than `needed()`, which is called only under a limit."""
        return self._max_time < math.inf and self.seconds + needed() >= self._max_time

    def stop(self) -> None:
        """Make every thread of this fit finish as if it were out of time."""
        self._max_time = -math.inf

    def quietly(self) -> "Run":
        """A run with the same deadline, whose rounds nobody watches."""
        quiet = copy.copy(self)
        quiet._watchers = ()
        return quiet

    def tell(self, report: Report | Tally) -> None:
        for watcher in self._watchers:
            watcher(report)

    def count_round(self, violation: Array | float) -> None:
        self.rounds += 1
        if self._watchers:
            worst = float(np.max(violation))
            self.tell(Report(worst, self.tol, self.rounds, self.seconds, self.measure))
