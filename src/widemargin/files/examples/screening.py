"""Columns that would teach a model nothing, or give it the answer."""

import re

import numpy as np

from widemargin.core.arrays import Array
from widemargin.files.examples.columns import MAX_CATEGORIES, Values
from widemargin.files.examples.targets import Target
from widemargin.files.tables.cells import SAMPLE_CELLS

# In fewer rows, a measurement may count up, or match the target, by chance.
ENOUGH_ROWS = 10
# A column this close to a straight-line function of the target is it in other units, rounded.
COPY_CORRELATION = 0.99999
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
    if not present.any() or (np.ptp(floats[present]) == 0 and not is_tick_box(values)):
        return CONSTANT
    if target.task == "classification" and _gaps_tell(present, target.y):
        return GAPS_TELL
    if _identifies(name, values, floats[present]):
        return IDENTIFIER
    if len(values.categories) > MAX_CATEGORIES:
        return TOO_MANY
    enough = present.sum() >= max(ENOUGH_ROWS, len(floats) / 2)
    if enough and target.y is not None and _copies(values, floats[present], target, present):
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
    if not np.nanmax(distances) > DROWNING * (high - low) > 0:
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
    if np.ptp(floats) == 0 or np.ptp(y) == 0:
        return False
    if target.task == "regression" and values.kind != "category":
        return bool(
            abs(np.corrcoef(floats / np.ptp(floats), y / np.ptp(y))[0, 1]) > COPY_CORRELATION
        )
    # A glance at the first rows clears most columns.
    for rows in (slice(100), slice(None)):
        own, true = floats[rows].tolist(), y[rows].tolist()
        if not len(set(own)) == len(set(true)) == len(set(zip(own, true, strict=True))):
            return False
    return 2 * len(set(true)) <= len(y)
