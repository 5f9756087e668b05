"""The predictive distributions of some rows, with any forecast for the later ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._kernels.random import Generator
from .._rbm.distribution import Grid
from .._typing import Array
from .later_rows import LaterRows


@dataclass(frozen=True)
class Predictive:
    """Each row's ``probabilities`` of the bins of a ``grid``.

    A row's distribution is stretched about its median by its factor in ``widening``,
    and then moved by any forecast. The mean is only moved.
    """

    grid: Grid
    probabilities: Array
    later: LaterRows | None = None
    widening: Array | None = None

    def mean(self) -> Array:
        means = self.grid.mean(self.probabilities)
        return self.later.of_values(means[:, None])[:, 0] if self.later else means

    def deviation(self) -> Array:
        return self.grid.deviation(self.probabilities) * self._scales

    def quantiles(self, quantile_levels: Array) -> Array:
        return self._changed(self.grid.quantiles(self.probabilities, quantile_levels))

    def draws(self, count: int, rng: Generator) -> Array:
        grid = self.grid
        found = np.empty((len(self.probabilities), count))
        found = grid.draws(self.probabilities, rng.uniform(found))
        if (moved := self._changed(found)) is found:
            return found
        is_moved = moved != found
        if grid.step:  # Counts are rounded up or down at random, so their mean stays.
            steps = np.floor((moved - grid.low) / grid.step + rng.uniform(moved))
            moved = np.maximum(grid.low + steps * grid.step, self._floor)
        return np.where(is_moved, moved, found)

    def log_density(self, y: Array) -> Array:
        if self._stretch is None:
            return self.grid.log_density(self.probabilities, y)
        wider = self.later.before(y[:, None]) if self.later else y[:, None]
        found = wider + (1 / self._stretch - 1) * (wider - self._medians)
        # An amount of zero was zero, and less is impossible.
        found = np.where(y <= self._floor, y, found[:, 0])
        return self.grid.log_density(self.probabilities, found) - np.log(self._scales)

    def _changed(self, values: Array) -> Array:
        if self._stretch is None:
            return values
        if self.widening is not None:
            # A missing value takes no target out of its range.
            wider = values + (self.widening[:, None] - 1) * (values - self._medians)
            values = wider.clip(self.grid.low, self.grid.high)
        if not self.later:
            return values
        return self.later.of_values(
            values + (self.later.widening - 1) * (values - self._medians)
        )

    @cached_property
    def _stretch(self) -> Array | None:
        """Each row's whole widening, in one column; None if no row is changed."""
        own = None if self.widening is None else self.widening[:, None]
        if not self.later:
            return own
        return self.later.widening * (1 if own is None else own)

    @cached_property
    def _medians(self) -> Array:
        return self.grid.quantiles(self.probabilities, np.array([0.5]))

    @property
    def _floor(self) -> float:
        return self.later.forecast.floor if self.later else -np.inf

    @property
    def _scales(self) -> Array | float:
        if self._stretch is None:
            return 1.0
        return (self._stretch * (self.later.factors if self.later else 1))[:, 0]
