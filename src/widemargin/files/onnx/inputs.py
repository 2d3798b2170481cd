"""What an exported model takes, and the preparation of its columns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from widemargin.core.arrays import Array
from widemargin.files.model_file import SavedModel
from widemargin.files.onnx.graph import FLOAT, TEXT, Port, Value
from widemargin.files.onnx.outputs import NAMES
from widemargin.files.rows.words import Vocabulary
from widemargin.files.tables.table import MISSING
from widemargin.model.preparation import Column, IndexedColumns, TableColumns

# Past this many, a table's numbers are more like one image or spectrum than like named columns.
MOST_NAMED = 100
# Hashed feature indices can be so large that no one could pass a matrix as wide as the greatest.
_WIDEST = 2**22


@dataclass(frozen=True, eq=False)
class Inputs:
    ports: list[Port]
    # From one value for each port, the model's (n_columns, rows), before any scaling.
    encode: Callable[[list[Value]], Value]
    # The name of each column of the input X, where it has one and they are known.
    matrix_columns: list[str] | None = None
    # About how many columns X has, where that may be more than the model has.
    width: int = 1


def inputs_of(saved: SavedModel) -> Inputs:
    columns = saved.preparation.columns if saved.preparation else None
    if isinstance(columns, TableColumns):
        return _table(columns)
    if isinstance(columns, IndexedColumns):
        return _indexed(columns)
    port = Port("X", FLOAT, (saved.n_columns,), "the columns that the model was fitted on")
    return Inputs([port], _transposed, saved.feature_names)


def prepared(saved: SavedModel, x: Value) -> Value:
    if saved.preparation is None:
        return x
    scaling = saved.preparation.scaling
    return (x - scaling.offset[:, None]) * scaling.factor[:, None]


def _transposed(inputs: list[Value]) -> Value:
    return inputs[0].op("Transpose")


def _indexed(columns: IndexedColumns) -> Inputs:
    features = columns.features.astype(np.int64)
    first, last = min(int(features[0]), 1), int(features[-1])
    if last > _WIDEST:
        meaning = "the features that are listed in the file's metadata, under columns"
        port = Port("X", FLOAT, (len(features),), meaning)
        return Inputs([port], _transposed, columns.feature_names)
    port = Port("X", FLOAT, (last - first + 1,), f"features {first} to {last}")
    return Inputs([port], lambda inputs: _transposed(inputs)[features - first], width=last + 1)


def any_width(columns: Array, first_index: int) -> Inputs:
    """For a model from a LIBSVM file: the columns that it uses, and the length of the rest."""

    def encode(inputs: list[Value]) -> Value:
        # A column that X is too narrow to have is read from an extra one of zeros.
        places = inputs[0].length(1).op("Min", columns.astype(np.int64))
        x = _transposed(inputs).op("Pad", [0, 0, 1, 0])
        rest = x.op("ScatterND", places.new_axis(1), x[places] * 0.0)
        return x.graph.join([x[places], (rest * rest).sum(0).op("Sqrt").new_axis(0)])

    port = Port("X", FLOAT, ("features",), f"any number of features, from feature {first_index}")
    return Inputs([port], encode, width=int(columns.max(initial=0)) + 1)


def _table(table: TableColumns) -> Inputs:
    numbers = [column for column in table.used if column.kind != "category"]
    in_matrix = bool(numbers) and (len(numbers) > MOST_NAMED or not table.has_header)
    named = [column for column in table.used if column.kind == "category" or not in_matrix]
    meaning = "the table's columns of numbers, as listed in the file's metadata; NaN is a gap"
    ports = [Port("X", FLOAT, (len(numbers),), meaning)] if in_matrix else []
    taken = {*NAMES, *(port.name for port in ports)}
    for column in named:
        name = column.name
        while not name or name in taken:
            name += "_"
        taken.add(name)
        ports.append(_port(name, column))
    names = [column.name for column in numbers] if in_matrix else None
    return Inputs(ports, partial(_encode, table, named), names)


def _port(name: str, column: Column) -> Port:
    if column.kind == "category":
        return Port(name, TEXT, (), f"one of {len(column.categories):,} categories")
    unit = "days since 1970-01-01" if column.kind == "date" else "a number"
    return Port(name, FLOAT, (), f"{unit}; NaN is a gap")


def _encode(table: TableColumns, named: list[Column], inputs: list[Value]) -> Value:
    """All the numbers, then each category's 0/1 columns; and then put in the model's order."""
    graph, numbers, indicators = inputs[0].graph, [], []
    if len(inputs) > len(named):
        numbers, inputs = [_transposed(inputs)], inputs[1:]
    for column, value in zip(named, inputs, strict=True):
        if column.kind == "category":
            indicators.append(_indicators(column, table, value))
        else:
            numbers.append(value.new_axis(0))
    if numbers:
        x = graph.join(numbers)
        fills = np.array([[float(c.fill)] for c in table.used if c.kind != "category"])
        numbers = [x.op("IsNaN").op("Where", fills, x)]
    is_indicator = np.repeat([c.kind == "category" for c in table.used], np.diff(table.bounds))
    return graph.join(numbers + indicators)[is_indicator.argsort(kind="stable").argsort()]


def _indicators(column: Column, table: TableColumns, texts: Value) -> Value:
    """ONNX cannot trim text or fold its case, so the usual spellings are listed."""
    gaps = MISSING | {text.strip().casefold() for text in table.missing}
    known, find = [*column.categories, *sorted(gaps)], Vocabulary(column.categories).find
    cases = (str, str.lower, str.upper, str.capitalize, str.title)
    spellings = (case(text) for text in known for case in cases)
    places = {text: find("" if text.casefold() in gaps else text) for text in spellings}
    codes = texts.op(
        "LabelEncoder",
        domain="ai.onnx.ml",
        keys_strings=list(places),
        values_int64s=list(places.values()),
        default_int64=-1,
    )
    return codes.op("Equal", np.arange(len(column.categories))[:, None]).cast(FLOAT)
