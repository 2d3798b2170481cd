"""A Newton step on a problem's free variables, with the others held at their bounds.

With a large C the free variables' kernel block is ill-conditioned, and SMO needs thousands of
steps for each of them. This solves for all of them at once:

    maximise gᵀd − ½ dᵀ(K + δ diag K)d   subject to each group's Σd = 0

g is the `ascent` and d the `direction`. A variable that meets its bound on the way stays there,
which takes one more rank-one term off the inverse. SMO then frees any that should not have.
"""

import math

import numpy as np

from widemargin.compute.budgets import one_blas_thread
from widemargin.compute.smo import Moves
from widemargin.compute.state import State, nonzero_moves
from widemargin.core.arrays import Array

# δ covers the rounding of K, and is at least enough for the inverse to keep six digits.
_SHIFT_ROUNDINGS, _LEAST_SHIFT = 4, 1e-10
# Each variable that meets a bound costs more than the last, so a step ends after this many.
_MOST_FIXED = 400
# The inverse is mirrored this many rows at a time, which needs no second copy of it.
_MIRROR_ROWS = 128
# What a Newton step on F variables costs, in SMO steps: the terms in 1, F, F² and F³.
_COST = (1500, 4, 1 / 50, 1 / 30_000)


class NewtonSchedule:
    """Takes a step whenever SMO has spent what one costs, which at worst doubles the work."""

    def __init__(self, steps: Array) -> None:
        self.last, self.due = steps.copy(), steps + _COST[0]

    def moves(self, state: State, live: Array, steps: Array) -> Moves | None:
        """Step the live problems that are due, if there are any."""
        least = _COST[0] * state.newton_cost
        ready = (live & (steps >= self.due) & (steps - self.last >= least)).nonzero()[0]
        if not len(ready):
            return None
        state.sync()
        variables, batch = state.dual.variables, state.dual.batch
        change = np.zeros(len(batch.rows))
        for p in ready:
            beta, lower, upper, target, group = variables.window(batch.spans[p])
            free = np.nonzero((lower < beta) & (beta < upper))
            size = len(free[0])
            cost = int(
                state.newton_cost * sum(term * size**power for power, term in enumerate(_COST))
            )
            if steps[p] - self.last[p] >= cost and 2 < size <= state.work.most_block_rows:
                slots, self.last[p] = batch.bounds[p] + free[1], steps[p]
                ascent, box = target[free] - state.score[slots], (lower[free], upper[free])
                import scipy.linalg  # noqa: F401  (so that its BLAS is held too)

                with one_blas_thread():
                    moved = newton_step(
                        state.work.block(batch.rows[slots]), ascent, beta[free], *box, group[free]
                    )
                np.add.at(change, slots, moved - beta[free])
                beta[free] = moved
            # The free set may shrink, so look again well before this cost is due.
            self.due[p] = steps[p] + max(_COST[0], min(cost, steps[p] - self.last[p]) // 4)
        return nonzero_moves(batch, change) if change.any() else None


def newton_step(
    kernel: Array, ascent: Array, beta: Array, lower: Array, upper: Array, group: Array
) -> Array:
    """The new β, or the old one where K is not positive definite or nothing is gained."""
    inverse = _shifted_inverse(kernel)
    if inverse is None:
        return beta
    members = [(group == g).astype(np.float64) for g in np.unique(group)]
    ascent = ascent - sum(ours * (ours @ ascent) / ours.sum() for ours in members)
    direction, point, loose = inverse @ ascent, beta.copy(), np.ones(len(beta))
    taken = np.empty((len(members) + min(len(beta), _MOST_FIXED), len(beta)))
    for count in range(len(taken)):
        if count < len(members):
            ours = members[count]
            line = inverse @ ours - (taken[:count] @ ours) @ taken[:count]
            pivot, excess = line @ ours, direction @ ours
        else:
            direction *= loose
            for ours in members:
                # Rounding must not move a group's sum.
                direction -= ours * loose * (direction @ ours / max(loose @ ours, 1.0))
            bounds = np.where(direction > 0, upper, lower)
            lengths = np.divide(
                bounds - point, direction, np.full(len(beta), np.inf), where=direction != 0
            )
            k = lengths.argmin()
            length = min(max(lengths[k], 0.0), 1.0)
            point += length * direction
            if length == 1.0:
                break
            point[k], loose[k] = bounds[k], 0.0
            direction *= 1 - length
            line = inverse[k] - taken[:count, k] @ taken[:count]
            pivot, excess = line[k], direction[k]
        if not pivot > 0:
            break
        direction -= line * (excess / pivot)
        taken[count] = line / math.sqrt(pivot)
    point = np.clip(point, lower, upper)
    change = point - beta
    gain = change @ (ascent - 0.5 * np.einsum("ij,j->i", kernel, change))
    return point if gain > 0 else beta


def _shifted_inverse(kernel: Array) -> Array | None:
    # Small fits never get here, and SciPy's linear algebra is slow to import.
    from scipy.linalg import lapack

    rounding = float(np.finfo(kernel.dtype).eps) * math.sqrt(len(kernel))
    for shift in max(_SHIFT_ROUNDINGS * rounding, _LEAST_SHIFT) * np.array([1, 30]):
        shifted = kernel.astype(np.float64).T
        np.fill_diagonal(shifted, shifted.diagonal() * (1 + shift) + np.finfo(float).tiny ** 0.25)
        factor, failed = lapack.dpotrf(shifted, overwrite_a=True)
        if not failed:
            # Only one triangle is filled, and the other is zero.
            inverse = lapack.dpotri(factor, overwrite_c=True)[0].T
            for first in range(0, len(inverse), _MIRROR_ROWS):
                band = slice(first, first + _MIRROR_ROWS)
                inverse[band, band.stop :] = inverse[band.stop :, band].T
                inverse[band, band] += np.tril(inverse[band, band], -1).T
            return inverse
    return None
