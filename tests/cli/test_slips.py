"""Slips of the hand lose nothing, and are answered in the command's own words."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from widemargin.present.fits import progress

RANDOM = np.random.default_rng(0)
SIZE = RANDOM.uniform(1, 9, 120).round(3)
TABLE = pd.DataFrame({"size": SIZE, "noise": RANDOM.normal(size=120).round(3)})
TABLE["kind"] = np.where(SIZE + 2 * RANDOM.normal(size=120) > 7, "oak", "ash")
LIBSVM = "-1 1:-1\n+1 1:1\n"
posix_only = pytest.mark.skipif(sys.platform != "linux", reason="needs signals and devices")


def command(line, before="", **streams):
    program = f"{before}\nfrom widemargin.cli import main; main()"
    line = [sys.executable, "-c", program, *line.split()]
    return subprocess.run(line, stderr=subprocess.PIPE, text=True, check=False, **streams)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit data -o notes.txt", "notes.txt exists and is no model"),
        ("export data.wm --to onnx -o sheet.csv", "no .csv file"),
        ("export data.wm --to libsvm -o sheet.csv", "no .csv file"),
        ("svm-train rows -", "- is standard input"),
        ("predict data data.wm", "the model comes first"),
        ("fit data.wm", "data.wm is a model, where a file of data is needed"),
        ("predict data.wm data.wm", "data.wm is a model"),
        ("explain data.wm", "data.wm is a model"),
        ("svm-train data.wm", "data.wm is a model"),
        ("svm-scale data.wm", "data.wm is a model"),
        ("fit data kind", "'kind' is left over: fit takes one file. Name the column"),
        ("predict data.wm data out.csv", "'out.csv' is left over"),
        ("evaluate data.wm data kind", "'kind' is left over"),
        ("export data.wm [red]m --to onnx -o m.onnx", "'[red]m' is left over"),
        ("explain (1,2) (3,4)", "'(3,4)' is left over"),
        ("fit .", "is a folder. Name a file"),
        ("evaluate data.wm data --target size", "'size', which the model predicts from"),
        ("fit data --ignore size,noise", "once for each column"),
        ("fit data --target size --balanced", "too many to be classes"),
        ("fit twice --target size --balanced", "seems to be a quantity"),
        ("fit data --nu 0.99", "classes 'oak' and 'ash'. Lower --nu, or use --balanced."),
        ("fit data --C inf --kernel linear", "With --C inf the margin is hard"),
        ("fit data --max-time 0", "--max-time must be a positive number of seconds"),
        ("fit data --loss hinge --penalty l1", "Use --loss squared-hinge, or --penalty l2."),
        ("svm-train data", "If the file is a table, use widemargin fit"),
    ],
)
def test_a_slip_is_named_and_changes_no_file(run, line, message):
    files = {"notes.txt": "mine", "sheet.csv": "mine", "twice": pd.concat([TABLE] * 3)}
    run("fit data --no-score", data=TABLE, rows=LIBSVM, **files)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(line, fails=True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_libsvm_model_is_no_data_but_a_table_about_models_is(run):
    run("svm-train -q rows model", rows=LIBSVM)
    for line in ("fit model", "evaluate model model", "svm-train model"):
        assert "model is a model, where a file of data" in run(line, fails=True)
    for name in ("svm_type", "[0,5)", "[size]", "{size}"):
        run("fit data --no-score", data=TABLE.rename(columns={"size": name}))


@pytest.mark.parametrize(
    "form",
    [
        {"orient": "records", "lines": True},
        {"orient": "records", "indent": 2},
        {"orient": "columns"},
        {"orient": "values"},
    ],
)
def test_json_is_not_split_at_its_commas(run, form):
    assert "data is JSON, which is not read" in run("fit data", True, data=TABLE.to_json(**form))


def test_a_model_under_any_name_may_be_replaced_and_a_dash_is_standard_output(run):
    for _ in range(2):
        run("fit data --no-score -o model", data=TABLE)
    assert run("predict model data -o -") == run("predict model data")


def test_a_warning_names_the_option(run):
    assert "at --max-time 1e-09 s" in run("fit data --max-time 1e-9 --no-score", data=TABLE)[1]


def test_a_regressions_tolerance_is_said_to_be_in_its_units(run):
    out = run("fit data --target size --tol 0.01 --no-score", data=TABLE)[0]
    assert f"(tol {0.01 * SIZE.std():.3g} in the target's units)" in out


def test_a_target_with_a_unit_is_scored_in_that_unit(run):
    def weighed(unit):
        return TABLE.assign(size=[f"{size}{unit}" for size in SIZE])

    run("fit kg --target size --task regression --no-score", kg=weighed(" kg"), bare=weighed(""))
    assert run("evaluate kg.wm kg") == run("evaluate kg.wm bare")
    assert "is not a number" in run("evaluate kg.wm lb", fails=True, lb=weighed(" lb"))


def test_other_programs_spellings_give_the_same_predictions(run):
    flagged = TABLE.assign(tall=SIZE > 5)
    run("fit data --target kind --no-score", data=flagged)
    flagged.loc[3, "noise"] = np.nan
    other = flagged.astype({"tall": int}).to_csv(index=False, na_rep="#DIV/0!")
    line = "predict data.wm new --decision-values"
    assert run(line, new=other.replace("tall\n", "tall\n$,%,,\n")) == run(line, new=flagged)


def set_aside(run, table, target):
    out, err = run(f"fit data --target {target} --no-score --json", data=table)
    return str(json.loads(out)["set_aside"]), err


def test_a_copy_of_the_target_is_set_aside_despite_a_slip_or_a_logarithm(run):
    table = pd.concat([TABLE] * 3, ignore_index=True)
    for slips, is_copy in [(1, True), (30, False)]:
        code = (table.kind == "oak") ^ (table.index < slips)
        assert ("code" in set_aside(run, table.assign(code=code), "kind")[0]) == is_copy
    logged = TABLE.assign(logged=np.log10(SIZE).round(5), cubed=SIZE**3)
    aside = set_aside(run, logged, "size")[0]
    assert "logged" in aside
    assert "cubed" not in aside


def test_a_rare_flag_is_no_copy_of_a_rare_class(run):
    rows = np.arange(600)
    table = pd.DataFrame({"x": np.sin(rows), "flag": rows < 4, "kind": rows < 2})
    assert "flag" not in set_aside(run, table, "kind")[0]


def test_a_category_that_gives_the_class_away_is_named(run):
    table = TABLE.assign(variety=TABLE.kind + np.where(TABLE.noise > 0, " red", " white"))
    assert "'variety' alone gives the class" in set_aside(run, table, "kind")[1]
    assert "alone gives" not in set_aside(run, table, "kind --keep variety")[1]


def test_a_search_shows_progress_on_a_terminal_and_a_heat_map_in_the_report(run, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    err = run("fit data --search --no-score --report page.html", data=TABLE)[1]
    assert "Searching [" in err
    assert "cells, best score" in err
    settings = Path("page.html").read_text().partition("settings chosen?</h2>")[2]
    assert "<figure" in settings.partition("<h2")[0]


def test_a_panic_in_polars_leaves_only_our_message(run, monkeypatch, tmp_path):
    pl.DataFrame({"x": [1, 2], "y": [0, 1]}).write_parquet("data")

    def panic(*_):
        os.write(2, b"thread panicked")
        raise pl.exceptions.PanicException("unwrap")

    monkeypatch.setattr(pl.LazyFrame, "collect", panic)
    kept = os.dup(2)
    with Path("errors").open("wb") as errors:
        os.dup2(errors.fileno(), 2)
        try:
            message = run("fit data", fails=True)
            os.write(2, b"afterwards")
        finally:
            os.dup2(kept, 2)
            os.close(kept)
    assert message == "widemargin: data is a damaged Parquet file."
    assert Path("errors").read_text() == "afterwards"


@posix_only
@pytest.mark.parametrize(
    ("line", "how"),
    [("fit rows --no-score -o old.wm", "SIGKILL"), ("svm-train rows old.wm", "SIGTERM")],
)
def test_a_fit_killed_as_it_saves_leaves_the_old_model(run, line, how):
    Path("rows").write_text(LIBSVM)
    Path("old.wm").write_text("old")
    number = int(getattr(signal, how))
    # The signal comes at the worst moment: with the new model written, but not yet in place.
    ended = command(line, f"import os; os.fsync = lambda _: os.kill(os.getpid(), {number})")
    assert ended.returncode == (-number if how == "SIGKILL" else 128 + number)
    assert Path("old.wm").read_text() == "old"
    assert bool(list(Path().glob(".*.part"))) == (how == "SIGKILL")


@posix_only
def test_standard_output_may_be_a_log_but_not_the_input_or_a_full_disk(run):
    run("svm-train -q rows model", rows=LIBSVM, log="before\n")
    with Path("log").open("a") as log:
        command("svm-predict rows model /dev/stdout", stdout=log)
    assert Path("log").read_text() == "before\n-1\n1\nAccuracy = 100% (2/2) (classification)\n"
    for line in ("svm-scale rows", "predict model rows"):
        with Path("rows").open("a") as rows:
            assert "also an input" in command(line, stdout=rows).stderr
    assert Path("rows").read_text() == LIBSVM
    with Path("/dev/full").open("w") as full:
        ended = command("svm-scale rows", stdout=full)
    assert (ended.returncode, ended.stderr) == (1, "widemargin: No space left on device.\n")
