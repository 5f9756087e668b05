"""The posterior of an estimator that is one RBM with labels, or several."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from ..._inference.network import are_few, direct_outputs
from ..._inference.rbm import log_probabilities
from ..._kernels.elementary import log_softmax
from ..._models.parameters import Layer
from ..._typing import Array, Matrix
from .attributes import read_model


def log_posterior(rbm: Any, X: Matrix) -> Array:
    if not (are_few(X) and type(rbm.components_) is np.ndarray):
        return log_probabilities(read_model(rbm), X)
    layers = [
        Layer(rbm.components_.T, rbm.intercept_hidden_),
        Layer(rbm.label_components_, rbm.intercept_label_),
    ]
    sharpness = getattr(rbm, "sharpness_", 1.0)
    return direct_outputs(
        layers, True, X, lambda logits: log_softmax(sharpness * logits)
    )


def joint_log_posterior(rbms: Sequence[Any], X: Matrix) -> Array:
    """From the mean of their logits."""
    total = reduce(np.add, (log_posterior(rbm, X) for rbm in rbms))
    return log_softmax(total / len(rbms))
