"""Layers: the kinds by name, and a visible layer that mixes them."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from ..._kernels.random import Generator
from ..._typing import Array
from .base import VisibleUnits
from .bernoulli import BernoulliHiddenUnits, BernoulliUnits
from .gaussian import GaussianHiddenUnits, GaussianUnits
from .one_of_k import OneOfKUnits

#: A mixed layer draws its kinds of unit in this order.
VISIBLE_KINDS: dict[str, type[VisibleUnits]] = {
    "gaussian": GaussianUnits,
    "bernoulli": BernoulliUnits,
    "one_of_k": OneOfKUnits,
}
HIDDEN_KINDS = {"bernoulli": BernoulliHiddenUnits(), "gaussian": GaussianHiddenUnits()}


def are_continuous(kinds: Array) -> Array:
    named = [kinds == name for name, kind in VISIBLE_KINDS.items() if kind.continuous]
    return reduce(np.logical_or, named)


def _by_kind(name: str) -> Callable[..., Array]:
    """Make a method that calls ``name`` on each kind's columns, and joins them."""

    def method(self: "VisibleLayer", *arrays: Any, **options: Any) -> Array:
        return self._joined(
            getattr(part, name)(*self._own(part, arrays), **options)
            for part in self.parts
        )

    return method


def _take(values: Any, columns: Array) -> Any:
    return None if values is None else values.take(columns, axis=values.ndim - 1)


@dataclass(frozen=True)
class VisibleLayer:
    """A visible layer, with one entry of ``parts`` for each kind of unit in it.

    Indexing the parts' concatenated units by ``order`` restores the layer's order.
    """

    parts: tuple[VisibleUnits, ...]
    order: Array
    continuous: Array
    low: Array
    gap: Array

    @classmethod
    def of(cls, kinds: Array, low: Array, gap: Array, groups: Array) -> "VisibleLayer":
        """Build a layer from each unit's kind. Continuous ones ignore low and gap."""
        continuous = are_continuous(kinds)
        low = np.where(continuous, 0, low)
        gap = np.where(continuous, 1, gap)
        parts = tuple(
            kind(columns, low[columns], gap[columns], groups[columns])
            for name, kind in VISIBLE_KINDS.items()
            if len(columns := np.flatnonzero(kinds == name))
        )
        order = np.argsort(
            np.concatenate([part.columns for part in parts]), kind="stable"
        )
        return cls(parts, order, continuous, low, gap)

    def state(self, *arrays: Any, rng: Generator | None, discrete_means: bool) -> Array:
        """A draw, or the means. With ``discrete_means``, only continuous units draw."""

        def of(part: VisibleUnits) -> Array:
            drawn = part.continuous or not discrete_means
            top_down, bias, variance = self._own(part, arrays)
            return part.state(top_down, bias, variance, rng if drawn else None)

        return self._joined(map(of, self.parts))

    tempered_draw = _by_kind("tempered_draw")
    energy = _by_kind("energy")
    log_normaliser = _by_kind("log_normaliser")
    entropy = _by_kind("entropy")
    log_conditional = _by_kind("log_conditional")
    loss = _by_kind("loss")
    back_propagate = _by_kind("back_propagate")
    log_odds = _by_kind("log_odds")
    nearest_valid = _by_kind("nearest_valid")
    is_between_states = _by_kind("is_between_states")

    @property
    def n_states(self) -> Any:
        counts = [part.n_states for part in self.parts]
        return math.inf if math.inf in counts else math.prod(counts)

    def numbered_states(self, numbers: Array) -> Array:
        states = []
        for part in self.parts:
            numbers, own = np.divmod(numbers, part.n_states)
            states.append(part.numbered_states(own))
        return self._joined(states)

    def _own(self, part: VisibleUnits, arrays: Sequence[Any]) -> Any:
        alone = len(self.parts) == 1
        return arrays if alone else [_take(array, part.columns) for array in arrays]

    def _joined(self, results: Iterable[Array]) -> Array:
        if len(parts := list(results)) == 1:
            return parts[0]
        return _take(np.concatenate(parts, axis=-1), self.order)
