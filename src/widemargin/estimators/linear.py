"""`LinearSVC`, `LinearSVR` and `l1_min_c`."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from widemargin.core.arrays import Array, Matrix
from widemargin.core.certificate import Certificate
from widemargin.core.docstrings import borrowing
from widemargin.core.errors import InputError
from widemargin.core.linear_form import LinearForm
from widemargin.estimators.fitting import Estimator
from widemargin.estimators.inputs import checked_labels, checked_rows, checked_targets
from widemargin.estimators.lazy import by_block, computing
from widemargin.model.linear_model import LinearModel, linear_predictions, linear_values
from widemargin.model.plain import dense
from widemargin.model.verify_linear import verify_linear
from widemargin.training.data import check_finite
from widemargin.training.linear.settings import (
    LinearSettings,
    least_useful_cost,
    linear_form,
)
from widemargin.training.parameters import check_parameters


def _reads_every_entry(X: Matrix, weights: Matrix) -> bool:
    """Whether the first function does. SciPy multiplies by a weight of 0, but a BLAS need not."""
    if not isinstance(weights, np.ndarray):
        return False
    return not isinstance(X, np.ndarray) or bool(weights[0].all())


class LinearEstimator(Estimator):
    """`coef_` and `intercept_` are plain attributes, which may be edited, as in scikit-learn."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _form(self) -> LinearForm:
        raise NotImplementedError

    def _training_rows(self, X: Any) -> Matrix:
        rows = checked_rows(self, X, reset=True)
        self.shape_fit_ = rows.shape
        return rows

    def _rows(self, X: Any, finite: bool = True) -> Matrix:
        if not hasattr(self, "coef_"):
            check_is_fitted(self)
        return checked_rows(self, X, reset=False, finite=finite)

    def _train(self, X: Matrix, y: Any, weight: Array, previous: Any) -> tuple[Any, str | None]:
        # Prediction needs no solver, and so need not wait for Numba to load.
        from widemargin.training.linear.fit import fit_linear_model

        return fit_linear_model(X, y, weight, self._settings(), previous)

    def _settings(self) -> LinearSettings:
        limits = self.max_iter, self.max_time, self.n_jobs, self.device
        class_weight = getattr(self, "class_weight", None)
        return LinearSettings(self._form(), float(self.tol), class_weight, *limits)

    def _verify(self, X: Matrix, y: Any, weight: Array) -> Certificate:
        return verify_linear(self.model_, X, y, weight)

    @property
    def model_(self) -> LinearModel:
        """The fitted model as plain arrays, with any edits to `coef_` and `intercept_`."""
        weights = self._weights()
        return LinearModel(
            **self._proof,
            certificate=self.certificate_,
            weights=weights,
            intercept=np.zeros(weights.shape[0]) + self.intercept_,
            steps=self.n_iter_,
            classes=getattr(self, "classes_", None),
        )

    @model_.setter
    def model_(self, model: LinearModel) -> None:
        names = "formulation", "tol", "dual", "class_weight"
        self._proof = {name: getattr(model, name) for name in names}
        self.certificate_, self.n_iter_ = model.certificate, model.steps
        weights = model.weights
        if isinstance(weights, np.ndarray):
            # In any other order, every product with sparse rows would first copy the weights.
            weights = np.asfortranarray(weights)
        self.coef_: Matrix = weights[0] if model.classes is None else weights
        self.intercept_ = model.intercept if model.formulation.intercept_scaling else 0.0
        if model.classes is not None:
            self.classes_ = model.classes

    def _weights(self) -> Matrix:
        return self.coef_ if self.coef_.ndim == 2 else self.coef_[None]

    def _values(self, X: Any) -> Array:
        if self.device == "cuda":
            return linear_values(self._placed_rows(X), self._weights(), self.intercept_)
        rows, weights = self._rows(X, finite=False), self._weights()
        with np.errstate(invalid="ignore"):
            values = linear_values(rows, weights, self.intercept_)
        # To search X would take as long as the product, so the values stand witness for it.
        if not (_reads_every_entry(rows, weights) and np.isfinite(values[:, 0]).all()):
            check_finite(rows, "X")
        return values

    @by_block
    def predict(self, X: Any) -> Array:
        """Each row's class, or its regression value.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_rows, n_columns)
            The rows, with the columns that `fit` saw.

        Returns
        -------
        array of shape (n_rows,)
        """
        return linear_predictions(self._values(X), getattr(self, "classes_", None))


class LinearSVC(ClassifierMixin, LinearEstimator):
    """Linear support vector classification, as `sklearn.svm.LinearSVC`, with a certificate.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default "l2"
        "l1" sets coefficients to exactly zero, and needs the squared hinge.
    loss : {"squared_hinge", "hinge"}, default "squared_hinge"
        The cost of a row that falls short of the margin: the square of how far, or how far.
    dual : "auto" or bool, default "auto"
        Has no effect. The solver is chosen from the shape of the data.
    tol : float, default 1e-4
        The largest relative duality gap that counts as converged.
    C : float, default 1.0
        The cost of each unit of loss.
    multi_class : {"ovr", "crammer_singer"}, default "ovr"
        One problem for each class against the rest, or one for all. "crammer_singer" ignores
        `penalty` and `loss`, and always penalises the intercept.
    fit_intercept : bool, default True
        False holds the intercept at zero.
    intercept_scaling : float, optional
        By default the intercept is not penalised. A number s penalises b / s like a coefficient,
        as scikit-learn does.
    class_weight : dict or "balanced", optional
        A factor on C for each class. Against the rest, it counts in the class's own problem only.
    verbose : int, default 0
        Show progress on standard error.
    random_state : int, RandomState or None
        Has no effect. The same data always gives the same model.
    max_iter : int, default -1
        A limit on the steps for each class, or -1 for none. A fit ends without one.
    n_jobs : int, optional
        Threads. The default is every core that the process may use.
    device : {"cpu", "cuda"}, default "cpu"
        "cuda" takes the products with X on an NVIDIA GPU. It needs the `gpu` extra.
    max_time : float, optional
        Stop after about this many seconds, with the model so far and its certificate.
    warm_start : bool, default False
        Start from the last fit, after a change of parameters or with rows added at the end.

    Attributes
    ----------
    certificate_ : Certificate
        `converged`, `kkt_violation` and `duality_gap`, for the worst class.
    coef_ : array of shape (1, n_columns) for two classes, or else (n_classes, n_columns)
        Each decision function's weights. With two classes, it is positive for `classes_[1]`.
    intercept_ : array of shape (1,) or (n_classes,)
        Each decision function's constant, or 0.0 without `fit_intercept`.
    n_iter_ : int
        The most Newton steps, and rounds of the other methods, that any class took.
    classes_ : array of shape (n_classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : array of shape (n_columns,)
        The columns' names, if X was a data frame that names them with strings.

    Examples
    --------
    >>> from widemargin import LinearSVC
    >>> model = LinearSVC(loss="hinge").fit([[0, 0], [1, 1], [3, 3], [4, 4]], ["a", "a", "b", "b"])
    >>> model.coef_.round(3), model.intercept_.round(3)
    (array([[0.5, 0.5]]), array([-2.]))
    >>> model.predict([[1, 2], [3, 2]]).tolist(), model.certificate_.converged
    (['a', 'b'], True)
    """

    score = computing(ClassifierMixin.score)

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = -1,
        n_jobs: int | None = None,
        device: str = "cpu",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    def _checked_y(self, y: Any, n_rows: int) -> Array:
        return checked_labels(self, y, n_rows)

    def _form(self) -> LinearForm:
        return linear_form(vars(self), ("hinge", "squared_hinge"))

    @by_block
    def decision_function(self, X: Any) -> Array:
        """The values of w·x + b.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_rows, n_columns)
            The rows, with the columns that `fit` saw.

        Returns
        -------
        array of shape (n_rows, n_classes), or (n_rows,) for two classes
            With two classes, it is positive for `classes_[1]`.
        """
        values = self._values(X)
        return values[:, 0] if values.shape[1] == 1 else values

    def sparsify(self) -> Self:
        """Hold `coef_` as a sparse matrix, which is smaller after an L1 fit."""
        from scipy.sparse import csr_matrix

        check_is_fitted(self)
        self.coef_ = csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Hold `coef_` as an array again."""
        check_is_fitted(self)
        self.coef_ = dense(self.coef_)
        return self


@borrowing(LinearSVC)
class LinearSVR(RegressorMixin, LinearEstimator):
    """Linear support vector regression, as `sklearn.svm.LinearSVR`, with a certificate.

    Parameters
    ----------
    epsilon : float, default 0.0
        Errors up to this size cost nothing.
    tol, C
        As for `LinearSVC`.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default "epsilon_insensitive"
        The cost of an error: how far it is over `epsilon`, or the square of that.
    fit_intercept, intercept_scaling, dual, verbose, random_state
        As for `LinearSVC`.
    max_iter : int, default -1
        A limit on the steps, or -1 for none. A fit ends without one.
    n_jobs, device, max_time, warm_start
        As for `LinearSVC`.

    Attributes
    ----------
    certificate_ : Certificate
        `converged`, `kkt_violation` and `duality_gap`.
    coef_ : array of shape (n_columns,)
        The weights.
    intercept_ : array of shape (1,)
        The constant, or 0.0 without `fit_intercept`.
    n_iter_ : int
        The Newton steps, and rounds of the other methods, that the fit took.
    n_features_in_, feature_names_in_
        As for `LinearSVC`.

    Examples
    --------
    One wild value does not move the line.

    >>> from widemargin import LinearSVR
    >>> model = LinearSVR(C=10).fit([[0], [1], [2], [3], [4]], [1, 3, 50, 7, 9])
    >>> model.predict([[10]]).round(3)
    array([21.])
    """

    score = computing(RegressorMixin.score)

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = -1,
        n_jobs: int | None = None,
        device: str = "cpu",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    def _checked_y(self, y: Any, n_rows: int) -> Array:
        return checked_targets(self, y, n_rows)

    def _form(self) -> LinearForm:
        return linear_form(vars(self), ("epsilon_insensitive", "squared_epsilon_insensitive"))


def l1_min_c(
    X: Any,
    y: Any,
    *,
    loss: str = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float | None = None,
) -> float:
    """The C up to which an L1-penalised classifier with no weights has only zero coefficients.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (n_rows, n_columns)
        The training rows.
    y : array of shape (n_rows,)
        Their labels.
    loss : {"squared_hinge", "log"}, default "squared_hinge"
        That of `LinearSVC`, or of logistic regression.
    fit_intercept : bool, default True
        Whether the model has an intercept.
    intercept_scaling : float, optional
        The model's. A penalised intercept counts as a coefficient, and a free one does not.

    Returns
    -------
    float
        The least C that is worth trying.

    Examples
    --------
    >>> from widemargin import LinearSVC, l1_min_c
    >>> X, y = [[0], [1], [2], [3]], [0, 0, 1, 1]
    >>> l1_min_c(X, y)
    0.125
    >>> [bool(LinearSVC("l1", C=C).fit(X, y).coef_.any()) for C in (0.12, 0.13)]
    [False, True]
    """
    options = {"loss": loss, "fit_intercept": fit_intercept, "intercept_scaling": intercept_scaling}
    check_parameters(options)
    form, checker = linear_form(options, ("squared_hinge", "log")), LinearSVC()
    rows = checked_rows(checker, X, reset=True)
    cost = least_useful_cost(rows, checked_labels(checker, y, rows.shape[0]), form)
    if cost == math.inf:
        raise InputError(
            "Ill-posed l1_min_c calculation: no column of X tells the classes apart, so the L1 "
            "penalty gives zero coefficients at every C."
        )
    return cost
