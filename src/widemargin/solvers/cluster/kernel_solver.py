"""The kernel solver, for rows on a cluster.

The decomposition loop runs on the workers until the violation is within its aim. The local solver
then takes the core, to certify it and to do whatever else a hard problem needs. If that moves β,
the workers look again for rows in doubt. These join the core, until there are none.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.builders import decision, move_start
from widemargin.solvers.cluster.core import Core, Review, first_rows, gather_core, review, sizes_of
from widemargin.solvers.cluster.state import ClusterState
from widemargin.solvers.kernel.certify import Tally, judge
from widemargin.solvers.kernel.decomposition import decompose
from widemargin.solvers.kernel.descent import FIRST_AIM, goal_of
from widemargin.solvers.kernel.free_newton import NewtonSchedule
from widemargin.solvers.kernel.solve import Solution, allowance_for, solve

# A row this many tolerances from doubt joins the core too, as the multipliers may still move.
_DOUBT_WIDTH = 30
# The core grows by at most its own size at a time, or by this many rows.
_LEAST_GROWTH = 8000
# Folds need the rows that might replace the support vectors: half as many, and this many more.
_SPARE_ROWS = 64
# Far more than any cluster has, so that a slot and its shard make one number.
_MOST_SHARDS = 2**20


class Answer(NamedTuple):
    core: Core
    solution: Solution


class ClusterSolver:
    """`parts` are the batch's classes, as in `Batch`."""

    def __init__(self, state: ClusterState, parts: Array) -> None:
        self.state, self.parts, self.setup = state, parts, state.team.setup
        self.steps = np.zeros(len(parts), np.int64)
        # Of the latest core: its slots, and their β as the workers have it.
        self._names, self._before = np.empty((2, 0))

    def solve(self) -> Answer:
        doubts = self._descend()
        # Float32's error grows with the support vectors, until it would bring the driver every row.
        if self.state.team.dtype == np.float32 and doubts > self._growth():
            self.state = self.state.in_float64()
            self._descend()
        state, setup = self.state, self.setup
        solution = None
        while True:
            core, solution = self._solve_core(solution)
            self.levels = state.moved(core.gathered, self._before, _layers(core, solution))[0]
            multipliers = _multipliers(solution)
            reviews = self._review(multipliers)
            if solution.collapsed.any() or not any(shard.doubts for shard in reviews):
                return Answer(core, solution)
            if self._stopped():
                sums = Tally.joined([shard.tally for shard in reviews])
                violation, gap, converged = judge(setup, sums, multipliers)
                solution = solution._replace(violation=violation, gap=gap, converged=converged)
                return Answer(core, solution)
            self._hold(reviews)

    def _descend(self) -> int:
        """Run the loop, and choose the first core. Returns how many other rows were in doubt."""
        state, setup = self.state, self.setup
        masses, errors = sizes_of(state, state.levels)
        aims = np.full(len(self.steps), FIRST_AIM * setup.tol)
        goal = goal_of(setup.form, aims, lambda: masses * errors / state.sizes)
        limits = np.minimum(allowance_for(state.sizes), setup.max_steps)
        newton = NewtonSchedule(self.steps)
        decompose(state, goal, self.steps, limits, setup.run, newton, setup.shrinking)
        # `state` stays as the loop left it. These levels have the latest solution's β.
        self.levels, self.held = state.levels, state.team.crew.ask(first_rows, state.levels)
        if self._stopped():
            return 0
        reviews = self._review(state.extremes.multipliers())
        self._hold(reviews)
        return sum(shard.doubts for shard in reviews)

    def _growth(self) -> int:
        return max(_LEAST_GROWTH, sum(map(len, self.held)))

    def _stopped(self) -> bool:
        return self.setup.run.out_of_time or self.steps.max() >= self.setup.max_steps

    def _review(
        self, multipliers: Array, most: int = 0, width: float = _DOUBT_WIDTH
    ) -> list[Review]:
        state, form = self.state, self.setup.form
        most = most or self._growth()
        return state.team.crew.ask(
            review,
            self.levels,
            self.held,
            most=-(-most // len(self.levels)),
            form=form,
            multipliers=multipliers,
            masses=sizes_of(state, self.levels).masses,
            width=width * self.setup.tol * np.abs(decision(form, multipliers).scale),
        )

    def _hold(self, reviews: list[Review]) -> None:
        self.held = [
            np.union1d(ours, r.nearest) for ours, r in zip(self.held, reviews, strict=True)
        ]

    def _solve_core(self, last: Solution | None) -> Answer:
        """A fit that has stopped only chooses its intercept, from a sample of all the rows."""
        state, stopped = self.state, self._stopped()
        core = gather_core(state, state.levels, self.held, self.parts, sampled=stopped)
        variables, setup = core.dual.variables, core.setup
        self._before, near = variables.beta.copy(), self._near(core)
        if last is not None:
            guess = np.zeros(len(core.gathered.score))
            guess[np.isin(_slot_names(core), self._names)] = last.beta
            move_start(core.dual, guess)
        self._names = _slot_names(core)
        left = 0 if stopped else setup.max_steps - int(self.steps.max())
        solution = solve(replace(setup, max_steps=left), core.dual, near, state.team.dtype)
        self.steps += solution.steps
        return Answer(core, solution._replace(steps=self.steps))

    def _near(self, core: Core) -> tuple[Array, Array] | None:
        """The workers' β and scores, unless the core's rows call for another frame than theirs."""
        team = self.state.team
        same = core.setup.workspace(team.dtype).frame.shape == team.frame.shape
        return (core.dual.variables.net(), core.gathered.score.copy()) if same else None

    def around_margin(self, answer: Answer) -> Answer:
        """The solution over the rows that calibration needs, and a sample of the others."""
        core, solution = answer
        most = int(np.count_nonzero(solution.beta)) // 2 + _SPARE_ROWS * self.parts.size
        self._hold(self._review(_multipliers(solution), most, np.inf))
        core = gather_core(self.state, self.levels, self.held, self.parts, sampled=True)
        beta, score = core.dual.variables.net(), core.gathered.score
        return Answer(core, solution._replace(beta=beta, score=score))


def _multipliers(solution: Solution) -> Array:
    """Those that give its decision functions."""
    offset, _, tube = solution.decision
    return np.column_stack([offset + tube, offset - tube])


def _slot_names(core: Core) -> Any:
    """A number for each slot, which stays the same when the core grows."""
    return core.gathered.slots * _MOST_SHARDS + core.gathered.homes


def _layers(core: Core, solution: Solution) -> Array:
    """The solution's β for each variable. The last stage of `solve` reports only each slot's."""
    variables = core.dual.variables
    if np.array_equal(variables.net(), solution.beta):
        return variables.beta
    return np.clip(solution.beta, variables.lower, variables.upper)
