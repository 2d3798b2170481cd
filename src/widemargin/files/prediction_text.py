"""Predictions as CSV or as JSON, a run of rows at a time."""

import json
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.errors import InputError, quoted
from widemargin.files.numerals import is_number
from widemargin.files.predictions import Predictor
from widemargin.files.rows.new_rows import NewRows
from widemargin.files.tables.table import Table

# A spreadsheet runs a cell that starts with one of these.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# Some spreadsheets also cut a line at a bare semicolon or tab, which could expose a formula.
_NEEDS_QUOTES = frozenset(',"\n\r;\t')
# Rows are predicted in runs that give at most this many numbers for their classes.
_OUTPUT_ENTRIES = 2**21
# Where this many gaps between rows are all cells of several lines, the rest are taken to be too.
_GAPS_LOOKED_AT = 100


class PredictionCsv:
    """`shown` makes a user's text safe for where it is going."""

    ending = ""

    def __init__(
        self,
        predictor: Predictor,
        probabilities: bool = False,
        decision_values: bool = False,
        copied: Sequence[str] = (),
        shown: Callable[[str], str] = str,
    ) -> None:
        outputs, labels = predictor.outputs, predictor.labels or []
        if probabilities and not outputs.is_calibrated:
            raise InputError(
                "This model has no probabilities. Fit a kernel classifier with --probability."
            )
        if decision_values and outputs.regresses:
            raise InputError("A regression's decision value is its prediction.")
        self.outputs, self.copied, self.shown = outputs, copied, shown
        self.probabilities, self.decision_values = probabilities, decision_values
        self.cells = np.array(list(map(self._cell, labels)), object)
        self.names = ["prediction", *[f"probability_{label}" for label in labels] * probabilities]
        if decision_values:
            by_class = [f"decision_{label}" for label in labels]
            self.names += by_class if len(labels) > 2 else ["decision_value"]
        self.has_begun, self.notes = False, list[str]()

    def text(self, rows: NewRows, predictions: Array) -> Iterator[str]:
        """The lines for these rows, under the header if they are the first."""
        table = rows.table
        copied = [table.column(name) for name in self.copied]
        names = [*(table.names[c] for c in copied), *self.names]
        if not self.notes and (line := _first_skipped_line(table, not self.has_begun)):
            self.notes.append(
                f"Empty rows, such as {table.line_word} {line}, get no prediction. "
                "--copy repeats a column to match the others by."
            )
        own = [list(map(self._cell, table.columns[c])) for c in copied]
        step = _OUTPUT_ENTRIES // len(self.names)
        for first in range(0, len(predictions), step):
            run = slice(first, first + step)
            columns = [cells[run] for cells in own] + self._columns(rows, predictions, run)
            yield self._lines(names, columns)
            self.has_begun = True

    def _cell(self, text: str) -> str:
        return csv_cell(self.shown(text))

    def _figures(self, values: Array) -> list[str]:
        return list(map(repr, values.tolist()))

    def _lines(self, names: list[str], columns: list[list[str]]) -> str:
        header = [] if self.has_begun else [",".join(map(self._cell, names))]
        lines = columns[0] if len(columns) == 1 else map(",".join, zip(*columns, strict=True))
        return "\n".join([*header, *lines, ""])

    def _columns(self, rows: NewRows, predictions: Array, run: slice) -> list[list[str]]:
        if self.outputs.regresses:
            return [self._figures(predictions[run])]
        numbers: list[Array] = []
        if self.probabilities:
            numbers.extend(self.outputs.probabilities(rows.X[run]).T)
        if self.decision_values:
            strengths = self.outputs.strengths(rows.X[run]).T
            numbers.extend(strengths if len(strengths) > 2 else strengths[1:])
        return [self.cells[predictions[run]].tolist(), *map(self._figures, numbers)]


class PredictionJson(PredictionCsv):
    """A list with an object for each row, whose keys are the CSV's columns."""

    ending = "\n]\n"

    def _cell(self, text: str) -> str:
        return json.dumps(text)

    def _figures(self, values: Array) -> list[str]:
        return [repr(value) if math.isfinite(value) else "null" for value in values.tolist()]

    def _lines(self, names: list[str], columns: list[list[str]]) -> str:
        for name in sorted(set(names[: len(self.copied)]) & set(self.names)):
            raise InputError(f"JSON cannot hold two columns called {quoted(name)}. See --copy.")
        keys = [f"{json.dumps(name)}: " for name in names]
        rows = (", ".join(map(str.__add__, keys, row)) for row in zip(*columns, strict=True))
        return (",\n" if self.has_begun else "[\n") + ",\n".join(f"{{{row}}}" for row in rows)


def _first_skipped_line(table: Table, is_first: bool) -> int | None:
    lines = table.lines
    if is_first and table.above:
        # The first row of data belongs straight under the header, or under any row of units.
        line, row = max(table.above.items())
        if {*row} <= {"", *"-–—"}:
            # It was taken for a rule, but may be a row of gaps.
            return line
        line += 1 + "".join(row).count("\n") * bool(table.separator)
        if table.has_header and line < lines[0]:
            return line
    if lines[-1] - lines[0] == len(lines) - 1:
        return None
    steps = np.diff(lines)
    for row in np.flatnonzero(steps > 1)[:_GAPS_LOOKED_AT].tolist():
        # A quoted cell may take several lines.
        taken = 1 + sum(cells[row].count("\n") for cells in table.columns) * bool(table.separator)
        if steps[row] > taken:
            return lines[row] + taken
    return None


def csv_cell(text: str) -> str:
    """Text that a spreadsheet would run gets an apostrophe in front."""
    if text.lstrip(" ").startswith(_FORMULA_STARTS) and not (text in ("+", "-") or is_number(text)):
        text = f"'{text}"
    return text if _NEEDS_QUOTES.isdisjoint(text) else '"{}"'.format(text.replace('"', '""'))
