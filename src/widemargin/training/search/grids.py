"""Which cells to score, where C or gamma is not given.

The search starts from the data's scale, in steps of ×4. Each walk along C stops once its score is
past its best. While the best cell is on an edge, that edge moves outwards. Last come the best
cell's neighbours at ×2, for as long as they are better.
"""

import math
from typing import Any

from widemargin.training.search.start import Start, power_of_two
from widemargin.training.search.walks import Cell, Scoreboard, Walk

_COARSE, _FINE = 4.0, 2.0
# In coarse steps: the most that a walk takes, and how far an edge may move outwards.
_WALK_STEPS, _MOST_MOVES = 6, 8
# While no cell is better than another, the pattern may be finer: gamma rises this many times.
_BLIND_MOVES = 3
# A walk takes at most this many more steps, to reach columns that wider ones drown.
_MOST_HIDDEN_STEPS = 12


def explore(board: Scoreboard, start: Start) -> None:
    explorer = _Explorer(board, start)
    board.score(explorer.first_walks())
    for stage in (explorer.outward_walks, explorer.finer_walks):
        for move in range(_MOST_MOVES):
            if not board.cells or board.run.out_of_time or not (walks := stage(move)):
                break
            board.score(walks)


class _Explorer:
    def __init__(self, board: Scoreboard, start: Start) -> None:
        self.board, self.start, self.Cs = board, start, sorted(set(board.Cs or ()))
        self.free_gamma = board.gammas is None and start.searches_gamma
        # The best score when C's edge last moved, and when the grid was last refined.
        self.stretched = self.refined = -math.inf

    def first_walks(self) -> list[Walk]:
        if self.free_gamma and self.start.gamma:
            return [self._walk(self.start.gamma * _COARSE**k) for k in (-1, 0, 1)]
        given = [self._walk(gamma) for gamma in set(self.board.gammas or ())]
        return given or [self._walk(self.start.gamma)]

    def _walk(self, gamma: float | None) -> Walk:
        if self.Cs:
            return Walk(gamma, self.Cs)
        # A smaller gamma makes every kernel value closer to 1, which a larger C makes up for.
        ridge = max(self.start.gamma / gamma, 1.0) if gamma and self.start.gamma else 1.0
        first = power_of_two(self.start.C * ridge / _FINE)
        # Until those columns show, the score may stay level.
        sure = min(int(math.log(self.start.hidden, _COARSE)), _MOST_HIDDEN_STEPS)
        return Walk(gamma, [first * _COARSE**k for k in range(sure + _WALK_STEPS)], sure)

    def outward_walks(self, move: int) -> list[Walk]:
        # A large C is slow, and a larger gamma often does its job. So gamma moves first.
        if self.free_gamma and (gammas := self._gammas_beyond(move)):
            return [self._walk(gamma) for gamma in gammas]
        best = self.board.best()
        if self.Cs or not best.mean > self.stretched:
            return []
        self.stretched = best.mean
        steps = [
            s for s in (1 / _COARSE, _COARSE) if (best.C * s, best.gamma) not in self.board.cells
        ]
        return [Walk(best.gamma, sorted([best.C * step, best.C * step**2])) for step in steps]

    def _gammas_beyond(self, move: int) -> list[float]:
        """Past an edge that is clearly best. Where it is only just best, refining goes on there."""
        cells = sorted(self.board.cells.values(), key=lambda cell: cell.mean)
        tops: dict[Any, Cell] = {cell.gamma: cell for cell in cells}
        seen = sorted(tops)
        if move < _BLIND_MOVES and not cells[-1].clearly_beats(cells[0]):
            return [seen[-1] * _COARSE]
        edges = (seen[0], seen[1], 1 / _COARSE), (seen[-1], seen[-2], _COARSE)
        return [
            edge * step
            for edge, inside, step in edges
            if tops[edge] is cells[-1] and tops[edge].clearly_beats(tops[inside])
        ]

    def finer_walks(self, move: int) -> list[Walk]:
        """The best cell's neighbours, mostly along the ridge on which C · gamma is constant."""
        best = self.board.best()
        if not best.mean > self.refined:
            return []
        self.refined, C, gamma = best.mean, best.C, best.gamma
        lines = {gamma: [C / _FINE, C * _FINE]}
        if self.free_gamma and gamma:
            lines = {gamma / _FINE: [C, C * _FINE], gamma * _FINE: [C / _FINE]}
            # A gamma that has had its walk needs no more, so only an edge is refined twice.
            walked = {gamma for _, gamma in self.board.cells}
            lines = {gamma: Cs for gamma, Cs in lines.items() if gamma not in walked}
        walks = [
            Walk(gamma, [C for C in self.Cs or Cs if (C, gamma) not in self.board.cells])
            for gamma, Cs in lines.items()
        ]
        return [walk for walk in walks if walk.Cs]
