"""Rows with missing values, which are marked by NaN.

Mean-field inference fits an independent distribution to each missing value, and a joint
one to the hidden units and the label. It updates the two sides in turn, and each update
can only improve the fit.
"""

import math

import numpy as np

from .._devices import on_device
from .._kernels.products import Inputs, SparseRows, to_dense
from .._kernels.random import Generator
from .._typing import Array
from .energy import (
    RBM,
    complete_labels,
    expected_hidden,
    free_energy,
    hidden_pre_activation,
    hidden_state,
)
from .sampling import chain_visible, reconstruction, visible_state


def missing_mask(rbm: RBM, inputs: Inputs) -> Array | None:
    """Where values are missing; None if none is, or if the RBM expects none.

    On a device it is always a mask, since checking for NaN would wait for the device.
    """
    if rbm.mean_field is None:
        return None
    if on_device(inputs):
        return np.isnan(to_dense(inputs))
    values = inputs.csr[0] if isinstance(inputs, SparseRows) else inputs
    return np.isnan(to_dense(inputs)) if math.isnan(values.min(initial=0)) else None


def fill(rbm: RBM, inputs: Inputs, labels: Array | None = None) -> Inputs:
    """Return a dense copy with missing values at their inferred means.

    If nothing is missing, return ``inputs`` itself.
    """
    missing = missing_mask(rbm, inputs)
    if missing is None or rbm.mean_field is None:
        return inputs
    filled = np.where(missing, rbm.mean_field.start, to_dense(inputs))
    rows = slice(None) if on_device(missing) else np.flatnonzero(missing.any(axis=1))
    visible = filled[rows]
    missing = missing[rows]
    labels = None if labels is None else labels[rows]
    # Blending is several times as fast as a copy under a mask.
    free = missing.astype(visible.dtype)
    fixed = np.where(missing, 0, visible)
    for _ in range(rbm.mean_field.n_steps):
        hidden = expected_hidden(rbm, hidden_pre_activation(rbm, visible), labels)
        visible_state(rbm, hidden, None, visible)
        visible *= free
        visible += fixed
    if rbm.mean_field.reliability is not None:
        doubt = free * (1 - rbm.mean_field.reliability)
        visible -= doubt * (visible - rbm.mean_field.start)
    filled[rows] = visible
    return filled


def draw_missing(
    rbm: RBM,
    filled: Array,
    missing: Array,
    labels: Array | None,
    n_steps: int,
    rng: Generator,
    draw_visible: bool,
) -> Array:
    """Take Gibbs steps on the missing values, with the observed ones clamped.

    As in the training chains, visible units stay at their means unless
    ``draw_visible``. Either every row has a label, or ``labels`` is None.
    """
    free = missing.astype(filled.dtype)
    fixed = filled * (1 - free)
    for _ in range(n_steps):
        pre_activation = hidden_pre_activation(rbm, filled)
        known = (
            complete_labels(rbm, pre_activation, None, rng)
            if labels is None
            else labels
        )
        hidden = hidden_state(rbm, pre_activation, known, rng, pre_activation)
        filled = chain_visible(rbm, hidden, rng, draw=draw_visible)
        filled *= free
        filled += fixed
    return filled


def observed_free_energy(
    rbm: RBM, inputs: Inputs, labels: Array | None, log_scale: Array
) -> Array:
    """An upper bound on the free energy with missing values summed out.

    Continuous values are integrated in the user's units, which ``log_scale`` gives.
    """
    missing = missing_mask(rbm, inputs)
    filled = fill(rbm, inputs, labels)
    energy = free_energy(rbm, filled, labels)
    if missing is None:
        return energy
    by_unit = rbm.visible.entropy(to_dense(filled), rbm.parameters.variance, log_scale)
    return energy - (by_unit * missing).sum(axis=1).astype(energy.dtype)


def reconstruction_error(rbm: RBM, inputs: Inputs, scale: Array | float = 1.0) -> Array:
    """Each row's mean squared error over its observed values, each times ``scale``."""
    errors = (reconstruction(rbm, fill(rbm, inputs)) - to_dense(inputs)) * scale
    observed = ~np.isnan(errors)
    squares = np.square(np.where(observed, errors, 0)).sum(axis=1)
    return squares / np.maximum(observed.sum(axis=1), 1)
