import numpy as np
import pytest

from widemargin.core.builders import build, decision, move_start
from widemargin.core.dual import Batch, Extremes
from widemargin.core.formulation import Formulation

Y = np.array([-1.0, -1, -1, 1, 1])
WEIGHT = np.array([1.0, 2, 1, 3, 1])
BATCH = Batch.of_rows(np.arange(5), np.array([0, 5]))
SUMS = {
    Formulation("c_svc", C=2): [0],
    Formulation("c_svc", C=np.inf): [1, -1],
    Formulation("nu_svc", nu=0.75): [3, -3],
    Formulation("epsilon_svr", C=2): [0],
    Formulation("epsilon_svr", C=2, epsilon=0): [0],
    Formulation("nu_svr", C=2, nu=0.75): [6, -6],
    Formulation("one_class", nu=0.3): [2.4],
}


def assert_feasible(dual, sums):
    beta, lower, upper, _, group = dual.variables
    assert ((lower <= beta) & (beta <= upper)).all()
    assert [beta[group == g].sum() for g in range(dual.groups)] == pytest.approx(sums, abs=1e-12)


@pytest.mark.parametrize(("form", "sums"), SUMS.items())
def test_start_is_feasible(form, sums):
    assert_feasible(build(form, BATCH, Y, WEIGHT), sums)


@pytest.mark.parametrize(("form", "sums"), SUMS.items())
def test_any_guess_gives_a_feasible_start(form, sums):
    random = np.random.default_rng(0)
    for size in (0, 0.1, 1, 100):
        dual = build(form, BATCH, Y, WEIGHT)
        move_start(dual, size * random.normal(size=5))
        assert_feasible(dual, sums)


def test_a_feasible_guess_is_kept():
    dual, guess = build(Formulation("c_svc"), BATCH, Y, WEIGHT), [0, -2, -0.5, 1.5, 1]
    move_start(dual, np.array(guess))
    assert dual.variables.net().tolist() == guess


def test_a_weight_scales_the_box():
    _, lower, upper, _, _ = build(Formulation("c_svc", C=2), BATCH, Y, WEIGHT).variables
    assert (lower + upper).tolist() == [[-2, -4, -2, 6, 2]]


def test_multipliers_give_the_intercept_margin_and_tube():
    found = decision(Formulation("nu_svc"), np.array([[-3.0, 1.0]]))
    assert (found.offset[0], found.scale[0]) == (-1, 2)
    found = decision(Formulation("nu_svr"), np.array([[3.0, 1.0]]))
    assert (found.offset[0], found.scale[0], found.tube[0]) == (2, 1, 1)


def test_an_unbounded_multiplier_takes_its_finite_end():
    top, bottom = np.array([[-np.inf, 2], [1, 2], [1, 2]]), np.array([[5, 4], [3, np.inf], [3, 4]])
    assert Extremes(top, bottom).multipliers().tolist() == [[5, 2], [3, 2], [2, 3]]


def test_pairs_list_their_segments_end_to_end():
    batch = Batch.of_segments(
        np.array([4, 0, 2, 1, 3]), np.array([0, 1, 3, 5]), np.array([[0, 2], [1, 2]])
    )
    assert batch.rows.tolist() == [4, 1, 3, 0, 2, 1, 3]
    assert batch.sides().tolist() == [-1, 1, 1, -1, -1, 1, 1]
