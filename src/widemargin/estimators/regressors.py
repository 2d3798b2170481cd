"""`SVR` and `NuSVR`."""

from typing import Any

from sklearn.base import RegressorMixin

from widemargin.core.arrays import Array
from widemargin.estimators.base import KernelEstimator
from widemargin.estimators.inputs import checked_targets
from widemargin.estimators.lazy import computing


class KernelRegressor(RegressorMixin, KernelEstimator):
    score = computing(RegressorMixin.score)

    def _checked_y(self, y: Any, n_rows: int) -> Array:
        return checked_targets(self, y, n_rows)


class SVR(KernelRegressor):
    """ε-support vector regression, as `sklearn.svm.SVR`, with a certificate.

    Parameters
    ----------
    C : float, default 1.0
        The cost of each unit of error beyond `epsilon`. `inf` allows none, and raises
        `NotSeparableError` if no function fits.
    epsilon : float, default 0.1
        Errors up to this size cost nothing.
    tol : float, default 1e-3
        The largest KKT violation that counts as converged. It is multiplied by the standard
        deviation of y, where that is under 1.

    The other parameters, and the attributes, are those of `SVC`.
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


class NuSVR(KernelRegressor):
    """ν-support vector regression, as `sklearn.svm.NuSVR`, with a certificate.

    Parameters
    ----------
    nu : float, default 0.5
        An upper bound on the share of rows outside the tube, and a lower bound on the share of
        support vectors. The fit finds the tube's width.

    The other parameters, and the attributes, are those of `SVR`, except that C must be finite.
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
