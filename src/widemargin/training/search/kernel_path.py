"""One batch of problems, solved for each of a rising series of C.

Multiplying β by t multiplies every score by t, so a start at the next C costs no kernel values.
The held-out rows' scores are kept in step the same way, and then from the solution's net change.
A problem with no coefficient at its bound has reached the hard margin, which no larger C changes.

Once C is too large for float32 to prove a solution, it can still find one. A *draft* runs the loop
in float32 from exact scores, and then applies only its net change in float64.
"""

from dataclasses import replace

import numpy as np

from widemargin.compute.state import nonzero_moves
from widemargin.core.arrays import Array
from widemargin.core.builders import build
from widemargin.core.dual import Batch, Dual
from widemargin.solvers.kernel.descent import Descent
from widemargin.solvers.kernel.setup import Setup
from widemargin.solvers.kernel.solve import allowance_for, solve

# With this share of the support vectors on their bounds, moving them all back costs too much.
_MOSTLY_BOUND = 0.9
# Nothing rechecks a held-out row, so float32 is trusted only with an error of this share of `tol`.
_FLOAT32_SHARE = 0.15
# A draft aims at this share of `tol`, which leaves room for an error of the second share.
_DRAFT_AIM, _DRAFT_ROOM = 0.6, 0.05
# Drafts end when their error is this many tolerances. One C gets this many of them at most.
_DRAFT_ERROR, _MOST_DRAFTS = 30, 2
# A draft may take this many times the steps that a well-conditioned problem needs.
_DRAFT_ALLOWANCES = 8


class Precisions:
    """A setup for float32 and one for float64, for all the paths over the same rows."""

    def __init__(self, setup: Setup) -> None:
        half = setup.cache_bytes // 2
        halves = [replace(setup, cache_bytes=half, _workspaces={}) for _ in range(2)]
        # Dear rows do better to keep one whole cache, and a draft's exact product has none.
        given = setup.kernel.name == "precomputed"
        self.drafts = not (given or halves[0].workspace(np.float32).dear)
        self.rough, self.exact = halves if self.drafts else (setup, setup)
        self._trusted = True

    def trusts_float32(self, dual: Dual) -> bool:
        """Once it fails for one path it does for all, so that they do not swap caches in turn."""
        self._trusted = self._trusted and self.rough.tries_float32(dual)
        if self._trusted:
            work = self.rough.workspace(np.float32)
            error = work.rounding.error.mean() * work.masses(dual).max()
            self._trusted = error < _FLOAT32_SHARE * self.rough.tol
        return self._trusted


class KernelPath:
    """Problem p of `held` is the rows that problem p of `batch` is to predict.

    y and `weight` are for each slot of `batch`. The setups' own C is 1.
    """

    def __init__(
        self, setups: Precisions, batch: Batch, held: Batch, y: Array, weight: Array
    ) -> None:
        self.setups, self.batch, self.held, self.y, self.weight = setups, batch, held, y, weight
        self.beta, self.score = np.zeros((2, len(y)))
        self.held_score = np.zeros(len(held.rows))
        self.C, self.offset, self.draft_error = np.zeros((3, len(batch.sizes)))
        self.converged, self.settled = np.zeros((2, len(batch.sizes)), np.bool_)
        self.exact = False
        self.own_slots = _slots_of(held, batch)

    def write_values(self, first: int, out: Array) -> None:
        """Fill the rows of `out` with the held-out values of the problems from `first` on."""
        slots = slice(self.held.bounds[first], self.held.bounds[first + len(out)])
        own = self.own_slots
        scores = self.held_score[slots] if own is None else self.score.take(own[slots])
        np.add(scores.reshape(out.shape), self.offset[first : first + len(out), None], out=out)

    def advance(self, C: Array) -> None:
        """Solve each problem at its own C, where that has risen."""
        live = ~self.settled & (self.C < C)
        if not live.any():
            return
        batch = self.batch.problems(live)
        slots = slice(None) if live.all() else self.batch.spread(live)
        before, C = self.C[live], C[live]
        weight = self.weight[slots]
        reach = weight * batch.spread(C)
        dual = build(self.setups.exact.form, batch, self.y[slots], reach)
        start, growth = _scaled_start(dual, self.beta[slots], self.score[slots], weight, before, C)
        if not self.exact and not self.setups.trusts_float32(dual):
            # Scores keep their rounding error as they grow, so float64 starts them afresh.
            self.exact, start, growth = True, 0 * start, 0 * growth
        near = start, self.score[slots] * batch.spread(growth)
        if self.exact and self.setups.drafts:
            self.draft_error[live] *= growth
            near = self._drafted(dual, near, live)
        setup = self.setups.exact if self.exact else self.setups.rough
        dtype = np.float64 if self.exact else np.float32
        solution = solve(setup, dual, near, dtype)

        if self.own_slots is None:
            factors, change = np.ones(len(live)), np.zeros(len(self.beta))
            factors[live], change[slots] = growth, solution.beta - start
            self.held_score *= self.held.spread(factors)
            moves = nonzero_moves(self.batch, change)
            self.held_score += setup.workspace(dtype).multiply(self.held, moves)
        self.beta[slots], self.score[slots] = solution.beta, solution.score
        self.C[live], self.offset[live] = C, solution.decision.offset
        self.converged[live] = solution.converged
        pressed = (np.abs(solution.beta) >= reach) & (weight > 0)
        self.settled[live] = solution.converged & (batch.total(pressed) == 0)

    def _drafted(self, dual: Dual, near: tuple[Array, Array], live: Array) -> tuple[Array, Array]:
        """Move β most of the way. Returns a β and its exact scores."""
        rough, exact, batch = self.setups.rough, self.setups.exact, dual.batch
        error = self.draft_error[live]
        wanted = error < _DRAFT_ERROR * rough.tol
        if not (wanted.any() and rough.suits_float32(batch)):
            return near
        work, (beta, score) = exact.workspace(np.float64), near
        if not beta.any():
            beta = dual.variables.net()
            score = work.multiply(batch, nonzero_moves(batch, beta))
        for attempt in range(_MOST_DRAFTS):
            draft = Descent(rough, dual, rough.workspace(np.float32), (beta, score.copy()))
            draft.aims = np.maximum(_DRAFT_AIM * rough.tol, error * (attempt == 0))
            draft.advance(_DRAFT_ALLOWANCES * allowance_for(batch.sizes) * wanted)
            before, beta = beta, dual.variables.net()
            score = score + work.multiply(batch, nonzero_moves(batch, beta - before))
            found = np.maximum.reduceat(np.abs(draft.score - score), batch.bounds[:-1])
            if attempt == 0:
                self.draft_error[live] = np.maximum(found, error * ~wanted)
            wanted &= (
                np.maximum(found, draft.aims - _DRAFT_AIM * rough.tol) > _DRAFT_ROOM * rough.tol
            )
            if not wanted.any():
                break
        return beta, score


def _scaled_start(
    dual: Dual, beta: Array, score: Array, weight: Array, before: Array, C: Array
) -> tuple[Array, Array]:
    """Start `dual` from a multiple of the solution at the last C. Returns that β, and the factors.

    Growing with C keeps coefficients on their bounds, but overshoots the margins. So where many are
    free, the factor is the one that is best for the objective, pᵀβ / βᵀKβ, if that is less.
    """
    batch, (variables, lower, upper, target, _) = dual.batch, dual.variables
    support = beta != 0
    bound = support & (np.abs(beta) == weight * batch.spread(before))
    most = C / np.where(before > 0, before, C)
    gain = batch.total(beta * np.where(beta > 0, target[0], target[-1]))
    curvature = batch.total(beta * score)
    gentle = (batch.total(bound) < _MOSTLY_BOUND * batch.total(support)) & (curvature > 0)
    growth = np.clip(np.divide(gain, curvature, out=most.copy(), where=gentle), 1, most)
    # Rounding must not take a coefficient off its bound.
    bound &= batch.spread(growth == most)
    start = np.where(bound, np.sign(beta) * weight * batch.spread(C), beta * batch.spread(growth))
    np.clip(start, lower, upper, out=variables)
    return start, growth


def _slots_of(held: Batch, batch: Batch) -> Array | None:
    """Where each slot of `held` is in `batch`, if every one is there."""
    if (batch.sizes < len(batch.segment_rows)).any():
        return None
    place = np.full(max(batch.segment_rows.max(), held.rows.max()) + 1, -1)
    place[batch.segment_rows] = np.arange(len(batch.segment_rows))
    found = place[held.rows]
    return found + held.spread(batch.bounds[:-1]) if found.min() >= 0 else None
