"""An interior-point method for one dual problem whose kernel is ΦΦᵀ. Conditioning barely slows it.

    minimise ½|w|² − pᵀβ   subject to   w = Φᵀβ,  each group's sum,  lower ≤ β ≤ upper

w and the groups' multipliers λ are unknowns in their own right, so w keeps its digits even when
Φᵀβ cancels. In the code:

    design      Ψ = [Φ, one indicator column for each group], with a row for each variable
    primal      v = (w, λ)
    room        β − lower and upper − β
    push        the multipliers of those two bounds

Each iteration is Mehrotra's predictor and corrector, on the normal equations in v.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, lapack, lstsq

from widemargin.core.arrays import Array
from widemargin.core.dual import Variables
from widemargin.solvers.progress import Run

# An iteration gains one or two digits, and a box may be twenty digits larger than its solution.
_MOST_ITERATIONS = 150
# The complementarity, relative to the objective, at which rounding error takes over.
_GOAL = 1e-13
# Near a solution that is not degenerate, an iteration cuts the complementarity to under this share.
_FAST = 0.02
_TO_BOUNDARY = 0.99
# No product room · push may fall below this share of their mean.
_CENTRAL = 1e-3
# A variable is judged by how it changed while the complementarity fell by this factor.
_TREND = 1e3
# The smallest pivots, relative to their columns, that each factorisation resolves.
_CHOLESKY_PIVOT, _QR_PIVOT, _RANK_CUTOFF = 1e-10, 1e-15, 1e-13
# Rows are factored in blocks of this many multiply-adds at most, so that Ctrl-C is seen promptly.
_BLOCK_WORK, _BLOCK_ROWS = 2 * 10**9, 2048
_SIGNS = np.array([[1.0], [-1.0]])


class _Point(NamedTuple):
    primal: Array
    room: Array
    push: Array

    def moved(self, step: "_Point", length: float) -> "_Point":
        return _Point(*(now + length * change for now, change in zip(self, step, strict=True)))

    def longest_move(self, step: "_Point") -> float:
        return 1 / max(1.0, (-step.room / self.room).max(), (-step.push / self.push).max())

    def complementarity(self) -> float:
        return float(np.vdot(self.room, self.push))

    def is_central(self) -> bool:
        products = self.room * self.push
        return bool(products.min() >= _CENTRAL * products.mean())


class _Problem:
    def __init__(self, features: Array, variables: Variables, groups: int) -> None:
        self.moving = (variables.lower < variables.upper).ravel().nonzero()[0]
        beta, self.lower, self.upper, self.target, group = (
            x.ravel()[self.moving] for x in variables
        )
        self.rank = features.shape[1]
        indicators = group[:, None] == np.arange(groups)
        self.design = np.hstack([features[self.moving % len(features)], indicators])
        self.ridge = np.r_[np.ones(self.rank), np.zeros(groups)]
        self.sums = np.r_[np.zeros(self.rank), beta @ indicators]

    def beta(self, point: _Point) -> Array:
        near_lower = point.room[0] < point.room[1]
        return np.where(near_lower, self.lower + point.room[0], self.upper - point.room[1])

    def residual(self, beta: Array, primal: Array) -> Array:
        return beta @ self.design - self.ridge * primal - self.sums

    def objective(self, point: _Point) -> float:
        w, multipliers = np.split(point.primal, [self.rank])
        pull = self.target - self.design[:, self.rank :] @ multipliers
        return abs(float(self.beta(point) @ pull - 0.5 * w @ w))


def solve_interior(features: Array, variables: Variables, groups: int, run: Run) -> Array | None:
    """Move `variables.beta` to the optimum and return w, or return None and change nothing."""
    problem = _Problem(features, variables, groups)
    half = 0.5 * (problem.upper - problem.lower)
    # The ascent is about as large as the targets, and as the kernel makes the sums that are forced.
    forced = half.max() * np.square(features).sum(axis=1).mean() * problem.sums.any()
    pressure = np.ptp(problem.target) + forced or 1.0
    push = pressure * half.mean() / np.stack([half, half])
    path = [_Point(np.zeros(len(problem.ridge)), np.stack([half, half]), push)]
    with np.errstate(all="ignore"):
        enough = (0.1 * run.tol) ** 2 / np.square(features).sum(axis=1).max()
        for _ in range(_MOST_ITERATIONS):
            if run.out_of_time:
                return None
            point = _iterate(problem, path[-1])
            if point is None:
                break
            gap, previous = point.complementarity(), path[-1].complementarity()
            while len(path) > 1 and path[1].complementarity() > _TREND * gap:
                del path[0]
            path.append(point)
            run.count_round(np.abs(point.push.min(axis=0)))
            # A slow finish means a row on its margin with β = 0. Then w's error is like √gap.
            goal = _GOAL if gap < _FAST * previous or gap < enough else _GOAL**2
            if gap <= goal * problem.objective(point):
                break
        beta = _round_to_bounds(problem, path[0], path[-1])
    if not np.isfinite(beta).all():
        return None
    variables.beta.put(problem.moving, beta)
    return path[-1].primal[: problem.rank]


def _iterate(problem: _Problem, point: _Point) -> _Point | None:
    design, (primal, room, push) = problem.design, point
    give = 1 / (push / room).sum(axis=0)
    factor = _factor(design, give, problem.ridge), False
    imbalance = problem.target - design @ primal + push[0] - push[1]
    residual = problem.residual(problem.beta(point), primal)

    def direction(wanted: Array) -> _Point:
        """The Newton step that changes each product room · push by `wanted`."""
        pull = imbalance + (_SIGNS * wanted / room).sum(axis=0)
        change, beta = np.zeros(len(primal)), give * pull
        # The second pass mends what the first lost to rounding.
        for _ in range(2):
            left = beta @ design - problem.ridge * change + residual
            more = cho_solve(factor, left, check_finite=False)
            change, beta = change + more, beta - give * (design @ more)
        return _Point(change, _SIGNS * beta, (wanted - push * _SIGNS * beta) / room)

    gap, guess = point.complementarity(), direction(-room * push)
    centring = (point.moved(guess, point.longest_move(guess)).complementarity() / gap) ** 3
    step = direction(max(centring, 1e-4) * gap / room.size - room * push - guess.room * guess.push)
    moved = point.moved(step, _TO_BOUNDARY * point.longest_move(step))
    if not (moved.is_central() and moved.complementarity() < 0.9 * gap):
        # The corrector can mislead, and even cycle. A plain step near the central path cannot.
        step = direction(0.3 * gap / room.size - room * push)
        for length in _TO_BOUNDARY * point.longest_move(step) * 0.7 ** np.arange(20):
            moved = point.moved(step, length)
            if moved.is_central():
                break
    usable = 0 < moved.complementarity() < np.inf and np.isfinite(moved.primal).all()
    return moved if usable else None


def _factor(design: Array, give: Array, ridge: Array) -> Array:
    """An upper triangle R with RᵀR = Ψᵀ diag(give) Ψ + diag(ridge)."""
    width = len(ridge)
    step = min(1 + _BLOCK_WORK // width**2, _BLOCK_ROWS)

    def blocks() -> Iterator[Array]:
        for first in range(0, len(design), step):
            yield design[first : first + step] * np.sqrt(give[first : first + step, None])

    normal = sum((block.T @ block for block in blocks()), np.diag(ridge))
    factor, failed = lapack.dpotrf(normal)
    if not failed and (factor.diagonal() ** 2 > _CHOLESKY_PIVOT * normal.diagonal()).all():
        return factor
    # Forming the product has rounded the ridge away. QR is slower, but never forms it.
    sizes = np.sqrt(normal.diagonal())
    factor = np.diag(np.maximum(np.sqrt(ridge), np.where(sizes > 0, _QR_PIVOT * sizes, 1.0)))
    for block in blocks():
        factor = lapack.dtpqrt(0, min(width, 32), factor, block)[0]
    return factor


def _round_to_bounds(problem: _Problem, earlier: _Point, point: _Point) -> Array:
    """Put on its bound each variable whose room is vanishing, and let the others make up for it."""
    pinned = point.room / earlier.room < point.push / earlier.push
    pinned &= point.room <= point.room[::-1]
    beta = np.select([pinned[0], pinned[1]], [problem.lower, problem.upper], problem.beta(point))
    free = ~pinned.any(axis=0)
    # A larger system would hold up Ctrl-C. Its rank is high, so SMO can mend what is left.
    sides = sorted([int(free.sum()), len(problem.ridge)])
    if 0 < sides[0] ** 2 * sides[1] <= _BLOCK_WORK // 2:
        give = np.sqrt(point.room.min(axis=0)[free])
        scale = 1 / np.maximum(np.abs(problem.design).max(axis=0), np.finfo(float).tiny ** 0.5)
        system = problem.design[free].T * give * scale[:, None]
        for _ in range(2):
            residual = problem.residual(beta, point.primal) * scale
            change = lstsq(
                system, residual, _RANK_CUTOFF, check_finite=False, lapack_driver="gelsy"
            )
            beta[free] -= give * change[0]
    return np.clip(beta, problem.lower, problem.upper)
