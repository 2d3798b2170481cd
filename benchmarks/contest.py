"""The measurements that are made on one case."""

import hashlib
import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import sklearn

from benchmarks.cases import Case, Data
from benchmarks.runner import INTELEX, OURS, SKLEARN, Reference, Runner
from benchmarks.worker import Worker, WorkerError
from widemargin.core.arrays import Array
from widemargin.files.output import write_whole, writing_whole

# A scout that takes this many times the best peer's time cannot win on another try.
CLEARLY_SLOWER = 2.0
# Idle BLAS and TBB threads spin for a moment, and would take a core from the next in turn.
PAUSE_SECONDS = 0.1
# An unscaled fit that takes this long has missed its target by too much to wait for.
UNSCALED_LIMIT_SECONDS = 60.0

Row = dict[str, Any]
Action = Callable[[Runner], float]


@dataclass(frozen=True)
class Settings:
    cache: Path
    repeats: int = 3
    reuse_peers: bool = False


class Contest:
    def __init__(self, case: Case, data: Data, settings: Settings) -> None:
        self.case, self.data, self.settings = case, data, settings
        self._workers = ExitStack()
        self._ours: dict[str, Worker] = {}

    def close(self) -> None:
        self._workers.close()

    def fit(self, dtype: str = "float64") -> Row:
        row = self._race(Runner.fit, [INTELEX, SKLEARN], dtype)
        return row | self._our_worker(dtype).call(Runner.quality) | {"shape": self.data.X.shape}

    def limit(self) -> Row:
        ours = self._our_worker()
        (times,) = self._in_turns(lambda: ours.call(Runner.fit))
        return {"ours": median(times)} | ours.call(Runner.limit)

    def float32(self) -> Row:
        return self.fit("float32")

    def predict(self) -> Row:
        return self._race(Runner.predict, [INTELEX, SKLEARN], reference=self._reference)

    def one_row(self) -> Row:
        return self._race(Runner.one_row, [SKLEARN], reference=self._reference)

    def small_fit(self) -> Row:
        return self._race(Runner.small_fit, [SKLEARN])

    def agreement(self) -> Row:
        ours, expected = self._our_worker(), self._reference["predictions"]
        ours.call(Runner.get_model, self._reference)
        predicted = ours.call(Runner.predictions)
        rows = np.flatnonzero(predicted != expected)
        distance = 0.0
        if len(rows):
            with self._start(SKLEARN, self.data.layout) as peer:
                peer.call(Runner.get_model, self._reference)
                values = peer.call(Runner.pair_values, rows)
            classes = np.unique(self.data.y)
            distance = distance_from_boundary(values, classes, predicted[rows], expected[rows])
        return {
            "rows": len(expected),
            "test_rows": self.data.test_rows,
            "differing": len(rows),
            "distance": distance,
            "tol": ours.call(Runner.tol),
        }

    def cores(self) -> Row:
        return self._compare({"n_jobs": 1}, {"n_jobs": 2})

    def probability(self) -> Row:
        return self._compare({"probability": True, "random_state": 0}, {})

    def unscaled(self) -> Row:
        ours = self._our_worker()
        (times,) = self._in_turns(lambda: ours.call(Runner.fit, limit=UNSCALED_LIMIT_SECONDS))
        return {"ours": median(times)} | ours.call(Runner.quality)

    def _compare(self, first: dict[str, Any], second: dict[str, Any]) -> Row:
        """Our own fit under two settings."""
        ours = self._our_worker()
        runs = self._in_turns(
            lambda: ours.call(Runner.fit_with, first), lambda: ours.call(Runner.fit_with, second)
        )
        slow, fast = (median(seconds for seconds, _ in run) for run in runs)
        repeatable = all(len({digest for _, digest in run}) == 1 for run in runs)
        return {"first": slow, "second": fast, "ratio": slow / fast, "repeatable": repeatable}

    def _race(
        self,
        action: Action,
        libraries: list[str],
        dtype: str = "float64",
        reference: Reference | None = None,
    ) -> Row:
        ours = self._our_worker(dtype)
        if reference:
            ours.call(Runner.get_model, reference)
        kept = self._cache_path(f"{action.__name__}-{dtype}.json")
        if self.settings.reuse_peers and kept.exists():
            row = json.loads(kept.read_text()) | {"reused": True}
            (our_times,) = self._in_turns(lambda: ours.call(action))
        else:
            name, peer, scouts = self._scout(action, libraries, dtype, reference)
            with peer:
                our_times, times = self._in_turns(
                    lambda: ours.call(action), lambda: peer.call(action)
                )
            row = {"peer": name, "theirs": median(times), "scouts": scouts}
            write_whole(kept, json.dumps(row))
        return row | {"ours": median(our_times), "ratio": row["theirs"] / median(our_times)}

    def _scout(
        self, action: Action, libraries: list[str], dtype: str, reference: Reference | None
    ) -> tuple[str, Worker, dict[str, float | str]]:
        """Run each peer once, and keep the fastest."""
        scouts: dict[str, float | str] = {}
        best: tuple[str, Worker] | None = None
        best_seconds = math.inf
        for library, layout in self._peers(libraries):
            name = f"{library}, {layout}"
            # The floor spares actions that repeat a very short call.
            limit = max(CLEARLY_SLOWER * best_seconds, 1.0) if best else None
            try:
                peer = self._start(library, layout, dtype)
                if reference:
                    peer.call(Runner.get_model, reference)
                scouts[name] = seconds = peer.call(action, limit=limit)
            except WorkerError as error:
                scouts[name] = str(error)
                continue
            if seconds < best_seconds:
                loser = best[1] if best else None
                best, best_seconds = (name, peer), seconds
            else:
                loser = peer
            if loser:
                loser.stop()
        if best is None:
            raise WorkerError(f"no peer ran: {scouts}")
        return *best, scouts

    def _peers(self, libraries: list[str]) -> Iterator[tuple[str, str]]:
        layouts = sorted(["dense", "sparse"], key=lambda layout: layout != self.data.layout)
        for library in libraries:
            if library != INTELEX or find_spec("sklearnex"):
                yield from ((library, layout) for layout in layouts)

    def _in_turns(self, *calls: Callable[[], Any]) -> list[list[Any]]:
        results: list[list[Any]] = [[] for _ in calls]
        for _ in range(self.settings.repeats):
            for call, own in zip(calls, results, strict=True):
                time.sleep(PAUSE_SECONDS)
                own.append(call())
        return results

    def _our_worker(self, dtype: str = "float64") -> Worker:
        if dtype not in self._ours or not self._ours[dtype].is_alive():
            self._ours[dtype] = self._start(OURS, self.data.layout, dtype)
        return self._ours[dtype]

    def _start(self, library: str, layout: str, dtype: str = "float64") -> Worker:
        worker = Worker(Runner, library, self.case, self.data, layout, dtype)
        self._workers.enter_context(worker).call(Runner.warm_up)
        return worker

    @cached_property
    def _reference(self) -> Reference:
        """scikit-learn's full fit, which is slow, and so is kept between runs."""
        path = self._cache_path("reference.npz")
        if not path.exists():
            with self._start(SKLEARN, self.data.layout) as peer:
                arrays = peer.call(Runner.make_reference)
            with writing_whole(path) as stream:
                np.savez(stream, **arrays)
        with closing(np.load(path)) as arrays:
            return dict(arrays)

    def _cache_path(self, ending: str) -> Path:
        case, data = self.case, self.data
        sums = [f"{abs(part).sum():.9g}" for part in (data.X, data.y, data.X_test)]
        identity = (case.estimator, case.parameters, data.X.shape, sums, sklearn.__version__)
        digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:12]
        self.settings.cache.mkdir(parents=True, exist_ok=True)
        return self.settings.cache / f"{case.name}-{digest}-{ending}"


def distance_from_boundary(values: Array, classes: Array, one: Array, other: Array) -> float:
    """The largest |f| that a disagreement needs.

    Row r was called `one[r]` and `other[r]`. Only a class pair that holds either label can
    have decided that, so the row counts with the least |f| among those pairs.
    """
    pairs = np.array(list(combinations(classes, 2)))
    involved = ((pairs == one[:, None, None]) | (pairs == other[:, None, None])).any(axis=2)
    return float(np.where(involved, np.abs(values), np.inf).min(axis=1).max())
