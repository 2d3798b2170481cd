"""`SVR` and `NuSVR`."""

from typing import Any

from sklearn.base import RegressorMixin

from widemargin.core.arrays import Array
from widemargin.core.docstrings import borrowing
from widemargin.estimators.base import KernelEstimator
from widemargin.estimators.classifiers import SVC
from widemargin.estimators.inputs import checked_targets
from widemargin.estimators.lazy import computing


class KernelRegressor(RegressorMixin, KernelEstimator):
    score = computing(RegressorMixin.score)

    def _checked_y(self, y: Any, n_rows: int) -> Array:
        return checked_targets(self, y, n_rows)


@borrowing(SVC)
class SVR(KernelRegressor):
    """ε-support vector regression, as `sklearn.svm.SVR`, with a certificate.

    Parameters
    ----------
    kernel, degree, gamma, coef0
        As for `SVC`.
    tol : float, default 1e-3
        The largest KKT violation that counts as converged. It is multiplied by the standard
        deviation of y, where that is under 1.
    C : float, default 1.0
        The cost of each unit of error beyond `epsilon`. `inf` allows none, and raises
        `NotSeparableError` if no function fits.
    epsilon : float, default 0.1
        Errors up to this size cost nothing.
    shrinking, cache_size, verbose, max_iter, n_jobs, device, max_time, warm_start
        As for `SVC`.

    Attributes
    ----------
    certificate_ : Certificate
        How close the fit is to its optimum.
    support_, support_vectors_
        As for `SVC`.
    n_support_ : array of shape (1,)
        The number of support vectors.
    dual_coef_ : array or sparse matrix of shape (1, n_support)
        Each support vector's coefficient. Assigning it or `intercept_` changes the predictions,
        and voids the certificate.
    intercept_ : array of shape (1,)
        The function's constant.
    coef_ : array or sparse matrix of shape (1, n_columns)
        The function's w. Only the linear kernel has it.
    n_iter_ : int
        The number of SMO steps.
    fit_status_, shape_fit_, n_features_in_, feature_names_in_
        As for `SVC`.

    See Also
    --------
    SVRCV : Chooses C and gamma by cross-validation.
    LinearSVR : A linear model, for many rows or many columns.

    Examples
    --------
    >>> import numpy as np
    >>> from widemargin import SVR
    >>> X = np.linspace(0, 6, 100)[:, None]
    >>> model = SVR(C=10, epsilon=0.01).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2]]).round(1).tolist()
    [1.0]
    """

    _formulation = "epsilon_svr"

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        device: str = "cpu",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())


@borrowing(SVR)
class NuSVR(KernelRegressor):
    """ν-support vector regression, as `sklearn.svm.NuSVR`, with a certificate.

    Parameters
    ----------
    nu : float, default 0.5
        An upper bound on the share of rows outside the tube, and a lower bound on the share of
        support vectors. The fit finds the tube's width.
    C : float, default 1.0
        The cost of each unit of error beyond the tube. It must be finite.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter, n_jobs, device
        As for `SVR`.
    max_time, warm_start
        As for `SVR`.

    Attributes
    ----------
    certificate_, support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, n_iter_
        As for `SVR`.
    fit_status_, shape_fit_, n_features_in_, feature_names_in_
        As for `SVR`.

    Examples
    --------
    >>> import numpy as np
    >>> from widemargin import NuSVR
    >>> X = np.linspace(0, 6, 100)[:, None]
    >>> NuSVR(C=10).fit(X, np.sin(X[:, 0])).predict([[np.pi / 2]]).round(1).tolist()
    [1.0]
    """

    _formulation = "nu_svr"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        device: str = "cpu",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())
