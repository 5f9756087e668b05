"""A binned number: each value is shared between its two neighbouring knots."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..._kernels.random import Generator
from ..._models.layout import Layout
from ..._typing import Array
from ..._units.one_of_k import draw_state
from ..cells import Cells
from ..knots import quantile_knots, resolution, rounded
from ..outliers import tame_range
from .base import Coding, Entries, Rules, number_labels

# In robust deviations: the linear term levels off towards this.
_SOFT_LIMIT = 3
# Beyond this many ramps each is scaled down, so that together they weigh the same.
_FULL_RAMPS = 16
_JUMP_SCALE = 2.0
# A later batch splits a bin that holds so many times its share, and so many values.
_OVERFULL, _FEWEST_TO_SPLIT = 4, 8
_MOST_GROWTH = 4
# A knot's own value is drawn only if so many rows had it, so that no draw copies one.
_FEWEST_REPEATS = 3


@dataclass(frozen=True)
class Binned(Coding):
    """``sides`` has, for each knot, its share of the values below, at and above it.

    At ``jumps`` begin the bins that the target asked for.
    """

    knots: Array = field(default_factory=lambda: np.empty(0))
    sides: Array = field(default_factory=lambda: np.empty((0, 3)))
    jumps: Array = field(default_factory=lambda: np.empty(0))
    step: float = np.inf

    def updated(self, cells: Cells, rules: Rules) -> "Binned":
        values = cells.require(self.content).numbers[~cells.blank]
        counted = replace(self, n_blank=self.n_blank + len(cells) - len(values))
        if not len(values):
            return counted
        values = np.clip(values, *tame_range(values))
        jumps = rules.jumps[np.isin(rules.jumps, values).all(axis=1)]
        knots = np.union1d(
            self._new_knots(values, rules.n_bins), [*self.knots, *jumps.flat]
        )
        sides = np.zeros((len(knots), 3))
        sides[knots.searchsorted(self.knots)] = self.sides
        below, share = _between(values, knots)
        shared, flat = share > 0, sides.reshape(-1)
        flat += np.bincount(3 * below + 1 + shared, 1 - share, len(flat))
        flat += np.bincount(3 * (below + shared), share, len(flat))
        step = min(self.step, resolution(values, temporal=self.content == "datetime"))
        starts = np.union1d(self.jumps, jumps[:, 0])
        return replace(counted, knots=knots, sides=sides, jumps=starts, step=step)

    @property
    def present_counts(self) -> Array:
        return self.sides.sum(axis=1)

    def present_states(self) -> list[Any]:
        return [(knot,) for knot in self.knots.tolist()]

    def suffixes(self) -> list[str]:
        return [f"~{label}" for label in number_labels(self.knots, self.content)]

    def layout(self) -> Layout:
        ramp = ramp_scale(len(self.knots))
        ramps = np.where(np.isin(self.knots[:-1], self.jumps), _JUMP_SCALE, ramp)
        line = linear_term(self.knots, self.present_counts)
        return Layout.of_knots(line, ramps, self.n_blank > 0)

    def encode(self, cells: Cells) -> list[Entries]:
        if self.is_empty:
            return [(np.zeros(len(cells), np.intp), np.ones(len(cells)))]
        values, blank = cells.require(self.content).numbers, cells.blank
        below, share = _between(np.where(blank, self.knots[0], values), self.knots)
        return [
            (np.where(blank, self.blank_unit, below), 1 - share),
            (below + 1, share),
        ]

    def decode(self, units: Array, rng: Generator | None) -> Array:
        knots, chances = self.knots, units[:, : len(self.knots)]
        if self.is_empty:
            return np.full(len(units), np.nan)
        if rng is None:
            total = np.maximum(chances.sum(axis=1), np.finfo(float).tiny)
            values = knots[0] + chances @ (knots - knots[0]) / total
        else:
            values = self._drawn_near(chances.argmax(axis=1), rng)
        values = np.clip(rounded(values, self.step), knots[0], knots[-1])
        return self.with_blanks(values, units)

    def inherited(self, old: Coding, weights: Array) -> Array:
        rows = super().inherited(old, weights)
        if isinstance(old, Binned) and not old.is_empty:
            rows[: len(self.knots)] = interpolated(self.knots, old.knots, weights)
        return rows

    def _new_knots(self, values: Array, n_bins: int) -> Array:
        """All quantiles at first; later those for which there is room or need."""
        old, knots = self.knots, quantile_knots(values, n_bins)
        if not len(old) or not len(knots := np.setdiff1d(knots, old)):
            return knots
        bins = old.searchsorted(knots)
        beyond = np.maximum(old[0] - knots, knots - old[-1])
        needed = beyond > np.ptp([*old, *knots]) / n_bins
        if len(old) <= _MOST_GROWTH * n_bins:
            inside = old.searchsorted(values[~np.isin(values, old)])
            limit = max(_OVERFULL * len(values) / n_bins, _FEWEST_TO_SPLIT)
            needed |= np.bincount(inside, minlength=len(old) + 1)[bins] >= limit
        room = max(n_bins + 1 - int(len(old) + needed.sum()), 0)
        needed[np.linspace(0, len(knots) - 1, room).round().astype(int)] = True
        return knots[needed]

    def _drawn_near(self, states: Array, rng: Generator) -> Array:
        """From the triangle of values that share in each state's knot."""
        sides = self.sides.copy()
        sides[:, 1] *= (sides[:, 1] >= _FEWEST_REPEATS) | ~sides[:, [0, 2]].any(axis=1)
        side = draw_state(np.log(np.maximum(sides[states], 1e-30)), rng) - 1
        knots = self.knots[states]
        towards = self.knots[np.clip(states + side, 0, len(self.knots) - 1)]
        return knots + (1 - np.sqrt(rng.uniform(knots))) * (towards - knots)


def _between(values: Array, knots: Array) -> tuple[Array, Array]:
    """The knot at or below each value, and the share that goes to the next."""
    places = np.interp(values, knots, np.arange(len(knots)))
    return places.astype(np.intp), places % 1


def interpolated(values: Array, knots: Array, rows: Array) -> Array:
    """A row for each value, from one for each knot."""
    below, share = _between(values, knots)
    above = np.minimum(below + 1, len(knots) - 1)
    return rows[below] + share[:, None] * (rows[above] - rows[below])


def ramp_scale(n_knots: int) -> float:
    return min(math.sqrt(_FULL_RAMPS / max(n_knots - 1, 1)), 1)


def linear_term(knots: Array, counts: Array) -> Array:
    """At each knot: robustly scaled, softly clipped, and then of variance 1."""
    if len(knots) < 2:
        return np.zeros(len(knots))
    shares, places = counts / counts.sum(), (knots - knots[0]) / (knots[-1] - knots[0])
    low, median, high = np.interp(
        [0.25, 0.5, 0.75], shares.cumsum() - shares / 2, places
    )
    # Where one value fills the middle half, the quartiles say nothing of the others.
    crowded = shares.max() > 0.5 or high == low
    spread = _deviation(places, shares) if crowded else (high - low) / 1.35
    scaled = (places - median) / spread
    line = scaled / np.hypot(1, scaled / _SOFT_LIMIT)
    return line / _deviation(line, shares)


def _deviation(values: Array, shares: Array) -> float:
    return math.sqrt(shares @ np.square(values - shares @ values)) or 1.0
