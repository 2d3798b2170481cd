"""A fitted model in a file, without pickle. docs/model-file.md describes the format."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np

from widemargin.core.certificate import Certificate
from widemargin.core.errors import InputError
from widemargin.core.formulation import Formulation, FormulationName
from widemargin.core.kernel import KERNEL_PARAMETERS, Kernel, KernelName
from widemargin.core.linear_form import LinearForm, Loss
from widemargin.files.container import is_container, read_container, write_container
from widemargin.files.libsvm.signature import is_libsvm_model
from widemargin.model.kernel_model import KernelModel
from widemargin.model.linear_model import LinearModel
from widemargin.model.preparation import (
    Column,
    IndexedColumns,
    Kind,
    Preparation,
    Scaling,
    TableColumns,
)

# The estimators that a file may name, and the problem that each solves.
FORMULATIONS = {
    "SVC": "c_svc",
    "NuSVC": "nu_svc",
    "SVR": "epsilon_svr",
    "NuSVR": "nu_svr",
    "OneClassSVM": "one_class",
    "LinearSVC": "linear_svc",
    "LinearSVR": "linear_svr",
}


@dataclass(frozen=True, eq=False)
class SavedSearch:
    """The search that chose a model: its class name, its arguments and its fitted attributes."""

    estimator: str
    parameters: dict[str, Any]
    attributes: dict[str, Any]


@dataclass(frozen=True, eq=False)
class SavedModel:
    # The estimator's class name, and the arguments that it was built with.
    estimator: str
    parameters: dict[str, Any]
    # The shape of the training data.
    n_rows: int
    n_columns: int
    feature_names: list[str] | None
    model: KernelModel | LinearModel
    preparation: Preparation | None = None
    search: SavedSearch | None = None


_MODEL_RECORDS = (
    SavedModel,
    SavedSearch,
    KernelModel,
    Formulation,
    Kernel,
    LinearModel,
    LinearForm,
    Certificate,
)
_PREPARATION_RECORDS = (Preparation, Scaling, TableColumns, Column, IndexedColumns)
_KINDS = get_args(Kind)
_RECORDS = {record.__name__: record for record in _MODEL_RECORDS + _PREPARATION_RECORDS}


def write_model(path: str | Path, saved: SavedModel) -> None:
    write_container(path, saved)


def is_model(path: Path) -> bool:
    """Ours or LIBSVM's, by its first line. A pipe is not looked into."""
    return is_container(path) or is_libsvm_model(path)


def read_model(path: str | Path) -> SavedModel:
    if not is_container(Path(path)) and is_libsvm_model(path):
        return _read_libsvm(path)
    saved = read_container(path, _RECORDS)
    # Anyone can compute a checksum, and compiled code trusts the shapes that it is given.
    try:
        wrong = next((part for part, holds in _checks(saved) if not holds), None)
    except (AttributeError, TypeError, ValueError, OverflowError):
        wrong = "structure"
    if wrong:
        raise InputError(f"{path} is not a valid model: it has a fault in its {wrong}.")
    return saved


def _read_libsvm(path: str | Path) -> SavedModel:
    from widemargin.files.libsvm.conversion import from_libsvm
    from widemargin.files.libsvm.models import read_libsvm_model

    model = from_libsvm(read_libsvm_model(path), str(path))
    kernel, n_columns = model.kernel, model.vectors.shape[1]
    (estimator,) = (name for name, own in FORMULATIONS.items() if own == model.formulation.name)
    parameters: dict[str, Any] = {"kernel": kernel.name}
    parameters |= {name: getattr(kernel, name) for name in KERNEL_PARAMETERS[kernel.name]}
    if model.classes is not None:
        parameters |= {"break_ties": False, "probability": model.calibration is not None}
    n_rows = n_columns if kernel.name == "precomputed" else len(model.support)
    return SavedModel(estimator, parameters, n_rows, n_columns, None, model)


def _checks(saved: SavedModel) -> Iterator[tuple[str, bool]]:
    model, d = saved.model, saved.n_columns
    yield "estimator", isinstance(saved.estimator, str) and isinstance(saved.parameters, dict)
    yield "shape", _is_among(d, range(1, 2**31)) and _is_among(saved.n_rows, range(2**63))
    yield "tie rule", isinstance(saved.parameters.get("break_ties", True), int)
    yield "certificate", isinstance(model.certificate, Certificate)
    yield "feature names", saved.feature_names is None or _are_texts(saved.feature_names, d)
    k = 1 if model.classes is None else len(model.classes)
    yield "classes", model.classes is None or (k > 1 and model.classes.ndim == 1)
    if isinstance(model, LinearModel):
        yield from _linear_checks(saved, model, k)
    else:
        yield from _kernel_checks(saved, model, k)
    if (search := saved.search) is not None:
        yield "search", type(search.parameters) is type(search.attributes) is dict
    if saved.preparation is not None:
        yield from _preparation_checks(saved.preparation, d, k)


def _linear_checks(saved: SavedModel, model: LinearModel, k: int) -> Iterator[tuple[str, bool]]:
    form, functions = model.formulation, k if k > 2 else 1
    yield "formulation", form.loss in get_args(Loss) and form.penalty in ("l1", "l2")
    yield "formulation", form.C > 0 and form.epsilon >= 0 and form.intercept_scaling >= 0
    yield "classes", form.regresses == (model.classes is None)
    yield "classes", form.regresses or _are_floats(model.class_weight, (k,))
    yield "weights", _are_floats(model.weights, (functions, saved.n_columns), may_be_sparse=True)
    yield "intercepts", _are_floats(model.intercept, (functions,))
    yield "multipliers", _are_floats(model.dual, (functions, saved.n_rows), may_be_sparse=True)


def _kernel_checks(saved: SavedModel, model: KernelModel, k: int) -> Iterator[tuple[str, bool]]:
    kernel, d = model.kernel, saved.n_columns
    yield "formulation", model.formulation.name in get_args(FormulationName)
    yield "kernel", kernel.name in get_args(KernelName) and int(kernel.degree) == kernel.degree >= 0
    yield "kernel", bool(np.isfinite([kernel.gamma, kernel.coef0]).all())
    n, functions = len(model.support), max(1, k * (k - 1) // 2)
    yield "classes", model.formulation.classifies == (model.classes is not None)
    yield "support", _are_places(model.support, saved.n_rows)
    counts = model.support_counts
    yield "support counts", _are_places(counts, n + 1) and len(counts) == k and counts.sum() == n
    if kernel.name == "precomputed":
        yield "shape", saved.n_rows == d
    else:
        yield "vectors", _are_floats(model.vectors, (n, d), may_be_sparse=True)
    yield "coefficients", _are_floats(model.coef, (n, max(1, k - 1)))
    yield "intercepts", _are_floats(model.intercept, (functions,))
    yield "scales", _are_floats(model.scale, (functions,))
    if model.weights is not None or kernel.name == "linear":
        yield "weights", _are_floats(model.weights, (functions, d), may_be_sparse=True)
    if model.calibration is not None:
        yield "calibration", _are_floats(model.calibration, (functions, 2))
    if model.precedence is not None:
        yield "precedence", _are_places(model.precedence, k) and len(model.precedence) == k
    yield "first index", model.first_index in (None, 0, 1)


def _preparation_checks(preparation: Preparation, d: int, k: int) -> Iterator[tuple[str, bool]]:
    columns, scaling, ranges = preparation.columns, preparation.scaling, preparation.ranges
    yield "scaling", _are_floats(scaling.offset, (d,)) and _are_floats(scaling.factor, (d,))
    yield "ranges", ranges is None or _are_floats(ranges, (2, d))
    yield "labels", preparation.labels is None or (k > 1 and _are_texts(preparation.labels, k))
    if isinstance(columns, TableColumns):
        places = range(len(columns.names))
        yield "column names", _are_texts(columns.names) and _are_texts(columns.missing)
        yield "target's unit", isinstance(columns.target_unit, str)
        yield "header", type(columns.has_header) is bool
        yield "decimal mark", type(columns.decimal_comma) is bool
        yield "date order", isinstance(columns.day_first, bool | None)
        yield "target", columns.target is None or _is_among(columns.target, places)
        yield "columns", all(_is_column(column, places) for column in columns.used)
        yield "columns", columns.bounds[-1] == d
    elif columns is not None:
        yield "features", _are_places(columns.features, 2**31) and len(columns.features) == d
        yield "features", bool(np.all(np.diff(columns.features) > 0))


def _is_column(column: Column, places: range) -> bool:
    return (
        type(column.name) is type(column.unit) is str
        and _is_among(column.place, places)
        and column.kind in _KINDS
        and math.isfinite(column.fill)
        and _are_texts(column.categories)
        and bool(column.categories) == (column.kind == "category")
    )


def _is_among(place: Any, places: range) -> bool:
    return type(place) is int and place in places


def _are_floats(array: Any, shape: tuple[int, ...], may_be_sparse: bool = False) -> bool:
    values = array.data if may_be_sparse and not isinstance(array, np.ndarray) else array
    return array.shape == shape and array.dtype == np.float64 and bool(np.isfinite(values).all())


def _are_places(array: Any, end: int) -> bool:
    is_whole = array.ndim == 1 and array.dtype.kind == "i"
    return is_whole and bool(np.all((array >= 0) & (array < end)))


def _are_texts(texts: Any, count: int | None = None) -> bool:
    return type(texts) is list and count in (None, len(texts)) and set(map(type, texts)) <= {str}
