"""Where a search with no grid starts: kernel values of about 1, and a C that suits the targets."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from widemargin.compute.cuda.resident import on_host
from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import InputError
from widemargin.model.plain import squared_lengths
from widemargin.training.data import moments

# A start is rounded to a power of two, so this many rows, or entries, are enough to find it.
_SAMPLE_ROWS, _SAMPLE_ENTRIES = 2000, 2**21
# A few far rows can make the mean squared distance as large as they like, but not the median.
_MOST_MEDIANS = 4
# scikit-learn's ε, and the most that it may be in standard deviations of y.
USUAL_EPSILON, _WIDEST_TUBE = 0.1, 0.2


class Start(NamedTuple):
    """C and gamma are powers of two. `gamma` is None for a kernel that has none."""

    C: float
    gamma: float | None = None
    # False where gamma would change nothing that C does not.
    searches_gamma: bool = False
    # Wide columns drown a typical one, which shows only with this many times more C.
    hidden: float = 1.0


def natural_start(
    X: Matrix, weight: Array, kernel: str, coef0: float = 0.0, targets: Array | None = None
) -> Start:
    """`targets` is a regression's y."""
    C = 1.0 if targets is None else _deviation(targets, weight)
    # Whole weights are copies of rows, and leave the start alone. Tiny ones are a change of units.
    C /= min(1.0, weight[weight > 0].mean())
    if kernel == "precomputed":
        return Start(
            power_of_two(C / (np.average(np.abs(on_host(X).diagonal()), weights=weight) or 1))
        )
    spread, typical = _spreads(on_host(X), weight, centred=kernel in ("rbf", "linear"))
    hidden = max(spread / typical, 1.0) if kernel in ("linear", "poly") else 1.0
    if kernel == "linear":
        return Start(power_of_two(C / spread), hidden=hidden)
    return Start(power_of_two(C), power_of_two(1 / spread), kernel != "poly" or coef0 != 0, hidden)


def suited_epsilon(targets: Array, weight: Array) -> float:
    """A tube as wide as y would hold every row, and every cell would be a constant."""
    return min(USUAL_EPSILON, _WIDEST_TUBE * _deviation(targets, weight))


def _deviation(targets: Array, weight: Array) -> float:
    return math.sqrt(moments(targets[:, None], weight)[1]) or 1.0


@np.errstate(over="ignore", invalid="ignore")
def _spreads(X: Matrix, weight: Array, centred: bool) -> tuple[float, float]:
    """A row's squared distance from the centre, and that if all columns were the median one."""
    rows, entries = weight.nonzero()[0], 1 + X.size // X.shape[0]
    rows = rows[:: 1 + len(rows) // min(_SAMPLE_ROWS, 2 + _SAMPLE_ENTRIES // entries)]
    sample, share = sparse.csr_matrix(X[rows], dtype=np.float64), weight[rows] / weight[rows].sum()
    columns, places = np.unique(sample.indices, return_inverse=True)
    sample = sparse.csr_matrix((sample.data, places, sample.indptr), (len(rows), len(columns) + 1))
    # Any other column's median is zero, so the sample stays sparse.
    full = centred & (share @ (sample != 0) >= 0.5)
    filled = sample[:, full].toarray()
    sample = sparse.hstack([sparse.csr_matrix(filled - _median(filled, share)), sample[:, ~full]])
    variances = share @ sample.multiply(sample) - centred * np.square(share @ sample)
    variances = variances[~(variances <= 0)]
    if not len(variances):
        return 1.0, 1.0
    median = _median(squared_lengths(sample.tocsr()), share) or math.inf
    spread = min(variances.sum(), _MOST_MEDIANS * median)
    return float(spread), float(len(variances) * np.median(variances))


def _median(values: Array, share: Array) -> Array:
    if not values.size:
        return values
    # Not quite a half, so that rounding in the shares does not decide between the middle two.
    return np.quantile(values, 0.4999, axis=0, weights=share, method="inverted_cdf")


def power_of_two(value: float) -> float:
    if not 1e-200 < value < 1e200:
        raise InputError("The data's spread overflows or underflows. Scale the columns.")
    return 2.0 ** round(math.log2(value))
