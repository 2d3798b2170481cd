"""A search's walks on a cluster. Each gamma goes to one worker, which gets a copy of the rows."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

from distributed import Future

from widemargin.compute.budgets import CACHE_SHARE
from widemargin.compute.cluster.crew import Crew, Worker
from widemargin.solvers.progress import Run
from widemargin.training.search.walks import Cell, Job, Spread, Walk


@contextmanager
def spreading(crew: Crew) -> Iterator[Spread]:
    """For the one job of a search, which is sent when its first walks are."""
    with crew:
        sent: list[Future] = []

        def spread(job: Job, walks: Sequence[Walk], run: Run) -> Iterator[list[Cell]]:
            sent[:] = sent or crew.shared(job)
            # Left alone, Dask would start them all on the one worker that has the rows so far.
            workers = crew.workers()
            places = list(islice(cycle(workers), len(walks)))
            counts = Counter(places)
            shares = [workers[place] for place in places], [counts[place] for place in places]
            # A walk may wait for its turn, so its limit is a time of day.
            deadline = time.time() + run.seconds_left
            jobs = sent * len(walks)
            futures = crew.map(_walk, jobs, walks, *shares, places=places, deadline=deadline)
            return (crew.results([future])[0] for future in futures)

        yield spread


def _walk(job: Job, walk: Walk, worker: Worker, n_walks: int, deadline: float) -> list[Cell]:
    """The worker has `n_walks`. Those that run at once share its threads and its cache."""
    cells: Any = job.cells
    sharers, cache_size = min(n_walks, worker.threads), cells.settings.cache_size
    if cache_size is None and worker.memory:
        cache_size = CACHE_SHARE * worker.memory / 2**20
    settings = replace(cells.settings, n_jobs=worker.threads // sharers, cache_size=cache_size)
    job = job._replace(cells=replace(cells, settings=settings))
    return job.walk(walk, Run(cells.tol, deadline - time.time()), sharers)
