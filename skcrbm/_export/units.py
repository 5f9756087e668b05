"""A model's visible units inside a graph."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from .._typing import Array
from .graph import Tensor, side_by_side


@dataclass(frozen=True)
class Lookup:
    """A category's ``units``, of which each row has its level's at ``places``.

    ``others`` has those of an unknown value, and then those of a missing one.
    """

    units: slice
    n_levels: int
    places: Tensor
    others: Array

    def times(self, weights: Array, fill_values: Array) -> Tensor:
        own = weights[self.units]
        others = np.where(np.isnan(self.others), fill_values[self.units], self.others)
        table = np.vstack([own[: self.n_levels], others @ own])
        return self.places.graph.node("Gather", table, self.places)


@dataclass(frozen=True)
class Units:
    """The units of some rows, with NaN for those that are to be inferred.

    The categories are looked up. ``numbers`` has the other units, at ``places``.
    """

    numbers: Tensor | None
    places: Array
    lookups: list[Lookup]

    def times(self, weights: Array, fill_values: Array) -> Tensor:
        """The product with the weights, with these values in place of NaN."""
        terms = [lookup.times(weights, fill_values) for lookup in self.lookups]
        if self.numbers is not None:
            filled = self.numbers.filled(fill_values[self.places])
            terms.append(filled @ weights[self.places])
        return reduce(Tensor.__add__, terms)

    def with_numbers(self, change: Callable[[Tensor, Array], Tensor]) -> "Units":
        """Apply ``change(numbers, places)`` to the units that are not looked up."""
        if self.numbers is None:
            return self
        return replace(self, numbers=change(self.numbers, self.places))

    def missing(self) -> Tensor:
        """1 for each unit that is NaN, and else 0."""
        parts = []
        order: list[int] = []
        for lookup in self.lookups:
            flags = np.append(np.zeros(lookup.n_levels), np.isnan(lookup.others[:, 0]))
            flag = lookup.places.graph.node("Gather", flags, lookup.places).with_axis(1)
            parts.append(flag + np.zeros(lookup.others.shape[1]))
            order += range(lookup.units.start, lookup.units.stop)
        if self.numbers is not None:
            parts.append(self.numbers.apply("IsNaN").as_numbers())
        return side_by_side(parts).take(np.argsort([*order, *self.places]))


@dataclass(frozen=True)
class Columns:
    """A table inside a graph: a tensor and a name for each column.

    If the input was one matrix of numbers, that is at hand too.
    """

    tensors: list[Tensor]
    names: list[str]
    is_text: list[bool]
    matrix: Tensor | None = None
