"""What a fitted network, or one RBM for each class, makes of the user's rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._data import matrices
from .._data.matrices import map_rows, output_dtype
from .._data.missing import fill_missing, has_missing
from .._devices import place
from .._kernels.elementary import log_softmax
from .._models.fitted import FittedNetwork, FittedRBM
from .._models.network import Network, activation, outputs
from .._models.parameters import Layer, NetworkParameters
from .._models.scaling import Scaling
from .._typing import Array, Matrix
from .rbm import free_energies, imputed

_FEW_ROWS = 4


def network_outputs(
    model: FittedNetwork, X: Matrix, finish: Callable[[Array], Array]
) -> Array:
    """What ``finish`` makes of the output layer."""
    if are_few(X):
        return direct_outputs(model.layers, model.associative, X, finish)
    X = completed(X, model.first_rbm, model.mean)
    dtype = output_dtype(X)
    network = Network.from_unscaled(model.layers, model.scalings, model.associative)
    layers = NetworkParameters(network.layers, dtype).layers
    network = place(replace(network, layers=layers), X)
    scaling, width = model.scalings[0], network.width
    return map_rows(lambda z, _: finish(outputs(network, z)), X, scaling, dtype, width)


def are_few(X: Matrix) -> bool:
    """Whether they are complete, and would take less time than scaling the model."""
    on_host = type(X) is np.ndarray or sparse.issparse(X)
    return on_host and X.shape[0] <= _FEW_ROWS and not has_missing(X)


def direct_outputs(
    layers: Sequence[Layer],
    associative: bool,
    X: Matrix,
    finish: Callable[[Array], Array],
) -> Array:
    """As ``network_outputs``, for rows that ``are_few``: unscaled, and in float64."""
    with matrices.quiet_overflow():
        rows = np.asarray(X.toarray() if sparse.issparse(X) else X, np.float64)
        result = finish(outputs(Network(layers, [], associative), rows))
    return matrices.finite_as(result, output_dtype(X))


def completed(X: Matrix, model: FittedRBM | None, mean: Array) -> Matrix:
    """A network's first RBM infers what is missing; a random start knows only means."""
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
    """In float64: float32 would lose the small differences between large ones."""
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
