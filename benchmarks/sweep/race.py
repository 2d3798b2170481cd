"""Timing one cell: widemargin and each peer in turns, each in a process of its own."""

import time
import warnings
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.report import Row
from benchmarks.runner import OURS
from benchmarks.sweep.cell import Cell, Prepare, Trial
from benchmarks.worker import TooSlowError, Worker, WorkerError

# A short call is repeated for this long, and the median is taken.
REPEAT_SECONDS = 0.03
# Idle BLAS and TBB threads spin for a moment, and would take a core from the next in turn.
PAUSE_SECONDS = 0.05
# No peer is stopped before this, so that it is known whether it takes over a second.
SHORTEST_LIMIT_SECONDS = 1.2
# A limit is this much longer, as our later turns may be slower than the first.
NOISE_SECONDS = 0.2
# A cell that takes us longer is run only once, if every peer has then clearly lost.
LONG_SECONDS = 1.0
# Our own run has hung, as far as a user can tell.
OUR_LIMIT_SECONDS = 600.0
# The contender that runs our command on a few rows.
START_UP = "start-up"


class Contender:
    """The part that lives in the child process."""

    trial: Trial
    result: Any

    def prepare(self, prepare: Prepare, name: str, data: Path) -> None:
        warnings.simplefilter("ignore")
        self.result = None
        self.trial = prepare(name, data)

    def time(self) -> float:
        times: list[float] = []
        while sum(times) < REPEAT_SECONDS:
            start = time.perf_counter()
            self.result = self.trial.run()
            times.append(time.perf_counter() - start)
        return median(times)

    def check(self) -> str | None:
        return self.trial.check(self.result)

    def tighten(self) -> bool:
        tighter = self.trial.tighter
        self.trial = tighter or self.trial
        return tighter is not None


class Race:
    """A peer is stopped once it has taken `stop_at` times as long as we did."""

    def __init__(self, data: Path, repeats: int, stop_at: float) -> None:
        self.data, self.repeats, self.stop_at = data, repeats, stop_at
        self._workers: dict[str, Worker] = {}

    def close(self) -> None:
        for worker in self._workers.values():
            worker.stop()

    def run(self, cell: Cell) -> Row:
        try:
            row = self._contest(cell)
            if cell.for_orientation and "theirs" in row:
                row["orientation"] = row.pop("theirs")
            return row
        except WorkerError as error:
            return {"error": str(error)}

    def _contest(self, cell: Cell) -> Row:
        self._prepare(OURS, cell.prepare)
        first = self._time(OURS)
        if wrong := self._workers[OURS].call(Contender.check):
            return {"error": wrong}
        limit = max(self.stop_at * first + NOISE_SECONDS, SHORTEST_LIMIT_SECONDS)
        finished, stopped, left_out = self._scout(cell, limit)
        best = min(finished, key=finished.__getitem__, default=None)
        names = [OURS, best] if best else [OURS]
        if best and cell.start_up:
            self._prepare(START_UP, cell.start_up, OURS)
            self._time(START_UP)
            names.append(START_UP)
        if first > LONG_SECONDS and not best:
            turns = [[first]]
        else:
            turns = [[self._time(name) for name in names] for _ in range(self.repeats)]
        medians = [median(times) for times in zip(*turns, strict=True)]
        row = {"ours": medians[0], "turns": len(turns), "scouts": finished | left_out}
        if START_UP in names:
            row["start_up"] = medians[2]
        if best:
            return row | {"peer": best, "theirs": medians[1]}
        return row | ({"theirs": limit, "stopped": stopped} if stopped else {})

    def _scout(
        self, cell: Cell, limit: float
    ) -> tuple[dict[str, float], list[str], dict[str, str]]:
        """Try each peer. Return the times, who was stopped, and why the rest are left out."""
        finished, stopped, left_out = {}, [], {}
        for name in cell.peers:
            try:
                self._prepare(name, cell.prepare)
                seconds, wrong = self._first_right_answer(name, limit)
                # A library's first call also loads it, and may start its threads.
                if seconds < SHORTEST_LIMIT_SECONDS:
                    seconds = min(seconds, self._time(name))
            except TooSlowError:
                stopped.append(name)
                continue
            except WorkerError as error:
                wrong = str(error)
            if wrong:
                left_out[name] = wrong
            else:
                finished[name] = seconds
                limit = min(limit, max(1.2 * seconds, SHORTEST_LIMIT_SECONDS))
        return finished, stopped, left_out

    def _first_right_answer(self, name: str, limit: float) -> tuple[float, str | None]:
        """Its time. If none is right, the last one's time and its fault."""
        worker = self._workers[name]
        while True:
            seconds = worker.call(Contender.time, limit=limit)
            wrong = worker.call(Contender.check)
            if not (wrong and worker.call(Contender.tighten)):
                return seconds, wrong

    def _prepare(self, name: str, prepare: Prepare, acting_as: str | None = None) -> None:
        if name not in self._workers or not self._workers[name].is_alive():
            self._workers[name] = Worker(Contender)
        self._workers[name].call(Contender.prepare, prepare, acting_as or name, self.data)

    def _time(self, name: str, limit: float = OUR_LIMIT_SECONDS) -> float:
        time.sleep(PAUSE_SECONDS)
        return self._workers[name].call(Contender.time, limit=limit)
