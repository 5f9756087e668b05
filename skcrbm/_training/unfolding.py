"""Turning a classification RBM into a feed-forward network."""

import numpy as np
from scipy import linalg

from .._data.rows import Rows, ScaledRows
from .._devices import place, to_host, zeros
from .._kernels.products import back_project
from .._models.network import activation, affine
from .._models.parameters import Layer, RBMParameters
from .._models.rbm import RBM, class_logits, hidden_drive
from .._models.scaling import RBMScaling

# The ridge, relative to the hidden units' mean variance. Saturated units have none.
_RIDGE = 1e-4
_LEAST_VARIANCE = 1e-6


def hidden_layer(
    unscaled: RBMParameters, rows: Rows, *, bias_compensation: bool
) -> Layer:
    """In the user's units. A plain RBM has nothing to compensate."""
    if not (bias_compensation and unscaled.has_labels):
        return Layer(unscaled.weights, unscaled.hidden_bias)
    totals = np.bincount(rows.labels, rows.weights, minlength=len(unscaled.label_bias))
    from_labels = unscaled.label_weights.T @ (totals / totals.sum())
    return Layer(unscaled.weights, unscaled.hidden_bias + from_labels)


def output_layer(
    unscaled: RBMParameters,
    hidden: Layer,
    rows: Rows,
    scaling: RBMScaling,
    *,
    refit: bool,
) -> Layer:
    """The layer that stands on ``hidden``, as the labels did on the hidden units."""
    output = Layer(unscaled.label_weights.T, unscaled.label_bias)
    if not refit:
        return output
    rbm = RBM.from_unscaled(unscaled, scaling, np.float64)
    scaled = scaling.scale_layer(hidden)
    correction = _output_correction(
        *place((rbm, scaled, output), rows.X), ScaledRows(rows, scaling, np.float64)
    )
    return Layer(output.weights + correction.weights, output.bias + correction.bias)


def refit_bytes(n_hidden: int) -> int:
    """The products of all pairs of hidden units, and two copies on the way."""
    return 3 * 8 * n_hidden**2


def _output_correction(
    rbm: RBM, hidden: Layer, output: Layer, rows: ScaledRows
) -> Layer:
    """Ridge regression of the network's error in centred logits on its activations."""
    n_hidden, n_classes = output.weights.shape
    # Weighted means of h [h, error], and of [h, error].
    products = zeros((n_hidden, n_hidden + n_classes), np.float64, output.bias)
    means = np.zeros_like(products[0])
    for chunk in rows.chunks(len(means)):
        units = activation(hidden, chunk.inputs)
        logits = affine(output, units)
        error = class_logits(rbm, hidden_drive(rbm, chunk.inputs)) - logits
        error -= error.mean(axis=1, keepdims=True)
        weighted = np.concatenate([units, error], axis=1)
        weighted *= (chunk.weights / len(rows))[:, None]
        products += back_project(units, weighted, np.empty_like(products))
        means += weighted.sum(axis=0)
    products, means = (a.astype(np.float64) for a in to_host((products, means)))
    products -= np.outer(means[:n_hidden], means)
    covariance, target = products[:, :n_hidden], products[:, n_hidden:]
    ridge = _RIDGE * max(np.trace(covariance) / n_hidden, _LEAST_VARIANCE)
    weights = linalg.solve(
        covariance + ridge * np.eye(n_hidden), target, assume_a="pos"
    )
    return Layer(weights, means[n_hidden:] - means[:n_hidden] @ weights)
