"""Memory and start-up time, each measured in a process of its own on generated data."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks.worker import Worker

MB = 2**20
CACHE_MB = 200
MEMORY_ROWS = 500_000
# The narrowest float32 rows for which the solver fills its cache leave the least room.
MEMORY_COLUMNS = 32
# Classes this far from zero overlap by 5.5%, which makes over a tenth of the rows support vectors.
CLASS_OFFSET = 1.6
START_REPEATS = 7

_FIRST_FITS = """
import json, time
import numpy as np, scipy.sparse, sklearn.base

def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start

def first_fit():
    from widemargin import SVC
    SVC().fit(X, y)

def other_forms():
    from widemargin import SVC
    for rows in (X, X.astype("float32"), scipy.sparse.csr_matrix(X * (X > 1.5))):
        SVC().fit(rows, y).predict(rows)

X = np.random.default_rng(0).normal(size=(3000, 20))
y = X[:, 0] > 0
print(json.dumps([seconds(call) - seconds(call) for call in (first_fit, other_forms)]))
"""


def peak_bytes() -> int:
    """The most resident memory that this process has had."""
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


class MemoryProbe:
    """Two Gaussian classes, each `offset` from zero, and what it costs to fit them."""

    def __init__(self, rows: int, columns: int, offset: float) -> None:
        # Built in place, so that no earlier peak can be taken for the fit's.
        self.X = np.random.default_rng(0).standard_normal((rows, columns), np.float32)
        self.y = np.resize([-1.0, 1.0], rows)
        self.X[:, 0] += offset * self.y

    def cost(self, model: Any) -> dict[str, Any]:
        import psutil

        before, start = psutil.Process().memory_info().rss, perf_counter()
        model.fit(self.X, self.y)
        return {"seconds": perf_counter() - start, "added_mb": (peak_bytes() - before) / MB}


def _fit(probe: MemoryProbe) -> dict[str, Any]:
    from widemargin import SVC

    model = SVC(cache_size=CACHE_MB)
    return probe.cost(model) | {
        "rows": len(probe.y),
        "support": len(model.support_),
        "converged": bool(model.certificate_.converged),
        "data_mb": probe.X.nbytes / MB,
        "allowed_mb": CACHE_MB + 3 * probe.X.nbytes / MB + 100,
    }


def memory(rows: int = MEMORY_ROWS) -> dict[str, dict[str, Any]]:
    # The small fit leaves compiled code on disk, so that the large one only has to load it.
    for count in (min(rows, 5000), rows):
        with Worker(MemoryProbe, count, MEMORY_COLUMNS, CLASS_OFFSET) as probe:
            row = probe.call(_fit)
    return {"two overlapping Gaussians": row}


def start_up() -> dict[str, dict[str, Any]]:
    command = str(Path(sysconfig.get_path("scripts"), "widemargin"))
    with TemporaryDirectory() as empty:
        compiling, compiling_others = _first_fits(empty)
        loading = median(_first_fits(empty)[0] for _ in range(3))
    figures = {
        "Python alone": (_wall_time(sys.executable, "-c", "pass"), None),
        "`import widemargin`": (_wall_time(sys.executable, "-c", "import widemargin"), 0.3),
        "`widemargin --help`": (_wall_time(command, "--help"), 0.3),
        "Compiling, in the first fit": (compiling, 20),
        "Compiling more, for float32, sparse rows and prediction": (compiling_others, None),
        "Loading the compiled code, in a later process": (loading, 1),
    }
    return {name: {"seconds": value, "limit": limit} for name, (value, limit) in figures.items()}


def _first_fits(cache: str) -> list[float]:
    """How much longer a new process's first calls take than the same calls again."""
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    return json.loads(subprocess.check_output([sys.executable, "-c", _FIRST_FITS], env=environment))


def _wall_time(*command: str) -> float:
    times = []
    for _ in range(START_REPEATS):
        start = perf_counter()
        subprocess.check_output(command)
        times.append(perf_counter() - start)
    return median(times)
