"""The searches' cells: `SVCCV` and `SVRCV` beside `GridSearchCV`, on the same grid and folds."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.utils import _safe_indexing

from benchmarks.runner import INTELEX, MODULES, OURS, PEER_CACHE_MB, SKLEARN
from benchmarks.sweep.cell import SIZES, Cell, Trial
from benchmarks.sweep.inputs import BUNDLED, GENERATED, Input, load

SMALL, MEDIUM, LARGE = SIZES
# By the most rows that each is for. Gamma is in units of "scale".
GRIDS = {
    1000: {"Cs": [0.1, 1, 10, 100], "gammas": [0.25, 1, 4], "folds": 5},
    MEDIUM: {"Cs": [0.3, 3, 30], "gammas": [0.5, 2], "folds": 3},
    LARGE: {"Cs": [0.1, 1], "gammas": [1], "folds": 3},
}
SCORE_TOLERANCE = 0.002
# More columns than this would take GridSearchCV minutes to lose on.
WIDE, WIDE_COLUMNS = "1,000 columns", 1000


@dataclass(frozen=True)
class Job:
    input: str
    sizes: tuple[int, ...]
    estimator: str = "SVC"
    settings: dict[str, Any] = field(default_factory=dict)
    scoring: str | None = None

    @property
    def shape(self) -> str:
        settings = self.settings | ({"scoring": self.scoring} if self.scoring else {})
        return ", ".join([self.input, *(f"{name}={value}" for name, value in settings.items())])


# A peer that is stopped takes seconds to start again, so most inputs come at only one or two sizes.
JOBS = [
    *(Job(name, (BUNDLED[name],)) for name in ("iris", "digits")),
    Job("diabetes", (BUNDLED["diabetes"],), "SVR"),
    Job("connect4", (SMALL, MEDIUM)),
    Job("20,000 columns", (SMALL,)),
    Job(WIDE, (MEDIUM,)),
    Job("100 classes", (SMALL, MEDIUM)),
    Job("1:1,000 imbalance", (LARGE,), scoring="roc_auc"),
    Job("pure noise", (SMALL,)),
    Job("weights", (SMALL,)),
    Job("data frame", (SMALL,)),
    Job("20 columns", (SMALL, LARGE), settings={"kernel": "linear"}),
    Job("regression", (MEDIUM,), "SVR"),
]


def cells() -> Iterator[Cell]:
    for job in JOBS:
        for rows in job.sizes:
            prepare = partial(_search, job, rows)
            yield Cell(f"{job.estimator}CV.fit", job.shape, rows, prepare, (INTELEX, SKLEARN))


def _search(job: Job, rows: int, contender: str, folder: Path) -> Trial:
    data = _input(job.input, rows, folder)
    grid, folds = _grid(job, data)
    options = {"cv": folds, "scoring": job.scoring}
    weights = {} if data.weights is None else {"sample_weight": data.weights}
    library = import_module(MODULES[contender])
    _warm_up(contender)
    if contender == OURS:
        axes = {f"{name}s": values for name, values in grid.items()}
        search = getattr(library, f"{job.estimator}CV")(**axes, **options, **job.settings)
        return Trial(lambda: search.fit(data.X, data.y, **weights), partial(_wrong, data, folds))
    model = getattr(library, job.estimator)(cache_size=PEER_CACHE_MB, **job.settings)
    search = GridSearchCV(model, grid, n_jobs=-1, **options)
    # Both peers are faster on connect4 in dense form.
    X = data.X.toarray() if sparse.issparse(data.X) else data.X
    return Trial(lambda: search.fit(X, data.y, **weights))


def _input(name: str, rows: int, folder: Path) -> Input:
    if name == WIDE:
        return GENERATED["20 columns"](rows, WIDE_COLUMNS, n_redundant=WIDE_COLUMNS // 10)
    return load(name, rows, folder)


def _grid(job: Job, data: Input) -> tuple[dict[str, Any], list[Any]]:
    chosen = next(grid for most, grid in GRIDS.items() if len(data.y) <= most)
    grid = {"C": chosen["Cs"]}
    if job.settings.get("kernel") != "linear":
        X = data.X.toarray() if sparse.issparse(data.X) else np.asarray(data.X)
        grid["gamma"] = [gamma / (X.shape[1] * X.var()) for gamma in chosen["gammas"]]
    if job.estimator == "SVR":
        splitter = KFold(chosen["folds"], shuffle=True, random_state=0)
    else:
        # A fold that holds out only one class has no AUC.
        most = np.unique(data.y, return_counts=True)[1].min() if job.scoring else len(data.y)
        splitter = StratifiedKFold(min(chosen["folds"], most), shuffle=True, random_state=0)
    return grid, list(splitter.split(data.X, data.y))


@cache
def _warm_up(contender: str) -> None:
    """Load the library, and start joblib's processes or our compiled code."""
    library, X = import_module(MODULES[contender]), np.random.default_rng(0).normal(size=(600, 2))
    if contender == OURS:
        library.SVCCV(Cs=[1, 1e4], gammas=[1]).fit(X, X[:, 0] * X[:, 1] > 0)
    else:
        GridSearchCV(library.SVC(), {"C": [1, 2]}, n_jobs=-1).fit(X, X[:, 0] > 0)


def _wrong(data: Input, folds: list[Any], search: Any) -> str | None:
    """Compare the best cell's first score with that of a separate, certified fit."""
    if not (search.cv_results_["converged"].all() and search.certificate_.converged):
        return "not converged"

    def part(rows: Any) -> tuple[Any, Any, Any]:
        weights = None if data.weights is None else data.weights[rows]
        return _safe_indexing(data.X, rows), data.y[rows], weights

    model = clone(search.best_estimator_).fit(*part(folds[0][0]))
    X, y, weights = part(folds[0][1])
    expected = search.scorer_(model, X, y, sample_weight=weights)
    found = search.cv_results_["split0_test_score"][search.best_index_]
    # A held-out row within the tolerance of the boundary may fall on either side.
    binary = len(getattr(model, "classes_", ())) == 2 and not search.scoring
    doubtful = binary and np.mean(abs(model.decision_function(X)) < model.tol)
    if model.certificate_.converged and abs(found - expected) <= SCORE_TOLERANCE + doubtful:
        return None
    return f"the search scored {found:.4f}, and a separate fit {expected:.4f}"
