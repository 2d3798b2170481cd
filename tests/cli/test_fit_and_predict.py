import io
import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.datasets import dump_svmlight_file, load_svmlight_file, load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, load, save
from widemargin.files.model_file import read_model, write_model

X, Y = load_wine(return_X_y=True)
NAMES = np.array(["Barolo", "Grignolino", "Barbera"])
WINE = pd.DataFrame(X, columns=load_wine().feature_names).assign(kind=NAMES[Y])
# Two weak columns, so that a wrong scaling or a wrong column changes some predictions.
WEAK = WINE[["ash", "magnesium", "kind"]]
EXPECTED = (
    make_pipeline(StandardScaler(), svm.SVC(break_ties=True))
    .fit(WEAK.iloc[:, :2], WEAK["kind"])
    .predict(WEAK.iloc[:, :2])
    .tolist()
)


def predictions(result):
    header, *rows = result[0].splitlines()
    assert header == "prediction"
    return rows


def accuracy(text):
    return float(re.search(r"ccuracy: +([\d.]+)%", text)[1])


def test_fit_reports_and_saves_a_model_of_all_rows(run):
    out, err = run("fit wine", wine=WINE)
    assert 96 < accuracy(out) < 100
    assert re.search(r"Certificate: +converged; KKT violation", out)
    assert "last column, 'kind'" in err
    assert load("wine.wm")[-1].shape_fit_ == X.shape
    assert accuracy(run("fit wine --no-scale")[0]) < 80


def test_held_out_accuracy_is_not_training_accuracy(run):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(100, 30))).add_prefix("x").assign(y=[0, 1] * 50)
    assert accuracy(run("fit noise --C 100", noise=pd.concat([noise] * 2))[0]) < 70
    assert accuracy(run("predict noise.wm noise")[1]) == 100


def test_predictions_match_scikit_learn_and_columns_go_by_name(run):
    run("fit weak --target KIND", weak=WEAK[["kind", "ash", "magnesium"]])
    result = run("predict weak.wm new", new=WINE.iloc[:, ::-1].rename(columns=str.upper))
    assert predictions(result) == EXPECTED
    assert accuracy(result[1]) == pytest.approx(100 * np.mean(WINE["kind"] == EXPECTED), abs=0.01)
    assert run("predict weak.wm new -o out", new=WEAK.iloc[:, :2]) == ("", "")
    assert Path("out").read_text() == result[0]
    assert "lacks columns that the model needs: 'ash'" in run(
        "predict weak.wm new", True, new=WINE.drop(columns="ash")
    )


def test_without_a_header_columns_go_by_position(run):
    table = WEAK[["kind", "ash", "magnesium"]]
    run("fit weak --target 1", weak=table.to_csv(index=False, header=False))
    assert predictions(run("predict weak.wm weak")) == EXPECTED
    unlabelled = table.iloc[:, 1:].to_csv(index=False, header=False)
    assert predictions(run("predict weak.wm new", new=unlabelled)) == EXPECTED
    assert "has 14 columns" in run("predict weak.wm new", True, new=WINE)


def test_row_numbers_and_ignored_columns_are_left_out(run):
    out, _ = run("fit weak --ignore note", weak=WEAK.assign(note="a")[["note", *WEAK]].to_csv())
    assert "set aside as an identifier: 'column 1'" in out
    assert predictions(run("predict weak.wm new", new=WEAK)) == EXPECTED


def test_libsvm_text_gives_the_same_model_and_keeps_label_spelling(run):
    spelling = dict(zip(sorted(NAMES), ["-1", "+1", "10"], strict=True))
    lines = [f"{spelling[kind]} 3:{a} 2000000000:{b}\n" for a, b, kind in WEAK.to_numpy()]
    run("fit weak", weak="".join(lines))
    assert predictions(run("predict weak.wm weak")) == [spelling[kind] for kind in EXPECTED]
    assert "never saw are left out: 7." in run("predict weak.wm new", new="1 3:2 7:1")[1]
    assert "is a table, but" in run("predict weak.wm new", True, new=WEAK)


def test_an_index_is_one_column_in_training_and_prediction(run):
    assert "not measured" in run("fit two", two="1 1:5\n0 0:7\n")[0]
    assert predictions(run("predict two.wm new", new="1 1:5\n")) == ["1"]


def test_fractional_labels_stay_two_classes(run):
    run("fit two", two="1.25 1:0\n1.75 1:9\n")
    assert predictions(run("predict two.wm two")) == ["1.25", "1.75"]
    assert predictions(run("predict two.wm new", new="9\n")) == ["1.25"]


def test_labels_that_may_be_typos_are_pointed_out(run):
    out, err = run("fit data", data="x,y\n0,no\n1,no\n2,no\n8,yes\n9,yes\n7,Yes.\n9.5,yse\n")
    assert "'Yes.' and 'yes' are read as one class" in err
    assert "only one row: 'yse' (line 8)" in err
    assert "in 3 classes" in out


def test_an_ascii_terminal_is_no_bar(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", screen := io.TextIOWrapper(io.BytesIO(), "ascii"))
        run("fit two", two="x,y\n0,é\n9,b\n")
    screen.flush()
    assert rb"'b', '\xe9'" in screen.buffer.getvalue()


def test_load_predicts_from_raw_columns_and_saves_again(run):
    run("fit weak", weak=WEAK)
    assert load("weak.wm").predict(WINE).tolist() == EXPECTED
    save(load("weak.wm"), "copy.wm")
    # `fit` writes only the arguments that it was given, and `save` writes them all.
    assert load("copy.wm")[1].get_params() == load("weak.wm")[1].get_params()
    write_model("copy.wm", replace(read_model("copy.wm"), parameters={"C": 1.0}))
    assert Path("copy.wm").read_bytes() == Path("weak.wm").read_bytes()
    dump_svmlight_file(X, Y, "wine", zero_based=False)
    run("fit wine")
    rows, _ = load_svmlight_file("wine", zero_based=True)
    expected = list(map(int, predictions(run("predict wine.wm wine"))))
    assert load("wine.wm").predict(rows).tolist() == expected


def test_predict_takes_a_model_saved_from_python(run):
    model = SVC().fit(WEAK.iloc[:, :2], Y)
    save(model, "model")
    expected = list(map(str, model.predict(WEAK.iloc[:, :2])))
    assert predictions(run("predict model new", new=WINE)) == expected
    dump_svmlight_file(WEAK.iloc[:, :2], Y, "new", zero_based=False)
    assert predictions(run("predict model new")) == expected
    assert "outside the model's 1 to 2" in run("predict model new", True, new="1 0:1 1:2")


@pytest.mark.parametrize(
    ("options", "content", "message"),
    [
        ("", "x,y\n1,a\n2,b\n3x,a\n", "line 4, column 'x': '3x' is not a number"),
        ("", "x,y\n1,a\n1e400,b\n", "line 3, column 'x': a number is beyond"),
        ("", "0 1:1\n\n1 1:1e200\n", "line 3: a number is beyond"),
        ("", "x,x,y\n1,1,a\n2,2,b\n", "2 columns called 'x'"),
        ("", "y\na\nb\n", "no column to learn from"),
        ("", "0 1:0\n1 1:0\n", "no feature that is not zero"),
        ("--target proline --task classification", WINE, "too many to be classes"),
        ("--task regression", WEAK, "line 2, column 'kind': 'Barolo' is not a number"),
        ("--model svr --task classification", WEAK, "is for regression"),
        ("--model linear-svc --gamma 1", WEAK, "--gamma does not apply"),
        ("--degree 2", WEAK, "--degree is for --kernel poly"),
        ("--nu 0.2 --search", WEAK, "--search is for"),
        ("--device abacus", WEAK, "--device must be"),
        ("--ignore kind", WEAK, "is the target"),
        ("--report data.wm", WEAK, "different files"),
        ("-o new.csv", WEAK, "would hold a model"),
        ("--report a.pdf", WEAK, r"ends in \.html"),
        ("", "x,y\n1,a\n2,b\nx,y\n3,a\n", "line 4.*header comes again"),
        ("--report data", WEAK, "also an input"),
        ("--target colour", WINE, "no column 'colour'"),
        ("--target y", "0 1:1\n1 1:2\n", "only to tables"),
        ("--C 0", WEAK, r"\bC\b.* 0"),
        ("--gamma wide", WEAK, "--gamma must be"),
        ("-o data", WEAK, "also an input"),
    ],
    ids=lambda value: value if isinstance(value, str) else "table",
)
def test_mistakes_get_a_message_and_no_model(run, options, content, message):
    assert re.search(message, run(f"fit data {options}", True, data=content))
    assert list(Path().iterdir()) == [Path("data")]


def test_predict_never_overwrites_its_inputs(run):
    run("fit weak", weak=WEAK)
    for name in ("weak", "weak.wm"):
        assert "also an input" in run(f"predict weak.wm weak -o {name}", True)


def test_control_characters_in_labels_do_not_reach_a_terminal(run, monkeypatch):
    assert "\x1b" not in "".join(run("fit two", two="x,y\n0,\x1b[2Ja\n9,b\n"))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert predictions(run("predict two.wm two")) == ["\\x1b[2Ja", "b"]


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("fit weak", "scipy.sparse"),
        ("fit weak --search --no-score", "sklearn"),
        ("predict weak.wm weak -o out", "sklearn"),
        ("--help", "numpy"),
    ],
)
def test_heavy_modules_stay_unloaded(run, line, unwanted):
    run("fit weak", weak=WEAK)
    code = "from widemargin.cli import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", code, *line.split()]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "widemargin.cli" in imports
    assert unwanted not in imports.split()


def test_a_closed_pipe_is_quiet(run):
    run("fit weak", weak=WEAK)
    reader, writer = os.pipe()
    os.close(reader)
    code = "from widemargin.cli import main; main(['predict', 'weak.wm', 'weak'])"
    done = subprocess.run([sys.executable, "-c", code], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_labels_that_the_model_lacks_get_a_note_and_no_accuracy(run):
    run("fit wine -o model", wine=WEAK)
    _, notes = run("predict model other", other=WEAK.assign(kind=Y))
    assert "the model has none of these labels: '0', '1', '2'" in notes
    assert "Accuracy" not in notes


def test_columns_that_never_vary_are_refused(run):
    assert "same values" in run("fit flat", fails=True, flat=WEAK.assign(ash=1.5, magnesium=2))


def test_predict_gives_its_columns_as_json(run, monkeypatch):
    run("fit two --probability", two='x,name,y\n0,=a,"=""no"\n1,b,"=""no"\n9,c,é\n8,d,é\n')
    line = "predict two.wm two --probabilities --copy name"
    expected = pd.read_csv(io.StringIO(run(line)[0]))
    monkeypatch.setattr("widemargin.files.prediction_text._OUTPUT_ENTRIES", 3)
    rows = json.loads(run(f"{line} --json")[0])
    assert [list(row) for row in rows] == [list(expected)] * 4
    assert [row["name"] for row in rows] == ["=a", "b", "c", "d"]
    assert [row["prediction"] for row in rows] == [p.lstrip("'") for p in expected["prediction"]]
    assert [row["probability_é"] for row in rows] == pytest.approx(list(expected["probability_é"]))
    assert "no .json file" in run("predict two.wm two -o out.json", fails=True)
    clash = "x,prediction\n1,a\n"
    assert "two columns" in run("predict two.wm c --copy prediction --json", fails=True, c=clash)


def test_export_lists_its_files_as_json(run):
    run("fit two", two="x,y\n0,a\n9,b\n")
    found = json.loads(run("export two.wm --to libsvm -o m --json")[0])
    assert found["files"] == ["m", "m.range", "m.labels"]
    assert all(Path(name).exists() for name in found["files"])
