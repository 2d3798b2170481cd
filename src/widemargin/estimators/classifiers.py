"""`SVC` and `NuSVC`."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from widemargin.core.arrays import Array
from widemargin.core.docstrings import borrowing
from widemargin.estimators.base import KernelEstimator
from widemargin.estimators.inputs import checked_labels
from widemargin.estimators.lazy import by_block, computing
from widemargin.model.pairs import by_class
from widemargin.model.predict import map_values, probabilities


def _asks_for_probabilities(estimator: Any) -> bool:
    if not estimator.probability:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class KernelClassifier(ClassifierMixin, KernelEstimator):
    score = computing(ClassifierMixin.score)

    def _checked_y(self, y: Any, n_rows: int) -> Array:
        return checked_labels(self, y, n_rows)

    @by_block
    def decision_function(self, X: Any) -> Array:
        """Decision values for the rows of X, which is as for `predict`.

        Returns
        -------
        array of shape (n_rows,), (n_rows, n_classes) or (n_rows, n_pairs)
            With two classes, f(x), which is positive for `classes_[1]`. With more, "ovr" gives each
            class's votes plus a fraction that breaks ties, and "ovo" gives each pair's value,
            which is positive for its first class.
        """
        rows = self._placed_rows(X)
        n_classes = len(self.classes_)
        by_pair = n_classes > 2 and self.decision_function_shape != "ovr"

        def shaped(values: Array) -> Array:
            return -values if by_pair else by_class(values, n_classes)

        return map_values(self.model_, rows, self.n_jobs, shaped)

    @available_if(_asks_for_probabilities)
    @by_block
    def predict_proba(self, X: Any) -> Array:
        """Probabilities for the rows of X, which is as for `predict`. Needs `probability=True`.

        Returns
        -------
        array of shape (n_rows, n_classes)
            In the order of `classes_`. `predict` gives the most probable class.
        """
        rows = self._placed_rows(X)
        if self.model_.calibration is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return probabilities(self.model_, rows, self.n_jobs)

    @available_if(_asks_for_probabilities)
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    @property
    def classes_(self) -> Any:
        return self.model_.classes

    @property
    def class_weight_(self) -> Any:
        return self.model_.class_weight

    @property
    def probA_(self) -> Array:
        sigmoids = self.model_.calibration
        return np.empty(0) if sigmoids is None else sigmoids[:, 0]

    @property
    def probB_(self) -> Array:
        # LIBSVM's sigmoid is of the opposite decision value, and for the opposite class.
        sigmoids = self.model_.calibration
        return np.empty(0) if sigmoids is None else -sigmoids[:, 1]


class SVC(KernelClassifier):
    """C-support vector classification, as `sklearn.svm.SVC`, with a certificate.

    With more than two classes, there is one function for each pair of them, and they vote.

    Parameters
    ----------
    C : float, default 1.0
        The cost of each unit of margin violation. `inf` is a hard margin, and raises
        `NotSeparableError` if there is none.
    kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"} or callable, default "rbf"
        "rbf" is `exp(−gamma |x − z|²)`, "linear" is `x·z`, "poly" is `(gamma x·z + coef0)^degree`
        and "sigmoid" is `tanh(gamma x·z + coef0)`. With "precomputed", X holds each row's kernel
        values with the training rows. A callable takes two sets of rows and returns that matrix.
    degree : int, default 3
        The degree of the polynomial kernel.
    gamma : {"scale", "auto"} or float, default "scale"
        The kernel's scale. "scale" is 1 / (n_columns · the variance of X), and "auto" is
        1 / n_columns.
    coef0 : float, default 0.0
        The constant in the polynomial and sigmoid kernels.
    shrinking : bool, default True
        Whether the solver may narrow its work to the rows that matter. The optimum is the same.
    probability : bool, default False
        Calibrate probabilities by cross-validation. `predict` then gives the most probable class.
    tol : float, default 1e-3
        The largest KKT violation that counts as converged.
    cache_size : float, optional
        A cap on the kernel cache, in MB. The default is a quarter of the process's memory.
    class_weight : dict or "balanced", optional
        A factor on the weights of each class's rows. "balanced" gives the classes equal totals.
    verbose : bool, default False
        Show progress on standard error.
    max_iter : int, default -1
        A limit on SMO steps for each function, or -1 for none. A fit ends without one.
    decision_function_shape : {"ovr", "ovo"}, default "ovr"
        Whether `decision_function` has a column for each class, or for each pair.
    break_ties : bool, default True
        Settle a tied vote by the summed decision values. Otherwise the earliest class wins.
    random_state : int or RandomState, optional
        Shuffles the calibration folds. Nothing else is random.
    n_jobs : int, optional
        Threads, counted as joblib does. The default is every core that the process may use.
    device : {"cpu", "cuda"}, default "cpu"
        "cuda" trains and predicts on an NVIDIA GPU. It needs the `gpu` extra.
    max_time : float, optional
        Stop after about this many seconds, with the best model so far and its certificate.
    warm_start : bool, default False
        Start from the last fit, after a change of parameters or with rows added at the end.

    Attributes
    ----------
    certificate_ : Certificate
        How close the fit is to its optimum. With many classes, that of the worst pair.
    classes_ : array of shape (n_classes,)
        The labels, in sorted order. Pairs are in the order (0, 1), (0, 2), …, (1, 2), ….
    class_weight_ : array of shape (n_classes,)
        Each class's factor, from `class_weight`.
    support_ : array of shape (n_support,)
        The support vectors' row numbers in X.
    support_vectors_ : array or sparse matrix of shape (n_support, n_columns)
        Those rows. It is empty for a precomputed kernel.
    n_support_ : array of shape (n_classes,)
        The number of support vectors in each class. They are listed class by class.
    dual_coef_ : array or sparse matrix of shape (n_classes − 1, n_support)
        Each support vector's signed multiplier against each other class, as in scikit-learn.
        Assigning it or `intercept_` changes the predictions, and voids the certificate.
    intercept_ : array of shape (n_pairs,)
        Each function's constant.
    coef_ : array or sparse matrix of shape (n_pairs, n_columns)
        Each function's w. Only the linear kernel has it.
    probA_ : array of shape (n_pairs,)
        The slope of each pair's sigmoid, with LIBSVM's sign. It is empty without `probability`.
    probB_ : array of shape (n_pairs,)
        The constant of each pair's sigmoid, likewise.
    n_iter_ : array of shape (n_pairs,)
        Each function's SMO steps.
    fit_status_ : int
        0 if the fit converged, and otherwise 1.
    shape_fit_ : tuple of int
        The shape of the training X.
    n_features_in_ : int
        The number of columns in X.
    feature_names_in_ : array of shape (n_columns,)
        The columns' names, if X was a data frame whose names are all text.

    See Also
    --------
    SVCCV : Chooses C and gamma by cross-validation.
    LinearSVC : A linear model, for many rows or many columns.

    Examples
    --------
    >>> from widemargin import SVC
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], ["same", "same", "differ", "differ"]
    >>> model = SVC(C=10).fit(X, y)
    >>> model.predict([[0.9, 0.8], [0.1, 0.9]]).tolist()
    ['same', 'differ']
    >>> model.certificate_.converged
    True
    """

    _formulation = "c_svc"

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())


@borrowing(SVC)
class NuSVC(KernelClassifier):
    """ν-support vector classification, as `sklearn.svm.NuSVC`, with a certificate.

    Parameters
    ----------
    nu : float, default 0.5
        An upper bound on the share of margin errors, and a lower bound on the share of support
        vectors. It is at most twice the smaller class's share of each pair's weight.
    kernel, degree, gamma, coef0, shrinking, probability, tol, cache_size, class_weight, verbose
        As for `SVC`.
    max_iter, decision_function_shape, break_ties, random_state, n_jobs, device, max_time
        As for `SVC`.
    warm_start
        As for `SVC`.

    Attributes
    ----------
    certificate_, classes_, class_weight_, support_, support_vectors_, n_support_, dual_coef_
        As for `SVC`.
    intercept_, coef_, probA_, probB_, n_iter_, fit_status_, shape_fit_, n_features_in_
        As for `SVC`.
    feature_names_in_
        As for `SVC`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import NuSVC
    >>> X, y = load_iris(return_X_y=True)
    >>> NuSVC(nu=0.2).fit(X, y).predict(X[::50]).tolist()
    [0, 1, 2]
    """

    _formulation = "nu_svc"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())
