"""A regression's predictive distribution, from the posterior over a grid's cells.

In training a target is shared between the two nearest *knots*, the cells' middles, so
the mean can fall anywhere between them. A cell's probability is spread evenly over it.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import ndtri

from .._kernels.elementary import pick
from .._typing import Array
from .layout import Layout

# The density's share that fades away on both sides, so that its logarithm is finite.
_STRAY = 1e-6
# A quantile is an atom itself if there are this few, or if that holds this share.
# Others are taken for rounded measurements, or intervals could not have their level.
_FEW_ATOMS, _HEAVY_ATOM = 10, 0.2
_CALIBRATED_LEVELS = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
# So many rows' worth of belief that a model is calibrated as it is.
_PRIOR_ROWS = 100


@dataclass(frozen=True)
class Grid:
    """Each cell had ``counts`` rows. Its *atom*, unless NaN, was their one value.

    The targets ran from ``low`` to ``high``, in multiples of any ``step``. The first
    row of ``levels`` has cumulative probabilities under the posterior, and the second
    what they are taken to be. ``n_asked`` is the count of cells that the user set.
    """

    edges: Array
    atoms: Array
    counts: Array
    low: float
    high: float
    step: float
    levels: Array = field(default_factory=lambda: np.array([[0.0, 1.0]] * 2))
    n_asked: int | None = None

    @property
    def knots(self) -> Array:
        middles = self.edges[:-1] + np.diff(self.edges) / 2
        return np.where(np.isnan(self.atoms), middles, self.atoms)

    @property
    def shares(self) -> Array:
        return self.counts / self.counts.sum()

    def positions(self, y: Array) -> Array:
        """Fractional labels."""
        return np.interp(y, self.knots, np.arange(len(self.counts)))

    def cells_of(self, y: Array) -> Array:
        return np.searchsorted(self.edges[1:-1], y, "right")

    def layout(self, slope: float, roughness: float) -> Layout:
        """A line in the cells' normal scores, and a random walk about it."""
        scores = ndtri(self.shares.cumsum() - self.shares / 2)
        scores /= np.sqrt(np.cov(scores, aweights=self.shares, bias=True)) or 1
        return Layout.of_knots(slope * scores, roughness * np.sqrt(np.diff(scores)))

    def typical_values(self, count: int) -> Array:
        """Evenly spaced quantiles of the training targets."""
        levels = (np.arange(count) + 0.5) / count
        return self.draws(self.shares[None], levels[None])[0]

    def mean(self, chances: Array) -> Array:
        return self.low + chances @ (self.knots - self.low)

    def deviation(self, chances: Array) -> Array:
        """That of the draws."""
        chances = np.diff(np.interp(self._cumulative(chances), *self.levels))
        scale = self.edges[-1] - self.edges[0]
        offsets = (self.knots - self.mean(chances)[:, None]) / scale
        within = np.isnan(self.atoms) * np.square(np.diff(self.edges) / scale) / 12
        return scale * np.sqrt((chances * (np.square(offsets) + within)).sum(axis=1))

    def quantiles(self, chances: Array, levels: Array) -> Array:
        values, cells = self._inverse(chances, levels[None])
        exact = (self.shares >= _HEAVY_ATOM) | (len(self.counts) <= _FEW_ATOMS)
        snapped = (exact & ~np.isnan(self.atoms))[cells]
        return np.where(
            snapped, self.atoms[cells], np.clip(values, self.low, self.high)
        )

    def draws(self, chances: Array, uniform: Array) -> Array:
        values, cells = self._inverse(chances, uniform)
        if self.step:
            values = self.low + np.round((values - self.low) / self.step) * self.step
        values = np.where(np.isnan(self.atoms[cells]), values, self.atoms[cells])
        return np.clip(values, self.low, self.high)

    def log_density(self, chances: Array, y: Array) -> Array:
        cells, (given, taken) = self.cells_of(y), self.levels
        pieces = np.searchsorted(given[1:-1], self.levels_of(chances, y), "right")
        density = pick(chances, cells) / np.diff(self.edges)[cells]
        density *= (np.diff(taken) / np.diff(given))[pieces]
        beyond = np.maximum(np.maximum(self.edges[0] - y, y - self.edges[-1]), 0)
        width = self.edges[-1] - self.edges[0]
        stray = np.log(_STRAY / (3 * width)) - beyond / width
        with np.errstate(divide="ignore"):
            return np.logaddexp(np.log((1 - _STRAY) * density * (beyond == 0)), stray)

    def levels_of(self, chances: Array, y: Array, within: Array | None = None) -> Array:
        """The posterior's probability below each y, which lies ``within`` any atom."""
        cells = self.cells_of(y)
        share = np.clip((y - self.edges[cells]) / np.diff(self.edges)[cells], 0, 1)
        if within is not None:
            share = np.where(np.isnan(self.atoms[cells]), share, within)
        return pick(self._cumulative(chances), cells) + share * pick(chances, cells)

    def calibrated(self, held_out_levels: Array, weights: Array) -> "Grid":
        """So that these levels become uniform (Kuleshov et al. 2018)."""
        order, taken = np.argsort(held_out_levels), _CALIBRATED_LEVELS
        below = (weights[order].cumsum() - weights[order] / 2) / weights.sum()
        found = np.interp(taken, below, held_out_levels[order])
        n_rows = weights.sum() ** 2 / np.square(weights).sum()
        given = (n_rows * found + _PRIOR_ROWS * taken) / (n_rows + _PRIOR_ROWS)
        return replace(self, levels=np.array([[0, *given, 1], [0, *taken, 1]]))

    def _cumulative(self, chances: Array) -> Array:
        return np.pad(chances.cumsum(axis=1), ((0, 0), (1, 0)))

    def _inverse(self, chances: Array, levels: Array) -> tuple[Array, Array]:
        """The values with these levels, a row of them for each row, and their cells."""
        cumulative = self._cumulative(chances)
        wanted = np.interp(levels, *self.levels[::-1]) * cumulative[:, -1:]
        cells = np.zeros(wanted.shape, np.intp)
        for edge in range(1, chances.shape[1]):
            cells += cumulative[:, edge, None] < wanted
        below, own = (np.take_along_axis(a, cells, 1) for a in (cumulative, chances))
        share = np.clip((wanted - below) / np.maximum(own, np.finfo(float).tiny), 0, 1)
        return self.edges[cells] + share * np.diff(self.edges)[cells], cells
