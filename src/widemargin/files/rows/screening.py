"""Columns that would teach a model nothing, or give it the answer."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from widemargin.core.arrays import Array
from widemargin.files.rows.columns import MAX_CATEGORIES, Values
from widemargin.files.rows.targets import Target
from widemargin.files.tables.cells import SAMPLE_CELLS
from widemargin.model.preparation import Kind

# In fewer rows, a measurement may count up, or match the target, by chance.
ENOUGH_ROWS = 10
# A column this close to a straight-line function of the target is it in other units, rounded.
COPY_CORRELATION = 0.99999
# A copy of the classes may be mistyped in this share of the rows outside the commonest class.
COPY_SLIPS = 0.02
# This many rows clear most columns of being a copy, or whole numbers.
GLANCE_ROWS = 20
# Row numbers may span this many times their count, as where rows were dropped. A column named as
# an identifier may have each value this often, as where rows are repeated.
RUN_SPAN, MOST_REPEATS = 1.1, 3
# One value that multiplies a column's spread by this much leaves the rest no say in the kernel.
DROWNING = 10
# With a smaller share of gaps, a column of one value is a constant that someone forgot to fill in.
TICK_BOX_GAPS = 0.05

_ID_NAME = re.compile(
    r"(^|[\W_])(?i:id|uid|uuid|key|index|idx|serial|row|rowid|rownames?|no\.?|nr\.?|#)$"
    r"|(^|[\W_])(?i:number|num|phone|telephone|mobile|account|ssn|isbn)$"
    r"|[a-z](Id|ID)$|^(?i:unnamed: 0|id[\W_].*)$"
)
# These count up as row numbers do, but measure something.
_AXIS_NAME = re.compile(r"(?i)^[a-z]\d*$|year|month|week|day|hour|time|step|period|\bage\b")

CONSTANT = "set aside as constant"
IDENTIFIER = "set aside as an identifier"
TARGET_COPY = "set aside as the target under another name"
GAPS_TELL = "set aside for being empty, or filled, in exactly one class"
TOO_MANY = f"set aside for having over {MAX_CATEGORIES:,} categories"


class Screen:
    """Judges many columns at once. Quick tests of all leave a few suspects to look at singly.

    `floats[c]` holds `found[c]` in the rows that have a target.
    """

    def __init__(self, found: Sequence[Values], floats: Array, target: Target) -> None:
        self.found, self.target = found, target
        self.is_category = np.array([values.kind == "category" for values in found])
        gap = [v.categories.index("") if "" in v.categories else np.nan for v in found]
        self.floats = np.where(floats == np.array(gap)[:, None], np.nan, floats)
        self.counts = floats.shape[1] - np.isnan(self.floats).sum(axis=1)
        self.low, self.high = (f.reduce(self.floats, axis=1) for f in (np.fmin, np.fmax))

    def tick_boxes(self) -> Array:
        """Whether each column has one value, and says all that it does by its gaps."""
        return (self.low == self.high) & (self.counts <= (1 - TICK_BOX_GAPS) * self.floats.shape[1])

    def reasons(self, names: Sequence[str]) -> dict[int, str]:
        """Why each column that should be set aside is."""
        y, counts, n = self.target.y, self.counts, self.floats.shape[1]
        spans, glance = self.high - self.low, self.floats[:, :GLANCE_ROWS]
        reasons = dict.fromkeys(_places(~(spans > 0) & ~self.tick_boxes()), CONSTANT)

        def judge(reason: str, suspects: Array, holds: Callable[[int], bool]) -> None:
            reasons.update({c: reason for c in _places(suspects) if c not in reasons and holds(c)})

        if y is not None and self.target.task == "classification":
            both_sides = (counts >= ENOUGH_ROWS) & (counts <= n - ENOUGH_ROWS)
            judge(GAPS_TELL, both_sides, lambda c: _gaps_tell(~np.isnan(self.floats[c]), y))
        is_run = (counts >= ENOUGH_ROWS) & (counts - 1 <= spans) & (spans < RUN_SPAN * counts)
        judge(
            IDENTIFIER,
            np.count_nonzero(glance % 1 > 0, axis=1) == 0,
            lambda c: _identifies(names[c], self.found[c].kind, self.floats[c], is_run[c]),
        )
        judge(TOO_MANY, self.is_category, lambda c: len(self.found[c].categories) > MAX_CATEGORIES)
        if y is not None:
            are_scaled = ~self.is_category & (self.target.task == "regression")
            suspects = _may_be_renamed(self.floats, y)
            if are_scaled.any():
                suspects = np.where(are_scaled, _may_be_rescaled(self.floats, y), suspects)
            suspects &= counts >= max(ENOUGH_ROWS, n / 2)
            judge(TARGET_COPY, suspects, lambda c: _copies(self.floats[c], y, are_scaled[c]))
        return reasons

    def drowning_cells(self) -> Iterator[tuple[int, int]]:
        """Each column and row whose value, such as 999999, makes up nearly all of its spread."""
        sample = np.sort(self.floats[:, :: 1 + self.floats.shape[1] // SAMPLE_CELLS])
        sizes = (~np.isnan(sample)).sum(axis=1)
        low, middle, high = np.take_along_axis(sample, sizes[:, None] * [1, 2, 3] // 4, 1).T
        is_far = np.maximum(self.high - middle, middle - self.low) > DROWNING * (high - low)
        for c in _places(is_far & (high > low) & (sizes >= 2 * ENOUGH_ROWS) & ~self.is_category):
            x = self.floats[c]
            row = int(np.nanargmax(np.abs(x - middle[c])))
            if np.nanstd(x) > DROWNING * np.nanstd(x[x != x[row]]):
                yield c, row


def _places(mask: Array) -> list[int]:
    return np.flatnonzero(mask).tolist()


def _gaps_tell(present: Array, y: Array) -> bool:
    """As a date of cancelling does, of who cancelled."""
    return any(np.array_equal(rows, y == y[rows.argmax()]) for rows in (present, ~present))


def _identifies(name: str, kind: Kind, x: Array, is_run: bool) -> bool:
    is_named_so = _ID_NAME.search(name) is not None
    if kind == "date" or not (kind == "category" or is_named_so or is_run):
        return False
    x = x[~np.isnan(x)]
    n = len(x)
    if kind == "category":
        k = int(np.count_nonzero(np.bincount(x.astype(np.intp))))
        return k == n > 2 or (k >= ENOUGH_ROWS and 2 * k > n)
    if (x != x.round()).any():
        return False
    k = len(np.unique(x))
    return MOST_REPEATS * k > n if is_named_so else k == n and not _AXIS_NAME.search(name)


def _copies(x: Array, y: Array, is_scaled: bool) -> bool:
    present = ~np.isnan(x)
    return (_is_rescaled if is_scaled else _is_renamed)(x[present], y[present])


def _may_be_rescaled(columns: Array, y: Array) -> Array:
    # A logarithm keeps the rows' order, or with a sign reverses it.
    steps = np.diff(columns[:, np.argsort(y[:GLANCE_ROWS], kind="stable")])
    is_ordered = ~((steps < 0).any(axis=1) & (steps > 0).any(axis=1))
    return is_ordered | ~(_correlation(columns, y) < COPY_CORRELATION)


def _is_rescaled(x: Array, y: Array) -> bool:
    """Whether x is y in other units, or either is the other's logarithm."""
    pairs = [(x, y), *((log(a), b) for a, b in ((x, y), (y, x)) for log in _logarithms(a))]
    return any(_correlation(a, b) > COPY_CORRELATION for a, b in pairs)


def _logarithms(x: Array) -> list[np.ufunc]:
    least = x.min()
    return [np.log, np.log1p] if least > 0 else [np.log1p] if least == 0 else []


def _correlation(x: Array, y: Array) -> Array:
    """Its size along the last axis, or NaN if either has a gap or never varies."""
    x, y = x - x.mean(axis=-1, keepdims=True), y - y.mean()
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.abs(x @ y) / np.sqrt(np.vecdot(x, x)) / np.sqrt(y @ y)


def _may_be_renamed(columns: Array, y: Array) -> Array:
    """Down the rows of one class, a copy changes its value at most twice for each slip."""
    # A quarter of the rows are enough to show too many changes in most columns.
    order = np.argsort(y[: SAMPLE_CELLS + len(y) // 4], kind="stable")
    steps, in_class = np.abs(np.diff(columns[:, order])), np.diff(y[order]) == 0
    changes = (steps > 0) & in_class
    return changes.sum(axis=1) <= 2 * COPY_SLIPS * len(y)


def _is_renamed(x: Array, y: Array) -> bool:
    """Whether each value of y goes with its own value of x, in all but a few rows."""
    glance = slice(None, None, 1 + len(y) // GLANCE_ROWS)
    if len(y) - _matched_rows(x[glance], y[glance]) * glance.step > len(y) / 4:
        return False
    sizes = np.unique(y, return_counts=True)[1]
    slips = COPY_SLIPS * (len(y) - sizes.max())
    return bool(2 <= len(sizes) <= len(y) / 2 and len(y) - _matched_rows(x, y) <= slips)


def _matched_rows(x: Array, y: Array) -> int:
    """The rows that agree, once the values are paired off with the commonest pairs first."""
    own, true, total = set(), set(), 0
    for (a, b), count in Counter(zip(x.tolist(), y.tolist(), strict=True)).most_common():
        if a not in own and b not in true:
            own.add(a)
            true.add(b)
            total += count
    return total


def gives_away(values: Values, target: Target) -> bool:
    """Whether each of a column's categories has only one class, as a subspecies has one species."""
    if values.kind != "category" or target.task != "classification" or target.y is None:
        return False
    codes = values.floats[target.present].astype(np.intp)
    class_of = np.zeros(len(values.categories), target.y.dtype)
    class_of[codes] = target.y
    enough = len(codes) >= ENOUGH_ROWS * len(values.categories)
    return enough and np.array_equal(class_of[codes], target.y)
