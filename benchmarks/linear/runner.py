"""One solver and one problem: the part that runs in a child process."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from benchmarks.cases import Case, Data
from benchmarks.linear.peers import Peer, objective
from benchmarks.runner import OURS, SMALL_FIT_ROWS, WARM_UP_ROWS, Runner, _repeated, _timed
from widemargin.core.arrays import Array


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
        return objective(
            self.case.parameters, self.data.X, self.data.y, model.coef_, model.intercept_
        )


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
        found = self.peer.coefficients(self.model)
        return seconds, objective(self.case.parameters, self.data.X, self.data.y, *found)

    def _solve(self, X: Any, y: Array, tol: float) -> None:
        self.model = self.peer.fit(self.case.parameters, X, y, tol)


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
