"""`OneClassSVM`."""

from typing import Any, Self

from sklearn.base import OutlierMixin

from widemargin.core.arrays import Array
from widemargin.estimators.base import KernelEstimator
from widemargin.estimators.lazy import by_block


class OneClassSVM(OutlierMixin, KernelEstimator):
    """Novelty and outlier detection, as `sklearn.svm.OneClassSVM`, with a certificate.

    A training row on the boundary is an inlier, so at most a share `nu` of them are outliers.

    Parameters
    ----------
    nu : float, default 0.5
        An upper bound on the share of outliers, and a lower bound on the share of support vectors.
    tol : float, default 1e-3
        The largest KKT violation that counts as converged. It is multiplied by nu times the number
        of rows, where that is under 1.

    Attributes
    ----------
    offset_ : array of shape (1,)
        `decision_function` is `score_samples` minus this.

    The other parameters and attributes are those of `SVC`.
    """

    _formulation = "one_class"

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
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

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the region that holds the rows of X. y is ignored."""
        return super().fit(X, None, sample_weight)

    @by_block
    def decision_function(self, X: Any) -> Array:
        """(n_rows,) values that are negative for outliers."""
        return self._values(X)[:, 0]

    @by_block
    def score_samples(self, X: Any) -> Array:
        """(n_rows,) the kernel expansion, without the intercept."""
        return self.decision_function(X) + self.offset_

    @property
    def offset_(self) -> Array:
        return -self.model_.intercept
