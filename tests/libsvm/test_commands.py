import gzip
import io
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from libsvm_problems import as_text, column, problem, run
from sklearn import svm

from widemargin import load
from widemargin.files.libsvm.fields import MAX_INDEX
from widemargin.files.libsvm.writing import exactly, to_six_digits

TWO = "-1 1:-1\n+1 1:1\n"


def test_the_defaults_and_the_result_line():
    X, y = problem()
    Path("folder").mkdir()
    Path("folder/data").write_text(as_text(X, y))
    assert run("svm-train -q folder/data") == ""
    expected = svm.SVC(gamma=1 / 5).fit(X, y).predict(X)
    right = np.count_nonzero(expected == y)
    assert run("svm-predict folder/data data.model out") == (
        f"Accuracy = {right / 1.2:g}% ({right}/120) (classification)\n"
    )
    assert Path("out").read_text() == "".join(f"{label}\n" for label in expected)
    assert run("svm-predict -q folder/data data.model out") == ""


def test_a_regressions_result_lines():
    X, y = problem(3)
    run("svm-train -s 3 data", data=as_text(X, y))
    printed, predictions = run("svm-predict data data.model out"), column("out")
    correlation = np.corrcoef(predictions, y)[0, 1]
    assert printed.splitlines() == [
        f"Mean squared error = {np.mean((predictions - y) ** 2):g} (regression)",
        f"Squared correlation coefficient = {correlation**2:g} (regression)",
    ]


def test_the_model_of_two_points():
    run("svm-train -t 0 -h 0 -w-1 5 data", data=TWO)
    assert Path("data.model").read_text() == (
        "svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho 0\nlabel 1 -1\n"
        "nr_sv 1 1\nSV\n0.5 1:1 \n-0.5 1:-1 \n"
    )


def test_index_zero_is_a_feature_in_every_file():
    run("svm-train data", data="1 1:5\n0 0:7\n")
    assert run("svm-predict test data.model out", test="1 1:5\n").startswith("Accuracy = 100%")
    assert load("data.model").predict([[0, 5], [7, 0]]).tolist() == [1, 0]


def test_close_points_far_from_the_origin_keep_their_digits():
    run("svm-train -g 1000 -c 100 -e 1e-7 data", data="-1 1:1000000.02\n1 1:1000000.04\n")
    values = load("data.model").decision_function([[1000000.02], [1000000.04]])
    assert values == pytest.approx([-1, 1], abs=1e-6)


@pytest.mark.parametrize("kernel", [0, 2])
def test_the_largest_index_costs_no_memory(kernel):
    data = f"1 {MAX_INDEX}:1\n2 5:1\n3 77777777:1\n"
    run(f"svm-train -t {kernel} -g 1 data", data=data)
    run("export data.model --to libsvm -o again")
    assert run("svm-predict data again out").startswith("Accuracy = 100%")
    assert run("svm-scale -l 0 data") == data.replace("\n", " \n")


def test_one_class_of_rows_gives_a_model_that_predicts_it():
    run("svm-train -b 1 data", data="4 1:1\n4 1:2\n")
    assert "every row is of class 4" in run.notes
    run("svm-predict -b 1 data data.model out")
    assert Path("out").read_text() == "labels 4\n4 1\n4 1\n"
    assert run("svm-train -v 2 data", data=TWO) == "Cross Validation Accuracy = 0%\n"


def test_a_regression_may_have_no_support_vectors():
    run("svm-train -s 3 -p 1 data", data="5 1:1\n5.5 1:2\n6 1:3\n")
    assert "coefficient = nan" in run("svm-predict data data.model out")
    assert column("out").tolist() == [5.5] * 3


def test_precomputed_rows_may_come_in_any_order():
    X, y = problem()
    rows = np.column_stack([np.arange(1, 121), X @ X.T])[::-1][:100]
    run("svm-train -t 4 -e 1e-7 kernel", kernel=as_text(rows, y[::-1][:100], 0))
    run("svm-train -t 0 -e 1e-7 data", data=as_text(X[::-1][:100], y[::-1][:100]))
    expected = load("data.model").decision_function(X)
    assert load("kernel.model").decision_function(X @ X.T) == pytest.approx(expected, abs=1e-4)
    error = run("svm-predict short kernel.model out", fails=True, short="1 0:1 1:2\n")
    assert "short, line 1: The model needs each row's kernel value" in error


def test_gzip_and_standard_input(monkeypatch):
    Path("data.gz").write_bytes(gzip.compress(TWO.encode()))
    run("svm-train data.gz model")
    with Path("data.gz").open("rb") as stream:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream))
        assert run("svm-predict - model out").startswith("Accuracy = 100% (2/2)")


@pytest.mark.parametrize(
    ("line", "data", "message"),
    [
        ("svm-train", TWO, r"usage: widemargin svm-train \[options\] training_file"),
        ("svm-train -x 1 data", TWO, "no option '-x'"),
        ("svm-train data -c", TWO, "'-c' takes a number, but is at the end"),
        ("svm-train -h data", TWO, "-h takes 0 or 1, not 'data'"),
        ("svm-train -s 5 data", TWO, "-s takes a whole number from 0 to 4"),
        ("svm-train -c 0 data", TWO, "-c must be a positive"),
        ("svm-train -g nan data", TWO, "-g takes a number that is not negative"),
        ("svm-train -wcat 2 data", TWO, "label in -wLABEL takes a whole number"),
        ("svm-train -v 1 data", TWO, "-v takes a whole number from 2"),
        ("svm-train -s 1 -n 0.9 data", TWO + "1 1:2\n", "-n 0.9 is infeasible.* Lower -n.$"),
        ("svm-train data", "1.25 1:1\n1.75 1:2\n", "line 1: the label is '1.25'"),
        ("svm-train data", "1 1:1\ncat 1:2\n", "line 2: the label must be a number"),
        ("svm-train data", "1 1:1\n2 1:1e200\n", "line 2: a number is beyond the limit"),
        ("svm-train data", "".join(f"{n}\n" for n in range(1001)), "1,001 classes.*add -s 3"),
        ("svm-train -t 4 data", "1 0:1 1:1\n2 0:2 1:1\n", "line 2: with a precomputed kernel"),
        ("svm-train data data", TWO, "data is also an input"),
        ("svm-predict data model data", TWO, "data is also an input"),
        ("svm-predict data model model", TWO, "model is also an input"),
        ("svm-predict data data out", TWO, "data is not a LIBSVM model"),
        ("svm-predict -b 1 data model out", TWO, "no probability estimates"),
        ("svm-predict data model out", TWO + "1 1:x\n", "data, line 3: expected"),
        ("svm-scale -s data data", TWO, "data is also an input"),
        ("svm-scale -l 1 data", TWO, "lower limit, 1, is not under the upper, 1"),
        ("svm-scale -s a -r b data", TWO, "only one of them"),
        ("svm-scale -r model data", TWO, "model, line 1: expected the line 'x'"),
        ("export model --to libsvm -o model", TWO, "model is also an input"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named_and_changes_no_file(line, data, message):
    run("svm-train two model", two=TWO, data=data, out="old")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert re.search(message, run(line, fails=True))
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("block", [8, 1000])
def test_scaling_counts_absent_zeros_drops_constants_and_clips_nothing(block, monkeypatch):
    monkeypatch.setattr("widemargin.files.text.BLOCK_BYTES", block)
    monkeypatch.setattr(sys.modules["widemargin.cli.libsvm.scale"], "_HELD_BLOCKS", 1)
    data = "+1 1:10 2:3 3:4\n-1 1:20 2:3\n3 1:15 2:3 3:1\n"
    assert run("svm-scale -s range data", data=data) == "1 1:-1 3:1 \n-1 1:1 3:-1 \n3 3:-0.5 \n"
    assert Path("range").read_text() == "x\n-1 1\n1 10 20\n3 0 4\n"
    assert run("svm-scale -r range test", test="2 1:30 9:1\n") == "2 1:3 3:-1 \n"
    assert "left out: 9." in run.notes
    assert run("svm-scale -l 0 -y 0 2 -s range data") == "1 3:1 \n0 1:1 \n2 1:0.5 3:0.25 \n"
    assert run("svm-scale -r range test") == "1.5 1:2 \n"


@pytest.mark.skipif(not shutil.which("svm-scale"), reason="needs LIBSVM's programs")
@pytest.mark.parametrize("flags", ["", "-l 0", "-l -300 -u 1e7 -y 0 1"])
def test_scaling_gives_the_bytes_that_libsvm_does(flags, monkeypatch):
    monkeypatch.setattr("widemargin.files.libsvm.ranges._ENTRIES_AT_ONCE", 200)
    monkeypatch.setattr("widemargin.files.libsvm.writing._BLOCK_ENTRIES", 64)
    monkeypatch.setattr("widemargin.files.text.BLOCK_BYTES", 100)
    X, y = problem(3)
    ours = run(f"svm-scale {flags} -s ours data", data=as_text(X.clip([0, 0, -9, -9, 0]), y + 0.0))
    command = ["svm-scale", *flags.split(), "-s", "theirs", "data"]
    assert ours == subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert Path("ours").read_text() == Path("theirs").read_text()


NEAR_TIES = st.builds(
    lambda n, k: (n + 0.5) / 10**k, st.integers(-999_999, 999_999), st.integers(4, 10)
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.floats(-11, 11) | st.floats(allow_nan=False) | NEAR_TIES, min_size=1))
def test_numbers_are_spelt_as_c_spells_them(values):
    values = np.array([*values, 0.0001, 0.9999996, 0.09999996, 1.0, 0.1, 0.001]) + 0.0
    spelt = [text.tobytes().replace(b"\0", b"") for text in to_six_digits(values)[:, None]]
    assert spelt == [b"%g" % value for value in values]
    assert list(map(float, exactly(values))) == values.tolist()


def test_no_command_imports_scikit_learn_and_only_training_loads_numba():
    run("svm-train data model", data=TWO)
    script = """if True:
        import contextlib, sys
        from widemargin.cli import main
        for line in "svm-scale data", "svm-predict data model out", "svm-train -b 1 data":
            with contextlib.suppress(SystemExit):
                main(line.split())
            print("loaded:", *{"sklearn", "numba"} & set(sys.modules))
    """
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert re.findall("loaded:(.*)", printed) == ["", "", " numba"]
    assert Path("data.model").exists()


def test_a_linear_model_of_many_pairs_predicts_without_its_weights(monkeypatch):
    X, y = problem(labels=range(5), n=5)
    run("svm-train -t 0 data", data=as_text(np.eye(5) + X / 9, y))
    monkeypatch.setattr("widemargin.files.libsvm.predictions._MOST_WEIGHTS", 0)
    monkeypatch.delattr("widemargin.model.foreign.summed_vectors")
    assert "(5/5)" in run("svm-predict data data.model out")
