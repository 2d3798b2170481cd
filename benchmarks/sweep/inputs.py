"""The sweep's inputs: connect4, scikit-learn's bundled sets, and seeded ones of many shapes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.preprocessing import normalize, scale

from benchmarks.cases import read_set
from widemargin.core.arrays import Array

# The rows of each set that has a size of its own. connect4 is also sampled at smaller sizes.
BUNDLED = {"iris": 150, "wine": 178, "breast_cancer": 569, "digits": 1797, "diabetes": 442}
CONNECT4_ROWS = 67_557


@dataclass(frozen=True)
class Input:
    X: Any
    y: Array
    weights: Array | None = None


def _clusters(rows: int, columns: int = 20, **options: Any) -> Input:
    settings = {"n_informative": min(columns, 8), "n_redundant": 0, "random_state": 1} | options
    X, y = datasets.make_classification(rows, columns, **settings)
    return Input(scale(X), y)


def _many_classes(rows: int) -> Input:
    """100 classes, or as many as can have five rows each."""
    classes = min(100, rows // 5)
    X, y = datasets.make_blobs(rows, 16, centers=classes, cluster_std=4, random_state=1)
    return Input(scale(X), y)


def _imbalanced(rows: int) -> Input:
    """One row in a thousand is rare, and at least two are."""
    rare = max(2, rows // 1000)
    X = np.random.default_rng(1).normal(size=(rows, 20))
    X[:rare, :4] += 1.5
    return Input(X, (np.arange(rows) < rare).astype(int))


def _noise(rows: int) -> Input:
    random = np.random.default_rng(1)
    return Input(random.normal(size=(rows, 20)), random.integers(2, size=rows))


def _wide_sparse(rows: int) -> Input:
    """Like text: 20,000 columns, 50 words a row, and a few words far commoner than the rest."""
    random, columns, words = np.random.default_rng(1), 20_000, 50
    y = random.integers(2, size=rows)
    chosen = (columns ** random.random((rows, words))).astype(np.int32) - 1
    # A fifth of a row's words come from its class's own order of the vocabulary.
    chosen[:, : words // 5] += (100 * y[:, None]).astype(np.int32)
    parts = (np.ones(chosen.size), chosen.ravel() % columns, np.arange(rows + 1) * words)
    X = sparse.csr_matrix(parts, shape=(rows, columns))
    X.sum_duplicates()
    return Input(normalize(X), y)


def _curve(rows: int) -> Input:
    X, y = datasets.make_friedman1(rows, noise=0.3, random_state=1)
    return Input(scale(X), scale(y))


def _plain_with(change: Callable[[Any], Any]) -> Callable[[int], Input]:
    return lambda rows: replace(plain := _clusters(rows), X=change(plain.X))


def _as_frame(X: Array) -> Any:
    import pandas

    return pandas.DataFrame(X).add_prefix("x")


GENERATED: dict[str, Callable[[int], Input]] = {
    "20 columns": _clusters,
    "2 columns": lambda rows: Input(*datasets.make_moons(rows, noise=0.25, random_state=1)),
    "20,000 columns": partial(_clusters, columns=20_000, n_redundant=2_000),
    "20,000 sparse columns": _wide_sparse,
    "100 classes": _many_classes,
    "1:1,000 imbalance": _imbalanced,
    "pure noise": _noise,
    "regression": _curve,
    "Fortran order": _plain_with(np.asfortranarray),
    "float32": _plain_with(np.float32),
    "data frame": _plain_with(_as_frame),
    "weights": lambda rows: replace(
        _clusters(rows), weights=np.random.default_rng(1).lognormal(size=rows)
    ),
}


@lru_cache(maxsize=2)
def load(name: str, rows: int, folder: Path) -> Input:
    if name in GENERATED:
        return GENERATED[name](rows)
    if name in BUNDLED:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        return Input(scale(X), scale(y) if name == "diabetes" else y)
    X, y, _ = read_set(folder / f"{name}.npz")
    chosen = np.random.default_rng(1).permutation(len(y))[:rows]
    return Input(X[chosen], y[chosen])
