"""Time and peak memory on millions of generated rows, each size in a process of its own."""

from time import perf_counter
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.footprint import MB, peak_bytes
from benchmarks.linear.contest import in_turns
from benchmarks.worker import Worker

ROWS = {"dense": 5_000_000, "sparse": 1_000_000}
ENTRIES, SPARSE_COLUMNS = 50, 1_000_000
# The standard deviation of the noise in the labels, where the signal's is 1.
NOISE = 0.3
_BLOCK_ROWS = 20_000


class Probe:
    def __init__(self, layout: str, rows: int, loss: str) -> None:
        from widemargin import LinearSVC

        self.model = LinearSVC(loss=loss)
        self.model.fit(*_generated(layout, 3000))
        self.X, self.y = _generated(layout, rows)

    def fit(self) -> float:
        start = perf_counter()
        self.model.fit(self.X, self.y)
        return perf_counter() - start

    def footprint(self) -> dict[str, Any]:
        """The whole process's peak so far: the interpreter, the libraries, the data and the fit."""
        from widemargin import verify

        peak, X = peak_bytes(), self.X
        parts = [X] if isinstance(X, np.ndarray) else [X.data, X.indices, X.indptr]
        certificate = verify(self.model, X, self.y)
        return {
            "shape": X.shape,
            "data_mb": sum(part.nbytes for part in parts) / MB,
            "peak_mb": peak / MB,
            "converged": certificate.converged,
            "gap": certificate.duality_gap,
        }


def _generated(layout: str, rows: int) -> tuple[Any, np.ndarray]:
    """Built in blocks, so that no earlier peak can be taken for the fit's."""
    random, dense = np.random.default_rng(0), layout == "dense"
    truth = random.standard_normal(ENTRIES if dense else SPARSE_COLUMNS)
    values = np.empty((rows, ENTRIES), np.float32 if dense else np.float64)
    columns, y = np.empty((0 if dense else rows, ENTRIES), np.int32), np.empty(rows, np.int8)
    stretch = SPARSE_COLUMNS // ENTRIES
    for first in range(0, rows, _BLOCK_ROWS):
        block = slice(first, first + _BLOCK_ROWS)
        x = values[block]
        # Dense columns are standardised, and sparse rows have about unit length, as text's do.
        x[:] = random.standard_normal(x.shape, np.float32) / (1 if dense else ENTRIES**0.5)
        if dense:
            signal = x @ truth / np.linalg.norm(truth)
        else:
            columns[block] = random.integers(stretch, size=x.shape) + stretch * np.arange(ENTRIES)
            signal = (x * truth[columns[block]]).sum(axis=1)
        y[block] = signal + NOISE * random.standard_normal(len(x)) > 0
    if dense:
        return values, y
    offsets = np.arange(rows + 1, dtype=np.int32) * ENTRIES
    return sparse.csr_matrix((values.ravel(), columns.ravel(), offsets), (rows, SPARSE_COLUMNS)), y


def measure(layout: str, loss: str, repeats: int, rows: int | None = None) -> dict[str, Any]:
    rows = rows or ROWS[layout]
    with (
        Worker(Probe, layout, rows, loss) as whole,
        Worker(Probe, layout, rows // 10, loss) as part,
    ):
        ours, tenth = in_turns(repeats, lambda: whole.call(Probe.fit), lambda: part.call(Probe.fit))
        return whole.call(Probe.footprint) | {"ours": ours, "tenth": tenth}
