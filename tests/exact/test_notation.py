from fractions import Fraction as F

import pytest

from widemargin.exact import notation


@pytest.mark.parametrize(
    ("square", "written"),
    [
        (F(5, 2), "√10/2 ≈ 1.5811"),
        (F(8), "2√2 ≈ 2.8284"),
        (F(9, 4), "3/2 = 1.5"),
        (F(1, 9), "1/3 ≈ 0.3333"),
        (F(4), "2"),
        (F(0), "0"),
        (F(2, 10**8), "√2/10000 ≈ 0.0001414"),
        (F(2 * 10**40 + 1, 10**40), "1.41421…"),
        (F(2 * 10**5000), "1.41421…×10²⁵⁰⁰"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_lengths_are_simplified_surds_beside_their_decimals(square, written):
    assert notation.length(square) == written


def test_a_long_fraction_shows_only_digits_that_are_right():
    assert notation.number(F(-2 * 10**20 - 1, 3 * 10**20)) == "−0.666666…"
    assert notation.number(F(10**9, 3)) == "3.33333…×10⁸"
    assert notation.number(F(123456789)) == "123456789"
    assert notation.in_full(F(10**5000, 3)) == "1" + "0" * 5000 + "/3"


def test_equations_are_in_smallest_whole_numbers():
    assert notation.equation([F(3, 5), F(-1, 5)], F(-1, 5), "xy", "±1") == "3x − y − 1 = ±5"
    assert notation.equation([F(10)], F(-2), "x") == "5x − 1 = 0"
    assert notation.equation([F(10)], F(-2), "x", "−1") == "10x − 2 = −1"


def test_only_the_best_margin_is_a_hundred_percent():
    assert notation.percent(1 - F(1, 10**12)) == "99.9%"


@pytest.mark.parametrize(
    ("formula", "latex"),
    [
        ("⟮3/5⟯x₁² − √10/2", r"\frac{3}{5}x_{1}^{2} - \frac{\sqrt{10}}{2}"),
        ("|m|/⟮2√⟮m² + 1⟯⟯", r"\frac{\vert m\vert }{2\sqrt{m^{2} + 1}}"),
        ("x/2/3 + 0.5/3 + 1/2²", "x/2/3 + 0.5/3 + 1/2^{2}"),
    ],
)
def test_typesetting_keeps_a_formulas_meaning(formula, latex):
    assert notation.to_latex(formula) == latex
