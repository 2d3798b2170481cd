import json
import time
from itertools import combinations, product

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.svm import SVC

from benchmarks import contest, footprint, limit, report
from benchmarks.__main__ import main
from benchmarks.publishing import END, START
from benchmarks.worker import Worker, WorkerError


@pytest.fixture
def options(tmp_path, monkeypatch):
    X, y = make_blobs(400, 4, centers=3, cluster_std=4, random_state=0)
    np.savez(tmp_path / "pendigits.npz", X=X, y=y)
    monkeypatch.setattr(contest, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(contest, "find_spec", lambda name: None)
    return [str(tmp_path), "--out", str(tmp_path / "out"), "--cases", "pendigits", "--measure"]


def test_a_run_checks_quality_and_fills_the_docs(tmp_path, options):
    page = tmp_path / "benchmarks.md"
    page.write_text(f"Method\n{START}\nstale\n{END}\nCredits\n")
    main([*options, "fit", "limit", "agreement", "predict", "cores", "--publish", str(tmp_path)])
    results = json.loads((tmp_path / "out/results.json").read_text())["results"]
    fit = results["fit"]["pendigits"]
    assert fit["kkt_violation"] <= fit["tol"]
    assert fit["ratio"] == fit["theirs"] / fit["ours"]
    assert fit["peer"] == min(fit["scouts"], key=fit["scouts"].get)
    assert 0 < results["limit"]["pendigits"]["values"] <= 400 * fit["support"]
    assert results["agreement"]["pendigits"]["test_rows"] == "training"
    assert all(isinstance(s, float) for s in results["predict"]["pendigits"]["scouts"].values())
    text = page.read_text(encoding="utf-8")
    assert text.startswith("Method")
    assert text.endswith("Credits\n")
    assert "stale" not in text
    assert f"{fit['ratio']:.2f}×" in text
    assert (tmp_path / "images/benchmark.png").read_bytes().startswith(b"\x89PNG")

    main([*options, "fit", "--reuse-peers"])
    with pytest.raises(SystemExit, match="tuning run"):
        main([*options, "--keep", "--publish", str(tmp_path)])


def test_wrong_answers_fail_and_slow_ones_are_marked():
    fit = {"ours": 1, "theirs": 2, "ratio": 2, "peer": "p", "shape": (1, 1), "support": 1}
    fit |= {"converged": True, "kkt_violation": 0.0009, "tol": 0.001}
    agreement = {"rows": 9, "test_rows": "test", "differing": 1, "distance": 0.01, "tol": 0.001}
    results = {
        "fit": {"a9a": fit, "w8a": fit | {"kkt_violation": 0.0011, "ratio": 50}},
        "agreement": {"a9a": agreement, "w8a": {"error": "the process died"}},
    }
    failed = [line.split(":")[0] for line in report.faults(results)]
    assert failed == ["w8a, fit", "a9a, agreement", "w8a, agreement"]
    assert "**missed**: under 3×" in report.tables(results)
    assert "over 1 of the 8 classification cases: **2.00×**" in report.tables(results)


def test_only_pairs_that_hold_a_disputed_label_excuse_a_disagreement():
    # The pairs are ab, ac, ad, bc, bd and cd.
    values = np.array([[0.5, -0.3, 1, 1, 1, 0.0], [0.1, 1, 1, 1, 1, 1]])
    classes, one, other = (np.array(list(letters)) for letters in ("abcd", "aa", "bb"))
    assert contest.distance_from_boundary(values, classes, one, other) == 0.3


def test_the_limit_counts_each_needed_kernel_value_once():
    X, y = make_blobs([30, 40, 50, 60], 2, cluster_std=3, random_state=0)
    needed = set()
    for pair in combinations(range(4), 2):
        rows = np.flatnonzero(np.isin(y, pair))
        needed.update(product(rows, rows[SVC(gamma=0.1, tol=1e-9).fit(X[rows], y[rows]).support_]))
    assert limit.needed_values(SVC(gamma=0.1, tol=1e-9).fit(X, y), y) == len(needed)


def test_a_slow_worker_is_stopped():
    with Worker(float, 600) as worker:
        with pytest.raises(WorkerError, match="stopped after"):
            worker.call(time.sleep, limit=0.01)
        assert not worker.is_alive()


def test_the_memory_probe_sees_a_fit():
    pytest.importorskip("resource")
    (row,) = footprint.memory(rows=3000).values()
    assert row["added_mb"] > 0
    assert row["support"] > row["rows"] / 10
