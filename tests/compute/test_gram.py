"""The whole kernel matrix of very wide data, against scikit-learn's kernels and `verify`."""

import numpy as np
import pytest
from problems import rows
from sklearn.metrics.pairwise import pairwise_kernels

from widemargin import SVC, SVR, OneClassSVM, verify
from widemargin.compute import gram
from widemargin.compute.rows import choose_frame
from widemargin.core.kernel import Kernel


@pytest.fixture
def made(monkeypatch):
    """The size of each whole matrix that is made."""
    sizes, fill = [], gram.dot_products
    monkeypatch.setattr(gram, "dot_products", lambda X, *a: sizes.append(len(X)) or fill(X, *a))
    monkeypatch.setattr(gram, "_BLOCK_ROWS", 40)
    monkeypatch.setattr(gram, "_SLAB_COLUMNS", 250)
    return sizes


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["linear", "rbf", "poly", "sigmoid"])
@pytest.mark.parametrize(("count", "offset"), [(64, 0.5), (101, 0.5), (101, 0.1)])
def test_every_value_is_within_the_error_estimate(made, name, count, offset, dtype):
    X, kernel = (rows(count, 600) + offset).astype(dtype), Kernel(name, 1e-3, 3, 0.5)
    work = gram.GramWorkspace(X, choose_frame(X, kernel), 2, 2**20, 1)
    expected = pairwise_kernels(X.astype(float), None, name, filter_params=True, **vars(kernel))
    error, size = work.rounding
    assert (np.abs(work.block(np.arange(count)) - expected) <= np.outer(error, size)).all()


@pytest.mark.parametrize(
    "model", [SVC(), SVC(kernel="linear"), SVC(probability=True), SVR(kernel="poly"), OneClassSVM()]
)
def test_wide_fits_are_optimal(made, model):
    X, y = rows(300, 600) + 3, np.arange(300) % 3
    assert verify(model.fit(X, y), X, y).converged
    assert made == [300]


def test_close_rows_far_from_the_centre_keep_their_distance(made):
    X, y = rows(60, 600) + 1e7 * (np.arange(60) % 2)[:, None], np.arange(60) // 30
    assert verify(SVC(gamma=1e-3).fit(X, y), X, y).converged


def test_the_matrix_is_not_made_without_the_memory_or_the_time(made, monkeypatch):
    X, y = rows(300, 600), np.arange(300) % 2
    assert SVC(cache_size=0.5).fit(X, y).certificate_.converged
    monkeypatch.setattr(gram, "_SECONDS_EACH", 1.0)
    assert SVC(max_time=1000).fit(X, y).certificate_.converged
    assert not made
