"""New rows are read as training's were, however few they are and whatever comes late."""

import numpy as np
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
    [("{a},,{c},{y}", "{a},{b},{c},{y}"), ("{a},,{b},{c},{y}", "{a},{a},{b},{c},{y}")],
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
