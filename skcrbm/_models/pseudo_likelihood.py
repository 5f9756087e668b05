"""The pseudo-log-likelihood of a plain RBM.

Each unit contributes log p(z_i | the rest), for a Gaussian unit a density. A *grey*
value, a fraction t of the way from low to high, contributes t log p(high | the rest) +
(1 - t) log p(low | the rest). A missing value contributes nothing, and stands at its
inferred mean among the rest.
"""

import math

import numpy as np

from .. import _kernels as kernels
from .._devices import to_host
from .._kernels.arrays import direct_gains
from .._kernels.elementary import log_sum_exp, pick, slices
from .._kernels.products import Inputs, project, to_dense
from .._typing import Array
from .missing import fill, holes_in
from .rbm import RBM, hidden_drive, resting_field

# In standard deviations: the normal density is 1e-8 of its peak that far out.
_MARGIN = 6
_GRID_CHUNK = 256


def pseudo_log_likelihood(rbm: RBM, inputs: Inputs, log_scale: Array) -> Array:
    """The exact sum over all units for each row, with densities in the user's units."""
    holes, inputs = holes_in(rbm, inputs), fill(rbm, inputs)
    visible, drive = to_dense(inputs), hidden_drive(rbm, inputs)
    field, gaussian = resting_field(rbm), rbm.units.gaussian
    if not gaussian.any():
        terms = _bernoulli_terms(rbm, visible, drive, field)
    else:
        terms = np.empty_like(visible)
        if not gaussian.all():
            terms[:, ~gaussian] = _bernoulli_terms(rbm, visible, drive, field)
    for column in to_host(np.flatnonzero(gaussian)):
        terms[:, column] = -log_scale[column] + _gaussian_term(
            visible[:, column],
            drive,
            rbm.parameters.weights[column],
            field[column],
            math.sqrt(rbm.parameters.variance[column]),
        )
    return (terms if holes is None else terms * ~holes).sum(axis=1)


def _bernoulli_terms(rbm: RBM, visible: Array, drive: Array, field: Array) -> Array:
    columns = np.flatnonzero(~rbm.units.gaussian)
    gap = rbm.units.gap[columns]
    state = _state(visible.take(columns, axis=1), rbm.units.low[columns], gap)
    shifts = rbm.parameters.weights[columns] * gap[:, None]
    if rbm.gaussian_hidden:
        logits = project(drive, shifts.T)
        logits += (0.5 - state) * np.square(shifts).sum(axis=1)
    else:
        logits = kernels.flip_gains(drive, shifts, 1 - state)
        logits -= kernels.flip_gains(drive, -shifts, state)
    logits += field[columns] * gap
    return _log_probability(state, logits)


def _gaussian_term(
    values: Array, drive: Array, weights: Array, field: float, deviation: float
) -> Array:
    """The log density of one column, normalised by a sum over a grid.

    Given the rest, the unit is a mixture of normals that share one deviation. On such
    a curve, the trapezoid rule with that deviation as its step is exact to 1e-8.
    """
    values, weights = values / deviation, weights * deviation
    mean = float(field) * deviation
    lowest = mean + np.minimum(weights, 0).sum() - _MARGIN
    highest = mean + np.maximum(weights, 0).sum() + _MARGIN
    grid = np.arange(float(lowest), float(highest) + 1).astype(drive.dtype)
    drive = drive - values[:, None] * weights
    log_sums = [
        log_sum_exp(
            kernels.softplus_gains(drive, grid[part, None] * weights)
            - np.square(grid[part] - mean) / 2
        )
        for part in slices(len(grid), _GRID_CHUNK)
    ]
    gains = direct_gains(drive, values[:, None] * weights).sum(axis=1)
    unnormalised = gains - np.square(values - mean) / 2
    return unnormalised - log_sum_exp(np.stack(log_sums, axis=1)) - math.log(deviation)


def pseudo_log_likelihood_term(rbm: RBM, inputs: Inputs, columns: Array) -> Array:
    """For each row i, only the term of unit ``columns[i]``. All units are Bernoulli."""
    gap = rbm.units.gap[columns]
    values = pick(to_dense(inputs), columns)
    state = _state(values, rbm.units.low[columns], gap)
    shifts = rbm.parameters.weights[columns] * gap[:, None]
    drive_if_low = hidden_drive(rbm, inputs) - state[:, None] * shifts
    logits = direct_gains(drive_if_low, shifts).sum(axis=1)
    return _log_probability(state, logits + resting_field(rbm)[columns] * gap)


def _state(values: Array, low: Array, gap: Array) -> Array:
    """Values from 0 for low to 1 for high, less the rounding that coding left."""
    state = (values - low) / gap
    nearest = (state > 0.5).astype(state.dtype)
    rounding = 4 * np.finfo(state.dtype).eps
    return np.where(np.abs(state - nearest) <= rounding, nearest, state)


def _log_probability(state: Array, logits: Array) -> Array:
    # Beyond the two values the weights would turn negative, and the result positive.
    high = np.clip(state, 0, 1)
    wrong_side = np.where(logits > 0, 1 - high, high)
    size = np.abs(logits)
    return -(wrong_side * size + np.log1p(np.exp(-size)))
