"""What a coding of one column provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from ..._kernels.random import Generator
from ..._models.layout import Layout
from ..._typing import Array
from ..cells import Cells

#: For every row, a unit and its value.
Entries: TypeAlias = tuple[Array, Array]
#: In place of a unit: all of them, at the column's mean.
MEAN = -1
#: The state of a blank. Any other state of a group is a tuple.
ABSENT = "absent"
#: The probability of a value that training has ruled out, so that its score is finite.
STRAY = 1e-6


@dataclass(frozen=True)
class Rules:
    """What a column is to learn by. A stream keeps what may become common later."""

    n_bins: int
    streaming: bool = False
    jumps: Array = field(default_factory=lambda: np.empty((0, 2)))


@dataclass(frozen=True)
class Coding(ABC):
    """It starts empty, and learns through ``updated``. Its fields are stored by name.

    If it has seen any of ``n_blank`` blanks, its last unit stands for them.
    """

    content: str
    n_blank: int = 0

    @abstractmethod
    def updated(self, cells: Cells, rules: Rules) -> "Coding":
        """With these cells counted in. It may gain states, or lay them out anew."""

    @property
    @abstractmethod
    def present_counts(self) -> Array:
        """The rows that each state has had, but for absence."""

    @abstractmethod
    def present_states(self) -> list[Any]:
        """What identifies each of those states from one update to the next."""

    @abstractmethod
    def suffixes(self) -> list[str]:
        """What follows the column's name in the name of each."""

    @abstractmethod
    def layout(self) -> Layout: ...

    @abstractmethod
    def encode(self, cells: Cells) -> list[Entries]: ...

    @abstractmethod
    def decode(self, units: Array, rng: Generator | None) -> Array:
        """Numbers or objects, with NaN for a blank: drawn, or else typical ones."""

    @property
    def n_units(self) -> int:
        return len(self.present_counts) + (self.n_blank > 0)

    @property
    def is_empty(self) -> bool:
        return not self.present_counts.any()

    @property
    def mean(self) -> Array:
        counts = np.append(self.present_counts, self.n_blank)[: self.n_units]
        return counts / counts.sum()

    @property
    def blank_unit(self) -> int:
        return self.n_units - 1 if self.n_blank else MEAN

    def states(self) -> list[Any]:
        return [*self.present_states(), ABSENT][: self.n_units]

    def names(self, column: str) -> list[str]:
        return [column + end for end in [*self.suffixes(), " absent"][: self.n_units]]

    def sources(self, old: "Coding") -> Array:
        """Each unit's place in an earlier coding, or -1."""
        places = {state: unit for unit, state in enumerate(old.states())}
        return np.array([places.get(state, -1) for state in self.states()], np.intp)

    def inherited(self, old: "Coding", weights: Array) -> Array:
        """Weights for these units that act as those for the ``old`` ones did."""
        return np.vstack([weights, old.mean @ weights])[self.sources(old)]

    def with_blanks(self, values: Array, units: Array) -> Array:
        """``values``, but blank where absence is the likeliest."""
        return np.where(units[:, -1] > 0.5, np.nan, values) if self.n_blank else values


class ExactCoding(Coding):
    """Each value belongs to one state, as a model of a whole table needs."""

    @abstractmethod
    def units_of(self, cells: Cells) -> Array: ...

    @abstractmethod
    def outcomes(self) -> tuple[list[Any], Array, Array]:
        """Values, with the state of each and its share of that; absence is left out."""

    @abstractmethod
    def is_possible(self, cells: Cells) -> Array:
        """Whether each is a value that could be drawn."""

    @abstractmethod
    def log_share(self, cells: Cells, *, in_units: bool) -> Array:
        """log p(value | its state), or unless ``in_units`` only how far it strays."""


def number_labels(values: Array, content: str) -> list[str]:
    """As short as keeps them apart."""
    for digits in range(4, 18):
        labels = [f"{value:.{digits}g}" for value in values.tolist()]
        if len(set(labels)) == len(labels) and not any("e+" in n for n in labels):
            break
    if content != "datetime":
        return labels
    moments = np.round(values * 1e6).astype(np.int64).astype("M8[us]")
    return np.datetime_as_string(moments, "auto").tolist()
