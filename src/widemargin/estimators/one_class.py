"""`OneClassSVM`."""

from typing import Any, Self

from sklearn.base import OutlierMixin

from widemargin.core.arrays import Array
from widemargin.core.docstrings import borrowing
from widemargin.estimators.base import KernelEstimator
from widemargin.estimators.lazy import by_block
from widemargin.estimators.regressors import SVR


@borrowing(SVR)
class OneClassSVM(OutlierMixin, KernelEstimator):
    """Novelty and outlier detection, as `sklearn.svm.OneClassSVM`, with a certificate.

    A training row on the boundary is an inlier, so at most a share `nu` of them are outliers.

    Parameters
    ----------
    kernel, degree, gamma, coef0
        As for `SVR`.
    tol : float, default 1e-3
        The largest KKT violation that counts as converged. It is multiplied by nu times the number
        of rows, where that is under 1.
    nu : float, default 0.5
        An upper bound on the share of outliers, and a lower bound on the share of support vectors.
    shrinking, cache_size, verbose, max_iter, n_jobs, device, max_time, warm_start
        As for `SVR`.

    Attributes
    ----------
    offset_ : array of shape (1,)
        `decision_function` is `score_samples` minus this.
    certificate_, support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, n_iter_
        As for `SVR`.
    fit_status_, shape_fit_, n_features_in_, feature_names_in_
        As for `SVR`.

    Examples
    --------
    >>> import numpy as np
    >>> from widemargin import OneClassSVM
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> OneClassSVM(nu=0.1, gamma=0.1).fit(X).predict([[0, 0], [5, 5]]).tolist()
    [1, -1]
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
        """Find the region that holds the rows of X.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_rows, n_columns)
            With `kernel="precomputed"`, the (n_rows, n_rows) kernel matrix.
        y : None
            Ignored.
        sample_weight : array of shape (n_rows,), optional
            A weight of k counts as k copies of the row.

        Returns
        -------
        self
        """
        return super().fit(X, None, sample_weight)

    @by_block
    def decision_function(self, X: Any) -> Array:
        """For each row of X, a value that is negative for an outlier. The shape is (n_rows,)."""
        return self._values(X)[:, 0]

    @by_block
    def score_samples(self, X: Any) -> Array:
        """For each row of X, `decision_function` without the intercept. The shape is (n_rows,)."""
        return self.decision_function(X) + self.offset_

    @property
    def offset_(self) -> Array:
        return -self.model_.intercept
