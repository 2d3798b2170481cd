"""Problems of a real size, which only a real card can run."""

import numpy as np
import pytest
from gpu_problems import agree
from problems import ESTIMATORS, rows, targets
from scipy import sparse

from widemargin import SVC, verify


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_formulation_and_kernel(real, kind, kernel):
    X = rows(2500, 10) + (kind.__name__ == "OneClassSVM")
    within = 0.05 if kind.__name__ != "OneClassSVM" else 0.5
    agree(kind(kernel=kernel, coef0=1), X, targets(kind(), X), within=within)


@pytest.mark.parametrize("cache_size", [None, 30])
@pytest.mark.parametrize("form", ["wide", "sparse"])
def test_cached_class_pairs(real, form, cache_size):
    X = rows(3500, 210) if form == "wide" else rows(3500, 500, density=0.01)
    y = targets(SVC(), X, classes=3)
    agree(SVC(cache_size=cache_size), X if form == "wide" else sparse.csr_array(X), y)


def test_two_fits_give_the_same_bits(real):
    X = rows(5000, 10)
    y = targets(SVC(), X, classes=3)
    first, second = (SVC(device="cuda").fit(X, y) for _ in range(2))
    np.testing.assert_array_equal(first.dual_coef_, second.dual_coef_)


def test_a_stream_of_the_caller(real):
    X = rows(5000, 10)
    y = targets(SVC(), X)
    with real.cuda.Stream(non_blocking=True):
        model = SVC(device="cuda").fit(real.asarray(X) * 2, y)
    assert verify(model, 2 * X, y).converged


def test_cupy_sparse_rows(real):
    from cupyx.scipy.sparse import csr_matrix

    X = rows(500, 20, density=0.2)
    y = targets(SVC(), X)
    assert verify(SVC(device="cuda").fit(csr_matrix(real.asarray(X)), y), X, y).converged


def test_two_million_rows_within_three_gigabytes(real):
    X = np.random.default_rng(0).standard_normal((2_000_000, 50), np.float32)
    y, pool = X[:, 0] + X[:, 1] ** 2 > 1, real.get_default_memory_pool()
    pool.free_all_blocks()
    pool.set_limit(pool.used_bytes() + 3 * 2**30)
    try:
        model = SVC(device="cuda").fit(X, y)
    finally:
        pool.set_limit(0)
    assert model.certificate_.converged
    assert model.score(X[:100_000], y[:100_000]) > 0.95
