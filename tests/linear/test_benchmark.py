"""The linear benchmark judges quality as it says that it does."""

import numpy as np
import pytest
from linear_problems import labels, objective
from problems import rows

from benchmarks.cases import Case, Data
from benchmarks.linear import report, runner, scale
from widemargin import LinearSVC


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("classes", [2, 3])
def test_each_peer_reaches_the_objective_of_our_penalised_fit(loss, classes):
    X = rows(200, 4)
    data = Data(X, labels("hinge", X, classes)[::-1].astype(float), X, "training")
    case = Case("case", "fit", "", {"loss": loss}, "LinearSVC")
    ours = LinearSVC(loss=loss, intercept_scaling=1, tol=1e-9).fit(X, data.y)
    optimum = objective(ours, X, data.y)
    assert runner.objective(data, loss, ours.coef_, ours.intercept_) == pytest.approx(optimum)
    for peer in runner.peers_of(case):
        reached = runner.PeerRunner(peer, case, data).fit_to(1e-4)[1]
        assert optimum * (1 - 1e-8) <= reached <= optimum * 1.02


def test_the_report_marks_misses_faults_and_lower_bounds():
    row = {"ours": 1.0, "shape": (9, 2), "gap": 0.0, "converged": True, "objective": 1.0}
    row |= {"layout": "dense", "stopped": False, "theirs": 8.0}
    changes = {"a": {}, "b": {"theirs": 2.0}, "c": {"stopped": True}, "d": {"objective": 1.001}}
    lines = report.tables({"fit": {name: row | more for name, more in changes.items()}}).split("\n")
    assert "**missed**: under 3×" in lines[5]
    assert "over 8.0×" in lines[6]
    assert "**failed**" in lines[7]
    assert "2 of 4 cases" in lines[9]
    assert "**4.0×**" in lines[9]


def test_generated_sparse_rows_have_fifty_distinct_entries():
    X, y = scale._generated("sparse", 300)
    assert X.has_canonical_format
    assert (np.diff(X.indptr) == 50).all()
    assert 100 < y.sum() < 200
