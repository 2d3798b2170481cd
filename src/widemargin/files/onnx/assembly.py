"""The whole graph: preparation, decision functions and answers, a block of rows at a time."""

import json
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import onnx

from widemargin.files.model_file import SavedModel
from widemargin.files.onnx.functions import decision_values, entries_per_row
from widemargin.files.onnx.graph import WHOLE, Graph, Port, Value
from widemargin.files.onnx.inputs import any_width, inputs_of, prepared
from widemargin.files.onnx.outputs import answers, class_labels
from widemargin.model.any_width import narrow_model
from widemargin.model.kernel_model import KernelModel

# Entries in a block's largest tensor: 8 MB. Without blocks it would be rows × support vectors.
_BLOCK_ENTRIES = 2**20
# With fewer rows than this, a matrix product only waits for memory.
_FAST_ROWS = 32
# Fast blocks may grow to 128 MB.
_MOST_ENTRIES = 2**24


def build(saved: SavedModel) -> tuple[onnx.ModelProto, list[Port], list[Port]]:
    """The ONNX model, its inputs and its outputs."""
    if isinstance(saved.model, KernelModel) and saved.model.first_index is not None:
        columns, narrow = narrow_model(saved.model)
        inputs = any_width(columns, saved.model.first_index)
        saved = replace(saved, model=narrow)
    else:
        inputs = inputs_of(saved)
    ports, graph = inputs.ports, Graph(inputs.ports)

    def answer(block: list[Value]) -> dict[Port, Value]:
        x = _finite(prepared(saved, inputs.encode(block)))
        return answers(saved, decision_values(saved.model, x))

    entries = max(entries_per_row(saved.model), inputs.width)
    most_rows = max(_BLOCK_ENTRIES // entries, min(_FAST_ROWS, _MOST_ENTRIES // entries), 1)
    outputs = _in_blocks([Value(graph, port.name) for port in ports], most_rows, answer)
    built = graph.finish(ports, outputs)
    built.producer_name = "widemargin"
    built.doc_string = f"A support vector machine ({saved.estimator}), exported by widemargin."
    if (labels := class_labels(saved)) is not None:
        built.metadata_props.add(key="classes", value=json.dumps(labels.tolist()))
    if inputs.matrix_columns:
        built.metadata_props.add(key="columns", value=json.dumps(inputs.matrix_columns))
    return built, ports, list(outputs)


def _finite(x: Value) -> Value:
    """Stop on NaN or infinity, which would otherwise get a class without a word.

    ONNX cannot raise an error, but an index out of range does, and names its operator.
    """
    bad = (x - x).sum(0).op("IsNaN").cast(WHOLE)
    return x + x.graph.op("Gather", np.zeros(1), bad, name="an input is NaN or infinite")


def _in_blocks(
    inputs: list[Value], most_rows: int, answer: Callable[[list[Value]], dict[Port, Value]]
) -> dict[Port, Value]:
    """A loop's blocks must be of one size, so the last is filled up with the last row."""
    graph, n = inputs[0].graph, inputs[0].length(0)
    n_blocks = ((n + (most_rows - 1)) / most_rows).op("Max", 1)
    size = (n + n_blocks - 1) / n_blocks
    first_block, last_row = graph.op("Range", 0, size, 1), n - 1
    ports: list[Port] = []

    def block(step: Value) -> list[tuple[Value, int]]:
        rows = (first_block + step * size).op("Min", last_row)
        outputs = answer([whole[rows] for whole in inputs])
        ports.extend(outputs)
        return [(value, port.kind) for port, value in outputs.items()]

    stacks = graph.stack(n_blocks, block)
    return {
        port: stack.op("Reshape", [-1, *port.shape]).op("Slice", [0], n.new_axis(0))
        for port, stack in zip(ports, stacks, strict=True)
    }
