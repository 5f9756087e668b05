"""A coding turns one column into visible units, and back. Each unit is a *state*."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

import numpy as np

from ..._frames.clocks import Clock
from ..._frames.column import Column
from ..._kernels.random import Generator
from ..._rbm.layout import Layout
from ..._typing import Array
from ..binning import resolution, rounded
from ..lattice import learn_lattice, on_lattice

#: Two arrays: for each row a unit, and that unit's value.
Entries: TypeAlias = tuple[Array, Array]
#: In place of a unit, this sets all of a column's units to their training means.
MEAN = -1
#: In place of a unit, this sets them to their means over the latest training rows.
LATER = -2
_ONE = np.ones(1)
#: The state of a missing value.
ABSENT = "absent"


@dataclass(frozen=True)
class Rules:
    """How a column is to be learned.

    Each row counts as ``row_counts`` rows. If ``streaming``, more rows will follow.
    A model of a ``whole_table`` keeps rare values, to draw them.
    """

    n_bins: int
    row_counts: Array | None = None
    #: Equal rows of the whole table have the same number here.
    distinct_rows: Array | None = None
    streaming: bool = False
    whole_table: bool = False
    #: Whether the column rises with a date of the table, as a year or an odometer does.
    rises_with_date: bool = False


@dataclass(frozen=True)
class Coding(ABC):
    """A coding starts empty, and learns in ``updated``. Its fields are stored by name.

    If it has seen missing values, its last unit stands for them.
    """

    #: The fields that a stored model keeps.
    stored_names: ClassVar[str]

    content: str
    n_missing: int = 0

    @abstractmethod
    def updated(self, column: Column, rules: Rules) -> "Coding":
        """A copy that has counted these cells. It may gain states, or move them."""

    @property
    @abstractmethod
    def present_counts(self) -> Array:
        """The number of training rows in each state, but that of a missing value."""

    @abstractmethod
    def present_states(self) -> list[Any]:
        """What identifies each of those states from one update to the next."""

    @abstractmethod
    def suffixes(self) -> list[str]:
        """What follows the column's name in the name of each of those states."""

    @abstractmethod
    def layout(self) -> Layout: ...

    @abstractmethod
    def encode(self, column: Column) -> list[Entries]:
        """The units that each row turns on. The coding must not be empty."""

    @abstractmethod
    def decode(self, units: Array, rng: Generator | None) -> Array:
        """Plain values, NaN where missing: drawn, or without ``rng`` typical ones."""

    def read(self, column: Column) -> Column:
        """The column in the form that the other methods take."""
        return column

    @property
    def n_entries(self) -> int:
        """How many arrays ``encode`` returns: the most units that one cell turns on."""
        return 1

    @property
    def has_wall_times(self) -> bool:
        """Whether its values are dates without a named zone."""
        return False

    @property
    def is_plain_number(self) -> bool:
        """Whether it changes nothing of a column without missing values."""
        return False

    @cached_property
    def n_units(self) -> int:
        return len(self.present_counts) + (self.n_missing > 0)

    @cached_property
    def is_empty(self) -> bool:
        return not self.present_counts.any()

    @property
    def mean(self) -> Array:
        counts = np.append(self.present_counts, self.n_missing)[: self.n_units]
        return counts / counts.sum()

    @property
    def missing_unit(self) -> int:
        return self.n_units - 1 if self.n_missing else MEAN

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


@dataclass(frozen=True)
class NumericCoding(Coding):
    """A coding of numbers, dates or times, all of which were multiples of ``step``.

    They lay on the lattice of this ``spacing`` and these ``origins``, as draws do.
    Dates had this ``clock``.
    """

    step: float = np.inf
    spacing: float = 0.0
    origins: Array = field(default_factory=lambda: np.empty((2, 0)))
    clock: Clock | None = None

    @property
    def has_wall_times(self) -> bool:
        return self.content == "datetime" and self.clock is None

    def read(self, column: Column) -> Column:
        if self.content != "datetime":
            return column
        return column.with_dates_read if self.is_empty else column.as_dates(self.clock)

    def updated(self, column: Column, rules: Rules) -> Coding:
        column = self.read(column).require(self.content)
        values = np.sort(column.numbers[~column.missing])
        n_missing = self.n_missing + len(column) - len(values)
        counted = replace(self, n_missing=n_missing, clock=column.clock)
        if not len(values):
            return counted
        step = min(self.step, resolution(values, self.content))
        # These points stand for a stream's earlier values.
        earlier = np.append(self.origins[1], self.origins[1, :1] + self.spacing)
        spacing, origins = learn_lattice(
            np.union1d(values, earlier), step, self.content
        )
        counted = replace(counted, step=step, spacing=spacing, origins=origins)
        return counted.with_values(values, rules)

    @abstractmethod
    def with_values(self, values: Array, rules: Rules) -> Coding:
        """A copy that has counted these sorted values."""

    def numbers(self, column: Column) -> Array:
        return column.require(self.content).numbers

    def valid(self, values: Array, low: float, high: float, *, drawn: bool) -> Array:
        """Round values to the step and range, and drawn ones to the lattice too."""
        values = on_lattice(values, self.spacing * drawn, self.origins)
        values = np.clip(rounded(values, self.step), low, high)
        if not len(exact := self.recurring_values):
            return values
        # A value that once was float32 lies beside its decimal, and must come back as
        # it was.
        keys = rounded(exact, self.step)
        places = keys.searchsorted(values).clip(max=len(exact) - 1)
        return np.where(keys[places] == values, exact[places], values)

    @property
    def recurring_values(self) -> Array:
        """The sorted values that many training rows had, as far as they are held."""
        return np.empty(0)

    def unless_absent(self, values: Array, units: Array) -> Array:
        return np.where((units[:, -1] > 0.5) & (self.n_missing > 0), np.nan, values)

    def labels(self, values: Array) -> list[str]:
        """Suffixes for states at these values, as short as keeps them apart."""
        for digits in range(4, 18):
            labels = [f"{value:.{digits}g}" for value in values.tolist()]
            if len(set(labels)) == len(labels) and not any("e+" in n for n in labels):
                break
        if self.content == "datetime":
            moments = np.round(values * 1e6).astype(np.int64).astype("M8[us]")
            labels = np.datetime_as_string(moments, "auto").tolist()
        return [f"~{label}" for label in labels]


class ExactCoding(Coding):
    """Each value belongs to one state, as a model of a whole table needs."""

    def encode(self, column: Column) -> list[Entries]:
        return [(self.units_of(column), _ONE)]

    @abstractmethod
    def units_of(self, column: Column) -> Array: ...

    @abstractmethod
    def outcomes(self) -> tuple[list[Any], Array, Array]:
        """The values that can be drawn, the state of each, and p(value | state)."""

    @abstractmethod
    def possible(self, column: Column) -> list[Any]:
        """Each cell's plain value, or None if the model could never draw it."""

    @abstractmethod
    def log_share(self, column: Column) -> Array:
        """log p(value | its state), in the column's own units."""

    @abstractmethod
    def remoteness(self, column: Column) -> tuple[Array, Array]:
        """In nats, how far each value lies from the column's ordinary ones.

        The second array has the state that is scored against the rest of the row.
        """
