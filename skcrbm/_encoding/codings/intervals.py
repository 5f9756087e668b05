"""A number in a model of a whole table: each value belongs to one bin alone."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ..._frames.clocks import YEAR
from ..._frames.column import Column
from ..._kernels.random import Generator
from ..._rbm.distribution import STRAY
from ..._rbm.layout import Layout
from ..._typing import Array
from ..binning import FEWEST_ROWS, Bins, learn_bins
from . import tails
from .base import LATER, Coding, ExactCoding, NumericCoding, Rules
from .binned import interpolated, linear_term, ramp_scale, typical_values
from .category import FEW_VALUES

# In robust deviations: the linear term levels off towards this. It is further than a
# predictor's, since an analyst's slope counts the tails in full.
_STRAIGHT_REACH = 10
# The least share of the rows for a value to be a case of its own. It is then left out
# of the spread, which it would shrink.
_DOMINANT = 0.25
# The latest share of the training rows, whose values stand for a later one.
_RECENT_SHARE = 0.25
# The furthest that an ordinary later value lies ahead: in years for a date, and in
# training ranges for a number. No model serves for longer, so a value beyond is a
# mistake.
_YEARS_AHEAD = 10
_RANGES_AHEAD = 20
# The most that row numbers stray from a straight line, as a share of their range. An
# amount strays further, since it is skewed or has a peak.
_UNEVENNESS = 0.05


@dataclass(frozen=True)
class Intervals(Bins, NumericCoding, ExactCoding):
    """Draws follow a bin's ties and sketch. Scores take it to be evenly filled.

    A date, a row number or what rises with a date goes on growing. Its values from the
    last of training up to ``limit`` are *later*, and count as a recent one. ``tails``
    has the quantiles by which a value is far out, or none.
    """

    stored_names = (
        "content n_missing step spacing origins clock cuts at_gap counts sketch ties "
        "limit tails"
    )

    limit: float = -np.inf
    tails: Array = field(default_factory=lambda: np.empty(0))

    def is_later(self, column: Column) -> Array:
        values = self.numbers(column)
        return (self.value_range[1] < values) & (values <= self.limit)

    @property
    def recent_shares(self) -> Array:
        """Each unit's share of the latest rows."""
        total = self.counts.sum()
        from_the_end = (self.counts[::-1].cumsum() - self.counts[::-1])[::-1]
        counts = np.clip(_RECENT_SHARE * total - from_the_end, 0, self.counts)
        return np.pad(counts / counts.sum(), (0, self.n_units - len(counts)))

    def with_values(self, values: Array, rules: Rules) -> "Intervals":
        earlier = None if self.is_empty else self
        bins = learn_bins(values, rules.n_bins, earlier, self.step)
        counted = replace(self, **vars(bins))
        return replace(
            counted, limit=counted._limit(values, rules), tails=counted._tails()
        )

    def overall_quantiles(
        self, quantile_levels: Array, counts: Array | None = None
    ) -> Array:
        """Those of the whole column, or of ``counts`` rows from each bin."""
        ends = np.append(0, (self.counts if counts is None else counts).cumsum())
        ranks = quantile_levels * ends[-1]
        bins = ends[1:-1].searchsorted(ranks, "right")
        return self.quantiles(bins, (ranks - ends[bins]) / np.diff(ends)[bins])

    @property
    def _unusual_counts(self) -> Array:
        """The bins' rows, without a value such as zero that would hide the spread."""
        return self.counts * ~(
            self.atoms & (self.counts >= _DOMINANT * self.counts.sum())
        )

    def _tails(self) -> Array:
        counts = self._unusual_counts
        if counts.sum() < FEW_VALUES:
            return np.empty(0)
        return self.overall_quantiles(tails.QUANTILE_LEVELS, counts)

    def _limit(self, values: Array, rules: Rules) -> float:
        """How far a column with these latest sorted values may go on growing."""
        low, high = self.value_range
        if self.content == "datetime":
            return high + _YEARS_AHEAD * YEAR
        # Row numbers are whole, distinct and evenly spread.
        even = np.linspace(values[0], values[-1], len(values))
        counts_rows = (
            self.step >= 1
            and len(values) >= FEW_VALUES
            and np.diff(values).all()
            and np.abs(values - even).max() <= _UNEVENNESS * (high - low)
        )
        # A stream's batch may be too short to show what the earlier rows did.
        has_grown = rules.streaming and self.limit > -np.inf
        grows = counts_rows or rules.rises_with_date or has_grown
        return high + _RANGES_AHEAD * (high - low) if grows else -np.inf

    @property
    def present_counts(self) -> Array:
        return self.counts

    @property
    def recurring_values(self) -> Array:
        return self.ties[0]

    @property
    def means(self) -> Array:
        """Each bin's mean."""
        return self.sketch[:, 0] + (self.sketch - self.sketch[:, :1]).mean(axis=1)

    def present_states(self) -> list[Any]:
        return list(pairwise([-np.inf, *self.cuts, np.inf]))[: len(self.counts)]

    def suffixes(self) -> list[str]:
        return self.labels(self.means)

    def layout(self) -> Layout:
        ramps = np.full(len(self.cuts), ramp_scale(len(self.counts)))
        line = linear_term(self.means, self.counts, _STRAIGHT_REACH)
        return Layout.of_knots(line, ramps, self.n_missing > 0)

    def units_of(self, column: Column) -> Array:
        bins = np.where(self.is_later(column), LATER, self.of(self.numbers(column)))
        return np.where(column.missing, self.missing_unit, bins)

    def decode(self, units: Array, rng: Generator | None) -> Array:
        probabilities = units[:, : len(self.counts)]
        likeliest = probabilities.argmax(axis=1)
        if rng is not None:
            drawn = self.values_at(likeliest, rng.uniform(np.empty(len(units))))
            return self.unless_absent(drawn, units)
        if len(self.counts) == 2 and self.atoms.all():  # A flag has no middle.
            values = self.means[likeliest]
        else:
            counts = self.counts if self.at_gap.any() else None
            values = typical_values(probabilities, self.means, counts)
        return self.unless_absent(
            self.valid(values, *self.value_range, drawn=False), units
        )

    def variances(self, units: Array) -> Array:
        """The variance of a value with each row's probabilities of the bins."""
        probabilities = units[:, : len(self.counts)].clip(0) + np.finfo(float).tiny
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        means = self.means - self.means[0]
        misses = means - (probabilities @ means)[:, None]
        within = (self.sketch - self.sketch[:, :1]).var(axis=1)
        return (probabilities * (np.square(misses) + within)).sum(axis=1)

    def unless_zero(self, positive: Array, units: Array) -> Array:
        """Mix these values with the bins at or below zero, by their probabilities."""
        probabilities = units[:, : len(self.counts)].clip(0) + np.finfo(float).tiny
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        shares = probabilities * (self.sketch[:, -1] <= 0)
        return positive * (1 - shares.sum(axis=1)) + shares @ self.means

    def values_at(self, bins: Array, quantile_levels: Array) -> Array:
        """The values that are drawn at these levels of these bins."""
        return self.valid(
            self.quantiles(bins, quantile_levels), *self.value_range, drawn=True
        )

    def n_rows_of(self, values: Array) -> Array:
        """How many training rows had each value; 1 if it did not recur."""
        if not self.ties.size:
            return np.ones(len(values))
        places = self.ties[0].searchsorted(values).clip(max=self.ties.shape[1] - 1)
        value, start, stop = self.ties[:, places]
        counts = (stop - start) * self.counts[start.astype(int)]
        return np.where(value == values, counts.round(), 1)

    def recurring_near(self, values: Array, drawn: Array, reach: Array) -> Array:
        """The ``values``; but where the ``drawn`` one recurs, one that does in reach.

        That is the drawn one itself if it fills a bin, and else the nearest.
        """
        recurring = self.ties[0]
        if not len(recurring):
            return values
        nearest = recurring[((recurring[:-1] + recurring[1:]) / 2).searchsorted(values)]
        stays = self.atoms[self.of(drawn)] & (abs(drawn - values) <= reach)
        moves = np.isin(drawn, recurring) & (abs(nearest - values) <= reach)
        return np.where(stays, drawn, np.where(moves, nearest, values))

    def outcomes(self) -> tuple[list[Any], Array, Array]:
        n_bins = len(self.counts)
        return self.means.tolist(), np.arange(n_bins), np.ones(n_bins)

    def possible(self, column: Column) -> list[Any]:
        values = self.numbers(column)
        return np.where(self._is_possible(values), values, np.array(None)).tolist()

    def log_share(self, column: Column) -> Array:
        """A probability for a recurring value or a whole number, and else a density."""
        values = self.numbers(column)
        bins = self.of(values)
        starts, stops = self.supports()
        beyond = np.maximum(np.maximum(starts[bins] - values, values - stops[bins]), 0)
        sizes = stops - starts
        if self.step >= 1:
            stops[-1] += self.step
            sizes = np.ceil(stops / self.step) - np.ceil(starts / self.step)
        inside = -np.log(np.where(self._alone | (sizes == 0), 1, sizes))[bins]
        width = self._width(*self.value_range)
        outside = np.log(STRAY / width) - 2 * np.log1p(beyond / width)
        shares = np.where(self._is_possible(values) & (beyond == 0), inside, outside)
        return np.where(column.missing, 0, shares)

    def has_density(self, column: Column) -> Array:
        """Where ``log_share`` is no probability of one recurring value."""
        values = self.numbers(column)
        return ~(self._alone[self.of(values)] & self._is_possible(values))

    @property
    def _alone(self) -> Array:
        return self.atoms & (self.atoms.all() or self.step < 1)

    def remoteness(self, column: Column) -> tuple[Array, Array]:
        """How far a value lies beyond wide gaps, and beyond the column's tails.

        A wide gap counts less the more training rows lie beyond it. The few rows of a
        far bin teach nothing, so they are compared by the nearest bin that has more.
        """
        values = self.numbers(column)
        n_below = self.counts.cumsum()[:-1]
        n_above = self.counts.sum() - n_below
        upper = self.at_gap & (n_above <= n_below)
        sparse_below = self.at_gap & ~upper & (n_below < FEWEST_ROWS)
        first = np.flatnonzero(np.append(True, sparse_below))[-1]
        last = np.append(upper & (n_above < FEWEST_ROWS), True).argmax()
        low, high = self.value_range
        distance = np.maximum(np.maximum(low - values, values - high), 0)
        for cut in np.flatnonzero(self.at_gap):
            start = self.sketch[cut, -1]
            stop = self.sketch[cut + 1, 0]
            crossed = np.abs(values.clip(start, stop) - (start if upper[cut] else stop))
            distance += crossed / min(n_below[cut], n_above[cut])
        width = self._width(self.sketch[first, 0], self.sketch[last, -1])
        later = self.is_later(column)
        nats = 3 * np.log1p(10 * distance / width)
        if self.tails.size:
            nats += self._tail_nats(values)
        nats = np.where(column.missing | later, 0, nats)
        states = np.where(later, LATER, self.of(values).clip(first, last))
        return nats, np.where(column.missing, self.missing_unit, states)

    def _tail_nats(self, values: Array) -> Array:
        counts = self._unusual_counts
        quantile_levels = np.linspace(0, 1, self.sketch.shape[1])
        ranks = (counts.cumsum() - counts)[:, None] + np.outer(counts, quantile_levels)
        below = np.interp(values, self.sketch.ravel(), ranks.ravel() / counts.sum())
        # In a column that has had zeros, one is no odder than the least other value.
        least = float(np.finfo(float).tiny)
        if self.value_range[0] <= 0:
            least = self.sketch[self.sketch > 0].min(initial=np.inf)
        nats = tails.tail_nats(values, self.tails, below, counts.sum(), least)
        return np.where(np.isin(values, self.sketch[counts == 0, 0]), 0, nats)

    def inherited(self, old: Coding, weights: Array) -> Array:
        rows = super().inherited(old, weights)
        has_moved = self.states() != old.states()
        if isinstance(old, Intervals) and not old.is_empty and has_moved:
            rows[: len(self.counts)] = interpolated(self.means, old.means, weights)
        return rows

    @property
    def value_range(self) -> tuple[float, float]:
        return float(self.sketch[0, 0]), float(self.sketch[-1, -1])

    @staticmethod
    def _width(low: float, high: float) -> float:
        return (high - low) or max(abs(low), 1)

    def _is_possible(self, values: Array) -> Array:
        low, high = self.value_range
        possible = (low <= values) & (values <= high)
        if self.step >= 1:
            possible &= values % 1 == 0
            if not self.atoms.all():
                return possible
        bins = self.of(values)
        is_atom = np.isclose(values, self.sketch[bins, 0], 1e-6, 0)
        return possible & (is_atom | ~self.atoms[bins])
