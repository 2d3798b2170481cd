"""On a machine with a GPU: run the GPU's tests on it, then time the cases against their targets."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_classification

from benchmarks.cases import CASES, Data, standardised
from benchmarks.publishing import new_parser, parse
from widemargin import SVC, SVCCV, verify
from widemargin.compute.cuda.card import open_card
from widemargin.core.errors import DeviceError
from widemargin.files.output import write_whole

TESTS = Path(__file__).parent.parent / "tests" / "gpu"
# The rows and labels, from the folder of data sets.
Loader = Callable[[Path], tuple[Any, Any]]


class Case(NamedTuple):
    name: str
    load: Loader
    estimator: Any
    # Seconds on one H100.
    target: float


def _all_rows(name: str, relabel: Callable[[Any], Any] = np.asarray) -> Loader:
    """Prepared as in the CPU's benchmark."""

    def load(folder: Path) -> tuple[Any, Any]:
        case = next(case for case in CASES if case.name == name)
        data = replace(case, first_rows=None).load(folder)
        return data.X, relabel(data.y)

    return load


def _generated(_: Path) -> tuple[Any, Any]:
    X, y = make_classification(500_000, 50, n_informative=10, flip_y=0.05, random_state=0)
    return standardised(Data(X, y, X[:1], "")).X, y


def _both_splits(folder: Path) -> tuple[Any, Any]:
    with np.load(folder / "ijcnn1.npz") as arrays:
        return tuple(np.concatenate([arrays[name], arrays[name + "_test"]]) for name in "Xy")


GPU_CASES = [
    Case("a9a", _all_rows("a9a"), SVC(C=1, gamma=0.05), 0.13),
    Case("mnist-digits", _all_rows("mnist"), SVC(C=10), 0.4),
    Case("mnist-parity", _all_rows("mnist", lambda y: y % 2), SVC(C=10), 0.6),
    Case("covtype", _all_rows("covtype"), SVC(C=10, gamma=2), 1.2),
    Case("generated", _generated, SVC(C=1, gamma=0.02), 4),
    Case(
        "search",
        _both_splits,
        SVCCV(Cs=2.0 ** np.arange(-3, 7), gammas=2.0 ** np.arange(-6, 4), cv=5),
        30,
    ),
]


def measure(case: Case, folder: Path, repeats: int) -> dict[str, Any]:
    """From float32 rows on the host to a fitted model. The first fit only warms up."""
    X, y = case.load(folder)
    X, seconds = X.astype(np.float32), []
    for _ in range(1 + repeats):
        model = clone(case.estimator).set_params(device="cuda")
        started = time.perf_counter()
        model.fit(X, y)
        seconds.append(time.perf_counter() - started)
    final = getattr(model, "best_estimator_", model)
    checked = verify(final, X, y)
    return {
        "rows": len(y),
        "seconds": statistics.median(seconds[1:]),
        "all_seconds": seconds,
        "target": case.target,
        "violation": checked.kkt_violation,
        "converged": checked.converged,
    }


def verdict(row: dict[str, Any]) -> str:
    if not row["converged"]:
        return "wrong"
    return "met" if row["seconds"] <= row["target"] else "missed"


def main(arguments: list[str] | None = None) -> None:
    names = [case.name for case in GPU_CASES]
    parser = new_parser("benchmarks.gpu", __doc__)
    add = parser.add_argument
    add("--cases", nargs="*", default=names, choices=names)
    add("--skip-tests", action="store_true")
    add("--out", type=Path, default=Path("build/gpu"), help="the folder for the results")
    options = parse(parser, arguments, has_page=False)
    try:
        results: dict[str, Any] = {"card": open_card().name, "cases": {}}
    except DeviceError as error:
        sys.exit(str(error))
    if not options.skip_tests:
        command = [sys.executable, "-m", "pytest", "-q", str(TESTS)]
        if subprocess.call(command, env=os.environ | {"WIDEMARGIN_TEST_GPU": "1"}):
            sys.exit("The tests failed, so nothing was timed.")

    options.out.mkdir(parents=True, exist_ok=True)
    print(f"{results['card']}\n\n| Case | Rows | Seconds | Target | KKT violation | |")
    print("| --- " * 6 + "|")
    for case in (case for case in GPU_CASES if case.name in options.cases):
        row = results["cases"][case.name] = measure(case, options.data, options.repeats)
        figures = "{rows:,} | {seconds:.3g} | {target:g} | {violation:.1e}".format(**row)
        print(f"| {case.name} | {figures} | {verdict(row)} |", flush=True)
        write_whole(options.out / "results.json", json.dumps(results, indent=1))
    if failed := [name for name, row in results["cases"].items() if verdict(row) != "met"]:
        sys.exit(f"These were wrong, or missed their targets: {', '.join(failed)}")


if __name__ == "__main__":
    main()
