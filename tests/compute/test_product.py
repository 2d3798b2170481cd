"""The compiled kernel product and its cache, against scikit-learn's pairwise kernels."""

import numpy as np
import pytest
from problems import FORMS, rows
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels

from widemargin.compute.cache import Directory, Planner
from widemargin.compute.expansion import Expansion
from widemargin.compute.rows import choose_frame
from widemargin.compute.smo import Moves
from widemargin.compute.workspace import Workspace
from widemargin.core.dual import Batch
from widemargin.core.kernel import Kernel

KERNELS = [
    Kernel("linear"),
    Kernel("rbf", 0.3),
    Kernel("rbf", 40.0),
    Kernel("poly", 0.2, 3, 1.0),
    Kernel("poly", 0.2, 0, 1.0),
    Kernel("sigmoid", 0.5, 3, -0.5),
]


def naive(kernel, X, Z):
    if kernel.name == "rbf":
        return np.exp(-kernel.gamma * cdist(X, Z, "sqeuclidean"))
    if kernel.name == "poly":
        return (kernel.gamma * X @ Z.T + kernel.coef0) ** kernel.degree
    return pairwise_kernels(X, Z, kernel.name, filter_params=True, **vars(kernel))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("d", "density"), [(1, 1.0), (7, 1.0), (150, 1.0), (40, 0.2), (900, 0.005)]
)
def test_product_is_within_its_own_error_estimate(kernel, dtype, form, d, density):
    X, Z = rows(331, d, density), rows(75, d, density, seed=1)
    X[:20], Z[:, 0], X[20:, 0] = Z[:20], Z[:, 0] + 3, X[20:, 0] + 3
    coef, functions = rows(75, 2), np.stack([np.zeros(75, int), 1 + np.arange(75) % 2], axis=1)
    expansion = Expansion(kernel, form(Z), coef, functions, dtype, 2)
    sums, error = expansion(form(X), 2)
    matrix = np.zeros((75, 3))
    np.put_along_axis(matrix, functions, coef, axis=1)
    exact = naive(kernel, X, Z) @ matrix
    assert (np.abs(sums - exact) <= error[:, None] * expansion.masses + 1e-14).all()
    if dtype == np.float64:
        np.testing.assert_allclose(sums, exact, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("n_sources", [1, 20, 300])
def test_a_compact_panel_may_take_its_lines_from_either_side(n_sources):
    X, kernel = rows(700, 2000, 0.01), Kernel("rbf", 0.05)
    Z, coef = X[:n_sources], rows(n_sources, 1)
    expansion = Expansion(kernel, csr_array(Z), coef, np.zeros((n_sources, 1), int), np.float64, 1)
    np.testing.assert_allclose(expansion(csr_array(X), 1)[0], naive(kernel, X, Z) @ coef)


def test_the_estimate_covers_errors_that_repeat():
    Z, X = rows(4, 30).repeat(2000, axis=0), rows(4, 30)
    kernel, coef = Kernel("rbf", 0.05), np.repeat([1.0, -1, 1, -1], 2000)[:, None]
    expansion = Expansion(kernel, Z, coef, np.zeros((8000, 1), int), np.float32, 2)
    sums, error = expansion(X, 2)
    assert (np.abs(sums - naive(kernel, X, Z) @ coef) <= error[:, None] * expansion.masses).all()


@pytest.mark.parametrize("form", FORMS)
def test_close_rows_far_from_the_centre_keep_their_distance(form):
    X = rows(200, 3) + 1e9 * (np.arange(200) % 2)[:, None]
    kernel = Kernel("rbf", 0.5)
    expansion = Expansion(
        kernel, form(X), np.ones((200, 1)), np.zeros((200, 1), int), np.float64, 1
    )
    np.testing.assert_allclose(
        expansion(form(X), 1)[0][:, 0], naive(kernel, X, X).sum(axis=1), rtol=1e-12
    )


@pytest.mark.parametrize("room", [0, 500, 6000, 10**6])
@pytest.mark.parametrize(("d", "density"), [(5, 1.0), (40, 0.2), (900, 0.005)])
def test_cached_updates_match_however_much_is_evicted(room, d, density):
    X, kernel, random = rows(300, d, density), Kernel("rbf", 0.2), np.random.default_rng(0)
    parts = np.array([[0, 1], [0, 2], [1, 2]])
    batch = Batch.of_segments(random.permutation(300), np.array([0, 70, 171, 300]), parts)
    work = Workspace(X, choose_frame(X, kernel), np.float64, 2, outputs=2)
    planner = Planner(batch, Directory.empty(batch, 0, room), work.product.lanes, work.seen)
    store, K = np.full(room + 64, np.nan), naive(kernel, X, X)
    score, expected, read = np.zeros(600), np.zeros(600), 0
    kept = work.product.room_to_keep(planner.layout)
    for _ in range(30):
        moved = [random.choice(batch.rows[span], 25) for span in batch.spans]
        amounts = random.normal(size=(3, 25)) * (random.random((3, 25)) < 0.8)
        plan = planner.plan(Moves(np.arange(4) * 25, np.concatenate(moved), amounts.ravel()))
        read += (plan.bounds[1:4] - plan.fresh[:3]).sum()
        work.product(planner.layout, plan, score, store, kept)
        for span, sources, amount in zip(batch.spans, moved, amounts, strict=True):
            expected[span] += K[np.ix_(batch.rows[span], sources)] @ amount
    np.testing.assert_allclose(score, expected, atol=1e-11)
    assert np.isnan(store[room:]).all()
    assert (read > 0) == (room > 0)
    assert kept.packed.any() == (d < 900)
