"""The commands from start to exit, beside LIBSVM's programs and scripts; and `save` and `load`."""

import json
import pickle
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import numpy as np
from sklearn import svm
from sklearn.datasets import load_svmlight_file

import widemargin
from benchmarks.runner import INTELEX, MODULES, OURS, SKLEARN
from benchmarks.sweep import peer_script
from benchmarks.sweep.cell import Cell, Trial
from benchmarks.sweep.data_files import FEW_ROWS, TEXT_COLUMNS, data_file
from benchmarks.sweep.inputs import BUNDLED, CONNECT4_ROWS, load

WIDEMARGIN = str(Path(sysconfig.get_path("scripts"), "widemargin"))
SCRIPT = str(Path(__file__).with_name("peer_script.py"))
LIBSVM = "LIBSVM"
# Models that predict are fitted on this many rows at most, which every peer does in a moment.
MODEL_ROWS = 3_000
# intelex takes two seconds to import, so it is tried only from this many rows.
INTELEX_FROM_ROWS = 50_000
# Rows on which an answer is compared with another program's.
CHECKED_ROWS = 200
# Two fits of the same rows, prepared in slightly different ways, agree at least this often.
LEAST_AGREEMENT = 0.9

_PLAIN, _WIDE, _SPARSE = "20 columns", "20,000 columns", "20,000 sparse columns"
_NARROW, _CLASSES, _LINEAR = "2 columns", "100 classes", "--model linear-svc"


@dataclass(frozen=True)
class Job:
    command: str
    input: str
    rows: int
    form: str = LIBSVM
    # Of the command or, where it takes a model, of that model's fit.
    options: str = ""

    @property
    def peers(self) -> tuple[str, ...]:
        if self.command.startswith("svm-"):
            return (LIBSVM,) * bool(shutil.which(self.command))
        is_large = self.rows >= INTELEX_FROM_ROWS and self.options != _LINEAR
        return (INTELEX,) * is_large + (SKLEARN,)


def _bundled(command: str, name: str, form: str = LIBSVM, options: str = "") -> Job:
    return Job(command, name, BUNDLED[name], form, options)


JOBS = [
    _bundled("svm-train", "wine"),
    Job("svm-train", "connect4", 3_000),
    Job("svm-train", _CLASSES, 3_000),
    Job("svm-train", _NARROW, 100_000),
    _bundled("svm-predict", "wine"),
    Job("svm-predict", _CLASSES, 3_000),
    Job("svm-predict", _PLAIN, 100_000),
    Job("svm-predict", "connect4", CONNECT4_ROWS),
    Job("svm-scale", _PLAIN, 100),
    Job("svm-scale", _PLAIN, 3_000),
    Job("svm-scale", "connect4", CONNECT4_ROWS),
    _bundled("fit", "diabetes", "Excel"),
    Job("fit", _WIDE, 100, "CSV"),
    Job("fit", _CLASSES, 3_000, "Parquet"),
    Job("fit", _NARROW, 100_000, "Parquet"),
    Job("fit", _SPARSE, 100_000, LIBSVM, _LINEAR),
    _bundled("fit", "wine", "CSV", "--search"),
    Job("fit", TEXT_COLUMNS, 3_000, "CSV", "--report"),
    _bundled("predict", "iris", "CSV"),
    Job("predict", TEXT_COLUMNS, 3_000, "Excel"),
    Job("predict", TEXT_COLUMNS, 100_000, "CSV"),
    Job("evaluate", TEXT_COLUMNS, 100, "CSV"),
    Job("evaluate", _PLAIN, 100_000, "Parquet"),
    _bundled("export", "wine", "CSV"),
]
STORED = [(_PLAIN, 100), (_WIDE, 100), (_PLAIN, 3_000), (_CLASSES, 3_000), (_NARROW, 100_000)]


def cells() -> Iterator[Cell]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        for job in JOBS:
            feature = " ".join([f"widemargin {job.command}", *[job.options] * bool(job.options)])
            full, few = (partial(_command, job, folder, first) for first in (0, FEW_ROWS))
            yield Cell(feature, f"{job.input}, {job.form}", job.rows, full, job.peers, few)
        for action in ("save", "load"):
            for shape, rows in STORED:
                prepare = partial(_storage, action, shape, rows, folder)
                yield Cell(action, shape, rows, prepare, ("pickle", "joblib"))


def _command(job: Job, folder: Path, first: int, who: str, data: Path) -> Trial:
    """With `first`, the command is run on that few rows, to measure its start."""
    # Few columns and two classes too, as a start-up includes no work.
    files = _Files(replace(job, input=_NARROW, rows=first) if first else job, folder, data)
    line, check = _TRIALS[job.command](files, who)
    return Trial(partial(files.run, line), check)


@dataclass(frozen=True)
class _Files:
    job: Job
    folder: Path
    data: Path

    def rows(self, first: int = 0) -> Path:
        job = self.job
        first *= first < job.rows
        return data_file(self.folder, self.data, job.input, job.rows, job.form, first)

    def run(self, line: list[Any]) -> Path:
        """The file that holds what the program printed."""
        # A file that is overwritten is flushed to disk as it closes, and a new one is not.
        (printed := self.folder / "printed").unlink(missing_ok=True)
        with printed.open("wb") as stream:
            words = list(map(str, line))
            done = subprocess.run(words, cwd=self.folder, stdout=stream, stderr=subprocess.PIPE)
        if done.returncode:
            raise RuntimeError(done.stderr.decode().strip().splitlines()[-1])
        return printed

    def fit_line(self, who: str, rows: Path, model: Path) -> list[Any]:
        options = self.job.options
        if who == OURS:
            options = options.replace("--report", "--report page.html")
            return [WIDEMARGIN, "fit", rows, "-o", model, "--json", *options.split()]
        flags = options.replace(_LINEAR, "--linear").split()
        flags += ["--regression"] * (self.job.input == "diabetes")
        return [sys.executable, SCRIPT, MODULES[who], "fit", rows, model, *flags]

    def model(self, who: str) -> Path:
        rows = self.rows(MODEL_ROWS)
        path = rows.with_name(f"{rows.name} {self.job.options} {who}.wm")
        if not path.exists() and who == LIBSVM:
            self.run([WIDEMARGIN, "svm-train", rows, path.with_suffix(".model")])
            path.with_suffix(".model").rename(path)
        elif not path.exists():
            self.run([*self.fit_line(who, rows, path), "--no-score"])
        return path

    def program(self, who: str) -> list[str]:
        name = self.job.command
        if who in (OURS, LIBSVM):
            return [WIDEMARGIN, name] if who == OURS else [name]
        return [sys.executable, SCRIPT, MODULES[who], name]

    def expected(self) -> tuple[np.ndarray, np.ndarray]:
        """scikit-learn's predictions for the first rows, and their targets."""
        X, y = peer_script.read(str(self.rows()))
        model = pickle.loads(self.model(SKLEARN).read_bytes())
        return model.predict(X[:MODEL_ROWS]), y[:MODEL_ROWS]


Plan = tuple[list[Any], Callable[[Path], str | None]]


def _unless(holds: Any, fault: str) -> str | None:
    return None if holds else fault


def _svm_train(files: _Files, who: str) -> Plan:
    said = "certificate: converged" if who == OURS else "Total nSV"
    line = [*files.program(who), files.rows(), "trained.model"]
    return line, lambda printed: _unless(said in printed.read_text(), "it did not converge")


def _svm_predict(files: _Files, who: str) -> Plan:
    model, rows = files.model(LIBSVM), files.rows()

    def check(printed: Path) -> str | None:
        ours = (files.folder / "out").read_text().split()
        if len(ours) != files.job.rows or not shutil.which("svm-predict"):
            return _unless(len(ours) == files.job.rows, "rows are missing")
        (files.folder / "head").write_text("".join(_head(rows)))
        files.run(["svm-predict", "head", model, "theirs"])
        theirs = (files.folder / "theirs").read_text().split()
        return _unless(ours[: len(theirs)] == theirs, "its predictions are not LIBSVM's")

    return [*files.program(who), rows, model, "out"], check


def _head(path: Path) -> list[str]:
    with path.open() as lines:
        return [line for _, line in zip(range(CHECKED_ROWS), lines, strict=False)]


def _svm_scale(files: _Files, who: str) -> Plan:
    def check(printed: Path) -> str | None:
        X = load(files.job.input, files.job.rows, files.data).X
        X = X if isinstance(X, np.ndarray) else X.toarray()
        (files.folder / "head").write_text("".join(_head(printed)))
        scaled = load_svmlight_file(files.folder / "head", n_features=X.shape[1])[0].toarray()
        low, span = X.min(axis=0), np.ptp(X, axis=0)
        expected = (2 * (X[: len(scaled)] - low) / np.where(span, span, 1) - 1) * (span > 0)
        return _unless(np.allclose(scaled, expected, atol=1e-5), "its values are wrong")

    return [*files.program(who), files.rows()], check


def _fit(files: _Files, who: str) -> Plan:
    def check(printed: Path) -> str | None:
        found = json.loads(printed.read_text())
        if who != OURS:
            return None
        score = "r2" if "r2" in found else "accuracy"
        if not found["certificate"]["converged"]:
            return "it did not converge"
        return _unless(found[score] > found["baseline"][score], "it is no better than guessing")

    return files.fit_line(who, files.rows(), files.folder / "fitted.wm"), check


def _predict(files: _Files, who: str) -> Plan:
    def check(printed: Path) -> str | None:
        found, expected = (files.folder / "out.csv").read_text().splitlines(), files.expected()[0]
        agreement = np.mean(found[1 : len(expected) + 1] == expected)
        is_right = len(found) == files.job.rows + 1 and agreement >= LEAST_AGREEMENT
        return _unless(is_right, f"{agreement:.0%} of its predictions are scikit-learn's")

    output = ["-o"] * (who == OURS) + ["out.csv"]
    return [*files.program(who), files.model(who), files.rows(), *output], check


def _evaluate(files: _Files, who: str) -> Plan:
    def check(printed: Path) -> str | None:
        accuracy = json.loads(printed.read_text())["accuracy"]
        expected = np.equal(*files.expected()).mean()
        return _unless(abs(accuracy - expected) < 0.03, f"its accuracy is {accuracy:.1%}")

    return [*files.program(who), files.model(who), files.rows(), "--json"], check


def _export(files: _Files, who: str) -> Plan:
    def check(printed: Path) -> str | None:
        import onnxruntime

        X = load(files.job.input, files.job.rows, files.data).X
        session = onnxruntime.InferenceSession(files.folder / "out.onnx")
        names = [port.name for port in session.get_inputs()]
        feed = dict(zip(names, X.T.copy() if who == OURS else [np.float32(X)], strict=True))
        agreement = np.mean(session.run(None, feed)[0] == files.expected()[0])
        return _unless(agreement >= LEAST_AGREEMENT, f"{agreement:.0%} of its answers are right")

    output = ["--to", "onnx", "-o"] * (who == OURS) + ["out.onnx"]
    return [*files.program(who), files.model(who), *output], check


_TRIALS = {
    "svm-train": _svm_train,
    "svm-predict": _svm_predict,
    "svm-scale": _svm_scale,
    "fit": _fit,
    "predict": _predict,
    "evaluate": _evaluate,
    "export": _export,
}


def _storage(action: str, shape: str, rows: int, folder: Path, who: str, data: Path) -> Trial:
    found, kept, path = load(shape, rows, data), folder / f"{shape} {rows}.wm", folder / who
    if not kept.exists():
        widemargin.save(widemargin.SVC(break_ties=False).fit(found.X, found.y), kept)
    ours = widemargin.load(kept)
    model = ours if who == OURS else _as_sklearn(ours, found.X, found.y)
    write, read = {
        OURS: (widemargin.save, widemargin.load),
        "joblib": (joblib.dump, joblib.load),
        "pickle": (_pickle, _unpickle),
    }[who]
    write(model, path)
    X = found.X[:CHECKED_ROWS]
    return Trial(
        partial(write, model, path) if action == "save" else partial(read, path),
        lambda _: _unless(np.array_equal(read(path).predict(X), ours.predict(X)), "it changed"),
    )


def _as_sklearn(ours: Any, X: np.ndarray, y: np.ndarray) -> Any:
    """scikit-learn's model with our arrays, as its own fit of 100,000 rows takes minutes."""
    firsts = np.unique(y, return_index=True)[1]
    model = svm.SVC(gamma=ours.model_.kernel.gamma).fit(X[firsts], y[firsts])
    for name in ("support_", "support_vectors_", "dual_coef_", "intercept_"):
        setattr(model, name, np.ascontiguousarray(getattr(ours, name)))
    model._n_support = ours.n_support_
    model._dual_coef_, model._intercept_ = model.dual_coef_, model.intercept_
    if len(firsts) == 2:
        model._dual_coef_, model._intercept_ = -model.dual_coef_, -model.intercept_
    return model


def _pickle(model: Any, path: Path) -> None:
    with path.open("wb") as stream:
        pickle.dump(model, stream, pickle.HIGHEST_PROTOCOL)


def _unpickle(path: Path) -> Any:
    with path.open("rb") as stream:
        return pickle.load(stream)
