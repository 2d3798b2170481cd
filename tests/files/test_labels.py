import csv
import io

import pytest

from widemargin.core.errors import InputError
from widemargin.files.labels import count_right, find_classes
from widemargin.files.predictions import predictions_csv


def classes_of(labels):
    return find_classes([str(label) for label in labels], "y", lambda row: f"row {row}")


def test_numbers_sort_as_numbers_and_keep_their_commonest_spelling():
    classes = classes_of(["10", "1.0", "+1", "-1", "+1", "9"])
    assert classes.values.tolist() == [-1, 1, 9, 10]
    assert classes.labels == ["-1", "+1", "9", "10"]
    assert classes.codes.tolist() == [3, 1, 1, 0, 1, 2]
    assert classes.other_spellings == {"1.0": "+1"}


def test_two_ways_to_store_an_accent_are_one_class():
    assert classes_of(["\u00e9", "e\u0301", "f"]).codes.tolist() == [1, 1, 0]


@pytest.mark.parametrize("pair", [("1.25", "1.75"), (2**60, 2**60 + 1), ("EU", "NA"), ("+", "-")])
def test_different_labels_are_never_merged(pair):
    assert classes_of(pair * 2).codes.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "a"], "only 'a'"),
        (["1", "1.0"], "Two classes are needed"),
        (["a", "", "b"], "row 1: the label is missing"),
        (["0", "1", "NA"], "row 2: the label is missing"),
        ([0.1, 0.7, 2.5, 3.1], "continuous"),
        (["0,1", "0,7", "2,5"], "continuous"),
        ([*range(3000, 3090)] * 3, "continuous"),
        ([f"name {n}" for n in range(30)], "identifier"),
        ([*range(1001)] * 5, "limit is 1,000 classes"),
    ],
)
def test_what_cannot_be_classes(labels, message):
    with pytest.raises(InputError, match=message):
        classes_of(labels)


def test_accuracy_counts_labelled_rows_by_meaning():
    assert count_right(["+1", "+1", "-1", "-1", "-1"], ["1.0", "-1", "", "NA", "7"]) == (1, 3)


def test_formulas_stay_text_and_other_labels_keep_their_spelling():
    kept = ["-1", "+1", "+", "-", "<script>", 'a,"b"', "a;=1", "é"]
    formulas = ["=1+1", "@SUM(A1)", "-2+3", "+A1", " =1"]
    text = predictions_csv(kept + formulas)
    cells = [cell for (cell,) in csv.reader(io.StringIO(text))]
    assert cells == ["prediction", *kept, *(f"'{formula}" for formula in formulas)]
    assert '"a;=1"' in text
