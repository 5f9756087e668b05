"""Block Gibbs sampling."""

import numpy as np

from .. import _kernels as kernels
from .._devices import empty
from .._kernels.noise import Noise
from .._kernels.products import Inputs, matmul
from .._typing import Array
from .rbm import (
    NO_LABELS,
    RBM,
    draw_hidden,
    draw_labels,
    hidden_activation,
    hidden_drive,
    hidden_state,
)


def visible_state(
    rbm: RBM,
    hidden: Array,
    noise: Noise | None = None,
    out: Array | None = None,
    *,
    draw_bernoulli: bool = True,
) -> Array:
    """A draw from p(z | h), or without ``noise`` its mean."""
    parameters, units = rbm.parameters, rbm.units
    if out is None:
        out = empty((len(hidden), len(parameters.weights)), hidden.dtype, hidden)
    centred = hidden - rbm.hidden_centre if rbm.hidden_centre else hidden
    field = matmul(centred, parameters.weights.T, out)
    columns = units.gaussian_columns
    if len(columns) == len(units.gaussian):
        return _gaussian_state(rbm, field, slice(None), noise)
    if len(columns):
        gaussian = _gaussian_state(rbm, field[:, columns], columns, noise)
    uniform = noise.uniform(field) if noise and draw_bernoulli else None
    kernels.bernoulli_units(
        field, parameters.visible_bias, units.low, units.gap, uniform
    )
    if len(columns):
        out[:, columns] = gaussian
    return out


def _gaussian_state(
    rbm: RBM, field: Array, columns: slice | Array, noise: Noise | None
) -> Array:
    """Replace the field on these columns by their state."""
    parameters = rbm.parameters
    variance = parameters.variance[columns] if parameters.has_variances else None
    if variance is not None:
        field *= variance
    field += parameters.visible_bias[columns]
    if noise is not None:
        draws = noise.normal(field)
        field += draws if variance is None else draws * np.sqrt(variance)
    return field


def reconstruction(rbm: RBM, inputs: Inputs) -> Array:
    """The mean of the visible units, given the mean of the hidden ones."""
    return visible_state(rbm, hidden_activation(rbm, inputs))


def chain_visible(
    rbm: RBM, hidden: Array, noise: Noise, out: Array | None = None, *, draw: bool
) -> Array:
    """A training chain's visible units: drawn if ``draw`` says so, or else their means.

    Units whose variance is learned are always drawn: their means say nothing of it.
    """
    drawing = noise if draw or rbm.parameters.has_variances else None
    return visible_state(rbm, hidden, drawing, out, draw_bernoulli=draw)


def run_chains(
    rbm: RBM,
    hidden: Array,
    n_steps: int,
    noise: Noise,
    visible: Array,
    *,
    draw_visible: bool,
) -> Array:
    """Go from ``hidden`` down to the visible layer ``n_steps`` times.

    Both arrays are overwritten, and the labels that go with ``visible`` are returned.
    """
    parameters, labels = rbm.parameters, NO_LABELS
    for step in range(n_steps):
        if step:
            hidden_state(rbm, hidden_drive(rbm, visible), labels, noise, hidden)
        chain_visible(rbm, hidden, noise, visible, draw=draw_visible)
        if parameters.has_labels:
            logits = np.dot(hidden, parameters.label_weights.T)
            kernels.add_bias(logits, parameters.label_bias)
            labels = draw_labels(logits, noise)
    return labels


def gibbs_step(rbm: RBM, inputs: Inputs, labels: Array | None, noise: Noise) -> Array:
    """Draw h given z and any labels, then z given h."""
    hidden = draw_hidden(rbm, hidden_drive(rbm, inputs), labels, noise)
    return visible_state(rbm, hidden, noise)
