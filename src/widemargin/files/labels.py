"""Class labels as a file spells them."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.errors import InputError, quoted
from widemargin.files.numerals import is_number, plain_decimal
from widemargin.files.tables import MISSING

# One model is fitted for each pair of classes, and this many make half a million pairs.
MAX_CLASSES = 1000
# Up to this many distinct values are taken for classes, however few rows each has.
FEW_CLASSES = 20
# With fewer rows than this for each value, many whole numbers are taken for a measurement.
ROWS_PER_NUMBERED_CLASS = 5


@dataclass(frozen=True, eq=False)
class Classes:
    # The classes in order: numbers if every label is one, otherwise text.
    values: Array
    # The commonest spelling of each class, and the others that were read as the same.
    labels: list[str]
    other_spellings: dict[str, str]
    # Each row's place in `values`.
    codes: Array


def meaning(label: str) -> float | str:
    """The labels 1, +1 and 1.0 are one class. Numbers that a float could merge stay text."""
    spelling = plain_decimal(label, "point")
    return float(spelling) if spelling and abs(float(spelling)) < 2**53 else _composed(label)


def _composed(label: str) -> str:
    """An accented letter may be stored as one character or as two."""
    return unicodedata.normalize("NFC", label)


def find_classes(labels: list[str], name: str, place: Callable[[int], str]) -> Classes:
    """`name` says where all the labels are, and `place` where one row's is."""
    counts = Counter(labels)
    present = [label for label in counts if label.casefold() not in MISSING]
    numeric = bool(present) and all(map(is_number, present))
    for label in counts:
        # Among words, NA may well be a class of its own.
        if not label or (numeric and label.casefold() in MISSING):
            raise InputError(f"{place(labels.index(label))}: the label is missing.")

    meanings = {label: meaning(label) for label, _ in counts.most_common()}
    if any(isinstance(value, str) for value in meanings.values()):
        meanings = {label: _composed(label) for label in meanings}
    spelling = {value: label for label, value in reversed(meanings.items())}
    values = sorted(spelling)
    whole = all(isinstance(value, float) and value.is_integer() for value in values)
    _check_count(list(spelling.values()), len(labels), name, numeric, whole)
    code = {value: number for number, value in enumerate(values)}
    return Classes(
        values=np.array(values, dtype=np.int64 if whole else None),
        labels=[spelling[value] for value in values],
        other_spellings={own: spelling[v] for own, v in meanings.items() if own != spelling[v]},
        codes=np.array([code[meanings[label]] for label in labels]),
    )


def count_right(predictions: list[str], labels: list[str]) -> tuple[int, int]:
    """How many predictions match their row's label, and how many rows have a label."""
    right = total = 0
    predicted = set(predictions)
    for (guess, label), count in Counter(zip(predictions, labels, strict=True)).items():
        if label in predicted:
            right += count * (guess == label)
        elif label.casefold() in MISSING:
            continue
        else:
            right += count * (meaning(guess) == meaning(label))
        total += count
    return right, total


def _check_count(classes: list[str], n_rows: int, name: str, numeric: bool, whole: bool) -> None:
    k = len(classes)
    if k == 1:
        raise InputError(f"{name} holds only {quoted(classes[0])}. Two classes are needed.")
    mostly_unique = k > 2 and 2 * k > n_rows
    if numeric and not whole:
        too_many = k > FEW_CLASSES or mostly_unique
    elif numeric:
        too_many = k > FEW_CLASSES and k * ROWS_PER_NUMBERED_CLASS > n_rows
    else:
        too_many = k > FEW_CLASSES and mostly_unique
    if too_many:
        raise InputError(
            f"{name} has {k:,} different values in {n_rows:,} rows, so it looks like "
            f"{'a continuous measurement' if numeric else 'an identifier'}. This command predicts "
            "classes. In a table, name their column with --target."
        )
    if k > MAX_CLASSES:
        raise InputError(
            f"{name} has {k:,} different values. The limit is {MAX_CLASSES:,} classes."
        )
