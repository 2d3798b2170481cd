"""A running score of predictions, for rows that happen to come with their targets."""

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.errors import InputError
from widemargin.files.predictions import Predictor
from widemargin.files.rows.new_rows import NewRows
from widemargin.files.rows.truth import TruthReader
from widemargin.files.text import counted, listed
from widemargin.present.fits.summary import counted_share, percent


class RunningScore:
    def __init__(self, predictor: Predictor) -> None:
        self.outputs, self.truth = predictor.outputs, TruthReader(predictor.labels)
        self.rows = self.known = self.hits = 0
        self.squared_error, self.trouble = 0.0, ""

    def add(self, rows: NewRows, predictions: Array) -> None:
        if self.outputs.is_one_class:
            self.rows += len(predictions)
            self.hits += int(np.count_nonzero(predictions == 0))
            return
        try:
            truth = self.truth.read(rows)
        except InputError as error:
            # The predictions do not depend on that column.
            self.trouble = self.trouble or f"No score is given. {error}"
            return
        self.rows += int(np.count_nonzero(~np.isnan(truth)))
        if self.outputs.regresses:
            self.squared_error += float(np.nansum(np.square(truth - predictions)))
        else:
            self.hits += int(np.count_nonzero(truth == predictions))
            self.known += int(np.count_nonzero(truth < self.outputs.n_classes))

    def notes(self) -> list[str]:
        if self.trouble or not self.rows:
            return [self.trouble] * bool(self.trouble)
        if self.outputs.is_one_class:
            return [f"Outliers, marked -1: {counted_share(self.hits, self.rows)}"]
        if self.outputs.regresses:
            rmse = (self.squared_error / self.rows) ** 0.5
            return [f"RMSE: {rmse:.5g} ({counted(self.rows, 'row')} with a target)"]
        if not self.known:
            unknown = listed(self.truth.unknown)
            return [f"No accuracy is given, as the model has none of these labels: {unknown}."]
        share = percent(self.hits / self.rows)
        return [f"Accuracy: {share} ({self.hits:,} of {counted(self.rows, 'labelled row')})"]
