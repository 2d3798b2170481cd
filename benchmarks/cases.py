"""The problems that are timed, and how each one's data is prepared."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.core.arrays import Array, Matrix

# Enough rows to time a prediction, where a set has no test split of its own.
STAND_IN_ROWS = 20_000


@dataclass(frozen=True)
class Data:
    X: Matrix
    y: Array
    X_test: Matrix
    test_rows: str

    @property
    def layout(self) -> str:
        return "sparse" if sparse.issparse(self.X) else "dense"

    def converted(self, layout: str, dtype: str) -> "Data":
        def convert(X: Matrix) -> Matrix:
            if layout == "sparse":
                return sparse.csr_matrix(X, dtype=dtype)
            return X.astype(dtype).toarray() if sparse.issparse(X) else X.astype(dtype)

        return replace(self, X=convert(self.X), X_test=convert(self.X_test))


def _scaled(data: Data, offset: Any, unit: Any) -> Data:
    unit = np.where(unit == 0, 1, unit)
    return replace(data, X=(data.X - offset) / unit, X_test=(data.X_test - offset) / unit)


def standardised(data: Data) -> Data:
    return _scaled(data, data.X.mean(axis=0), data.X.std(axis=0))


def to_unit_range(data: Data) -> Data:
    return _scaled(data, data.X.min(axis=0), np.ptp(data.X, axis=0))


def over_255(data: Data) -> Data:
    return _scaled(data, 0, 255)


def standardised_target(data: Data) -> Data:
    return replace(data, y=(data.y - data.y.mean()) / data.y.std())


def class_2_or_not(data: Data) -> Data:
    return replace(data, y=np.where(data.y == 2, 1.0, -1.0))


@dataclass(frozen=True)
class Case:
    name: str
    group: str
    file: str
    parameters: dict[str, Any]
    estimator: str = "SVC"
    steps: tuple[Callable[[Data], Data], ...] = ()
    first_rows: int | None = None

    def load(self, folder: Path) -> Data:
        X, y, X_test = read_set(folder / self.file)
        count = self.first_rows or len(y)
        if X_test is not None:
            data = Data(X[:count], y[:count], X_test, "test")
        elif count < len(y):
            data = Data(X[:count], y[:count], X[count : count + STAND_IN_ROWS], "left over")
        else:
            rows = np.random.default_rng(0).permutation(len(y))[:STAND_IN_ROWS]
            data = Data(X, y, X[rows], "training")
        for step in self.steps:
            data = step(data)
        return data


def read_set(path: Path) -> tuple[Matrix, Array, Matrix | None]:
    if path.suffix != ".npz":
        from widemargin.files.libsvm.rows import read_libsvm

        rows = read_libsvm(path)
        return rows.X[:, np.unique(rows.X.indices)].toarray(), np.array(rows.labels, float), None
    with np.load(path) as arrays:

        def matrix(suffix: str) -> Matrix | None:
            if f"X{suffix}" in arrays:
                return arrays[f"X{suffix}"].astype(float)
            if f"data{suffix}" not in arrays:
                return None
            parts = tuple(arrays[name + suffix] for name in ("data", "indices", "indptr"))
            return sparse.csr_matrix(parts, shape=arrays[f"shape{suffix}"], dtype=float)

        return matrix(""), arrays["y"].astype(float), matrix("_test")


def _svc(name: str, C: float, gamma: float | str, *steps: Any, rows: int | None = None) -> Case:
    return Case(name, "classification", f"{name}.npz", {"C": C, "gamma": gamma}, "SVC", steps, rows)


def _other(estimator: str, name: str, *steps: Any, **parameters: Any) -> Case:
    title = f"{estimator.lower().removesuffix('svm')}-{name}"
    return Case(title, "formulations", f"{name}.npz", parameters, estimator, steps)


_LINEAR = {"kernel": "linear"}

CASES = [
    _svc("a9a", 1, 0.05),
    _svc("w8a", 8, 0.05),
    _svc("ijcnn1", 32, 2),
    _svc("codrna", 10, 1 / 8),
    _svc("covtype", 10, 2, class_2_or_not, to_unit_range, rows=40_000),
    _svc("reuters", 10, 1),
    _svc("mnist", 10, "scale", over_255, rows=20_000),
    _svc("pendigits", 10, 1 / 16, standardised),
    # The solver is never tuned on this one.
    replace(_svc("connect4", 1, "scale", rows=30_000), group="held-out"),
    _other("SVR", "cadata", standardised, standardised_target, C=10),
    _other("NuSVR", "cadata", standardised, standardised_target, C=10),
    _other("NuSVC", "ijcnn1", nu=0.1, gamma=2),
    _other("OneClassSVM", "cadata", standardised, nu=0.1),
    _other("OneClassSVM", "codrna", standardised, nu=0.1),
    Case("raw-covtype", "unscaled", "covtype.npz", _LINEAR, "SVC", (class_2_or_not,), 10_000),
    Case("raw-cpusmall", "unscaled", "cpusmall.npz", _LINEAR, "SVR"),
    Case("raw-svmguide1", "unscaled", "files/svmguide1", {"kernel": "poly", "gamma": "auto"}),
]
