"""Where a column's range is cut: into disjoint bins, or at knots that share values."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtr

from .._rows.statistics import median_and_spread
from .._typing import Array

#: The limit on a column's bins or levels. Their weights grow with it.
MOST_STATES = 10_000
#: The range of bins that "auto" chooses from, unless it has many thousands of rows.
FEWEST_BINS = 4
MOST_BINS = 32
# In deviations: thin-tailed bins of a normal column are of one width out to here.
_EVEN_REACH = 2.6
# The most disjoint bins. They must be finer than knots, between which values are
# interpolated.
_MOST_INTERVALS = 48
#: The fewest rows to learn a bin from, or to call a value recurring.
FEWEST_ROWS = 4
#: The most bins of all columns together. It bounds the weights of a table with hundreds
#: of columns.
MOST_BINS_IN_ALL = 4096
# The width of a wide gap with one row beyond it, in spreads. Hardly any normal sample
# has one. It falls as the root of the rows beyond, to an eighth.
_WIDE_GAP = 2.0
# A stream's bin is overfull once it gets this many times its share of the new rows.
_OVERFULL = 4
# The fewest cuts for each one that lies in a wide gap. The others follow the rows.
_CUTS_TO_A_GAP = 4
# The rows in a knot's bin, which are enough to learn its ramp. A curve needs at least 8
# bins, and beyond 128 only the time grows.
_ROWS_TO_A_KNOT = 32
_FEWEST_KNOT_BINS = 8
_MOST_KNOT_BINS = 128
# The quantiles kept of each bin. Its square is the length of a stream's summary.
_SKETCH_LENGTH = 65
# In seconds or in the column's own unit: days, whole numbers, and decimals.
_RESOLUTIONS = 86_400, 1, 0.1, 0.01, 0.001, 0.0001


@dataclass(frozen=True)
class Bins:
    """Disjoint bins, with ``cuts`` between them and a ``sketch`` of quantiles for each.

    ``at_gap`` marks the cuts that lie in a wide gap between the training values. Each
    column of ``ties`` has a value that recurs, and the places at which it starts and
    stops. A place is the number of a bin plus a level within it.
    """

    cuts: Array = field(default_factory=lambda: np.empty(0))
    at_gap: Array = field(default_factory=lambda: np.empty(0, bool))
    counts: Array = field(default_factory=lambda: np.empty(0))
    sketch: Array = field(default_factory=lambda: np.empty((0, 2)))
    ties: Array = field(default_factory=lambda: np.empty((3, 0)))

    @property
    def atoms(self) -> Array:
        """Which bins have had a single value."""
        return self.sketch[:, 0] == self.sketch[:, -1]

    def of(self, values: Array) -> Array:
        """The bin of each value."""
        return self.cuts.searchsorted(values, "right")

    def supports(self) -> tuple[Array, Array]:
        """Where each bin starts and stops: at the cuts, but not far into a gap."""
        first, last = self.sketch[:, [0, -1]].T
        to_cuts = np.append(np.inf, first[1:] - self.cuts)
        to_cuts = np.minimum(to_cuts, np.append(self.cuts - last[:-1], np.inf))
        margins = np.maximum(last - first, to_cuts)
        starts = np.maximum(self.cuts, (first - margins)[1:])
        stops = np.minimum(self.cuts, (last + margins)[:-1])
        return (
            np.append(first[0], np.where(self.at_gap, starts, self.cuts)),
            np.append(np.where(self.at_gap, stops, self.cuts), last[-1]),
        )

    def quantiles(self, bins: Array, quantile_levels: Array) -> Array:
        """For each of these bins, its quantile at the level that goes with it."""
        last = self.sketch.shape[1] - 1
        below, share = np.divmod(quantile_levels * last, 1)
        low = self.sketch[bins, below.astype(int)]
        high = self.sketch[bins, np.minimum(below.astype(int) + 1, last)]
        found = low + share * (high - low)
        if not self.ties.size:
            return found
        places = np.minimum(bins + quantile_levels, np.nextafter(bins + 1.0, 0))
        value, start, stop = self.ties[
            :, self.ties[1].searchsorted(places, "right") - 1
        ]
        return np.where((start <= places) & (places < stop), value, found)


def learn_bins(
    values: Array,
    n_bins: int,
    earlier: Bins | None,
    step: float,
    *,
    may_keep: bool = True,
) -> Bins:
    """About ``n_bins`` bins, which are thinner in the tails than quantiles would be.

    The ``earlier`` bins are kept while they suit the new values, whose resolution is
    ``step``.
    """
    values = np.sort(values)
    n_rows = len(values) + (0 if earlier is None else earlier.counts.sum())
    if earlier is not None:
        keeps_cuts = may_keep and _still_suit(earlier, values, n_bins)
        values = _pooled(earlier, values, step)
    if earlier is not None and keeps_cuts:
        cuts = earlier.cuts
        at_gap = earlier.at_gap
    else:
        quantiles, fences, gaps = _bin_starts(values, n_bins, thin_tails=True)
        starts = np.unique(np.r_[quantiles, fences, gaps])
        below, above = values[np.array([starts - 1, starts])]
        # Halfway between neighbouring floats may round down to the lower one.
        cuts = np.maximum(above - (above - below) / 2, np.nextafter(below, np.inf))
        at_gap = np.isin(starts, gaps)
    parts = np.split(values, values.searchsorted(cuts))
    counts = np.array(list(map(len, parts))) * (n_rows / len(values))
    return Bins(cuts, at_gap, counts, np.array(list(map(_sketch, parts))), _ties(parts))


def quantile_knots(values: Array, n_bins: int) -> Array:
    """The first of the sorted values in each of about ``n_bins`` bins, and the last.

    At a wide gap and around a frequent value, both sides of the cut are knots.
    """
    quantiles, fences, gaps = _bin_starts(values, n_bins, thin_tails=False)
    abrupt = np.r_[0, fences, gaps]
    return np.unique(values[np.r_[quantiles, abrupt, abrupt - 1]])


def _wide_gaps(values: Array, n_bins: int) -> Array:
    """Indices of sorted values that follow a wide gap; about n_bins / 4 at most.

    A bin that spanned one would take a rare group for the ordinary values. Each side
    of a gap is searched again, on its own scale.
    """
    found: list[int] = []
    pending = [(0, len(values))]
    while pending and len(found) <= n_bins // _CUTS_TO_A_GAP:
        start, stop = pending.pop(0)
        gaps = np.diff(values[start:stop])
        if not gaps.any():
            continue
        n_below = np.arange(1, len(gaps) + 1)
        n_beyond = np.minimum(np.minimum(n_below, n_below[::-1]), _SKETCH_LENGTH)
        # Whole numbers all lie one apart, and that is no gap.
        widths = (gaps - np.median(gaps[gaps > 0])) * np.sqrt(n_beyond)
        if widths.max() > _WIDE_GAP * median_and_spread(values[start:stop])[1]:
            found.append(start + int(widths.argmax()) + 1)
            pending += [(start, found[-1]), (found[-1], stop)]
    return np.array(found, np.intp)


def overfull(bins: Array, n_bins: int, n_values: int) -> Array:
    """Which bins get four times their share of a stream's next ``n_values``."""
    limit = _OVERFULL * max(n_values / max(n_bins, 2 * _OVERFULL), FEWEST_ROWS)
    return np.bincount(bins, minlength=n_bins) >= limit


def auto_knots(n_rows: float, n_columns: int) -> int:
    """One bin for 32 rows from 8 to 32 bins, then half the root of the rows up to 128.

    Many columns get fewer. A stream, whose rows are infinite, gets 32.
    """
    count = min(max(n_rows / _ROWS_TO_A_KNOT, _FEWEST_KNOT_BINS), MOST_BINS)
    if math.isfinite(n_rows):
        count = max(count, min(math.sqrt(n_rows) / 2, _MOST_KNOT_BINS))
    return int(min(count, MOST_BINS_IN_ALL / n_columns))


def auto_intervals(n_rows: float, n_columns: int) -> int:
    """The root of the rows, up to 48. Many columns get fewer."""
    count = min(math.sqrt(n_rows), _MOST_INTERVALS, MOST_BINS_IN_ALL / n_columns)
    return round(max(count, FEWEST_BINS))


def resolution(values: Array, content: str) -> float:
    """The coarsest usual step of which all values are multiples, or else 0."""
    for step in _RESOLUTIONS[0 if content == "datetime" else 1 :]:
        multiples = values / step
        # Decimals are not exact, least of all in float32.
        slack = 0 if step >= 1 else np.minimum(1e-7 * np.abs(multiples), 0.01)
        if (np.abs(multiples - multiples.round()) <= slack).all():
            return float(step)
    return 0.0


def rounded(values: Array, step: float) -> Array:
    if step >= 1:
        return np.round(values / step) * step
    return np.round(values, round(-math.log10(step))) if step else values


def _bin_starts(
    values: Array, n_bins: int, *, thin_tails: bool
) -> tuple[Array, Array, Array]:
    """The indices of sorted values at which bins start, except for the first bin.

    They start at quantiles, at the fences around each value that would fill a bin
    alone, and after wide gaps.
    """
    _, places, counts = np.unique(values, return_index=True, return_counts=True)
    are_few = len(counts) <= n_bins and counts.mean() >= FEWEST_ROWS
    frequent = are_few | (counts >= max(len(values) / n_bins, FEWEST_ROWS))
    rest = np.where(frequent, 0, counts)
    n_shared = n_bins
    if frequent.any():
        n_shared = max(min(n_bins - frequent.sum(), rest.sum() // (2 * FEWEST_ROWS)), 2)
    ranks = _quantile_ranks(rest.sum(), n_shared, thin_tails=thin_tails)
    alone = np.flatnonzero(frequent)
    quantiles, fences = (
        places[at[(at > 0) & (at < len(places))]]
        for at in (
            (rest.cumsum() - rest / 2).searchsorted(ranks),
            np.r_[alone, alone + 1],
        )
    )
    return quantiles, fences, _wide_gaps(values, n_bins)


def _quantile_ranks(n_rows: int, n_bins: int, *, thin_tails: bool) -> Array:
    """How many rows lie below each cut."""
    cuts = np.arange(1, n_bins)
    if not thin_tails:
        return n_rows * cuts / n_bins
    quantile_levels = ndtr(np.linspace(-_EVEN_REACH, _EVEN_REACH, n_bins + 1))
    ranks = (
        n_rows
        * (quantile_levels[1:-1] - quantile_levels[0])
        / (quantile_levels[-1] - quantile_levels[0])
    )
    # A bin of one row would hand that row's value out.
    least = min(FEWEST_ROWS, n_rows / n_bins)
    return ranks.clip(least * cuts, n_rows - least * (n_bins - cuts))


def _ties(parts: list[Array]) -> Array:
    """The values that recur in each sorted bin, laid out as ``Bins.ties``.

    Where most values occur once, as identifiers do, a pair may be one row twice.
    """
    found = []
    for number, values in enumerate(parts):
        distinct, first, counts = np.unique(
            values, return_index=True, return_counts=True
        )
        places = number + np.array([first, first + counts]) / len(values)
        found.append(np.vstack([distinct, places, counts]))
    *ties, counts = np.hstack(found)
    mostly_once = 2 * (counts == 1).sum() > counts.sum()
    return np.array(ties)[:, counts >= (FEWEST_ROWS if mostly_once else 2)]


def _sketch(values: Array) -> Array:
    """The quantiles of one bin's sorted values.

    Of those that occur once, only some give the curve its shape. All of them together
    would be a copy of the column.
    """
    ranks = np.arange(len(values))
    tied = np.diff(values) == 0
    kept = np.append(tied, True) | np.append(True, tied)
    kept[:: 2 * FEWEST_ROWS] = True
    knots = ranks[kept]
    if len(knots) == 1:
        return np.full(_SKETCH_LENGTH, values[0])
    # Each piece is bent to have the mean of its values. A straight one would draw far
    # too much from between the largest two values of a long tail.
    starts = values[knots[:-1]]
    rises = np.diff(values[knots])
    above = np.add.reduceat(values[:-1] - np.repeat(starts, np.diff(knots)), knots[:-1])
    means = (above + rises) / (np.diff(knots) + 1)
    powers = np.divide(rises, means, out=np.full(len(rises), 2.0), where=means > 0) - 1
    wanted = np.linspace(0, ranks[-1], _SKETCH_LENGTH)
    pieces = np.minimum(knots.searchsorted(wanted, "right"), len(rises)) - 1
    shares = (wanted - knots[pieces]) / np.diff(knots)[pieces]
    found = starts[pieces] + rises[pieces] * shares ** powers[pieces]
    return np.append(np.minimum(found, values[knots[1:]][pieces])[:-1], values[-1])


def _still_suit(bins: Bins, values: Array, n_bins: int) -> bool:
    """Whether a stream's next values can be counted in without moving any cut."""
    own = bins.of(values)
    starts, stops = bins.supports()
    width = np.ptp(bins.sketch) / n_bins
    return bool(
        not (bins.atoms[own] & (bins.sketch[own, 0] != values)).any()
        and not ((values < starts[own] - width) | (values > stops[own] + width)).any()
        and not overfull(own[~bins.atoms[own]], 2, len(values)).any()
        and (bins.atoms.all() or 2 * len(bins.counts) > n_bins)
    )


def _pooled(bins: Bins, values: Array, step: float) -> Array:
    """A sorted sample of these values, and of earlier ones from their sketch."""
    thinning = min(_SKETCH_LENGTH**2 / (bins.counts.sum() + len(values)), 1)

    def quantile_levels(count: float) -> Array:
        return np.linspace(0, 1, max(round(thinning * count), 1))

    parts = [
        values[(quantile_levels(len(values)) * (len(values) - 1)).round().astype(int)]
    ]
    for number, count in enumerate(bins.counts):
        earlier = rounded(
            bins.quantiles(np.array(number), quantile_levels(count)), step
        )
        parts.append(earlier.clip(*bins.sketch[number, [0, -1]]))
    pooled = np.concatenate(parts)
    extremes = [bins.sketch[0, 0], bins.sketch[-1, -1], values[0], values[-1]]
    return np.sort(np.append(pooled, np.setdiff1d(extremes, pooled)))
