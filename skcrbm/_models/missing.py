"""Rows with *holes*: missing values, marked by NaN.

Mean field fits independent distributions to the holes, and a joint one to the hidden
units and the label. Updating the two sides in turn can only improve the fit.
"""

import math

import numpy as np

from .._devices import on_device
from .._kernels.noise import Noise
from .._kernels.products import Inputs, SparseRows, to_dense
from .._typing import Array
from .rbm import (
    RBM,
    complete_labels,
    expected_hidden,
    free_energy,
    hidden_drive,
    hidden_state,
)
from .sampling import chain_visible, reconstruction, visible_state


def holes_in(rbm: RBM, inputs: Inputs) -> Array | None:
    """Where the holes are; None if there are none, or if the RBM expects none.

    A device is not asked whether there are any, since the answer would be waited for.
    """
    if rbm.mean_field is None:
        return None
    if on_device(inputs):
        return np.isnan(to_dense(inputs))
    values = inputs.csr[0] if isinstance(inputs, SparseRows) else inputs
    return np.isnan(to_dense(inputs)) if math.isnan(values.min(initial=0)) else None


def fill(rbm: RBM, inputs: Inputs, labels: Array | None = None) -> Inputs:
    """A dense copy with each hole at its inferred mean, or else ``inputs`` itself."""
    holes = holes_in(rbm, inputs)
    if holes is None or rbm.mean_field is None:
        return inputs
    filled = np.where(holes, rbm.mean_field.start, to_dense(inputs))
    rows = slice(None) if on_device(holes) else np.flatnonzero(holes.any(axis=1))
    visible, holes = filled[rows], holes[rows]
    labels = None if labels is None else labels[rows]
    # Blending is several times as fast as a copy under a mask.
    free, fixed = holes.astype(visible.dtype), np.where(holes, 0, visible)
    for _ in range(rbm.mean_field.n_steps):
        hidden = expected_hidden(rbm, hidden_drive(rbm, visible), labels)
        visible_state(rbm, hidden, None, visible)
        visible *= free
        visible += fixed
    filled[rows] = visible
    return filled


def draw_holes(
    rbm: RBM,
    filled: Array,
    holes: Array,
    labels: Array | None,
    n_steps: int,
    noise: Noise,
    *,
    draw_visible: bool,
) -> Array:
    """Gibbs steps on the holes alone, which draw what the model's chains draw.

    Either every row has a label, or ``labels`` is None.
    """
    for _ in range(n_steps):
        drive = hidden_drive(rbm, filled)
        known = complete_labels(rbm, drive, None, noise) if labels is None else labels
        hidden = hidden_state(rbm, drive, known, noise, drive)
        drawn = chain_visible(rbm, hidden, noise, draw=draw_visible)
        filled = np.where(holes, drawn, filled)
    return filled


def observed_free_energy(
    rbm: RBM, inputs: Inputs, labels: Array | None, log_scale: Array
) -> Array:
    """With any holes summed out too, as an upper bound.

    Gaussian ones are integrated in the user's units, which ``log_scale`` gives.
    """
    holes, filled = holes_in(rbm, inputs), fill(rbm, inputs, labels)
    energy = free_energy(rbm, filled, labels)
    if holes is None:
        return energy
    units = rbm.units
    high = np.clip((to_dense(filled) - units.low) / units.gap, 0, 1)
    # A Gaussian hole's entropy, less what its spread adds to the energy.
    gaussian = np.log(2 * math.pi * rbm.parameters.variance) / 2 + log_scale
    by_unit = np.where(units.gaussian, gaussian, _entropy(high) + _entropy(1 - high))
    return energy - (by_unit * holes).sum(axis=1).astype(energy.dtype)


def _entropy(chance: Array) -> Array:
    return -chance * np.log(np.where(chance > 0, chance, 1))


def reconstruction_error(rbm: RBM, inputs: Inputs, scale: Array | float = 1.0) -> Array:
    """Each row's mean squared error over its observed values, each times ``scale``."""
    errors = (reconstruction(rbm, fill(rbm, inputs)) - to_dense(inputs)) * scale
    observed = ~np.isnan(errors)
    squares = np.square(np.where(observed, errors, 0)).sum(axis=1)
    return squares / np.maximum(observed.sum(axis=1), 1)
