"""Columns that would teach a model nothing, or give it the answer."""

import re
from collections import Counter

import numpy as np

from widemargin.core.arrays import Array
from widemargin.files.rows.columns import MAX_CATEGORIES, Values
from widemargin.files.rows.targets import Target
from widemargin.files.tables.cells import SAMPLE_CELLS

# In fewer rows, a measurement may count up, or match the target, by chance.
ENOUGH_ROWS = 10
# A column this close to a straight-line function of the target is it in other units, rounded.
COPY_CORRELATION = 0.99999
# A copy of the classes may be mistyped in this share of the rows outside the commonest class.
COPY_SLIPS = 0.02
# This many rows clear most columns of being a copy.
GLANCE_ROWS = 20
# Row numbers may have lost this share of their rows. A column named as an identifier may have
# each value this often, as where rows are repeated.
RUN_HOLES, MOST_REPEATS = 0.1, 3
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


def why_set_aside(name: str, values: Values, target: Target) -> str | None:
    """`values` has only the rows that have a target."""
    floats, present = values.floats, _present(values)
    filled = floats[present]
    if not len(filled) or (filled.min() == filled.max() and not is_tick_box(values)):
        return CONSTANT
    if target.task == "classification" and _gaps_tell(present, target.y):
        return GAPS_TELL
    if _identifies(name, values, filled):
        return IDENTIFIER
    if len(values.categories) > MAX_CATEGORIES:
        return TOO_MANY
    enough = len(filled) >= max(ENOUGH_ROWS, len(floats) / 2)
    if enough and target.y is not None and _copies(values, filled, target, present):
        return TARGET_COPY
    return None


def _present(values: Values) -> Array:
    if "" in values.categories:
        return values.floats != values.categories.index("")
    return ~np.isnan(values.floats)


def is_tick_box(values: Values) -> bool:
    """Whether the column has one value, and says all that it does by its gaps."""
    present = _present(values)
    enough_gaps = 0 < np.count_nonzero(present) <= (1 - TICK_BOX_GAPS) * len(present)
    return bool(enough_gaps and np.ptp(values.floats[present]) == 0)


def drowning_row(values: Values) -> int | None:
    """A row whose value, such as 999999, makes up nearly all of its column's spread."""
    sample = np.sort(values.floats[:: 1 + len(values.floats) // SAMPLE_CELLS])
    sample = sample[~np.isnan(sample)]
    if values.kind == "category" or len(sample) < 2 * ENOUGH_ROWS:
        return None
    low, middle, high = (sample[quarter * len(sample) // 4] for quarter in (1, 2, 3))
    distances = np.abs(values.floats - middle)
    if not np.fmax.reduce(distances) > DROWNING * (high - low) > 0:
        return None
    row = int(np.nanargmax(distances))
    rest = values.floats[values.floats != values.floats[row]]
    return row if np.nanstd(values.floats) > DROWNING * np.nanstd(rest) else None


def _gaps_tell(present: Array, y: Array | None) -> bool:
    """As a date of cancelling does, of who cancelled."""
    assert y is not None
    if not ENOUGH_ROWS <= np.count_nonzero(present) <= len(y) - ENOUGH_ROWS:
        return False
    return any(np.array_equal(rows, y == y[rows.argmax()]) for rows in (present, ~present))


def _identifies(name: str, values: Values, floats: Array) -> bool:
    n = len(floats)
    if values.kind == "category":
        k = int(np.count_nonzero(np.bincount(floats.astype(np.intp))))
        return k == n > 2 or (k >= ENOUGH_ROWS and 2 * k > n)
    is_named_so = _ID_NAME.search(name) is not None
    is_run = n >= ENOUGH_ROWS and n - 1 <= np.ptp(floats) < (1 + RUN_HOLES) * n
    if values.kind == "date" or not (is_named_so or is_run) or (floats != floats.round()).any():
        return False
    k = len(np.unique(floats))
    return MOST_REPEATS * k > n if is_named_so else k == n and not _AXIS_NAME.search(name)


def _copies(values: Values, floats: Array, target: Target, present: Array) -> bool:
    assert target.y is not None
    y = target.y[present]
    if target.task == "regression" and values.kind != "category":
        return _is_rescaled(floats, y)
    return _is_renamed(floats, y)


def _is_rescaled(x: Array, y: Array) -> bool:
    """Whether x is y in other units, or either is the other's logarithm."""
    if _correlation(x, y) > COPY_CORRELATION:
        return True
    # A logarithm keeps the rows' order, or with a sign reverses it.
    order = np.argsort(y[:GLANCE_ROWS], kind="stable")
    steps = np.diff(x[order])
    if steps.min() < 0 < steps.max():
        return False
    pairs = ((log(a), b) for a, b in ((x, y), (y, x)) for log in _logarithms(a))
    return any(_correlation(a, b) > COPY_CORRELATION for a, b in pairs)


def _logarithms(x: Array) -> list[np.ufunc]:
    least = x.min()
    return [np.log, np.log1p] if least > 0 else [np.log1p] if least == 0 else []


def _correlation(x: Array, y: Array) -> float:
    """Its size, or 0 if either never varies."""
    x, y = x - x.mean(), y - y.mean()
    norms = float((x * x).sum()) ** 0.5 * float((y * y).sum()) ** 0.5
    return abs(float((x * y).sum())) / norms if norms else 0.0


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
    codes = values.floats.astype(np.intp)
    class_of = np.zeros(len(values.categories), target.y.dtype)
    class_of[codes] = target.y
    enough = len(codes) >= ENOUGH_ROWS * len(values.categories)
    return enough and np.array_equal(class_of[codes], target.y)
