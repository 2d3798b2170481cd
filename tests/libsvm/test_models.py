import json
import re
from pathlib import Path

import numpy as np
import pytest
from command_line import exit_code
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from libsvm_problems import as_text, column, problem, run
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, LinearSVC, load, save
from widemargin.core.errors import InputError
from widemargin.model.foreign import reordered
from widemargin.model.predict import decision_values, probabilities

BINARY = """svm_type c_svc
kernel_type rbf
gamma 0.5
nr_class 2
total_sv 2
rho 0.25
label 1 -1
probA -2
probB 5
nr_sv 1 1
SV
1 1:1 3:2
-1 2:1
"""
# At x = 1 each class wins one pair, and at x = 0 every decision value is zero.
CYCLE = """svm_type c_svc
kernel_type linear
nr_class 3
total_sv 2
rho 0 0 0
label {} {} {}
nr_sv 1 1 0
SV
1 -1 1:1
0 9 1:1
"""
ONE_CLASS = "svm_type one_class\nkernel_type linear\nnr_class 2\ntotal_sv 1\nrho 2\nSV\n1 1:1\n"


def loaded(text):
    Path("model").write_text(text)
    return load("model")


def every_route(X):
    """Predictions from `load`, after `save`, after `export`, and from each command."""
    X, model = np.array(X, float), load("model")
    save(model, "model.wm")
    run("export model.wm --to libsvm -o again", data=as_text(X, np.ones(len(X), int)))
    found = [model.predict(X).tolist(), load("model.wm").predict(X).tolist()]
    for path in ("model", "again"):
        run(f"svm-predict data {path} out")
        found += [column("out").tolist(), list(map(int, run(f"predict {path} data").split()[1:]))]
    assert all(predictions == found[0] for predictions in found)
    return found[0]


@pytest.mark.parametrize("labels", [(1, 2, 3), (3, 1, 2), (2, 3, 1), (3, 2, 1)])
def test_a_tied_vote_goes_to_the_earliest_class_and_zero_to_the_later(labels):
    assert loaded(CYCLE.format(*labels)).classes_.tolist() == [1, 2, 3]
    assert every_route([[1], [0]]) == [labels[0], labels[2]]


@pytest.mark.parametrize("labels", [(1, -1), (-1, 1)])
def test_zero_goes_to_the_later_of_two_classes(labels):
    header = "c_svc\nlabel {} {}\nnr_sv 1 0".format(*labels)
    loaded(ONE_CLASS.replace("one_class", header))
    assert every_route([[3], [2]]) == list(labels)


def test_a_row_on_a_one_class_boundary_is_an_outlier():
    loaded(ONE_CLASS)
    assert every_route([[2], [3]]) == [-1, 1]


def test_calibration_changes_no_prediction():
    model = loaded(BINARY)
    value = 1 - np.exp(-3) - 0.25
    assert model.predict_proba([[1, 0, 2]])[0, 1] == pytest.approx(1 / (1 + np.exp(5 - 2 * value)))
    assert every_route([[1, 0, 2]]) == [1]


@pytest.mark.parametrize("layout", [np.array, sparse.csr_matrix, sparse.csr_array])
@pytest.mark.parametrize(("width", "n"), [(2, 3), (3, 3), (7, 3), (7, 20_000)])
def test_rows_may_have_any_width_and_all_of_it_counts(layout, width, n):
    X = np.random.default_rng(0).normal(size=(n, width))
    vectors = np.zeros((2, 7))
    vectors[:, :3] = [1, 0, 2], [0, 1, 0]
    distances = np.square(np.pad(X, [(0, 0), (0, 7 - width)])[:, None] - vectors).sum(axis=2)
    expected = np.exp(-0.5 * distances) @ [1, -1] - 0.25
    assert loaded(BINARY).decision_function(layout(X)) == pytest.approx(expected)
    assert load("model").predict(layout(X)).tolist() == np.sign(expected).tolist()


def test_a_feature_that_the_model_lacks_counts_in_the_commands_too():
    loaded(BINARY)
    data = "1 1:1 3:2\n-1 0:9 1:1 3:2\n-1 1:1 3:2 2000000000:9\n"
    assert "(3/3)" in run("svm-predict data model out", data=data)
    assert run("predict model data").split() == ["prediction", "1", "-1", "-1"]
    assert json.loads(run("evaluate model data --json"))["accuracy"] == 1
    assert run("predict model table", table="a,b,c\n1,0,2\n").split() == ["prediction", "1"]
    assert "features need 3" in run("predict model table", fails=True, table="a,b\n1,0\n")


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("layout", [np.array, sparse.csr_matrix])
def test_reordering_classes_keeps_each_ones_probability(kernel, layout):
    X, y = problem()
    model = SVC(kernel=kernel, probability=True).fit(layout(X), y).model_
    order = np.array([2, 0, 3, 1])
    moved = reordered(model, order)
    assert probabilities(moved, X) == pytest.approx(probabilities(model, X)[:, order])
    back = reordered(moved, order.argsort())
    assert np.array_equal(decision_values(back, X), decision_values(model, X))


@pytest.mark.parametrize("kind", [SVC, LinearSVC])
def test_an_exported_model_keeps_its_own_side_of_the_boundary(kind):
    model = SVC(kernel="linear") if kind is SVC else LinearSVC(fit_intercept=False)
    save(model.fit([[-1], [1]], [-1, 1]), "model.wm")
    run("export model.wm --to libsvm -o model")
    assert "label 1 -1\n" in Path("model").read_text()
    assert load("model").predict([[0]]).tolist() == model.predict([[0]]).tolist()


def test_categories_are_refused_by_name():
    rows = (f"{n % 7},{'red' if n % 3 else 'blue'},{n % 2}\n" for n in range(40))
    run("fit table.csv", **{"table.csv": "size,colour,kind\n" + "".join(rows)})
    assert "'colour'" in run("export table.wm --to libsvm -o model", fails=True)
    assert not list(Path().glob("model*"))


def test_a_regression_on_libsvm_text_is_exported_in_its_own_units():
    X, y = problem(3)
    run("fit data -o model.wm", data=as_text(X * 50 + 3, y * 1000 + 7, first_index=3))
    run("export model.wm --to libsvm -o model")
    run("svm-predict scaled model out", scaled=run("svm-scale -r model.range data"))
    expected = np.array(run("predict model.wm data").split()[1:], float)
    assert column("out") == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("model", [SVC(), LinearSVC()], ids=str)
@pytest.mark.parametrize("centres", [True, False])
def test_export_says_when_six_digits_cannot_hold_a_scaled_column(model, centres, capsys):
    X = np.random.default_rng(0).normal(size=(100, 1))
    pipeline = make_pipeline(StandardScaler(with_mean=centres), model)
    save(pipeline.fit(1.7e9 + 3600 * X, X[:, 0] > 0), "model.wm")
    assert not exit_code(["export", "model.wm", "--to", "libsvm", "-o", "model"])
    assert ("six digits" in "".join(capsys.readouterr())) != centres


def test_export_to_onnx():
    runtime = pytest.importorskip("onnxruntime")
    model, X = loaded(BINARY), np.array([[1.0, 0, 2], [0, 1, 0]])
    run("export model --to onnx -o model.onnx")
    found = runtime.InferenceSession("model.onnx").run(None, {"X": X})[0]
    assert found.tolist() == model.predict(X).tolist() == [1, -1]


def test_labels_that_are_not_whole_numbers_get_a_list():
    save(SVC().fit([[0], [1], [2]], ["+", "-", "a\nb"]), "model.wm")
    run("export model.wm --to libsvm -o model")
    assert Path("model.labels").read_text() == "0 +\n1 -\n2 'a\\nb'\n"
    assert "votes tie" in run.notes
    Path("model.wm").rename("other.labels")
    assert "also an input" in run("export other.labels --to libsvm -o other", fails=True)
    assert not Path("other").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("c_svc", "c_svm", "line 1: svm_type is 'c_svm'"),
        ("svm_type c_svc", "solver_type L2R_LR", "line 1: .* LIBLINEAR"),
        ("gamma 0.5\n", "", "no gamma line"),
        ("gamma 0.5", "gamma -1", "line 3: gamma is negative"),
        ("gamma 0.5", "gamma nan", "line 3: gamma takes only numbers"),
        ("gamma", "beta", "line 3: 'beta' has no place"),
        ("gamma 0.5", "gamma 1\ngamma 2", "line 4: gamma comes twice"),
        ("nr_class 2", "nr_class 2000000000", "line 4: .* from 1 to 1,000"),
        ("rho 0.25", "rho 1 2", "line 6: rho has 2 values, but needs 1"),
        ("label 1 -1", "label 1 1", "line 7: a label comes twice"),
        ("label 1 -1", "label 1.25 1.75", "line 7: label takes only whole numbers"),
        ("probB 5\n", "", "no probB line"),
        ("nr_sv 1 1", "nr_sv 2 1", "line 10: nr_sv does not add up"),
        ("-1 2:1\n", "-1 2:1\n1 1:1\n", "should have 2 support vectors, but it has 3"),
        ("-1 2:1", "2:1", "line 13: expected 1 coefficient"),
        ("-1 2:1", "-1 -1 2:1", "line 13: expected index:value"),
        ("rbf", "precomputed", "line 12: with a precomputed kernel"),
    ],
)
def test_a_damaged_model_is_refused_with_its_line(old, new, message):
    with pytest.raises(InputError, match=message):
        loaded(BINARY.replace(old, new))


def test_a_model_that_is_cut_anywhere_is_refused():
    for end in range(len(BINARY)):
        with pytest.raises(InputError):
            loaded(BINARY[:end])


WORDS = "0 1 -1 2 3 0.5 1e99 1e-320 2147483646 nan x y SV 0:1 1:0 3:1e99 # é precomputed polynomial"
EDITS = st.lists(
    st.tuples(st.integers(0, 80), st.sampled_from([*WORDS.split(), "", "\n", "one_class"])),
    min_size=1,
    max_size=3,
)


def edited(text, edits):
    words = re.findall(r"\S+|\n", text)
    for place, word in edits:
        words[place % len(words)] = word
    return " ".join(words).removesuffix(" ")


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("svm-predict -b 1 data edited out", BINARY),
        ("export edited --to libsvm -o out", CYCLE.format(3, 1, 2)),
        ("svm-scale -r edited data", "y\n0 1\n2 5\nx\n-1 1\n1 0 4\n3 2 6\n"),
        ("svm-train edited", "1 1:1 2:3\n-1 1:2\n1 3:1\n"),
    ],
    ids=["model", "export", "ranges", "data"],
)
@settings(derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))
@given(edits=EDITS)
def test_an_edited_file_works_or_is_refused(line, text, edits):
    result = run(line, fails=None, edited=edited(text, edits), data="1 1:1 3:2\n2\n")
    assert not result.startswith("widemargin:") or "edited" in result or "kernel" in result
