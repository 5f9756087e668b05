"""A category: one state for each level, with the rare ones pooled."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..._kernels.random import Generator
from ..._models.layout import Layout
from ..._typing import Array
from ..cells import Cells, parsed
from .base import MEAN, STRAY, Entries, ExactCoding, Rules

# A level needs one row in so many to be kept, but no fewer or more than these.
_ROWS_TO_A_LEVEL, _FEWEST_ROWS, _MOST_ROWS_ASKED = 200, 2, 5
_MOST_LEVELS = 10_000
_MOST_REMEMBERED = 1000
#: From this many levels on there is always a pool, since their mean is no sparse row.
WIDE = 256
_POOL = "pool"


@dataclass(frozen=True)
class Category(ExactCoding):
    """Its states are the ``levels``, then any pool, then any absence.

    The pool has had ``n_pooled`` rows. Draws from it take the commonest ``rare``
    levels.
    """

    levels: list[Any] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    rare: list[Any] = field(default_factory=list)
    rare_counts: list[int] = field(default_factory=list)
    n_pooled: int = 0
    has_pool: bool = False

    def updated(self, cells: Cells, rules: Rules) -> "Category":
        codes, values = self._coded(cells)
        counts = Counter(
            dict(
                zip(
                    self.levels + self.rare, self.counts + self.rare_counts, strict=True
                )
            )
        )
        for value, count in zip(
            values,
            np.bincount(codes + 1, minlength=len(values) + 1)[1:].tolist(),
            strict=True,
        ):
            counts[value] += count
        n_rows = sum(self.counts) + self.n_pooled + int((codes >= 0).sum())
        least = min(max(n_rows // _ROWS_TO_A_LEVEL, _FEWEST_ROWS), _MOST_ROWS_ASKED)
        known = set(self.levels)
        others = sorted(+counts, key=lambda level: (-counts[level], _order(level)))
        others = [level for level in others if level not in known]
        n_common = sum(counts[level] >= least for level in others)
        if rules.streaming or n_common + 1 == len(others):
            n_common = len(others)
        n_common = min(n_common, _MOST_LEVELS - len(known))
        levels = sorted(self.levels + others[:n_common], key=_order)
        rare = others[n_common:][:_MOST_REMEMBERED]
        return replace(
            self,
            n_blank=self.n_blank + int((codes < 0).sum()),
            levels=levels,
            counts=[counts[level] for level in levels],
            rare=rare,
            rare_counts=[counts[level] for level in rare],
            n_pooled=n_rows - sum(counts[level] for level in levels),
            has_pool=self.has_pool or bool(rare) or len(levels) >= WIDE,
        )

    @property
    def present_counts(self) -> Array:
        return np.array(self.counts + [self.n_pooled] * self.has_pool, float)

    def present_states(self) -> list[Any]:
        return [(level,) for level in self.levels] + [_POOL] * self.has_pool

    def suffixes(self) -> list[str]:
        whole = [
            int(n) if type(n) is float and n.is_integer() else n for n in self.levels
        ]
        return [f"={level}" for level in whole] + [" rare"] * self.has_pool

    def layout(self) -> Layout:
        return Layout.of_units(["one_of_k"] * self.n_units)

    def encode(self, cells: Cells) -> list[Entries]:
        return [(self.units_of(cells), np.ones(len(cells)))]

    def units_of(self, cells: Cells) -> Array:
        if self.is_empty:
            return np.zeros(len(cells), np.intp)
        codes, values = self._coded(cells)
        unit_of = {level: unit for unit, level in enumerate(self.levels)}
        other = len(self.levels) if self.has_pool else MEAN
        blank = (
            other if len(self.levels) >= WIDE and not self.n_blank else self.blank_unit
        )
        return np.array([*(unit_of.get(value, other) for value in values), blank])[
            codes
        ]

    def decode(self, units: Array, rng: Generator | None) -> Array:
        states, n_levels = units.argmax(axis=1), len(self.levels)
        # A pool that has had no row stands for the commonest level.
        rare = (
            self.rare or [self.levels[int(np.argmax(self.counts))]]
            if not self.is_empty
            else []
        )
        values = np.array([*self.levels, *rare[: self.has_pool], np.nan], object)[
            states
        ]
        if rng and self.rare:
            ends = np.cumsum(self.rare_counts)
            draws = (
                rng.uniform(np.empty(np.count_nonzero(states == n_levels))) * ends[-1]
            )
            values[states == n_levels] = np.array(rare, object)[
                ends.searchsorted(draws, "right")
            ]
        return values

    def outcomes(self) -> tuple[list[Any], Array, Array]:
        counts, n_levels = np.array(self.rare_counts, float), len(self.levels)
        states = np.append(np.arange(n_levels), np.full(len(counts), n_levels))
        return (
            self.levels + self.rare,
            states,
            np.append(np.ones(n_levels), counts / counts.sum()),
        )

    def is_possible(self, cells: Cells) -> Array:
        return ~cells.blank & (self.log_share(cells, in_units=True) > math.log(STRAY))

    def log_share(self, cells: Cells, *, in_units: bool) -> Array:
        if self.is_empty:
            return np.where(cells.blank, 0, math.log(STRAY))
        (codes, values), n_pooled = self._coded(cells), self.n_pooled
        shares = dict.fromkeys(self.levels, 1.0)
        shares |= {
            level: n / n_pooled
            for level, n in zip(self.rare, self.rare_counts, strict=True)
        }
        found = np.array([*(shares.get(value, STRAY) for value in values), 1])
        # Where many levels are rare, as IDs are, one more is nothing odd.
        return np.log(
            found if in_units else np.where(found < 1, 1 if n_pooled else STRAY, 1)
        )[codes]

    def _coded(self, cells: Cells) -> tuple[Array, list[Any]]:
        """Digits that were text in ``fit`` may be read as numbers from other rows."""
        if (self.content, cells.content) == ("text", "number"):
            known = self.levels + self.rare
            spelt = [
                (parsed(level), level) for level in known if parsed(level) is not None
            ]
            if spelt and len(spelling := dict(spelt)) == len(spelt):
                codes, numbers = cells.coded()
                return codes, [spelling.get(number, number) for number in numbers]
        return cells.require(self.content).coded()


def _order(level: Any) -> tuple[int, Any]:
    return 2 * isinstance(level, bytes) + isinstance(level, str), level
