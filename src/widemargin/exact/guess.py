"""Floating-point guesses that save the exact methods most of their steps.

Nothing here has to be right: a poor guess costs time, and never changes the answer.
"""

import math
from collections.abc import Sequence

import numpy as np
from flint import fmpq

from widemargin.compute.budgets import one_blas_thread
from widemargin.core.arrays import Array
from widemargin.exact.active_set import Dual
from widemargin.exact.matrices import Rows

MAX_ITERATIONS = 150
# Mean complementarity at which the interior-point method has told the rows apart.
SETTLED = 1e-15
# Guessed multipliers are rounded to this many bits, to keep the exact numbers short.
BITS = 44


# The products are thin, and on a busy machine BLAS threads only wait for each other.
@one_blas_thread()
def guess_soft_margin(dual: Dual, C: fmpq) -> tuple[list[fmpq], list[int]]:
    """A feasible β near the optimum, and the rows most likely to be free."""
    with np.errstate(all="ignore"):
        design, penalty = _design(dual)
        # Below this cost every |w·x| is under 1, so α/C no longer depends on C, while the margins
        # draw too close together for floats to tell apart.
        least_cost = 0.5 / (len(design) * (1 / penalty[penalty > 0]).sum())
        share, surplus, slack = _interior_point(design, penalty, max(float(C), least_cost))
        top = max(share.max(), 1e-200)
        at_zero, at_bound = share / top < surplus, 1 - share < slack
    share = np.where(at_zero, 0, np.where(at_bound, 1, share))
    whole = 2 ** (BITS - math.frexp(top)[1])
    counts = [round(value * whole) for value in share.tolist()]
    nearest_first = np.lexsort((surplus + slack, -np.minimum(share, 1 - share))).tolist()
    excess = sum(y * count for y, count in zip(dual.y, counts, strict=True)) * dual.intercept
    for i in nearest_first:
        if not excess:
            break
        repaired = min(max(counts[i] - dual.y[i] * excess, 0), whole)
        excess += dual.y[i] * (repaired - counts[i])
        counts[i] = repaired
    unit = C / whole
    likely_free = [i for i in nearest_first[: 4 * len(dual.metric) + 4] if 0 < counts[i] < whole]
    return [unit * (y * count) for y, count in zip(dual.y, counts, strict=True)], likely_free


def guess_hard_margin(dual: Dual) -> list[int]:
    """The likely support vectors, or the rows that show the hulls to overlap.

    Least-distance programming by non-negative least squares (Lawson and Hanson). The intercept is
    a feature so large that its penalty hardly counts.
    """
    from scipy.optimize import nnls

    with np.errstate(all="ignore"):
        design, penalty = _design(dual)
        design = design * np.where(penalty > 0, np.sqrt(penalty[penalty > 0].min() / penalty), 1e3)
    system = np.vstack([design.T, np.ones(len(design))])
    target = np.eye(1, len(system), len(system) - 1)[0]
    try:
        weights, _ = nnls(system, target)
    except (RuntimeError, ValueError):
        return []
    return [i for i in np.argsort(-weights).tolist() if weights[i] > 0]


@one_blas_thread()
def guess_least_norm(
    rows: Rows, copies: Sequence[int], alpha: Sequence[fmpq], C: fmpq | None
) -> list[fmpq]:
    """A λ for which clip(rows × λ, 0, C) has nearly the same sum as `alpha`, by Newton's method."""
    design, sizes = _scaled_columns(rows)
    counted, unit = design.T * copies, max(alpha)
    cap = np.inf if C is None or unit * 10**300 < C else float(C / unit)
    target = counted @ np.array([float(value / unit) for value in alpha])
    guess = np.linalg.lstsq(counted @ design, target)[0]

    def residual(at: Array) -> Array:
        return target - counted @ np.clip(design @ at, 0, cap)

    for _ in range(MAX_ITERATIONS):
        wanted, remaining = design @ guess, residual(guess)
        if np.abs(remaining).max() < 1e-15 * sum(copies):
            break
        inside = (wanted > 0) & (wanted < cap)
        curvature = counted[:, inside] @ design[inside]
        ridge = 1e-12 * (1 + np.trace(curvature)) * np.eye(len(guess))
        step = np.linalg.solve(curvature + ridge, remaining)
        for _ in range(60):
            if residual(guess + step) @ step >= -1e-3 * (remaining @ step):
                break
            step /= 2
        guess += step
    return [
        unit * fmpq(*value.as_integer_ratio()) / size
        for value, size in zip(np.nan_to_num(guess).tolist(), sizes, strict=True)
    ]


def _scaled_columns(rows: Rows) -> tuple[Array, list[int]]:
    """Floats of at most 1. The integers are divided first, since they may not fit in a float."""
    columns = [list(map(int, values)) for values in zip(*rows, strict=True)]
    sizes = [max(map(abs, values)) or 1 for values in columns]
    scaled = [[value / size for value in c] for c, size in zip(columns, sizes, strict=True)]
    return np.array(scaled).T, sizes


def _design(dual: Dual) -> tuple[Array, Array]:
    """Rows yᵢ(xᵢ, 1) with columns of size 1, and the penalty on each coefficient."""
    rows = dual.rows
    if dual.intercept:
        centre = [sum(values) // len(rows) for values in zip(*rows, strict=True)]
        rows = [[z - c for z, c in zip(row, centre, strict=True)] for row in rows]
    design, sizes = _scaled_columns(rows)
    logs = [
        math.log(dual.scale) - math.log(g * s * s) for g, s in zip(dual.metric, sizes, strict=True)
    ]
    penalty = np.exp(np.clip(logs, -200, 200))
    if design.shape[1] > len(design):
        # Only the inner products matter, and a square matrix has the same ones.
        design = np.linalg.qr((design * np.sqrt(penalty.min() / penalty)).T).R.T
        penalty = np.full(len(design), penalty.min())
    if dual.intercept:
        design, penalty = np.column_stack([design, np.ones(len(design))]), np.append(penalty, 0)
    return design * np.array(dual.y)[:, None], penalty


def _interior_point(design: Array, penalty: Array, C: float) -> tuple[Array, Array, Array]:
    """Mehrotra's predictor-corrector. Returns α/C, and each row's surplus and slack."""
    n, curvature = len(design), np.diag(penalty / C)
    theta = np.zeros(design.shape[1])
    # α/C and 1 − α/C, over their complements: the surplus and the slack.
    shares, gaps = np.full((2, n), 0.5), np.ones((2, n))
    signs = np.array([[1.0], [-1.0]])

    def direction(wanted: Array) -> tuple[Array, Array, Array, float]:
        pull = 1 - design @ theta + (signs * wanted / shares).sum(axis=0)
        move = inverse @ (design.T @ (shares[0] + ease * pull) - curvature @ theta)
        d_shares = signs * ease * (pull - design @ move)
        d_gaps = (wanted - gaps * d_shares) / shares - gaps
        steepest = max((-d_shares / shares).max(), (-d_gaps / gaps).max())
        return move, d_shares, d_gaps, 1 / max(1, steepest / 0.995)

    for _ in range(MAX_ITERATIONS):
        mean = (shares * gaps).mean()
        ease = 1 / (gaps / shares).sum(axis=0)
        system = curvature + (design.T * ease) @ design
        if mean < SETTLED * shares[0].max() or not np.isfinite(system).all():
            break
        size = np.sqrt(np.outer(system.diagonal(), system.diagonal())) + 1e-300
        inverse = np.linalg.pinv(system / size, rcond=1e-16, hermitian=True) / size
        _, d_shares, d_gaps, length = direction(np.zeros((2, n)))
        reached = ((shares + length * d_shares) * (gaps + length * d_gaps)).mean()
        wanted = mean * (reached / mean) ** 3 - length * d_shares * d_gaps
        move, d_shares, d_gaps, length = direction(wanted)
        if not np.isfinite(d_shares + d_gaps).all():
            break
        theta += length * move
        shares += length * d_shares
        gaps += length * d_gaps
    return np.clip(shares[0], 0, 1), gaps[0], gaps[1]
