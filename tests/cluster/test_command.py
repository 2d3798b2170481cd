"""`widemargin fit --scheduler`, on a folder of Parquet files."""

import json

import numpy as np
import pandas as pd
import pytest
from command_line import exit_code
from problems import rows

from widemargin import load
from widemargin.estimators.cluster import folder_fit

X = rows(600, 2)
TABLE = pd.DataFrame(
    {
        "height": np.where(np.arange(600) % 50, 100 + 10 * X[:, 0], np.nan),
        "colour": np.where(np.arange(600) == 555, "teal", np.where(X[:, 1] > 0, "red", "blue")),
        "price": 1000 * X[:, 0] + 500 * (X[:, 1] > 0) + 100 * rows(600, 1, seed=1)[:, 0],
        "kind": np.where(np.arange(600) == 444, "odd", np.where(X.sum(axis=1) > 0, "yes", "no")),
    }
)


@pytest.fixture
def fit(cluster, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows" / "later").mkdir(parents=True)
    for name, span in {"a": slice(100), "b": slice(0), "later/c": slice(100, None)}.items():
        TABLE[span].to_parquet(f"rows/{name}.parquet", index=False)
    (tmp_path / "rows" / "_SUCCESS").touch()
    TABLE.to_parquet("whole.parquet")

    def command(line, scheduler=cluster.scheduler.address):
        options = ["--json", *["--scheduler", scheduler] * bool(scheduler)]
        return exit_code(["fit", *line.split(), *options]) or json.loads(capsys.readouterr().out)

    return command


@pytest.mark.parametrize("options", ["--target price --ignore kind", "--task one-class"])
def test_a_folder_gives_the_model_of_the_same_rows_in_one_file(fit, options):
    ours, local = fit(f"rows {options}"), fit(f"whole.parquet {options} --no-score", None)
    assert ours["certificate"]["converged"]
    assert (ours["rows"], ours["columns"]) == (600, local["columns"])
    assert ours["parameters"] == pytest.approx(local["parameters"])
    assert ours.get("r2", 1) > 0.9
    method = "predict" if "r2" in ours else "decision_function"
    values = [getattr(load(name), method)(TABLE) for name in ("rows.wm", "whole.wm")]
    np.testing.assert_allclose(*values, atol=0.01 * values[1].std())


def test_a_sample_has_the_rarest_class_and_category(fit, monkeypatch):
    monkeypatch.setattr(folder_fit, "_SAMPLE_CELLS", 400)
    TABLE.assign(kind=None)[:7].to_parquet("rows/unlabelled.parquet")
    found = fit("rows --model linear-svc --ignore price")
    assert found["classes"] == ["no", "odd", "yes"]
    assert found["accuracy"] > 0.75 > found["baseline"]["accuracy"]
    assert "Left out 7 rows with no target." in found["notes"]
    assert "teal" in load("rows.wm")[0].preparation.columns.used[1].categories


def test_held_out_rows_play_no_part_in_the_preparation_that_scores_them(fit, monkeypatch):
    seen, follow = [], folder_fit.follow

    def recorded(recipe, X, *rest):
        seen.append(X.compute()[:, 0])
        return follow(recipe, X, *rest)

    monkeypatch.setattr(folder_fit, "follow", recorded)
    TABLE.assign(height=X[:, 0]).to_parquet("whole.parquet")
    assert fit("whole.parquet --ignore price --model linear-svc")["accuracy"] > 0.75
    assert len(seen[0]) == 600 > 550 > len(seen[1])
    for column in seen:
        assert (column.mean(), column.std()) == pytest.approx((0, 1))


def test_a_search(fit):
    found = fit("rows --target price --ignore kind --search --C 1 --no-score")
    assert found["search"]["settings"] > 2
    assert found["certificate"]["converged"]


def test_a_bad_file_is_named(fit, tmp_path):
    assert "rows/a.parquet" in fit("rows -o rows/a.parquet")
    assert "--report cannot" in fit("rows --report page.html")
    assert "no such folder" in fit("absent")
    assert "cannot reach a Dask scheduler" in fit("rows", "nonsense://")
    TABLE.drop(columns="colour").to_parquet("rows/d.parquet")
    assert "rows/d.parquet lacks columns that the model needs: 'colour'" in fit("rows")
    (tmp_path / "rows" / "d.parquet").write_text("height\n1\n")
    assert "rows/d.parquet is a damaged Parquet file" in fit("rows")
    assert not (tmp_path / "rows.wm").exists()
