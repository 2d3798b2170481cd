"""Cells for data on a running Dask cluster. A peer computes it, and works in its own process."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.runner import INTELEX, MODULES, OURS, PEER_CACHE_MB, SKLEARN
from benchmarks.sweep.cell import SIZES, Cell, Trial
from benchmarks.sweep.inputs import Input, load
from benchmarks.sweep.kernel import MODEL_ROWS, MOST_VERIFIED_ROWS

CHUNKS, WORKERS = 8, 2
ARRAY, FRAME = "20 columns", "data frame"
PEERS = {"SVC": (INTELEX, SKLEARN), "LinearSVC": (SKLEARN,)}
# A peer that is stopped must start a new cluster, so the cells that stop one come last.
JOBS = [
    ("LinearSVC", "fit", ARRAY),
    ("LinearSVC", "fit", FRAME),
    ("LinearSVC", "predict", ARRAY),
    ("SVC", "predict", ARRAY),
    ("SVC", "fit", ARRAY),
]
# The cluster ends with the contender's process.
_running = ExitStack()


def cells() -> Iterator[Cell]:
    for estimator, method, shape in JOBS:
        for rows in SIZES:
            prepare = partial(_fit if method == "fit" else _predict, estimator, shape, rows)
            yield Cell(f"{estimator}.{method}", f"Dask, {shape}", rows, prepare, PEERS[estimator])


def _fit(estimator: str, shape: str, rows: int, contender: str, folder: Path) -> Trial:
    data, model = load(shape, rows, folder), _estimator(estimator, contender)
    X, y = _on_workers(data)
    if contender != OURS:
        return Trial(lambda: model.fit(*_computed(X, y)))

    def check(model: Any) -> str | None:
        from widemargin import verify

        certificate = model.certificate_
        if certificate.converged and (rows <= MOST_VERIFIED_ROWS or estimator == "LinearSVC"):
            certificate = verify(model, data.X, data.y)
        return None if certificate.converged else f"not converged: {certificate}"

    return Trial(lambda: model.fit(X, y), check)


def _predict(estimator: str, shape: str, rows: int, contender: str, folder: Path) -> Trial:
    data = load(shape, rows, folder)
    model = _estimator(estimator, contender).fit(data.X[:MODEL_ROWS], data.y[:MODEL_ROWS])
    X, _ = _on_workers(data)
    if contender != OURS:
        return Trial(lambda: model.predict(*_computed(X)))

    def check(result: Any) -> str | None:
        same = np.array_equal(result, model.predict(data.X))
        return None if same else "the cluster's predictions are not the local ones"

    return Trial(lambda: model.predict(X).compute(), check)


def _estimator(name: str, contender: str) -> Any:
    cache_size = {"cache_size": PEER_CACHE_MB} if name == "SVC" and contender != OURS else {}
    return getattr(import_module(MODULES[contender]), name)(**cache_size)


def _on_workers(data: Input) -> Any:
    import dask.array as da
    import dask.dataframe as dd

    if isinstance(data.X, np.ndarray):
        lazy = [da.from_array(a, (-(-len(a) // CHUNKS), *a.shape[1:])) for a in (data.X, data.y)]
        lazy = _client().persist(lazy)
    else:
        table = _client().persist(dd.from_pandas(data.X.assign(y=data.y), CHUNKS))
        lazy = [table.drop(columns="y"), table["y"]]
    # The workers' first tasks import much of Dask, for which no contender should be stopped.
    _computed(*lazy)
    return lazy


def _computed(*lazy: Any) -> list[Any]:
    import dask

    # intelex refuses some arrays as they come off the network. These are copied only if need be.
    return [
        np.require(part, part.dtype.type, "CAW") if isinstance(part, np.ndarray) else part
        for part in dask.compute(*lazy)
    ]


@cache
def _client() -> Any:
    from widemargin.compute.cluster.loopback import loopback_client

    cluster = loopback_client(n_workers=WORKERS, threads_per_worker=1, silence_logs=100)
    return _running.enter_context(cluster)
