"""The exact path's cells. No library gives an exact answer, so there is no peer to beat.

scikit-learn's floating-point fit of the same problem is timed, for orientation only.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.svm import SVC

import widemargin
from benchmarks.runner import OURS, PEER_CACHE_MB, SKLEARN
from benchmarks.sweep.cell import SIZES, Cell, Trial
from benchmarks.sweep.inputs import BUNDLED, GENERATED, load
from widemargin.core.arrays import Array

SMALL, MEDIUM, LARGE = SIZES
SOLVE, AUDIT, EXPLAIN, COMMAND = "solve_exact", "audit", "explain", "widemargin explain"
# Measurements have a few decimals. One input keeps every digit of its floats.
DECIMALS, UNROUNDED = 2, "2 columns, 17 digits"
# The most columns that the exact solver takes, and a polynomial kernel with a hard margin.
WIDE, CIRCLE = "2,000 columns", "a circle, degree 2, hard margin"
POLYNOMIAL = {"kernel": "poly", "degree": 2, "gamma": 1, "coef0": 1}
# scikit-learn has no hard margin.
NEARLY_HARD_C = 1e6
OBJECTIVE_TOLERANCE = 1e-9

JOBS = [
    (SOLVE, "2 columns", SIZES),
    (SOLVE, UNROUNDED, (SMALL, MEDIUM)),
    (SOLVE, "20 columns", (SMALL, MEDIUM)),
    (SOLVE, "pure noise", (SMALL,)),
    (SOLVE, WIDE, (SMALL,)),
    (SOLVE, CIRCLE, (SMALL,)),
    (SOLVE, "connect4", (SMALL,)),
    *((SOLVE, name, (BUNDLED[name],)) for name in ("iris", "breast_cancer", "digits")),
    # An explanation includes an audit, so that stands for it at the largest size.
    (AUDIT, "2 columns", (SMALL, MEDIUM)),
    *((feature, "2 columns", SIZES) for feature in (EXPLAIN, COMMAND)),
]


def cells() -> Iterator[Cell]:
    for feature, name, sizes in JOBS:
        for rows in sizes:
            peers = (SKLEARN,) if feature == SOLVE and rows < LARGE else ()
            prepare = partial(_prepare, feature, name, rows)
            yield Cell(feature, name, rows, prepare, peers, for_orientation=True)


def _prepare(feature: str, name: str, rows: int, contender: str, folder: Path) -> Trial:
    X, y = _input(name, rows, folder)
    options = POLYNOMIAL if name == CIRCLE else {"kernel": "linear", "C": 1}
    if contender != OURS:
        model = SVC(cache_size=PEER_CACHE_MB, **{"C": NEARLY_HARD_C} | options)
        return Trial(lambda: model.fit(X, y))
    wrong, line = partial(_wrong, X, y, options), (np.ones(X.shape[1], int), 0)
    if feature == SOLVE:
        return Trial(lambda: widemargin.solve_exact(X, y, **options), lambda s: wrong(s.alpha, s.b))
    if feature == AUDIT:
        return Trial(
            lambda: widemargin.audit(X, y, *line, C=1), lambda a: wrong(a.best.alpha, a.best.b)
        )
    if feature == EXPLAIN:

        def explained() -> Any:
            explanation = widemargin.explain(X, y, steps=True, line=line, **options)
            explanation.text()
            return explanation.solution

        return Trial(explained, lambda s: wrong(s.alpha, s.b))
    return _command(X, y, wrong)


def _command(X: Array, y: Array, wrong: Any) -> Trial:
    # The folder lasts as long as `run` does.
    folder = TemporaryDirectory()
    np.savetxt(Path(folder.name, "points.csv"), np.column_stack([X, y]), "%g", ",")
    command = [sys.executable, "-m", "widemargin", "explain", "--C", "1", "--json"]

    def run() -> bytes:
        path = Path(folder.name, "points.csv")
        return subprocess.run([*command, path], capture_output=True, check=True).stdout

    def check(printed: bytes) -> str | None:
        answer = json.loads(printed)
        return wrong(list(map(Fraction, answer["alpha"])), Fraction(answer["b"]))

    return Trial(run, check)


def _input(name: str, rows: int, folder: Path) -> tuple[Array, Array]:
    """The first row's class is positive, and all others are negative."""
    if name == WIDE:
        data = GENERATED["20 columns"](rows, 2000)
    else:
        data = load("2 columns" if name in (UNROUNDED, CIRCLE) else name, rows, folder)
    X = data.X.toarray() if sparse.issparse(data.X) else data.X
    X = X if name == UNROUNDED else X.round(DECIMALS)
    positive = np.square(X).sum(axis=1) > 0.75005 if name == CIRCLE else data.y == data.y[0]
    return X, np.where(positive, 1, -1)


def _wrong(X: Array, y: Array, options: dict[str, Any], alpha: Any, b: Fraction) -> str | None:
    """The solver runs its own exact checker. This repeats the duality gap, in floats."""
    beta, C = y * np.array(alpha, float), options.get("C")
    vectors, coef = X[beta != 0], beta[beta != 0]
    scores = X @ (coef @ vectors) if C else np.square(X @ vectors.T + 1) @ coef
    slacks = np.maximum(1 - y * (scores + float(b)), 0)
    primal, dual = beta @ scores / 2 + (C or 1) * slacks.sum(), y @ beta - beta @ scores / 2
    feasible = sum(a * int(sign) for a, sign in zip(alpha, y, strict=True) if a) == 0
    feasible &= min(alpha) >= 0 and (C is None or max(alpha) <= C)
    if feasible and abs(primal - dual) <= OBJECTIVE_TOLERANCE * primal:
        return None
    return f"the objectives are {primal} and {dual}"
