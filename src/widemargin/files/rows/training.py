"""A file's rows and targets, ready for a preparation to be learnt from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import InputError, quoted
from widemargin.files.data import Data
from widemargin.files.rows import screening
from widemargin.files.rows.columns import (
    GAP_ADVICE,
    MAX_CATEGORIES,
    Values,
    categories,
    read_column,
)
from widemargin.files.rows.targets import Target, Task, label_table, read_target
from widemargin.files.tables.table import Table
from widemargin.files.text import counted
from widemargin.model.preparation import Column, IndexedColumns, TableColumns, Treatment
from widemargin.model.sparse_columns import compact, used_columns

if TYPE_CHECKING:
    from widemargin.files.libsvm.rows import LibsvmRows

_ADVICE = f"{GAP_ADVICE} See also --categorical and --ignore."
# Columns are screened in blocks of about this many cells, which stay in the processor's cache.
_SCREENED_CELLS = 2**18


@dataclass(frozen=True)
class Choices:
    """What the user said about the columns, each by its name or number."""

    target: str | None = None
    task: Task | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class TrainingSet:
    source: str
    # Of a table, what `columns.encode` takes. Of LIBSVM text, the selected features.
    values: Matrix
    # With every category of the file, and as yet nothing to fill gaps with.
    columns: TableColumns | IndexedColumns
    target: Target
    target_name: str | None
    set_aside: list[Treatment]
    # What was assumed about the file, for the user to check.
    notes: list[str]


def training_set(data: Data, choices: Choices) -> TrainingSet:
    if isinstance(data, Table):
        return _from_table(data, choices)
    if choices.target is not None or choices.ignore or choices.keep or choices.categorical:
        raise InputError(
            f"{data.source} is LIBSVM text, whose label is the first field. "
            "--target, --ignore, --keep and --categorical apply only to tables."
        )
    target, notes = _target(label_table(data), 0, choices.task)
    if not data.X.nnz:
        raise InputError(f"{data.source} has no feature that is not zero.")
    columns = IndexedColumns(used_columns(data.X))
    X = libsvm_matrix(data, columns)
    X = X if target.present.all() else X[target.present]
    if abs(X.max(axis=0) - X.min(axis=0)).max() == 0:
        raise InputError("Every row has the same values, so there is nothing to learn from.")
    return TrainingSet(data.source, X, columns, target, None, [], notes)


def libsvm_matrix(rows: "LibsvmRows", columns: IndexedColumns) -> Matrix:
    rows.check_magnitudes()
    return compact(columns.select(rows.X))


def _target(table: Table, column: int | None, task: Task | None) -> tuple[Target, list[str]]:
    if task == "one-class" or column is None:
        return Target("one-class", np.ones(len(table.lines), bool)), []
    target = read_target(table, column, task)
    notes = list(target.notes)
    if len(absent := np.flatnonzero(~target.present)):
        lines = table.at_lines([table.lines[row] for row in absent.tolist()])
        notes.append(f"Left out {counted(len(absent), 'row')} with no target: {lines}.")
    return target, notes


def _from_table(table: Table, choices: Choices) -> TrainingSet:
    notes = [] if table.has_header else ["No header was found, so the columns go by number."]
    label = None if choices.target is None else table.column(choices.target)
    ignored, kept, named_categories = (
        set(map(table.column, names))
        for names in (choices.ignore, choices.keep, choices.categorical)
    )
    if label is None and choices.task != "one-class":
        label = len(table.names) - 1
        notes.append(
            f"The target is the last column, {quoted(table.names[label])}. --target names another."
        )
    if label in ignored | kept:
        raise InputError(
            f"{quoted(table.names[label])} is the target, so it is not for --ignore or --keep."
        )
    places = [c for c in range(len(table.names)) if c != label and c not in ignored]
    if not places:
        hint = f" {table.contents()}" * (len(table.names) == 1)
        raise InputError(f"{table.source} has no column to learn from, besides the target.{hint}")
    task = choices.task or ("classification" if label in named_categories else None)
    target, target_notes = _target(table, label, task)

    reasons = dict.fromkeys(sorted(ignored), "left out by --ignore")
    if label is not None and task == "one-class":
        reasons[label] = "left out, as a one-class model has no target"
    found = {
        c: categories(table, c) if c in named_categories else read_column(table, c, _ADVICE)
        for c in places
    }
    step, drowning = 1 + _SCREENED_CELLS // len(table.lines), dict[int, int]()
    for some in (places[first : first + step] for first in range(0, len(places), step)):
        screen = _screen(table, found, some, target)
        for k, reason in sorted(screen.reasons([table.names[c] for c in some]).items()):
            if some[k] not in kept or reason == screening.CONSTANT:
                reasons[some[k]] = reason
        drowning |= {some[k]: row for k, row in screen.drowning_cells()}
    _keep_something(table, found, reasons)
    used = {c: values for c, values in found.items() if c not in reasons}
    notes += target_notes + _merges(table, used)
    notes += _outliers(table, {c: row for c, row in drowning.items() if c in used}, target)
    notes += _giveaways(table, {c: used[c] for c in used if c not in kept}, target)

    actions: dict[str, list[str]] = {}
    for c, reason in reasons.items():
        actions.setdefault(reason, []).append(table.names[c])
    return TrainingSet(
        source=table.source,
        values=_stacked(list(used.values()), target).T,
        columns=replace(_columns(table, used, label), target_unit=target.unit),
        target=target,
        target_name=None if label is None or task == "one-class" else table.names[label],
        set_aside=[Treatment(action, names, True) for action, names in actions.items()],
        notes=notes,
    )


def _stacked(found: list[Values], target: Target) -> Array:
    """(n_columns, n_rows), of the rows that have a target."""
    floats = np.array([values.floats for values in found])
    return floats if target.present.all() else floats[:, target.present]


def _screen(
    table: Table, found: dict[int, Values], places: list[int], target: Target
) -> screening.Screen:
    """On the way, any tick box among these columns is read again as categories."""
    own = [found[c] for c in places]
    screen = screening.Screen(own, _stacked(own, target), target)
    boxes = [places[k] for k in np.flatnonzero(screen.tick_boxes() & ~screen.is_category)]
    found.update({c: categories(table, c) for c in boxes})
    return _screen(table, found, places, target) if boxes else screen


def _keep_something(table: Table, found: dict[int, Values], reasons: dict[int, str]) -> None:
    """A file's only column that varies is meant to be learnt from, whatever it looks like."""
    if found.keys() - reasons.keys():
        return
    varying = [c for c in found if reasons[c] != screening.CONSTANT]
    if not varying:
        raise InputError("Every row has the same values, so there is nothing to learn from.")
    if len(varying) > 1 or reasons[varying[0]] == screening.TOO_MANY:
        why = "; ".join(f"{quoted(table.names[c])} is {reasons[c]}" for c in varying[:5])
        raise InputError(f"{table.source} has no column to learn from: {why}. See --keep.")
    del reasons[varying[0]]


def _merges(table: Table, used: dict[int, Values]) -> list[str]:
    return [
        f"In {quoted(table.names[c])}, {quoted(other)} is read as {quoted(spelling)}"
        + f", and {counted(len(values.merged) - 1, 'more spelling')} likewise"
        * (len(values.merged) > 1)
        + "."
        for c, values in used.items()
        for other, spelling in list(values.merged.items())[:1]
    ][:5]


def _outliers(table: Table, drowning: dict[int, int], target: Target) -> list[str]:
    rows = np.flatnonzero(target.present)[list(drowning.values())[:5]].tolist()
    return [
        f"Warning: {table.place(row, c)}: {quoted(table.columns[c][row])} is so far from "
        "the rest that it drowns them. If it means a gap, name it with --missing."
        for c, row in zip(drowning, rows, strict=False)
    ]


def _giveaways(table: Table, used: dict[int, Values], target: Target) -> list[str]:
    return [
        f"Warning: {quoted(table.names[c])} alone gives the class of every row. If it is not "
        "known before the target is, leave it out with --ignore."
        for c, values in used.items()
        if screening.gives_away(values, target)
    ][:5]


def _columns(table: Table, used: dict[int, Values], label: int | None) -> TableColumns:
    for c, values in used.items():
        # Prediction finds columns by name, so each name must lead to one column.
        table.find(table.names[c])
        if len(values.categories) > MAX_CATEGORIES:
            raise InputError(
                f"{quoted(table.names[c])} in {table.source} has {len(values.categories):,} "
                f"categories. The limit is {MAX_CATEGORIES:,}."
            )
    order = table.settled.dates
    return TableColumns(
        names=table.names,
        has_header=table.has_header,
        used=[
            Column(table.names[c], c, v.kind, 0.0, v.categories, v.unit) for c, v in used.items()
        ],
        target=label,
        missing=list(table.reading.missing),
        day_first=None if order is None else order == "dmy",
        decimal_comma="comma" in table.settled.marks.values(),
    )
