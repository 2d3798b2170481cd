"""What an exported model gives: its prediction, decision values and probabilities."""

import numpy as np

from widemargin.core.arrays import Array
from widemargin.files.model_file import SavedModel
from widemargin.files.onnx.graph import BOOL, FLOAT, TEXT, WHOLE, Port, Value
from widemargin.files.onnx.votes import class_probabilities, class_scores, is_positive, votes
from widemargin.model.kernel_model import KernelModel
from widemargin.model.linear_model import LinearModel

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
    k = 2 if labels is None else len(labels)
    outputs, chances = _decision(saved, values, k), None
    if isinstance(model, KernelModel) and model.calibration is not None and labels is not None:
        chances = class_probabilities(values, model.calibration, k)
        port = Port("probabilities", FLOAT, (k,), "one for each class, in order")
        outputs[port] = chances.op("Transpose")
    meaning = "the class"
    if labels is None:
        labels, meaning = np.array([-1, 1], np.int64), "1 for an inlier and -1 for an outlier"
    kind = {"b": BOOL, "i": WHOLE, "f": FLOAT, "O": TEXT}[labels.dtype.kind]
    prediction = values.graph.value(labels)[_winner(saved, values, chances, k)]
    return {Port("prediction", kind, (), meaning): prediction, **outputs}


def _winner(saved: SavedModel, values: Value, chances: Value | None, k: int) -> Value:
    """Each row's place among the classes."""
    model = saved.model
    if isinstance(model, LinearModel):
        return (values[0] > 0.0).cast(WHOLE) if k == 2 else _first_greatest(values)
    if chances is not None and model.precedence is None:
        return _first_greatest(chances)
    if k == 2:
        return is_positive(values, 1, model.precedence)[0].cast(WHOLE)
    if saved.parameters.get("break_ties", True):
        return _first_greatest(class_scores(values, k))
    order = np.arange(k) if model.precedence is None else model.precedence
    return _first_greatest(votes(values, k, model.precedence) - order[:, None] / k)


def _decision(saved: SavedModel, values: Value, k: int) -> dict[Port, Value]:
    """What the estimator's `decision_function` gives."""
    if k == 2:
        side = "an inlier" if saved.model.classes is None else "the second class"
        return {Port("decision", FLOAT, (), f"positive for {side}"): values[0]}
    if saved.parameters.get("decision_function_shape") == "ovo":
        meaning = "one for each pair of classes, positive for its first"
        port = Port("decision", FLOAT, (k * (k - 1) // 2,), meaning)
        return {port: values.op("Neg").op("Transpose")}
    scores = values if isinstance(saved.model, LinearModel) else class_scores(values, k)
    return {
        Port("decision", FLOAT, (k,), "a score for each class, in order"): scores.op("Transpose")
    }


def _first_greatest(scores: Value) -> Value:
    return scores.op("ArgMax", axis=0, keepdims=0)
