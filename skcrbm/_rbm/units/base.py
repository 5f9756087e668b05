"""What a kind of unit provides.

A visible unit adds e(z) - z t to the energy, where t is its *top-down* input from the
hidden units. Its *field* is the whole factor of z in -E. Every array has one entry for
each unit along its last axis, and all is in scaled units.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

from ..._kernels.random import Generator
from ..._typing import Array

#: The label weights, which may have no rows, and each row's label.
Label: TypeAlias = tuple[Array, Array]
#: The hidden units, and their pre-activation from all visible ones.
Rest: TypeAlias = tuple["HiddenUnits", Array]


@dataclass(frozen=True)
class VisibleUnits(ABC):
    """The units of one kind, at the positions ``columns`` of a visible layer.

    A discrete unit takes the values ``low`` and ``low + gap``. A continuous unit has a
    variance, and its bias is its mean when all hidden units are off. Units with the
    same number in ``groups`` are adjacent, and encode one column of the user's.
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
        """Draw given the input ``field + bias``, at inverse temperature beta.

        A continuous unit's precision goes from ``precision`` at beta = 0 to 1 at beta =
        1.
        """

    @abstractmethod
    def energy(self, values: Array, bias: Array, variance: Array) -> Array:
        """The term e(z)."""

    @abstractmethod
    def log_normaliser(self, field: Array, bias: Array, variance: Array) -> Array:
        """The log of the sum of exp(-E) over each unit's states.

        The units of a one-of-K group share their group's value evenly.
        """

    @abstractmethod
    def entropy(self, means: Array, variance: Array, log_scale: Array) -> Array:
        """What to subtract from the free energy for a missing value at its mean."""

    @abstractmethod
    def log_conditional(
        self, values: Array, field: Array, variance: Array, weights: Array, rest: Rest
    ) -> Array:
        """log p(value | the other visible units), for each unit.

        ``field`` is the units' field when all hidden units are off.
        """

    @abstractmethod
    def loss(self, means: Array, truth: Array) -> Array:
        """The loss of predicting ``means``. Its bias gradient is ``means - truth``."""

    @abstractmethod
    def back_propagate(self, delta: Array, means: Array) -> Array:
        """Turn a gradient for the means into the gradient for the bias."""

    @abstractmethod
    def log_odds(self, share: Array) -> Array:
        """``gap`` times the bias at which a lone unit's probability is ``share``."""

    @abstractmethod
    def nearest_valid(
        self, X: Array, offset: Array, span: Array, *, drawn: bool
    ) -> Array:
        """Remove the rounding errors of scaling from values in the user's units."""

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
    """A hidden layer, whose input from the visible one is its *pre-activation*."""

    binary: ClassVar[bool]

    @abstractmethod
    def state(
        self, pre_activation: Array, label: Label, rng: Generator | None, out: Array
    ) -> Array:
        """A draw given the pre-activation and any labels; without ``rng``, the mean."""

    @abstractmethod
    def draw(self, means: Array, rng: Generator, out: Array) -> Array:
        """A draw from the units that have these means."""

    @abstractmethod
    def log_normaliser(self, pre_activation: Array) -> Array:
        """For each row, the log of the sum of exp(-E) over the layer's states."""

    @abstractmethod
    def flip_gains(self, pre_activation: Array, shifts: Array, state: Array) -> Array:
        """The rise of ``log_normaliser`` when each visible unit goes from off to on.

        Unit k adds ``shifts[k]`` when on. The pre-activation already includes
        ``state[:, k]`` times that.
        """

    @abstractmethod
    def back_propagate(self, delta: Array, means: Array) -> Array:
        """Turn a gradient for the means into that for the pre-activation."""

    @abstractmethod
    def spread_at(self, temperature: float) -> float:
        """The factor by which the states spread under exp(-E / temperature)."""
