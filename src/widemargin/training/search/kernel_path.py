"""One batch of problems, solved for each of a rising series of C.

Multiplying β by t multiplies every score by t, so a start at the next C costs no kernel values.
The held-out rows' scores are kept in step the same way, and then from the solution's net change.
A problem with no coefficient at its bound has reached the hard margin, which no larger C changes.
"""

from typing import Any

import numpy as np

from widemargin.compute.state import nonzero_moves
from widemargin.core.arrays import Array
from widemargin.core.builders import build
from widemargin.core.dual import Batch, Dual
from widemargin.solvers.kernel_solver import solve
from widemargin.solvers.setup import Setup

# Nothing rechecks a held-out row, so float32 is used only while its error is this share of `tol`.
_FLOAT32_SHARE = 0.15


class KernelPath:
    """Problem p of `held` is the rows that problem p of `batch` is to predict.

    y and `weight` are for each slot of `batch`. The setup's own C is 1.
    """

    def __init__(self, setup: Setup, batch: Batch, held: Batch, y: Array, weight: Array) -> None:
        self.setup, self.batch, self.held, self.y, self.weight = setup, batch, held, y, weight
        self.dtype: Any = np.float32
        self.beta, self.score = np.zeros((2, len(y)))
        self.held_score = np.zeros(len(held.rows))
        self.C, self.offset = np.zeros((2, len(batch.sizes)))
        self.converged, self.settled = np.zeros((2, len(batch.sizes)), np.bool_)

    def values(self) -> Array:
        """The decision value of each slot of `held`."""
        return self.held_score + self.held.spread(self.offset)

    def advance(self, C: Array) -> None:
        """Solve each problem at its own C, where that has risen."""
        live = ~self.settled & (self.C < C)
        if not live.any():
            return
        batch, held = self.batch.problems(live), self.held.problems(live)
        slots = slice(None) if live.all() else self.batch.spread(live)
        held_slots = slice(None) if live.all() else self.held.spread(live)
        before, C = self.C[live], C[live]
        growth, weight = C / np.where(before > 0, before, C), self.weight[slots]
        beta, reach = self.beta[slots], weight * batch.spread(C)
        dual = build(self.setup.form, batch, self.y[slots], reach)
        # Rounding must not take a coefficient off its bound.
        bound = np.abs(beta) == weight * batch.spread(before)
        start = np.where(bound, np.sign(beta) * reach, beta * batch.spread(growth))
        np.clip(start, dual.variables.lower, dual.variables.upper, out=dual.variables.beta)

        dtype = self._precision(dual)
        # Scores keep their rounding error as they grow, so a new precision starts them afresh.
        kept = dtype is self.dtype
        near = (start, self.score[slots] * batch.spread(growth)) if kept else None
        solution = solve(self.setup, dual, near, dtype)
        moves = nonzero_moves(batch, solution.beta - start * kept)
        self.held_score[held_slots] *= held.spread(growth * kept)
        self.held_score[held_slots] += self.setup.workspace(dtype).multiply(held, moves)
        self.beta[slots], self.score[slots], self.dtype = solution.beta, solution.score, dtype
        self.C[live], self.offset[live] = C, solution.decision.offset
        self.converged[live] = solution.converged
        pressed = (np.abs(solution.beta) >= reach) & (weight > 0)
        self.settled[live] = solution.converged & (batch.total(pressed) == 0)

    def _precision(self, dual: Dual) -> Any:
        if self.dtype is np.float64:
            return np.float64
        work = self.setup.first_workspace(dual)
        error = work.rounding.error.mean() * work.masses(dual).max()
        roomy = work.dtype == np.float32 and error < _FLOAT32_SHARE * self.setup.tol
        return np.float32 if roomy else np.float64
