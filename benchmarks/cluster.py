"""Times fits on a Dask cluster of this machine's cores, and measures their memory and messages.

python -m benchmarks.cluster speed DATA_FOLDER
python -m benchmarks.cluster shares
python -m benchmarks.cluster beyond-memory
"""

import argparse
import json
import statistics
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import dask.array as da
import numpy as np
import psutil
from dask.sizeof import sizeof
from dask.task_spec import TaskRef
from distributed import Client, wait
from sklearn.exceptions import ConvergenceWarning

from benchmarks.cases import CASES
from widemargin import SVC, LinearSVC, verify
from widemargin.compute.cluster import crew as crew_module
from widemargin.compute.cluster.crew import Crew
from widemargin.compute.cluster.loopback import loopback_client
from widemargin.core.arrays import Array
from widemargin.solvers.cluster.state import ClusterState

# Workers, or 0 for a local fit on two threads.
SETUPS = {"one": 1, "two": 2, "local": 0}
# Covtype's first columns are measurements. Its copies differ in them by this share of the range.
_MEASURED, _JITTER = 10, 0.01
MB = 1e6


def enlarged_covtype(folder: Path, n_rows: int) -> tuple[Array, Array, dict[str, Any]]:
    case = next(replace(case, first_rows=None) for case in CASES if case.name == "covtype")
    data = case.load(folder)
    rows = np.arange(n_rows) % len(data.y)
    X, copies = data.X[rows], max(n_rows - len(data.y), 0)
    X[len(data.y) :, :_MEASURED] += _JITTER * np.random.default_rng(0).normal(
        size=(copies, _MEASURED)
    )
    return X, data.y[rows], case.parameters


def _bytes(value: Any) -> int:
    if isinstance(value, list | tuple):
        return sum(map(_bytes, value))
    return 0 if isinstance(value, TaskRef) else sizeof(value)


@contextmanager
def counting() -> Iterator[Counter]:
    """Round trips, the bytes that the driver sends and receives, and how long it waits."""
    counts: Counter = Counter()
    send, receive, update = crew_module._tasks, Crew.results, ClusterState.moved

    def sent(function: Any, columns: Any, shared: Any) -> Any:
        counts["bytes out"] += _bytes([*columns, *shared.values()])
        return send(function, columns, shared)

    def received(crew: Crew, futures: Any) -> Any:
        started, results = time.perf_counter(), receive(crew, futures)
        counts["seconds waiting"] += time.perf_counter() - started
        counts.update({"round trips": 1, "bytes in": _bytes(results)})
        return results

    def updated(*arguments: Any) -> Any:
        counts["rounds"] += 1
        return update(*arguments)

    with (
        patch.object(crew_module, "_tasks", sent),
        patch.object(Crew, "results", received),
        patch.object(ClusterState, "moved", updated),
    ):
        yield counts


def _scattered(client: Client, X: Array, count: int = 8) -> da.Array:
    blocks = np.array_split(X, count)
    futures = zip(client.scatter(blocks, hash=False), blocks, strict=True)
    lazy = da.concatenate([da.from_delayed(future, b.shape, b.dtype) for future, b in futures])
    wait(lazy := lazy.persist())
    return lazy


def _timed(X: Any, y: Array, parameters: dict[str, Any]) -> dict[str, Any]:
    # This loads the compiled code in every process.
    SVC(**parameters, n_jobs=2).fit(X[::40], y[::40])
    with counting() as counts:
        started, model = time.perf_counter(), SVC(**parameters, n_jobs=2).fit(X, y)
        seconds = time.perf_counter() - started
    found = {"support vectors": len(model.support_), "intercept": model.intercept_[0]}
    return {"seconds": seconds, **found, **vars(model.certificate_), **counts}


def speed(options: argparse.Namespace) -> None:
    X, y, parameters = enlarged_covtype(options.data, options.rows)
    kept = options.results and options.results.exists()
    runs = json.loads(options.results.read_text()) if kept else {}
    for name in options.setups * options.runs:
        if SETUPS[name]:
            with loopback_client(n_workers=SETUPS[name], threads_per_worker=1) as client:
                result = _timed(_scattered(client, X), y, parameters)
        else:
            result = _timed(X, y, parameters)
        print(name, json.dumps(result), flush=True)
        runs.setdefault(name, []).append(result)
        if options.results:
            options.results.write_text(json.dumps(runs, indent=1))
    median = {name: statistics.median(r["seconds"] for r in found) for name, found in runs.items()}
    print("Median seconds:", {name: round(seconds, 2) for name, seconds in median.items()})
    if median.keys() == SETUPS.keys():
        print(f"One worker / two workers: {median['one'] / median['two']:.2f} (at least 1.6)")
        print(f"Two workers / two threads: {median['two'] / median['local']:.2f} (at most 1.3)")


def _peak() -> int:
    """This process's greatest resident size so far, in bytes, on Linux."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def _resident() -> int:
    return psutil.Process().memory_info().rss


def _generated(n_rows: int, n_columns: int, chunk_rows: int) -> tuple[da.Array, da.Array]:
    random = da.random.default_rng(0)
    X = random.uniform(-1, 1, size=(n_rows, n_columns), chunks=(chunk_rows, -1))
    return X, X[:, :5].sum(axis=1) + 0.3 * random.normal(size=n_rows, chunks=chunk_rows) > 0


def shares(options: argparse.Namespace) -> None:
    """What a kernel fit's first rounds add to each worker, the rows included."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    X, y = _generated(options.rows, 25, options.rows // 16)
    for count in options.workers:
        with loopback_client(n_workers=count, threads_per_worker=1, memory_limit=0) as client:
            SVC(max_iter=500).fit(*_generated(8000, 25, 500))
            idle = client.run(_resident)
            SVC(max_iter=1000).fit(X, y)
            added = max(peak - idle[address] for address, peak in client.run(_peak).items())
        print(f"{count} workers: {X.nbytes / count / MB:.0f} MB of rows, {added / MB:.0f} MB added")


def beyond_memory(options: argparse.Namespace) -> None:
    limit, columns = int(options.limit * MB), 100
    X, y = _generated(options.times * limit // (8 * columns), columns, 25_000)
    with loopback_client(n_workers=2, threads_per_worker=1, memory_limit=limit) as client:
        workers = set(client.nthreads())
        with counting() as counts:
            started, model = time.perf_counter(), LinearSVC().fit(X, y)
        seconds, checked = time.perf_counter() - started, verify(model, X, y)
        peaks = [round(peak / MB) for peak in client.run(_peak).values()]
        print(f"{X.nbytes / MB:.0f} MB of rows, under a limit of {limit / MB:.0f} MB each")
        print(f"{seconds:.1f} s, {model.n_iter_} steps, {dict(counts)}")
        print(f"Claimed {model.certificate_}\nVerified {checked}")
        print(f"Peaks in MB: driver and scheduler {_peak() / MB:.0f}, workers {peaks}")
        print(f"Workers restarted: {len(set(client.nthreads()) - workers)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    timing = commands.add_parser("speed", help="one worker, two workers and two threads, in turns")
    timing.add_argument("data", type=Path, help="the folder with covtype.npz")
    timing.add_argument("--rows", type=int, default=240_000)
    timing.add_argument("--runs", type=int, default=3)
    timing.add_argument("--setups", nargs="+", choices=SETUPS, default=list(SETUPS))
    timing.add_argument("--results", type=Path, help="a file of earlier runs, to add these to")
    timing.set_defaults(run=speed)
    sharing = commands.add_parser("shares", help="a worker's memory, by its share of the rows")
    sharing.add_argument("--rows", type=int, default=2_000_000)
    sharing.add_argument("--workers", nargs="+", type=int, default=[1, 2, 4])
    sharing.set_defaults(run=shares)
    beyond = commands.add_parser("beyond-memory", help="a linear fit on more rows than fit")
    beyond.add_argument("--limit", type=float, default=1000, help="for each process, in MB")
    beyond.add_argument("--times", type=int, default=2, help="the rows' size, in limits")
    beyond.set_defaults(run=beyond_memory)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
