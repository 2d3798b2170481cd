from dataclasses import replace
from decimal import Decimal
from fractions import Fraction as F

import numpy as np
import pandas as pd
import polars as pl
import pytest
from exact.worked_examples import EXAMPLES, XOR
from scipy import sparse

from widemargin import NotSeparableError, solve_exact
from widemargin.core.errors import InputError
from widemargin.exact.checker import CheckFailed, check_overlap, check_solution
from widemargin.exact.problem import make_problem
from widemargin.exact.solve import solve

XOR_ROWS, XOR_LABELS = XOR[0] + XOR[1], [-1, -1, 1, 1]


def as_text(value):
    if isinstance(value, tuple):
        return [as_text(entry) for entry in value]
    return str(value) if isinstance(value, F) else value


@pytest.mark.parametrize("name", EXAMPLES)
def test_worked_examples_come_out_exactly(name):
    example = EXAMPLES[name]
    solution = solve_exact(example.X, example.y, **example.options)
    assert {key: as_text(getattr(solution, key)) for key in example.answer} == example.answer


def test_the_quadratic_kernel_learns_minus_xy():
    solution = solve_exact(XOR_ROWS, XOR_LABELS, kernel="poly")
    assert solution.feature_names == ("x^2", "xy", "y^2", "x", "y", "1")
    assert solution.decision_function([(2, 3), ("1/2", -5)]) == (-6, F(5, 2))


def test_inseparable_rows_raise_with_the_point_in_both_hulls():
    with pytest.raises(NotSeparableError, match=r"\(0, 0\) is in both"):
        solve_exact(XOR_ROWS, XOR_LABELS)


@pytest.mark.parametrize(
    "X",
    [
        [0.1, 0.3],
        [["1/10"], ["0.3"]],
        [[Decimal("0.10")], [F(3, 10)]],
        [" 1e-1 ", "+.3"],
        np.array([[0.1], [0.3]]),
        np.array([[0.1], [0.3]], dtype=np.float32),
        pd.DataFrame({"a": np.array([0.1, 0.3], dtype=np.float32)}),
        pd.Series([0.1, 0.3]),
        pl.DataFrame({"a": [0.1, 0.3]}),
        sparse.csr_array([[0.1], [0.3]]),
    ],
    ids=lambda X: type(X).__name__,
)
def test_every_form_of_a_decimal_means_that_decimal(X):
    solution = solve_exact(X, [0, 1])
    assert (solution.w, solution.b) == ((10,), -2)


def test_large_integers_are_not_rounded():
    big = 2**62
    solution = solve_exact(np.array([[big], [big + 1]]), np.array([[0], [1]]))
    assert (solution.w, solution.b) == ((2,), -2 * big - 1)


@pytest.mark.parametrize(
    ("negative", "positive"),
    [("-", "+"), ("−", "+"), ("-1", "+1"), ("0", "+1"), ("9", "10"), ("no", "yes"), (False, True)],
)
def test_which_label_is_positive(negative, positive):
    assert solve_exact([0, 2], [negative, positive]).w == (1,)
    assert solve_exact([0, 2], [positive, negative]).w == (-1,)
    assert solve_exact([0, 2], [negative, positive], positive=negative).w == (-1,)


def test_spellings_of_one_number_are_one_class():
    assert solve_exact([0, 2, 3, 4], ["-1", "1", "+1", "1.0"]).w == (1,)


def test_a_function_and_a_typed_map_agree_with_the_kernel_that_they_spell_out():
    X, y = [(1, 0), (0, 1), (2, 2), (-3, 1), (1, -2)], [0, 0, 1, 1, 1]
    kernel = solve_exact(X, y, kernel="poly", coef0=0)
    typed = solve_exact(X, y, feature_map="(x², √2xy, y**2)")
    function = solve_exact(X, y, feature_map=lambda p: [a * b for a in p for b in p])
    assert kernel.alpha == typed.alpha == function.alpha
    assert kernel.margin_squared == typed.margin_squared == function.margin_squared


def test_an_infinite_cost_is_the_hard_margin():
    assert solve_exact([0, 4], [0, 1], C=np.inf).w == (F(1, 2),)


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ([[0], [np.nan]], [0, 1], {}, r"X\[1, 0\] is 'NaN'"),
        ([[0], [np.inf]], [0, 1], {}, r"X\[1, 0\] is 'inf'"),
        ([[0, "a"], [1, 1]], [0, 1], {}, r"X\[0, 1\] is 'a'"),
        (["1/0", 1], [0, 1], {}, "divides by zero"),
        (["1e999999999", 1], [0, 1], {}, "more than 100 digits"),
        (["9" * 10**6, 1], [0, 1], {}, "more than 100 digits"),
        ([[0, 1], [1]], [0, 1], {}, r"X\[1\] has 1 values"),
        ([], [], {}, "X is empty"),
        ([0, 1], [0, 1, 1], {}, "2 rows, but y has 3"),
        ([0, 1], [1, 1], {}, "needs two classes"),
        ([0, 1, 2], [1, 2, 3], {}, "3 classes"),
        ([0, 1, 2], [1, None, 0], {}, r"y\[1\] is missing"),
        ([0, 1], [0, 1], {"positive": 2}, "positive is '2'"),
        ([0, 1], [0, 1], {"C": 0}, "C is 0"),
        ([0, 1], [0, 1], {"kernel": "rbf"}, "only 'linear' and 'poly'"),
        ([0, 1], [0, 1], {"kernel": "poly", "degree": 10**9}, "from 1 to 20"),
        ([0, 1], [0, 1], {"kernel": "poly", "coef0": -1}, "coef0 is -1"),
        ([0, 1], [0, 1], {"kernel": "poly", "feature_map": "x"}, "not both"),
        ([0, 1], [0, 1], {"feature_map": "1/x"}, "divides by zero at the point 0"),
        ([0, 1], [0, 1], {"feature_map": lambda p: p * int(p[0] + 1)}, "1 features once"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause_and_place(X, y, options, message):
    with pytest.raises(InputError, match=message):
        solve_exact(X, y, **options)


@pytest.mark.parametrize(
    ("X", "options"),
    [
        (np.zeros((250_001, 2)), {}),
        (np.zeros((101, 101)), {}),
        (sparse.csr_array((10**5, 10**7)), {}),
        (np.zeros((2, 50)), {"kernel": "poly", "degree": 20}),
        ([[F(1, k)] for k in range(1, 8000)], {}),
    ],
)
def test_past_the_limits_it_points_to_fit(X, options):
    with pytest.raises(InputError, match=r"too large to solve exactly.*widemargin fit"):
        solve_exact(X, np.arange(np.shape(X)[0]) % 2, 1, **options)


def test_the_checker_rejects_each_kind_of_wrong_answer():
    example = EXAMPLES["overlapping"]
    right = solve_exact(example.X, example.y, C=1)
    loose = solve_exact([-1, 1], [0, 1], C="1/4")
    hard = solve_exact([0, 3, 4, 5], [0, 0, 1, 1])
    wrong = {
        "signed margin": replace(right, b=F(0)),
        "w = Σαyx": replace(right, alpha=(F(1, 2), 1, 1, F(1, 2), 0)),
        "Σαy = 0": replace(right, alpha=(F(1, 2), *right.alpha[1:])),
        "α = 0": replace(right, alpha=(*right.alpha[:4], F(1, 8))),
        "α = C": replace(right, problem=replace(right.problem, C=F(2))),
        "0 ≤ α ≤ C": replace(hard, problem=replace(hard.problem, C=F(1))),
        "interval": replace(loose, b_interval=(F(-1, 4), F(1, 4))),
        "midpoint": replace(loose, b=F(1, 4), signed_margins=(F(1, 4), F(3, 4))),
    }
    for condition, solution in wrong.items():
        with pytest.raises(CheckFailed, match=condition):
            check_solution(solution)
    overlap = solve(make_problem(XOR_ROWS, XOR_LABELS))
    with pytest.raises(CheckFailed, match="both hulls"):
        check_overlap(replace(overlap, point=(F(1), F(1))))


def test_results_show_their_figures_at_the_prompt_and_in_jupyter():
    solution = solve_exact([(-1, 1), (2, 0)], [0, 1])
    assert "margin: √10/2 ≈ 1.5811" in repr(solution)
    assert r"\frac{\sqrt{10}}{2}" in solution._repr_latex_()
