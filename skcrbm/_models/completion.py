"""Mean field in a plain RBM, unfolded into a network that completes rows."""

import numpy as np

from .._devices import scalar
from .._kernels.products import back_project, project
from .._typing import Array
from .parameters import RBMParameters
from .rbm import RBM, hidden_activation
from .sampling import visible_state


def loss_gradient(
    rbm: RBM, rows: Array, hidden_cells: Array, weights: Array, gradient: RBMParameters
) -> float:
    """The weighted loss of inferring the observed ``hidden_cells`` from the others.

    Its gradient, through all steps of mean field, is written to ``gradient``.
    """
    assert rbm.mean_field is not None
    parameters, units = rbm.parameters, rbm.visible
    missing = np.isnan(rows)
    free = (missing | hidden_cells).astype(rows.dtype)
    rows = np.where(missing, 0, rows)
    fixed, steps = rows * (1 - free), []
    means = rbm.mean_field.start
    for _ in range(rbm.mean_field.n_steps):
        visible = fixed + free * means
        hidden = hidden_activation(rbm, visible)
        means = visible_state(rbm, hidden)
        steps.append((visible, hidden, means))

    counts = (hidden_cells & ~missing) * weights[:, None]
    loss = scalar((counts * units.loss(means, rows)).sum())
    gradient.vector[:] = 0
    product, variance = np.empty_like(gradient.weights), parameters.variance
    signal = counts * (means - rows)
    for step, (visible, hidden, means) in enumerate(reversed(steps)):
        if step:
            signal = units.back_propagate(signal * free, means)
        gradient.visible_bias += signal.sum(axis=0)
        if gradient.has_variances:
            from_hidden = means - parameters.visible_bias
            gradient.log_variance += units.continuous * (signal * from_hidden).sum(
                axis=0
            )
        signal *= variance
        gradient.weights += back_project(signal, hidden - rbm.hidden_centre, product)
        signal = rbm.hidden.back_propagate(project(signal, parameters.weights), hidden)
        gradient.hidden_bias += signal.sum(axis=0)
        gradient.weights += back_project(visible, signal, product)
        signal = project(signal, parameters.weights.T)
    return loss
