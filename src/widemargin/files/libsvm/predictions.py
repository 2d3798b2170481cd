"""A LIBSVM model's predictions for a block of rows, and the lines that `svm-predict` writes."""

from dataclasses import replace

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.errors import InputError
from widemargin.core.kernel import Kernel
from widemargin.files.libsvm.conversion import from_libsvm
from widemargin.files.libsvm.models import LibsvmModel
from widemargin.files.libsvm.rows import LibsvmRows
from widemargin.files.libsvm.writing import spelt, to_six_digits
from widemargin.model.any_width import indexed_rows
from widemargin.model.predict import decision_values, predict, probabilities
from widemargin.model.probability import inlier_probabilities
from widemargin.model.sparse_columns import used_columns

# With many classes, a w for each pair can take far more room than the model: 32 MB is allowed.
_MOST_WEIGHTS = 2**22


class LibsvmPredictor:
    def __init__(self, stored: LibsvmModel, source: str, with_probabilities: bool) -> None:
        self.stored = stored
        # A regression's probability model is only a scale, with nothing for each row.
        has_columns = stored.labels is not None or stored.marks is not None
        self.with_probabilities = with_probabilities and has_columns
        self.model = from_libsvm(_cheapest(stored), source) if len(stored.rho) else None

    def header(self) -> bytes:
        if not self.with_probabilities:
            return b""
        if self.stored.labels is None:
            return b"label normal outlier\n"
        return f"labels {' '.join(map(str, self.stored.labels))}\n".encode()

    def __call__(self, rows: LibsvmRows) -> tuple[Array, bytes]:
        rows.check_magnitudes()
        try:
            with np.errstate(all="ignore"):
                predictions, shares = self._predict(rows)
        except InputError as error:
            raise InputError(f"{rows.place(0)}: {error}") from error
        columns = [spelt(predictions, "{:.17g}".format)]
        if self.with_probabilities:
            columns += [np.strings.add(b" ", to_six_digits(column)) for column in shares.T]
        cells = np.rec.fromarrays([*columns, np.full(len(predictions), b"\n")])
        return predictions, cells.tobytes().translate(None, b"\0")

    def _predict(self, rows: LibsvmRows) -> tuple[Array, Array]:
        model, labels, marks = self.model, self.stored.labels, self.stored.marks
        certain = np.ones((len(rows.labels), 1))
        if model is None:
            return np.full(len(certain), labels), certain
        X = indexed_rows(model, rows.X)
        if not self.with_probabilities:
            return predict(model, X, break_ties=False), certain
        if marks is not None:
            values = decision_values(model, X)[:, 0]
            inlier = inlier_probabilities(values, marks)
            return np.where(values > 0, 1, -1), np.column_stack([inlier, 1 - inlier])
        assert labels is not None
        shares = probabilities(model, X)[:, labels.argsort().argsort()]
        return labels[shares.argmax(axis=1)], shares


def _cheapest(stored: LibsvmModel) -> LibsvmModel:
    """As a polynomial of degree 1, a linear kernel is applied to the vectors, and needs no w."""
    if stored.kernel.name != "linear":
        return stored
    n_weights = len(stored.rho) * len(used_columns(stored.vectors))
    is_large = n_weights > max(_MOST_WEIGHTS, stored.vectors.nnz)
    return replace(stored, kernel=Kernel("poly", degree=1)) if is_large else stored
