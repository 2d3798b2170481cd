"""Carrying a slow problem on in the direction that it has been moving (Nesterov's momentum).

With many free variables, SMO sweeps them again and again, and each sweep moves β much as the last
one did. The scores are linear in β, so a push along the latest change d needs no kernel values,
except for the few variables that it would take past a bound. A push is left out when the last one
overshot, which shows as an objective that falls along d.
"""

import numpy as np

from widemargin.compute.smo import Moves
from widemargin.compute.state import State, nonzero_moves
from widemargin.core.arrays import Array

# A push is this share of d. It comes after this many steps for each free variable, or at least the
# third number, as d is otherwise mostly noise.
_SHARE, _STEPS_EACH, _LEAST_STEPS = 0.7, 0.5, 500
# Most well-conditioned problems end within this many steps for each free variable. A push would
# undo their progress.
_SLOW_STEPS = 8
# The last push overshot if the best point along d is this far back.
_OVERSHOT = 0.3
# While more than this share of the free variables meet a bound between pushes, d is out of date.
_MOST_STOPPED = 0.03
# This many free variables make up for what the bounds cut off.
_BALANCING = 64


class Momentum:
    def __init__(self, state: State, steps: Array) -> None:
        self.state, self.due = state, steps + _LEAST_STEPS
        # For some problems, β and the scores as they were before the last push.
        self.marks: dict[int, tuple[Array, Array]] = {}

    def forget(self) -> None:
        """Another kind of step has been taken, which says nothing of where SMO is heading."""
        self.marks.clear()

    def moves(self, live: Array, steps: Array) -> Moves | None:
        """Push the live problems that are due, if there are any."""
        ready = (live & (steps >= self.due)).nonzero()[0]
        if not len(ready):
            return None
        batch = self.state.dual.batch
        cut = np.zeros(len(batch.rows))
        pushed = [self._push(p, steps[p], cut[batch.spans[p]]) for p in ready.tolist()]
        return nonzero_moves(batch, cut) if any(pushed) else None

    def _push(self, p: int, steps: int, cut: Array) -> bool:
        """`cut` receives the part of the change in β that is not yet in the scores."""
        dual, span = self.state.dual, self.state.dual.batch.spans[p]
        (beta, lower, upper, target, group), score = (
            dual.variables.window(span),
            self.state.score[span],
        )
        free = (lower < beta) & (beta < upper)
        count, mark = np.count_nonzero(free), self.marks.get(p)
        self.marks[p] = beta.copy(), score.copy()
        self.due[p] = steps + max(_LEAST_STEPS, _STEPS_EACH * count)
        if mark is None or steps < _SLOW_STEPS * count:
            return False
        direction, rise = beta - mark[0], score - mark[1]
        slope, curvature = ((target - score) * direction).sum(), (direction * rise).sum()
        stopped = np.count_nonzero((direction != 0) & ~free)
        if not slope > -_OVERSHOT * curvature or curvature <= 0 or stopped > _MOST_STOPPED * count:
            return False
        far = beta + _SHARE * direction
        point = np.clip(far, lower, upper)
        for ours in (group == g for g in range(dual.groups)):
            excess = ((point - beta) * ours).sum()
            room = ((point - lower if excess > 0 else upper - point) * (free & ours)).ravel()
            roomiest = room.argpartition(-min(_BALANCING, len(room)))[-_BALANCING:]
            if not (total := room[roomiest].sum()) > 2 * abs(excess):
                return False
            point.flat[roomiest] -= excess / total * room[roomiest]
        beta[:], cut[:] = point, (point - far).sum(axis=0)
        score += _SHARE * rise
        return True
