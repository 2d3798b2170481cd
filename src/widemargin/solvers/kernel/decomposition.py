"""The one loop: it advances a batch of dual problems, a working set at a time.

A round solves each problem's working set with the other variables fixed, and updates the scores for
the coefficients that moved. Where that is slow, some rounds are Newton steps or pushes of momentum
instead. When a problem can be narrowed to far fewer rows, the loop calls itself on those, and
applies only their net change to the rest. It narrows in three ways:

- *shrinking* keeps the rows that can still violate, and solves them to the end;
- a *shortlist* keeps the likeliest few thousand, and solves them part of the way;
- a *neighbourhood* keeps the few hundred nearest to the worst violator. Rows that are close
  together make an RBF problem ill-conditioned, and working sets seldom hold them at the same time.

A problem that wants to narrow waits for the others in its batch, so that they narrow together.
"""

from collections.abc import Callable

import numpy as np

from widemargin.compute.state import State
from widemargin.core.arrays import Array
from widemargin.core.dual import Extremes
from widemargin.solvers.kernel.free_newton import NewtonSchedule
from widemargin.solvers.kernel.momentum import Momentum
from widemargin.solvers.progress import Run

# A working set is solved until its violation is this share of what it was.
_BLOCK_SHARE = 0.1
# A whole problem in one block goes further: about as far as a float32 ascent can be trusted.
_WHOLE_SHARE = 1e-4
# Steps for each variable of a working set, in one round. A round then takes milliseconds.
_BLOCK_STEPS, _WHOLE_STEPS = 10, 30
# A shortlist has this share of the rows, and at least this many. It must halve the problem.
_SHORTLIST_SHARE, _SHORTLIST_ROWS = 0.25, 4096
_SHORTLIST_GOAL = 0.2
# After this many steps for each row that can still violate, every other round is a neighbourhood.
# With fewer such rows than the second number, a working set already holds a good share of them.
_SLOW_STEPS, _LEAST_ACTIVE = 16, 1600
# Its rows, the share of its own violation that it aims for, and its limit of steps for each row.
_NEAR_ROWS, _NEAR_SHARE, _NEAR_STEPS = 640, 0.03, 20
# An inner problem aims a little lower, or the outer one would often just miss its goal.
_OVERSHOOT = 0.9


def decompose(
    state: State,
    goal: Callable[[Extremes], Array],
    steps: Array,
    limits: Array,
    run: Run,
    newton: NewtonSchedule,
    narrowing: bool = True,
    owed: Callable[[], float] = float,
) -> Extremes:
    """Go on until each problem's violation is under its goal, or its `steps` reach its limit.

    `owed` estimates the seconds that the outer problems will need to catch up with this one.
    """
    sizes = state.sizes
    share = np.where(state.whole, _WHOLE_SHARE, _BLOCK_SHARE)
    most_steps = np.where(state.whole, _WHOLE_STEPS, _BLOCK_STEPS) * state.capacity
    shortlists = np.maximum(sizes * _SHORTLIST_SHARE, _SHORTLIST_ROWS).astype(np.int64)
    may_narrow = ~state.whole & narrowing
    shrink_below = may_narrow * state.shrink_below * sizes
    may_shortlist = may_narrow & (2 * shortlists < sizes) & (not state.cached)
    may_surround = may_narrow & state.has_neighbourhoods
    extremes, entered, turn = state.candidates(sizes > 0), steps.copy(), 0
    momentum = Momentum(state, steps)
    while True:
        violation, goals = extremes.violation(), goal(extremes)
        live = (violation > goals) & (steps < limits)
        if not live.any() or run.lacks(owed):
            return extremes
        shrinks = state.active_counts < shrink_below
        wide = live & ~(shrinks | may_shortlist)
        turn += 1
        if turn % 2 and state.has_neighbourhoods:
            active = state.active_counts
            slow = wide & may_surround & (steps - entered > _SLOW_STEPS * active)
            if (slow := slow & (active > _LEAST_ACTIVE)).any():
                inner = state.surround(slow, _NEAR_ROWS)
                near_goals = _fixed(_NEAR_SHARE * inner.candidates(slow).violation())
                near_limits = np.minimum(limits, steps + _NEAR_STEPS * _NEAR_ROWS)
                decompose(inner, near_goals, steps, near_limits, run, newton, False, owed)
                extremes = state.rejoin(inner, slow)
                momentum.forget()
                continue
        if wide.any():
            if moves := newton.moves(state, wide, steps):
                momentum.forget()
            elif state.has_momentum:
                moves = momentum.moves(wide & ~state.whole, steps)
            if moves is None:
                block_goals = np.maximum(_OVERSHOOT * goals, share * violation)
                block_limits = np.minimum(limits - steps, most_steps)
                moves = state.solve_block(wide, block_goals, block_limits, steps)
            extremes = state.apply(moves, wide)
            run.count_round(violation)
            continue
        inner = state.restrict(live, np.where(shrinks, sizes, shortlists))
        inner_goals = np.maximum(_OVERSHOOT * goals, ~shrinks * _SHORTLIST_GOAL * violation)
        # A shortlist that is mostly free variables is no smaller, and must not be narrowed again.
        smaller = inner.sizes.max() < _OVERSHOOT * sizes.max()
        debt = _debt(state, inner, steps, owed)
        decompose(inner, _fixed(inner_goals), steps, limits, run, newton, smaller, debt)
        extremes = state.rejoin(inner, live)
        momentum.forget()


def _fixed(goals: Array) -> Callable[[Extremes], Array]:
    return lambda _: goals


def _debt(
    outer: State, inner: State, steps: Array, owed: Callable[[], float]
) -> Callable[[], float]:
    before, each = steps.copy(), outer.move_seconds
    # A step moves two coefficients, but many move more than once.
    return lambda: owed() + float((np.minimum(steps - before, inner.sizes) * each).sum())
