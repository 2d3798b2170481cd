"""An active-set method for the SVM dual, in exact arithmetic.

With βᵢ = yᵢαᵢ and integer rows zᵢ, it solves

    minimise ½ βᵀKβ − yᵀβ,   Kᵢⱼ = Σₖ metricₖ zᵢₖ zⱼₖ / scale,
    with 0 ≤ yᵢβᵢ ≤ C and, if there is an intercept, Σβᵢ = 0.

The `free` rows are held on their margin lines, and every other β is fixed, usually at a bound.
The free rows stay affinely independent, so their bordered system is never singular. A row that
breaks the optimality conditions is freed; a free row that reaches a bound is fixed. After a step
of length zero the least index is chosen, which rules out cycles.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nlargest, nsmallest
from typing import Any

from flint import fmpq, fmpq_mat, fmpz_mat

from widemargin.exact.matrices import Rows, column, independent_columns, matrix, narrowed, products

# Between passes over all rows, pivots choose among this many of the worst at each end.
CANDIDATES = 40


@dataclass(frozen=True)
class Dual:
    rows: Rows
    y: Sequence[int]
    metric: Sequence[int]
    scale: int
    C: fmpq | None
    intercept: bool

    def as_columns(self, indices: Sequence[int]) -> Any:
        """A column for each of these rows. Their dependencies are the rows' affine dependencies."""
        one = [1] * self.intercept
        bordered = matrix([[*self.rows[i], *one] for i in indices], len(self.metric) + len(one))
        return narrowed(bordered).transpose()


class Unbounded(Exception):
    """The dual falls for ever along `ray`: Σ rayᵢ zᵢ = 0 with every yᵢ rayᵢ > 0."""

    def __init__(self, ray: dict[int, fmpq]) -> None:
        self.ray = ray


@dataclass(frozen=True)
class Offsets:
    """For some rows, the b that would put each on its margin line, as integers over `unit`.

    A row whose β can rise needs b to be at least its offset. One whose β can fall needs at most.
    """

    values: dict[int, Any]
    unit: Any
    rising: list[int]
    falling: list[int]

    def interval(self) -> tuple[Any, Any]:
        """The least and greatest b that these rows allow, over `unit`. None is no limit."""
        low = max(map(self.values.__getitem__, self.rising), default=None)
        return low, min(map(self.values.__getitem__, self.falling), default=None)


class ActiveSet:
    def __init__(self, dual: Dual, beta: Sequence[fmpq], likely_free: Sequence[int]) -> None:
        """Start from any feasible β."""
        self.dual, self.beta, self.width = dual, list(beta), len(dual.metric)
        self.weighted = [[g * z for g, z in zip(dual.metric, r, strict=True)] for r in dual.rows]
        # Σβz and Σβ over the fixed rows.
        moved = [i for i, value in enumerate(self.beta) if value]
        self.fixed_sum = self._combine(moved)
        self.fixed_total = sum((self.beta[i] for i in moved), fmpq())
        self.free: list[int] = []
        for k in independent_columns(dual.as_columns(likely_free)):
            self._release(likely_free[k])
        self.stalled = False

    def solve(self) -> Offsets:
        """Move β to an optimum, and return every row's offset there."""
        everyone = range(len(self.beta))
        all_weighted = matrix(self.weighted, self.width)
        self._settle()
        while not self._is_optimal(offsets := self._offsets(everyone, all_weighted)):
            count, key = CANDIDATES + self.width, offsets.values.__getitem__
            worst = nlargest(count, offsets.rising, key) + nsmallest(count, offsets.falling, key)
            self._solve_among(sorted({*worst, *self.free}))
        return offsets

    def direction_sum(self) -> Any:
        """Σβz, as a column."""
        return self.fixed_sum + self._combine(self.free)

    def _solve_among(self, candidates: list[int]) -> None:
        weighted = matrix([self.weighted[i] for i in candidates], self.width)
        while not self._is_optimal(offsets := self._offsets(candidates, weighted)):
            offset = offsets.values
            if self.dual.intercept and len(self.free) <= 1:
                # One free row only names b. The worst pair is then sure to make progress.
                for i in list(self.free):
                    self._fix(i)
                self._release(max(offsets.rising, key=offset.__getitem__))
            b = offset[self.free[0]] if self.dual.intercept else 0
            violators = [i for i in offsets.rising if offset[i] > b]
            violators += [i for i in offsets.falling if offset[i] < b]
            row = (
                min(violators) if self.stalled else max(violators, key=lambda i: abs(offset[i] - b))
            )
            self._enter(row, 1 if offset[row] > b else -1)
            self._settle()

    def _is_optimal(self, offsets: Offsets) -> bool:
        low, high = offsets.interval()
        if self.dual.intercept:
            return low is None or high is None or low <= high
        return (low is None or low <= 0) and (high is None or high >= 0)

    def _offsets(self, indices: Sequence[int], weighted: Any) -> Offsets:
        scores, denominator = products(weighted, self.direction_sum())
        unit, y, C = denominator * self.dual.scale, self.dual.y, self.dual.C
        offsets = Offsets({}, unit, [], [])
        values, rising, falling = offsets.values, offsets.rising, offsets.falling
        for i, score in zip(indices, scores, strict=True):
            values[i] = y[i] * unit - score
            if C is None or abs(self.beta[i]) != C:
                (rising if y[i] > 0 else falling).append(i)
            if self.beta[i]:
                (falling if y[i] > 0 else rising).append(i)
        return offsets

    def _enter(self, row: int, sign: int) -> None:
        """Free a row. If it depends on the free rows, slide along the dependency to a bound."""
        self._release(row)
        basis, nullity = self.dual.as_columns(self.free).nullspace()
        if not nullity:
            return
        last = basis[len(self.free) - 1, 0]
        ray = {i: fmpq(sign * basis[k, 0], last) for k, i in enumerate(self.free) if basis[k, 0]}
        if not self._step(ray, None):
            raise Unbounded(ray)

    def _settle(self) -> None:
        """Minimise over the free rows, fixing any that meet a bound on the way."""
        while self.free:
            target = self._free_optimum()
            change = {i: t - self.beta[i] for i, t in zip(self.free, target, strict=True)}
            if not self._step({i: value for i, value in change.items() if value}, fmpq(1)):
                return

    def _free_optimum(self) -> list[fmpq]:
        dual, size = self.dual, len(self.free)
        weighted = fmpz_mat([self.weighted[i] for i in self.free])
        system = (weighted * fmpz_mat([dual.rows[i] for i in self.free]).transpose()).tolist()
        pull = (fmpq_mat(weighted) * self.fixed_sum).entries()
        sides = [dual.y[i] * dual.scale - p for i, p in zip(self.free, pull, strict=True)]
        if dual.intercept:
            bordered: Any = [*([*row, 1] for row in system), [1] * size + [0]]
            system, sides = bordered, [*sides, -self.fixed_total]
        return fmpq_mat(system).solve(column(sides)).entries()[:size]

    def _step(self, direction: dict[int, fmpq], limit: fmpq | None) -> bool:
        """Move up to `limit` along a direction. Says whether a bound stopped the move first."""
        stops = []
        for i, rate in direction.items():
            y = self.dual.y[i]
            if y * rate < 0:
                stops.append((-self.beta[i] / rate, i))
            elif self.dual.C is not None:
                stops.append(((y * self.dual.C - self.beta[i]) / rate, i))
        length, blocker = min(stops, default=(limit, -1))
        if length is None:
            return False
        if limit is not None and length >= limit:
            length, blocker = limit, -1
        for i, rate in direction.items():
            self.beta[i] += length * rate
        if direction:
            self.stalled = not length
        if blocker >= 0:
            self._fix(blocker)
        return blocker >= 0

    def _release(self, row: int) -> None:
        self.free.append(row)
        self.fixed_sum -= self._combine([row])
        self.fixed_total -= self.beta[row]

    def _fix(self, row: int) -> None:
        self.free.remove(row)
        self.fixed_sum += self._combine([row])
        self.fixed_total += self.beta[row]

    def _combine(self, indices: Sequence[int]) -> Any:
        rows = matrix([self.dual.rows[i] for i in indices], self.width)
        numerators, denominator = column([self.beta[i] for i in indices]).numer_denom()
        return fmpq_mat(rows.transpose() * numerators) / denominator
