"""Lazy predictions for a Dask collection. Any of Dask's schedulers can compute them."""

import uuid
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef
from sklearn.utils.validation import check_is_fitted

from widemargin.core.arrays import Array
from widemargin.estimators.cluster.intake import (
    by_rows,
    check_columns,
    joined,
    placed,
    unnamed,
)
from widemargin.estimators.lazy import is_framed

# An array this small takes less time to predict in one task than Dask does to schedule several.
_ONE_TASK_ENTRIES = 2**17
# A linear model does so little for each entry that its one task may have this many times more.
_LINEAR_FACTOR = 16


class _OneBlock(da.Array):
    def compute(self, **options: Any) -> Any:
        """Dask would add a task to join the blocks, and that round trip is a third of the time."""
        return self.to_delayed().item().compute(**options)


def lazily(estimator: Any, method: str, X: Any) -> Any:
    """An array for an array. A frame's results have its index, and so can be joined back to it."""
    check_is_fitted(estimator)
    check_columns(estimator, X, reset=False)
    estimator, name = unnamed(estimator), f"{method}-{uuid.uuid4().hex}"
    empty = getattr(estimator, method)(np.zeros((1, X.shape[1])))[:0]
    # Under a key of its own, the model goes to each worker once.
    key = f"model-{name}"
    if is_framed(X):
        model, meta = dask.delayed(estimator, key, traverse=False), _indexed(empty, X._meta)
        return X.map_partitions(_partition, model, method, empty, meta=meta)
    X = by_rows(X)
    graph: dict[Any, Any]
    blocks = [TaskRef(block) for (block,) in X.__dask_keys__()]
    if X.size <= _ONE_TASK_ENTRIES * (1 if hasattr(estimator, "kernel") else _LINEAR_FACTOR):
        runs, sizes, graph, model = [blocks], (len(X),), {}, DataNode(key, estimator)
    else:
        runs, sizes = [[block] for block in blocks], X.chunks[0]
        graph, model = {key: DataNode(key, estimator)}, TaskRef(key)
    for k, run in enumerate(runs):
        own = (name, k, 0)[: 1 + empty.ndim]
        graph[own] = Task(own, _block, List(*run), model, method, empty, k)
    layers = HighLevelGraph.from_collections(name, graph, [X])
    kind = _OneBlock if len(runs) == 1 else da.Array
    return kind(layers, name, (sizes, *zip(empty.shape[1:])), meta=empty)


def _block(
    blocks: list[Any], estimator: Any, method: str, empty: Array, number: int, kind: str = "chunk"
) -> Array:
    if number and hasattr(estimator, "kernel"):
        # No one block may be worth the wait for Numba, but a worker that gets many should load it.
        import widemargin.compute.product  # noqa: F401
    with placed(number, kind):
        rows = joined(blocks)
        return getattr(estimator, method)(rows) if rows.shape[0] else empty


def _partition(
    frame: Any, estimator: Any, method: str, empty: Array, partition_info: Any = None
) -> Any:
    values = _block([frame], estimator, method, empty, partition_info["number"], "partition")
    return _indexed(values, frame)


def _indexed(values: Array, frame: Any) -> Any:
    import pandas as pd

    return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, frame.index)
