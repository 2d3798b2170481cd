"""What new rows hold that training did not prepare a model for. Its memory does not grow."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import quoted
from widemargin.files.dates import date_text
from widemargin.files.text import counted, listed
from widemargin.model.preparation import Preparation, TableColumns

# A value is far once it passes the training range by this share of that range, and by one unit of
# the scaled column, over which the default kernel starts to fade.
FAR_SHARE = 0.5
# The columns, and the values in each, that a note names.
MOST_NAMED = 5


class Surprises:
    def __init__(self, preparation: Preparation | None) -> None:
        self.preparation = preparation
        self.gaps: Counter[str] = Counter()
        self.unseen_rows: Counter[str] = Counter()
        self.unseen: dict[str, list[str]] = {}
        self.unseen_features: list[int] = []
        # For each model column, its far rows and the value in the first of them.
        self.far_rows: Counter[int] = Counter()
        self.far_value: dict[int, float] = {}

    def add_categories(self, name: str, texts: Iterable[str], n_rows: int) -> None:
        self.unseen_rows[name] += n_rows
        self.unseen[name] = list(dict.fromkeys([*self.unseen.get(name, []), *texts]))
        del self.unseen[name][MOST_NAMED + 1 :]

    def add_features(self, indices: Array) -> None:
        self.unseen_features = sorted({*self.unseen_features, *indices[: MOST_NAMED + 1].tolist()})
        del self.unseen_features[MOST_NAMED + 1 :]

    def look_at(self, X: Matrix) -> None:
        """X holds the model's columns before scaling."""
        if self.preparation is None or self.preparation.ranges is None:
            return
        low, high = self.preparation.ranges
        with np.errstate(divide="ignore", over="ignore"):
            slack = np.maximum(
                FAR_SHARE * (high - low), 1 / np.abs(self.preparation.scaling.factor)
            )
        low, high = low - slack, high + slack
        if isinstance(X, np.ndarray):
            far = (low > X) | (high < X)
            columns, values = np.nonzero(far)[1], X[far]
        else:
            far = (X.data < low[X.indices]) | (X.data > high[X.indices])
            columns, values = X.indices[far], X.data[far]
        found = np.unique(columns, return_index=True, return_counts=True)
        for column, first, count in zip(*(part.tolist() for part in found), strict=True):
            self.far_rows[column] += count
            self.far_value.setdefault(column, float(values[first]))

    def notes(self) -> list[str]:
        if not self.gaps:
            return []
        names = list(self.gaps)
        return [
            f"Filled {counted(self.gaps.total(), 'gap')} with the training median, "
            f"in {listed(names, MOST_NAMED)}."
        ]

    def warnings(self) -> Iterator[str]:
        for name, n_rows in self.unseen_rows.most_common(MOST_NAMED):
            yield (
                f"{quoted(name)} has categories that training never saw, in "
                f"{counted(n_rows, 'row')}: {_some(self.unseen[name])}. "
                "They count as none of the known ones."
            )
        if more := list(self.unseen_rows.most_common())[MOST_NAMED:]:
            yield f"So have {listed([name for name, _ in more])}."
        if self.unseen_features:
            yield f"Features that training never saw are left out: {_some(self.unseen_features)}."
        yield from self._far_warnings()

    def _far_warnings(self) -> Iterator[str]:
        if not self.far_rows:
            return
        assert self.preparation is not None
        columns, ranges = self.preparation.columns, self.preparation.ranges
        assert ranges is not None
        names = (
            columns.feature_names if columns else [f"column {c + 1}" for c in range(len(ranges[0]))]
        )
        used = columns.used if isinstance(columns, TableColumns) else []
        dates = {column.name for column in used if column.kind == "date"}
        for column, n_rows in self.far_rows.most_common(MOST_NAMED):
            show = date_text if names[column] in dates else "{:.10g}".format
            low, high = map(show, ranges[:, column].tolist())
            yield (
                f"{quoted(names[column])} is far outside its training range of {low} to {high} in "
                f"{counted(n_rows, 'row')}, such as {show(self.far_value[column])}. "
                "Predictions there are unreliable."
            )
        if more := self.far_rows.most_common()[MOST_NAMED:]:
            yield f"Far outside their ranges too: {listed([names[column] for column, _ in more])}."


def _some(items: list[str] | list[int]) -> str:
    return listed(items[:MOST_NAMED]) + " and more" * (len(items) > MOST_NAMED)
