"""The column to predict: whether it holds classes or a quantity, and which."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.errors import InputError, quoted
from widemargin.files.reading import Reading
from widemargin.files.rows.columns import numbers, read_column
from widemargin.files.rows.words import CODE_LENGTH, group, label_number, word_key
from widemargin.files.tables.cells import ListCells
from widemargin.files.tables.table import Table
from widemargin.files.text import listed
from widemargin.model.pairs import MAX_CLASSES

if TYPE_CHECKING:
    from widemargin.files.libsvm.rows import LibsvmRows

Task = Literal["classification", "regression", "one-class"]

# Up to this many distinct values may be classes, however few rows each has.
FEW_CLASSES = 20
# More whole numbers than that are classes only if the rarest has this many rows, and this share
# of the rows that the commonest has.
ROWS_PER_NUMBERED_CLASS, RAREST_SHARE = 5, 0.05
# Whole numbers are a rating if there are this many, and their counts rise to one peak and fall,
# with each end holding under this share of the peak's rows.
RATING_LEVELS, RATING_ENDS = 5, 1 / 3

_CLASS_NAMES = re.compile(r"(class|label|category|type|kind|species|digit|cluster)(e?s)?( ?id)?$")
_QUANTITY_NAMES = re.compile(r"\b(price|cost|amount|count|age|weight|height|length|size|sales)$")


@dataclass(frozen=True, eq=False)
class Target:
    task: Task
    # Which rows have a target, and each one's value or place in `classes`.
    present: Array
    y: Array | None = None
    # In order: numbers if every label is one, and otherwise text. Then their commonest spellings.
    classes: Array | None = None
    labels: list[str] | None = None
    notes: tuple[str, ...] = ()
    unit: str = ""


def label_table(rows: "LibsvmRows") -> Table:
    """LIBSVM text's labels, as a table's only column."""
    cells, lines = ListCells(rows.labels), rows.lines.data
    return Table(rows.source, ["label"], [cells], lines, False, Reading(decimal="point"), " ")


def read_target(table: Table, column: int, task: Task | None) -> Target:
    name = quoted(table.names[column])
    if task == "classification":
        return _classes(table, column, ())
    advice = "If the target holds classes, say --task classification."
    found = read_column(table, column, advice)
    if found.kind != "number" and task is None:
        return _classes(table, column, ())
    values = found.floats if found.kind == "number" else numbers(table, column, advice)
    present = ~np.isnan(values)
    levels, counts = np.unique(values[present], return_counts=True)
    if task is None and len(levels) <= 2:
        return _classes(table, column, ())
    if len(levels) < 2:
        held = f"only {levels[0]:g}" if len(levels) else "nothing"
        raise InputError(f"{name} in {table.source} holds {held}, so there is nothing to learn.")
    notes: tuple[str, ...] = ()
    if task is None and np.array_equal(levels, levels.round()):
        title = re.sub(r"[\W_]+", " ", table.names[column].casefold()) * table.has_header
        are_classes = _are_classes(levels, counts, title)
        seen = f"{name} holds {len(levels):,} whole numbers from {levels[0]:g} to {levels[-1]:g}"
        if are_classes:
            said = f"{seen}, taken as classes. --task regression takes them as a quantity."
            return _classes(table, column, (said,))
        if counts.mean() >= ROWS_PER_NUMBERED_CLASS or len(levels) <= FEW_CLASSES:
            notes = (f"{seen}, taken as a quantity. --task classification takes them as classes.",)
    return Target("regression", present, values[present], notes=notes, unit=found.unit)


def _are_classes(levels: Array, counts: Array, title: str) -> bool:
    if _CLASS_NAMES.search(title):
        return True
    if _QUANTITY_NAMES.search(title) or 2 * len(levels) > counts.sum() > len(levels) + 1:
        return False
    is_run = levels[-1] - levels[0] == len(levels) - 1
    if len(levels) > FEW_CLASSES or len(levels) == counts.sum() > RATING_LEVELS:
        enough = counts.min() >= max(ROWS_PER_NUMBERED_CLASS, RAREST_SHARE * counts.max())
        return bool(is_run and levels[0] in (0, 1) and enough)
    peak, steps = counts.argmax(), np.diff(counts)
    # A count may stray by chance, by about its square root.
    slack = np.sqrt(counts[1:] + counts[:-1])
    is_bell = (steps >= -slack)[:peak].all() and (steps <= slack)[peak:].all()
    thin_ends = max(counts[0], counts[-1]) < RATING_ENDS * counts[peak]
    return not (len(levels) >= RATING_LEVELS and is_bell and thin_ends)


def label_gaps(table: Table, texts: list[str]) -> Array:
    """Which of a column's different texts stand for no label."""
    gaps = table.gaps(among_numbers=False)
    is_gap = np.array([text.casefold() in gaps for text in texts])
    others = [text for text, gap in zip(texts, is_gap, strict=True) if not gap]
    if others and all(len(text) == CODE_LENGTH and re.fullmatch("[A-Z]+", text) for text in others):
        # Beside EU and AS, NA is North America.
        is_gap &= np.array(texts) != "NA"
    return is_gap


def _classes(table: Table, column: int, notes: tuple[str, ...]) -> Target:
    texts, codes = table.columns[column].distinct()
    name = f"{quoted(table.names[column])} in {table.source}"
    _check_count(len(texts) // 10, len(texts), len(codes), name)
    is_gap = label_gaps(table, texts)
    present = ~is_gap[codes]
    texts = [text for text, gap in zip(texts, is_gap, strict=True) if not gap]
    if not texts:
        raise InputError(f"{name} holds nothing, so there is nothing to learn.")
    codes = (np.cumsum(~is_gap) - 1)[codes[present]]
    numeric = None not in map(label_number, texts)
    found = group(texts, codes, label_number if numeric else word_key(texts))
    if len(found.keys) == 1:
        raise InputError(f"{name} holds only {quoted(found.spellings[0])}. Two classes are needed.")
    _check_count(len(found.keys), len(found.keys), len(codes), name)
    labels, y = found.spellings, found.codes
    if numeric:
        whole = all(value.is_integer() for value in found.keys)
        classes = np.array(found.keys, np.int64 if whole else float)
    else:
        classes, order = np.unique(labels, return_inverse=True)
        labels, y = classes.tolist(), order[y]
    notes += tuple(_doubts(labels, found.merged))
    lone = np.flatnonzero(np.bincount(y)[y] == 1)
    if 0 < len(lone) < len(y):
        lines = [table.lines[row] for row in np.flatnonzero(present)[lone].tolist()]
        notes += (
            f"These classes have only one row: {listed([labels[c] for c in y[lone]], 5)} "
            f"({table.at_lines(lines)}).",
        )
    return Target("classification", present, y, classes, labels, notes)


def _check_count(at_least: int, k: int, n_rows: int, name: str) -> None:
    if at_least > FEW_CLASSES and 2 * k > n_rows:
        raise InputError(
            f"{name} has {k:,} different values in {n_rows:,} rows, which are too many to be "
            "classes. In a table, --target names the column to predict: labels or numbers."
        )
    if at_least > MAX_CLASSES:
        raise InputError(
            f"{name} has {k:,} different values. The limit is {MAX_CLASSES:,} classes."
        )


def _doubts(labels: list[str], merged: dict[str, str]) -> Iterator[str]:
    """Labels that may be typing mistakes."""
    for other, label in list(merged.items())[:5]:
        yield f"The labels {quoted(other)} and {quoted(label)} are read as one class."
    alike: dict[str, list[str]] = {}
    for label in labels:
        alike.setdefault(label.casefold().rstrip("."), []).append(label)
    for similar in [similar for similar in alike.values() if len(similar) > 1][:5]:
        yield f"These labels look alike, but are read as different classes: {listed(similar)}."
