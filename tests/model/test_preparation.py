import numpy as np
import pytest
from numpy.random import default_rng
from scipy import sparse
from sklearn.datasets import load_digits, load_wine
from sklearn.preprocessing import scale

from widemargin.estimators.tables.scaling import learn_scaling
from widemargin.model.preparation import IndexedColumns


def scaled(X):
    return learn_scaling(X).scaling.apply(X)


def test_measurements_are_standardised():
    X = load_wine().data
    np.testing.assert_allclose(scaled(X), scale(X), atol=1e-12)


def test_flags_are_left_and_a_constant_column_never_counts():
    X = np.array([[0, 7, 10], [1, 7, 30], [0, 7, 10], [1, 7, 30.0]])
    assert learn_scaling(X).scaling.apply(np.array([[1, 2026, 40.0]])).tolist() == [[1, 0, 2]]


@pytest.mark.parametrize("unit", [1, 1 / 16])
def test_pixels_share_one_factor(unit):
    X = load_digits().data * unit
    factor = learn_scaling(X).scaling.factor
    assert len(set(factor[X.std(axis=0) > 0])) == 1


def test_a_small_measurement_beside_columns_of_one_unit_is_not_crushed():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, 101, (2000, 12)), rng.random(2000) / 100])
    np.testing.assert_allclose(scaled(X).std(axis=0), 1, rtol=0.1)


def test_text_like_rows_stay_sparse_and_as_they_are():
    X = sparse.random(200, 500, 0.05, format="csr", random_state=default_rng(0))
    assert (scaled(X) != X).nnz == 0
    counts = scaled(X * 1000)
    assert (counts.nnz, counts.max()) == (X.nnz, pytest.approx(1))


def test_sparse_and_dense_rows_are_scaled_alike_even_far_from_zero():
    rng = np.random.default_rng(0)
    X = sparse.random(300, 60, 0.05, random_state=default_rng(0)).toarray() * 50
    X[:, 0] = 1.7e9 + rng.normal(size=300)
    from_sparse = scaled(sparse.csr_matrix(X))
    assert from_sparse.nnz == np.count_nonzero(X)
    np.testing.assert_allclose(from_sparse.toarray(), scaled(X), atol=1e-5)
    np.testing.assert_allclose(scaled(X)[:, 0], scale(X[:, 0] - 1.7e9), atol=1e-5)


def test_selecting_features_matches_indexing():
    X = sparse.random(30, 40, 0.2, format="csr", random_state=default_rng(0))
    selected = IndexedColumns(np.array([1, 5, 6, 30, 90])).select(X).toarray()
    assert np.array_equal(selected[:, :4], X.toarray()[:, [1, 5, 6, 30]])
    assert not selected[:, 4].any()
