"""A softmax layer on the free energies of one RBM for each class."""

import numpy as np

from .._kernels.noise import Noise
from .._models.coding import Scaling
from .._models.parameters import Layer
from .columns import column_statistics
from .fine_tuning import FineTuningSettings, fine_tune
from .monitor import Monitor
from .rows import Rows

_MAX_ITER = 500


def train_softmax(energies: Rows, weight_decay: float) -> Layer:
    """The layer of least penalised log loss, for the energies as they are given.

    It sees only their differences within a row. What they share says how odd the row
    is, not whose it is, and would swamp the rest.
    """
    n_classes = energies.X.shape[1]
    centring = np.eye(n_classes) - 1 / n_classes
    rows = energies.with_inputs(energies.X @ centring)
    statistics = column_statistics(rows)
    spread = np.sqrt(statistics.variance.mean()) or 1.0
    (layer,) = fine_tune(
        FineTuningSettings("lbfgs", _MAX_ITER, weight_decay, np.dtype(np.float64)),
        [Layer(np.zeros((n_classes, n_classes)), np.zeros(n_classes))],
        [Scaling(statistics.mean, np.full(n_classes, spread))],
        rows,
        None,
        Monitor(interruption=None),
        Noise(0),
    )
    return Layer(centring @ layer.weights, layer.bias)
