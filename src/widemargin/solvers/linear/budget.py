"""When a solver must stop short of its aim: at the user's limits, or where it gets nowhere."""

import math

from widemargin.solvers.progress import Run

# A solver gives up after this many steps that cut neither the gap by this share of itself, nor
# the objective by this share of the gap that it aims for.
PATIENCE, _USEFUL = 60, 0.05
# A change of objective can throw the gap far up. Each halving on the way back earns these steps.
_CREDIT = 5
# It also gives up after this many in all. The hardest problems that converge take a fifth as many.
_MOST_STEPS = 5000
# A smaller relative change in an objective may be only rounding.
_ROUNDING = 1e-13


class Budget:
    """The steps that one problem has taken, and whether it may take another."""

    def __init__(self, run: Run, most_steps: int) -> None:
        self.run, self.most_steps, self.steps = run, most_steps, 0

    @property
    def spent(self) -> bool:
        return self.steps >= self.most_steps or self.run.out_of_time

    def count(self, gap: float, steps: int = 1) -> None:
        self.steps += steps
        self.run.count_round(gap)


class Stall:
    """Notices when neither the gap nor the objective is getting anywhere."""

    def __init__(self, aim: float) -> None:
        self.aim, self.stale, self.steps = aim, 0, 0
        self.gap = self.recent_gap = self.objective = math.inf

    def is_stuck(self, gap: float, objective: float) -> bool:
        """Call this once for each step, with the objective that the steps bring down."""
        self.stale, self.steps = self.stale + 1, self.steps + 1
        if gap < (1 - _USEFUL) * self.gap:
            self.gap, self.stale = gap, 0
        if gap < self.recent_gap / 2:
            self.stale -= min(self.stale, _CREDIT) * (self.recent_gap < math.inf)
            self.recent_gap = gap
        if objective < self.objective - max(_USEFUL * self.aim, _ROUNDING) * abs(objective):
            self.stale *= self.objective == math.inf
            self.objective = objective
        return self.stale > PATIENCE or self.steps > _MOST_STEPS

    def forget_objective(self) -> None:
        """The next one will not be comparable with the last."""
        self.objective = self.recent_gap = math.inf
