"""Writing an ONNX graph as arithmetic on its tensors."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from .._typing import Array

# Runtimes since 2022 know these versions of the sets of operators.
_OPSETS = {"": 17, "ai.onnx.ml": 3, "com.microsoft": 1}
_IR_VERSION = 8
_DOMAINS = {"LabelEncoder": "ai.onnx.ml", "Tokenizer": "com.microsoft"}


@dataclass(frozen=True)
class Tensor:
    """A value in a graph. Arithmetic on it adds nodes, with arrays as constants."""

    graph: "Graph"
    name: str

    def apply(self, operator: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.node(operator, self, *others, **attributes)

    def __add__(self, other: Any) -> "Tensor":
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self.apply("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self.apply("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self.apply("Div", other)

    def __matmul__(self, other: Any) -> "Tensor":
        return self.apply("MatMul", other)

    def take(self, indices: Any, axis: int = 1) -> "Tensor":
        return self.apply("Gather", np.asarray(indices, np.int64), axis=axis)

    def sum(self, axis: int, keepdims: bool = False) -> "Tensor":
        return self.apply(
            "ReduceSum", np.array([axis], np.int64), keepdims=int(keepdims)
        )

    def with_axis(self, axis: int) -> "Tensor":
        return self.apply("Unsqueeze", np.array([axis], np.int64))

    def as_numbers(self) -> "Tensor":
        return self.apply("Cast", to=_element_type(float))

    def filled(self, values: Any) -> "Tensor":
        """This tensor with ``values`` in place of NaN."""
        return self.apply("IsNaN").apply("Where", values, self)


@dataclass
class Graph:
    """A graph whose inner values are numbered behind a ``prefix`` of their own."""

    prefix: str
    inputs: list[Any] = field(default_factory=list)
    outputs: list[Any] = field(default_factory=list)
    nodes: list[Any] = field(default_factory=list)
    constants: list[Any] = field(default_factory=list)

    def input(self, name: str, dtype: Any, width: int) -> Tensor:
        shape = ["n_samples", width]
        self.inputs.append(
            helper.make_tensor_value_info(name, _element_type(dtype), shape)
        )
        return Tensor(self, name)

    def output(self, name: str, value: Tensor, dtype: Any, *shape: int) -> None:
        self.nodes.append(helper.make_node("Identity", [value.name], [name]))
        info = name, _element_type(dtype), ["n_samples", *shape]
        self.outputs.append(helper.make_tensor_value_info(*info))

    def constant(self, value: Any) -> Tensor:
        name = f"{self.prefix}constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return Tensor(self, name)

    def node(self, operator: str, *arguments: Any, **attributes: Any) -> Tensor:
        names = [
            (each if isinstance(each, Tensor) else self.constant(each)).name
            for each in arguments
        ]
        name = f"{self.prefix}{operator}{len(self.nodes)}"
        domain = _DOMAINS.get(operator, "")
        self.nodes.append(
            helper.make_node(operator, names, [name], domain=domain, **attributes)
        )
        return Tensor(self, name)

    def model(self) -> Any:
        graph = helper.make_graph(
            self.nodes, "skcrbm", self.inputs, self.outputs, self.constants
        )
        domains = sorted({node.domain for node in self.nodes})
        opsets = [helper.make_opsetid(domain, _OPSETS[domain]) for domain in domains]
        return helper.make_model(
            graph, producer_name="skcrbm", opset_imports=opsets, ir_version=_IR_VERSION
        )


def side_by_side(parts: list[Tensor]) -> Tensor:
    return parts[0].apply("Concat", *parts[1:], axis=1)


def ramps(values: Tensor, knots: Array) -> Tensor:
    """For each pair of neighbouring knots, how far a value has come from 0 to 1."""
    return ((values - knots[:-1]) / np.diff(knots)).apply("Clip", 0.0, 1.0)


def softplus(values: Tensor) -> Tensor:
    """log(1 + exp(values)). ONNX's own operator has no double precision."""
    rest = values.apply("Abs").apply("Neg").apply("Exp") + 1.0
    return values.apply("Max", 0.0) + rest.apply("Log")


def logistic(values: Tensor) -> Tensor:
    """The exact logistic function. Runtimes may approximate their own."""
    return softplus(values.apply("Neg")).apply("Neg").apply("Exp")


def _element_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
