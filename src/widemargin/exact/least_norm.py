"""Choosing the multipliers of least norm, where many are optimal.

Only rows on a margin line have any freedom. With those rows as aᵢ, this solves

    minimise ½|α|²   with   Σαᵢaᵢ = target and 0 ≤ α ≤ C.

The solution is αᵢ = clip(aᵢ·λ, 0, C) for some λ. Every λ gives the solution for some target, so
the method starts anywhere and follows the piecewise-linear path to the true target, changing one
row between `inside` and clipped at each corner.
"""

from collections.abc import Sequence
from itertools import compress
from typing import Any

from flint import fmpq, fmpq_mat

from widemargin.exact.matrices import (
    Rows,
    column,
    matrix,
    null_space,
    products,
    spanning_part,
)

# With more rows than this, a start from floating point is worth loading NumPy for.
GUESS_ABOVE = 40


def least_norm(rows: Rows, alpha: Sequence[fmpq], C: fmpq | None) -> Sequence[fmpq]:
    """The least α with the same Σαᵢ rowᵢ as the feasible `alpha`."""
    # Copies of a row share their α equally, so they can cross a corner as one.
    shares: dict[tuple[int, ...], list[fmpq]] = {}
    for row, value in zip(rows, alpha, strict=True):
        shares.setdefault(tuple(row), []).append(value)
    means = [sum(values, fmpq()) / len(values) for values in shares.values()]
    copies = list(map(len, shares.values()))
    least = dict(
        zip(shares, _follow_path(spanning_part(list(shares)), copies, means, C), strict=True)
    )
    return [least[tuple(row)] for row in rows]


def _follow_path(rows: Rows, copies: list[int], alpha: list[fmpq], C: fmpq | None) -> list[fmpq]:
    width = len(rows[0])
    if width == len(rows) or not any(alpha):
        return alpha
    whole = matrix(rows, width)
    counted = [[count * value for value in row] for count, row in zip(copies, rows, strict=True)]
    across = fmpq_mat(matrix(counted, width).transpose())
    target = across * column(alpha)
    position = column([0] * width)
    if len(rows) > GUESS_ABOVE:
        from widemargin.exact.guess import guess_least_norm

        position = column(guess_least_norm(rows, copies, alpha, C))

    def clipped(wanted: list[fmpq]) -> list[fmpq]:
        return [max(fmpq(), value if C is None else min(value, C)) for value in wanted]

    wanted = _values(whole, position)
    inside = [a == b for a, b in zip(wanted, clipped(wanted), strict=True)]
    while any((residual := target - across * column(clipped(wanted))).entries()):
        left, right = (matrix(list(compress(some, inside)), width) for some in (counted, rows))
        direction, arrives = _direction(left.transpose() * right, residual)
        corners = _corners(wanted, _values(whole, direction), inside, C)
        length, row = min([*corners, (fmpq(1), -1)] if arrives else corners)
        position += direction * length
        wanted = _values(whole, position)
        if row >= 0:
            inside[row] = not inside[row]
    return clipped(wanted)


def _values(rows: Any, vector: Any) -> list[fmpq]:
    numerators, denominator = products(rows, vector)
    return [fmpq(value, denominator) for value in numerators]


def _direction(curvature: Any, residual: Any) -> tuple[Any, bool]:
    """The Newton step, or if the inside rows cannot reach the target, a way to bring in another."""
    flat = fmpq_mat(matrix(null_space(curvature), curvature.ncols()))
    unreachable = flat * residual
    if any(unreachable.entries()):
        return flat.transpose() * unreachable, False
    return (fmpq_mat(curvature) + flat.transpose() * flat).solve(residual), True


def _corners(
    wanted: list[fmpq], rates: list[fmpq], inside: list[bool], C: fmpq | None
) -> list[tuple[fmpq, int]]:
    """How far along the direction each row enters or leaves the box."""
    corners = []
    for i, (value, rate) in enumerate(zip(wanted, rates, strict=True)):
        if not rate:
            continue
        if inside[i]:
            bound = fmpq() if rate < 0 else C
        elif value <= 0:
            bound = fmpq() if rate > 0 else None
        else:
            bound = C if rate < 0 else None
        if bound is not None:
            corners.append(((bound - value) / rate, i))
    return corners
