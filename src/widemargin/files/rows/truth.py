"""The targets that new rows come with, to score predictions against."""

import numpy as np

from widemargin.core.arrays import Array
from widemargin.files.rows.columns import GAP_ADVICE, numbers
from widemargin.files.rows.new_rows import NewRows
from widemargin.files.rows.targets import label_gaps
from widemargin.files.rows.words import Vocabulary

# Enough unknown labels to name in a note.
_MOST_UNKNOWN = 10


class TruthReader:
    """`labels` are a classifier's, or None for a regression."""

    def __init__(self, labels: list[str] | None) -> None:
        self.labels, self._vocabulary = labels, Vocabulary(labels or [])
        self.unknown: list[str] = []

    def read(self, rows: NewRows) -> Array:
        """Each row's value or class, or NaN. Labels that the model lacks are one class more."""
        if rows.target is None:
            return np.full(rows.X.shape[0], np.nan)
        if self.labels is None:
            return numbers(rows.table, rows.target, GAP_ADVICE, rows.target_unit)
        texts, codes = rows.table.columns[rows.target].distinct()
        places = np.array(list(map(self._vocabulary.find, texts)), float)
        # A gap is spelt as a label only if the model has that very label.
        places[label_gaps(rows.table, texts) & ~np.isin(texts, self.labels)] = np.nan
        unknown = [texts[t] for t in np.flatnonzero(places < 0)[:_MOST_UNKNOWN].tolist()]
        self.unknown = list(dict.fromkeys(self.unknown + unknown))[:_MOST_UNKNOWN]
        return np.where(places < 0, len(self.labels), places)[codes]
