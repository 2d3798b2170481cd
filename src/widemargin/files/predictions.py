"""A saved model's predictions for a file, a run of rows at a time, and their CSV."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from widemargin.core.errors import InputError
from widemargin.files.data import read_parts
from widemargin.files.model_file import SavedModel, is_model, read_model
from widemargin.files.numerals import is_number
from widemargin.files.reading import Reading
from widemargin.files.rows.new_rows import NewRows, RowReader
from widemargin.files.tables.table import Table
from widemargin.model.outputs import Outputs
from widemargin.model.preparation import IndexedColumns

# A spreadsheet runs a cell that starts with one of these.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# Some spreadsheets also cut a line at a bare semicolon or tab, which could expose a formula.
_NEEDS_QUOTES = frozenset(',"\n\r;\t')
# Rows are predicted in runs that give at most this many numbers for their classes.
_OUTPUT_ENTRIES = 2**21
# Where this many gaps between rows are all cells of several lines, the rest are taken to be too.
_GAPS_LOOKED_AT = 100


def model_for(model: Path, data: Path) -> SavedModel:
    if is_model(data) and model.is_file() and not is_model(model):
        raise InputError(f"the model comes first, and then the data: {data} {model}")
    return read_model(model)


class Predictor:
    def __init__(self, saved: SavedModel, n_jobs: int | None = None) -> None:
        self.reader = RowReader.of(saved)
        break_ties = bool(saved.parameters.get("break_ties", True))
        self.outputs = Outputs(saved.model, break_ties, n_jobs)
        # As the training file spelt them. None for a regression.
        self.labels = saved.preparation.labels if saved.preparation else None
        if self.outputs.is_one_class:
            self.labels = ["-1", "1"]
        elif self.labels is None and saved.model.classes is not None:
            self.labels = list(map(str, saved.model.classes.tolist()))

    def rows(self, path: Path, reading: Reading, target: str | None = None) -> Iterator[NewRows]:
        is_indexed = isinstance(self.reader.columns, IndexedColumns)
        expect_libsvm = is_indexed or self.reader.libsvm_model is not None
        return (self.reader.read(part, target) for part in read_parts(path, reading, expect_libsvm))


class PredictionCsv:
    """`shown` makes a user's text safe for where the CSV is going."""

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
        self.cells = np.array([csv_cell(shown(label)) for label in labels], object)
        self.names = ["prediction", *[f"probability_{label}" for label in labels] * probabilities]
        if decision_values:
            by_class = [f"decision_{label}" for label in labels]
            self.names += by_class if len(labels) > 2 else ["decision_value"]
        self.has_header, self.notes = False, list[str]()

    def text(self, rows: NewRows, predictions: np.ndarray) -> Iterator[str]:
        """The lines for these rows, under the header if they are the first."""
        table = rows.table
        copied = [table.column(name) for name in self.copied]
        if not self.has_header:
            self.has_header = True
            names = [*(table.names[c] for c in copied), *self.names]
            yield ",".join(csv_cell(self.shown(name)) for name in names) + "\n"
        if not self.notes and (line := _first_skipped_line(table)):
            self.notes.append(
                f"Empty rows, such as {table.line_word} {line}, get no prediction. "
                "--copy repeats a column to match the others by."
            )
        own = [[csv_cell(self.shown(cell)) for cell in table.columns[c]] for c in copied]
        step = _OUTPUT_ENTRIES // len(self.names)
        for first in range(0, len(predictions), step):
            run = slice(first, first + step)
            columns = [cells[run] for cells in own] + self._columns(rows, predictions, run)
            lines = columns[0] if len(columns) == 1 else map(",".join, zip(*columns, strict=True))
            yield "\n".join(lines) + "\n"

    def _columns(self, rows: NewRows, predictions: np.ndarray, run: slice) -> list[list[str]]:
        if self.outputs.regresses:
            return [list(map(repr, predictions[run].tolist()))]
        numbers = []
        if self.probabilities:
            numbers += self.outputs.probabilities(rows.X[run]).T.tolist()
        if self.decision_values:
            strengths = self.outputs.strengths(rows.X[run]).T
            numbers += (strengths if len(strengths) > 2 else strengths[1:]).tolist()
        return [self.cells[predictions[run]].tolist(), *(list(map(repr, n)) for n in numbers)]


def _first_skipped_line(table: Table) -> int | None:
    lines = table.lines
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
