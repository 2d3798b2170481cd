"""Computing X, y and the weights so that their rows stay together, or else refusing them.

Dask plans each array, and each call on data frames, by itself. It reads fewer columns in fewer
partitions, so the same shuffle, sort or merge can order the rows of X one way and those of y
another. Rows are sure to match only if they come from the very same tasks.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from dask.base import collections_to_expr
from dask.task_spec import Task
from distributed import futures_of

from widemargin.core.errors import InputError
from widemargin.estimators.lazy import is_framed, is_lazy

# Dask's names for the tasks that reorder rows. Each ends in a hash of the plan up to there.
_REORDERING = re.compile(
    r"(?:(?:p2p|disk|task|simple)shuffle|hashjoinp2p|broadcastjoin|blockwisemerge|zpartd)-\w+"
)
# A shuffle on disk is not repeatable even with the same plan. This names one run of it.
_ONE_RUN = "zpartd"


def together(start: Callable[[list[Any]], Any], **inputs: Any) -> list[Any]:
    """The inputs, with the lazy ones replaced by what `start` makes of a list of them."""
    lazy = {name: value for name, value in inputs.items() if is_lazy(value)}
    frames = {name: value for name, value in lazy.items() if is_framed(value)}
    arrays = {name: value for name, value in lazy.items() if name not in frames}
    _refuse_separate_runs(inputs, frames, arrays)
    # Dask plans several frames as one, or several arrays, but not a mixture.
    for kind in filter(None, (frames, arrays)):
        inputs.update(zip(kind, start(list(kind.values())), strict=True))
    return list(inputs.values())


def is_column(value: Any) -> bool:
    """Whether this has a value for each row, and not one for all, or none."""
    return value is not None and not np.isscalar(value) and getattr(value, "ndim", 1) > 0


def _refuse_separate_runs(
    inputs: dict[str, Any], frames: dict[str, Any], arrays: dict[str, Any]
) -> None:
    names = [name for name, value in inputs.items() if is_column(value)]
    if len(names) < 2:
        return
    graphs = {name: dict(array.__dask_graph__()) for name, array in arrays.items()}
    steps = {name: _reorderings(graphs.get(name, {})) for name in names}
    plans = collections_to_expr([*frames.values()]).optimize(fuse=False) if frames else ()
    for name, plan in zip(frames, plans, strict=True):
        graphs[name] = plan.__dask_graph__()
        steps[name] = {s for s in _reorderings(graphs[name]) if not s.startswith(_ONE_RUN)}
    # Beside local values, persisted rows are taken on trust: their order no longer changes.
    if not all(name in graphs for name in names):
        _refuse_unequal(steps)
    futures = {name: futures_of(graph) for name, graph in graphs.items() if name in names}
    keys = [{future.key for future in own} for own in futures.values()]
    if any(own != keys[0] for own in keys):
        client = next(filter(None, futures.values()))[0].client
        earlier = client.run_on_scheduler(_earlier_reorderings, keys)
        for name, found in zip(futures, earlier, strict=True):
            steps[name].update(found)
    _refuse_unequal({name: steps[name] for name in futures})


def _refuse_unequal(steps: dict[str, set[str]]) -> None:
    first, *others = steps or [""]
    for name in others:
        if steps[name] != steps[first]:
            raise InputError(
                f"{first} and {name} do not come from the same run of a Dask shuffle, sort or "
                "merge, so their rows may be in different orders. Pass columns of one data frame, "
                "without .values, or call `frame = frame.persist()` before you take them from it."
            )


def _reorderings(graph: Mapping[Any, Any]) -> set[str]:
    """Those that the graph would run. Data that is already there only keeps its name."""
    runs = {_name(key): task for key, task in graph.items() if _is_work(task)}
    found = {step for name in runs for step in _REORDERING.findall(name)}
    # A fused task holds the graph that it stands for.
    inner = (task.args[0] for task in runs.values() if isinstance(task, Task) and task.args)
    return found.union(*(_reorderings(graph) for graph in inner if isinstance(graph, dict)))


def _name(key: Any) -> str:
    return str(key[0] if isinstance(key, tuple) else key)


def _is_work(task: Any) -> bool:
    return isinstance(task, Task) or (type(task) is tuple and any(map(callable, task[:1])))


def _earlier_reorderings(keys: list[Iterable[Any]], dask_scheduler: Any) -> list[list[str]]:
    """For each set of persisted keys. Only the scheduler still knows what made them."""
    found = []
    for own in keys:
        graph, waiting = {}, [*filter(None, map(dask_scheduler.tasks.get, own))]
        while waiting:
            task = waiting.pop()
            if task.key not in graph:
                graph[task.key] = task.run_spec
                waiting += task.dependencies
        found.append(list(_reorderings(graph)))
    return found
