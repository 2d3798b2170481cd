"""How a table's columns and target are understood."""

import csv
import datetime
import io

import numpy as np
import pytest

from widemargin.core.errors import InputError
from widemargin.files.dates import date_readings
from widemargin.files.prediction_text import csv_cell
from widemargin.files.reading import Reading
from widemargin.files.rows.columns import MAX_CATEGORIES, read_column
from widemargin.files.rows.targets import read_target
from widemargin.files.rows.training import Choices, training_set
from widemargin.files.rows.words import Vocabulary
from widemargin.files.tables.cells import ListCells
from widemargin.files.tables.table import Table

RNG = np.random.default_rng(0)
NOISE, Y = RNG.normal(size=60).round(3), np.arange(60) // 30
DAY = (datetime.date(2024, 3, 17) - datetime.date(1970, 1, 1)).days


def table_of(reading=None, **columns):
    cells = [ListCells(map(str, column)) for column in columns.values()]
    lines = range(2, 2 + len(cells[0]))
    return Table("a.csv", list(columns), cells, lines, True, reading or Reading(), ",")


def column_of(cells, **reading):
    return read_column(table_of(Reading(**reading), x=cells), 0, "")


def target_of(labels, task=None, name="y"):
    return read_target(table_of(**{name: labels}), 0, task)


def test_gaps_and_dressed_numbers():
    cells = ["1", "", "NA", "-", "$1,234.50", "(2)", "45%", "12,34,567", "-999", "Unknown"]
    found = column_of(cells, missing=("-999", "unknown"))
    gap = np.nan
    np.testing.assert_equal(found.floats, [1, gap, gap, gap, 1234.5, -2, 0.45, 1234567, gap, gap])


@pytest.mark.parametrize("others", [["1"], ["1", "2"] * 3, NOISE.tolist(), ["0", "1"] * 5000])
@pytest.mark.parametrize("typo", ["3O", "1.2.3", "twelve", "4 kg"])
def test_one_mistyped_cell_never_makes_categories(others, typo):
    with pytest.raises(
        InputError, match=f"line {len(others) + 2}, column 'x': '{typo}' is not a n"
    ):
        column_of([*others, typo])


def test_many_cells_with_a_unit_or_one_word_are_reported_too():
    with pytest.raises(InputError, match="'0 kg' is not a number, nor are 19 more"):
        column_of([*NOISE, *(f"{k} kg" for k in range(20))])
    with pytest.raises(InputError, match="'unknown' is not a number"):
        column_of([*NOISE, *["unknown"] * 20])


def test_levels_and_codes_that_are_mostly_digits_are_categories():
    assert column_of(["0", "1", "2", "3+"] * 10).categories == ["0", "1", "2", "3+"]
    assert column_of([*range(50), *(f"PC {k}" for k in range(20))]).kind == "category"


def test_codes_ticks_and_initials_are_categories():
    assert column_of(["02139", "10001"]).categories == ["02139", "10001"]
    (ticks,) = training_set(table_of(x=["1", "", "1"], y="aba"), Choices()).columns.used
    assert ticks.categories == ["", "1"]
    assert column_of(["Y", "Y", "y", "n"]).categories == ["n", "Y"]
    assert column_of(["01", "12"]).kind == column_of(["0.25", "1.50"]).kind == "number"


def test_a_unit_that_all_cells_share_is_dropped():
    found = column_of([f"{k},5 kg" for k in range(30)])
    assert (found.unit, found.floats.tolist()) == ("kg", [k + 0.5 for k in range(30)])
    with pytest.raises(InputError, match=r"line 32.*'500 g' is not a number"):
        column_of([*(f"{k} kg" for k in range(30)), "500 g"])


def test_a_value_that_drowns_its_column_is_named():
    def notes(cells):
        return training_set(table_of(x=cells, y=Y), Choices("y")).notes

    assert "line 61, column 'x': '999999' is so far" in notes([*NOISE[1:], 999999])[0]
    assert not notes(np.exp(2 * NOISE))


def test_words_are_one_category_in_any_case_but_short_codes_are_not():
    found = column_of(["Red", "red ", "red ", "NA", "", "Aa", "AA", "No", "no", "é", "e\u0301"])
    assert found.categories == ["", "AA", "Aa", "No", "red ", "é"]
    known = Vocabulary(["AA", "Aa", "red", "1", "None", "S"])
    texts = ["Aa", "aa", "RED", "1.0", "", "s", "blue"]
    assert list(map(known.find, texts)) == [1, -1, 2, 3, 4, 5, -1]


@pytest.mark.parametrize(
    "text",
    [
        *("2024-03-17", "2024/3/17", "17/03/2024", "3/17/24", "17.03.2024", "17-Mar-24"),
        *("17th March 2024", "March 17, 2024", "Sun, 17 Mar 2024", "2024-03-17T00:00:00Z"),
        *("2024-03-17 02:00+02:00", "3/17/2024 12:00 AM", "16/03/2024 19:00:00 -0500"),
    ],
)
def test_dates_in_any_spelling(text):
    found = column_of([text, ""])
    assert found.kind == "date"
    np.testing.assert_allclose(found.floats, [DAY, np.nan], rtol=1e-12)


@pytest.mark.parametrize("text", ["1.2.3", "10-19", "may", "2024.5", "31/02/2024", "A 1 B", "25"])
def test_what_is_no_date(text):
    assert date_readings(text) == (None, None)


def test_the_order_of_day_and_month_is_found_or_asked_for():
    assert np.diff(column_of(["01/03/2024", "17/03/2024"]).floats) == 16
    assert np.diff(column_of(["03/01/2024", "03/17/2024"]).floats) == 16
    assert np.diff(column_of(["01/02/2024", "01/03/2024"], dates="mdy").floats) == 1
    beside = table_of(a=["01/02/2024", "01/03/2024"], b=["17/03/2024"] * 2)
    assert np.diff(read_column(beside, 0, "").floats) == 29
    with pytest.raises(InputError, match=r"line 3.*'01/03/2024' could have.*--dates dmy"):
        column_of(["01/01/2024", "01/03/2024"])
    with pytest.raises(InputError, match=r"line 4.*'03/17/2024' is not a date with its day first"):
        column_of(["17/03/2024", "18/03/2024", "03/17/2024"])


@pytest.mark.parametrize(
    ("labels", "name", "task"),
    [
        (["a", "b", "c"] * 3, "y", "classification"),
        ([1.25, 1.75] * 3, "y", "classification"),
        ([*range(10)] * 30, "y", "classification"),
        ([*range(1, 106)] * 20, "y", "classification"),
        (np.repeat(range(1, 8), [211, 283, 35, 3, 9, 17, 20]), "y", "classification"),
        (np.repeat(range(3, 9), [10, 53, 681, 638, 199, 18]), "y", "regression"),
        (np.repeat(range(3, 9), [10, 53, 681, 638, 199, 18]), "Class", "classification"),
        ([*range(10)] * 30, "unit_price", "regression"),
        ([*range(2700, 6300, 25)] * 6, "y", "regression"),
        ([10, 25, 31, 47, 52, 68], "y", "regression"),
        (["0,5", "1,5", "2,25"], "y", "regression"),
        (NOISE, "label", "regression"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_classes_are_told_from_quantities(labels, name, task):
    assert target_of(labels, name=name).task == task


def test_the_task_can_be_named():
    assert target_of([0, 1] * 3, "regression").y.tolist() == [0, 1] * 3
    assert target_of([0.5, 1.5, 2.5], "classification").labels == ["0.5", "1.5", "2.5"]


def test_numbered_classes_sort_as_numbers_and_keep_their_commonest_spelling():
    target = target_of(["10", "1.0", "+1", "-1", "NA", "+1", "9"], "classification")
    assert target.classes.tolist() == [-1, 1, 9, 10]
    assert target.labels == ["-1", "+1", "9", "10"]
    assert target.y.tolist() == [3, 1, 1, 0, 1, 2]
    assert np.flatnonzero(~target.present).tolist() == [4]


@pytest.mark.parametrize(
    "pair",
    [("1.25", "1.75"), (2**60, 2**60 + 1), ("EU", "NA"), ("+", "-"), ("A", "a"), ("$1", "€1")],
)
@pytest.mark.parametrize("task", [None, "classification"])
def test_different_labels_are_never_merged(pair, task):
    assert target_of(pair * 2, task).y.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "a"], "only 'a'"),
        (["1", "1.0"], "only '?1"),
        (["", "NA"], "holds nothing"),
        ([0.1, 0.7, "2.5x"], "line 4.*not a number"),
        ([f"name {n}" for n in range(30)], "too many to be classes"),
        ([*range(1001)] * 5, "limit is 1,000 classes"),
    ],
)
def test_what_cannot_be_a_target(labels, message):
    with pytest.raises(InputError, match=message):
        target_of(labels)


def fate(name, cells, y=Y, **choices):
    table = table_of(**{name: cells}, noise=NOISE, y=y)
    return next((done.action for done in training_set(table, Choices(**choices)).set_aside), "used")


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("ring", range(1001, 1061), "identifier"),
        ("CustomerId", RNG.permutation(10**4)[:60], "identifier"),
        ("name", [f"bird {k}" for k in range(60)], "identifier"),
        ("site", ["", *["north"] * 59], "constant"),
        ("blank", [""] * 60, "constant"),
        ("alive", np.array(["no", "yes"])[Y], "the target"),
        ("died", ["", *(1 - Y[1:])], "the target"),
        ("reason", np.where(Y, RNG.choice(["cost", "moved"], 60), ""), "exactly one class"),
        ("Phone", RNG.integers(2e9, 9e9, 60), "identifier"),
        ("width", NOISE + 100 * Y, "used"),
        ("steps", np.arange(60) // 10, "used"),
        ("price", RNG.permutation(10**4)[:60], "used"),
        ("year", range(1961, 2021), "used"),
        ("acid", RNG.permutation(10**4)[:60], "used"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_set_aside(name, cells, expected):
    assert expected in fate(name, cells)
    assert fate(name, cells, keep=[name]) == "used" or expected == "constant"


def test_a_quantity_in_other_units_is_the_target_but_a_close_measurement_is_not():
    kilograms = RNG.uniform(40, 90, 60)
    assert "the target" in fate("pounds", (kilograms * 2.2046).round(1), kilograms)
    assert fate("girth", kilograms + RNG.normal(size=60), kilograms) == "used"


def test_too_many_categories_are_set_aside_or_refused():
    codes = [f"z{k}" for k in range(MAX_CATEGORIES + 1)] * 3
    table = table_of(code=codes, x=RNG.normal(size=len(codes)), y=np.arange(len(codes)) % 2)
    assert "over 1,000 categories" in training_set(table, Choices()).set_aside[0].action
    with pytest.raises(InputError, match=r"1,001 categories\. The limit is 1,000"):
        training_set(table, Choices(keep=["code"]))


def test_formulas_stay_text_and_other_labels_keep_their_spelling():
    kept = ["-1", "+1", "+", "-", "<script>", 'a,"b"', "a;=1", "é", "two\nlines"]
    formulas = ["=1+1", "@SUM(A1)", "-2+3", "+A1", " =1"]
    text = "\n".join(map(csv_cell, kept + formulas))
    cells = [cell for (cell,) in csv.reader(io.StringIO(text))]
    assert cells == [*kept, *(f"'{formula}" for formula in formulas)]
    assert '"a;=1"' in text
