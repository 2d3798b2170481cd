"""What an exported model takes, and the preparation of its columns."""

from widemargin.files.model_file import SavedModel
from widemargin.files.onnx.graph import FLOAT, Port, Value


def input_ports(saved: SavedModel) -> list[Port]:
    return [Port("X", FLOAT, (saved.n_columns,), "the columns that the model was fitted on")]


def prepared(saved: SavedModel, inputs: list[Value]) -> Value:
    """(n_columns, rows), from one value for each of `input_ports`."""
    x = inputs[0].op("Transpose")
    if saved.preparation is not None:
        scaling = saved.preparation.scaling
        x = (x - scaling.offset[:, None]) * scaling.factor[:, None]
    return x
