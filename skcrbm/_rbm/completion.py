"""Mean-field inference in a plain RBM, unrolled into a network that imputes values."""

import numpy as np

from .._devices import scalar
from .._kernels.products import back_project, project
from .._typing import Array
from .energy import RBM, hidden_activation
from .parameters import RBMParameters
from .sampling import visible_state


def loss_gradient(
    rbm: RBM, rows: Array, masked: Array, weights: Array, gradient: RBMParameters
) -> float:
    """Return the weighted loss of inferring the ``masked`` values from the others.

    Values that are missing in ``rows`` add no loss. The gradient, back-propagated
    through all mean-field steps, is written to ``gradient``.
    """
    assert rbm.mean_field is not None
    parameters = rbm.parameters
    units = rbm.visible
    missing = np.isnan(rows)
    free = (missing | masked).astype(rows.dtype)
    rows = np.where(missing, 0, rows)
    fixed = rows * (1 - free)
    steps = []
    means = rbm.mean_field.start
    for _ in range(rbm.mean_field.n_steps):
        visible = fixed + free * means
        hidden = hidden_activation(rbm, visible)
        means = visible_state(rbm, hidden)
        steps.append((visible, hidden, means))

    counts = (masked & ~missing) * weights[:, None]
    loss = scalar((counts * units.loss(means, rows)).sum())
    gradient.vector[:] = 0
    product = np.empty_like(gradient.weights)
    variance = parameters.variance
    delta = counts * (means - rows)
    for step, (visible, hidden, means) in enumerate(reversed(steps)):
        if step:
            delta = units.back_propagate(delta * free, means)
        gradient.visible_bias += delta.sum(axis=0)
        if gradient.has_variances:
            from_hidden = means - parameters.visible_bias
            gradient.log_variance += units.continuous * (delta * from_hidden).sum(
                axis=0
            )
        delta *= variance
        gradient.weights += back_project(delta, hidden - rbm.hidden_centre, product)
        delta = rbm.hidden.back_propagate(project(delta, parameters.weights), hidden)
        gradient.hidden_bias += delta.sum(axis=0)
        gradient.weights += back_project(visible, delta, product)
        delta = project(delta, parameters.weights.T)
    return loss
