"""The measurements that are made on one linear case."""

import json
import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.cases import Case, Data
from benchmarks.contest import PAUSE_SECONDS, Row
from benchmarks.linear.peers import LIBLINEAR, OPTIMUM_GAP, QUALITY, TOLERANCES, Peer, peers_of
from benchmarks.linear.runner import DefaultRunner, OurRunner, PeerRunner
from benchmarks.runner import OURS, SKLEARN, Runner
from benchmarks.worker import Worker, WorkerError
from widemargin.files.output import write_whole

# A peer is stopped at this many times our time, but gets at least this many seconds.
PATIENCE, LEAST_SECONDS = 10, 5.0
# As PATIENCE, for scikit-learn's `SVC`, where the target is higher.
KERNEL_PATIENCE = 40


def in_turns(repeats: int, *calls: Callable[[], float]) -> list[float]:
    """Each call's median."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(repeats):
        for call, own in zip(calls, times, strict=True):
            time.sleep(PAUSE_SECONDS)
            own.append(call())
    return [median(own) for own in times]


class LinearContest:
    """`searches` keeps the tolerances at which each peer falls short, so each is tried once."""

    def __init__(self, case: Case, data: Data, repeats: int, searches: Path, limit: float) -> None:
        self.case, self.data, self.repeats = case, data, repeats
        self.searches, self.least_seconds = searches / f"{case.name}.json", limit

    def regression(self) -> Row:
        with Worker(OurRunner, self.case, self.data) as ours:
            ours.call(Runner.fit)
            (seconds,) = in_turns(self.repeats, lambda: ours.call(Runner.fit))
            return {"ours": seconds, "shape": self.data.X.shape} | ours.call(OurRunner.evidence)

    def kernel(self) -> Row:
        row = self.regression()
        limit, times = max(KERNEL_PATIENCE * row["ours"], self.least_seconds), []
        for layout in ("dense", "sparse"):
            with Worker(Runner, SKLEARN, self.case, self.data, layout, "float64") as peer:
                times.append(_within(limit, peer, Runner.fit) or math.inf)
        return row | {"theirs": min(*times, limit), "stopped": min(times) == math.inf}

    def small(self) -> Row:
        row = {}
        with ExitStack() as stack:
            workers = [
                stack.enter_context(Worker(DefaultRunner, library, self.case, self.data))
                for library in (OURS, SKLEARN)
            ]
            for action in (Runner.small_fit, Runner.one_row, DefaultRunner.batch):
                calls = [lambda w=worker, a=action: w.call(a) for worker in workers]
                row[action.__name__] = in_turns(self.repeats, *calls)
        return row

    def fit(self) -> Row:
        with Worker(OurRunner, self.case, self.data) as ours:
            ours.call(Runner.warm_up)
            limit = max(PATIENCE * ours.call(Runner.fit), self.least_seconds)
            known = json.loads(self.searches.read_text()) if self.searches.exists() else {}
            if "optimum" not in known:
                known["optimum"] = ours.call(OurRunner.penalised, OPTIMUM_GAP)
            found = self._best_peer(known, limit)
            if found is None:
                (seconds,) = in_turns(self.repeats, lambda: ours.call(Runner.fit))
                row: Row = {"theirs": limit, "stopped": True}
            else:
                peer, tol = found
                with Worker(PeerRunner, peer, self.case, self.data) as theirs:
                    seconds, their_seconds = in_turns(
                        self.repeats,
                        lambda: ours.call(Runner.fit),
                        lambda: theirs.call(PeerRunner.fit_to, tol)[0],
                    )
                row = {"theirs": their_seconds, "stopped": False, "peer": f"{peer}, tol {tol:g}"}
            row |= ours.call(OurRunner.evidence)
            lowest = min([known["optimum"], *known.get("objectives", [])])
            row["objective"] = ours.call(OurRunner.penalised, QUALITY) / lowest
        return row | {"ours": seconds, "shape": self.data.X.shape, "layout": self.data.layout}

    def _best_peer(self, known: dict[str, Any], limit: float) -> tuple[Peer, float] | None:
        """The fastest peer that reaches the quality within the limit, and its loosest tolerance."""
        best = None
        for peer in peers_of(self.case.parameters):
            failed, before = known.setdefault(str(peer), []), math.inf
            with Worker(PeerRunner, peer, self.case, self.data) as worker:
                for tol in (tol for tol in TOLERANCES if tol not in failed):
                    result = _within(1.1 * limit + 0.5, worker, PeerRunner.fit_to, tol)
                    if result is None:
                        break
                    seconds, reached = result
                    known.setdefault("objectives", []).append(reached)
                    solved = reached <= (1 + QUALITY) * known["optimum"]
                    if not solved:
                        failed.append(tol)
                        # LIBLINEAR's `-s 3` has a fixed limit on sweeps, past which `tol` is idle.
                        slow = peer == (LIBLINEAR, 3) and tol < 0.1 and seconds > self.least_seconds
                        if slow and seconds < 1.05 * before:
                            failed[:], seconds = TOLERANCES, math.inf
                        before = seconds
                        write_whole(self.searches, json.dumps(known))
                    elif seconds < limit:
                        best, limit = (peer, tol), seconds
                    if solved or seconds >= limit:
                        break
            write_whole(self.searches, json.dumps(known))
        return best


def _within(limit: float, worker: Worker, *call: Any) -> Any:
    """The call's result, or None if it ran out of time."""
    try:
        return worker.call(*call, limit=limit)
    except WorkerError as error:
        if str(error).startswith("stopped"):
            return None
        raise
