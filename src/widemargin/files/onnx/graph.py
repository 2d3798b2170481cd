"""Building an ONNX graph with Python's arithmetic."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from widemargin.core.errors import InputError

FLOAT, WHOLE = TensorProto.DOUBLE, TensorProto.INT64
TEXT, BOOL = TensorProto.STRING, TensorProto.BOOL
_TYPE_NAMES: dict[int, str] = {FLOAT: "float64", WHOLE: "int64", TEXT: "string", BOOL: "bool"}
# Runtimes lag the newest opset by years. The second domain is only for looking up categories.
_OPSETS, _IR_VERSION = {"": 17, "ai.onnx.ml": 2}, 8
# A protocol buffer holds 2 GiB, and the operators need a little of that.
MAX_BYTES = 2_000_000_000


@dataclass(frozen=True)
class Port:
    """An input or output. Its first axis runs over rows, and `shape` is the rest.

    An axis of any length has a name in place of a number.
    """

    name: str
    kind: int
    shape: tuple[int | str, ...]
    meaning: str

    def describe(self) -> str:
        shape = ", ".join(map(str, ["rows", *self.shape]))
        return f"{_TYPE_NAMES[self.kind]} [{shape}], {self.meaning}"

    def declare(self) -> onnx.ValueInfoProto:
        shape: list[str | int] = ["rows", *self.shape]
        return helper.make_tensor_value_info(self.name, self.kind, shape, self.meaning)


def _binary(operator: str, reflected: bool = False) -> Callable[["Value", Any], "Value"]:
    def apply(value: "Value", other: Any) -> "Value":
        return value.graph.op(operator, *((other, value) if reflected else (value, other)))

    return apply


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor in a graph. Arrays and numbers that meet it become constants."""

    graph: "Graph"
    name: str

    # Makes an array on the left give way to the reflected operators.
    __array_ufunc__ = None
    __add__, __radd__ = _binary("Add"), _binary("Add", reflected=True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", reflected=True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", reflected=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", reflected=True)
    __rmatmul__ = _binary("MatMul", reflected=True)
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterOrEqual")
    __getitem__ = _binary("Gather")

    def op(self, operator: str, *others: Any, **attributes: Any) -> "Value":
        return self.graph.op(operator, self, *others, **attributes)

    def cast(self, kind: int) -> "Value":
        return self.op("Cast", to=kind)

    def sum(self, axis: int) -> "Value":
        return self.op("ReduceSum", [axis], keepdims=0)

    def new_axis(self, axis: int) -> "Value":
        return self.op("Unsqueeze", [axis])

    def length(self, axis: int) -> "Value":
        return self.op("Shape")[axis]


class Graph:
    def __init__(self, ports: Iterable[Port]) -> None:
        self._model = onnx.ModelProto(ir_version=_IR_VERSION)
        self._nodes: list[onnx.NodeProto] = []
        taken = {port.name for port in ports}
        self._names = (name for k in count() if (name := f"v{k}") not in taken)
        self._bytes, self._domains = 0, {""}

    def op(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(
        self, n_outputs: int, operator: str, *inputs: Any, **attributes: Any
    ) -> list[Value]:
        names = [self.value(each).name for each in inputs]
        outputs = [next(self._names) for _ in range(n_outputs)]
        self._nodes.append(helper.make_node(operator, names, outputs, **attributes))
        self._domains.add(attributes.get("domain", ""))
        return [Value(self, name) for name in outputs]

    def join(self, parts: Sequence[Any], axis: int = 0) -> Value:
        return self.value(parts[0]) if len(parts) == 1 else self.op("Concat", *parts, axis=axis)

    def value(self, constant: Any) -> Value:
        if isinstance(constant, Value):
            return constant
        array, name = np.asarray(constant), next(self._names)
        self.check_room(array.nbytes)
        self._bytes += array.nbytes
        self._model.graph.initializer.append(numpy_helper.from_array(array, name))
        return Value(self, name)

    def check_room(self, n_bytes: int) -> None:
        if self._bytes + n_bytes > MAX_BYTES:
            raise InputError(
                f"This model needs over {MAX_BYTES / 1e9:g} GB, which is the most that an ONNX "
                "file can hold. A linear model, or one fitted on fewer rows, would be smaller."
            )

    def repeat(self, times: Any, state: Value, body: Callable[[Value, Value], Value]) -> Value:
        """The last of `state = body(step, state)`, for a float64 state."""
        return self._loop(times, [state], lambda *inputs: [(body(*inputs), FLOAT)])[0]

    def stack(self, times: Any, body: Callable[[Value], list[tuple[Value, int]]]) -> list[Value]:
        """The values of `body(step)`, which gives their types too, along a new first axis."""
        return self._loop(times, [], body)

    def _loop(
        self, times: Any, carried: list[Value], body: Callable[..., list[tuple[Value, int]]]
    ) -> list[Value]:
        outer, self._nodes = self._nodes, []
        step, going, *state = (Value(self, next(self._names)) for _ in range(2 + len(carried)))
        declare = helper.make_tensor_value_info
        inputs = [declare(step.name, WHOLE, []), declare(going.name, BOOL, [])]
        inputs += [declare(value.name, FLOAT, None) for value in state]
        outputs = [
            declare(value.op("Identity").name, kind, None)
            for value, kind in [(going, BOOL), *body(step, *state)]
        ]
        inner = helper.make_graph(self._nodes, next(self._names), inputs, outputs)
        self._nodes = outer
        return self.several(len(outputs) - 1, "Loop", times, True, *carried, body=inner)

    def finish(self, inputs: Sequence[Port], outputs: dict[Port, Value]) -> onnx.ModelProto:
        graph = self._model.graph
        graph.name = "widemargin"
        graph.node.extend(self._nodes)
        graph.input.extend(port.declare() for port in inputs)
        for port, value in outputs.items():
            graph.node.append(helper.make_node("Identity", [value.name], [port.name]))
            graph.output.append(port.declare())
        for domain in sorted(self._domains):
            self._model.opset_import.append(helper.make_opsetid(domain, _OPSETS[domain]))
        return self._model
