"""Choosing each problem's working set on the GPU, by the CPU's rule and with no sort.

A block has one thread for each place in a working set, and each thread is a bucket. `deal` finds
each bucket's best in a share of the variables, `choose` takes the best buckets, and `mark_active`
finds the slots that can still violate.

Side 0 ranks ascents that can rise, and side 1 ranks negated ascents that can fall. `extremes` holds
the greatest of each side, for each problem and group. A variable's number is layer · slots + slot.
"""

import math

import numpy as np
from numba import cuda

from widemargin.compute.cuda.block import MOST_THREADS, SCRATCH, counted, greatest, place, tagged
from widemargin.compute.cuda.jit import Bytes, Doubles, Longs, inline, kernel


@kernel(MOST_THREADS)
def deal(
    live: Longs,
    firsts: Longs,
    sizes: Longs,
    layers: int,
    slots: int,
    groups: int,
    beta: Doubles,
    lower: Doubles,
    upper: Doubles,
    target: Doubles,
    member: Bytes,
    score: Doubles,
    keys: Doubles,
    items: Longs,
) -> None:
    """The grid is problems by shares."""
    p, share, shares = cuda.blockIdx.x, cuda.blockIdx.y, cuda.gridDim.y
    k, size = cuda.threadIdx.x, cuda.blockDim.x
    if not live[p]:
        return
    for group in range(groups):
        high = low = -math.inf
        highest = lowest = 0
        for layer in range(layers):
            for slot in range(firsts[p] + share * size + k, firsts[p] + sizes[p], shares * size):
                v = layer * slots + slot
                ascent, value, ours = target[v] - score[slot], beta[v], member[v] == group
                if ours & (value < upper[v]) & (ascent > high):
                    high, highest = ascent, v
                if ours & (value > lower[v]) & (-ascent > low):
                    low, lowest = -ascent, v
        rising = ((p * groups + group) * 2 * shares + share) * size + k
        keys[rising], items[rising] = high, highest
        keys[rising + shares * size], items[rising + shares * size] = low, lowest


@inline
def _best_share(keys: Doubles, first: int, shares: int) -> int:
    best, key = first, keys[first]
    for share in range(1, shares):
        other = first + share * cuda.blockDim.x
        if keys[other] > key:
            best, key = other, keys[other]
    return best


@inline
def _among_greatest(key: int, wanted: int) -> bool:
    """Whether this is one of the `wanted` greatest keys. They are distinct, or negative if void."""
    least, bit = 0, 1 << 30
    passing = counted(key >= 0)
    while passing > wanted:
        count = counted(key >= (least | bit))
        if count >= wanted:
            least, passing = least | bit, count
        bit >>= 1
    return key >= least


@kernel(MOST_THREADS)
def choose(
    live: Longs,
    firsts: Longs,
    sizes: Longs,
    layers: int,
    slots: int,
    groups: int,
    beta: Doubles,
    lower: Doubles,
    upper: Doubles,
    shares: int,
    keys: Doubles,
    items: Longs,
    taken: Bytes,
    slot_rows: Longs,
    extremes: Doubles,
    chosen: Longs,
    counts: Longs,
    chosen_rows: Longs,
) -> None:
    """The last set's newest free variables, up to half, then the worst violators at both ends.

    `taken` is all zeros between launches.
    """
    p, k, size = cuda.blockIdx.x, cuda.threadIdx.x, cuda.blockDim.x
    if not live[p]:
        return
    flags = cuda.shared.array(SCRATCH, np.int32)
    numbers = cuda.shared.array(SCRATCH, np.float64)
    picked = cuda.shared.array(MOST_THREADS, np.int64)

    v = chosen[p * size + k]
    free = k < counts[p] and lower[v] < beta[v] and beta[v] < upper[v]
    before, total = place(free, flags)
    count = min(total, size // 2)
    if free and before >= total - count:
        picked[before - (total - count)], taken[v] = v, 1
    wanted = (size - count) // (2 * groups)

    for group in range(groups):
        ends = (p * groups + group) * 2
        rising = _best_share(keys, ends * shares * size + k, shares)
        falling = _best_share(keys, (ends + 1) * shares * size + k, shares)
        high = greatest(keys[rising], numbers)
        low = greatest(keys[falling], numbers)
        if k == 0:
            extremes[ends], extremes[ends + 1] = high, low
        for side in range(2):
            bucket = falling if side else rising
            v, violation = items[bucket], keys[bucket] + (high if side else low)
            key = tagged(violation, k) if violation > 0 and not taken[v] else np.int32(-1)
            wins = _among_greatest(key, wanted)
            before, total = place(wins, flags)
            if wins:
                picked[count + before], taken[v] = v, 1
            count += total
            cuda.syncthreads()

    # Every place needs a real row, because the whole square block is computed.
    v = firsts[p]
    if k < count:
        v = picked[k]
        taken[v] = 0
    if layers * sizes[p] <= size:
        count = layers * sizes[p]
        v = firsts[p] + (k // sizes[p] * slots + k % sizes[p] if k < count else 0)
    chosen[p * size + k], chosen_rows[p * size + k] = v, slot_rows[v - slots if v >= slots else v]
    if k == 0:
        counts[p] = count


@kernel(MOST_THREADS)
def mark_active(
    live: Longs,
    firsts: Longs,
    sizes: Longs,
    layers: int,
    slots: int,
    groups: int,
    beta: Doubles,
    lower: Doubles,
    upper: Doubles,
    target: Doubles,
    member: Bytes,
    score: Doubles,
    extremes: Doubles,
    active: Bytes,
    tallies: Longs,
) -> None:
    """A slot is active if one of its variables could be half of a violating pair."""
    p, share, shares = cuda.blockIdx.x, cuda.blockIdx.y, cuda.gridDim.y
    k, size, count = cuda.threadIdx.x, cuda.blockDim.x, 0
    if not live[p]:
        return
    for done in range(share * size, sizes[p], shares * size):
        slot, violates = firsts[p] + done + k, False
        if done + k < sizes[p]:
            for layer in range(layers):
                v = layer * slots + slot
                ascent, ends = target[v] - score[slot], (p * groups + np.int64(member[v])) * 2
                rises = (beta[v] < upper[v]) & (-ascent <= extremes[ends + 1])
                violates |= rises | ((beta[v] > lower[v]) & (ascent <= extremes[ends]))
            active[slot] = violates
        count += counted(violates)
    if k == 0:
        tallies[p * shares + share] = count
