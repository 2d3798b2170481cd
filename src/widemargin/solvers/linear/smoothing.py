"""How far a loss is rounded off, in the augmented Lagrangian method, and when that changes.

The width narrows whenever the smoother problem is nearly solved. If C is huge for the data's
scale, Newton's method can instead creep, finding one term of the margin at a time. It then starts
again from a width that makes the problem easy, which amounts to raising C by degrees.
"""

import math

from widemargin.compute.jit import compiled
from widemargin.core.certificate import GAP_LIMIT
from widemargin.solvers.linear.budget import Stall
from widemargin.solvers.linear.problem import Evidence, Point

# A classifier's hinge starts rounded off over this width, which takes in rows of both classes.
START_WIDTH = 3.0
# The width narrows by this factor once a step gains less than this share of the terms' gap,
# and less than its square of the smoothed objective, which a large C can make much the smaller.
NARROWING, _SOLVED = 3.0, 0.1
# Below this share of its first value, the width would turn the slack's rounding into multipliers.
_NARROWEST = 1e-12
# A width that takes this many steps is creeping, if the gap has never been under this.
_CREEPING, _FAR = 20, 0.1


@compiled
def is_solved(gain: float, terms_gap: float, smoothed_objective: float) -> bool:
    return gain < _SOLVED * min(terms_gap, _SOLVED * abs(smoothed_objective))


def _rank(gap: float, primal: float) -> tuple[float, float]:
    """Far from the optimum the gap says little, and the objective decides which point is best."""
    return min(gap, GAP_LIMIT), primal


class Smoothing:
    """`widest` is about c |x|², at which a term is no stiffer than the penalty."""

    def __init__(self, width: float, widest: float, aim: float) -> None:
        self.width, self.widest, self.aim = width, widest, aim
        self.narrowest, self.stall, self.steps = _NARROWEST * width, Stall(aim), 0
        self.best: Point | None = None
        self.best_rank = math.inf, math.inf

    def remember(self, point: Point, gap: float, primal: float) -> None:
        """The steps do not improve on the unsmoothed problem every time, so the best is kept."""
        if self.best is None or _rank(gap, primal) < self.best_rank:
            self.best, self.best_rank = Point(point.w, point.alpha.copy()), _rank(gap, primal)

    def better_than(self, last: Evidence) -> Point | None:
        return None if _rank(last.gap, last.primal) <= self.best_rank else self.best

    def narrows(self, gain: float, terms_gap: float, primal: float) -> bool:
        """Call this once for each step, after `stall`, with what the last step gained."""
        self.steps += 1
        unpaid = terms_gap > self.aim * primal / 2
        if not (self.width and unpaid and is_solved(gain, terms_gap, self.stall.objective)):
            return False
        self._change(max(self.width / NARROWING, self.narrowest))
        return True

    def restarts(self) -> bool:
        near = self.stall.gap < _FAR
        if self.steps < _CREEPING or near or self.widest < 10 * max(self.width, 1):
            return False
        self._change(self.widest)
        self.widest = 0.0
        return True

    def _change(self, width: float) -> None:
        self.width, self.steps = width, 0
        self.stall.forget_objective()
