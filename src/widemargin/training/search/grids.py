"""Which cells to score: those of a given grid, or ones chosen on the way.

Where C or gamma is not given, the search starts from the data's scale in steps of ×4. Each walk
along C stops once its score is past its best. While the best cell is on an edge, that edge moves
outwards. Last, the best cell's neighbours at ×2 are scored.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from widemargin.compute.cuda.resident import on_host
from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import InputError
from widemargin.model.plain import squared_lengths
from widemargin.training.search.walks import Scoreboard, Walk

_COARSE, _FINE = 4.0, 2.0
# In coarse steps: the most that a walk takes, and how far an edge may move outwards.
_WALK_STEPS, _MOST_MOVES = 6, 8
# While no cell is better than another, the pattern may be finer: gamma rises this many times.
_BLIND_MOVES = 3
# Rows taken at a time are about this many entries.
_BLOCK_ENTRIES = 2**18


class Start(NamedTuple):
    """Powers of two. `gamma` is None where it would change nothing that C does not."""

    C: float
    gamma: float | None
    searches_gamma: bool = True


def natural_start(
    X: Matrix, weight: Array, kernel: str, coef0: float = 0.0, targets: Array | None = None
) -> Start:
    """Kernel values of about 1, and a C of about the spread of a regression's `targets`."""
    C = 1.0 if targets is None else math.sqrt(_spread(targets[:, None], weight))
    if kernel == "precomputed":
        return Start(
            _power_of_two(C / (np.average(np.abs(X.diagonal()), weights=weight) or 1)), None
        )
    spread = _spread(on_host(X), weight, centred=kernel in ("rbf", "linear"))
    if kernel == "linear":
        return Start(_power_of_two(C / spread), None)
    return Start(_power_of_two(C), _power_of_two(1 / spread), kernel != "poly" or coef0 != 0)


@np.errstate(over="ignore", invalid="ignore")
def _spread(X: Matrix, weight: Array, centred: bool = True) -> float:
    """The mean squared distance of a row from the rows' mean, or else from the origin."""
    share = weight / weight.sum()
    if not isinstance(X, np.ndarray):
        mean = centred * (share @ X)
        return max(float(share @ squared_lengths(X.astype(np.float64)) - mean @ mean), 0.0) or 1.0
    # From one of the rows, or an offset would cancel.
    origin, step = centred * X[share.argmax()].astype(np.float64), 1 + _BLOCK_ENTRIES // X.shape[1]
    squares, mean = 0.0, np.zeros(X.shape[1])
    for first in range(0, len(X), step):
        block, shares = X[first : first + step] - origin, share[first : first + step]
        squares += np.einsum("i,ij,ij->", shares, block, block)
        mean += centred * np.einsum("i,ij->j", shares, block)
    return max(float(squares - mean @ mean), 0.0) or 1.0


def _power_of_two(value: float) -> float:
    if not 1e-200 < value < 1e200:
        raise InputError("The data's spread overflows or underflows. Scale the columns.")
    return 2.0 ** round(math.log2(value))


def explore(
    board: Scoreboard, Cs: Sequence[float] | None, gammas: Sequence[float] | None, start: Start
) -> None:
    """Score the grid. An axis that is None is chosen here."""

    def walk(gamma: float | None) -> Walk:
        if Cs is not None:
            return Walk(gamma, sorted(set(Cs)))
        # A smaller gamma makes every kernel value closer to 1, which a larger C makes up for.
        ridge = max(start.gamma / gamma, 1.0) if gamma and start.gamma else 1.0
        first = _power_of_two(start.C * ridge / _FINE)
        return Walk(gamma, [first * _COARSE**k for k in range(_WALK_STEPS)], stops_early=True)

    free_gamma = gammas is None and start.gamma is not None and start.searches_gamma
    if free_gamma and start.gamma:
        gammas = [start.gamma * _COARSE**k for k in (-1, 0, 1)]
    board.score([walk(gamma) for gamma in set(gammas)] if gammas else [walk(start.gamma)])
    best = best_along_C = -math.inf
    for move in range(_MOST_MOVES):
        if not board.cells or board.run.out_of_time:
            return
        cell, walks = board.best(), []
        improved, best = cell.mean > best, cell.mean
        if free_gamma and cell.gamma:
            seen = sorted({gamma for _, gamma in board.cells if gamma})
            if cell.gamma == seen[0] and improved:
                walks.append(walk(seen[0] / _COARSE))
            if (cell.gamma == seen[-1] and improved) or (move < _BLIND_MOVES and _is_level(board)):
                walks.append(walk(seen[-1] * _COARSE))
        # A large C is slow, and a larger gamma often does its job. So gamma moves first.
        if Cs is None and not walks and cell.mean > best_along_C:
            best_along_C = cell.mean
            for step in (1 / _COARSE, _COARSE):
                if (cell.C * step, cell.gamma) not in board.cells:
                    walks.append(Walk(cell.gamma, sorted([cell.C * step, cell.C * step**2])))
        if not walks:
            break
        board.score(walks)
    cell, factors = board.best(), (1 / _FINE, 1, _FINE)
    near = [cell.C * factor for factor in factors] if Cs is None else sorted(set(Cs))
    finer = (
        [cell.gamma * factor for factor in factors] if free_gamma and cell.gamma else [cell.gamma]
    )
    walks = [Walk(g, [C for C in near if (C, g) not in board.cells]) for g in finer]
    board.score([walk for walk in walks if walk.Cs])


def _is_level(board: Scoreboard) -> bool:
    return not board.best().clearly_beats(min(board.cells.values(), key=lambda cell: cell.mean))
