"""Second-order SMO on the GPU: one block for each problem, and one thread for each variable.

The steps are those of `compute.smo`. A thread keeps its variable's β and ascent in float64
registers. A step has two barriers: one to agree on i, and one to agree on j. Each is an atomic
maximum of tagged keys in shared memory, which the assembler turns into one reduction for each warp.
"""

import math

import numpy as np
from numba import cuda

from widemargin.compute.cuda.block import MOST_THREADS, NONE, SCRATCH, TAG, place, tagged
from widemargin.compute.cuda.jit import Bytes, Doubles, Longs, Reals, inline, kernel
from widemargin.compute.smo import LOST_STEP, curvature_of, reaches

# Steps take turns with two sets of three cells, so that one is cleared while the other is used.
_RISER, _PARTNER, _WORST, _SET, _LOST = 0, 1, 2, 3, 6
_CELLS = 7

# The CPU's rules, compiled for the card.
_curvature, _reaches = inline(curvature_of.py_func), inline(reaches.py_func)


@kernel(MOST_THREADS)
def solve_sets(
    live: Longs,
    limits: Longs,
    goals: Doubles,
    slots: int,
    groups: int,
    beta: Doubles,
    lower: Doubles,
    upper: Doubles,
    target: Doubles,
    member: Bytes,
    score: Doubles,
    extremes: Doubles,
    chosen: Longs,
    counts: Longs,
    chosen_rows: Longs,
    blocks: Reals,
    flat: float,
    moved_rows: Longs,
    moved_counts: Longs,
    amounts: Doubles,
    steps: Longs,
) -> None:
    """Step until a set's violation is under its goal, or it has taken its limit of steps."""
    # Masks tell the compiler that an index is small and not negative, which shortens a step.
    p, k, size = cuda.blockIdx.x, cuda.threadIdx.x & TAG, cuda.blockDim.x & (2 * TAG + 1)
    if not live[p]:
        if k == 0:
            moved_counts[p] = steps[p] = 0
        return
    # The first two are read between a step's barriers, and the next three after its second.
    ascents = cuda.shared.array(MOST_THREADS, np.float64)
    rooms_up = cuda.shared.array(MOST_THREADS, np.float64)
    gaps = cuda.shared.array(MOST_THREADS, np.float64)
    full_steps = cuda.shared.array(MOST_THREADS, np.float64)
    rooms_down = cuda.shared.array(MOST_THREADS, np.float64)
    cells = cuda.shared.array(_CELLS, np.int32)
    flags = cuda.shared.array(SCRATCH, np.int32)

    v, block = chosen[p * size + k], p * size * size
    value, low, high, own = beta[v], lower[v], upper[v], np.int64(member[v])
    ascent = target[v] - score[v - slots if v >= slots else v]
    diagonal = np.float64(blocks[block + k * size + k])
    top, bottom = extremes[(p * groups + own) * 2], -extremes[(p * groups + own) * 2 + 1]
    # A key has three digits, so it measures the ascent from the middle of its group's.
    centre = 0.0
    if k < counts[p] and top - bottom > -math.inf:
        centre = 0.5 * (top + bottom)
    else:
        own = np.int64(-1)
    for cell in range(k, _CELLS, size):
        cells[cell] = 0 if cell == _LOST else NONE
    cuda.syncthreads()

    goal, limit, nothing = goals[p], limits[p], np.int32(NONE)
    taken = settled = group = turn = 0
    while settled < groups and taken < limit:
        ascents[k], rooms_up[k] = ascent, high - value
        rises = (own == group) & (value < high)
        cuda.atomic.max(cells, turn + _RISER, tagged(ascent - centre, k) if rises else nothing)
        cuda.syncthreads()

        riser = cells[turn + _RISER]
        i = riser & TAG
        raised = np.float64(blocks[block + i * size + k])
        other = np.float64(blocks[block + i * size + i])
        top, room_up = ascents[i], rooms_up[i]
        gap = top - ascent
        falls = (riser != NONE) & (own == group) & (value > low) & (gap > 0)
        # Dividing zero takes a slow path, for which the whole block would wait.
        full_step = (gap if falls else 1.0) / _curvature(other, diagonal, raised, flat, 1e-30)
        gaps[k], full_steps[k], rooms_down[k] = gap, full_step, value - low
        cuda.atomic.max(cells, turn + _PARTNER, tagged(gap * full_step, k) if falls else nothing)
        cuda.atomic.max(cells, turn + _WORST, tagged(gap, k) if falls else nothing)
        if k < _SET:
            cells[(turn ^ _SET) + k] = NONE
        cuda.syncthreads()

        j, worst = cells[turn + _PARTNER] & TAG, cells[turn + _WORST]
        violation, settled = gaps[worst & TAG], settled + 1
        if worst != NONE and violation > goal:
            room_down, step = rooms_down[j], full_steps[j]
            step = room_up if room_up < step else step
            step = room_down if room_down < step else step
            ascent -= step * (raised - np.float64(blocks[block + j * size + k]))
            if own == group:
                centre = top - 0.5 * violation
            was = value
            if k == i:
                value = high if _reaches(high, room_up, step) else value + step
            if k == j:
                value = low if _reaches(low, room_down, step) else value - step
            if (k == i) | (k == j) and value == was and step < room_up and step < room_down:
                cuda.atomic.add(cells, _LOST, 1)
            taken, settled = taken + 1, 0
        group, turn = (groups - 1 - group) & 1, (turn ^ _SET) & _SET

    amount = value - beta[v] if own >= 0 else 0.0
    before, total = place(amount != 0, flags)
    if amount != 0:
        beta[v] = value
        moved_rows[p * size + before] = chosen_rows[p * size + k]
        amounts[p * size + before] = amount
    if k == 0:
        moved_counts[p] = total
        # A round always counts, so that a limit on steps also limits rounds.
        steps[p] = max(taken, 1) + min(np.int64(cells[_LOST]) * LOST_STEP, limit - taken)
