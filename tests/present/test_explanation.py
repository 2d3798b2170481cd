import json
from fractions import Fraction as F

import numpy as np
import pandas as pd
import pytest
from exact.small_problems import small_problem

from widemargin import audit, explain, solve_exact
from widemargin.core.errors import InputError
from widemargin.exact.typed import parse_line

TWO_POINTS = "(-1,1) | (2,0)"
XOR = "(1,1), (-1,-1) | (1,-1), (-1,1)"


def words(points, *arguments, **options):
    """The text on one line, so that a phrase is found wherever it wrapped."""
    return " ".join(explain(points, *arguments, **options).text().split())


CASES = {
    "the answer": (TWO_POINTS, {}, [
        "(3/5)x − (1/5)y − 1/5 = 0, or 3x − y − 1 = 0", "3x − y − 1 = ±5",
        "1/|w| = √10/2 ≈ 1.5811", "2/|w| = √10 ≈ 3.1623",
        "1 (−1, 1) −1 −1 1 √10/2 ≈ 1.5811 0 1/5 yes: on margin",
    ]),
    "the Lagrangian route": (TWO_POINTS, {"steps": True}, [
        "w₁ − w₂ − b ≥ 1", "(x₊ − x₋)·w/|w| = 2/|w|", "w = Σᵢ αᵢyᵢxᵢ", "Σᵢ αᵢyᵢ = 0",
        "1 2 −2 2 −2 4", "W = α₁ + α₂ − α₁² − 2α₁α₂ − 2α₂²", "2α₁ + 4α₂ + b = 1",
        "α₁ = 1/5, α₂ = 1/5", "−1 − (−4/5) = −1/5", "2/5 − 1/5 = 1/5",
    ]),
    "the school route": (TWO_POINTS, {"steps": True}, [
        "2a + c = d", "−a + b + c = −d", "D(m) = |3m + 1|/(2√(m² + 1))",
        "m = 3, the maximum", "a = 3, b = −1, c = −1 and d = 5",
    ]),
    "a vertical boundary": ("(-1,0), (-2,0) | (1,0)", {"steps": True}, ["vertical line x = 0"]),
    "a horizontal boundary": ("(1,0) | (1,2)", {"steps": True}, ["horizontal line y = 1"]),
    "three support vectors": ("(0,0) | (2,0), (0,1)", {"steps": True}, [
        "fix the line outright", "m = −1/2", "a = 1, b = 2, c = −1 and d = 1",
    ]),
    "through the origin": ("(1,0) | (1,2)", {"steps": True, "fit_intercept": False}, [
        "mirror image of row 1", "There is no intercept, so b = 0",
    ]),
    "a soft margin": ("0, 3 | 2, 4, 6", {"steps": True, "C": 1}, [
        "2 3 −1 1/2 −1/2 1 3/2 1 yes: wrong side", "16α₄ − 4 + b = 1",
        "1/8 + 5/2 = 21/8", "11/4 − 1/8 = 21/8",
    ]),
    "b is an interval": ("-1 | 1", {"C": 0.25}, ["every b in [−1/2, 1/2] is optimal"]),
    "no boundary": (XOR, {"C": 1}, ["Boundary none", "[−1, 1]"]),
    "a family of alpha": ("(-1,1), (-1,-1) | (1,1), (1,-1)", {}, [
        "any t in [0, 1/2]", "α₁ = t α₂ = 1/2 − t α₃ = t α₄ = 1/2 − t",
    ]),
    "an idle row": ("(0,0) | (2,0), (2,5)", {}, ["with α = 0: row 3", "b and α is unique"]),
    "removals": ("0, 3 | 4, 5", {}, [
        "2 x = 2 2 misclassified", "3 x = 4 1 still classified right", "leave-one-out error is 1/4",
    ]),
    "no separation": (XOR, {}, [
        "not separable", "(1/2)x₁ + (1/2)x₂ = (0, 0)", "(1/2)x₃ + (1/2)x₄ = (0, 0)",
        "a soft margin", "φ(x) = (x², √2·xy, y², √2·x, √2·y, 1)", "−(√2/2)φ₂ = 0", "−xy = 0",
    ]),
    "a row in both classes": ("0, 1 | 1", {}, ["rows 2 and 3 are the same point"]),
    "a worse line": (TWO_POINTS, {"line": "x = 0.5"}, ["3/2 against √10/2", "94.8%"]),
    "the best line": (TWO_POINTS, {"line": "-3x+y+1=0"}, ["is optimal", "face the positive class"]),
    "a wrong line": ("(0,0) | (2,0), (0,1)", {"line": "y = 1/2"}, ["puts row 2 on the wrong side"]),
    "zero is positive": (TWO_POINTS, {"at": [(1, 2), (0, 0)]}, [
        "(1, 2) 0 0 +, on the boundary", "(0, 0) −1/5 √10/10 ≈ 0.3162 −",
    ]),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_it_says(name):
    points, options, phrases = CASES[name]
    text = words(points, **options)
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_the_working_comes_only_when_asked_for_and_after_the_answer():
    assert explain(TWO_POINTS, steps=True).text().startswith(explain(TWO_POINTS).text())
    assert "Lagrang" not in words(TWO_POINTS)


def test_it_takes_results_and_data_frames():
    X, y = [(-1, 1), (2, 0)], ["−", "+"]
    assert words(solve_exact(X, y)) == words(X, y) == words(TWO_POINTS)
    assert words(audit(X, y, (1, 0), -0.5)) == words(X, y, line=((1, 0), "-1/2"))
    frame = pd.DataFrame(X, index=["P", "Q"], columns=["height", "weight"])
    text = words(frame, y, line="height = 0")
    assert "x (height), y (weight)" in text
    assert "rows P and Q" in text


@pytest.mark.parametrize("at", ["(1,3)", "1,3", (1, 3), ["1", "3"], [(1, 3)], np.array([[1, 3]])])
def test_ways_to_give_a_new_point(at):
    assert [q["value"] for q in explain(TWO_POINTS, at=at).to_dict()["queries"]] == ["-1/5"]


def test_a_line_with_a_kernel_is_refused():
    with pytest.raises(InputError, match="without a kernel"):
        explain(XOR, kernel="poly", line="x = 0")


def test_a_long_table_is_cut_to_the_rows_that_matter_but_json_is_whole():
    X = np.random.default_rng(0).normal(size=(500, 2))
    y = X.sum(axis=1) > 0
    result = explain(X, y, names=[f"r{i}" for i in range(500)])
    shown = [
        row.split()[0] for row in result.text().splitlines() if row[:2].strip("0123456789") == "r"
    ]
    assert len(set(shown)) == 3 + 8
    assert {f"r{i}" for i in result.solution.support} <= set(shown)
    assert explain(X, y, all_rows=True).text().count("past margin") == 500 - 3
    record = json.loads(result.json())
    assert list(map(F, record["signed_margins"])) == list(result.solution.signed_margins)


def test_json_says_whether_a_hard_margin_exists_whatever_c_is():
    assert explain("0, 1, 2 | 3", C="1/100").to_dict()["separable"] is True
    assert explain(XOR, C=1).to_dict()["separable"] is False
    record = explain(XOR).to_dict()
    assert (record["separable"], record["w"], record["overlap"]["point"]) == (
        False,
        None,
        ["0", "0"],
    )


@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"kernel": "poly"}], ids=str)
def test_any_small_problem_can_be_explained_in_full(options):
    for seed in range(120):
        X, y, C = small_problem(seed)
        line = None if "kernel" in options else "x1 = 0"
        result = explain(X, y, C, steps=True, line=line, at=[X[0]], **options)
        assert not set("⟮⟯𝐰𝐱${}\0") & set(result.text()), seed
        assert result.latex().isascii(), seed
        boundary = json.loads(result.json())["boundary"]
        if boundary and line:
            w, b = parse_line(boundary, result.solution.problem)
            assert all(value.denominator == 1 for value in (*w, b))
            assert audit(X, y, w, b, C=C, **options).optimal, seed
