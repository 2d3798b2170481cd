"""One library, one problem and one form of its input: the part that runs in a child process."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict
from importlib import import_module
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.cases import Case, Data
from benchmarks.limit import limit_of
from widemargin.core.arrays import Array

OURS, SKLEARN, INTELEX = "widemargin", "scikit-learn", "intelex"
MODULES = {OURS: "widemargin", SKLEARN: "sklearn.svm", INTELEX: "sklearnex.svm"}
PEER_CACHE_MB = 2000
SMALL_FIT_ROWS = 100
# Enough rows that a warm-up takes the code paths, and starts the threads, of a large fit.
WARM_UP_ROWS = 1500
# A call of under a millisecond is repeated for this long, and the median is taken.
REPEAT_SECONDS = 0.15

# scikit-learn's fitted model and predictions, as plain arrays.
Reference = dict[str, Array]


class Runner:
    def __init__(self, library: str, case: Case, data: Data, layout: str, dtype: str) -> None:
        self.library, self.case, self.data = library, case, data.converted(layout, dtype)
        self.estimator_class = getattr(import_module(MODULES[library]), case.estimator)
        self.model: Any = None

    def warm_up(self) -> None:
        rows = self._some_rows(WARM_UP_ROWS if self.library == OURS else SMALL_FIT_ROWS)
        model = self._new().fit(self.data.X[rows], self.data.y[rows])
        if self.library == INTELEX and not hasattr(model, "_onedal_estimator"):
            raise RuntimeError("it falls back to scikit-learn")

    def fit(self) -> float:
        model = self._new()
        seconds = _timed(lambda: model.fit(self.data.X, self.data.y))
        self.model = model
        return seconds

    def fit_with(self, settings: dict[str, Any]) -> tuple[float, str]:
        """The time of a fit with other settings, and a digest of every bit of its solution."""
        model = self._new(**settings)
        seconds = _timed(lambda: model.fit(self.data.X, self.data.y))
        parts = (model.support_, _dense(model.dual_coef_), model.intercept_)
        return seconds, hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()

    def small_fit(self) -> float:
        rows = self._some_rows(SMALL_FIT_ROWS)
        X, y = self.data.X[rows], self.data.y[rows]
        return _repeated(lambda: self._new().fit(X, y))

    def predict(self) -> float:
        return _timed(lambda: self.model.predict(self.data.X_test))

    def one_row(self) -> float:
        row = self.data.X_test[:1]
        return _repeated(lambda: self.model.predict(row))

    def quality(self) -> dict[str, Any]:
        from widemargin import verify

        certificate = verify(self.model, self.data.X, self.data.y)
        return asdict(certificate) | {
            "tol": self.tol(),
            "claimed": bool(self.model.certificate_.converged),
            "support": len(self.model.support_),
        }

    def limit(self) -> dict[str, Any]:
        return limit_of(self.model, self.data.X, self.data.y)

    def tol(self) -> float:
        return float(self.model.tol)

    def predictions(self) -> Array:
        """Under our default rule for a tied vote."""
        return self.model.set_params(break_ties=True).predict(self.data.X_test)

    def pair_values(self, rows: Array) -> Array:
        self.model.set_params(decision_function_shape="ovo")
        return self.model.decision_function(self.data.X_test[rows]).reshape(len(rows), -1)

    def make_reference(self) -> Reference:
        self.fit()
        return {
            "support": self.model.support_,
            "n_support": self.model.n_support_,
            "coef": _dense(self.model._dual_coef_),
            "intercept": self.model._intercept_,
            "gamma": np.array(self.model._gamma),
            "predictions": self.predictions(),
        }

    def get_model(self, reference: Reference) -> None:
        """Have a fitted model to predict with, without the cost of a peer's full fit."""
        if self.library == OURS:
            if self.model is None:
                self.fit()
        elif self.library == INTELEX:
            # The support vectors alone give the same optimum as all the rows.
            rows = np.sort(reference["support"])
            self.model = self._new(gamma=float(reference["gamma"]))
            self.model.fit(self.data.X[rows], self.data.y[rows])
        else:
            self.model = self._rebuilt(reference)
        self.model.predict(self.data.X_test[:SMALL_FIT_ROWS])

    def _rebuilt(self, reference: Reference) -> Any:
        rows = self._some_rows(SMALL_FIT_ROWS)
        model = self._new(gamma=float(reference["gamma"]))
        model.fit(self.data.X[rows], self.data.y[rows])
        coef = reference["coef"]
        if self.data.layout == "sparse":
            # LIBSVM reads `.data` as the full array, so its zeros must be stored too.
            coef = sparse.csr_matrix(np.ones_like(coef))
            coef.data = reference["coef"].ravel()
        model.support_, model._n_support = reference["support"], reference["n_support"]
        model.support_vectors_ = self.data.X[model.support_]
        model._dual_coef_, model._intercept_ = coef, reference["intercept"]
        first = model.set_params(break_ties=True).predict(self.data.X_test[:SMALL_FIT_ROWS])
        if not np.array_equal(first, reference["predictions"][:SMALL_FIT_ROWS]):
            raise RuntimeError("the rebuilt model does not predict as the fitted one did")
        return model.set_params(break_ties=False)

    def _new(self, **settings: Any) -> Any:
        cache = {} if self.library == OURS else {"cache_size": PEER_CACHE_MB}
        return self.estimator_class(**(self.case.parameters | cache | settings))

    def _some_rows(self, count: int) -> Array:
        """A seeded sample, in which every class has a row."""
        order = np.random.default_rng(0).permutation(len(self.data.y))
        if not self.case.estimator.endswith("SVC"):
            return order[:count]
        firsts = np.unique(self.data.y[order], return_index=True)[1]
        return np.concatenate([order[firsts], np.delete(order, firsts)])[:count]


def _dense(matrix: Any) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def _timed(call: Callable[[], Any]) -> float:
    start = perf_counter()
    call()
    return perf_counter() - start


def _repeated(call: Callable[[], Any]) -> float:
    times: list[float] = []
    while len(times) < 5 or sum(times) < REPEAT_SECONDS:
        times.append(_timed(call))
    return median(times)
