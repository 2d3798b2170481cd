import numpy as np
import pytest
from scipy import sparse

from widemargin.estimators.held_out import ONE_FOLD_ROWS, held_out_folds, score_held_out


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_folds_cover_each_row_once_by_class_and_keep_copies_together(form):
    X = np.tile(np.arange(100.0), 2)[:, None]
    codes = (X[:, 0] < 10).astype(int)
    masks = np.array(held_out_folds(form(X), codes))
    assert (masks.sum(axis=0) == 1).all()
    assert np.array_equal(masks[:, :100], masks[:, 100:])
    assert (masks @ codes).tolist() == [4] * 5


def test_large_data_holds_out_one_fifth():
    X = np.arange(float(ONE_FOLD_ROWS))[:, None]
    (mask,) = held_out_folds(X, np.arange(ONE_FOLD_ROWS) % 2)
    assert mask.mean() == 0.2


def test_a_model_that_only_remembers_rows_gets_no_credit():
    X = np.tile(np.arange(50.0), 3)[:, None]
    codes = (X[:, 0] < 20).astype(int)

    def remember(X, codes, rows):
        seen = dict(zip(X[:, 0], codes, strict=True))
        return np.array([seen.get(value, -1) for value in rows[:, 0]])

    score = score_held_out(X, codes, remember)
    assert (score.right, score.rows, score.baseline) == (0, 150, 90)
