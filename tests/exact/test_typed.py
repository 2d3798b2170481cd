from contextlib import suppress
from fractions import Fraction as F

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from widemargin.core.errors import InputError
from widemargin.exact.notation import to_ascii
from widemargin.exact.problem import make_problem
from widemargin.exact.typed import parse_labelled_points, parse_line, parse_points

PLANE = make_problem([(1, 2), (3, 5)], [0, 1], columns=["height", "leg length"])
seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)


def mapped(text):
    return make_problem([(2, -3), (5, 7)], [0, 1], feature_map=text)


@pytest.mark.parametrize(
    "text",
    [
        "-(-1,1), +(2,0.5)",
        "−(−1, 1) + (2, 1/2)",
        "-(-1;1); +(2;.5),",
        "(-1,1) -, (2,0.5) +",
        "(-1,1): -1, (2,0.5): +1",
        "(-1,1) | (2,0.5)",
        "-[-1,1], +[2,0.5]",
    ],
)
def test_ways_to_type_the_same_points(text):
    typed = parse_labelled_points(text)
    assert (typed.points, typed.labels, typed.names) == ([(-1, 1), (2, F(1, 2))], ["−", "+"], None)


@pytest.mark.parametrize("text", ["A-(0), B: +(1)", "A (0) -, B (1) +", "A(0) | B=(1)"])
def test_points_can_have_names(text):
    assert parse_labelled_points(text).names == ["A", "B"]


def test_one_dimension_needs_no_brackets_either_side_of_a_bar():
    typed = parse_labelled_points("-1, 3 | 4")
    assert (typed.points, typed.labels) == ([(-1,), (3,), (4,)], ["−", "−", "+"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("+(1,0), (2,0)", r"point 2, '\(2,0\)', has no class"),
        ("+(1,0), -(2,0", "has no partner"),
        ("+(1,0), -(2)", "point 2 has 1 coordinate, but point 1 has 2"),
        ("+(1,a), -(2,0)", "is 'a'"),
        ("+(1), -(2), 3", "'3' is not a point"),
        ("(1), 2, (3) | (4)", "neither a point"),
        ("1 | 2 | 3", "more than one"),
        ("", "no points"),
        ("+(1,5; 2), -(3,5; 4)", "'1,5; 2' has both commas and semicolons"),
        ("1,2; 3,4 | 5,6; 7,8", "has both commas and semicolons"),
        ("((1,2),+1), ((3,4),-1)", "brackets inside brackets"),
        ("+(sqrt(2),1), -(0,0)", "brackets inside brackets"),
        ("+(1 2), -(3 4)", "a value is '1 2'"),
    ],
)
def test_slips_in_points_are_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_labelled_points(text)


def test_new_points_with_and_without_brackets():
    assert parse_points("(1,2), (3,4)", 2, "at") == [(1, 2), (3, 4)]
    assert parse_points("1, 2", 2, "at") == [(1, 2)]
    assert parse_points("1, 2", 1, "at") == [(1,), (2,)]


@pytest.mark.parametrize(
    ("text", "w", "b"),
    [
        ("x = 0.5", (1, 0), F(-1, 2)),
        ("-3x+y+1=0", (-3, 1), 1),
        ("y = 1/2x − 1", (F(-1, 2), 1), 1),
        ("(x1 + x_2)/2 - 2(x₁ - 1)", (F(-3, 2), F(1, 2)), 2),
        ("2*height == leg length", (2, -1), 0),
        ("2^3 X = 1e-1Y", (8, F(-1, 10)), 0),
    ],
)
def test_lines(text, w, b):
    assert parse_line(text, PLANE) == (w, b)


def test_columns_called_y_and_x_keep_their_names():
    assert parse_line("x", make_problem([(1, 2), (3, 5)], [0, 1], columns="yx")) == ((0, 1), 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x*y = 1", "not straight"),
        ("1/x = 1", "not straight"),
        ("x = y = 1", "more than one equals"),
        ("x/0", "divides by zero"),
        ("x + z", "at character 5: 'z' is not understood"),
        ("x3 = 1", "'3' is not understood"),
        ("x +", "ends too early"),
        ("x = 9^9^9", "'\\^' is not understood"),
        ("x = 9^999999999", "limit of 40 factors"),
        ("x = (((9^9)^9)^9)^9", "limit of 40 factors"),
        ("x = 1e999999999", "more than 100 digits"),
        ("(" * 2000 + "x" + ")" * 2000, "nested more than 30"),
        ("x+" * 10**5, "longer than the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_lines_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_line(text, PLANE)


def test_python_is_never_run(tmp_path):
    witness = tmp_path / "ran"
    code = f"__import__('pathlib').Path({str(witness)!r}).touch()"
    for read in (mapped, lambda text: parse_line(text, PLANE)):
        with pytest.raises(InputError, match="not understood"):
            read(code)
    assert not witness.exists()


def test_the_longest_sum_allowed_is_read():
    assert parse_line("+".join("x" * 2500), PLANE) == ((2500, 0), 0)


expressions = st.recursive(
    st.sampled_from(["x", "y", "2", "1", "3"]),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from("+-*/"), inner).map("".join),
        st.builds(str.format, st.sampled_from(["({})", "-{}", "({})**2", "abs({})"]), inner),
    ),
    max_leaves=6,
)


@seeded
@given(expressions)
def test_a_map_has_pythons_value_and_prints_as_what_it_means(text):
    try:
        expected = [eval(text, {"x": x, "y": y}) for x, y in [(2, -3), (5, 7)]]
    except ZeroDivisionError:
        return
    problem = mapped(text)
    assert [float(value) for (value,) in problem.features] == pytest.approx(expected)
    if problem.space.names[0].count("|") <= 2:
        assert mapped(to_ascii(problem.space.names[0])).features == problem.features


@seeded
@given(st.text("xy12 .,;+-−*/^()|=√²e", max_size=14))
def test_any_text_is_read_or_refused_cleanly(text):
    with suppress(InputError):
        assert len(parse_line(text, PLANE)[0]) == 2
    with suppress(InputError):
        assert mapped(text).space.names
    with suppress(InputError):
        assert parse_labelled_points(text).points
