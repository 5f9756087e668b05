"""Block Gibbs sampling."""

import numpy as np

from .._devices import empty
from .._kernels.products import Inputs, matmul, stored_like
from .._kernels.random import Generator
from .._typing import Array
from .energy import (
    NO_LABELS,
    RBM,
    draw_hidden,
    hidden_activation,
    hidden_pre_activation,
    hidden_state,
)
from .units.one_of_k import draw_state


def visible_state(
    rbm: RBM,
    hidden: Array,
    rng: Generator | None = None,
    out: Array | None = None,
    *,
    discrete_means: bool = False,
) -> Array:
    """A draw from p(z | h), or without ``rng`` its mean."""
    parameters = rbm.parameters
    if out is None:
        out = empty((len(hidden), len(parameters.weights)), hidden.dtype, hidden)
    centred = hidden - rbm.hidden_centre if rbm.hidden_centre else hidden
    state = rbm.visible.state(
        matmul(centred, parameters.weights.T, out),
        parameters.visible_bias,
        parameters.variance if parameters.has_variances else None,
        rng=rng,
        discrete_means=discrete_means,
    )
    if state is not out:
        out[:] = state
    return out


def reconstruction(rbm: RBM, inputs: Inputs) -> Array:
    """The mean of the visible units, given the mean of the hidden ones."""
    return visible_state(rbm, hidden_activation(rbm, inputs))


def chain_visible(
    rbm: RBM, hidden: Array, rng: Generator, out: Array | None = None, *, draw: bool
) -> Array:
    """Return a training chain's visible units: a draw if ``draw``, else the means.

    Units whose variance is learned are always drawn, since means carry no variance.
    """
    drawing = rng if draw or rbm.parameters.has_variances else None
    return visible_state(rbm, hidden, drawing, out, discrete_means=not draw)


def run_chains(
    rbm: RBM,
    hidden: Array,
    n_steps: int,
    rng: Generator,
    visible: Array,
    *,
    drawn_like: Inputs | None,
) -> tuple[Inputs, Array]:
    """Take ``n_steps`` Gibbs steps that start at ``hidden`` and end at ``visible``.

    Both arrays are overwritten. Return the visible rows and their labels. The rows are
    means if ``drawn_like`` is None. Otherwise they are draws, which may be sparse if
    ``drawn_like`` is.
    """
    parameters = rbm.parameters
    labels = NO_LABELS
    rows: Inputs = visible
    for step in range(n_steps):
        if step:
            hidden_state(rbm, hidden_pre_activation(rbm, rows), labels, rng, hidden)
        chain_visible(rbm, hidden, rng, visible, draw=drawn_like is not None)
        if drawn_like is not None:
            rows = stored_like(visible, drawn_like)
        if parameters.has_labels:
            logits = np.dot(hidden, parameters.label_weights.T)
            labels = draw_state(logits + parameters.label_bias, rng)
    return rows, labels


def gibbs_step(rbm: RBM, inputs: Inputs, labels: Array | None, rng: Generator) -> Array:
    """Draw h given z and any labels, then z given h."""
    hidden = draw_hidden(rbm, hidden_pre_activation(rbm, inputs), labels, rng)
    return visible_state(rbm, hidden, rng)
