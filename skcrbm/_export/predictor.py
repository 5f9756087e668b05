"""A whole classifier or regressor as a graph, in double precision."""

import json
from functools import reduce
from itertools import count
from typing import Any

import numpy as np

from .._encoding.reader import Reader
from .._forecast.later_rows import Forecast
from .._rbm.distribution import Grid
from .._rbm.fitted import FittedRBM
from .._rbm.network import Network
from .._rbm.parameters import Layer
from .._rbm.predictor import Predictor
from .._typing import Array
from .forecast import LaterTensors, missing_widening
from .graph import Graph, Tensor, logistic, side_by_side, softplus
from .quantiles import quantiles_of
from .reading import exported, input_columns
from .units import Columns, Units


def predictor_graph(
    model: Predictor,
    reader: Reader,
    forecast: Forecast | None,
    names: list[str],
    named: bool,
    classes: Array | None,
    quantiles: tuple[Grid, Array, Array | None] | None,
    version: str,
) -> Any:
    """The ONNX model. ``named`` says that the columns' ``names`` are the user's.

    ``quantiles`` has a regression's grid, the levels to give, and any ratios by which
    missing numbers widen them.
    """
    outputs = ["variable"] if classes is None else ["label", "probabilities"]
    metadata = {"skcrbm_version": version}
    if classes is not None:
        metadata["classes"] = json.dumps(classes.tolist(), default=str)
    if quantiles:
        outputs.append("quantiles")
        metadata["quantiles"] = json.dumps(quantiles[1].tolist())
    if taken := [name for name in names if name in outputs or not name]:
        raise ValueError(
            f"ONNX needs a distinct name for each input and output, so no column can "
            f"be called {taken[0]!r}. Rename it, and fit again."
        )
    prefixes = (f"skcrbm{k}_" for k in count())
    graph = Graph(next(p for p in prefixes if not any(n.startswith(p) for n in names)))
    columns = input_columns(graph, reader, names, named)
    units = exported(reader.reading_steps, columns)
    later = LaterTensors.of(forecast, columns) if forecast else None
    units = later.with_recent_dates(units) if later else units
    units = exported(reader.completing_steps, units)
    total = reduce(
        Tensor.__add__, (_outputs(member, units) for member in model.members)
    )
    if model.target_range:
        means = total.apply("Clip", *model.target_range)
        graph.output("variable", later.of_values(means) if later else means, float, 1)
        return graph.model(metadata)
    logits = total / float(len(model.members))
    if later and classes is not None:
        logits = later.of_logits(logits)
    probabilities = logits.apply("Softmax", axis=1)
    if model.target_means is not None:
        low = model.target_means[0]
        means = probabilities @ (model.target_means - low)[:, None] + low
        graph.output("variable", later.of_values(means) if later else means, float, 1)
        if quantiles:
            found = _quantiles(*quantiles, probabilities, columns, later)
            graph.output("quantiles", found, float, len(quantiles[1]))
        return graph.model(metadata)
    assert classes is not None
    kinds = {"b": bool, "i": np.int64, "u": np.int64, "f": float}
    labels = classes.astype(kinds.get(classes.dtype.kind, str))
    labels = labels.astype(object) if labels.dtype.kind == "U" else labels
    likeliest = probabilities.apply("ArgMax", axis=1, keepdims=0)
    graph.output("label", graph.node("Gather", labels, likeliest), labels.dtype)
    graph.output("probabilities", probabilities, float, len(labels))
    return graph.model(metadata)


def _quantiles(
    grid: Grid,
    quantile_levels: Array,
    ratios: Array | None,
    probabilities: Tensor,
    columns: Columns,
    later: LaterTensors | None,
) -> Tensor:
    found = quantiles_of(grid, probabilities, quantile_levels)
    if not (later or (ratios is not None and ratios.any())):
        return found
    medians = quantiles_of(grid, probabilities, np.array([0.5]))
    if ratios is not None and ratios.any():
        wider = found + (found - medians) * (missing_widening(columns, ratios) - 1.0)
        found = wider.apply("Max", float(grid.low)).apply("Min", float(grid.high))
    return later.of_quantiles(found, medians) if later else found


def _outputs(network: Network, units: Units) -> Tensor:
    rbm = network.first_rbm
    first, *upper = network.layers
    values = units.times(first.weights, rbm.mean if rbm else network.mean) + first.bias
    if rbm and (changes := _inferred(rbm, units)):
        values = values + changes @ first.weights
    for layer in upper[: -1 if network.associative else None]:
        values = logistic(values) @ layer.weights + layer.bias
    if not network.associative:
        return values
    logits, _ = _posterior(values, upper[-1])
    return logits * network.inverse_temperature


def _posterior(pre_activation: Tensor, labels: Layer) -> tuple[Tensor, Tensor]:
    """The logits, and the pre-activations under each class."""
    by_class = pre_activation.with_axis(1) + labels.weights.T.copy()
    return softplus(by_class).sum(2) + labels.bias, by_class


def _inferred(rbm: FittedRBM, units: Units) -> Tensor | None:
    """How far mean field takes the missing units from their means, if it runs."""
    reliability = 1.0 if rbm.reliability is None else rbm.reliability
    if not (rbm.mean_field_steps and np.any(reliability)):
        return None
    parameters = rbm.parameters
    missing = units.missing()
    weights = missing.graph.constant(parameters.weights)
    at_means = units.times(parameters.weights, rbm.mean) + parameters.hidden_bias
    changes = missing * 0.0
    for _ in range(rbm.mean_field_steps):
        pre_activation = at_means + changes @ weights
        if parameters.has_labels:
            labels = Layer(parameters.label_weights.T, parameters.label_bias)
            logits, by_class = _posterior(pre_activation, labels)
            shares = logits.apply("Softmax", axis=1).with_axis(2)
            hidden = (shares * logistic(by_class)).sum(1)
        else:
            hidden = logistic(pre_activation)
        means = _visible_means(rbm, hidden @ weights.apply("Transpose"))
        changes = (means - rbm.mean) * missing
    return changes * reliability


def _visible_means(rbm: FittedRBM, top_down: Tensor) -> Tensor:
    """The mean of p(x | h), in the terms of the manual's page on the mathematics."""
    bias = rbm.parameters.visible_bias
    field = top_down + bias
    gaussian = top_down * rbm.visible_variance + bias
    bernoulli = logistic(field * rbm.span) * rbm.span + rbm.offset
    is_gaussian = rbm.visible_units == "gaussian"
    parts = [top_down.graph.node("Where", is_gaussian, gaussian, bernoulli)]
    places = np.arange(len(bias))
    end = len(bias)
    for column in np.unique(rbm.columns[rbm.visible_units == "one_of_k"]):
        group = np.flatnonzero(rbm.columns == column)
        parts.append(field.take(group).apply("Softmax", axis=1))
        places[group] = end + np.arange(len(group))
        end += len(group)
    return side_by_side(parts).take(places)
