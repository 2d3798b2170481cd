"""Scoring cells. A *walk* is one gamma and a rising series of C, and is the unit of work."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple, Protocol

import numpy as np

from widemargin.compute.budgets import one_blas_thread
from widemargin.compute.jit import working_time
from widemargin.compute.pool import holding_a_core
from widemargin.compute.threads import each
from widemargin.solvers.progress import Run, Tally
from widemargin.training.search.folds import Folds, HeldOut

# A walk stops early after this many steps with no better score, or one clearly worse.
_PATIENCE = 2
# With this many held-out rows a score is steady, and a step is slow. So one step is enough.
_STEADY_ROWS = 2000
# A gain of this many standard errors, over the folds, is no accident.
_CLEAR_ERRORS = 2.5


class Cells(Protocol):
    """The models of one kind, for every fold."""

    @property
    def folds(self) -> Folds: ...

    @property
    def tol(self) -> float: ...

    def side_by_side(self) -> int: ...

    def paths(
        self, gamma: float | None, Cs: Sequence[float], run: Run, sharers: int = 1
    ) -> Iterator[Iterator[list[HeldOut]]]: ...


# Each score by name, from a fold's results and the cell's parameters. The first leads the search.
Score = Callable[[HeldOut, dict[str, float]], dict[str, float]]


class Walk(NamedTuple):
    gamma: float | None
    Cs: Sequence[float]
    # From this step on, it stops once its score is past its best.
    stops_from: int | None = None


@dataclass(eq=False)
class Cell:
    """The lists have an entry for each fold."""

    C: float
    gamma: float | None
    scores: list[dict[str, float]]
    fit_seconds: list[float]
    score_seconds: list[float]
    converged: bool = True

    @property
    def parameters(self) -> dict[str, float]:
        return {"C": self.C} if self.gamma is None else {"C": self.C, "gamma": self.gamma}

    def leading(self) -> list[float]:
        return [next(iter(scores.values())) for scores in self.scores]

    @property
    def mean(self) -> float:
        """A score that is not a number is the worst."""
        mean = float(np.mean(self.leading()))
        return -np.inf if np.isnan(mean) else mean

    @np.errstate(invalid="ignore")
    def clearly_beats(self, other: "Cell") -> bool:
        gains = np.subtract(self.leading(), other.leading())
        error = gains.std(ddof=1) / np.sqrt(len(gains)) if len(gains) > 1 else np.inf
        return bool(gains.mean() > _CLEAR_ERRORS * error)


class Job(NamedTuple):
    """All that a walk needs. It can be pickled, to be walked in another process."""

    cells: Cells
    score: Score

    def walk(
        self, walk: Walk, run: Run, sharers: int = 1, tell: Callable[[Cell], None] | None = None
    ) -> list[Cell]:
        """The cells that every fold reached in time. The first group of folds decides how far."""
        found = [Cell(C, walk.gamma, [], [], []) for C in walk.Cs]
        splits = self.cells.folds.splits
        steady = sum(len(fold.test) for fold in splits) >= _STEADY_ROWS
        n_folds, patience = len(splits), 1 if steady else _PATIENCE
        for group, path in enumerate(self.cells.paths(walk.gamma, walk.Cs, run, sharers)):
            for step, cell in enumerate(found):
                started = working_time()
                results = [] if run.out_of_time else next(path)
                seconds = working_time() - started
                if run.out_of_time:
                    return [cell for cell in found if len(cell.scores) == n_folds]
                for held in results:
                    started = working_time()
                    cell.scores.append(self.score(held, cell.parameters))
                    cell.score_seconds.append(working_time() - started)
                    cell.fit_seconds.append(seconds / len(results))
                    cell.converged &= held.converged
                if tell and len(cell.scores) == n_folds:
                    tell(cell)
                judged = [] if walk.stops_from is None else found[walk.stops_from : step + 1]
                if judged and not group and _is_past_best(judged, patience):
                    del found[step + 1 :]
        return found


def _is_past_best(cells: list[Cell], patience: int) -> bool:
    means = np.array([cell.mean for cell in cells])
    # Up to some C the model is a constant, and leaving that may cost a little at first.
    if (means == means[0]).all():
        return False
    moved = int((means != means[0]).argmax())
    best = moved + int(means[moved:].argmax())
    return len(cells) - 1 - best >= patience or cells[best].clearly_beats(cells[-1])


# Does a job's walks somewhere else, and gives each one's cells.
Spread = Callable[[Job, Sequence[Walk], Run], Iterable[list[Cell]]]


class Scoreboard:
    """The cells scored so far. Walks go side by side on threads, unless `spread` takes them.

    `Cs` and `gammas` are the axes that were given, if any.
    """

    def __init__(
        self,
        job: Job,
        run: Run,
        Cs: Sequence[float] | None,
        gammas: Sequence[float] | None,
        spread: Spread | None = None,
    ) -> None:
        self.job, self.run, self.Cs, self.gammas, self.spread = job, run, Cs, gammas, spread
        self.cells: dict[tuple[Any, ...], Cell] = {}
        self._done, self._planned, self._best = 0, 0, -np.inf

    def score(self, walks: Sequence[Walk]) -> None:
        self._planned = self._done + sum(len(walk.Cs) for walk in walks)
        # Large gammas take longest, so they go first.
        walks = sorted(walks, key=lambda walk: -(walk.gamma or 0))
        with one_blas_thread():
            for found in self._walked(walks) if walks else ():
                self.cells.update(((cell.C, cell.gamma), cell) for cell in found)

    def _walked(self, walks: Sequence[Walk]) -> Iterator[list[Cell]]:
        if self.spread:
            for found in self.spread(self.job, walks, self.run):
                for cell in found:
                    self._tell(cell)
                yield found
            return
        sharers, quiet = min(self.job.cells.side_by_side(), len(walks)), self.run.quietly()

        def walked(k: int) -> list[Cell]:
            # The last walks take over the cores that the others leave.
            with holding_a_core() if sharers > 1 else nullcontext():
                return self.job.walk(walks[k], quiet, sharers, self._tell)

        yield from each(walked, range(len(walks)), sharers, quiet.stop, ahead=len(walks))

    def _tell(self, cell: Cell) -> None:
        self._done, self._best = self._done + 1, max(self._best, cell.mean)
        self.run.tell(Tally(self._done, self._planned, self._best, self.run.seconds))

    def in_order(self) -> list[Cell]:
        """As `GridSearchCV` would list them. An axis that was not given is in rising order."""
        given = enumerate((self.Cs, self.gammas))
        axes = [axis or sorted({key[k] for key in self.cells}) for k, axis in given]
        return [self.cells[key] for key in product(*axes) if key in self.cells]

    def best(self) -> Cell:
        """Of equal scores, the first. On rising axes, that is the smoothest model."""
        return max(self.in_order(), key=lambda cell: cell.mean)
