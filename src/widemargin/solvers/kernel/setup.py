"""What all the problems of one fit share: the data, the formulation, the limits and the clock."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from widemargin.compute.cuda.resident import host_sample
from widemargin.compute.gram import GramWorkspace, gram_seconds, suits_gram
from widemargin.compute.rows import SAMPLE_ROWS, Frame, careful_frame, choose_frame
from widemargin.compute.smo import Moves
from widemargin.compute.state import Work
from widemargin.compute.workspace import Workspace
from widemargin.core.arrays import Array, Matrix
from widemargin.core.certificate import GAP_LIMIT
from widemargin.core.dual import Batch, Dual
from widemargin.core.errors import InputError
from widemargin.core.formulation import Formulation
from widemargin.core.kernel import Kernel
from widemargin.solvers.progress import Run

# With smaller kernel matrices, float64 costs less than checking float32's answer would.
_FLOAT32_FROM_VALUES = 256**2
# Float32 is tried if one coefficient at its bound causes less error than this many tolerances.
_FLOAT32_ERROR = 30
# Kernel values whose products and quotients stay well inside the range of a float32, or a float64.
_FLOAT32_RANGE, _FLOAT64_RANGE = 1e12, 1e140


@dataclass(eq=False)
class Setup:
    """`most_shared` is the most problems of one batch that share a segment."""

    X: Matrix
    kernel: Kernel
    form: Formulation
    tol: float
    threads: int
    cache_bytes: int
    max_steps: int
    shrinking: bool
    most_shared: int
    run: Run
    gap_limit: float = GAP_LIMIT
    device: str = "cpu"
    # At most one, so that one cache budget is in use. Copies of this setup share it.
    _workspaces: dict[Any, Work] = field(default_factory=dict)

    @cached_property
    def _sample(self) -> Matrix:
        return host_sample(self.X, SAMPLE_ROWS)

    @cached_property
    def frame(self) -> Frame:
        return choose_frame(self._sample, self.kernel, self.form.name != "one_class")

    def workspace(self, dtype: Any) -> Work:
        """All the rows, in one precision."""
        if dtype not in self._workspaces:
            self._workspaces.clear()
            self._workspaces[dtype] = self._prepare(dtype, self.cache_bytes, None)
        return self._workspaces[dtype]

    @cached_property
    def _uses_gram(self) -> bool:
        if self.device != "cpu" or not suits_gram(self.X, self.frame, self.cache_bytes):
            return False
        # No round can start before the whole matrix is there.
        return not self.run.lacks(lambda: gram_seconds(self.X, self.threads))

    def _new_work(self, frame: Frame, dtype: Any, cache_bytes: int, chosen: Array | None) -> Work:
        arguments = self.X, frame, dtype, self.threads, cache_bytes, self.most_shared, chosen
        if self.device == "cuda":
            from widemargin.compute.cuda.workspace import CudaWorkspace

            return CudaWorkspace(*arguments)
        if self._uses_gram and frame is self.frame and dtype == np.float64 and chosen is None:
            return GramWorkspace(self.X, frame, self.threads, cache_bytes, self.most_shared)
        return Workspace(*arguments)

    def _prepare(self, dtype: Any, cache_bytes: int, chosen: Array | None) -> Work:
        options = dtype, cache_bytes, chosen
        work = self._new_work(self.frame, *options)
        if dtype == np.float64:
            careful = careful_frame(self._sample, self.frame, work.longest)
            work = work if careful is self.frame else self._new_work(careful, *options)
            if not work.rounding.size.max() ** 2 < _FLOAT64_RANGE:
                raise InputError(
                    f"The {self.kernel.name} kernel's values overflow on this data. "
                    "Scale the columns, or lower gamma or degree."
                )
        return work

    def first_workspace(self, dual: Dual) -> Work:
        return self.workspace(np.float32 if self.tries_float32(dual) else np.float64)

    def suits_float32(self, batch: Batch) -> bool:
        """Whether the problems are large, and the kernel's values have digits in float32."""
        given = self.kernel.name == "precomputed" or self._uses_gram
        if given or np.square(batch.sizes).sum() < _FLOAT32_FROM_VALUES:
            return False
        error, size = self.workspace(np.float32).rounding
        in_range = _FLOAT32_RANGE**-0.5 < size.max() < _FLOAT32_RANGE**0.5
        return bool(in_range and error.max() < 1e-2 * size.max())

    def tries_float32(self, dual: Dual) -> bool:
        """Unless its rounding would plainly swamp the tolerance."""
        if not self.suits_float32(dual.batch):
            return False
        error, size = self.workspace(np.float32).rounding
        reach = max(dual.variables.upper.max(), -dual.variables.lower.min())
        return bool(error.mean() * size.mean() * reach < _FLOAT32_ERROR * self.tol)

    @property
    def caches_dear_rows(self) -> bool:
        return any(work.dear and work.capacity for work in self._workspaces.values())

    def largest_useful_coefficient(self) -> float:
        """With a coefficient this large, rounding in float64 would swamp the tolerance."""
        size = float(self.workspace(np.float64).rounding.size.mean()) or 1.0
        return self.tol / (float(np.finfo(float).eps) * size**2)

    def exact_scores(self, targets: Batch, moves: Moves) -> tuple[Array, Array]:
        """Float64 scores, and their errors for unit mass. Only the rows involved are prepared."""
        used = np.zeros(self.X.shape[0], np.bool_)
        used[targets.rows] = used[moves.rows] = True
        work, renumbered = self._prepare(np.float64, 0, used.nonzero()[0]), used.cumsum() - 1
        rows = renumbered[targets.rows]
        moves = moves._replace(rows=renumbered[moves.rows])
        return work.multiply(Batch.of_rows(rows, targets.bounds), moves), work.rounding.error[rows]
