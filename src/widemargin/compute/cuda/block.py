"""What the threads of one block work out together. All of them must make each call.

These use shared memory and barriers, and no warp operations, so the simulator runs the same code.
"""

from typing import Any

import numpy as np
from numba import cuda

from widemargin.compute.cuda.jit import SIMULATED, inline

# The most threads in a block, and what their number is a multiple of.
MOST_THREADS, WARP = (8, 4) if SIMULATED else (1024, 32)
# The entries of shared scratch that `place` and `greatest` need.
SCRATCH = MOST_THREADS + WARP
TAG = MOST_THREADS - 1
# Below every tagged value.
NONE = -(2**31)


def blocks_for(count: Any, each: int) -> int:
    return max(1, -(-int(count) // each))


@inline
def tagged(value: float, thread: int) -> Any:
    """An int32 that sorts as `value` does, to three digits, and ends in the thread's number."""
    high = np.float64(value).view(np.int64) >> 32
    return np.int32((high ^ ((high >> 31) & 0x7FFFFFFF)) & ~TAG | thread)


@inline
def counted(flag: bool) -> int:
    return cuda.syncthreads_count(np.int32(flag))


@inline
def place(flag: bool, scratch: Any) -> tuple[int, int]:
    """How many threads before this one have the flag, and how many have it in all."""
    k = cuda.threadIdx.x
    scratch[k] = 1 if flag else 0
    cuda.syncthreads()
    before = total = 0
    for other in range(k & -WARP, k):
        before += scratch[other]
    if k % WARP == WARP - 1:
        scratch[MOST_THREADS + k // WARP] = before + scratch[k]
    cuda.syncthreads()
    for warp in range(cuda.blockDim.x // WARP):
        count = scratch[MOST_THREADS + warp]
        before += count if warp < k // WARP else 0
        total += count
    return before, total


@inline
def greatest(value: float, scratch: Any) -> float:
    k = cuda.threadIdx.x
    scratch[k] = value
    cuda.syncthreads()
    if k < WARP:
        for other in range(k, cuda.blockDim.x, WARP):
            value = max(value, scratch[other])
        scratch[MOST_THREADS + k] = value
    cuda.syncthreads()
    for other in range(WARP):
        value = max(value, scratch[MOST_THREADS + other])
    return value
