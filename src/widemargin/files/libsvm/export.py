"""A saved model as a LIBSVM model file, with a range file and a label list where it needs them."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from widemargin.core.arrays import Array
from widemargin.core.errors import InputError, quoted
from widemargin.files.libsvm.conversion import linear_to_libsvm, to_libsvm
from widemargin.files.libsvm.models import MAX_LABEL, LibsvmModel, model_text
from widemargin.files.libsvm.ranges import Ranges, ranges_text
from widemargin.files.model_file import SavedModel
from widemargin.files.output import check_output, writing_whole
from widemargin.files.text import listed
from widemargin.model.foreign import reordered
from widemargin.model.kernel_model import KernelModel
from widemargin.model.linear_model import LinearModel
from widemargin.model.pairs import positive
from widemargin.model.preparation import IndexedColumns, Preparation, TableColumns

# So many features are named in full. The rule that numbers them is given too.
_NAMED_FEATURES = 30
# Six digits of a larger scaled value leave it an error of over 0.005.
_OFF_CENTRE = 1000


def write_libsvm(path: Path, saved: SavedModel, source: Path) -> tuple[list[Path], list[str]]:
    """Write all the files or none. Return their names, and what their user must know."""
    model, preparation = saved.model, saved.preparation
    features, notes = _features(saved)
    labels, label_list = _labels(saved)
    if isinstance(model, LinearModel):
        stored = linear_to_libsvm(model, labels, features)
    else:
        stored = _kernel_model(model, labels, features)
        notes += _differences(model, bool(saved.parameters.get("break_ties", True)))
    files = {path: model_text(stored)}
    if preparation is not None and _needs_ranges(preparation):
        if stored.kernel.name == "precomputed":
            raise InputError("A LIBSVM model cannot hold the scaling of a precomputed kernel.")
        ranges, name = _ranges(preparation, features), Path(f"{path}.range")
        files[name] = iter([ranges_text(ranges).encode()])
        # LIBSVM's own svm-scale does not count an absent feature 0 as a zero.
        program = "widemargin " * (0 in ranges.features) + "svm-scale"
        notes.append(f"Scale the data first: {program} -r {name} DATA > SCALED")
        if _is_off_centre(model):
            notes.append(
                "svm-scale writes six digits, which are too few for a column that stays far from "
                "zero, so predictions will differ. Fit with a scaler that centres, or use ONNX."
            )
    if label_list:
        files[name := Path(f"{path}.labels")] = iter([label_list.encode()])
        notes.append(f"The classes are numbered from 0, and {name} gives each one's label.")
    for name in files:
        check_output(name, source)
    with ExitStack() as stack:
        for name, content in files.items():
            stack.enter_context(writing_whole(name)).writelines(content)
    return list(files), notes


def _features(saved: SavedModel) -> tuple[Array | int, list[str]]:
    """The feature index of each of the model's columns, or of the first, and how they were set."""
    columns = saved.preparation.columns if saved.preparation else None
    if isinstance(columns, IndexedColumns):
        return columns.features, []
    if isinstance(columns, TableColumns):
        return _table_features(columns)
    if isinstance(saved.model, KernelModel) and saved.model.first_index is not None:
        return saved.model.first_index, []
    return 1, ["The features are the model's columns, numbered from 1."]


def _table_features(columns: TableColumns) -> tuple[Array, list[str]]:
    if others := [column.name for column in columns.used if column.kind != "number"]:
        raise InputError(
            "A LIBSVM model takes only numbers, so it cannot hold the encoding of these columns: "
            f"{listed(others)}. Export with --to onnx, or fit with --ignore for each."
        )
    places = np.array([column.place for column in columns.used])
    features = places + 1 - (places > (np.inf if columns.target is None else columns.target))
    pairs = zip(features, columns.used[:_NAMED_FEATURES], strict=False)
    named = ", ".join(f"{index} {quoted(column.name)}" for index, column in pairs)
    return features, [
        "The features are the table's columns, numbered from 1 without the target. "
        f"The model uses {named}{' and more' * (len(features) > _NAMED_FEATURES)}.",
        "LIBSVM reads an absent value as zero, so fill any gaps first.",
    ]


def _labels(saved: SavedModel) -> tuple[Array | None, str]:
    """LIBSVM's label for each class, and the list of their meanings if they are not their own."""
    classes = saved.model.classes
    if classes is None:
        return None, ""
    if classes.dtype.kind in "iuf" and np.all((classes % 1 == 0) & (abs(classes) <= MAX_LABEL)):
        return classes.astype(np.int64), ""
    names = (saved.preparation and saved.preparation.labels) or map(str, classes.tolist())
    lines = (f"{n} {name if name.isprintable() else repr(name)}\n" for n, name in enumerate(names))
    return np.arange(len(classes)), "".join(lines)


def _kernel_model(model: KernelModel, labels: Array | None, features: Array | int) -> LibsvmModel:
    """A model with one function keeps its sign, so its positive class is listed first."""
    k, precedence = len(model.support_counts), model.precedence
    if labels is not None:
        order = np.arange(k) if precedence is None else precedence.argsort()
        order = np.array([1, 0]) if k == 2 else order
        model, labels = reordered(model, order), labels[order]
    stored = to_libsvm(model, labels, features)
    if k > 2 or model.formulation.regresses or not positive(np.zeros(1), precedence)[0]:
        return stored
    # LIBSVM's test is f > 0. With rho one step lower, that is this model's f ≥ 0.
    return replace(stored, rho=np.nextafter(stored.rho, -np.inf))


def _differences(model: KernelModel, break_ties: bool) -> Iterator[str]:
    if model.calibration is not None and model.precedence is None:
        yield "This model predicts the most probable class, which takes svm-predict -b 1."
    elif len(model.support_counts) > 2 and break_ties:
        yield (
            "Where the classes' votes tie, LIBSVM predicts the earliest of them, "
            "while this model goes by the decision values."
        )


def _needs_ranges(preparation: Preparation) -> bool:
    """A range file also drops the columns that were set aside, which an RBF kernel would count."""
    columns, scaling = preparation.columns, preparation.scaling
    drops = isinstance(columns, TableColumns) and (
        len(columns.used) + (columns.target is not None) < len(columns.names)
    )
    return drops or bool(scaling.offset.any() or np.any(scaling.factor != 1))


def _is_off_centre(model: KernelModel | LinearModel) -> bool:
    """A linear model keeps no rows, but a classifier's intercept has to cancel their offset."""
    if isinstance(model, KernelModel):
        return bool(model.vectors.size and abs(model.vectors).max() > _OFF_CENTRE)
    return model.classes is not None and bool(abs(model.intercept).max() > _OFF_CENTRE)


def _ranges(preparation: Preparation, features: Array | int) -> Ranges:
    """(x − offset) × factor is the map from offset ± 1 / factor to ±1."""
    offset, factor = preparation.scaling.offset, preparation.scaling.factor
    indices = features + np.arange(len(offset)) if isinstance(features, int) else features
    kept = np.flatnonzero(factor)
    kept = kept[indices[kept].argsort()]
    reach = 1 / factor[kept]
    return Ranges((-1.0, 1.0), indices[kept], offset[kept] - reach, offset[kept] + reach)
