"""`SVC` and `NuSVC`."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from widemargin.core.arrays import Array
from widemargin.estimators.base import KernelEstimator
from widemargin.estimators.inputs import checked_labels
from widemargin.estimators.lazy import by_block, computing
from widemargin.model.pairs import class_scores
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
        """Decision values for the rows of X.

        Returns
        -------
        array of shape (n_rows,), (n_rows, n_classes) or (n_rows, n_pairs)
            With two classes, f(x), which is positive for `classes_[1]`. With more, "ovr" gives each
            class's votes plus a fraction that breaks ties, and "ovo" gives each pair's value,
            which is positive for its first class.
        """
        rows = self._placed_rows(X)
        n_classes = len(self.classes_)

        def shaped(values: Array) -> Array:
            if n_classes == 2:
                return values[:, 0]
            return (
                class_scores(values, n_classes)
                if self.decision_function_shape == "ovr"
                else -values
            )

        return map_values(self.model_, rows, self.n_jobs, shaped)

    @available_if(_asks_for_probabilities)
    @by_block
    def predict_proba(self, X: Any) -> Array:
        """(n_rows, n_classes) probabilities. `predict` gives the most probable class."""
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

    Parameters
    ----------
    C : float, default 1.0
        The cost of each unit of margin violation. `inf` is a hard margin, and raises
        `NotSeparableError` if there is none.
    kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"} or callable, default "rbf"
    degree : int, default 3
        Of the polynomial kernel.
    gamma : {"scale", "auto"} or float, default "scale"
        "scale" is 1 / (n_columns · the variance of X), and "auto" is 1 / n_columns.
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
        A factor on C for each class.
    verbose : bool, default False
        Show progress on standard error.
    max_iter : int, default -1
        A limit on SMO steps for each class pair, or -1 for none. A fit ends without one.
    decision_function_shape : {"ovr", "ovo"}, default "ovr"
    break_ties : bool, default True
        Settle a tied vote by the summed decision values. Otherwise the earliest class wins.
    random_state : int, RandomState or None
        Shuffles the calibration folds. Nothing else is random.
    n_jobs : int, optional
        Threads. The default is every core that the process may use.
    device : {"cpu", "cuda"}, default "cpu"
        "cuda" trains and predicts on an NVIDIA GPU. It needs the `gpu` extra.
    max_time : float, optional
        Stop after about this many seconds, with the best model so far and its certificate.
    warm_start : bool, default False
        Start from the last fit, after a change of parameters or with rows added at the end.

    Attributes
    ----------
    certificate_ : Certificate
        `converged`, `kkt_violation` and `duality_gap`, for the worst class pair.
    classes_, class_weight_, n_support_ : arrays of shape (n_classes,)
    support_ : array of shape (n_support,)
    support_vectors_ : array or sparse matrix of shape (n_support, n_columns)
    dual_coef_ : array or sparse matrix of shape (n_classes − 1, n_support)
    intercept_, n_iter_, probA_, probB_ : arrays of shape (n_pairs,)
    coef_ : array or sparse matrix of shape (n_pairs, n_columns), for the linear kernel
    fit_status_, shape_fit_, n_features_in_, feature_names_in_
        As in scikit-learn.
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


class NuSVC(KernelClassifier):
    """ν-support vector classification, as `sklearn.svm.NuSVC`, with a certificate.

    Parameters
    ----------
    nu : float, default 0.5
        An upper bound on the share of margin errors, and a lower bound on the share of support
        vectors. It is at most twice the smaller class's share of each pair's weight.

    The other parameters, and the attributes, are those of `SVC`.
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
