"""All that a finished `widemargin fit` found, as plain data for the summary and the report."""

from dataclasses import dataclass, field
from typing import Any

from widemargin.core.arrays import Array, Matrix
from widemargin.files.model_file import SavedModel
from widemargin.files.rows.targets import Task
from widemargin.model.preparation import Preparation, Treatment
from widemargin.model.scores import Scores


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Predictions by models that, like their preparation and any search, never saw the row."""

    # Places in the record's `X` and `y`, in order: every row, or one fold of large data.
    rows: Array
    folds: int
    # Places in the model's classes; values in the target's units; or +1 (inlier) and −1.
    predictions: Array
    # A classifier's y·f for the row's true class, at its least over that class's functions, or
    # NaN if its fold's model lacked that class. For one-class, f. None for a regression.
    margins: Array | None
    # None for one-class. The baseline always guesses the commonest class, or the training mean.
    scores: Scores | None
    baseline: Scores | None


@dataclass(frozen=True, eq=False)
class Search:
    """The cells that the search on all rows scored. `gammas` is None for a linear model."""

    Cs: Array
    gammas: Array | None
    scores: Array
    best: int
    score_name: str


@dataclass(frozen=True, eq=False)
class FitRecord:
    # The data file's name, and the target's. LIBSVM text and one-class fits have no target name.
    source: str
    target: str | None
    task: Task
    # Fitted on all rows. It takes the rows of `X`, and a regression gives the target's own units.
    saved: SavedModel
    # The prepared rows, dense or CSR, and their places in the model's classes or their values.
    X: Matrix
    y: Array | None
    treatments: list[Treatment]
    # None where there are too few rows to spare any.
    held_out: HeldOut | None
    search: Search | None
    # What was assumed about the file, and any warnings.
    notes: list[str]
    # What the target was divided by for the fit, whose C and ε the model holds multiplied by this.
    target_unit: float = 1.0
    # The estimator's arguments before that, as `fit`'s options give them.
    parameters: dict[str, Any] = field(default_factory=dict)

    @property
    def preparation(self) -> Preparation:
        assert self.saved.preparation is not None
        return self.saved.preparation
