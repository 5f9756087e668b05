"""A softmax layer on the free energies of one RBM for each class."""

import numpy as np

from .._data.rows import Rows
from .._kernels.random import Generator
from .._models.fitted import FittedNetwork
from .._models.parameters import Layer
from .._models.scaling import Scaling
from .fine_tuning import FineTuningSettings, fine_tune
from .monitor import Monitor

_MAX_ITER = 500


def train_softmax(energies: Rows, weight_decay: float) -> Layer:
    """The layer of least penalised log loss, for the energies as they are given.

    It sees only their differences within a row. What they share says how odd the row
    is, not whose it is, and would swamp the rest.
    """
    n_classes = energies.X.shape[1]
    centring = np.eye(n_classes) - 1 / n_classes
    rows = energies.with_features(energies.X @ centring)
    statistics = rows.statistics
    spread = np.sqrt(statistics.variance.mean()) or 1.0
    layers = [Layer(np.zeros((n_classes, n_classes)), np.zeros(n_classes))]
    scalings = [Scaling(statistics.mean, np.full(n_classes, spread))]
    start = FittedNetwork(layers, scalings, False, None, statistics.mean)
    settings = FineTuningSettings("lbfgs", _MAX_ITER, weight_decay, np.dtype(float))
    (layer,) = fine_tune(settings, start, rows, None, Monitor(), Generator(0))
    return Layer(centring @ layer.weights, layer.bias)
