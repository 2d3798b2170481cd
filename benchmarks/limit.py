"""The machine's limit: the kernel values that a solution needs, at the best rates measured here."""

from collections.abc import Callable
from functools import cache
from timeit import repeat
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from widemargin.compute.budgets import usable_cores

# The matrices are large enough for BLAS's full speed, and the exponents stay in the L1 cache.
_GEMM_SIZE, _EXPONENTS, _EXP_PASSES = 1024, 4096, 200


def _least_seconds(call: Callable[[], Any]) -> float:
    return min(repeat(call, number=1, repeat=20))


@cache
def rates() -> tuple[float, float]:
    """One core's seconds for a float32 multiply-add in BLAS, and for a float32 exponential."""
    import numba

    from widemargin.compute.simd import aligned, exp2, lanes_of

    @numba.njit
    def exponentiate(values: Any) -> None:
        for _ in range(_EXP_PASSES):
            for offset in range(0, len(values), lanes_of(values)):
                exp2(values, offset)

    matrix, values = np.ones((_GEMM_SIZE,) * 2, np.float32), aligned((_EXPONENTS,), np.float32)
    with threadpool_limits(1):
        multiply_add = _least_seconds(lambda: matrix @ matrix) / _GEMM_SIZE**3
    ours = _least_seconds(lambda: exponentiate(values)) / _EXP_PASSES
    zeros = np.zeros_like(values)
    numpys = _least_seconds(lambda: np.exp(zeros, out=values))
    return multiply_add, min(ours, numpys) / _EXPONENTS


def needed_values(model: Any, y: Any) -> int:
    """One for each row and each support vector of a function that is trained on that row."""
    if len(getattr(model, "classes_", ())) <= 2:
        return len(y) * len(model.support_)
    sizes = np.unique(y, return_counts=True)[1]
    coef = model.dual_coef_.toarray() if sparse.issparse(model.dual_coef_) else model.dual_coef_
    own = np.arange(len(sizes)).repeat(model.n_support_)
    # Row k of `dual_coef_` is for the k-th class other than the vector's own.
    places = np.arange(len(coef))[:, None]
    return int(sizes[own].sum() + (sizes[places + (places >= own)] * (coef != 0)).sum())


def limit_of(model: Any, X: Any, y: Any) -> dict[str, float]:
    entries = (X.nnz if sparse.issparse(X) else np.count_nonzero(X)) / X.shape[0]
    values, (multiply_add, exponential) = needed_values(model, y), rates()
    seconds = values * (entries * multiply_add + exponential) / usable_cores()
    return {"values": values, "entries": entries, "limit": seconds, "rates": rates()}
