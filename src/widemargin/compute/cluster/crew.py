"""Running functions on the workers of the active Dask client.

No task changes its input: a round makes a new state from the last one. So Dask may retry, spill,
copy or move any of them, and it rebuilds a lost worker's state by running its tasks again.
"""

import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, Self
from weakref import WeakSet

import dask
from dask.task_spec import List, Task, TaskRef
from dask.utils import parse_timedelta
from distributed import Future, KilledWorker, get_client, wait

from widemargin.core.errors import ClusterError, InputError

# A wait this long is followed by a look at whether any worker is left to end it.
_LOOK_SECONDS = 1.0
# A sum over more tasks than this is taken in stages, so that no machine holds all of its terms.
_FAN_IN = 16
# Dask warns of large messages, because they are usually data sent by mistake. Ours are the moves.
_NO_SIZE_WARNING = {"distributed.admin.large-graph-warning-threshold": "1TB"}


class Worker(NamedTuple):
    threads: int
    # Its limit in bytes, or 0.
    memory: int


class Crew:
    """On leaving its `with` block, by Ctrl-C too, it frees all that it made on the workers."""

    def __init__(self) -> None:
        try:
            self.client = get_client()
        except ValueError:
            raise InputError(
                "X is a Dask collection, but no Dask client is active. Start one with "
                "distributed.Client(), or pass X.compute() to work on this machine."
            ) from None
        self._made: WeakSet[Future] = WeakSet()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        # A traceback keeps our variables alive, and an interpreter keeps its last traceback.
        for future in list(self._made):
            future.release()

    def own(self, futures: Sequence[Future]) -> list[Future]:
        self._made.update(futures)
        return list(futures)

    def map(
        self,
        function: Callable[..., Any],
        *columns: Any,
        places: Sequence[str] | None = None,
        **shared: Any,
    ) -> list[Future]:
        """A task for each row of `columns`, in which a future stands for its result.

        `places` names the worker that each should run on, for as long as that one lives.
        """
        where: dict[str, Any] = {"allow_other_workers": True} if places else {}
        if places:
            where["workers"] = lambda key: [places[key[1]]]
        with dask.annotate(**where):
            return self._submit(_tasks(function, columns, shared))

    def step(
        self,
        function: Callable[..., Any],
        reader: Callable[[Any], Any],
        *columns: Any,
        **shared: Any,
    ) -> tuple[list[Future], list[Future]]:
        """`map`, and a `map` of `reader` over its results, in one message."""
        states = _tasks(function, columns, shared)
        futures = self._submit(states | _tasks(reader, [[*map(TaskRef, states)]], {}))
        return futures[: len(states)], futures[len(states) :]

    def _submit(self, tasks: dict[Any, Task]) -> list[Future]:
        with dask.config.set(_NO_SIZE_WARNING):
            return self.own(self.client.get(tasks, list(tasks), sync=False)) if tasks else []

    def shared(self, *values: Any) -> list[Future]:
        """As futures, large values go to a worker once, however many of its tasks use them."""
        return self.map(_itself, values)

    def ask(self, function: Callable[..., Any], *columns: Any, **shared: Any) -> list[Any]:
        """`map`, and its results. This is one round trip."""
        return self.results(self.map(function, *columns, **shared))

    def total(self, futures: list[Future]) -> Any:
        """The sum of the results, or of each of their fields. The workers add most of it up."""
        while len(futures) > _FAN_IN:
            groups = [futures[k : k + _FAN_IN] for k in range(0, len(futures), _FAN_IN)]
            futures = self.map(_sum, groups)
        return _sum(self.results(futures))

    def results(self, futures: list[Any]) -> list[Any]:
        """Of a list of futures, or of a list of such lists."""
        with _explained():
            self._finish(futures)
            return self.client.gather(futures)

    def n_bytes(self, futures: list[Future]) -> int:
        """Of the results, which stay where they are."""
        with _explained():
            self._finish(futures)
        sizes = self.client.nbytes([future.key for future in futures], summary=False)
        return int(sum(sizes.values()))

    def _finish(self, futures: list[Any]) -> None:
        while True:
            try:
                wait(futures, _LOOK_SECONDS)
                return
            except TimeoutError:
                self.workers()

    def workers(self) -> dict[str, Worker]:
        """The running ones, by address. With none, this waits as long as Dask does for a peer."""
        patience = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        deadline = time.monotonic() + patience
        while not (running := self._running()):
            if time.monotonic() > deadline:
                raise ClusterError(
                    f"The Dask cluster has had no running worker for {patience:g} s. They may have "
                    "died, or paused for lack of memory. Add workers, or give them more memory."
                )
            time.sleep(_LOOK_SECONDS / 10)
        return running

    def _running(self) -> dict[str, Worker]:
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        return {
            a: Worker(w["nthreads"], w["memory_limit"])
            for a, w in sorted(workers.items())
            if w["status"] == "running"
        }


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except CancelledError as error:
        raise ClusterError(
            "Part of the data was lost, and Dask cannot rebuild it. That happens when a worker "
            "dies that held data from client.scatter, or when the client is cut off. Load the "
            f"data from files, so that it can be read again. Dask said: {error}"
        ) from error
    except KilledWorker as error:
        raise ClusterError(
            "Several workers died on the same task, which usually means that they ran out of "
            "memory. Give them more, add workers, or use smaller chunks."
        ) from error


def _sum(values: Sequence[Any]) -> Any:
    if isinstance(values[0], tuple):
        return tuple(map(_sum, zip(*values, strict=True)))
    return sum(values[1:], values[0])


def _itself(value: Any) -> Any:
    return value


def _tasks(function: Any, columns: Sequence[Any], shared: dict[str, Any]) -> dict[Any, Task]:
    name, call = f"{function.__name__.strip('_')}-{uuid.uuid4().hex}", partial(function, **shared)
    rows = enumerate(zip(*columns, strict=True))
    return {(name, k): Task((name, k), call, *map(_argument, row)) for k, row in rows}


def _argument(value: Any) -> Any:
    if isinstance(value, list):
        return List(*map(_argument, value))
    return TaskRef(value.key) if isinstance(value, Future) else value
