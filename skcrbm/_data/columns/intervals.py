"""A number in a model of a whole table: each value belongs to one interval alone."""

import math
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ..._kernels.random import Generator
from ..._models.layout import Layout
from ..._typing import Array
from ..cells import Cells
from ..knots import resolution, rounded
from ..outliers import tame_range
from ..partition import cell_edges, cell_starts
from .base import STRAY, Coding, Entries, ExactCoding, Rules, number_labels
from .binned import interpolated, linear_term, ramp_scale

_EVEN_REACH = 2.0
_SKETCH_LENGTH = 65
_SUMMARY_LENGTH = 8192
# A later batch asks for new intervals if one holds this share of it, and so many.
_OVERFULL, _FEWEST_TO_SPLIT = 0.5, 16


@dataclass(frozen=True)
class Intervals(ExactCoding):
    """``cuts`` lie between the intervals, and ``sketch`` has quantiles of each.

    Draws follow the sketch. Scores take an interval's values to be evenly spread.
    """

    cuts: Array = field(default_factory=lambda: np.empty(0))
    counts: Array = field(default_factory=lambda: np.empty(0))
    sketch: Array = field(default_factory=lambda: np.empty((0, _SKETCH_LENGTH)))
    step: float = np.inf

    def updated(self, cells: Cells, rules: Rules) -> "Intervals":
        values = cells.require(self.content).numbers[~cells.blank]
        counted = replace(self, n_blank=self.n_blank + len(cells) - len(values))
        if not len(values):
            return counted
        values = np.sort(np.clip(values, *tame_range(values)))
        step = min(self.step, resolution(values, temporal=self.content == "datetime"))
        n_rows, cuts = self.counts.sum() + len(values), self.cuts
        keeps = not self.is_empty and self._holds(values, rules.n_bins)
        if not self.is_empty:
            values = self._joined_with(values, step)
        if not keeps:
            distinct, counts = np.unique(values, return_counts=True)
            starts = cell_starts(distinct, counts, rules.n_bins, _EVEN_REACH)
            cuts = cell_edges(distinct, counts, starts)[0][1:-1]
        parts = np.split(values, values.searchsorted(cuts))
        sketch = np.array(
            [np.quantile(p, np.linspace(0, 1, _SKETCH_LENGTH)) for p in parts]
        )
        totals = np.array(list(map(len, parts))) * (n_rows / len(values))
        return replace(counted, cuts=cuts, counts=totals, sketch=sketch, step=step)

    @property
    def present_counts(self) -> Array:
        return self.counts

    @property
    def typical(self) -> Array:
        """Each interval's mean."""
        return self.sketch[:, 0] + (self.sketch - self.sketch[:, :1]).mean(axis=1)

    def present_states(self) -> list[Any]:
        return list(pairwise([-np.inf, *self.cuts, np.inf]))[: len(self.counts)]

    def suffixes(self) -> list[str]:
        return [f"~{label}" for label in number_labels(self.typical, self.content)]

    def layout(self) -> Layout:
        ramps = np.full(len(self.cuts), ramp_scale(len(self.counts)))
        return Layout.of_knots(
            linear_term(self.typical, self.counts), ramps, self.n_blank > 0
        )

    def encode(self, cells: Cells) -> list[Entries]:
        return [(self.units_of(cells), np.ones(len(cells)))]

    def units_of(self, cells: Cells) -> Array:
        if self.is_empty:
            return np.zeros(len(cells), np.intp)
        values = cells.require(self.content).numbers
        return np.where(
            cells.blank, self.blank_unit, self.cuts.searchsorted(values, "right")
        )

    def decode(self, units: Array, rng: Generator | None) -> Array:
        if self.is_empty:
            return np.full(len(units), np.nan)
        chances, (low, high) = units[:, : len(self.counts)], self._ends
        if rng is None:
            total = np.maximum(chances.sum(axis=1), np.finfo(float).tiny)
            values = low + chances @ (self.typical - low) / total
            if len(self.counts) == 2 and self._atoms.all():  # A flag has no middle.
                values = self.typical[chances.argmax(axis=1)]
        else:
            states = chances.argmax(axis=1)
            values = self._at_levels(states, rng.uniform(np.empty(len(states))))
        return self.with_blanks(np.clip(rounded(values, self.step), low, high), units)

    def outcomes(self) -> tuple[list[Any], Array, Array]:
        return (
            self.typical.tolist(),
            np.arange(len(self.counts)),
            np.ones(len(self.counts)),
        )

    def is_possible(self, cells: Cells) -> Array:
        if self.is_empty:
            return np.zeros(len(cells), bool)
        values, (low, high) = cells.require(self.content).numbers, self._ends
        states = self.cuts.searchsorted(values, "right")
        exact = ~self._atoms[states] | np.isclose(
            values, self.sketch[states, 0], 1e-6, 0
        )
        whole = values % 1 == 0 if self.step >= 1 else True
        return (
            (low <= values)
            & (values <= high)
            & whole
            & (exact | (self.step >= 1 and not self._atoms.all()))
        )

    def log_share(self, cells: Cells, *, in_units: bool) -> Array:
        """A probability for an atom or a whole number, and else a density."""
        if self.is_empty:
            return np.where(cells.blank, 0, math.log(STRAY))
        values, (low, high) = cells.require(self.content).numbers, self._ends
        states, width = (
            self.cuts.searchsorted(values, "right"),
            (high - low) or max(abs(low), 1),
        )
        edges = np.concatenate([[low], self.cuts, [high]])
        if self.step >= 1:
            edges = np.ceil(np.append(edges[:-1], high + self.step) / self.step)
        alone = self._atoms & (self._atoms.all() or self.step < 1)
        sizes = np.where(alone | (np.diff(edges) == 0), 1, np.diff(edges))
        beyond = np.maximum(np.maximum(low - values, values - high), 0) / width
        outside = np.log(STRAY / width**in_units) - 2 * np.log1p(beyond)
        inside = -np.log(sizes[states]) * in_units
        if not in_units:
            outside = np.where(beyond > 0, -3 * np.log1p(10 * beyond), 0)
        return np.where(
            cells.blank, 0, np.where(self.is_possible(cells), inside, outside)
        )

    def inherited(self, old: Coding, weights: Array) -> Array:
        rows = super().inherited(old, weights)
        if (
            isinstance(old, Intervals)
            and not old.is_empty
            and not np.array_equal(old.cuts, self.cuts)
        ):
            rows[: len(self.counts)] = interpolated(self.typical, old.typical, weights)
        return rows

    @property
    def _ends(self) -> tuple[float, float]:
        return float(self.sketch[0, 0]), float(self.sketch[-1, -1])

    @property
    def _atoms(self) -> Array:
        """Which intervals have had one value alone."""
        return self.sketch[:, 0] == self.sketch[:, -1]

    def _at_levels(self, states: Array, levels: Array) -> Array:
        below, share = np.divmod(levels * (_SKETCH_LENGTH - 1), 1)
        low, high = (
            self.sketch[states, np.minimum(below.astype(int) + k, _SKETCH_LENGTH - 1)]
            for k in (0, 1)
        )
        return low + share * (high - low)

    def _holds(self, values: Array, n_bins: int) -> bool:
        """Whether these intervals will do for further values."""
        states, atoms = self.cuts.searchsorted(values, "right"), self._atoms
        counts = np.bincount(states, minlength=len(atoms)) * ~atoms
        return bool(
            not (atoms[states] & (self.sketch[states, 0] != values)).any()
            and counts.max() < max(_OVERFULL * len(values), _FEWEST_TO_SPLIT)
            and (atoms.all() or 2 * len(atoms) > n_bins)
        )

    def _joined_with(self, values: Array, step: float) -> Array:
        """Sorted values that stand for the earlier ones, which are gone, and these."""
        thinning = min(_SUMMARY_LENGTH / (self.counts.sum() + len(values)), 1)
        earlier = [
            rounded(
                self._at_levels(
                    np.array(state), np.linspace(0, 1, max(round(thinning * count), 1))
                ),
                step,
            ).clip(*self.sketch[state, [0, -1]])
            for state, count in enumerate(self.counts)
        ]
        later = np.linspace(0, len(values) - 1, max(round(thinning * len(values)), 1))
        joined = np.concatenate([*earlier, values[later.round().astype(int)]])
        return np.sort(
            np.append(joined, np.setdiff1d([*self._ends, *values[[0, -1]]], joined))
        )
