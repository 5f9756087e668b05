"""What a fitted network, or one RBM for each class, makes of the user's rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._devices import on_device, place, to_host
from .._kernels.elementary import log_softmax, slices
from .._rbm.fitted import FittedRBM
from .._rbm.network import Network, activation, outputs
from .._rbm.parameters import Layer, NetworkParameters
from .._rbm.predictor import Predictor
from .._rbm.scaling import Scaling
from .._rows import matrices
from .._rows.matrices import COPIED_VALUES, map_rows, output_dtype
from .._rows.missing import fill_missing
from .._rows.rows import Rows
from .._typing import Array, Matrix
from .by_row import free_energies, imputed


def over_rows(function: Callable[[Matrix], Array], rows: Rows) -> Array:
    """Apply a function of the inputs to these rows, block by block."""
    found = np.empty(0)
    for part in slices(len(rows), rows.block_length):
        block = to_host(function(rows[part].read()))
        if not part.start:  # Joining the blocks at the end would take twice the memory.
            found = np.empty((len(rows), *block.shape[1:]))
        found[part] = block
    return found


def network_outputs(
    model: Network, X: Matrix, finish: Callable[[Array], Array]
) -> Array:
    """What ``finish`` makes of the output layer."""
    X = completed(X, model.first_rbm, model.mean)
    dtype = output_dtype(X)
    network = replace(model, scalings=[])
    X = _dense_if_small(X, model)
    if _is_small(X, model) and type(X) is np.ndarray:
        with matrices.quiet_overflow():
            found = finish(outputs(network, np.ascontiguousarray(X, np.float64)))
        return matrices.finite_as(found, dtype)
    # Float64 needs no centring, and few rows are cheaper to convert than the weights.
    if not on_device(X) and (dtype is np.float64 or X.shape[0] <= network.width):
        scaling = Scaling.identity(X.shape[1])
        precision: DTypeLike = np.float64
    else:
        network = model.scaled()
        layers = NetworkParameters(network.layers, dtype).layers
        network = place(replace(network, layers=layers), X)
        scaling = model.scalings[0]
        precision = dtype
    found = map_rows(
        lambda z, _: finish(outputs(network, z)), X, scaling, precision, network.width
    )
    return found if precision is dtype else matrices.finite_as(found, dtype)


def _is_small(X: Matrix, model: Network) -> bool:
    """Whether chunks, scaling and sparse products would take most of the time."""
    n_products = X.shape[0] * model.layers[0].weights.size
    return n_products <= COPIED_VALUES and X.shape[0] <= len(model.layers[0].bias)


def _dense_if_small(X: Matrix, model: Network) -> Matrix:
    return X.toarray() if sparse.issparse(X) and _is_small(X, model) else X


def log_posterior(model: Predictor, X: Matrix) -> Array:
    X = _dense_if_small(X, model.members[0])

    def of_member(member: Network) -> Array:
        factor = member.inverse_temperature
        return network_outputs(member, X, lambda logits: log_softmax(factor * logits))

    total = reduce(np.add, map(of_member, model.members))
    return total if len(model.members) == 1 else log_softmax(total / len(model.members))


def predictions(model: Predictor, X: Matrix) -> Array:
    """A classifier's log probabilities, or a regressor's means in one column."""
    if model.target_range:
        found = network_outputs(model.members[0], X, lambda outputs: outputs)
        return np.clip(found, *model.target_range)
    found = log_posterior(model, X)
    return (
        found
        if model.target_means is None
        else np.exp(found) @ model.target_means[:, None]
    )


def log_probabilities(model: FittedRBM, X: Matrix) -> Array:
    return log_posterior(Predictor.of_rbms([model]), X)


def completed(X: Matrix, model: FittedRBM | None, mean: Array) -> Matrix:
    """Fill in X's missing values by inference, or without a model by ``mean``."""
    if model is not None:
        return imputed(model, X)
    return fill_missing(X, lambda rows: np.zeros_like(rows) + mean, output_dtype(X), 1)


def layer_activations(
    layer: Layer, X: Matrix, scaling: Scaling, dtype: DTypeLike
) -> Matrix:
    """What a logistic layer, given in the units of X, makes of every row."""
    scaled = scaling.scale_layer(layer)
    scaled = place(Layer(scaled.weights.astype(dtype), scaled.bias.astype(dtype)), X)
    width = len(layer.bias)

    def activations(rows: Matrix) -> Array:
        return map_rows(lambda z, _: activation(scaled, z), rows, scaling, dtype, width)

    return matrices.derive(activations, X, width, dtype)


def class_free_energies(models: Sequence[FittedRBM], X: Matrix) -> Array:
    """Each RBM's free energies, in float64 to keep their small differences."""
    energies = matrices.new_result((X.shape[0], len(models)), np.float64, X)
    for label, model in enumerate(models):
        energies[:, label] = free_energies(model, X, None, np.float64)
    return energies


def per_class_log_probabilities(
    models: Sequence[FittedRBM], softmax: Layer, X: Matrix
) -> Array:
    with matrices.quiet_overflow():
        logits = class_free_energies(models, X) @ softmax.weights + softmax.bias
        return matrices.finite_as(log_softmax(logits), output_dtype(X))
