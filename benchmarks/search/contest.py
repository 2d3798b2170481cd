"""The searches that are timed, and the measurements that are made on each."""

from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
from sklearn.preprocessing import MinMaxScaler, scale
from sklearn.svm import LinearSVC

import widemargin
from benchmarks.cases import read_set
from benchmarks.footprint import MB, MemoryProbe
from benchmarks.report import Row
from benchmarks.runner import INTELEX, MODULES, PEER_CACHE_MB, SKLEARN, _timed
from benchmarks.worker import Worker

CS, GAMMAS = 2.0 ** np.arange(-5, 16, 2), 2.0 ** np.arange(-15, 4, 2)
# The peers are tried on one fold of every seventh cell, which meets each C and each gamma.
TRIAL_STRIDE = 7
# The loosest `tol` at which a primal solver's objective on a9a is within 10⁻⁴ of the optimum.
LINEAR_TOL = 0.003
MEMORY_ROWS, MEMORY_CACHE_MB = 40_000, 200


@dataclass(frozen=True)
class Case:
    name: str
    file: str
    search: str = "SVCCV"
    rows: int | None = None
    grid: dict[str, Any] = field(default_factory=lambda: {"C": CS, "gamma": GAMMAS})


CASES = [
    Case("svmguide1", "files/svmguide1"),
    Case("pendigits", "pendigits.npz"),
    Case("ijcnn1", "ijcnn1.npz", rows=10_000),
    Case("cadata", "cadata.npz", "SVRCV", 5000, {"C": CS[CS <= 2**7], "gamma": GAMMAS}),
    Case("a9a", "a9a.npz", "LinearSVCCV", grid={"C": CS}),
]


class Liblinear(ClassifierMixin, BaseEstimator):
    """LIBLINEAR's primal solver for two classes, in a form that `GridSearchCV` can use."""

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def fit(self, X: Any, y: Any) -> Self:
        from liblinear.liblinearutil import train

        model = train(y, X, f"-s 2 -B 1 -c {self.C} -e {LINEAR_TOL} -q")
        self.classes_ = np.array(model.get_labels(), float)
        self.w_, self.b_ = model.get_decfun()
        return self

    def predict(self, X: Any) -> Any:
        return self.classes_[(X[:, : len(self.w_)] @ np.array(self.w_) + self.b_ <= 0).astype(int)]


class Contest:
    def __init__(self, case: Case, folder: Path, repeats: int, patience: float) -> None:
        self.case, self.path, self.repeats = case, folder / case.file, repeats
        self.patience = patience
        X, y, self.X_test = read_set(self.path)
        rows = np.random.default_rng(0).permutation(len(y))[: case.rows] if case.rows else ...
        self.X, self.y = X[rows], scale(y[rows]) if case.search == "SVRCV" else y[rows]
        if "gamma" in case.grid:
            self.scaler = MinMaxScaler((-1, 1))
            self.X = self.scaler.fit_transform(self.X)
        grid = {f"{name}s": values for name, values in case.grid.items()}
        self.ours = getattr(widemargin, case.search)(**grid)
        # Enough to load every compiled function, in both precisions.
        self.ours.fit(self.X[::9], self.y[::9])

    def _peers(self) -> dict[str, Any]:
        if self.case.search == "LinearSVCCV":
            peers = {SKLEARN: LinearSVC(dual=False, tol=LINEAR_TOL)}
            return peers | ({"LIBLINEAR": Liblinear()} if find_spec("liblinear") else {})
        options = {"break_ties": True} if self.case.search == "SVCCV" else {}
        return {
            library: getattr(import_module(MODULES[library]), self.case.search[:3])(
                cache_size=PEER_CACHE_MB, **options
            )
            for library in (SKLEARN, INTELEX)
            if find_spec(MODULES[library].split(".")[0])
        }

    def _trial(self, peer: Any) -> float:
        """The seconds that this peer's workers take over a sample of the fits."""
        cells = list(ParameterGrid(self.case.grid))[::-TRIAL_STRIDE]
        folds = check_cv(5, self.y, classifier=is_classifier(peer)).split(self.X, self.y)
        grid = [{name: [value] for name, value in cell.items()} for cell in cells]
        search = GridSearchCV(peer, grid, cv=[next(folds)], n_jobs=-1, refit=False)
        results = search.fit(self.X, self.y).cv_results_
        return float((results["mean_fit_time"] + results["mean_score_time"]).sum())

    def fit(self) -> Row:
        peers = self._peers()
        if self.case.search == "LinearSVCCV":
            # Too quick to judge on a sample, in which starting the workers would count.
            searches = {n: GridSearchCV(p, self.case.grid, n_jobs=-1) for n, p in peers.items()}
            trials = {n: min(self._time(s), self._time(s)) for n, s in searches.items()}
        else:
            trials = {name: self._trial(peer) for name, peer in peers.items()}
        name = min(trials, key=trials.__getitem__)
        theirs = GridSearchCV(peers[name], self.case.grid, n_jobs=-1)
        our_times, their_times = [], []
        for _ in range(self.repeats):
            our_times.append(self._time(self.ours))
            if not their_times or their_times[0] < self.patience:
                their_times.append(self._time(theirs))
        means = [search.cv_results_["mean_test_score"] for search in (self.ours, theirs)]
        return {
            "search": self.case.search,
            "shape": self.X.shape,
            "ours": median(our_times),
            "theirs": median(their_times),
            "runs": len(their_times),
            "peer": name,
            "trials": trials,
            "best": [self.ours.best_score_, theirs.best_score_],
            "scores": [each.tolist() for each in means],
            "converged": bool(self.ours.cv_results_["converged"].all()),
        }

    def _time(self, search: Any) -> float:
        return _timed(lambda: search.fit(self.X, self.y))

    def own_grid(self) -> Row:
        if self.X_test is None:
            X, y, _ = read_set(self.path.with_suffix(".t"))
        else:
            X, y = self.X_test, np.load(self.path)["y_test"]
        searches = {"full": self.ours, "own": getattr(widemargin, self.case.search)()}
        times = [[self._time(s) for s in searches.values()] for _ in range(self.repeats)]
        return {
            name: {
                "seconds": median(turn[k] for turn in times),
                "cells": len(search.cv_results_["params"]),
                "accuracy": search.score(self.scaler.transform(X), y),
            }
            for k, (name, search) in enumerate(searches.items())
        }


def _search(probe: MemoryProbe) -> Row:
    gammas = np.array([0.1, 0.4]) / probe.X.shape[1]
    search = widemargin.SVCCV(Cs=[0.25, 1, 4], gammas=gammas, cache_size=MEMORY_CACHE_MB)
    search.fit(probe.X[:1000], probe.y[:1000])
    return probe.cost(search) | {"matrix_mb": 4 * len(probe.y) ** 2 / MB}


def memory(columns: int) -> Row:
    with Worker(MemoryProbe, MEMORY_ROWS, columns, 2) as probe:
        return probe.call(_search)
