"""A binned number: each value is shared between its two neighbouring knots."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..._frames.column import Column
from ..._kernels.random import Generator
from ..._rbm.layout import Layout
from ..._rbm.units.one_of_k import draw_state
from ..._typing import Array
from ..binning import FEWEST_ROWS, overfull, quantile_knots
from ..far_values import compress, expand, learn_map
from .base import Coding, Entries, NumericCoding, Rules

# In robust deviations: the linear term levels off towards this, as in RealMLP.
_SOFT_LIMIT = 3
# The most ramps that have the scale 1. More are scaled down, so that together they
# still weigh as the line does.
_UNSCALED_RAMPS = 16
# A stream's overfull bins are split until it has this many times ``n_bins`` knots.
_MOST_GROWTH = 4
# The size of the sample of a column's states in which its far values are found.
_SAMPLE_SIZE = 1024


@dataclass(frozen=True)
class Binned(NumericCoding):
    """A number that is encoded piecewise linearly between ``knots``.

    For each knot, ``sides`` has its shares of the values below, at and above it.
    """

    stored_names = "content n_missing step spacing origins clock knots sides"

    knots: Array = field(default_factory=lambda: np.empty(0))
    sides: Array = field(default_factory=lambda: np.empty((0, 3)))

    def with_values(self, values: Array, rules: Rules) -> "Binned":
        knots = np.union1d(self.knots, self._new_knots(values, rules.n_bins))
        sides = np.zeros((len(knots), 3))
        sides[knots.searchsorted(self.knots)] = self.sides
        below, share = _between(values, knots)
        shared = share > 0
        np.add.at(sides, (below, 1 + shared), 1 - share)
        np.add.at(sides, (below + shared, 0 * below), share)
        return replace(self, knots=knots, sides=sides)

    @property
    def present_counts(self) -> Array:
        return self.sides.sum(axis=1)

    @property
    def n_entries(self) -> int:
        return 2

    @property
    def recurring_values(self) -> Array:
        return self.knots[self.sides[:, 1] > 1]

    def present_states(self) -> list[Any]:
        return [(knot,) for knot in self.knots.tolist()]

    def suffixes(self) -> list[str]:
        return self.labels(self.knots)

    def layout(self) -> Layout:
        ramps = np.full(len(self.knots[1:]), ramp_scale(len(self.knots)))
        line = linear_term(self.knots, self.present_counts)
        return Layout.of_knots(line, ramps, self.n_missing > 0, self.knots)

    def encode(self, column: Column) -> list[Entries]:
        units, shares = JointKnots([self]).encode(self.numbers(column)[:, None])
        return list(zip(units[:, :, 0], shares[:, :, 0], strict=True))

    def decode(self, units: Array, rng: Generator | None) -> Array:
        probabilities = units[:, : len(self.knots)]
        if rng is None:
            values = typical_values(probabilities, self.knots, self.present_counts)
        else:
            values = self._drawn_near(probabilities.argmax(axis=1), rng)
        values = self.valid(values, self.knots[0], self.knots[-1], drawn=bool(rng))
        return self.unless_absent(values, units)

    def inherited(self, old: Coding, weights: Array) -> Array:
        rows = super().inherited(old, weights)
        if isinstance(old, Binned) and not old.is_empty:
            rows[: len(self.knots)] = interpolated(self.knots, old.knots, weights)
        return rows

    def _new_knots(self, values: Array, n_bins: int) -> Array:
        """All quantiles of a stream's first batch; later, those up to ``n_bins``.

        Knots that extend the range or split an overfull bin are always added. None is
        removed, so what the model has learned stays as it is.
        """
        old = self.knots
        knots = np.setdiff1d(quantile_knots(values, n_bins), old)
        if not (len(old) and len(knots)):
            return knots
        beyond = np.maximum(old[0] - knots, knots - old[-1])
        needed = beyond > np.ptp([*old, *knots]) / n_bins
        if len(old) <= _MOST_GROWTH * n_bins:
            between = old.searchsorted(values[~np.isin(values, old)])
            full = np.flatnonzero(overfull(between, n_bins, len(values)))
            needed |= np.isin(old.searchsorted(knots), full)
        room = max(n_bins + 1 - int(len(old) + needed.sum()), 0)
        needed[np.linspace(0, len(knots) - 1, room).round().astype(int)] = True
        needed[[0, -1]] |= beyond[[0, -1]] > 0
        return knots[needed]

    def _drawn_near(self, states: Array, rng: Generator) -> Array:
        """Draw from a triangular density that peaks at each state's knot.

        The knot itself is drawn only if it recurred, so that no draw copies a row.
        """
        sides = self.sides.copy()
        sides[:, 1] *= (sides[:, 1] >= FEWEST_ROWS) | ~sides[:, [0, 2]].any(axis=1)
        side = draw_state(np.log(np.maximum(sides[states], 1e-30)), rng) - 1
        knots = self.knots[states]
        towards = self.knots[np.clip(states + side, 0, len(self.knots) - 1)]
        return knots + (1 - np.sqrt(rng.uniform(knots))) * (towards - knots)


class JointKnots:
    """The knots of several columns, so that one search places all the cells of a row.

    Complex numbers sort by their real part first, which here is the column's number.
    """

    def __init__(self, codings: Sequence[Binned]) -> None:
        sizes = np.array([len(coding.knots) for coding in codings])
        self._knots = np.concatenate([coding.knots for coding in codings])
        self._keys = np.repeat(np.arange(len(sizes)), sizes) + 1j * self._knots
        self._starts = sizes.cumsum() - sizes
        self._low = self._knots[self._starts]
        self._high = self._knots[sizes.cumsum() - 1]
        self._widths = np.diff(self._knots, append=0)
        self._widths[sizes.cumsum() - 1] = 1
        self._missing_units = np.array([coding.missing_unit for coding in codings])

    def encode(self, values: Array) -> tuple[Array, Array]:
        """Each cell's two units within its column, and their shares."""
        inside = np.minimum(np.fmax(values, self._low), self._high)
        keys = np.arange(len(self._low)) + 1j * inside
        below = self._keys.searchsorted(keys, "right") - 1
        share = (inside - self._knots[below]) / self._widths[below]
        below -= self._starts
        first = np.where(values != values, self._missing_units, below)
        return np.array([first, below + 1]), np.array([1 - share, share])


def _between(values: Array, knots: Array) -> tuple[Array, Array]:
    """The knot at or below each value, and the share that goes to the next."""
    places = np.interp(values, knots, np.arange(len(knots)))
    return places.astype(np.intp), places % 1


def interpolated(values: Array, knots: Array, rows: Array) -> Array:
    """Interpolate linearly at ``values`` between ``rows``, one for each knot."""
    below, share = _between(values, knots)
    above = np.minimum(below + 1, len(knots) - 1)
    return rows[below] + share[:, None] * (rows[above] - rows[below])


def typical_values(
    probabilities: Array, values: Array, counts: Array | None = None
) -> Array:
    """Each row's mean of the states' ``values``.

    Given the states' ``counts``, far values are compressed for the mean. Otherwise
    the small probability of one typo would move every row.
    """
    knots = None
    if counts is not None:
        repeats = np.ceil(_SAMPLE_SIZE * counts / counts.sum()).astype(int)
        knots = learn_map(np.repeat(values, repeats))
    values = values if knots is None else compress(values, knots)
    total = np.maximum(probabilities.sum(axis=1), np.finfo(float).tiny)
    centre = values[len(values) // 2]
    means = centre + probabilities @ (values - centre) / total
    return means if knots is None else expand(means, knots)


def ramp_scale(n_knots: int) -> float:
    """Beyond 16 ramps each is scaled down, so that together they weigh the same."""
    return min(math.sqrt(_UNSCALED_RAMPS / max(n_knots - 1, 1)), 1)


def linear_term(knots: Array, counts: Array, limit: float = _SOFT_LIMIT) -> Array:
    """Each knot's value, robustly scaled, softly compressed, and then standardised."""
    if len(knots) < 2:
        return np.zeros(len(knots))
    shares = counts / counts.sum()
    quantile_levels = shares.cumsum() - shares / 2
    offsets = knots - knots[quantile_levels.searchsorted(0.5).clip(max=len(knots) - 1)]
    low, median, high = np.interp([0.25, 0.5, 0.75], quantile_levels, offsets)
    spread = (high - low) / 1.35
    # Where one value fills the middle half, the quartiles say nothing of the others.
    if shares.max() > 0.5 or not spread:
        spread = np.sort(np.abs(offsets))[len(knots) // 2]
    scaled = (offsets - median) / spread
    line = scaled / np.hypot(1, scaled / limit)
    return line / (math.sqrt(shares @ np.square(line - shares @ line)) or 1)
