"""LIBSVM's model file: a header of `key value …` lines, then `SV` and a line for each vector."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, NoReturn, get_args

import numpy as np
from scipy import sparse

from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import InputError, quoted
from widemargin.core.formulation import Formulation, FormulationName
from widemargin.core.kernel import KERNEL_PARAMETERS, MAX_DEGREE, Kernel, KernelName
from widemargin.files.libsvm.fields import MAX_INDEX
from widemargin.files.libsvm.rows import filled_lines, numbers_in, parse_libsvm
from widemargin.files.libsvm.signature import is_libsvm_model
from widemargin.files.libsvm.writing import exact, exactly, lines_of
from widemargin.files.numerals import MAX_MAGNITUDE
from widemargin.files.text import counted, read_chunks, text_blocks
from widemargin.model.pairs import MAX_CLASSES

# LIBSVM keeps a label in a C int.
MAX_LABEL = 2**31 - 1
N_MARKS = 10

# In the order of svm-train's -t.
KERNELS: dict[str, KernelName] = {
    "linear": "linear",
    "polynomial": "poly",
    "rbf": "rbf",
    "sigmoid": "sigmoid",
    "precomputed": "precomputed",
}
_KEYS = (
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
)


@dataclass(frozen=True, eq=False)
class LibsvmModel:
    """f = Σ coef·K − rho, for each pair of `labels`. It is positive for the pair's first."""

    svm_type: FormulationName
    kernel: Kernel
    # CSR, in which feature i is column i. For a precomputed kernel, feature 0 is a row's number.
    vectors: Matrix
    # (n_vectors, n_classes − 1), and (n_pairs,). A model without labels counts as two classes.
    coef: Array
    rho: Array
    labels: Array | None = None
    counts: Array | None = None
    # For probabilities: each pair's sigmoid, or a regression's Laplace scale as `prob_a` alone.
    prob_a: Array | None = None
    prob_b: Array | None = None
    # The decision values that cut a one-class model's probabilities into tenths.
    marks: Array | None = None


def model_text(model: LibsvmModel) -> Iterator[bytes]:
    kernel = model.kernel
    header: dict[str, list[Any]] = {
        "svm_type": [model.svm_type],
        "kernel_type": [{name: text for text, name in KERNELS.items()}[kernel.name]],
        **{key: [getattr(kernel, key)] for key in KERNEL_PARAMETERS[kernel.name]},
        "nr_class": [model.coef.shape[1] + 1],
        "total_sv": [len(model.coef)],
    }
    arrays = model.rho, model.labels, model.prob_a, model.prob_b, model.marks, model.counts
    for key, array in zip(_KEYS[_KEYS.index("rho") :], arrays, strict=True):
        if array is not None:
            header[key] = array.tolist()
    for key, values in header.items():
        words = [value if isinstance(value, str) else exact(value) for value in values]
        yield " ".join([key, *words]).encode() + b"\n"
    yield b"SV\n"
    coef = exactly(model.coef.ravel()).reshape(model.coef.shape).tolist()
    yield from lines_of(list(map(b" ".join, coef)), model.vectors, exactly)


def read_libsvm_model(path: str | Path) -> LibsvmModel:
    if Path(path).is_file() and not is_libsvm_model(path):
        raise InputError(
            f"{path} is not a LIBSVM model: it does not start with svm_type. "
            "svm-predict takes the data first. For a model from widemargin fit, use "
            "widemargin predict or widemargin export."
        )
    chunks = list(read_chunks(path, whole=True))
    model = parse_model(b"".join(text_blocks(chunks, str(path), None)).decode(), str(path))
    if not chunks[-1].rstrip(b"\0 \t").endswith((b"\n", b"\r")):
        raise InputError(
            f"{path} seems to be cut short, as LIBSVM ends every line and its last has no end. "
            "If it is whole, add a line ending."
        )
    return model


def parse_model(text: str, source: str) -> LibsvmModel:
    lines = filled_lines(text)
    header = _Header(lines, source)
    svm_type = header.choice("svm_type", get_args(FormulationName))
    name = KERNELS[header.choice("kernel_type", list(KERNELS))]
    parameters = {key: _kernel_parameter(header, key) for key in KERNEL_PARAMETERS[name]}
    form = Formulation(svm_type)
    k = header.whole("nr_class", *((1, MAX_CLASSES) if form.classifies else (2, 2)))
    n, n_pairs = header.whole("total_sv", 0, MAX_INDEX if k > 1 else 0), k * (k - 1) // 2
    arrays = {"rho": header.numbers("rho", n_pairs)}
    if form.classifies:
        labels = arrays["labels"] = header.wholes("label", k, -MAX_LABEL - 1, MAX_LABEL)
        if len(np.unique(labels)) < k:
            header.refuse("label", "a label comes twice")
        arrays["counts"] = header.wholes("nr_sv", k, 0, n)
        if arrays["counts"].sum() != n:
            header.refuse("nr_sv", f"nr_sv does not add up to total_sv, which is {n}")
    if "probA" in header.lines and svm_type != "one_class":
        arrays["prob_a"] = header.numbers("probA", n_pairs)
        if form.classifies:
            arrays["prob_b"] = header.numbers("probB", n_pairs)
    if "prob_density_marks" in header.lines and svm_type == "one_class":
        arrays["marks"] = header.numbers("prob_density_marks", N_MARKS)
    coef, vectors = _vectors(list(lines), n, k - 1, name, source)
    return LibsvmModel(svm_type, Kernel(name, **parameters), vectors, coef, **arrays)


def _kernel_parameter(header: "_Header", key: str) -> Any:
    if key == "degree":
        return header.whole(key, 0, MAX_DEGREE)
    value = float(header.numbers(key, 1)[0])
    if key == "gamma" and value < 0:
        header.refuse(key, "gamma is negative")
    return value


def _vectors(
    lines: list[tuple[int, str]], n: int, width: int, kernel: KernelName, source: str
) -> tuple[Array, Matrix]:
    if len(lines) != n:
        raise InputError(
            f"{source} has been cut short or altered: it should have {n:,} support vectors, "
            f"but it has {len(lines):,}."
        )
    if not n:
        return np.empty((0, width)), sparse.csr_matrix((0, 1))
    parts = [line.split(None, width) for _, line in lines]
    coef = numbers_in(list(chain.from_iterable(fields[:width] for fields in parts)))
    if coef is None or len(coef) != n * width:
        number, line = next(
            place
            for place, fields in zip(lines, parts, strict=True)
            if len(fields) < width or numbers_in(fields[:width]) is None
        )
        raise InputError(
            f"{source}, line {number}: expected {counted(width, 'coefficient')}, "
            f"but found {quoted(line)}."
        )
    # The features are read as data with the label 0, each on its own line of the file.
    steps = np.diff([number for number, _ in lines], prepend=1).tolist()
    features = (
        "\n" * step + "0 " + "".join(fields[width:])
        for step, fields in zip(steps, parts, strict=True)
    )
    rows = parse_libsvm("".join(features) + "\n", source)
    rows.check_magnitudes()
    if kernel == "precomputed":
        rows.serial_numbers(MAX_INDEX)
    return coef.reshape(n, width), rows.X


class _Header:
    """Takes the lines up to SV."""

    def __init__(self, lines: Iterator[tuple[int, str]], source: str) -> None:
        self.source = source
        self.lines: dict[str, tuple[int, list[str]]] = {}
        for number, line in lines:
            key, *values = line.split()
            if key == "SV":
                return
            if key in self.lines:
                raise InputError(f"{source}, line {number}: {key} comes twice.")
            if key in _KEYS:
                self.lines[key] = number, values
            else:
                hint = " This is a LIBLINEAR model." * (key == "solver_type")
                raise InputError(
                    f"{source}, line {number}: {quoted(key)} has no place in a LIBSVM model.{hint}"
                )
        raise InputError(f"{source} is cut short, or is not a LIBSVM model: it has no SV line.")

    def refuse(self, key: str, fault: str) -> NoReturn:
        raise InputError(f"{self.source}, line {self.lines[key][0]}: {fault}.")

    def _words(self, key: str, count: int) -> list[str]:
        if key not in self.lines:
            raise InputError(f"{self.source} is not a whole LIBSVM model: it has no {key} line.")
        words = self.lines[key][1]
        if len(words) != count:
            self.refuse(key, f"{key} has {len(words):,} values, but needs {count:,}")
        return words

    def choice(self, key: str, choices: Sequence[str]) -> Any:
        (word,) = self._words(key, 1)
        if word not in choices:
            self.refuse(key, f"{key} is {quoted(word)}, but must be one of {', '.join(choices)}")
        return word

    def numbers(self, key: str, count: int) -> Array:
        values = numbers_in(self._words(key, count))
        if values is None:
            self.refuse(key, f"{key} takes only numbers within ±{MAX_MAGNITUDE:g}")
        return values

    def wholes(self, key: str, count: int, least: int, most: int) -> Array:
        values = self.numbers(key, count)
        if not np.all((values == values.round()) & (values >= least) & (values <= most)):
            self.refuse(key, f"{key} takes only whole numbers from {least:,} to {most:,}")
        return values.astype(np.int64)

    def whole(self, key: str, least: int, most: int) -> int:
        return int(self.wholes(key, 1, least, most)[0])
