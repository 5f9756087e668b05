"""A regression's predictive distribution, from the posterior over the target's bins.

In training a target is shared between the two nearest *knots*, the bins' middles, so
the mean can fall anywhere between them. A bin's probability is spread evenly over it.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import ndtri

from .._kernels.elementary import pick
from .._typing import Array
from .layout import Layout

#: The probability left for values that training has ruled out, so that scores are
#: finite.
STRAY = 1e-6
# The most atoms, or the least share of one, for a quantile to be an atom itself. Other
# atoms are taken for rounded measurements, or intervals could not have their level.
_FEW_ATOMS = 10
_HEAVY_ATOM = 0.2
# Calibration is piecewise linear between these levels, which include the usual ones.
_CALIBRATED_LEVELS = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
# The weight, in rows, of the prior that a model is calibrated already. It keeps a few
# held-out rows from bending the quantiles.
_PRIOR_ROWS = 100
# The step at a gap between targets, in units of the line's slope. It is long, so that
# the two sides of the gap can learn apart.
_STEP_AT_GAP = 3


@dataclass(frozen=True)
class Grid:
    """The bins of a target, each of which had ``counts`` rows.

    A bin's probability lies from its start to its stop. Those are its ``edges``, except
    beside a wide gap in the targets. Its *atom*, unless NaN, was its only value. It
    counts in a prediction as its entry in ``means``.

    The targets ran from ``low`` to ``high``, in multiples of any ``step``. The first
    row of ``levels`` has cumulative probabilities under the posterior, and the second
    what they are taken to be. ``n_asked`` is the count of bins that the user set.
    """

    edges: Array
    starts: Array
    stops: Array
    atoms: Array
    means: Array
    counts: Array
    low: float
    high: float
    step: float
    levels: Array = field(default_factory=lambda: np.array([[0.0, 1.0]] * 2))
    n_asked: int | None = None

    @property
    def widths(self) -> Array:
        return self.stops - self.starts

    @property
    def knots(self) -> Array:
        return np.where(np.isnan(self.atoms), self.starts + self.widths / 2, self.atoms)

    @property
    def at_gap(self) -> Array:
        """For each pair of neighbouring bins, whether a wide gap parts them."""
        return self.stops[:-1] < self.starts[1:]

    @property
    def shares(self) -> Array:
        return self.counts / self.counts.sum()

    @property
    def snapped(self) -> Array:
        """The bins within which a quantile is the atom itself."""
        exact = (self.shares >= _HEAVY_ATOM) | (len(self.counts) <= _FEW_ATOMS)
        return (exact | self._isolated) & ~np.isnan(self.atoms)

    def positions(self, y: Array) -> Array:
        """Fractional labels. No target is shared across a wide gap."""
        gaps = np.flatnonzero(self.at_gap)
        values = np.concatenate([self.knots, self.stops[gaps], self.starts[gaps + 1]])
        labels = np.concatenate([np.arange(len(self.counts)), gaps, gaps + 1])
        return np.interp(y, np.sort(values), np.sort(labels))

    def bins_of(self, y: Array) -> Array:
        return np.searchsorted(self.edges[1:-1], y, "right")

    def with_means(self, y: Array, weights: Array) -> "Grid":
        """A copy whose bins' means give these targets their true total.

        They differ from the knots where rows lie beyond the last knot on one side.
        """
        n_bins = len(self.counts)
        positions = self.positions(y)
        excess = y - np.interp(positions, np.arange(n_bins), self.knots)
        totals = np.bincount(self.bins_of(y), weights * excess, n_bins)
        masses = label_totals(positions, weights, n_bins)
        means = self.knots + totals / np.where(masses > 0, masses, np.inf)
        return replace(self, means=np.where(np.isnan(self.atoms), means, self.atoms))

    def layout(
        self, slope: float, roughness: float, *, monotone: bool = False
    ) -> Layout:
        """A line in the bins' normal scores, and a random walk about it.

        The walk takes a long step at a gap, whose two sides need not be alike. A bin
        with one row between gaps is off the line. On it, the rows with the largest
        predictions would all be given a share of that one value. But a ``monotone``
        model needs a line that rises.
        """
        normal_scores = ndtri(self.shares.cumsum() - self.shares / 2)
        normal_scores /= (
            np.sqrt(np.cov(normal_scores, aweights=self.shares, bias=True)) or 1
        )
        lone = self._isolated & (self.counts < 2) & (not monotone)
        steps = roughness * np.sqrt(np.diff(normal_scores))
        steps[self.at_gap & ~lone[:-1] & ~lone[1:]] = _STEP_AT_GAP * slope
        return Layout.of_knots(slope * np.where(lone, 0, normal_scores), steps)

    def mean(self, probabilities: Array) -> Array:
        return self.low + probabilities @ (self.means - self.low)

    def deviation(self, probabilities: Array) -> Array:
        """The standard deviation of the draws."""
        shares = np.diff(np.interp(self._cumulative(probabilities), *self.levels))
        scale = self.edges[-1] - self.edges[0]
        knots = (self.knots - self.low) / scale
        offsets = knots - (shares @ knots)[:, None]
        within = np.isnan(self.atoms) * np.square(self.widths / scale) / 12
        return scale * np.sqrt((shares * (np.square(offsets) + within)).sum(axis=1))

    def quantiles(self, probabilities: Array, quantile_levels: Array) -> Array:
        values, bins = self._inverse(probabilities, quantile_levels[None])
        snapped = self.snapped[bins]
        return np.where(snapped, self.atoms[bins], np.clip(values, self.low, self.high))

    def draws(self, probabilities: Array, uniform: Array) -> Array:
        values, bins = self._inverse(probabilities, uniform)
        if self.step:
            values = self.low + np.round((values - self.low) / self.step) * self.step
        values = np.where(np.isnan(self.atoms[bins]), values, self.atoms[bins])
        return np.clip(values, self.low, self.high)

    def log_density(self, probabilities: Array, y: Array) -> Array:
        bins = self.bins_of(y)
        given, taken = self.levels
        pieces = np.searchsorted(
            given[1:-1], self.cumulative_at(probabilities, y), "right"
        )
        density = pick(probabilities, bins) / self.widths[bins]
        density *= (np.diff(taken) / np.diff(given))[pieces]
        density *= (self.starts[bins] <= y) & (y <= self.stops[bins])
        beyond = np.maximum(np.maximum(self.edges[0] - y, y - self.edges[-1]), 0)
        width = self.edges[-1] - self.edges[0]
        stray = np.log(STRAY / (3 * width)) - beyond / width
        with np.errstate(divide="ignore"):
            return np.logaddexp(np.log((1 - STRAY) * density), stray)

    def cumulative_at(
        self, probabilities: Array, y: Array, within: Array | None = None
    ) -> Array:
        """The posterior's probability below each y, which lies ``within`` any atom."""
        bins = self.bins_of(y)
        share = np.clip((y - self.starts[bins]) / self.widths[bins], 0, 1)
        if within is not None:
            share = np.where(np.isnan(self.atoms[bins]), share, within)
        below = pick(self._cumulative(probabilities), bins)
        return below + share * pick(probabilities, bins)

    def calibrated(self, held_out_cumulative: Array, weights: Array) -> "Grid":
        """So that these levels become uniform (Kuleshov et al. 2018)."""
        order = np.argsort(held_out_cumulative)
        taken = _CALIBRATED_LEVELS
        below = (weights[order].cumsum() - weights[order] / 2) / weights.sum()
        found = np.interp(taken, below, held_out_cumulative[order])
        n_rows = weights.sum() ** 2 / np.square(weights).sum()
        given = (n_rows * found + _PRIOR_ROWS * taken) / (n_rows + _PRIOR_ROWS)
        return replace(self, levels=np.array([[0, *given, 1], [0, *taken, 1]]))

    @property
    def _isolated(self) -> Array:
        """Which bins have a gap or the end of the range on both sides."""
        return np.append(self.at_gap, True) & np.append(True, self.at_gap)

    def _cumulative(self, probabilities: Array) -> Array:
        return np.pad(probabilities.cumsum(axis=1), ((0, 0), (1, 0)))

    def _inverse(
        self, probabilities: Array, quantile_levels: Array
    ) -> tuple[Array, Array]:
        """The values with these levels, a row of them for each row, and their bins."""
        cumulative = self._cumulative(probabilities)
        wanted = np.interp(quantile_levels, *self.levels[::-1]) * cumulative[:, -1:]
        bins = np.zeros(wanted.shape, np.intp)
        for edge in range(1, probabilities.shape[1]):
            bins += cumulative[:, edge, None] < wanted
        below, own = (
            np.take_along_axis(a, bins, 1) for a in (cumulative, probabilities)
        )
        share = np.clip((wanted - below) / np.maximum(own, np.finfo(float).tiny), 0, 1)
        return self.starts[bins] + share * self.widths[bins], bins


def label_totals(labels: Array, weights: Array, n_classes: int) -> Array:
    """Each class's weight. A fractional label is shared between its two neighbours."""
    below, share = np.divmod(labels, 1)
    below = below.astype(np.intp)
    totals = np.bincount(below, weights * (1 - share), n_classes + 1)
    return (totals + np.bincount(below + 1, weights * share, n_classes + 1))[:n_classes]
