"""Normally distributed units."""

import math
from typing import Any

import numpy as np

from ... import _kernels as kernels
from ..._devices import block_factor, zeros
from ..._kernels.arrays import direct_gains
from ..._kernels.elementary import CACHE_ELEMENTS, log_sum_exp, slices
from ..._kernels.products import project
from ..._kernels.random import Generator
from ..._typing import Array
from .base import HiddenUnits, Label, Rest, VisibleUnits

# The reach of a grid beyond its means, in standard deviations. The normal density there
# is 1e-8 of its peak.
_MARGIN = 6


class GaussianUnits(VisibleUnits):
    """Visible units with e(z) = (z - bias)^2 / (2 variance), for binary hidden ones."""

    continuous = True

    def state(
        self, top_down: Array, bias: Array, variance: Any, rng: Generator | None
    ) -> Array:
        if variance is not None:
            top_down *= variance
        top_down += bias
        if rng is not None:
            draws = rng.normal(top_down)
            top_down += draws if variance is None else draws * np.sqrt(variance)
        return top_down

    def tempered_draw(
        self, field: Array, bias: Array, precision: Array, *, beta: Any, rng: Generator
    ) -> Array:
        precision = beta + (1 - beta) * precision
        return (field + bias) / precision + rng.normal(field) / np.sqrt(precision)

    def energy(self, values: Array, bias: Array, variance: Array) -> Array:
        return np.square(values - bias) / (2 * variance)

    def log_normaliser(self, field: Array, bias: Array, variance: Array) -> Array:
        squares = variance * np.square(field) - np.square(bias) / variance
        return (squares + np.log(2 * math.pi * variance)) / 2

    def entropy(self, means: Array, variance: Array, log_scale: Array) -> Array:
        # The entropy, minus the 1/2 that the variance adds to the mean energy.
        return np.zeros_like(means) + (np.log(2 * math.pi * variance) / 2 + log_scale)

    def log_conditional(
        self, values: Array, field: Array, variance: Array, weights: Array, rest: Rest
    ) -> Array:
        terms = np.empty_like(values)
        for i in range(len(self.columns)):
            terms[:, i] = _log_density(
                values[:, i], rest[1], weights[:, i], field[i], math.sqrt(variance[i])
            )
        return terms

    def loss(self, means: Array, truth: Array) -> Array:
        return np.square(means - truth) / 2

    def back_propagate(self, delta: Array, means: Array) -> Array:
        return delta

    def log_odds(self, share: Array) -> Array:
        return np.zeros_like(share)

    def nearest_valid(
        self, X: Array, offset: Array, span: Array, *, drawn: bool
    ) -> Array:
        return X

    def is_between_states(self, values: Array) -> Array:
        return zeros(values.shape, bool, values)


class GaussianHiddenUnits(HiddenUnits):
    """Hidden units that add |h|^2 / 2 to the energy. They take no labels."""

    binary = False

    def state(
        self, pre_activation: Array, label: Label, rng: Generator | None, out: Array
    ) -> Array:
        return (
            np.add(pre_activation, 0, out=out)
            if rng is None
            else self.draw(pre_activation, rng, out)
        )

    def draw(self, means: Array, rng: Generator, out: Array) -> Array:
        return np.add(means, rng.normal(means), out=out)

    def log_normaliser(self, pre_activation: Array) -> Array:
        return (np.square(pre_activation) + math.log(2 * math.pi)).sum(axis=1) / 2

    def flip_gains(self, pre_activation: Array, shifts: Array, state: Array) -> Array:
        return project(pre_activation, shifts.T) + (0.5 - state) * np.square(
            shifts
        ).sum(axis=1)

    def back_propagate(self, delta: Array, means: Array) -> Array:
        return delta

    def spread_at(self, temperature: float) -> float:
        return math.sqrt(temperature)


def _log_density(
    values: Array, pre_activation: Array, weights: Array, field: float, deviation: float
) -> Array:
    """The log density of one column, normalised by a sum over a grid.

    Given the rest, the unit is a mixture of normals that share one deviation. On such
    a curve, the trapezoid rule with that deviation as its step is exact to 1e-8.
    """
    values = values / deviation
    weights = weights * deviation
    mean = float(field) * deviation
    lowest = mean + np.minimum(weights, 0).sum() - _MARGIN
    highest = mean + np.maximum(weights, 0).sum() + _MARGIN
    grid = np.arange(float(lowest), float(highest) + 1).astype(pre_activation.dtype)
    pre_activation = pre_activation - values[:, None] * weights
    # Large weights make a long grid, and each point takes a value for every row.
    n_at_once = block_factor(values) * CACHE_ELEMENTS // max(pre_activation.shape)
    log_sums = [
        log_sum_exp(
            kernels.softplus_gains(pre_activation, grid[part, None] * weights)
            - np.square(grid[part] - mean) / 2
        )
        for part in slices(len(grid), n_at_once)
    ]
    gains = direct_gains(pre_activation, values[:, None] * weights).sum(axis=1)
    unnormalised = gains - np.square(values - mean) / 2
    return unnormalised - log_sum_exp(np.stack(log_sums, axis=1)) - math.log(deviation)
