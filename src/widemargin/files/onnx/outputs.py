"""What an exported model gives: its prediction, decision values and probabilities."""

import numpy as np

from widemargin.core.arrays import Array
from widemargin.files.model_file import SavedModel
from widemargin.files.onnx.graph import BOOL, FLOAT, TEXT, WHOLE, Port, Value
from widemargin.files.onnx.votes import class_probabilities, class_scores, votes
from widemargin.model.kernel_model import KernelModel

NAMES = ("prediction", "decision", "probabilities")


def class_labels(saved: SavedModel) -> Array | None:
    """As the model predicts them: numbers and booleans stay so, and all else is text."""
    classes = saved.model.classes
    if classes is None:
        return None
    plain = np.array(classes.tolist())
    kind = {"b": np.bool_, "i": np.int64, "f": np.float64}.get(plain.dtype.kind)
    spelt = saved.preparation and saved.preparation.labels
    return plain.astype(kind) if kind else np.array(spelt or [*map(str, classes.tolist())], object)


def answers(saved: SavedModel, values: Value) -> dict[Port, Value]:
    """From (n_functions, rows) decision values, each output with its rows first."""
    model, labels = saved.model, class_labels(saved)
    if model.formulation.regresses:
        return {Port("prediction", FLOAT, (), "in the target's own units"): values[0]}
    if labels is None:
        inlier = (values[0] >= 0.0).cast(WHOLE)
        return {
            Port("prediction", WHOLE, (), "1 for an inlier and -1 for an outlier"): inlier * 2 - 1,
            Port("decision", FLOAT, (), "negative for an outlier"): values[0],
        }
    winner, outputs = _decide(saved, values, len(labels))
    if isinstance(model, KernelModel) and model.calibration is not None:
        chances = class_probabilities(values, model.calibration, len(labels))
        port = Port("probabilities", FLOAT, (len(labels),), "one for each class, in order")
        winner, outputs[port] = _first_greatest(chances), chances.op("Transpose")
    kind = {"b": BOOL, "i": WHOLE, "f": FLOAT, "O": TEXT}[labels.dtype.kind]
    return {
        Port("prediction", kind, (), "the class"): values.graph.value(labels)[winner],
        **outputs,
    }


def _decide(saved: SavedModel, values: Value, k: int) -> tuple[Value, dict[Port, Value]]:
    """Each row's class number, and what the estimator's `decision_function` gives."""
    in_pairs = isinstance(saved.model, KernelModel)
    if k == 2:
        port = Port("decision", FLOAT, (), "positive for the second class")
        return (values[0] >= 0.0 if in_pairs else values[0] > 0.0).cast(WHOLE), {port: values[0]}
    port = Port("decision", FLOAT, (k,), "a score for each class, in order")
    if not in_pairs:
        return _first_greatest(values), {port: values.op("Transpose")}
    wins = votes(values, k)
    decision = scores = class_scores(values, wins, k)
    if saved.parameters.get("decision_function_shape") == "ovo":
        meaning = "one for each pair of classes, positive for its first"
        port, decision = Port("decision", FLOAT, (k * (k - 1) // 2,), meaning), values.op("Neg")
    winner = _first_greatest(scores if saved.parameters.get("break_ties", True) else wins)
    return winner, {port: decision.op("Transpose")}


def _first_greatest(scores: Value) -> Value:
    return scores.op("ArgMax", axis=0, keepdims=0)
