"""Columns that would teach a model nothing, or give it the answer."""

import re

import numpy as np

from widemargin.core.arrays import Array
from widemargin.files.examples.columns import MAX_CATEGORIES, Values
from widemargin.files.examples.targets import Target

# In fewer rows, a measurement may count up, or match the target, by chance.
ENOUGH_ROWS = 10
# A column this close to a straight-line function of the target is it in other units, rounded.
COPY_CORRELATION = 0.99999
# Row numbers may have lost this share of their rows. A column named as an identifier may have
# each value this often, as where rows are repeated.
RUN_HOLES, MOST_REPEATS = 0.1, 3

_ID_NAME = re.compile(
    r"(^|[\W_])(?i:id|uid|uuid|key|index|idx|serial|row|rowid|rownames?|no\.?|nr\.?|#)$"
    r"|[a-z](Id|ID)$|^(?i:unnamed: 0|id[\W_].*)$"
)
# These count up as row numbers do, but measure something.
_AXIS_NAME = re.compile(r"(?i)^[a-z]\d*$|year|month|week|day|hour|time|step|period|\bage\b")

CONSTANT = "set aside as constant"
IDENTIFIER = "set aside as an identifier"
TARGET_COPY = "set aside as the target under another name"
TOO_MANY = f"set aside for having over {MAX_CATEGORIES:,} categories"


def why_set_aside(name: str, values: Values, target: Target) -> str | None:
    """`values` has only the rows that have a target."""
    floats = values.floats
    present = ~np.isnan(floats)
    if not present.any() or np.ptp(floats[present]) == 0:
        return CONSTANT
    if "" in values.categories:
        present = floats != values.categories.index("")
    if _identifies(name, values, floats[present]):
        return IDENTIFIER
    if len(values.categories) > MAX_CATEGORIES:
        return TOO_MANY
    enough = present.sum() >= max(ENOUGH_ROWS, len(floats) / 2)
    if enough and target.y is not None and _copies(values, floats[present], target, present):
        return TARGET_COPY
    return None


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
