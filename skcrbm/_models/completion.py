"""Mean field in a plain RBM, unfolded into a network that completes rows."""

import numpy as np

from .._devices import scalar
from .._kernels.products import back_project, project
from .._typing import Array
from .parameters import RBMParameters
from .rbm import RBM, hidden_activation
from .sampling import visible_state

_LEAST_PROBABILITY = 1e-7


def loss_gradient(
    rbm: RBM, rows: Array, hidden_cells: Array, weights: Array, gradient: RBMParameters
) -> float:
    """The weighted loss of inferring the observed ``hidden_cells`` from the others.

    It is half the squared error for a Gaussian unit, and the log loss for a Bernoulli
    one. Its gradient, through all steps of mean field, is written to ``gradient``.
    """
    assert rbm.mean_field is not None
    parameters, units = rbm.parameters, rbm.units
    holes = np.isnan(rows)
    free = (holes | hidden_cells).astype(rows.dtype)
    rows = np.where(holes, 0, rows)
    fixed, steps = rows * (1 - free), []
    means = rbm.mean_field.start
    for _ in range(rbm.mean_field.n_steps):
        visible = fixed + free * means
        hidden = hidden_activation(rbm, visible)
        means = visible_state(rbm, hidden)
        steps.append((visible, hidden, means))

    counts = (hidden_cells & ~holes) * weights[:, None]
    loss = scalar((counts * _losses(rbm, means, rows)).sum())
    gradient.vector[:] = 0
    product, variance = np.empty_like(gradient.weights), parameters.variance
    # The gradient for a Gaussian unit's mean, and for a Bernoulli unit's field.
    signal = counts * (means - rows)
    for step, (visible, hidden, means) in enumerate(reversed(steps)):
        if step:
            slope = (means - units.low) * (units.low + units.gap - means)
            signal *= free * np.where(units.gaussian, 1, slope)
        gradient.visible_bias += signal.sum(axis=0)
        if gradient.has_variances:
            from_hidden = means - parameters.visible_bias
            gradient.log_variance += units.gaussian * (signal * from_hidden).sum(axis=0)
        signal *= variance
        gradient.weights += back_project(signal, hidden - rbm.hidden_centre, product)
        signal = project(signal, parameters.weights)
        if not rbm.gaussian_hidden:
            signal *= hidden * (1 - hidden)
        gradient.hidden_bias += signal.sum(axis=0)
        gradient.weights += back_project(visible, signal, product)
        signal = project(signal, parameters.weights.T)
    return loss


def _losses(rbm: RBM, means: Array, rows: Array) -> Array:
    units = rbm.units
    high, truth = ((values - units.low) / units.gap for values in (means, rows))
    log_high, log_low = (
        np.log(np.maximum(chance, _LEAST_PROBABILITY)) for chance in (high, 1 - high)
    )
    bernoulli = -truth * log_high - (1 - truth) * log_low
    return np.where(units.gaussian, np.square(means - rows) / 2, bernoulli)
