"""What any fitted model, kernel or linear, says about rows. Classes are numbered from 0."""

from dataclasses import replace

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.model.kernel_model import KernelModel
from widemargin.model.linear_model import LinearModel, linear_predictions, linear_values
from widemargin.model.pairs import class_scores, pairs_of_class, sides_of_class
from widemargin.model.predict import map_values, predict, probabilities


class Outputs:
    """A one-class model has two classes here: 0 for an outlier, and 1 for an inlier."""

    def __init__(
        self, model: KernelModel | LinearModel, break_ties: bool = True, n_jobs: int | None = None
    ) -> None:
        self.regresses = model.formulation.regresses
        self.is_one_class = model.classes is None and not self.regresses
        self.n_classes = 2 if model.classes is None else len(model.classes)
        numbered = None if model.classes is None else np.arange(self.n_classes)
        self.model = replace(model, classes=numbered)
        self.break_ties, self.n_jobs = break_ties, n_jobs

    @property
    def is_calibrated(self) -> bool:
        return (
            getattr(self.model, "calibration", None) is not None and self.model.classes is not None
        )

    def predictions(self, X: Matrix) -> Array:
        """Each row's class, or its regression value."""
        model = self.model
        if isinstance(model, LinearModel):
            return linear_predictions(
                linear_values(X, model.weights, model.intercept), model.classes
            )
        found = predict(model, X, self.break_ties, self.n_jobs)
        return (found > 0).astype(np.intp) if self.is_one_class else found

    def probabilities(self, X: Matrix) -> Array:
        assert isinstance(self.model, KernelModel)
        return probabilities(self.model, X, self.n_jobs)

    def strengths(self, X: Matrix) -> Array:
        """(n_rows, n_classes), as `decision_function` gives them, or −f and f for two classes."""
        return self.strengths_and_margins(X)[:, : self.n_classes]

    def strengths_and_margins(self, X: Matrix) -> Array:
        """`strengths`, and then the row's least signed margin if it were of each class in turn."""
        model = self.model
        if isinstance(model, LinearModel):
            return self._judge(linear_values(X, model.weights, model.intercept))
        return map_values(model, X, self.n_jobs, self._judge)

    def _judge(self, values: Array) -> Array:
        k = self.n_classes
        if k == 2:
            return np.hstack([-values, values] * 2)
        if isinstance(self.model, KernelModel):
            margins = (values[:, pairs_of_class(k)] * sides_of_class(k)).min(axis=2)
            return np.hstack([class_scores(values, k), margins])
        runner_up, best = np.split(np.partition(values, k - 2, axis=1)[:, -2:], 2, axis=1)
        rival = np.where(values == best, runner_up, best)
        joint = self.model.formulation.loss == "crammer_singer"
        return np.hstack([values, values - rival if joint else np.minimum(values, -rival)])
