"""Normally distributed units."""

import math
from typing import Any

import numpy as np

from .. import _kernels as kernels
from .._devices import zeros
from .._kernels.arrays import direct_gains
from .._kernels.elementary import log_sum_exp, slices
from .._kernels.products import project
from .._kernels.random import Generator
from .._typing import Array
from .base import HiddenUnits, Label, Rest, VisibleUnits

# In standard deviations: the normal density is 1e-8 of its peak that far out.
_MARGIN = 6
_GRID_CHUNK = 256


class GaussianUnits(VisibleUnits):
    """e(z) is (z - bias)^2 / 2 variance. The hidden units must be binary."""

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
        # Less what the spread adds to the energy.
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

    def back_propagate(self, signal: Array, means: Array) -> Array:
        return signal

    def log_odds(self, share: Array) -> Array:
        return np.zeros_like(share)

    def nearest_valid(
        self, X: Array, offset: Array, span: Array, *, drawn: bool
    ) -> Array:
        return X

    def is_between_states(self, values: Array) -> Array:
        return zeros(values.shape, bool, values)


class GaussianHiddenUnits(HiddenUnits):
    """They add |h|^2 / 2 to the energy, and take no labels."""

    binary = False

    def state(
        self, drive: Array, label: Label, rng: Generator | None, out: Array
    ) -> Array:
        return np.add(drive, 0, out=out) if rng is None else self.draw(drive, rng, out)

    def draw(self, means: Array, rng: Generator, out: Array) -> Array:
        return np.add(means, rng.normal(means), out=out)

    def log_normaliser(self, drive: Array) -> Array:
        return (np.square(drive) + math.log(2 * math.pi)).sum(axis=1) / 2

    def flip_gains(self, drive: Array, shifts: Array, state: Array) -> Array:
        return project(drive, shifts.T) + (0.5 - state) * np.square(shifts).sum(axis=1)

    def back_propagate(self, signal: Array, means: Array) -> Array:
        return signal

    def spread_at(self, temperature: float) -> float:
        return math.sqrt(temperature)


def _log_density(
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
