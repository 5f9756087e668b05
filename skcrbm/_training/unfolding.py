"""Turning RBMs with labels into a feed-forward network."""

from collections.abc import Callable
from functools import reduce

import numpy as np
from scipy import linalg

from .._data.rows import Rows, ScaledRows
from .._devices import place, to_host, zeros
from .._kernels.elementary import log_softmax
from .._kernels.products import Inputs, back_project
from .._models.fitted import Committee
from .._models.network import activation, affine
from .._models.parameters import Layer
from .._models.rbm import RBM, posterior_logits
from .._models.scaling import RBMScaling
from .._typing import Array

# The ridge, relative to the hidden units' mean variance. Saturated units have none.
_RIDGE = 1e-4
_LEAST_VARIANCE = 1e-6


def hidden_layer(committee: Committee, rows: Rows, *, bias_compensation: bool) -> Layer:
    """All members' hidden units, in the user's units.

    A plain RBM has nothing to compensate, and a regression's label weights are centred.
    """
    members = [member.parameters for member in committee.members]
    bias = np.concatenate([parameters.hidden_bias for parameters in members])
    if bias_compensation and members[0].has_labels and committee.knots is None:
        totals = np.bincount(rows.labels, rows.weights, minlength=members[0].shape[2])
        bias += _label_weights(committee).T @ (totals / totals.sum())
    return Layer(np.hstack([parameters.weights for parameters in members]), bias)


def output_layer(
    committee: Committee, hidden: Layer, rows: Rows, scaling: RBMScaling, *, refit: bool
) -> Layer:
    """The layer that stands on ``hidden``, as the labels did on the hidden units."""
    members = [member.parameters for member in committee.members]
    if committee.knots is None:
        bias = np.mean([parameters.label_bias for parameters in members], axis=0)
        output = Layer(_label_weights(committee).T / len(members), bias)
    else:
        output = Layer(np.zeros((len(hidden.bias), 1)), np.zeros(1))
    if not refit:
        return output
    rbms = [
        RBM.from_unscaled(parameters, scaling, np.float64) for parameters in members
    ]
    rbms, knots, scaled, start = place(
        (rbms, committee.knots, scaling.scale_layer(hidden), output), rows.X
    )

    def error(inputs: Inputs, units: Array) -> Array:
        logits = reduce(np.add, (posterior_logits(rbm, inputs) for rbm in rbms)) / len(
            rbms
        )
        if knots is not None:
            return np.exp(log_softmax(logits)) @ knots[:, None]
        logits -= affine(start, units)
        return logits - logits.mean(axis=1, keepdims=True)

    correction = _ridge(
        error, scaled, len(output.bias), ScaledRows(rows, scaling, np.float64)
    )
    return Layer(output.weights + correction.weights, output.bias + correction.bias)


def _label_weights(committee: Committee) -> Array:
    return np.hstack([member.parameters.label_weights for member in committee.members])


def refit_bytes(n_hidden: int) -> int:
    """The products of all pairs of hidden units, and two copies on the way."""
    return 3 * 8 * n_hidden**2


def _ridge(
    error: Callable[[Inputs, Array], Array],
    hidden: Layer,
    n_outputs: int,
    rows: ScaledRows,
) -> Layer:
    """The regression of ``error(inputs, activations)`` on the activations."""
    n_hidden = len(hidden.bias)
    # Weighted means of h [h, error], and of [h, error].
    products = zeros((n_hidden, n_hidden + n_outputs), np.float64, hidden.bias)
    means = np.zeros_like(products[0])
    for chunk in rows.chunks(len(means)):
        units = activation(hidden, chunk.inputs)
        weighted = np.concatenate([units, error(chunk.inputs, units)], axis=1)
        weighted *= (chunk.weights / len(rows))[:, None]
        products += back_project(units, weighted, np.empty_like(products))
        means += weighted.sum(axis=0)
    products, means = (a.astype(np.float64) for a in to_host((products, means)))
    products -= np.outer(means[:n_hidden], means)
    covariance = products[:, :n_hidden]
    target = products[:, n_hidden:]
    ridge = _RIDGE * max(np.trace(covariance) / n_hidden, _LEAST_VARIANCE)
    weights = linalg.solve(
        covariance + ridge * np.eye(n_hidden), target, assume_a="pos"
    )
    return Layer(weights, means[n_hidden:] - means[:n_hidden] @ weights)
