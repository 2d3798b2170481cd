"""The linear benchmark judges quality as it says that it does."""

import numpy as np
import pytest
from linear_problems import KINDS, labels, make, objective
from problems import rows

from benchmarks.linear import peers, report, scale


@pytest.mark.parametrize(
    ("kind", "classes"), [("squared", 2), ("hinge", 2), *((kind, 3) for kind in KINDS)]
)
def test_each_peer_reaches_the_objective_of_our_penalised_fit(kind, classes):
    X, ours = rows(200, 4), make(kind, C=0.5, intercept_scaling=1, tol=1e-9)
    y = labels(kind, X, classes)[::-1].astype(float)
    settings = {"loss": ours.loss, "C": 0.5} | KINDS[kind][1]
    optimum = objective(ours.fit(X, y), X, y)
    assert peers.objective(settings, X, y, ours.coef_, ours.intercept_) == pytest.approx(optimum)
    for peer in peers.peers_of(settings):
        found = peer.coefficients(peer.fit(settings, X, y, 1e-4))
        reached = peers.objective(settings, X, y, *found)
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
