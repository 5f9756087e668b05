"""A number that stays one unit, beside a flag for its absence."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._kernels.random import Generator
from ..._models.layout import Layout
from ..._typing import Array
from ..cells import Cells
from ..knots import resolution, rounded
from ..outliers import tame_range
from .base import Coding, Entries, Rules


@dataclass(frozen=True)
class Number(Coding):
    """A blank stands at ``fill``. A ``two_valued`` one gets a Bernoulli unit."""

    two_valued: bool = False
    count: int = 0
    fill: float = 0.0
    low: float = np.inf
    high: float = -np.inf
    step: float = np.inf

    def updated(self, cells: Cells, rules: Rules) -> "Number":
        values = cells.require(self.content).numbers[~cells.blank]
        counted = replace(self, n_blank=self.n_blank + len(cells) - len(values))
        if not len(values):
            return counted
        (low, high), count = tame_range(values), self.count + len(values)
        mean = low + float(np.clip(values - low, 0, high - low).mean())
        return replace(
            counted,
            count=count,
            fill=self.fill + len(values) / count * (mean - self.fill),
            low=min(self.low, low),
            high=max(self.high, high),
            step=min(
                self.step, resolution(values, temporal=self.content == "datetime")
            ),
        )

    @property
    def present_counts(self) -> Array:
        return np.array([self.count])

    def present_states(self) -> list[Any]:
        return [()]

    def suffixes(self) -> list[str]:
        return [""]

    def layout(self) -> Layout:
        kinds = ["bernoulli" if self.two_valued else "", "bernoulli"]
        return Layout.of_units(kinds[: self.n_units])

    def encode(self, cells: Cells) -> list[Entries]:
        units = np.zeros(len(cells), np.intp)
        if self.is_empty:
            return [(units + 1, np.ones(len(cells)))]
        values = np.where(cells.blank, self.fill, cells.require(self.content).numbers)
        return [(units, values), (units + 1, cells.blank)][: self.n_units]

    def decode(self, units: Array, rng: Generator | None) -> Array:
        if self.is_empty:
            return np.full(len(units), np.nan)
        values = np.clip(rounded(units[:, 0], self.step), self.low, self.high)
        return self.with_blanks(values, units)

    def inherited(self, old: Coding, weights: Array) -> Array:
        return np.vstack([weights, np.zeros_like(weights[0])])[self.sources(old)]
