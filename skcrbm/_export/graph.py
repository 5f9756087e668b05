"""Writing an ONNX graph as arithmetic on its tensors."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from .._typing import Array

# Runtimes since 2022 know these versions of the sets of operators.
_OPSETS = {"": 17, "ai.onnx.ml": 3, "com.microsoft": 1}
_IR_VERSION = 8
# The rows of a block. Its widest tensor then has a few megabytes.
_BLOCK_ROWS = 256
_DOMAINS = {
    "LabelEncoder": "ai.onnx.ml",
    "MurmurHash3": "com.microsoft",
    "Tokenizer": "com.microsoft",
}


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

    def part(self, start: int, stop: int) -> "Tensor":
        """Some neighbouring columns."""
        return self.apply("Slice", integers(start), integers(stop), integers(1))

    def padded(self, before: int, after: int, value: Any) -> "Tensor":
        """With more columns of this ``value``."""
        return self.apply("Pad", integers(0, before, 0, after), value)

    def replaced(self, width: int, places: Array, parts: list["Tensor"]) -> "Tensor":
        """Of its ``width`` columns, replace those at ``places`` by these parts."""
        order = np.arange(width)
        order[places] = width + np.arange(len(places))
        return side_by_side([self, *parts]).take(order)

    def sum(self, axis: int, keepdims: bool = False) -> "Tensor":
        return self.apply("ReduceSum", integers(axis), keepdims=int(keepdims))

    def with_axis(self, axis: int) -> "Tensor":
        return self.apply("Unsqueeze", integers(axis))

    def as_numbers(self) -> "Tensor":
        return self.apply("Cast", to=_element_type(float))

    def as_integers(self) -> "Tensor":
        return self.apply("Cast", to=_element_type(np.int64))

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
    domains: set[str] = field(default_factory=set)

    def input(self, name: str, dtype: Any, width: int) -> Tensor:
        """One block of the rows of an input."""
        self.inputs.append((name, _element_type(dtype), width))
        return Tensor(self, f"{self.prefix}input{len(self.inputs) - 1}")

    def output(self, name: str, value: Tensor, dtype: Any, *shape: int) -> None:
        own = f"{self.prefix}output{len(self.outputs)}"
        self.nodes.append(helper.make_node("Identity", [value.name], [own]))
        self.outputs.append((name, _element_type(dtype), *shape))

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
        self.domains.add(domain)
        self.nodes.append(
            helper.make_node(operator, names, [name], domain=domain, **attributes)
        )
        return Tensor(self, name)

    def for_each_row(
        self, values: Tensor, compute: Callable[[Tensor], Tensor], width: int
    ) -> Tensor:
        """Compute ``width`` numbers from each row of one column of text by itself."""
        body = Graph(f"{self.prefix}{len(self.nodes)}_")
        row = Tensor(body, f"{body.prefix}row")
        found = compute(row).apply("Reshape", integers(width))
        graph = helper.make_graph(
            body.nodes,
            body.prefix,
            [helper.make_tensor_value_info(row.name, _element_type(object), [1])],
            [helper.make_tensor_value_info(found.name, _element_type(float), [width])],
            body.constants,
        )
        self.domains |= body.domains
        return values.apply("Scan", body=graph, num_scan_inputs=1)

    def model(self, metadata: dict[str, str]) -> Any:
        """Wrap this graph as a model that runs it on one block of rows at a time."""
        outer = Graph(f"{self.prefix}outer_")
        # One more row, which is cut off at the end, lets a batch be empty.
        values = [
            Tensor(outer, name).apply("Concat", _row_of(element_type, width), axis=0)
            for name, element_type, width in self.inputs
        ]
        blocks = [own.apply("SplitToSequence", np.int64(_BLOCK_ROWS)) for own in values]
        inputs = [
            _info(f"{self.prefix}input{k}", *own[1:])
            for k, own in enumerate(self.inputs)
        ]
        outputs = [
            _info(f"{self.prefix}output{k}", *own[1:])
            for k, own in enumerate(self.outputs)
        ]
        body = helper.make_graph(self.nodes, "block", inputs, outputs, self.constants)
        results = [f"{own.name}s" for own in outputs]
        outer.nodes.append(
            helper.make_node(
                "SequenceMap", [own.name for own in blocks], results, body=body
            )
        )
        for (name, *_), result in zip(self.outputs, results, strict=True):
            own = Tensor(outer, result).apply("ConcatFromSequence", axis=0)
            rows = own.apply("Slice", integers(0), integers(-1), integers(0))
            outer.nodes.append(helper.make_node("Identity", [rows.name], [name]))
        graph = helper.make_graph(
            outer.nodes,
            "skcrbm",
            [_info(*each, rows="n_samples") for each in self.inputs],
            [_info(*each, rows="n_samples") for each in self.outputs],
            outer.constants,
        )
        model = helper.make_model(
            graph,
            producer_name="skcrbm",
            producer_version=metadata["skcrbm_version"],
            opset_imports=[
                helper.make_opsetid(d, _OPSETS[d]) for d in sorted(self.domains)
            ],
            ir_version=_IR_VERSION,
        )
        helper.set_model_props(model, metadata)
        return model


def _info(name: str, element_type: int, *shape: int, rows: str | None = None) -> Any:
    return helper.make_tensor_value_info(name, element_type, [rows, *shape])


def integers(*values: int) -> Array:
    """Axes and places, which ONNX wants in 64 bits on every platform."""
    return np.array(values, np.int64)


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


def _row_of(element_type: int, width: int) -> Array:
    is_text = element_type == _element_type(object)
    return np.full((1, width), "" if is_text else 0.0, object if is_text else float)
