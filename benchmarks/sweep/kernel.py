"""The kernel estimators' cells: fits and predictions, beside scikit-learn and intelex."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.utils import _safe_indexing

from benchmarks.runner import INTELEX, MODULES, OURS, PEER_CACHE_MB, SKLEARN
from benchmarks.sweep.cell import SIZES, Cell, Trial
from benchmarks.sweep.inputs import BUNDLED, CONNECT4_ROWS, GENERATED, Input, load

# A peer with this ending is given sparse input in dense form.
DENSE = ", dense"
LARGEST_DENSE_BYTES = 1e9
# `verify` takes far longer than a large fit, so above this we rely on the fit's own certificate.
MOST_VERIFIED_ROWS = 3_000
CHECKED_ROWS, LEAST_MARGIN = 200, 0.5
# Predictions come from a model of this many rows at most, which every peer can fit in a moment.
MODEL_ROWS, WIDE_MODEL_ROWS = 3_000, 300


@dataclass(frozen=True)
class Job:
    input: str
    estimator: str = "SVC"
    settings: dict[str, Any] = field(default_factory=dict)
    method: str = "fit"

    @property
    def shape(self) -> str:
        settings = [f"{name}={value}" for name, value in self.settings.items()]
        return ", ".join([self.input, *settings])

    @property
    def sizes(self) -> tuple[int, ...]:
        if self.input in BUNDLED:
            return (BUNDLED[self.input],)
        # 100,000 dense rows of 20,000 columns would be 16 GB for each contender.
        largest = {"connect4": (CONNECT4_ROWS,), "20,000 columns": ()}.get(self.input, SIZES[2:])
        return (*SIZES[:2], *largest)

    @property
    def peers(self) -> tuple[str, ...]:
        libraries = (SKLEARN,) if self.estimator == "OneClassSVM" else (INTELEX, SKLEARN)
        endings = ("", DENSE) if self.input in ("connect4", "20,000 sparse columns") else ("",)
        return tuple(library + ending for library in libraries for ending in endings)


_PLAIN = "20 columns"
_SETTINGS: list[dict[str, Any]] = [
    {"C": 1e-4},
    {"C": 1e4},
    {"gamma": 1e-6},
    {"gamma": 100},
    {"cache_size": 1},
    {"probability": True},
    {"kernel": "linear"},
    {"kernel": "poly"},
    {"kernel": "sigmoid"},
]
_PREDICTED = [_PLAIN, "2 columns", "20,000 columns", "20,000 sparse columns", "100 classes"]
JOBS = [
    *(Job(name, "SVR" if name == "diabetes" else "SVC") for name in BUNDLED),
    Job("connect4"),
    *(Job(name, "SVR" if name == "regression" else "SVC") for name in GENERATED),
    *(Job(_PLAIN, settings=settings) for settings in _SETTINGS),
    Job("1:1,000 imbalance", settings={"class_weight": "balanced"}),
    Job("100 classes", settings={"probability": True}),
    Job(_PLAIN, "NuSVC", {"nu": 0.2}),
    Job("regression", "NuSVR", {"nu": 0.2}),
    Job(_PLAIN, "OneClassSVM", {"nu": 0.1}),
    *(Job(name, method="predict") for name in [*_PREDICTED, "connect4", "data frame"]),
    Job(_PLAIN, settings={"kernel": "linear"}, method="predict"),
    Job("regression", "SVR", method="predict"),
    Job("connect4", method="decision_function"),
    Job(_PLAIN, settings={"probability": True}, method="predict_proba"),
    Job("100 classes", settings={"probability": True}, method="predict_proba"),
]


def cells() -> Iterator[Cell]:
    for job in JOBS:
        for rows in job.sizes:
            prepare = partial(_fit if job.method == "fit" else _predict, job, rows)
            yield Cell(f"{job.estimator}.{job.method}", job.shape, rows, prepare, job.peers)


def _fit(job: Job, rows: int, contender: str, folder: Path) -> Trial:
    data = _as_wanted(load(job.input, rows, folder), contender)
    model = _estimator(job, contender)

    def check(model: Any) -> str | None:
        if contender != OURS:
            return _handed_over(model, contender) or _stopped_early(model, data)
        from widemargin import verify

        certificate = model.certificate_
        if certificate.converged and rows <= MOST_VERIFIED_ROWS:
            certificate = verify(model, data.X, data.y, sample_weight=data.weights)
        return None if certificate.converged else f"not converged: {certificate}"

    return Trial(lambda: model.fit(data.X, data.y, sample_weight=data.weights), check)


def _predict(job: Job, rows: int, contender: str, folder: Path) -> Trial:
    data = _as_wanted(load(job.input, rows, folder), contender)
    count = WIDE_MODEL_ROWS if job.input == "20,000 columns" else MODEL_ROWS
    X, y = data.X[:count], data.y[:count]
    model = _estimator(job, contender).fit(X, y)

    def check(result: Any) -> str | None:
        if contender != OURS:
            return _handed_over(model, contender)
        # `verify` finds the model optimal with code of its own, so it has its decision values.
        from widemargin import verify

        if not verify(model, X, y).converged:
            return "not converged"
        alone = np.concatenate([getattr(model, job.method)(X[i : i + 1]) for i in range(20)])
        close = np.allclose(result[:20], alone, atol=1e-4 if is_regressor(model) else 1e-3)
        return None if close else "a batch and single rows differ"

    return Trial(lambda: getattr(model, job.method)(data.X), check)


def _estimator(job: Job, contender: str) -> Any:
    library = contender.removesuffix(DENSE)
    cache = {} if library == OURS else {"cache_size": PEER_CACHE_MB}
    return getattr(import_module(MODULES[library]), job.estimator)(**(cache | job.settings))


def _as_wanted(data: Input, contender: str) -> Input:
    if not (contender.endswith(DENSE) and sparse.issparse(data.X)):
        return data
    if 8 * np.prod(data.X.shape) > LARGEST_DENSE_BYTES:
        raise MemoryError("too large in dense form")
    return Input(data.X.toarray(), data.y, data.weights)


def _stopped_early(model: Any, data: Input) -> str | None:
    """A loose check, on a few rows that are not support vectors, that a peer found the optimum."""
    if len(getattr(model, "classes_", ())) != 2 or getattr(model, "probability", False) is True:
        return None
    rows = np.setdiff1d(np.arange(len(data.y)), model.support_)[:CHECKED_ROWS]
    if not len(rows):
        return None
    signs = np.where(data.y[rows] == model.classes_[1], 1, -1)
    least = (signs * model.decision_function(_safe_indexing(data.X, rows))).min()
    return None if least > LEAST_MARGIN else f"it left a row at a signed margin of {least:.2f}"


def _handed_over(model: Any, contender: str) -> str | None:
    native = not contender.startswith(INTELEX) or hasattr(model, "_onedal_estimator")
    return None if native else "it falls back to scikit-learn"
