"""From a table with words and gaps to scores and predictions."""

import io
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from spreadsheets import ANIMALS, animals, in_polars, savings

from widemargin import load
from widemargin.files import text

NEW = animals(60, seed=1)
SAVINGS = savings(ANIMALS)
POINTS = pd.DataFrame({"x": [1234.5, -0.25, 2000], "y": [1.5, 2, 0.5], "c": ["Peña", "b", "Peña"]})
COMMAND = [sys.executable, "-c", "from widemargin.cli import main; main()"]


def as_json(result):
    return json.loads(result[0])


def as_frame(result):
    return pd.read_csv(io.StringIO(result[0]))


@pytest.mark.parametrize("name", SAVINGS)
def test_any_saving_gives_the_clean_files_model_and_predictions(run, name):
    results = []
    for content in (ANIMALS, SAVINGS[name]):
        run("fit data --no-score", data=content)
        results.append(run("predict data.wm data --decision-values")[0])
    assert results[0] == results[1]


@pytest.mark.parametrize("name", SAVINGS)
def test_any_saving_gives_the_clean_files_exact_answer(run, name):
    clean, other = (as_json(run("explain p --json", p=p)) for p in (POINTS, savings(POINTS)[name]))
    assert (other["w"], other["b"]) == (clean["w"], clean["b"])


CLOSE = pd.DataFrame({"x": [1000000.02, 1000000.04], "y": [1.25, 1.75]})


@pytest.mark.parametrize("name", ["tabs", "decimal commas", "thousands", "workbook", "Parquet"])
def test_close_values_far_from_zero_and_fractional_labels_lose_nothing(run, name):
    run("fit data --no-scale --gamma 1000 --C 100", data=savings(CLOSE)[name])
    text = run("predict data.wm data --decision-values")[0].replace('"1,', '"1.')
    found = as_frame([text])
    assert found["prediction"].tolist() == [1.25, 1.75]
    np.testing.assert_allclose(found["decision_value"], [-1, 1], atol=1e-3)


def test_fit_says_what_it_did_to_each_column(run):
    frame = ANIMALS.assign(ring=range(90), site="x", code=ANIMALS["species"].str[0])
    frame = frame.assign(seen=pd.date_range("2024-01-01", periods=90).strftime("%d/%m/%Y"))
    found = as_json(run("fit data --target species --categorical year --json", data=frame))
    assert found["columns"] == {
        "standardised": ["length", "mass", "seen"],
        "read as dates, and counted in days": ["seen"],
        "gaps filled with the median": ["length", "mass"],
        "one 0/1 column for each category": ["island", "sex", "year"],
        "gaps taken as a category": ["sex"],
        "set aside as an identifier": ["ring"],
        "set aside as constant": ["site"],
        "set aside as the target under another name": ["code"],
    }
    assert 0.9 > found["accuracy"] > 1.5 * found["baseline"]["accuracy"]
    assert as_json(run("fit data --target species --keep code --json"))["accuracy"] > 0.95


def test_the_report_keeps_labels_as_text(run):
    run("fit data --report page", data=ANIMALS.replace({"auk": "<script>alert(1)</script>"}))
    page = Path("page").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert(1)" in page
    assert "<script>alert" not in page


@pytest.mark.parametrize(
    ("options", "estimator"),
    [
        ("--kernel poly --degree 2 --coef0 1", "SVC"),
        ("--nu 0.6", "NuSVC"),
        ("--penalty l1", "LinearSVC"),
        ("--model linear-svc --loss crammer-singer", "LinearSVC"),
        ("--model linear-svc --search --balanced", "LinearSVC"),
        ("--target mass", "SVR"),
        ("--target mass --search --gamma 0.1", "SVR"),
        ("--target mass --model nu-svr", "NuSVR"),
        ("--target mass --model linear-svr", "LinearSVR"),
        ("--task one-class", "OneClassSVM"),
    ],
)
def test_every_model_fits_predicts_evaluates_and_loads(run, options, estimator):
    fitted = as_json(run(f"fit data --json {options}", data=ANIMALS))
    assert (fitted["estimator"], fitted["certificate"]["converged"]) == (estimator, True)
    new = NEW.dropna(subset="mass")
    predicted = as_frame(run("predict data.wm new", new=new.iloc[:, ::-1]))["prediction"]
    for frame in (new, in_polars(new)):
        assert load("data.wm").predict(frame).tolist() == pytest.approx(predicted.tolist())
    scores = as_json(run("evaluate data.wm new --json"))
    if estimator.endswith("SVC"):
        assert scores["accuracy"] == metrics.accuracy_score(new["species"], predicted) > 0.6
    elif estimator.endswith("SVR"):
        assert scores["r2"] == pytest.approx(metrics.r2_score(new["mass"], predicted))
        assert 100 < scores["rmse"] < 0.6 * scores["baseline"]["rmse"]
    else:
        assert 0 < scores["outlier_share"] == np.mean(predicted == -1) < 0.5
    assert run("evaluate data.wm new")[0].startswith("Rows:")


def test_a_search_finds_what_the_defaults_miss_and_does_not_flatter_noise(run):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=150)
    stripes = pd.DataFrame({"x": x, "y": np.floor(8 * x) % 2})
    plain, found = (as_json(run(f"fit d --json {o}", d=stripes)) for o in ("", "--search"))
    assert found["accuracy"] > 0.85 > 0.7 > plain["accuracy"]
    assert load("d.wm")[-1].gamma == found["parameters"]["gamma"]
    noise = pd.DataFrame(rng.normal(size=(60, 4))).add_prefix("x").assign(y=[0, 1] * 30)
    assert as_json(run("fit d --json --search", d=pd.concat([noise] * 2)))["accuracy"] < 0.65


def test_balanced_trades_accuracy_for_the_rare_class(run):
    frame = animals(300).assign(species=lambda f: (f["species"] == "gull") & (f.index < 120))
    plain, even = (as_json(run(f"fit d --json {o}", d=frame)) for o in ("", "--balanced"))
    assert even["recall"]["True"] > plain["recall"]["True"] + 0.3
    assert even["accuracy"] < plain["accuracy"]


def test_probabilities_decision_values_and_copied_columns(run):
    run("fit data --no-score", data=ANIMALS)
    assert "--probability" in run("predict data.wm data --probabilities", True)
    run("fit data --no-score --probability")
    new = NEW.assign(tag=["=A1", *range(59)])
    found = as_frame(
        run("predict data.wm new --probabilities --decision-values --copy tag", new=new)
    )
    assert found["tag"].tolist()[:2] == ["'=A1", "0"]
    assert list(found)[1:4] == ["prediction", "probability_auk", "probability_gull"]
    model = load("data.wm")
    np.testing.assert_allclose(found.filter(like="probability"), model.predict_proba(NEW))
    np.testing.assert_allclose(found.filter(like="decision"), model.decision_function(NEW))


def test_unseen_categories_and_far_values_are_named(run):
    run("fit data --no-score", data=ANIMALS)
    assert "Warning" not in run("predict data.wm new", new=NEW.assign(year=2010, sex="MALE"))[1]
    new = NEW.assign(year=2026, island=["Skye", *NEW["island"][1:]])
    notes = run("predict data.wm new", new=new)[1]
    assert "'island' has categories that training never saw, in 1 row: 'Skye'" in notes
    assert "'year' is far outside its training range of 2007 to 2009 in 60 rows" in notes
    with pytest.warns(UserWarning, match="'year' is far outside"):
        load("data.wm").predict(NEW.assign(year=2026))


def test_many_categories_make_sparse_rows_and_the_same_predictions(run):
    towns = [f"town {k % 40}" for k in range(400)]
    frame = pd.DataFrame({"town": towns, "x": np.sin(range(400)), "y": np.arange(400) % 40 < 15})
    assert as_json(run("fit data --json --C 10", data=frame))["accuracy"] == 1
    assert load("data.wm")[0].transform(frame).nnz == 800
    assert as_frame(run("predict data.wm data"))["prediction"].equals(frame["y"])


def test_dates_units_and_extra_gaps_are_read_as_in_training(run):
    days = pd.date_range("2024-01-01", periods=120)
    x = ["n.k.", *(f"{k % 23} kg" for k in range(119))]
    frame = pd.DataFrame({"day": days.strftime("%d/%m/%Y"), "x": x})
    run("fit data --missing n.k. --no-score", data=frame.assign(late=days.month > 2))
    result = run("predict data.wm new", new="day,x\n01/04/2024,n.k.\n,\n04/01/2024,9 kg\n")
    assert as_frame(result)["prediction"].tolist() == [True, False]
    assert "Empty rows, such as line 3, get no prediction" in result[1]
    assert "day first, as in training" in result[1]
    new = pd.DataFrame({"day": days[[0, -1]], "x": 1})
    assert load("data.wm").predict(new).tolist() == ["False", "True"]


def test_evaluate_counts_unknown_labels_as_errors_and_skips_absent_ones(run):
    run("fit data --no-score", data=ANIMALS)
    truth = as_frame(run("predict data.wm new", new=NEW))["prediction"].str.upper()
    truth[:3] = ["puffin", "NA", ""]
    result = run("evaluate data.wm new --target kind --json", new=NEW.assign(kind=truth))
    assert (as_json(result)["rows"], as_json(result)["accuracy"]) == (58, 57 / 58)
    assert "count as errors: 'puffin'" in result[1]
    assert "no column 'species'" in run("evaluate data.wm new", True, new=NEW.iloc[:, :-1])


def test_predict_streams_and_a_late_mistake_leaves_the_old_output(run, monkeypatch):
    run("fit data --no-score", data=ANIMALS)
    whole = run("predict data.wm data")
    monkeypatch.setattr(text, "BLOCK_BYTES", 500)
    assert run("predict data.wm data") == whole
    spoilt = ANIMALS.to_csv(index=False) + "Peña,4O,1,male,2007,auk\n"
    assert "line 92, column 'length'" in run(
        "predict data.wm new -o out", True, new=spoilt, out="1"
    )
    assert Path("out").read_text() == "1"


def test_standard_input_is_read_but_never_overwritten(run, monkeypatch):
    def piped(line, fails=False):
        with Path("data").open() as stream:
            monkeypatch.setattr(sys, "stdin", stream)
            return run(line, fails)

    Path("data").write_bytes(SAVINGS["gzip"])
    assert "model.wm" in piped("fit - --no-score")[0]
    assert piped("predict model.wm -") == run("predict model.wm data")
    assert "also an input" in piped("predict model.wm - -o data", True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("how", ["SIGKILL", "SIGTERM"])
def test_a_killed_predict_leaves_the_old_output(run, how):
    run("fit data --no-score", data=ANIMALS, out="old")
    line = [*COMMAND, "predict", "data.wm", "-", "-o", "out"]
    with subprocess.Popen(line, stdin=subprocess.PIPE) as process:
        while process.poll() is None and not list(Path().glob(".*.part")):
            time.sleep(0.02)
        process.send_signal(getattr(signal, how))
    assert process.returncode != 0
    assert Path("out").read_text() == "old"
    assert how == "SIGKILL" or not list(Path().glob(".*.part"))
