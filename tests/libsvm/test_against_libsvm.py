"""The real LIBSVM, from the package libsvm-official, reads our files, and we read its."""

import ctypes
import platform
import re
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from libsvm_problems import as_text, column, problem, run

import widemargin
from widemargin import load, save

real = pytest.importorskip("libsvm.svmutil")


def files_for(svm_type, kernel, **options):
    X, y = problem(svm_type, **options)
    if kernel == 4:
        X = np.column_stack([np.arange(1, len(X) + 1), (X @ X.T + 1) ** 2 / 20])
    Path("data").write_text(as_text(X, y, first_index=int(kernel < 4)))
    return X[:, int(kernel == 4) :], y


def real_train(flags):
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).srand(1)
    elif "-v" in flags or "-s 3 -b 1" in flags:
        pytest.skip("LIBSVM's folds depend on the C library")
    y, rows = real.svm_read_problem("data")
    return real.svm_train(real.svm_problem(y, rows, isKernel="-t 4" in flags), f"-q {flags}")


def real_predict(path, probable=False, data="data"):
    """Through the C functions: the wrapper's own buffer is too short for a multiclass ν-SVC."""
    model = real.svm_load_model(path)
    k, rows = model.get_nr_class(), real.svm_read_problem(data)[1]
    function = real.libsvm.svm_predict_probability if probable else real.libsvm.svm_predict_values
    values = np.empty((len(rows), k if probable else k * (k - 1) // 2))
    predictions = [
        function(model, real.gen_svm_nodearray(row, isKernel=True)[0], np.ctypeslib.as_ctypes(out))
        for row, out in zip(rows, values, strict=True)
    ]
    return np.array(predictions), values, model.get_labels()


def in_libsvm_order(estimator, X, labels):
    """Our decision values, for LIBSVM's pairs and with its signs."""
    if not hasattr(estimator, "classes_"):
        return getattr(estimator, "decision_function", estimator.predict)(X)[:, None]
    values = estimator.set_params(decision_function_shape="ovo").decision_function(X)
    values = -values[:, None] if values.ndim == 1 else values
    ours = dict(zip(combinations(estimator.classes_, 2), values.T, strict=True))
    pairs = combinations(labels, 2)
    return np.column_stack([ours[a, b] if a < b else -ours[b, a] for a, b in pairs])


@pytest.mark.parametrize(("svm_type", "kernel"), list(product(range(5), range(5))))
def test_each_reads_the_models_of_the_other(svm_type, kernel):
    X, _ = files_for(svm_type, kernel)
    flags = f"-s {svm_type} -t {kernel} -e 1e-6 -n 0.8 -c 2 -r 0.1" + " -g 0.01" * (kernel == 3)
    real.svm_save_model("theirs", real_train(flags))
    run(f"svm-train {flags} data ours")
    found = {}
    for path in ("theirs", "ours"):
        predictions, found[path], labels = real_predict(path)
        assert in_libsvm_order(load(path), X, labels) == pytest.approx(found[path], abs=1e-9)
        run(f"svm-predict data {path} out")
        clear = np.abs(found[path]).min(axis=1) > 1e-9
        assert column("out")[clear] == pytest.approx(predictions[clear], abs=1e-9)
        assert load(path).predict(X)[clear] == pytest.approx(predictions[clear], abs=1e-9)
    # The sigmoid kernel's dual has several stationary points.
    if kernel != 3:
        assert found["ours"] == pytest.approx(found["theirs"], abs=2e-3)


@pytest.mark.parametrize(
    "flags", ["-s 0 -w7 3 -w30 3 -w-2 0.5", "-s 1", "-s 2", "-s 3 -c 3", "-s 4", "-t 0 -h 0"]
)
def test_the_account_of_a_fit(flags, capfd):
    files_for(3, 2) if re.search("-s [34]", flags) else files_for(0, 2)
    real.svm_train(*real.svm_read_problem("data"), f"{flags} -e 1e-7")

    def figures(text):
        return re.findall(r"\b(nu|C|epsilon|obj|rho|nSV|nBSV) = ([-\d.]+)", text)

    theirs = figures(capfd.readouterr().out)
    ours = figures(run(f"svm-train {flags} -e 1e-7 data"))
    assert [name for name, _ in ours] == [name for name, _ in theirs] != []
    expected = [float(value) for _, value in theirs]
    assert [float(value) for _, value in ours] == pytest.approx(expected, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize(
    ("svm_type", "kernel", "folds"), [(0, 2, 5), (1, 4, 3), (0, 0, 40), (2, 2, 4), (3, 2, 5)]
)
def test_cross_validation_gives_the_same_figure(svm_type, kernel, folds):
    files_for(svm_type, kernel, n=40)
    flags = f"-s {svm_type} -t {kernel} -e 1e-7 -v {folds}"
    ours = re.search(r"Cross Validation .*? = ([\d.]+)", run(f"svm-train {flags} data"))[1]
    assert float(ours) == pytest.approx(real_train(flags), rel=1e-4)
    assert not Path("data.model").exists()


@pytest.mark.parametrize(
    ("svm_type", "labels", "header", "error"),
    [
        (0, (-1, 1), "labels 1 -1", 1e-6),
        (1, (5, 3), "labels 5 3", 1e-6),
        # LIBSVM stops coupling the pairs' probabilities early.
        (0, (7, -2, 30, 1), "labels 7 -2 30 1", 3e-3),
        (2, (1,), "label normal outlier", 1e-6),
    ],
)
def test_probabilities(svm_type, labels, header, error):
    files_for(svm_type, 2, labels=labels)
    flags, found = f"-s {svm_type} -b 1 -e 1e-7", {}
    real.svm_save_model("theirs", real_train(flags))
    run(f"svm-train {flags} data ours")
    Path("test").write_text(as_text(*(part[::-1] for part in problem(labels=labels, n=99))))
    for path in ("theirs", "ours"):
        predictions, found[path], _ = real_predict(path, True, "test")
        run(f"svm-predict -b 1 test {path} out")
        assert Path("out").read_text().split("\n")[0] == header
        table = np.loadtxt("out", skiprows=1)
        assert table[:, 1:] == pytest.approx(found[path], abs=error)
        assert np.mean(table[:, 0] == predictions) >= 1 - 10 * error
    assert np.abs(found["ours"] - found["theirs"]).mean() < 0.05


def test_a_regression_has_the_same_laplace_scale():
    files_for(3, 2)
    expected = real_train("-s 3 -b 1 -e 1e-7").get_svr_probability()
    run("svm-train -s 3 -b 1 -e 1e-7 data")
    printed = run("svm-predict -b 1 data data.model out")
    assert float(re.search(r"sigma=(.*)", printed)[1]) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "options", "labels"),
    [
        ("SVC", {"kernel": "poly", "coef0": 1, "break_ties": False}, (7, -2, 30, 1)),
        ("SVC", {"kernel": "sigmoid"}, (-1, 1)),
        ("NuSVC", {"kernel": "linear"}, (0, 1)),
        ("OneClassSVM", {}, (1,)),
        ("SVR", {}, (1,)),
        ("NuSVR", {"kernel": "precomputed"}, (1,)),
        ("LinearSVC", {}, (0, 1)),
        ("LinearSVC", {}, (7, -2, 30, 1)),
        ("LinearSVC", {"multi_class": "crammer_singer"}, (7, -2, 30)),
        ("LinearSVR", {}, (1,)),
    ],
)
def test_libsvm_predicts_as_an_exported_estimator_does(name, options, labels):
    kernel = 4 if options.get("kernel") == "precomputed" else 2
    X, y = files_for(3 * name.endswith("R"), kernel, labels=labels)
    estimator = getattr(widemargin, name)(**options).fit(X, y)
    save(estimator, "model.wm")
    run("export model.wm --to libsvm -o model")
    predictions, values, _ = real_predict("model")
    assert predictions == pytest.approx(estimator.predict(X), abs=1e-9)
    if len(labels) <= 2:
        expected = getattr(estimator, "decision_function", estimator.predict)(X)
        assert values[:, 0] == pytest.approx(expected, abs=1e-9)
    assert sorted(path.name for path in Path().iterdir()) == ["data", "model", "model.wm"]


def test_a_command_line_model_comes_with_its_ranges_and_labels():
    X, y = problem(labels=(0, 1))
    X = np.column_stack([np.full(len(X), 4.0), X * [1, 100, 0.01, 1, 1] + [2000, 0, 0, 5, 0]])
    table = pd.DataFrame(X, columns=list("abcdef"))
    table.insert(2, "kind", np.array(["=1+1", "two words"])[y])
    run("fit table.csv --target kind", **{"table.csv": table.to_csv(index=False)})
    run("export table.wm --to libsvm -o model")
    assert "2 'b', 3 'c'" in run.notes
    Path("scaled").write_text(run("svm-scale -r model.range data", data=as_text(X, y)))
    names = dict(line.split(" ", 1) for line in Path("model.labels").read_text().splitlines())
    predictions, values, _ = real_predict("model", data="scaled")
    pipeline = load("table.wm")
    assert [names[f"{code:g}"] for code in predictions] == pipeline.predict(table).tolist()
    assert values[:, 0] == pytest.approx(pipeline.decision_function(table), abs=1e-4)


@pytest.mark.parametrize("labels", [(0, 1), (0, 1, 2)])
def test_a_linear_kernel_far_from_the_origin_is_exported_as_w(labels):
    X, y = problem(labels=labels)
    estimator = widemargin.SVC(kernel="linear").fit(X + 1e8, y)
    save(estimator, "model.wm")
    run("export model.wm --to libsvm -o model", data=as_text(X + 1e8, y))
    _, values, order = real_predict("model")
    assert values == pytest.approx(in_libsvm_order(estimator, X + 1e8, order), abs=1e-5)


@pytest.mark.parametrize("kernel", range(4))
@pytest.mark.parametrize("first", [1, 2])
def test_a_row_midway_between_two_classes(kernel, first):
    data = f"{first} 1:-1.3\n{3 - first} 1:1.3\n"
    Path("data").write_text(data)
    real.svm_save_model("theirs", real_train(f"-t {kernel} -c 100"))
    run(f"svm-train -t {kernel} -c 100 data ours", test="0\n0 2:1\n" * 10)
    for path in ("theirs", "ours"):
        run(f"svm-predict test {path} out")
        assert column("out").tolist() == real_predict(path, data="test")[0].tolist()
        assert column("out").tolist() == [3 - first] * 20
