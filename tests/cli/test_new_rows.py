"""New rows are read as training's were, however few they are and whatever comes late."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from widemargin import load
from widemargin.files import text
from widemargin.files.tables import delimited

VALUES = np.random.default_rng(0).random((200, 3)).round(3)
LABELS = [str(int(c < 0.5)) for c in VALUES[:, 2]]


def lines(pattern, rows=slice(None)):
    """`pattern` places the columns a, b, c and the label y."""
    cells = zip(VALUES[rows].tolist(), LABELS[rows], strict=True)
    return "".join(pattern.format(a=a, b=b, c=c, y=y) + "\n" for (a, b, c), y in cells)


@pytest.fixture
def predict(run, monkeypatch):
    run("fit data --no-score", data=lines("{a},{b},{c},{y}"))
    monkeypatch.setattr(text, "BLOCK_BYTES", 500)
    return lambda new, fails=False: run("predict data.wm new", fails, new=new)


@pytest.mark.parametrize("pattern", ["{a},{b},{c},", "{a},{b},,{c},{y}", ",{a},{b},{c},{y},"])
def test_a_spacer_is_skipped(predict, pattern):
    assert predict(lines(pattern))[0] == predict(lines("{a},{b},{c}"))[0]


@pytest.mark.parametrize("empty", [1, 100, 200])
def test_a_column_that_starts_empty_holds_gaps(predict, empty):
    def written(gap):
        return lines(f"{{a}},{gap},{{c}}", slice(empty)) + lines("{a},{b},{c}", slice(empty, None))

    assert predict(written("")) == predict(written("NA"))


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("{a},,{c},{y}", "{a},{b},{c},{y}"),
        ("{a},,{c},{y},", "{a},,{c},{y},"),
        ("{a},,{b},{c},{y}", "{a},{a},{b},{c},{y}"),
    ],
)
def test_an_empty_column_never_shifts_the_others(predict, first, later):
    message = predict(lines(first) + lines(later), fails=True)
    assert "column 2 starts empty and has no name" in message


@pytest.mark.parametrize("polars_from", [1, 10**6])
def test_a_decimal_comma_that_shows_late_is_not_missed(run, monkeypatch, polars_from):
    def table(*patterns):
        rows = (pattern.format(n % 9 + 1, n % 9 > 4) for pattern in patterns for n in range(200))
        return "amount\thigh\n" + "\n".join(rows)

    whole, cents = "{}.456\t{}", "{}.456,5\t{}"
    run("fit data --no-score", data=table(cents))
    monkeypatch.setattr(text, "BLOCK_BYTES", 500)
    monkeypatch.setattr(delimited, "POLARS_FROM_BYTES", polars_from)
    assert "Say which with --decimal" in run("predict data.wm new", True, new=table(whole, cents))
    assert run("predict data.wm new --decimal comma") == run(
        "predict data.wm new", new=table(cents, whole)
    )


def test_a_code_for_gaps_is_found_in_float32(run):
    coded = pl.DataFrame({"x": np.where(VALUES[:, 0] < 0.1, -999.9, VALUES[:, 2]), "y": LABELS})
    single = coded.cast({"x": pl.Float32})
    single.write_parquet("data")
    assert "gaps filled" in run("fit data --missing -999.9 --no-score")[0]
    prepare = load("data.wm")[0]
    expected = prepare.transform(coded.select("x"))
    assert np.abs(expected).max() < 3
    np.testing.assert_allclose(prepare.transform(single["x"].to_numpy()[:, None]), expected, 1e-4)


def test_a_mostly_empty_column_with_a_unit_is_a_number(run):
    rows = (f"{n % 7},{f'{n / 10} kg' if n % 17 == 0 else ''},{n % 2}" for n in range(3000))
    run("fit data --no-score", data="x,weight,y\n" + "\n".join(rows))
    assert load("data.wm")[-1].n_features_in_ == 2


def fit_on(run, header, rows, options=""):
    run(f"fit data --no-score {options}", data="\n".join([header, *rows]))


@pytest.mark.parametrize("first", ["red,,small", "red,?,small", "NA,NA,NA"])
def test_a_first_row_without_numbers_is_not_lost_as_a_header(run, first):
    colours, sizes = ["red", "blue", "green"], ["small", "large"]
    fit_on(run, "", (f"{colours[n % 3]},{n % 7}.5,{sizes[n % 2]},{n % 3 > 0}" for n in range(60)))
    new = f"{first}\nblue,0.5,large\ngreen,0.2,small\n"
    assert "line 1 may be a row of data" in run("predict data.wm new", True, new=new)
    assert len(run("predict data.wm new --no-header")[0].split()) == 4


@pytest.mark.parametrize("first", [",", "-,-"])
def test_an_empty_first_row_is_mentioned(run, first):
    fit_on(run, "a,b,y", (f"{n},{n % 3},{n > 9}" for n in range(20)))
    assert "such as line 2," in run("predict data.wm new", new=f"a,b\n{first}\n9,1\n1,1\n")[1]


@pytest.mark.parametrize("polars_from", [1, 10**6])
def test_a_model_of_decimal_commas_doubts_a_point_before_three_digits(
    run, monkeypatch, polars_from
):
    fit_on(run, "price;w;y", (f"{n % 9 + 1}.500;{n % 4},5;{n % 9 > 4}" for n in range(60)))
    monkeypatch.setattr(delimited, "POLARS_FROM_BYTES", polars_from)
    assert "could be 8.500 or 8500" in run("predict data.wm new", True, new="price,w\n8.500,3\n")
    for new in ("price,w\n8500.5,3.5\n", "price;w\n8.500;3,5\n"):
        assert run("predict data.wm new", new=new)[0].split()[1:] == ["True"]


def test_one_column_is_not_split_at_its_decimal_commas(run):
    fit_on(run, "dose;effect", (f"{n % 3},9;{n % 3 > 0}" for n in range(30)))
    assert "--separator" in run("predict data.wm new", True, new="dose\n0,9\n1,9\n")
    assert run("predict data.wm new --separator tab")[0].split()[1:] == ["False", "True"]


@pytest.mark.parametrize(
    ("usual", "code", "new"),
    [("{}kg", "0kg", "0kg"), ("{}A", "N/A", "N/A"), ("{},5", "99,9", "99.9")],
)
def test_a_gap_is_found_despite_a_unit_or_another_mark(run, usual, code, new):
    rows = (f"{usual.format(n) if n % 5 else code};{n % 2};{n > 30}" for n in range(60))
    fit_on(run, "w;z;y", rows, f"--missing {code}")
    assert "Filled 1 gap" in run("predict data.wm new", new=f"w,z\n{new},1\n")[1]


def test_an_unused_column_does_not_overrule_the_order_of_dates(run):
    fit_on(run, "day,y", (f"{n % 28 + 1}/{n % 12 + 1}/2024,{n % 12 > 5}" for n in range(60)))
    assert "--dates" in run("predict data.wm new", True, new="day,note\n02/11/2024,12/25/2023\n")


def test_a_thousand_with_a_comma_is_not_the_category_one(run):
    fit_on(run, "pack,y", (f"{10 ** (n % 4)},{n % 3 > 0}" for n in range(60)), "--categorical pack")
    assert "'1,000'" in run("predict data.wm new", new='pack,z\n"1,000",1\n')[1]


@pytest.mark.parametrize("unit", ["ns", "s"])
def test_durations_are_in_seconds_from_either_library(run, unit):
    spans = np.arange(100).astype("m8[s]")
    pl.DataFrame({"d": spans.astype("m8[ms]"), "y": np.arange(100) > 50}).write_parquet("data")
    run("fit data --no-score --keep d")
    new = pd.DataFrame({"d": spans[[10, 90]].astype(f"m8[{unit}]")})
    assert load("data.wm").predict(new).tolist() == ["false", "true"]
