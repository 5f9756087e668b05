"""Layers that start from random weights."""

import math

import numpy as np

from .._kernels.random import Generator
from .._rbm.basis import Basis
from .._rbm.parameters import Layer
from .._rows.rows import Rows
from .._rows.unit_choice import total_variance
from .._training.bases import input_basis
from .._training.starts import RESTING_BIAS, UNIFORM_LIMIT, start_deviations, unvaried
from .._tuning.auto import CLASSIFIER


def random_layer(n_inputs: int, n_outputs: int, init: str, rng: Generator) -> Layer:
    """A network's layer, with Glorot's variance or in the thesis's uniform range."""
    weights = np.zeros((n_inputs, n_outputs))
    bias = np.zeros(n_outputs)
    if init == "uniform":
        return Layer(*(UNIFORM_LIMIT * rng.uniform(a) for a in (weights, bias)))
    return Layer(math.sqrt(2 / (n_inputs + n_outputs)) * rng.normal(weights), bias)


def random_hidden_layer(rows: Rows, n_units: int, init: str, rng: Generator) -> Layer:
    """A random layer. With "normal" it starts as a discriminative RBM does."""
    statistics = rows.statistics
    shape = rows.X.shape[1], n_units
    if init == "normal":
        deviation, _ = start_deviations(
            CLASSIFIER.first_deviation, total_variance(statistics), 1
        )
        layer = Layer(
            deviation * rng.normal(np.empty(shape)), np.full(n_units, RESTING_BIAS)
        )
    else:
        layer = random_layer(*shape, init, rng)
    layer.weights[unvaried(statistics)] = 0
    if by_row := input_basis(rows, statistics.mean, float):
        layer.weights = (
            Basis([(by_row, 0, n_units)]).expand(layer.weights.ravel()).reshape(shape)
        )
    return layer
