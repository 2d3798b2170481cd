"""Sequential minimal optimisation on a working set, from its kernel block.

A step raises one variable i and lowers another, j, of the same group, by the same amount. i has
the greatest ascent, and j gives the greatest gain (ascentᵢ − ascentⱼ)² / curvature, where the
curvature is Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ (Fan, Chen and Lin's second-order rule).

The local ascent is in the block's precision, centred, and in units of the entry violation. Bounds
are masks of 0 or −∞ that are added to it. So both loops of a step vectorise. β stays in float64.
"""

from typing import NamedTuple

import numpy as np

from widemargin.compute.jit import compiled, inner
from widemargin.compute.lazy_block import LazyBlock, begin_block, compute_line, end_block
from widemargin.compute.pool import take, take_next
from widemargin.compute.selection import Survey
from widemargin.compute.simd import TAG_BITS, lanes_of, like, tagged
from widemargin.core.arrays import Array
from widemargin.core.dual import Variables

_TAG = (1 << TAG_BITS) - 1
# The ascent, the diagonal, two masks for each of two groups, and the groups' centres.
SCRATCH_LINES = 7
# A variable this close to a bound, relative to the step, is put on it: the rest is rounding.
_SNAP = 1 - 1e-14
# So is one this close, relative to the bound. Weights that should balance leave such a residue,
# and a variable that is free only by that would put the intercept at an end of its interval.
_RESIDUE = 1e-11
# A step too small to change β would be tried again in every round, so it counts as this many.
LOST_STEP = 300


class Moves(NamedTuple):
    """The coefficient of rows[k] changed by amounts[k]. Problem p's k start at bounds[p]."""

    bounds: Array
    rows: Array
    amounts: Array


@compiled
def place_blocks(
    live: Array, found: Survey, slot_rows: Array, width: int, moves: Moves, lines: Array
) -> None:
    """List the rows of each live working set, and where each one's line of its block will start."""
    count = line = moves.bounds[0] = 0
    for p in range(len(live)):
        size = found.counts[p] if live[p] else 0
        for k in range(size):
            v = found.chosen[p, k]
            moves.rows[count] = slot_rows[v - len(slot_rows) if v >= len(slot_rows) else v]
            lines[count] = line
            line += -(-size // width) * width
            count += 1
        moves.bounds[p + 1] = count


@compiled
def solve_blocks(
    ticket: Array,
    thread: int,
    problems: Array,
    goals: Array,
    limits: Array,
    variables: Variables,
    score: Array,
    found: Survey,
    blocks: Array,
    lines: Array,
    lazy: LazyBlock,
    flat: float,
    scratch: Array,
    moves: Moves,
    steps: Array,
) -> None:
    """Step until a working set's violation is under its goal, or it has taken its limit of steps.

    A curvature is raised to `flat` times the diagonal, under which it is only rounding error.
    """
    beta, lower, upper = variables.beta.flat, variables.lower.flat, variables.upper.flat
    target, member = variables.target.flat, variables.group.flat
    groups = found.top.shape[1]
    local, known, is_lazy = scratch[thread], lazy.known[thread], lazy.panels.size > 0
    task = take(ticket, thread)
    while task >= 0:
        p = problems[task]
        chosen = found.chosen[p][: found.counts[p]]
        block, amounts = blocks[lines[moves.bounds[p]] :], moves.amounts[moves.bounds[p] :]
        size = -(-len(chosen) // lanes_of(blocks)) * lanes_of(blocks)
        ascent, diagonal, centres = local[0][:size], local[1], local[6]
        members, unit = moves.rows[moves.bounds[p] : moves.bounds[p + 1]], 0.0
        if is_lazy:
            begin_block(lazy, thread, members, block)
        for group in range(groups):
            centres[group] = 0
            if found.top[p, group] - found.bottom[p, group] > unit:
                unit = found.top[p, group] - found.bottom[p, group]
        for k in range(size):
            ascent[k] = diagonal[k] = 0
            local[2, k] = local[3, k] = local[4, k] = local[5, k] = -np.inf
        for k in range(len(chosen)):
            v = chosen[k]
            high, low = found.top[p, member[v]], found.bottom[p, member[v]]
            amounts[k] = beta[v]
            diagonal[k] = block[k * size + k] if known[k] else 1
            if high - low > -np.inf:
                slot = v - len(score) if v >= len(score) else v
                ascent[k] = (target[v] - score[slot] - 0.5 * (high + low)) / unit
                _set_masks(local, k, member[v], beta[v], lower[v], upper[v])

        i = j = taken = settled = group = 0
        step = 0.0
        while settled < groups and taken < limits[p]:
            rises, falls = local[2 + 2 * group], local[3 + 2 * group]
            raised, lowered = block[i * size :], block[j * size :]
            i = _update_and_pick(ascent, raised, lowered, step / unit, rises, centres[group])
            # If none of the group can rise, the pick falls on padding, which has no line.
            i = min(i, len(chosen) - 1)
            if not known[i]:
                compute_line(lazy, thread, members, i, block[i * size :])
                diagonal[i] = block[i * size + i]
            j, worst = _pick_partner(ascent, block[i * size :], diagonal, falls, i, flat)
            violation = ascent[i] + rises[i] - ascent[worst] + falls[worst]
            step, settled = 0.0, settled + 1
            if violation * unit > goals[p] and ascent[i] - ascent[j] + falls[j] > 0:
                centres[group] = ascent[i] - 0.5 * violation
                u, v = chosen[i], chosen[j]
                if not known[j]:
                    compute_line(lazy, thread, members, j, block[j * size :])
                    diagonal[j] = block[j * size + j]
                curvature = curvature_of(
                    diagonal[i],
                    diagonal[j],
                    block[i * size + j],
                    like(blocks, flat),
                    like(blocks, 1e-30),
                )
                step = (np.float64(ascent[i]) - ascent[j]) * unit / curvature
                room_up, room_down = upper[u] - beta[u], beta[v] - lower[v]
                step = room_up if room_up < step else step
                step = room_down if room_down < step else step
                was_up, was_down = beta[u], beta[v]
                beta[u] = upper[u] if reaches(upper[u], room_up, step) else beta[u] + step
                beta[v] = lower[v] if reaches(lower[v], room_down, step) else beta[v] - step
                _set_masks(local, i, group, beta[u], lower[u], upper[u])
                _set_masks(local, j, group, beta[v], lower[v], upper[v])
                unclipped = step < room_up and step < room_down
                lost = unclipped and (beta[u] == was_up or beta[v] == was_down)
                taken, settled = taken + (LOST_STEP if lost else 1), 0
            else:
                j = i
            group = groups - 1 - group
        if is_lazy:
            end_block(lazy, thread, members)
        for k in range(len(chosen)):
            amounts[k] = beta[chosen[k]] - amounts[k]
        # A round always counts, so that a limit on steps also limits rounds.
        steps[p] += taken + (taken == 0)
        task = take_next(ticket, thread)


@inner
def _set_masks(local: Array, k: int, group: int, beta: float, lower: float, upper: float) -> None:
    local[2 + 2 * group, k] = 0.0 if beta < upper else -np.inf
    local[3 + 2 * group, k] = 0.0 if beta > lower else -np.inf


@inner
def _update_and_pick(
    ascent: Array, raised: Array, lowered: Array, step: float, rises: Array, centre: float
) -> int:
    """Apply the last step, and find the greatest ascent among the variables that can rise."""
    amount = like(ascent, step)
    best = tagged(like(ascent, -np.inf), 0)
    for k in range(len(ascent)):
        updated = ascent[k] - amount * (raised[k] - lowered[k])
        ascent[k] = updated
        key = tagged(updated - centre + rises[k], k)
        best = key if key > best else best
    return best & _TAG


@inner
def reaches(bound: float, room: float, step: float) -> bool:
    """Whether a step puts a variable on a bound that was `room` away."""
    return step >= room * _SNAP - _RESIDUE * abs(bound)


@inner
def curvature_of(first: float, second: float, between: float, flat: float, tiny: float) -> float:
    diagonals = first + second
    curvature, least = diagonals - between - between, abs(diagonals) * flat + tiny
    return curvature if curvature > least else least


@inner
def _pick_partner(
    ascent: Array, line: Array, diagonal: Array, falls: Array, i: int, flat: float
) -> tuple[int, int]:
    """Of the variables that can fall: the one that gains most with i, and the lowest ascent."""
    high, own, tiny, floor = ascent[i], diagonal[i], like(ascent, 1e-30), like(ascent, flat)
    best = worst = tagged(like(ascent, -np.inf), 0)
    for k in range(len(ascent)):
        gap = high - ascent[k] + falls[k]
        key = tagged(gap * abs(gap) / curvature_of(own, diagonal[k], line[k], floor, tiny), k)
        best = key if key > best else best
        key = tagged(gap, k)
        worst = key if key > worst else worst
    return best & _TAG, worst & _TAG
