"""Asking the saved model about rows, within a budget that is small beside the cost of its fit."""

from functools import cached_property

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.model.kernel_model import KernelModel
from widemargin.model.linear_model import linear_values
from widemargin.model.pairs import class_scores, pairs_of_class, sides_of_class
from widemargin.model.plain import dense
from widemargin.model.predict import decision_values
from widemargin.model.preparation import TableColumns
from widemargin.model.probability import class_probabilities
from widemargin.present.fits.record import FitRecord

# The multiplications that one part of the page may spend: about a tenth of a second.
_WORK = 1e9
# A kernel fit costs at least as much as predicting every row, so it can spare this share more.
_SHARE_OF_FIT = 0.03
# In multiplications: one kernel function, and one entry of an array that NumPy passes over.
_KERNEL_COST, _ENTRY_COST = 20, 50


class Probe:
    """A one-class model has the two classes outlier and inlier. A regression has none."""

    def __init__(self, record: FitRecord) -> None:
        self.record, self.model = record, record.saved.model
        self.in_pairs = isinstance(self.model, KernelModel)
        self.random = np.random.default_rng(0)
        self.labels = ["outlier", "inlier"] if record.task == "one-class" else []
        if self.model.classes is not None:
            self.labels = record.preparation.labels or [*map(str, self.model.classes.tolist())]
        columns, d = record.preparation.columns, record.X.shape[1]
        self.table = columns if isinstance(columns, TableColumns) else None
        # The file's column u gives the model's columns from bounds[u] up to bounds[u + 1].
        self.bounds = self.table.bounds if self.table else np.arange(d + 1)

    def name(self, column: int) -> str:
        if self.table:
            return self.table.used[column].name
        features = getattr(self.record.preparation.columns, "features", None)
        return f"column {column + 1}" if features is None else f"feature {features[column]}"

    @cached_property
    def affordable_rows(self) -> int:
        model, X = self.model, self.record.X
        cost = _ENTRY_COST * (X.size / X.shape[0] + 4 * len(model.intercept))
        if not isinstance(model, KernelModel) or model.weights is not None:
            return int(_WORK / (cost + X.size / X.shape[0] * len(model.intercept)))
        cost += model.vectors.size + model.coef.size + _KERNEL_COST * len(model.support)
        return int(max(_WORK / cost, _SHARE_OF_FIT * X.shape[0]))

    def draw(self, count: int) -> Matrix:
        """Training rows at random, with replacement."""
        return self.rows(self.random.integers(self.record.X.shape[0], size=count))

    def some_rows(self, fewest: int) -> Array:
        """The places of as many training rows as can be afforded."""
        return self.random.permutation(self.record.X.shape[0])[: max(self.affordable_rows, fewest)]

    def rows(self, places: Array) -> Matrix:
        return self.record.X[places].astype(np.float64)

    def values(self, X: Matrix) -> Array:
        """(n_rows, n_functions)."""
        if isinstance(self.model, KernelModel):
            return decision_values(self.model, X, self.record.saved.parameters.get("n_jobs"))
        return linear_values(X, self._weights, self.model.intercept)

    @cached_property
    def _weights(self) -> Matrix:
        """In the order that a sparse product would otherwise copy them into at every call."""
        weights: Matrix = self.model.weights
        return np.asfortranarray(weights) if isinstance(weights, np.ndarray) else weights.tocsc()

    def functions_of(self, classes: Array) -> tuple[Array, Array]:
        """For each row, its class's functions, and the sign that makes each favour that class."""
        k = len(self.labels)
        if k <= 2:
            return np.zeros((len(classes), 1), int), np.where(classes, 1.0, -1.0)[:, None]
        if self.in_pairs:
            return pairs_of_class(k)[classes], sides_of_class(k)[classes]
        return classes[:, None], np.ones((len(classes), 1))

    def strengths(self, values: Array) -> Array:
        """(n_rows, n_classes), continuous in the values, and greatest for an outright winner."""
        k = len(self.labels)
        if isinstance(self.model, KernelModel) and self.model.calibration is not None:
            return class_probabilities(values, self.model.calibration, k)
        functions, signs = self.functions_of(np.arange(k))
        return (values[:, functions] * signs).min(axis=2)

    def winners(self, values: Array) -> Array:
        """Each row's predicted class. All of a regression's rows count as one class."""
        k = len(self.labels)
        if not k:
            return np.ones(len(values), int)
        if k > 2 and isinstance(self.model, KernelModel) and self.model.calibration is None:
            return class_scores(values, k).argmax(axis=1)
        return self.strengths(values).argmax(axis=1)

    def unscaled(self, X: Matrix, column: int) -> Array:
        """One of the file's columns as it was before scaling: (n_rows, its model columns)."""
        span, scaling = slice(*self.bounds[column : column + 2]), self.record.preparation.scaling
        factor = scaling.factor[span]
        return dense(X[:, span]) / np.where(factor == 0, 1, factor) + scaling.offset[span]
