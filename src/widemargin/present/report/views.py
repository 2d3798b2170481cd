"""Flat views of a model that has any number of columns, as plain data.

A `Slice` has one or two of the file's columns as its axes. At each place, the other columns take
their least-squares estimates from those, so the slice runs through the rows and not through empty
space. A `SideView` looks along one boundary, which is exact however many columns there are.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.model.pairs import class_pairs
from widemargin.model.plain import dense
from widemargin.present.report.influence import Influence
from widemargin.present.report.probe import Probe

# More points than this only hide each other. A rare class still gets a few.
MOST_POINTS, _FEWEST_OF_A_CLASS = 700, 15
# One for each shape of marker.
_MOST_CLASSES = 11
# An axis with no more values than this has a band for each.
_MOST_LEVELS = 8
# A slice's points are dense, and two of this many columns say next to nothing anyway.
_WIDEST = 2000
# The axes are chosen among this many of the most influential columns.
_CANDIDATES = 4
# The share of one column's variance that another may explain, for both to be axes.
_ALIKE_ABOVE = 0.8
# A slice that gives the model's own answer less often than this, class by class, would mislead.
_LEAST_AGREEMENT = 0.7
# A less influential pair of columns is shown only if it agrees this much more often.
_WORTH_SWITCHING = 0.03
# Places along an axis at which the model is asked: the least that draws a curve, and plenty.
_COARSEST, _FINEST = 30, 70
# The fewest slices whose mean is steady, and plenty.
_PARALLEL_SLICES = 12, 60


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    # Each row's value, or its place in `levels`.
    places: Array
    levels: list[str] | None = None
    is_date: bool = False

    @property
    def limits(self) -> tuple[float, float]:
        """All the rows, unless a few would squeeze the rest into a corner."""
        if self.levels:
            return -0.5, len(self.levels) - 0.5
        least, low, high, greatest = np.quantile(self.places, [0, 0.02, 0.98, 1])
        if high > low:
            least, greatest = max(least, 2 * low - high), min(greatest, 2 * high - low)
        pad = 0.04 * (greatest - least) or 1.0
        return least - pad, greatest + pad

    def grid(self, count: int) -> Array:
        if self.levels:
            return (np.arange(len(self.levels))[:, None] + [-0.499, 0.499]).ravel()
        return np.linspace(*self.limits, count)

    def terms(self, places: Array) -> Array:
        """What the other columns are estimated from."""
        if self.levels:
            return np.rint(places)[:, None] == np.arange(len(self.levels))
        return ((places - self.places.mean()) / self.places.std())[:, None]


@dataclass(frozen=True, eq=False)
class Slice:
    axes: list[Axis]
    # For each drawn row, its class or its target.
    answers: Array
    # The places along each axis, and the model's (n_places, n_functions) values over their grid.
    grids: list[Array]
    values: Array
    # The share of the drawn rows whose class is the same in the slice as in the whole model.
    agreement: float
    # How many of the model's columns are not axes.
    hidden: int


@dataclass(frozen=True, eq=False)
class SideView:
    # The classes on the boundary's negative and positive sides.
    pair: tuple[int, int]
    # Each drawn row's decision value, and its place along the direction of greatest spread.
    axes: list[Axis]
    answers: Array


def view_of(probe: Probe, ranked: list[Influence]) -> Slice | SideView | None:
    """A regression has no side view: its plot of predictions against the truth is one."""
    if len(probe.labels) <= _MOST_CLASSES and probe.record.X.shape[1] <= _WIDEST:
        found = _best_slice(probe, ranked)
        if found is not None:
            return found
    return _side_view(probe) if probe.labels else None


def _drawn_rows(probe: Probe, classes: tuple[int, ...] = ()) -> tuple[Matrix, Array, Array]:
    """Some rows, their decision values, and their classes or targets."""
    y, n = probe.record.y, probe.record.X.shape[0]
    groups = [np.arange(n)]
    if probe.record.task == "classification":
        groups = [np.flatnonzero(y == c) for c in classes or range(len(probe.labels))]
    share = min(MOST_POINTS, max(probe.affordable_rows, 100)) / sum(map(len, groups))
    counts = [min(len(own), max(round(share * len(own)), _FEWEST_OF_A_CLASS)) for own in groups]
    chosen = np.concatenate(
        [probe.random.choice(own, m, replace=False) for own, m in zip(groups, counts, strict=True)]
    )
    rows = probe.rows(chosen)
    values = probe.values(rows)
    return rows, values, probe.winners(values) if y is None else y[chosen]


def _best_slice(probe: Probe, ranked: list[Influence]) -> Slice | None:
    rows, values, answers = _drawn_rows(probe)
    rows, winners = dense(rows), probe.winners(values)
    axes: list[Axis] = []
    for each in ranked:
        axis = _axis(probe, rows, each.column) if len(axes) < _CANDIDATES else None
        if axis and (len(ranked) == 2 or not any(_alike(axis, other) for other in axes)):
            axes.append(axis)
    if not axes:
        return None
    if not probe.labels:
        return _curve(probe, axes[0], rows, answers)
    best, best_score = None, -np.inf
    for chosen in combinations(axes, min(2, len(axes))):
        terms = _terms(chosen, [axis.places for axis in chosen])
        plane = np.linalg.lstsq(terms, rows, rcond=None)[0]
        same = probe.winners(probe.values(terms @ plane)) == winners
        score = np.mean([same[winners == c].mean() for c in np.unique(winners)])
        if score > best_score + _WORTH_SWITCHING:
            best, best_score = (chosen, plane, float(same.mean())), score
    if best is None or best_score < _LEAST_AGREEMENT:
        return None
    chosen, plane, agreement = best
    count = int(np.clip(probe.affordable_rows**0.5, _COARSEST, _FINEST))
    grids = [axis.grid(count if len(chosen) == 2 else 4 * _FINEST) for axis in chosen]
    places = [mesh.ravel() for mesh in np.meshgrid(*grids)]
    over_grid = probe.values(_terms(chosen, places) @ plane)
    hidden = len(probe.bounds) - 1 - len(chosen)
    return Slice(list(chosen), answers, grids, over_grid, agreement, hidden)


def _curve(probe: Probe, axis: Axis, rows: Array, answers: Array) -> Slice:
    """A regression's mean prediction over parallel slices, each of which passes through a row.

    The central slice alone is nearer to every support vector than real rows are, so it overshoots.
    """
    terms, grid = _terms((axis,), [axis.places]), axis.grid(_FINEST)
    plane = np.linalg.lstsq(terms, rows, rcond=None)[0]
    count = int(np.clip(probe.affordable_rows // len(grid), *_PARALLEL_SLICES))
    shifts = (rows - terms @ plane)[:count]
    points = (_terms((axis,), [grid]) @ plane)[:, None] + (shifts - shifts.mean(axis=0))
    values = probe.values(points.reshape(-1, rows.shape[1])).reshape(len(grid), -1, 1).mean(axis=1)
    return Slice([axis], answers, [grid], values, 1.0, len(probe.bounds) - 2)


def _alike(first: Axis, second: Axis) -> bool:
    """Whether one says most of what the other does, which would leave most of a slice empty."""
    for known, unknown in (first, second), (second, first):
        terms, wanted = _terms((known,), [known.places]), unknown.terms(unknown.places) * 1.0
        left = wanted - terms @ np.linalg.lstsq(terms, wanted, rcond=None)[0]
        if left.var(axis=0).sum() < (1 - _ALIKE_ABOVE) * wanted.var(axis=0).sum():
            return True
    return False


def _terms(axes: tuple[Axis, ...], places: list[Array]) -> Array:
    own = [axis.terms(each) for axis, each in zip(axes, places, strict=True)]
    return np.column_stack([np.ones(len(places[0])), *own])


def _axis(probe: Probe, rows: Array, column: int) -> Axis | None:
    """None for a column that does not vary among these rows, or has too many categories."""
    name, raw = probe.name(column), probe.unscaled(rows, column)
    used = probe.table.used[column] if probe.table else None
    if used and used.kind == "category":
        codes = np.where(raw.max(axis=1) > 0.5, raw.argmax(axis=1), -1)
        seen, places = np.unique(codes, return_inverse=True)
        names = [*(category or "(empty)" for category in used.categories), "(other)"]
        levels = [names[code] for code in seen]
        return Axis(name, places, levels) if 1 < len(seen) <= _MOST_LEVELS else None
    seen, places = np.unique(raw[:, 0], return_inverse=True)
    is_date = bool(used and used.kind == "date")
    if len(seen) == 1:
        return None
    # A few rows have few values too, but that does not make them steps on a scale.
    if len(seen) <= min(_MOST_LEVELS, len(rows) / 8) and not is_date:
        return Axis(name, places, [f"{round(value, 9) + 0.0:.9g}" for value in seen])
    return Axis(name, raw[:, 0], is_date=is_date)


def _side_view(probe: Probe) -> SideView:
    k, (first, second) = len(probe.labels), _most_confused(probe)
    rows, values, answers = _drawn_rows(probe, (first, second))
    if k == 2:
        decision = values[:, 0]
    elif probe.in_pairs:
        decision = values[:, (class_pairs(k) == (first, second)).all(axis=1).argmax()]
    else:
        decision = values[:, second] - values[:, first]
    axes = [Axis("decision value", decision), Axis("the rows' main spread", _main_spread(rows))]
    return SideView((first, second), axes, answers)


def _most_confused(probe: Probe) -> tuple[int, int]:
    held_out = probe.record.held_out
    confusion = getattr(held_out and held_out.scores, "confusion", None)
    if confusion is None:
        return 0, 1
    first, second = class_pairs(len(confusion)).T
    worst = (confusion + confusion.T)[first, second].argmax()
    return int(first[worst]), int(second[worst])


def _main_spread(rows: Matrix) -> Array:
    """Roughly the first principal component, by power iteration, which keeps sparse rows sparse."""
    places = np.random.default_rng(0).normal(size=rows.shape[0])
    for _ in range(8):
        places = rows @ (rows.T @ (places - places.mean()))
        places /= np.ptp(places) or 1.0
    return places
