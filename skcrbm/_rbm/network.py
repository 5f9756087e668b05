"""A feed-forward network: logistic hidden layers, and a softmax or linear output."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from .. import _kernels as kernels
from .._devices import scalar
from .._kernels.elementary import log_softmax, of_labels
from .._kernels.products import Inputs, back_project, project
from .._kernels.random import Generator
from .._typing import Array
from .batch import Batch
from .fitted import FittedRBM
from .parameters import Layer
from .scaling import Scaling


@dataclass(frozen=True)
class Network:
    """Layers, with the ``scalings`` that standardise each hidden layer's inputs.

    The top two layers of an ``associative`` network are a classification RBM, whose
    exact posterior is the output. So an RBM with labels predicts as a network too.
    Training minimises ``loss``: "squared_error" on a regression's one output, or
    "log_loss" on the softmax of a classifier's outputs.

    The layers are in the user's units, but the functions of this module take the
    ``scaled`` network and scaled rows.
    """

    layers: Sequence[Layer]
    scalings: Sequence[Scaling]
    associative: bool = False
    #: It infers missing inputs. Without it, they are filled with their ``mean``.
    first_rbm: FittedRBM | None = None
    mean: Array = field(default_factory=lambda: np.empty(0))
    inverse_temperature: float = 1.0
    loss: Literal["squared_error", "log_loss"] = "log_loss"

    @classmethod
    def of_rbm(cls, model: FittedRBM) -> "Network":
        parameters = model.parameters
        layers = [
            Layer(parameters.weights, parameters.hidden_bias),
            Layer(parameters.label_weights.T, parameters.label_bias),
        ]
        scaling = Scaling(model.mean, model.span * np.sqrt(model.visible_variance))
        factor = math.exp(parameters.log_inverse_temperature.sum())
        return cls(layers, [scaling], True, model, model.mean, factor)

    def scaled(self) -> "Network":
        """Return the network for standardised and complete inputs."""
        layers = list(self.layers)
        layers[: len(self.scalings)] = map(
            Scaling.scale_layer, self.scalings, self.layers
        )
        return Network(layers, self.scalings, self.associative)

    @property
    def width(self) -> int:
        return max(len(layer.bias) for layer in self.layers)

    @property
    def n_below_head(self) -> int:
        return len(self.layers) - 1 - self.associative


@dataclass(frozen=True)
class HiddenDropout:
    """Each scaled activation goes to its mean, zero, with probability ``rate``."""

    rate: float
    rng: Generator

    def factors(self, like: Array) -> Array:
        kept = self.rng.uniform(like)
        np.greater_equal(kept, self.rate, out=kept)
        kept *= 1 / (1 - self.rate)
        return kept


def activation(layer: Layer, inputs: Inputs) -> Array:
    output = project(inputs, layer.weights)
    kernels.logistic_units(output, layer.bias)
    return output


def affine(layer: Layer, inputs: Inputs) -> Array:
    output = project(inputs, layer.weights)
    output += layer.bias
    return output


def _first_product(layer: Layer, inputs: Inputs, scores: Array | None) -> Array:
    """The rows times the weights, of which the last rows take any linear scores."""
    if scores is None:
        return project(inputs, layer.weights)
    n_inputs = len(layer.weights) - scores.shape[1]
    product = project(inputs, layer.weights[:n_inputs])
    product += project(scores, layer.weights[n_inputs:])
    return product


def _forward(
    network: Network,
    inputs: Inputs,
    scores: Array | None,
    dropout: HiddenDropout | None = None,
) -> tuple[list[Inputs], Array, list[Array], list[Array | None]]:
    """Run the network up to the head's first layer.

    Return each layer's inputs, that one's pre-activation, the activations below it, and
    the factors by which scaling and dropout multiplied those.
    """
    fed = [inputs]
    activations = []
    slopes: list[Array | None] = []
    output = _first_product(network.layers[0], inputs, scores)
    for depth, layer in enumerate(network.layers[: network.n_below_head], start=1):
        kernels.logistic_units(output, layer.bias)
        slope = None
        activations.append(output)
        if depth < len(network.scalings):
            scaling = network.scalings[depth]
            slope = (1 / scaling.scale).astype(output.dtype)
            if dropout:
                slope = slope * dropout.factors(output)
            output = output - scaling.centre.astype(output.dtype)
            output *= slope
        fed.append(output)
        slopes.append(slope)
        output = project(output, network.layers[depth].weights)
    output += network.layers[network.n_below_head].bias
    return fed, output, activations, slopes


def outputs(network: Network, inputs: Inputs, scores: Array | None = None) -> Array:
    """The logits, or the one column of a regression's predictions."""
    head = network.layers[network.n_below_head :]
    logits = _forward(network, inputs, scores)[1]
    if network.associative:
        logits = kernels.softplus_gains(logits, head[1].weights.T.copy())
        logits += head[1].bias
    return logits


def output_loss(network: Network, outputs: Array, batch: Batch) -> float:
    """The weighted sum of the log losses, or of half the squared errors."""
    if network.loss == "log_loss":
        return log_loss(log_softmax(outputs), batch)
    return scalar(np.square(outputs[:, 0] - batch.labels) @ batch.weights) / 2


def log_loss(log_probabilities: Array, batch: Batch) -> float:
    """The weighted sum of -log p(label)."""
    of_truth = of_labels(log_probabilities, batch.labels)
    return -scalar(of_truth.astype(np.float64) @ batch.weights)


def loss_gradient(
    network: Network,
    batch: Batch,
    gradient: Sequence[Layer],
    dropout: HiddenDropout | None = None,
) -> float:
    """Return the ``output_loss``; write its gradient for the top layers.

    ``gradient`` has one entry for each of them. Any layers below are frozen.
    """
    layers = network.layers
    top = network.n_below_head
    fed, delta, activations, slopes = _forward(
        network, batch.inputs, batch.scores, dropout
    )
    if network.associative:
        loss, delta = _posterior_gradient(layers[-1], delta, batch, gradient[-1])
        delta.sum(axis=0, out=gradient[-2].bias)
    elif network.loss == "squared_error":
        loss = output_loss(network, delta, batch)
        delta -= batch.labels[:, None]
        delta *= batch.weights[:, None]
        delta.sum(axis=0, out=gradient[-1].bias)
    else:
        loss = kernels.softmax_gradient(
            delta, batch.labels, batch.weights, gradient[-1].bias
        )
    n_fixed = len(layers) - len(gradient)
    for depth in range(top, n_fixed - 1, -1):
        out = gradient[depth - n_fixed].weights
        if not depth and batch.scores is not None:
            n_inputs = len(out) - batch.scores.shape[1]
            back_project(batch.scores, delta, out[n_inputs:])
            out = out[:n_inputs]
        back_project(fed[depth], delta, out)
        if depth > n_fixed:
            delta = project(delta, layers[depth].weights.T)
            if (slope := slopes[depth - 1]) is not None:
                delta *= slope
            bias_gradient = gradient[depth - 1 - n_fixed].bias
            kernels.logistic_gradient(delta, activations[depth - 1], bias_gradient)
    return loss


def _posterior_gradient(
    labels: Layer, pre_activation: Array, batch: Batch, gradient: Layer
) -> tuple[float, Array]:
    """The loss of a classification RBM, and the gradient for its ``pre_activation``."""
    label_weights = labels.weights.T.copy()
    delta = np.empty_like(pre_activation)
    by_class = np.empty_like(label_weights)
    head = label_weights, labels.bias
    out = delta, by_class, gradient.bias
    loss = kernels.posterior_gradient(
        pre_activation,
        *head,
        batch.labels,
        batch.weights,
        1.0,
        *out,
        *[labels.bias[:0]] * 2,
    )
    gradient.weights[:] = by_class.T
    return loss, delta
