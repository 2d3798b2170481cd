"""Time the LIBSVM text reader beside scikit-learn's, and the svm-* commands beside LIBSVM's."""

import re
import shutil
import subprocess
import sysconfig
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from benchmarks.cases import Case, standardised
from benchmarks.linear.contest import in_turns
from benchmarks.publishing import describe_run, new_parser, parse
from widemargin.files.libsvm.rows import read_libsvm

WIDEMARGIN = str(Path(sysconfig.get_path("scripts"), "widemargin"))
# Short whole numbers, short decimals, and the 16 digits of standardised or weighted values.
FILES = {
    "a9a": Case("a9a", "", "a9a.npz", {}),
    "ijcnn1": Case("ijcnn1", "", "ijcnn1.npz", {}),
    "mnist": Case("mnist", "", "mnist.npz", {}, first_rows=10_000),
    "cadata": Case("cadata", "", "cadata.npz", {}, steps=(standardised,)),
    "reuters": Case("reuters", "", "reuters.npz", {}),
}
# Each line's data is written first. Both programs predict with the model that was trained last.
COMMANDS = {
    "train": ("a9a", "svm-train a9a a9a.model"),
    "predict": ("a9a", "svm-predict a9a.t a9a.model out"),
    "scale": ("mnist", "svm-scale mnist"),
    "scale-small": ("ijcnn1", "svm-scale ijcnn1"),
}


def main(arguments: list[str] | None = None) -> None:
    parser = new_parser("benchmarks.interop", __doc__)
    measures = ["read", *COMMANDS]
    parser.add_argument("--measure", nargs="+", choices=measures, default=measures)
    parser.add_argument("--programs", help="the folder of LIBSVM's programs (default: PATH)")
    options = parse(parser, arguments, has_page=False)
    commands = [COMMANDS[name] for name in COMMANDS if name in options.measure]
    if commands and not shutil.which("svm-train", path=options.programs):
        parser.error("LIBSVM's programs were not found. Name their folder with --programs.")
    print(describe_run(options.repeats))
    with TemporaryDirectory() as name:
        folder = Path(name)
        if "read" in options.measure:
            print(
                "\n| File | MB | widemargin | `load_svmlight_file` | Speed-up |\n"
                + "| --- " * 5
                + "|"
            )
            for row in _reading(options.data, folder, options.repeats):
                print(row, flush=True)
        if commands:
            print("\n| Command | widemargin | LIBSVM | Speed-up | Check |\n" + "| --- " * 5 + "|")
        for data, line in commands:
            _write(data, options.data, folder)
            print(_command(line, folder, options.programs, options.repeats), flush=True)


def _write(name: str, source: Path, folder: Path) -> Path:
    if not (folder / name).exists():
        data = FILES[name].load(source)
        dump_svmlight_file(sparse.csr_matrix(data.X), data.y, str(folder / name), zero_based=False)
        if name == "a9a":
            y = np.load(source / FILES[name].file)["y_test"]
            dump_svmlight_file(data.X_test, y, str(folder / f"{name}.t"), zero_based=False)
    return folder / name


def _reading(source: Path, folder: Path, repeats: int) -> Iterator[str]:
    """Both sides give a CSR matrix and numeric labels, in a process that has run them before."""

    def ours(path: Path) -> tuple[sparse.csr_matrix, np.ndarray]:
        rows = read_libsvm(path)
        return rows.X, rows.targets()

    theirs = partial(load_svmlight_file, zero_based=True)
    for name in FILES:
        path = _write(name, source, folder)
        for _ in range(2):
            X, y = ours(path)
        expected, labels = theirs(path)
        if (expected != X).nnz or not np.array_equal(y, labels):
            raise SystemExit(f"The readers disagree on {name}.")
        times = in_turns(repeats, *(partial(_seconds, read, path) for read in (ours, theirs)))
        yield f"| {name} | {path.stat().st_size / 1e6:.1f} | {_comparison(*times)} |"


def _command(line: str, folder: Path, programs: str | None, repeats: int) -> str:
    """From start to exit, once widemargin's compiled code is on disk."""
    program, *words = line.split()
    sides = [WIDEMARGIN, program], [shutil.which(program, path=programs)]

    def run(side: int) -> None:
        with (folder / f"printed{side}").open("wb") as out:
            command = [*sides[side], *words]
            subprocess.run(command, cwd=folder, stdout=out, stderr=subprocess.PIPE, check=True)

    if program == "svm-predict" and not (folder / words[1]).exists():
        subprocess.run([WIDEMARGIN, *COMMANDS["train"][1].split(), "-q"], cwd=folder, check=True)
    run(0)
    times = in_turns(repeats, partial(_seconds, run, 0), partial(_seconds, run, 1))
    ours, theirs = ((folder / f"printed{side}").read_text() for side in range(2))
    if program == "svm-train":
        objectives = (re.findall(r"obj = (\S+),", text)[0] for text in (ours, theirs))
        check = "objectives " + " and ".join(f"{float(value):.3f}" for value in objectives)
    elif ours == theirs:
        check = "the same output"
    else:
        raise SystemExit(f"The programs disagree on: {line}")
    return f"| `{line}` | {_comparison(*times)} | {check} |"


def _seconds(call, *arguments) -> float:
    start = perf_counter()
    call(*arguments)
    return perf_counter() - start


def _comparison(ours: float, theirs: float) -> str:
    return f"{ours:.3g} s | {theirs:.3g} s | {theirs / ours:.1f}×"


if __name__ == "__main__":
    main()
