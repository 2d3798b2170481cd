"""Checked training data, as it lies on the workers."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from dask.sizeof import sizeof
from distributed import Future
from scipy import sparse

from widemargin.compute.cluster.crew import Crew
from widemargin.core.arrays import Array, Matrix
from widemargin.core.dual import bounds_of
from widemargin.core.errors import ClusterError

# Each thread gets as many shards as keep them under this size, so that Dask can spill or move one.
_SHARD_BYTES = 2**28
# Workers whose shares are this close to even keep their chunks whole.
_EVEN = 0.02


class Labels(NamedTuple):
    """For each row of a chunk. `y` is None where a model has no target."""

    y: Any
    weight: Array


class Shard(NamedTuple):
    """Rows from any chunks, and the number that each has in the whole data."""

    X: Matrix
    y: Any
    weight: Array
    numbers: Array

    @classmethod
    def joined(cls, shards: Sequence["Shard"]) -> "Shard":
        return cls(*map(stacked, zip(*shards, strict=True)))

    def take(self, rows: Array | slice) -> "Shard":
        return Shard(*(field[rows] for field in self))


@dataclass(frozen=True)
class Chunks:
    """No chunk is empty. Each is a finite float array, or else each is a canonical CSR matrix."""

    crew: Crew
    rows: list[Future]
    labels: list[Future]
    # Chunk k has the rows from bounds[k] up to bounds[k + 1].
    bounds: Array
    n_columns: int
    n_bytes: int
    total_weight: float
    checksums: Sequence[int]

    @classmethod
    def of(
        cls, crew: Crew, rows: list[Future], labels: list[Future], bounds: Array, n_columns: int
    ) -> "Chunks":
        n_bytes, weights, checksums = zip(*crew.ask(_describe, rows, labels), strict=True)
        return cls(crew, rows, labels, bounds, n_columns, sum(n_bytes), sum(weights), checksums)

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.bounds[-1]), self.n_columns

    def ask(self, function: Callable[..., Any], *columns: Any, **shared: Any) -> list[Any]:
        """The results of function(X, labels, ...) for each chunk."""
        return self.crew.ask(function, self.rows, self.labels, *columns, **shared)

    def refuse_changes(self) -> None:
        """Dask replays a lost worker's tasks, which is right only if they get the same rows."""
        if tuple(self.ask(_checksum)) != self.checksums:
            raise ClusterError(
                "Dask had to compute some rows again, as it does when a worker dies, and they came "
                "out differently. The files may have changed, or a step may be random or a shuffle "
                "on disk. Write the rows to Parquet files, and fit on those."
            )

    def shards(self) -> list[Future]:
        """Equal shares for the workers' threads. Rows move only if their worker has too many."""
        crew, (n_rows, _) = self.crew, self.shape
        threads = {address: worker.threads for address, worker in crew.workers().items()}
        holders = crew.client.who_has(self.rows)
        rounds = math.ceil(self.n_bytes / (_SHARD_BYTES * sum(threads.values())))
        places = [address for address, count in threads.items() for _ in range(count * rounds)]
        places = places[:n_rows]
        # With the chunks in their workers' order, an even cut gives most back to the same worker.
        order = np.argsort(
            [min(holders[chunk.key], default="") for chunk in self.rows], stable=True
        )
        ours = bounds_of(np.diff(self.bounds)[order])
        wanted = np.arange(len(places) + 1) * n_rows // len(places)
        nearest = ours[np.abs(ours - wanted[:, None]).argmin(axis=1)]
        wanted = np.where(np.abs(nearest - wanted) < _EVEN * n_rows / len(places), nearest, wanted)
        chunks = crew.map(_numbered, self.rows, self.labels, self.bounds[:-1])
        pieces = cut(crew, Shard.take, [chunks[k] for k in order], ours, wanted)
        return crew.map(Shard.joined, pieces, places=places)


def cut(
    crew: Crew, take: Callable[[Any, slice], Any], parts: list[Future], ours: Array, wanted: Array
) -> list[list[Future]]:
    """For each run of rows between the `wanted` bounds, its pieces of the parts between `ours`."""
    edges = np.union1d(ours, wanted)
    sources = ours.searchsorted(edges[:-1], "right") - 1
    spans = list(map(slice, edges[:-1] - ours[sources], edges[1:] - ours[sources]))
    pieces, firsts = crew.map(take, [parts[k] for k in sources], spans), edges.searchsorted(wanted)
    return [pieces[span] for span in map(slice, firsts[:-1], firsts[1:])]


def stacked(parts: Sequence[Matrix]) -> Matrix:
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


def _describe(X: Matrix, labels: Labels) -> tuple[int, float, int]:
    return sizeof(X), float(labels.weight.sum()), _checksum(X, labels)


def _checksum(X: Matrix, labels: Labels) -> int:
    y = np.asarray(labels.y)
    arrays = (X.data, X.indices, X.indptr) if sparse.issparse(X) else (X,)
    checksum = zlib.crc32((y.astype(str) if y.dtype == object else y).tobytes())
    for array in (*arrays, labels.weight):
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return checksum


def _numbered(X: Matrix, labels: Labels, first: int) -> Shard:
    y = np.zeros(X.shape[0]) if labels.y is None else labels.y
    return Shard(X, y, labels.weight, first + np.arange(X.shape[0]))
