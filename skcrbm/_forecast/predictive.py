"""The predictive distributions of some rows, with any forecast for the later ones."""

from dataclasses import dataclass

import numpy as np

from .._kernels.random import Generator
from .._rbm.distribution import Grid
from .._typing import Array
from .later_rows import LaterRows


@dataclass(frozen=True)
class Predictive:
    """Each row's ``probabilities`` of the bins of a ``grid``."""

    grid: Grid
    probabilities: Array
    later: LaterRows | None

    def mean(self) -> Array:
        means = self.grid.mean(self.probabilities)
        return self.later.of_means(means[:, None])[:, 0] if self.later else means

    def deviation(self) -> Array:
        deviations = self.grid.deviation(self.probabilities)
        return deviations * self._scales if self.later else deviations

    def quantiles(self, levels: Array) -> Array:
        found = self.grid.quantiles(self.probabilities, levels)
        return self.later.of_values(found, self._medians) if self.later else found

    def draws(self, count: int, rng: Generator) -> Array:
        grid = self.grid
        found = np.empty((len(self.probabilities), count))
        found = grid.draws(self.probabilities, rng.uniform(found))
        if not self.later:
            return found
        moved = self.later.of_values(found, self._medians)
        if grid.step:  # Counts are rounded up or down at random, so their mean stays.
            steps = np.floor((moved - grid.low) / grid.step + rng.uniform(moved))
            moved = grid.low + steps * grid.step
        if self.later.forecast.proportional:
            moved = np.maximum(moved, 0)
        return np.where(self.later.mask[:, None], moved, found)

    def log_density(self, y: Array) -> Array:
        if not self.later:
            return self.grid.log_density(self.probabilities, y)
        y = self.later.before(y[:, None], self._medians)[:, 0]
        return self.grid.log_density(self.probabilities, y) - np.log(self._scales)

    @property
    def _medians(self) -> Array:
        return self.grid.quantiles(self.probabilities, np.array([0.5]))

    @property
    def _scales(self) -> Array:
        assert self.later
        return (self.later.widening * self.later.factors)[:, 0]
