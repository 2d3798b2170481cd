"""Every set of multipliers that gives the optimal model."""

from dataclasses import dataclass
from fractions import Fraction

from flint import fmpq

from widemargin.exact.active_set import ActiveSet, Dual, Unbounded
from widemargin.exact.matrices import Rows, independent_columns, matrix, null_space, spanning_part
from widemargin.exact.numbers import Vector, dot
from widemargin.exact.solution import ExactSolution
from widemargin.exact.solve import signed_rows, to_dual

# A family over more rows than this is described by its dimension alone.
MAX_WRITTEN_ROWS = 16


@dataclass(frozen=True)
class Family:
    """The α of `rows` vary: each is its constant plus its slopes times the parameters.

    The parameters are the α of the first rows that can be chosen freely. Any values will do that
    keep every α between 0 and C; for one parameter, that is `interval`.
    """

    rows: list[int]
    dimension: int
    constants: Vector = ()
    slopes: tuple[Vector, ...] = ()
    interval: tuple[Fraction, Fraction] | None = None


def alpha_family(solution: ExactSolution) -> Family | None:
    """The family of optimal α, or None if α is unique."""
    if not (tied := solution.on_margin):
        return None
    vectors = spanning_part(signed_rows(to_dual(solution.problem)[0], tied))
    width = len(vectors[0])
    if width == len(tied):
        return None
    alpha, C = [solution.alpha[i] for i in tied], solution.problem.C
    loose = _loose(vectors, [1 if a == 0 else -1 if a == C else 0 for a in alpha])
    # Latest first, so that the earliest rows are left over to be the parameters.
    columns = matrix([vectors[k] for k in reversed(loose)], width).transpose()
    pivots = independent_columns(columns)
    if not (dimension := len(loose) - len(pivots)):
        return None
    parameters = sorted(set(range(len(loose))) - set(pivots), reverse=True)
    reduced, divisor, _ = columns.rref()
    needed = [any(reduced[r, j] for j in parameters) for r in range(len(pivots))]
    varying = sorted([*parameters, *(j for r, j in enumerate(pivots) if needed[r])], reverse=True)
    row_of = [tied[k] for k in reversed(loose)]
    rows = [row_of[j] for j in varying]
    if len(rows) > MAX_WRITTEN_ROWS:
        return Family(rows, dimension)

    def slope(j: int, parameter: int) -> Fraction:
        if j in pivots:
            return -Fraction(int(reduced[pivots.index(j), parameter]), int(divisor))
        return Fraction(j == parameter)

    slopes = tuple(tuple(slope(j, p) for p in parameters) for j in varying)
    now = [solution.alpha[row_of[p]] for p in parameters]
    constants = tuple(solution.alpha[i] - dot(s, now) for i, s in zip(rows, slopes, strict=True))
    interval = _interval(constants, slopes, C) if dimension == 1 else None
    return Family(rows, dimension, constants, slopes, interval)


def _loose(vectors: Rows, inward: list[int]) -> list[int]:
    """The rows whose α is strictly between its bounds in some optimum.

    `inward` is the way that each α may leave its bound, or 0 if it is at neither. A group can leave
    together if some positive mix of their vectors is cancelled by the loose rows. Finding one is
    finding that their remainders cannot be separated from the origin, which is an SVM.
    """
    width = len(vectors[0])
    loose = {k for k, way in enumerate(inward) if not way}
    while bound := [k for k in range(len(vectors)) if k not in loose]:
        spanned = matrix([vectors[k] for k in loose], width)
        across = null_space(spanned.transpose() * spanned)
        if not across:
            return list(range(len(vectors)))
        remainders = matrix([vectors[k] for k in bound], width) * matrix(across, width).transpose()
        rows = remainders.tolist()
        if spare := [k for k, row in zip(bound, rows, strict=True) if not any(row)]:
            loose.update(spare)
            continue
        dual = Dual(rows, [inward[k] for k in bound], [1] * len(across), 1, None, False)
        try:
            ActiveSet(dual, [fmpq()] * len(bound), []).solve()
        except Unbounded as unbounded:
            loose.update(bound[k] for k in unbounded.ray)
        else:
            break
    return sorted(loose)


def _interval(
    constants: Vector, slopes: tuple[Vector, ...], C: Fraction | None
) -> tuple[Fraction, Fraction]:
    lows: list[Fraction] = []
    highs: list[Fraction] = []
    for constant, (slope,) in zip(constants, slopes, strict=True):
        (lows if slope > 0 else highs).append(-constant / slope)
        if C is not None:
            (highs if slope > 0 else lows).append((C - constant) / slope)
    return max(lows), min(highs)
