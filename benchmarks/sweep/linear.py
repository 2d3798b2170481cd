"""The linear estimators' cells: fits, predictions and searches, beside scikit-learn and LIBLINEAR.

A peer fits at the loosest tolerance that brings its objective within `QUALITY` of the optimum.
The searches' peers fit at LIBLINEAR's default tolerance, unchecked, which favours them.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import joblib
import numpy as np
import sklearn.svm
from scipy import sparse
from sklearn.model_selection import GridSearchCV, cross_val_score

import widemargin
from benchmarks.linear.peers import (
    LIBLINEAR,
    OPTIMUM_GAP,
    QUALITY,
    TOLERANCES,
    Peer,
    Settings,
    estimator_name,
    objective,
    peers_of,
)
from benchmarks.runner import OURS, SKLEARN
from benchmarks.sweep.cell import SIZES, Cell, Trial
from benchmarks.sweep.inputs import BUNDLED, CONNECT4_ROWS, Input, load

# Predictions come from a model of this many rows at most.
MODEL_ROWS = 1_000
CS = np.logspace(-3, 2, 6)
GRID_SEARCHES = {"GridSearchCV": 1, "GridSearchCV, threads": -1}

SQUARED, HINGE = {"loss": "squared_hinge"}, {"loss": "hinge"}
L1, JOINT = SQUARED | {"penalty": "l1"}, SQUARED | {"multi_class": "crammer_singer"}
ABSOLUTE, LEAST_SQUARES = {"loss": "epsilon_insensitive"}, {"loss": "squared_epsilon_insensitive"}
TINY, HUGE = {"C": 1e-4}, {"C": 1e4}
PLAIN, WIDE, TEXT = "20 columns", "20,000 columns", "20,000 sparse columns"
SMALL, MEDIUM, LARGE = SIZES


class Job(NamedTuple):
    """Not every job runs at every size, which would take half an hour."""

    input: str
    settings: Settings
    sizes: tuple[int, ...] = SIZES

    def cells(
        self, feature: str, prepare: Callable[..., Trial], peers: tuple[str, ...]
    ) -> Iterator[Cell]:
        named = [f"{name}={value}" for name, value in self.settings.items() - SQUARED.items()]
        for rows in [BUNDLED[self.input]] if self.input in BUNDLED else self.sizes:
            rows = min(rows, CONNECT4_ROWS) if self.input == "connect4" else rows
            shape = ", ".join([self.input, *sorted(named)])
            yield Cell(feature, shape, rows, partial(prepare, self, rows), peers)


FITS = [
    Job("iris", SQUARED),
    Job("iris", JOINT),
    Job("wine", HINGE),
    Job("wine", L1),
    Job("breast_cancer", SQUARED),
    Job("breast_cancer", L1),
    Job("digits", HINGE),
    Job("digits", JOINT),
    Job("diabetes", ABSOLUTE),
    # The linear benchmark has all of connect4 under these two losses.
    *(Job("connect4", settings, (SMALL, MEDIUM)) for settings in (SQUARED, HINGE)),
    *(Job("connect4", settings) for settings in (L1, JOINT)),
    Job("2 columns", SQUARED),
    Job("2 columns", HINGE, (SMALL, MEDIUM)),
    # 100,000 dense rows of 20,000 columns would be 16 GB for each contender.
    Job(WIDE, SQUARED, (SMALL, MEDIUM)),
    Job(WIDE, L1, (SMALL,)),
    *(Job(TEXT, settings) for settings in (SQUARED, HINGE, L1)),
    Job(TEXT, ABSOLUTE, (SMALL, MEDIUM)),
    Job(TEXT, HINGE | TINY, (MEDIUM,)),
    Job(TEXT, HINGE | HUGE, (SMALL, MEDIUM)),
    Job("100 classes", SQUARED),
    Job("100 classes", JOINT, (SMALL, MEDIUM)),
    Job("1:1,000 imbalance", SQUARED, (MEDIUM,)),
    Job("1:1,000 imbalance", HINGE, (SMALL, LARGE)),
    Job("pure noise", HINGE, (MEDIUM,)),
    Job("pure noise", L1, (SMALL, LARGE)),
    Job(PLAIN, HINGE | TINY, (SMALL, MEDIUM)),
    Job(PLAIN, HINGE | HUGE, (LARGE,)),
    Job(PLAIN, SQUARED | HUGE, (MEDIUM,)),
    Job("regression", ABSOLUTE),
    Job("regression", LEAST_SQUARES, (SMALL, LARGE)),
    Job("Fortran order", SQUARED, (MEDIUM, LARGE)),
    Job("float32", HINGE, (SMALL, LARGE)),
    Job("data frame", SQUARED, (SMALL, LARGE)),
    Job("weights", HINGE, (SMALL, MEDIUM)),
    Job("weights", SQUARED, (LARGE,)),
]
PREDICTIONS = [
    Job("connect4", SQUARED, (SMALL, LARGE)),
    Job(WIDE, SQUARED, (SMALL,)),
    Job(TEXT, SQUARED, (MEDIUM, LARGE)),
    Job("100 classes", SQUARED, (MEDIUM, LARGE)),
    Job("float32", SQUARED, (LARGE,)),
    Job("data frame", SQUARED, (SMALL, LARGE)),
    Job("regression", ABSOLUTE, (MEDIUM,)),
]
SEARCHES = [
    Job("wine", SQUARED),
    Job(PLAIN, SQUARED),
    Job("connect4", SQUARED, (MEDIUM,)),
    Job(TEXT, HINGE, (MEDIUM,)),
]


def cells() -> Iterator[Cell]:
    with TemporaryDirectory() as optima:
        for job in FITS:
            feature = f"{estimator_name(job.settings)}.fit"
            yield from job.cells(feature, partial(_fit, optima), tuple(_peers(job)))
    for job in PREDICTIONS:
        yield from job.cells(f"{estimator_name(job.settings)}.predict", _predict, (SKLEARN,))
    for job in SEARCHES:
        yield from job.cells("LinearSVCCV.fit", _search, tuple(GRID_SEARCHES))


def _peers(job: Job) -> dict[str, Peer]:
    """LIBLINEAR takes neither weights nor a data frame."""
    plain = job.input not in ("weights", "data frame")
    return {str(peer): peer for peer in peers_of(job.settings) if plain or peer.library == SKLEARN}


def _ours(job: Job, **options: Any) -> Any:
    return getattr(widemargin, estimator_name(job.settings))(**job.settings, **options)


def _unless_optimal(model: Any, data: Input) -> str | None:
    certificate = widemargin.verify(model, data.X, data.y, data.weights)
    return None if certificate.converged else f"not converged: {certificate}"


def _fit(optima: str, job: Job, rows: int, contender: str, folder: Path) -> Trial:
    data = load(job.input, rows, folder)
    if contender == OURS:
        fit = partial(_ours(job).fit, data.X, data.y, data.weights)
        return Trial(fit, partial(_unless_optimal, data=data))
    peer = _peers(job)[contender]
    # LIBLINEAR would first make the rows sparse, slowly. It is spared that.
    X = sparse.csr_matrix(data.X, dtype=float) if peer.library == LIBLINEAR else data.X
    fit = partial(peer.fit, job.settings, X, data.y, weights=data.weights)
    # The peers' processes share the optimum through that folder.
    optimum = joblib.Memory(optima, verbose=0).cache(_optimum)(job, rows, folder)

    def check(model: Any) -> str | None:
        excess = _objective(job, data, *peer.coefficients(model)) / optimum - 1
        return None if excess <= QUALITY else f"its objective is {excess:.1e} above the optimum"

    trial = Trial(partial(fit, TOLERANCES[-1]), check)
    for tol in reversed(TOLERANCES[:-1]):
        trial = Trial(partial(fit, tol), check, trial)
    return trial


def _optimum(job: Job, rows: int, folder: Path) -> float:
    data = load(job.input, rows, folder)
    best = _ours(job, intercept_scaling=1, tol=OPTIMUM_GAP).fit(data.X, data.y, data.weights)
    return _objective(job, data, best.coef_, best.intercept_)


def _objective(job: Job, data: Input, w: Any, b: Any) -> float:
    X = data.X if sparse.issparse(data.X) else np.asarray(data.X)
    return objective(job.settings, X, data.y, w, b, data.weights)


def _predict(job: Job, rows: int, contender: str, folder: Path) -> Trial:
    data, library = load(job.input, rows, folder), widemargin if contender == OURS else sklearn.svm
    model = getattr(library, estimator_name(job.settings))(**job.settings)
    model.fit(data.X[:MODEL_ROWS], data.y[:MODEL_ROWS])

    def check(result: Any) -> str | None:
        f = np.asarray(data.X @ np.atleast_2d(model.coef_).T) + model.intercept_
        if hasattr(model, "classes_"):
            f = model.classes_[(np.column_stack([-f, f]) if f.shape[1] == 1 else f).argmax(axis=1)]
        return None if np.allclose(result, f.ravel()) else "not what its coefficients give"

    return Trial(partial(model.predict, data.X), check)


def _search(job: Job, rows: int, contender: str, folder: Path) -> Trial:
    data = load(job.input, rows, folder)
    if contender != OURS:
        peer = peers_of(job.settings)[0]
        model = sklearn.svm.LinearSVC(**job.settings, dual=peer.dual, tol=peer.usual_tolerance)

        def run() -> Any:
            # Its solver releases the GIL, and a contender's process can start no others.
            with joblib.parallel_config("threading"):
                return GridSearchCV(model, {"C": CS}, n_jobs=GRID_SEARCHES[contender]).fit(
                    data.X, data.y
                )

        return Trial(run)

    def check(search: Any) -> str | None:
        scores = cross_val_score(_ours(job, **search.best_params_), data.X, data.y)
        if abs(scores.mean() - search.best_score_) > 1e-3 + 1 / rows:
            return f"separate fits score {scores.mean():.4f}, not {search.best_score_:.4f}"
        return _unless_optimal(search, data)

    return Trial(partial(widemargin.LinearSVCCV(Cs=CS, **job.settings).fit, data.X, data.y), check)
