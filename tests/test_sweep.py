import json
import pickle
from importlib import import_module

import pytest

from benchmarks.publishing import END, START
from benchmarks.sweep import race, report
from benchmarks.sweep.__main__ import main
from benchmarks.sweep.cell import FAMILIES, Cell


@pytest.mark.parametrize("family", FAMILIES)
def test_cells_have_names_of_their_own_and_can_be_sent_to_a_process(family):
    cells = list(import_module(f"benchmarks.sweep.{family}").cells())
    assert len({cell.name for cell in cells}) == len(cells) > 0
    assert all(isinstance(pickle.loads(pickle.dumps(cell)), Cell) for cell in cells)


def test_a_run_races_the_peers_and_fills_the_page(tmp_path, monkeypatch):
    monkeypatch.setattr(race, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(race, "SHORTEST_LIMIT_SECONDS", 60)
    page, out = tmp_path / "sweep.md", tmp_path / "out.json"
    page.write_text(f"{START}\nstale\n{END}\n")
    options = ["--families", "kernel", "--only", "OneClassSVM.*, 100$", "--out", str(out)]
    main([str(tmp_path), *options, "--publish", str(tmp_path)])
    (row,) = json.loads(out.read_text()).values()
    assert row["peer"] == "scikit-learn"
    assert f"{row['theirs'] / row['ours']:.1f}×" in page.read_text(encoding="utf-8")
    assert "stale" not in page.read_text(encoding="utf-8")


def test_a_linear_peer_is_tightened_until_it_reaches_the_optimum(tmp_path):
    cells = import_module("benchmarks.sweep.linear").cells()
    cell = next(cell for cell in cells if cell.name == "LinearSVC.fit, wine, loss=hinge, 178")
    peer = race.Contender()
    peer.prepare(cell.prepare, "scikit-learn, dual", tmp_path)
    peer.time()
    assert "above the optimum" in peer.check()
    while peer.check():
        assert peer.tighten()
        peer.time()
    assert 1e-6 < peer.result.tol < 1


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"ours": 0.0029, "theirs": 0.002}, None),
        ({"ours": 0.0031, "theirs": 0.002}, "slower"),
        ({"ours": 0.9, "theirs": 0.95}, None),
        ({"ours": 0.9, "theirs": 1.5}, "under 2×"),
        ({"ours": 0.3, "theirs": 0.01, "start_up": 0.3}, None),
        ({"ours": 0.4, "theirs": 0.01, "start_up": 0.3}, "slower"),
        ({"error": "not converged"}, "failed"),
    ],
)
def test_the_targets(row, expected):
    found = report.miss(row)
    assert found is None if expected is None else expected in found
