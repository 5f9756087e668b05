"""A number that stays one unit, beside a flag for its absence."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._frames.column import Column
from ..._kernels.random import Generator
from ..._rbm.layout import Layout
from ..._typing import Array
from .base import Coding, Entries, NumericCoding, Rules


@dataclass(frozen=True)
class Number(NumericCoding):
    """A missing value is encoded as ``fill``; if that is NaN, the model infers it.

    In a binned table, a ``two_valued`` column gets a Bernoulli unit, filled with its
    mean. Its flag then serves as the other columns' state of absence does.
    """

    stored_names = (
        "content n_missing step spacing origins clock two_valued count fill low high"
    )

    two_valued: bool = False
    count: int = 0
    fill: float = np.nan
    low: float = np.inf
    high: float = -np.inf

    def with_values(self, values: Array, rules: Rules) -> "Number":
        starts_filling = self.two_valued and self.is_empty
        return replace(
            self,
            count=self.count + len(values),
            fill=float(values.mean()) if starts_filling else self.fill,
            low=min(self.low, float(values[0])),
            high=max(self.high, float(values[-1])),
        )

    @property
    def present_counts(self) -> Array:
        return np.array([self.count])

    @property
    def n_entries(self) -> int:
        return self.n_units

    @property
    def is_plain_number(self) -> bool:
        return self.content == "number"

    def present_states(self) -> list[Any]:
        return [()]

    def suffixes(self) -> list[str]:
        return [""]

    def layout(self) -> Layout:
        kinds = ["bernoulli" if self.two_valued else "", "bernoulli"]
        return Layout.of_units(kinds[: self.n_units])

    def encode(self, column: Column) -> list[Entries]:
        units = np.zeros(len(column), np.intp)
        values = np.where(column.missing, self.fill, self.numbers(column))
        return [(units, values), (units + 1, column.missing)][: self.n_units]

    def decode(self, units: Array, rng: Generator | None) -> Array:
        values = self.valid(units[:, 0], self.low, self.high, drawn=bool(rng))
        return self.unless_absent(values, units)

    def inherited(self, old: Coding, weights: Array) -> Array:
        return np.vstack([weights, np.zeros_like(weights[0])])[self.sources(old)]
