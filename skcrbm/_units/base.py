"""What a kind of unit provides.

A visible unit adds e(z) - z t to the energy, where t is its *top-down* input from the
hidden units. Its *field* is the whole factor of z in -E. Every array has one entry for
each unit along its last axis, and all is in scaled units.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

from .._kernels.random import Generator
from .._typing import Array

#: The label weights, which may have no rows, and each row's label.
Label: TypeAlias = tuple[Array, Array]
#: The hidden units, and their drive from all visible ones.
Rest: TypeAlias = tuple["HiddenUnits", Array]


@dataclass(frozen=True)
class VisibleUnits(ABC):
    """The units at ``columns`` of a layer; a discrete one is ``low`` or ``low + gap``.

    A continuous unit's bias is its resting mean, and it has a variance. Units with the
    same number in ``groups`` stand side by side, for one column of the user's.
    """

    columns: Array
    low: Array
    gap: Array
    groups: Array

    continuous: ClassVar[bool] = False

    @abstractmethod
    def state(
        self, top_down: Array, bias: Array, variance: Any, rng: Generator | None
    ) -> Array:
        """A draw given the hidden units, or without ``rng`` the mean; in place."""

    @abstractmethod
    def tempered_draw(
        self, field: Array, bias: Array, precision: Array, *, beta: Any, rng: Generator
    ) -> Array:
        """A draw at ``field + bias``, with a precision ``beta`` of the way to 1."""

    @abstractmethod
    def energy(self, values: Array, bias: Array, variance: Array) -> Array:
        """The term e(z)."""

    @abstractmethod
    def log_normaliser(self, field: Array, bias: Array, variance: Array) -> Array:
        """The log of the sum of exp(-E) over a unit's states, or its part of that."""

    @abstractmethod
    def entropy(self, means: Array, variance: Array, log_scale: Array) -> Array:
        """What a missing value, standing at its mean, takes off the free energy."""

    @abstractmethod
    def log_conditional(
        self, values: Array, field: Array, variance: Array, weights: Array, rest: Rest
    ) -> Array:
        """log p(value | the other units), given the ``field`` of no hidden unit."""

    @abstractmethod
    def loss(self, means: Array, truth: Array) -> Array:
        """Of a prediction. Its gradient for the bias is ``means - truth``."""

    @abstractmethod
    def back_propagate(self, signal: Array, means: Array) -> Array:
        """From a gradient for the means to that for the bias."""

    @abstractmethod
    def log_odds(self, share: Array) -> Array:
        """``gap`` times the bias that has a lone unit on for this share of the time."""

    @abstractmethod
    def nearest_valid(
        self, X: Array, offset: Array, span: Array, *, drawn: bool
    ) -> Array:
        """Values in the user's units, without the rounding that scaling left."""

    @abstractmethod
    def is_between_states(self, values: Array) -> Array:
        """Whether a value is one that the unit cannot take."""

    @property
    def n_states(self) -> Any:
        """The number of joint states."""
        return math.inf

    def numbered_states(self, numbers: Array) -> Array:
        """The joint states with these numbers, each below ``n_states``."""
        raise NotImplementedError


class HiddenUnits(ABC):
    """A hidden layer, whose input from the visible one is its *drive*."""

    binary: ClassVar[bool]

    @abstractmethod
    def state(
        self, drive: Array, label: Label, rng: Generator | None, out: Array
    ) -> Array:
        """A draw given the drive and any labels, or without ``rng`` the mean."""

    @abstractmethod
    def draw(self, means: Array, rng: Generator, out: Array) -> Array:
        """A draw from the units that have these means."""

    @abstractmethod
    def log_normaliser(self, drive: Array) -> Array:
        """For each row, the log of the sum of exp(-E) over the layer's states."""

    @abstractmethod
    def flip_gains(self, drive: Array, shifts: Array, state: Array) -> Array:
        """By how much each of ``shifts``, on against off, raises ``log_normaliser``.

        The drive holds the share ``state`` of each already.
        """

    @abstractmethod
    def back_propagate(self, signal: Array, means: Array) -> Array:
        """From a gradient for the means to that for the drive."""

    @abstractmethod
    def spread_at(self, temperature: float) -> float:
        """The factor by which the states spread under exp(-E / temperature)."""
