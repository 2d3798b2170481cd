"""onnxruntime, running an exported model, is compared with the estimator that it came from."""

import json
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.reference import ReferenceEvaluator
from scipy import sparse

from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, load
from widemargin.core.errors import InputError
from widemargin.estimators.storage import to_saved
from widemargin.files.onnx import assembly, graph
from widemargin.files.onnx.export import write_onnx
from widemargin.model.preparation import Column, IndexedColumns, Preparation, Scaling, TableColumns

onnxruntime = pytest.importorskip("onnxruntime")


@pytest.fixture
def export(tmp_path):
    def run(estimator, preparation=None):
        write_onnx(tmp_path / "m.onnx", to_saved(estimator, preparation))
        onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        return onnxruntime.InferenceSession(tmp_path / "m.onnx", options)

    return run


def outputs(session, X):
    X = X.toarray() if sparse.issparse(X) else np.asarray(X, float)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, {"X": X}), strict=True))


def assert_same(session, estimator, X):
    found, methods = outputs(session, X), {"prediction": "predict"}
    if hasattr(estimator, "decision_function"):
        methods["decision"] = "decision_function"
    if hasattr(estimator, "predict_proba"):
        methods["probabilities"] = "predict_proba"
    assert list(found) == list(methods)
    for name, method in methods.items():
        expected = getattr(estimator, method)(X)
        assert found[name].shape == expected.shape
        if expected.dtype.kind == "f":
            assert_allclose(found[name], expected, rtol=1e-9, atol=1e-9)
        else:
            assert_array_equal(found[name], expected)


def blobs(n_classes, n=90, d=4):
    rng = np.random.default_rng(n_classes)
    y = np.arange(n) % n_classes
    return (
        rng.normal(size=(n_classes, d))[y] + rng.normal(size=(n, d)),
        y,
        rng.normal(size=(200, d)),
    )


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_every_kernel_model(export, kind, kernel):
    X, y, new = blobs(2)
    model = kind(kernel=kernel, gamma=0.13, coef0=0.3).fit(X, y)
    assert_same(export(model), model, new)


@pytest.mark.parametrize("n_classes", [2, 3, 7])
@pytest.mark.parametrize(
    "model",
    [
        SVC(),
        SVC(kernel="linear", break_ties=False),
        SVC(decision_function_shape="ovo"),
        SVC(probability=True, random_state=0),
        LinearSVC(),
        LinearSVC(penalty="l1", C=0.1),
        LinearSVR(),
    ],
    ids=repr,
)
def test_votes_scores_and_probabilities(export, model, n_classes):
    X, y, new = blobs(n_classes)
    assert_same(export(model.fit(X, y)), model, new)


@pytest.mark.parametrize(("break_ties", "winner"), [(True, "B"), (False, "A")])
def test_a_tied_vote(export, break_ties, winner):
    model = SVC(kernel="linear", C=100, break_ties=break_ties)
    model.fit([[0, 0], [0, 2], [4, 0], [0, 6]], list("AABC"))
    assert outputs(export(model), [[2.4, 3.8]])["prediction"].tolist() == [winner]


@pytest.mark.parametrize("model", [SVC(kernel="linear"), LinearSVC(), OneClassSVM(kernel="linear")])
def test_a_row_exactly_on_the_boundary(export, model):
    model.fit([[1.0], [2.0]], [0, 1])
    model.model_ = replace(model.model_, weights=np.ones((1, 1)), intercept=np.array([-1.5]))
    assert_same(export(model), model, [[1.5]])


@pytest.mark.parametrize(
    "labels", [["<b>", "é =1"], [-1, 2**40], [False, True], [1.0, 3.0], np.array([1, 2], np.uint8)]
)
def test_labels_keep_their_type(export, labels):
    X, y, new = blobs(2)
    model = SVC().fit(X, np.array(labels)[y])
    session = export(model)
    found, expected = outputs(session, new)["prediction"].tolist(), model.predict(new).tolist()
    assert found == expected
    assert type(found[0]) is type(expected[0])
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == list(labels)


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_close_rows_far_from_the_origin(export, form):
    X = form([[1000000.02], [1000000.04]])
    model = SVC(gamma=1000, C=100).fit(X, [0, 1])
    assert_allclose(outputs(export(model), X)["decision"], [-1, 1], atol=1e-3)
    assert_same(export(model), model, X)


def test_close_rows_in_clusters_that_are_far_apart(export):
    X, y, _ = blobs(3)
    X[::2, 1] += 1e8
    model = SVC(gamma=0.5).fit(X, y)
    assert_same(export(model), model, X + 0.1)


@pytest.mark.parametrize("model", [SVC(), SVC(kernel="linear"), SVC(kernel="poly", degree=2)])
def test_sparse_vectors_stay_sparse(export, tmp_path, model):
    X = sparse.random(150, 5000, 0.001, "csr", random_state=0)
    X.data[X.indptr[3] : X.indptr[4]] = 0
    X.eliminate_zeros()
    model.fit(X[:120], np.arange(120) % 3)
    assert_same(export(model), model, X)
    assert (tmp_path / "m.onnx").stat().st_size < 150_000


LIBSVM_MODEL = """svm_type c_svc
kernel_type {kernel}
gamma 0.5
nr_class 3
total_sv 3
rho 0 0 0
label 7 2 5
probA -1 -2 -3
probB 0.1 2 -3
nr_sv 1 1 1
SV
1 1 1:1
-1 1 3:1
-1 -1 6:1
"""


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_libsvm_model_keeps_its_rules_and_takes_any_width(export, tmp_path, kernel):
    (tmp_path / "model").write_text(LIBSVM_MODEL.format(kernel=kernel))
    model = load(tmp_path / "model")
    session, rng = export(model), np.random.default_rng(0)
    for width in (2, 6, 9):
        # Small whole numbers put many rows exactly on a linear model's boundaries.
        X = rng.integers(2, size=(50, width)) if kernel == "linear" else rng.random((50, width))
        assert_same(session, model, X)


def scaled(columns, width):
    return Preparation(columns, Scaling(np.arange(width) / 10, 1 / (1 + np.arange(width))))


@pytest.mark.parametrize("has_header", [True, False])
def test_a_table_is_prepared_inside_the_graph(export, has_header):
    used = [
        Column("v0", 0, "category", categories=["", "Red", "a", "blå"]),
        Column("prediction", 1, fill=2.5),
        Column("X", 3, "category", categories=["no", "yes"]),
        Column("day", 4, "date", fill=-1.0),
    ]
    names = ["v0", "prediction", "id", "X", "day"]
    preparation = scaled(TableColumns(names, has_header, used, None, missing=["-"]), 8)
    model = SVC().fit(*blobs(2, d=8)[:2])
    session = export(model, preparation)
    numbers = np.array([[1, np.nan, 3, 4, 5], [np.nan, 1, 0, 2, 1]])
    colours, answers = ["RED", "blå", "NA", "b", "-"], ["yes", "no", "", "Yes", "maybe"]
    feed = {"v0": colours, "prediction_": numbers[0], "X": answers, "day": numbers[1]}
    if not has_header:
        feed = {"X": numbers.T, "v0": colours, "X_": answers}
        assert session.get_modelmeta().custom_metadata_map["columns"] == '["prediction", "day"]'
    assert [each.name for each in session.get_inputs()] == list(feed)
    encoded = [
        [0, 1, 0, 0, 1.0, 0, 1, -1],
        [0, 0, 0, 1, 2.5, 1, 0, 1],
        [1, 0, 0, 0, 3.0, 0, 0, 0],
        [0, 0, 0, 0, 4.0, 0, 1, 2],
        [1, 0, 0, 0, 5.0, 0, 0, 1],
    ]
    expected = model.decision_function(preparation.scaling.apply(np.array(encoded)))
    assert_allclose(session.run(["decision"], feed)[0], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("features", "width", "places"),
    [([2, 3, 5, 9], 9, [1, 2, 4, 8]), ([0, 1, 2, 4], 5, [0, 1, 2, 4]), ([1, 2, 3, 2**30], 4, ...)],
)
def test_libsvm_features_keep_their_places(export, features, width, places):
    preparation, model = scaled(IndexedColumns(np.array(features)), 4), SVR().fit(*blobs(2)[:2])
    X = np.random.default_rng(0).normal(size=(9, width))
    expected = model.predict(preparation.scaling.apply(X[:, places]))
    assert_allclose(outputs(export(model, preparation), X)["prediction"], expected, atol=1e-12)


def test_no_support_vectors(export):
    model = SVR(epsilon=1).fit([[1], [2], [3]], [5, 5.5, 6])
    assert outputs(export(model), [[0], [9]])["prediction"].tolist() == [5.5, 5.5]


def test_a_class_with_no_weight(export):
    X = [[0.0], [1], [10], [11], [20], [21]]
    model = SVC(gamma=0.1).fit(X, list("aabbcc"), sample_weight=[0, 0, 1, 1, 1, 1])
    assert_same(export(model), model, X)


def test_any_number_of_rows_in_blocks(export, monkeypatch):
    monkeypatch.setattr(assembly, "_BLOCK_ENTRIES", 1)
    X, y, new = blobs(3)
    model = SVC(probability=True, random_state=0).fit(X, np.array(list("abc"))[y])
    session = export(model)
    for n in (1, 31, 32, 33, 64, 65, 200):
        assert_same(session, model, new[:n])
    assert [value.shape for value in outputs(session, new[:0]).values()] == [(0,), (0, 3), (0, 3)]


def test_the_reference_runtime_agrees(export, tmp_path):
    X, y, new = blobs(3)
    model = SVC(probability=True, random_state=0).fit(X, y)
    export(model)
    chances = ReferenceEvaluator(str(tmp_path / "m.onnx")).run(["probabilities"], {"X": new})[0]
    assert_allclose(chances, model.predict_proba(new), atol=1e-9)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_missing_number_stops_the_run(export, bad):
    X, y, new = blobs(2)
    new[7, 2] = bad
    with pytest.raises(Exception, match="an input is NaN or infinite"):
        outputs(export(SVC().fit(X, y)), new)


def test_refusals_write_nothing(export, tmp_path, monkeypatch):
    X, y, _ = blobs(2)
    with pytest.raises(InputError, match="precomputed kernel cannot be exported"):
        export(SVC(kernel="precomputed").fit(X @ X.T, y))
    monkeypatch.setattr(graph, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="the most that an ONNX file can hold"):
        export(SVC().fit(X, y))
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(InputError, match='pip install "onnx'):
        export(SVC().fit(X, y))
    assert not list(tmp_path.iterdir())
