"""Exponential tilts, which give a whole table's numbers their slopes in full.

Binary hidden units pass a linear relation on a little too weakly. So the distribution
of each number z, given the rest v of its row, is multiplied by
exp(z * (slopes . v) + curvature * z^2). Where the training rows are likeliest, the
number has their covariance with every other column. Draws end with Gibbs sweeps through
these distributions.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import minimize

from .._kernels.elementary import log_softmax, pick
from .._kernels.random import Generator
from .._rbm.energy import RBM, hidden_pre_activation, resting_field
from .._rbm.groups import groups_of, log_conditionals
from .._rbm.layout import Layout
from .._rbm.units.one_of_k import draw_state, log_posterior_of
from .._typing import Array

# The least share of the rows for a level to get a slope of its own. A rarer one's slope
# would be mostly noise.
_COMMON_SHARE = 0.05
# The time to fit grows with the cube of the inputs, so a wider table gets no tilts.
_MOST_INPUTS = 128
# The precision of a prior under which a tilt is about a third. Each input adds 1.
_PRIOR = 10
# The steps of Newton's method. Few are needed, since the model is nearly right.
_N_STEPS = 4
# The second sweep lets each column see what the first made of the later ones.
_N_SWEEPS = 2


@dataclass(frozen=True)
class Tilts:
    """Those of some ``columns``. ``values`` has z for each unit."""

    columns: Array = field(default_factory=lambda: np.empty(0, np.intp))
    values: Array = field(default_factory=lambda: np.empty(0))
    slopes: Array = field(default_factory=lambda: np.empty((0, 0)))
    curvatures: Array = field(default_factory=lambda: np.empty(0))

    def swept(self, rbm: RBM, rows: Array, free: Array, rng: Generator) -> Array:
        """Scaled rows, with the cells drawn anew whose units are ``free``.

        No cell becomes absent.
        """
        bounds = groups_of(rbm).bounds
        weights = rbm.parameters.weights
        resting = resting_field(rbm)
        units = (rows - rbm.visible.low).round()
        pre_activation = hidden_pre_activation(rbm, rows)
        for number, column in [*enumerate(self.columns)] * _N_SWEEPS:
            group = slice(*bounds[column : column + 2])
            at = np.flatnonzero(free[:, group.start])
            if not len(at):
                continue
            own = units[at, group]
            z = self.values[group]
            rest = rbm.hidden, pre_activation[at]
            logits = log_posterior_of(
                slice(None), own, resting[group], weights[group].T, rest
            )
            linear = (units @ self.slopes[number].astype(units.dtype))[at, None]
            logits = logits + z * (linear + self.curvatures[number] * z)
            drawn = draw_state(logits[:, ~np.isnan(z)].astype(units.dtype, "C"), rng)
            pre_activation[at] += weights[group][drawn] - own @ weights[group]
            units[at, group] = drawn[:, None] == np.arange(len(z))
        return units + rbm.visible.low


def tilt_inputs(layout: Layout, mean: Array) -> tuple[Array, Array] | None:
    """A matrix from the units to the inputs of a tilt, and the column of each input.

    They are each number's linear term, and the common levels.
    """
    numbers = np.flatnonzero(np.bincount(layout.columns, layout.ordered) > 1)
    is_level = layout.centred & ~layout.ordered
    levels = np.flatnonzero(is_level & (np.minimum(mean, 1 - mean) >= _COMMON_SHARE))
    if not len(numbers) or len(numbers) + len(levels) > _MOST_INPUTS:
        return None
    lines = layout.line[:, None] * (layout.columns[:, None] == numbers)
    matrix = np.hstack([lines, np.arange(len(mean))[:, None] == levels])
    return matrix, np.append(numbers, layout.columns[levels])


def fit_tilts(
    rbm: RBM, layout: Layout, mean: Array, rows: Array, observed: Array, weights: Array
) -> Tilts:
    """Fit them to scaled and completed rows. Only ``observed`` units are targets."""
    if not (found := tilt_inputs(layout, mean)):
        return Tilts()
    matrix, owners = found
    units = (rows - rbm.visible.low).round()
    inputs = units @ matrix.astype(units.dtype)
    log_probabilities = log_conditionals(rbm, rows)
    columns = np.unique(layout.columns[layout.line != 0])
    slopes = np.empty((len(columns), len(mean)))
    curvatures = np.empty(len(columns))
    for number, column in enumerate(columns):
        bins = np.flatnonzero((layout.columns == column) & layout.ordered)
        part = slice(bins[0], bins[-1] + 1)
        at = observed[:, bins[0]]
        others = owners != column
        design = np.column_stack([inputs[at][:, others], np.ones(at.sum())])
        offsets = log_probabilities[at, part].astype(float)
        truth = units[at, part].argmax(axis=1)
        *own, intercept, curvatures[number] = _likeliest(
            design, offsets, layout.line[part], truth, weights[at]
        )
        slopes[number] = matrix[:, others] @ own
        slopes[number, part] = intercept  # One of its own units is always on.
    return Tilts(
        columns, np.where(layout.ordered, layout.line, np.nan), slopes, curvatures
    )


def _likeliest(
    design: Array, offsets: Array, z: Array, truth: Array, weights: Array
) -> Array:
    """A coefficient for z times each input, and then one for its square."""
    prior = _PRIOR + design.shape[1]
    powers = z[:, None] ** np.arange(1, 5)

    def log_probabilities(point: Array) -> Array:
        tilt = np.outer(design @ point[:-1], z) + point[-1] * np.square(z)
        return log_softmax(offsets + tilt)

    def loss_gradient(point: Array) -> tuple[float, Array]:
        found = log_probabilities(point)
        misses = weights * (np.exp(found) @ powers[:, :2] - powers[truth, :2]).T
        gradient = np.append(misses[0] @ design, misses[1].sum()) + prior * point
        return prior / 2 * point @ point - weights @ pick(found, truth), gradient

    def hessian(point: Array) -> Array:
        first, second, third, fourth = (np.exp(log_probabilities(point)) @ powers).T
        found = prior * np.eye(len(point))
        found[:-1, :-1] += design.T * (weights * (second - first**2)) @ design
        found[-1, :-1] = found[:-1, -1] = (weights * (third - first * second)) @ design
        found[-1, -1] += weights @ (fourth - second**2)
        return found

    start = np.zeros(design.shape[1] + 1)
    options = {"maxiter": _N_STEPS}
    return minimize(
        loss_gradient,
        start,
        method="trust-exact",
        jac=True,
        hess=hessian,
        options=options,
    ).x
