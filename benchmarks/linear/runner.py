"""One solver and one problem: the part that runs in a child process."""

import warnings
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import sklearn.svm
from sklearn.exceptions import ConvergenceWarning

from benchmarks.cases import Case, Data
from benchmarks.runner import OURS, SKLEARN, SMALL_FIT_ROWS, WARM_UP_ROWS, Runner, _repeated, _timed
from widemargin.core.arrays import Array

LIBLINEAR = "LIBLINEAR"
# Time limits end a peer, and never its own count of iterations.
NO_ITERATION_LIMIT = 10**9


class Peer(NamedTuple):
    """`solver` is LIBLINEAR's number for the method, in either library."""

    library: str
    solver: int

    def __str__(self) -> str:
        if self.library == LIBLINEAR:
            return f"LIBLINEAR `-s {self.solver}`"
        return f"scikit-learn, {'primal' if self.solver == 2 else 'dual'}"


def peers_of(case: Case) -> list[Peer]:
    libraries = [LIBLINEAR] * bool(find_spec("liblinear")) + [SKLEARN]
    solvers = (3,) if case.parameters["loss"] == "hinge" else (2, 1)
    return [Peer(library, solver) for solver in solvers for library in libraries]


def objective(data: Data, loss: str, weights: Array, intercept: Array) -> float:
    """LIBLINEAR's, at C = 1 with the intercept penalised, summed over the classes."""
    classes = np.unique(data.y)
    signs = np.where(data.y[:, None] == classes[-len(weights) :], 1.0, -1.0)
    slack = np.maximum(1 - signs * (data.X @ weights.T + intercept), 0)
    penalty = np.square(weights).sum() + np.square(intercept).sum()
    return float(0.5 * penalty + (slack if loss == "hinge" else np.square(slack)).sum())


class OurRunner(Runner):
    def __init__(self, case: Case, data: Data) -> None:
        warnings.simplefilter("error", ConvergenceWarning)
        super().__init__(OURS, case, data, data.layout, "float64")

    def evidence(self) -> dict[str, Any]:
        from widemargin import verify

        certificate = verify(self.model, self.data.X, self.data.y)
        return {"converged": certificate.converged, "gap": certificate.duality_gap}

    def penalised(self, tol: float) -> float:
        """Our objective on the peers' problem."""
        model = self._new(intercept_scaling=1, tol=tol).fit(self.data.X, self.data.y)
        return objective(self.data, model.loss, model.coef_, model.intercept_)


class PeerRunner(Runner):
    """Both libraries turn dense rows into sparse ones, so they are given those to start with."""

    def __init__(self, peer: Peer, case: Case, data: Data) -> None:
        warnings.simplefilter("ignore", UserWarning)
        self.library, self.peer, self.case = peer.library, peer, case
        self.data = data.converted("sparse", "float64")
        rows = self._some_rows(WARM_UP_ROWS // 10)
        self._solve(self.data.X[rows], self.data.y[rows], 1e3)

    def fit_to(self, tol: float) -> tuple[float, float]:
        """The time, and the objective that it reached."""
        seconds = _timed(lambda: self._solve(self.data.X, self.data.y, tol))
        return seconds, objective(self.data, self.case.parameters["loss"], *self._coefficients())

    def _solve(self, X: Any, y: Array, tol: float) -> None:
        if self.library == SKLEARN:
            options = {"dual": self.peer.solver != 2, "max_iter": NO_ITERATION_LIMIT, "tol": tol}
            model = sklearn.svm.LinearSVC(**self.case.parameters, **options, random_state=0)
            self.model = model.fit(X, y)
        else:
            from liblinear import liblinearutil

            self.model = liblinearutil.train(y, X, f"-s {self.peer.solver} -c 1 -B 1 -e {tol} -q")

    def _coefficients(self) -> tuple[Array, Array]:
        if self.library == SKLEARN:
            return self.model.coef_, self.model.intercept_
        labels = np.array(self.model.get_labels())
        shape = self.data.X.shape[1] + 1, len(labels) if len(labels) > 2 else 1
        w = np.ctypeslib.as_array(self.model.w, shape).T
        # Its functions are in the order in which it met the labels, and positive for the first.
        w = w[labels.argsort()] if len(labels) > 2 else w * np.sign(labels[0] - labels[1])
        return w[:, :-1], w[:, -1]


class DefaultRunner(Runner):
    """Either library at its own defaults, for the small fits and for prediction."""

    def __init__(self, library: str, case: Case, data: Data) -> None:
        warnings.simplefilter("ignore", UserWarning)
        super().__init__(library, case, data, data.layout, "float64")
        rows = self._some_rows(max(SMALL_FIT_ROWS, len(np.unique(data.y))))
        self.model = self._new().fit(self.data.X[rows], self.data.y[rows])

    def batch(self) -> float:
        return _repeated(lambda: self.model.predict(self.data.X_test))

    def _new(self, **settings: Any) -> Any:
        return self.estimator_class(**self.case.parameters)
