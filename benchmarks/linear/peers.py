"""The peers' solvers, and the objective by which their answers and ours are compared.

`settings` are always an estimator's parameters, and name at least its `loss`.
"""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import sklearn.svm

from benchmarks.runner import SKLEARN
from widemargin.core.arrays import Array, Matrix

LIBLINEAR = "LIBLINEAR"
# A time counts if the objective is within this share of the optimum.
QUALITY = 1e-4
# The optimum comes from our own fit, certified to this gap.
OPTIMUM_GAP = 1e-7
# A peer's tolerances, from the loosest.
TOLERANCES = [float(f"{m}e{e}") for e in range(0, -9, -1) for m in (3, 1)]
# Time limits end a peer, and never its own count of iterations.
NO_ITERATION_LIMIT = 10**9
_SOLVERS = {
    "squared_hinge": (2, 1),
    "hinge": (3,),
    "l1": (5,),
    "crammer_singer": (4,),
    "epsilon_insensitive": (13,),
    "squared_epsilon_insensitive": (11, 12),
}
# LIBLINEAR's default tolerance for each primal solver, and for all the dual ones.
_PRIMAL_TOLERANCES, _DUAL_TOLERANCE = {2: 1e-2, 5: 1e-2, 11: 1e-4}, 0.1

Settings = Mapping[str, Any]


class Peer(NamedTuple):
    """`solver` is LIBLINEAR's number for the method, in either library."""

    library: str
    solver: int

    def __str__(self) -> str:
        if self.library == LIBLINEAR:
            return f"LIBLINEAR `-s {self.solver}`"
        return f"scikit-learn, {'dual' if self.dual else 'primal'}"

    @property
    def dual(self) -> bool:
        return self.solver not in _PRIMAL_TOLERANCES

    @property
    def usual_tolerance(self) -> float:
        return _PRIMAL_TOLERANCES.get(self.solver, _DUAL_TOLERANCE)

    def fit(
        self, settings: Settings, X: Any, y: Array, tol: float, weights: Array | None = None
    ) -> Any:
        """LIBLINEAR has no `weights`, and limits its iterations itself."""
        if self.library == SKLEARN:
            estimator = getattr(sklearn.svm, estimator_name(settings))
            model = estimator(
                **settings, dual=self.dual, max_iter=NO_ITERATION_LIMIT, tol=tol, random_state=0
            )
            return model.fit(X, y, weights)
        from liblinear import liblinearutil

        cost, epsilon = settings.get("C", 1), settings.get("epsilon", 0)
        return liblinearutil.train(
            y, X, f"-s {self.solver} -c {cost} -p {epsilon} -B 1 -e {tol} -q"
        )

    def coefficients(self, model: Any) -> tuple[Array, Array]:
        if self.library == SKLEARN:
            return model.coef_, model.intercept_
        shape = model.nr_feature + 1, model.nr_class if model.nr_class > 2 else 1
        w = np.ctypeslib.as_array(model.w, shape).T.copy()
        if not model.is_regression_model():
            # Its functions are in the order in which it met the labels, and positive for the first.
            labels = np.array(model.get_labels())
            w = w[labels.argsort()] if len(labels) > 2 else w * np.sign(labels[0] - labels[1])
        return w[:, :-1], w[:, -1]


def estimator_name(settings: Settings) -> str:
    return "LinearSVR" if settings["loss"].endswith("insensitive") else "LinearSVC"


def _problem(settings: Settings) -> str:
    return str(settings.get("multi_class", settings.get("penalty", settings["loss"])))


def peers_of(settings: Settings) -> list[Peer]:
    libraries = [LIBLINEAR] * bool(find_spec("liblinear")) + [SKLEARN]
    return [Peer(name, solver) for solver in _SOLVERS[_problem(settings)] for name in libraries]


def objective(
    settings: Settings, X: Matrix, y: Array, w: Array, b: Array, weights: Array | None = None
) -> float:
    """LIBLINEAR's, which penalises the intercept, summed over the classes."""
    problem, w = _problem(settings), np.atleast_2d(w)
    f, penalised = X @ w.T + b, np.append(w, b)
    if problem.endswith("insensitive"):
        slack = np.abs(f - y[:, None]) - settings.get("epsilon", 0)
    else:
        own = y[:, None] == np.unique(y)[-len(w) :]
        if problem == "crammer_singer":
            slack = ((f + ~own).max(axis=1) - f[own])[:, None]
        else:
            slack = 1 - np.where(own, f, -f)
    squared = problem == "l1" or problem.startswith("squared")
    losses = (np.maximum(slack, 0) ** (1 + squared)).sum(axis=1)
    penalty = np.abs(penalised).sum() if problem == "l1" else 0.5 * penalised @ penalised
    return float(
        penalty + settings.get("C", 1) * (losses * (1 if weights is None else weights)).sum()
    )
