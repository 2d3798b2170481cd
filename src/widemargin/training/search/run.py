"""A whole search, from checked rows and folds to the best cell. It needs no scikit-learn."""

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import InputError
from widemargin.solvers.progress import Run
from widemargin.training.data import resolve_kernel
from widemargin.training.kernel.settings import Settings
from widemargin.training.linear.settings import LinearSettings
from widemargin.training.search.folds import Folds
from widemargin.training.search.grids import explore
from widemargin.training.search.start import natural_start
from widemargin.training.search.walks import Cell, Cells, Job, Score, Scoreboard, Spread, Walk

AnySettings = TypeVar("AnySettings", Settings, LinearSettings)

# Under `max_time`, this share of it is for the cells, and the rest for the final fit.
_SEARCH_SHARE = 0.8


class Found(NamedTuple, Generic[AnySettings]):
    # In the order that `GridSearchCV` would list them, and the best one's place.
    cells: list[Cell]
    best: int
    # For the final fit: the best cell's C and gamma, and the time that is left.
    best_settings: AnySettings
    # What to warn of.
    troubles: list[str]


def run_search(
    X: Matrix,
    folds: Folds,
    settings: AnySettings,
    score: Score,
    Cs: Any = None,
    gammas: Any = None,
    spread: Spread | None = None,
) -> Found[AnySettings]:
    """Score a grid. An axis that is None is chosen here, and the settings' own are not used."""
    Cs, gammas = _positive_numbers("Cs", Cs), _gammas(gammas, settings, X, folds.weight)
    kernel, coef0 = getattr(settings, "kernel", "linear"), getattr(settings, "coef0", 0.0)
    has_gamma, limit = kernel not in ("linear", "precomputed"), settings.max_time
    gammas, cells = gammas if has_gamma else None, _cells(X, folds, settings)
    run = Run(cells.tol, limit and _SEARCH_SHARE * limit)
    board = Scoreboard(Job(cells, score), run, Cs, gammas, spread)
    if Cs and (gammas or not has_gamma):
        board.score([Walk(gamma, sorted(set(Cs))) for gamma in set(gammas or [None])])
    else:
        targets = None if folds.classifies else folds.y
        explore(board, natural_start(X, folds.weight, kernel, coef0, targets))
    scored, best = board.in_order(), _best(board, limit)
    left = limit and max(limit - run.seconds, (1 - _SEARCH_SHARE) * limit)
    final = replace(settings, max_time=left)
    if isinstance(final, Settings):
        final = replace(final, C=best.C, gamma=best.gamma or final.gamma)
    else:
        final = replace(final, form=replace(final.form, C=best.C))
    return Found(scored, scored.index(best), final, _troubles(board, limit))


def _cells(X: Matrix, folds: Folds, settings: Settings | LinearSettings) -> Cells:
    # Each kind's solvers take time to load.
    if isinstance(settings, LinearSettings):
        from widemargin.training.search.linear_cells import LinearCells

        return LinearCells(X, folds, settings)
    from widemargin.training.kernel.fit import solver_rows
    from widemargin.training.search.kernel_cells import KernelCells
    from widemargin.training.search.separate_cells import SeparateCells, are_faster_apart

    kind = SeparateCells if are_faster_apart(X, folds, settings) else KernelCells
    return kind(solver_rows(X, settings), folds, settings)


def _gammas(gammas: Any, settings: Any, X: Matrix, weight: Array) -> Sequence[float] | None:
    if np.iterable(gammas) and not isinstance(gammas, str):
        gammas = [
            resolve_kernel(replace(settings, gamma=gamma), X, weight).gamma
            if isinstance(gamma, str) and gamma in ("scale", "auto")
            else gamma
            for gamma in gammas
        ]
    return _positive_numbers("gammas", gammas)


def _positive_numbers(name: str, values: Any) -> list[float] | None:
    if values is None:
        return None
    listed = list(values) if np.iterable(values) else []
    if not (listed and all(isinstance(x, Real) and 0 < float(x) < math.inf for x in listed)):
        raise InputError(
            f"The {name!r} parameter must be None, or a list of positive finite numbers such as "
            f"[0.1, 1, 10]. Got {values!r}."
        )
    return [float(value) for value in listed]


def _best(board: Scoreboard, max_time: float | None) -> Cell:
    if not board.cells:
        raise InputError(
            f"No cell was scored within max_time={max_time:g} s. Allow more time, "
            "or search on a sample of the rows."
        )
    if (best := board.best()).mean == -math.inf:
        raise InputError(
            "No cell has a score: it is undefined on some fold, such as one that holds out "
            "only one class. Use fewer folds, or another scoring."
        )
    return best


def _troubles(board: Scoreboard, max_time: float | None) -> list[str]:
    cells, troubles = board.cells.values(), []
    if board.run.out_of_time:
        troubles.append(
            f"The search stopped at max_time={max_time:g} s, after {len(cells)} cells. "
            "Allow it more time."
        )
    if failed := sum(not cell.converged for cell in cells):
        troubles.append(
            f"{failed} of {len(cells)} cells did not converge on every fold; "
            "cv_results_['converged'] marks them. Scale the columns, or lower the largest C."
        )
    return troubles
