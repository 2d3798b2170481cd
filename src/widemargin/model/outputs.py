"""What any fitted model, kernel or linear, says about rows. Classes are numbered from 0."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.model.kernel_model import KernelModel
from widemargin.model.linear_model import LinearModel, linear_predictions, linear_values
from widemargin.model.pairs import class_scores, pairs_of_class, positive, sides_of_class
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
        return self._map(X, self._strengths)

    def strengths_and_margins(self, X: Matrix, classes: Array) -> tuple[Array, Array]:
        """`strengths`, and each row's least signed margin as a member of its class."""
        done = 0

        def finish(values: Array) -> Array:
            # The runs of rows come in order.
            nonlocal done
            own, done = classes[done : done + len(values)], done + len(values)
            return np.column_stack([self._strengths(values), self._margins(values, own)])

        both = self._map(X, finish)
        return both[:, :-1], both[:, -1]

    def predictions_given(self, X: Matrix, strengths: Array) -> Array:
        """`predictions`, which for most models follow from the strengths with no more work."""
        has_own_rules = getattr(self.model, "precedence", None) is not None or not self.break_ties
        if has_own_rules or self.is_calibrated:
            return self.predictions(X)
        if self.n_classes == 2 and isinstance(self.model, KernelModel):
            return positive(strengths[:, 1]).astype(np.intp)
        return strengths.argmax(axis=1)

    def _map(self, X: Matrix, finish: Callable[[Array], Array]) -> Array:
        if isinstance(self.model, LinearModel):
            return finish(linear_values(X, self.model.weights, self.model.intercept))
        return map_values(self.model, X, self.n_jobs, finish)

    def _strengths(self, values: Array) -> Array:
        if self.n_classes == 2:
            return np.hstack([-values, values])
        is_paired = isinstance(self.model, KernelModel)
        return class_scores(values, self.n_classes) if is_paired else values

    def _margins(self, values: Array, classes: Array) -> Array:
        k = self.n_classes
        if k == 2:
            return values[:, 0] * (2 * classes - 1)
        if isinstance(self.model, KernelModel):
            own = np.take_along_axis(values, pairs_of_class(k)[classes], 1)
            return (own * sides_of_class(k)[classes]).min(axis=1)
        is_own = classes[:, None] == np.arange(k)
        own, rival = values[is_own], np.where(is_own, -np.inf, values).max(axis=1)
        is_joint = self.model.formulation.loss == "crammer_singer"
        return own - rival if is_joint else np.minimum(own, -rival)
