"""A search's walks on a cluster. Each gamma goes to one worker, which gets a copy of the rows."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, islice

from distributed import Future

from widemargin.compute.cluster.crew import Crew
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
            places = list(islice(cycle(crew.workers()), len(walks)))
            # A walk may wait for its turn, so its limit is a time of day.
            deadline = time.time() + run.seconds_left
            futures = crew.map(_walk, sent * len(walks), walks, places=places, deadline=deadline)
            return (crew.results([future])[0] for future in futures)

        yield spread


def _walk(job: Job, walk: Walk, deadline: float) -> list[Cell]:
    return job.walk(walk, Run(job.cells.tol, deadline - time.time()))
