"""The part of a graph that turns a table's columns into units, as its reader does."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from .._encoding.codings.base import Coding
from .._encoding.codings.binned import Binned
from .._encoding.codings.category import Category
from .._encoding.codings.number import Number
from .._encoding.encoding import Encoding
from .._encoding.reader import Reader
from .._frames.tables import Table
from .._typing import Array
from .conditional_means import with_conditional_means
from .derived import derived_columns
from .graph import Graph, Tensor, ramps, side_by_side
from .levels import level_places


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


def read_units(
    graph: Graph, reader: Reader, names: list[str], named: bool
) -> tuple[Units, Tensor | None]:
    """Declare the inputs. Also return each row's seconds of any drift."""
    encoding = reader.encoding
    codings = encoding.codings[: len(names)] if encoding else [None] * len(names)
    is_text = [
        isinstance(c, Category) and bool(named or reader.schema) for c in codings
    ]
    if named or reader.schema:
        pairs = zip(names, is_text, strict=True)
        columns = [
            graph.input(name, object if text else float, 1) for name, text in pairs
        ]
        numbers = None if encoding else side_by_side(columns)
    else:
        numbers = graph.input("X", float, len(names))
        columns = [numbers.take([j]) for j in range(len(names) if encoding else 0)]
    units = Units(numbers, np.arange(len(names)), [])
    ahead = None
    if encoding:
        for derivation in reader.derived.derivations:
            columns += derived_columns(derivation, columns[derivation.source])
        is_text += [False] * len(reader.derived.sources)
        units = _encoded(
            reader, encoding, columns, reader.derived.names(names), is_text
        )
        if forecast := reader.forecast:
            dates = columns[forecast.column]
            since = dates.apply("Min", forecast.horizon) - forecast.centre
            ahead = dates.apply("Greater", forecast.last).apply("Where", since, 0.0)
    elif numbers is not None and reader.low is not None and np.isnan(reader.low).any():
        units = replace(
            units, numbers=numbers + np.where(np.isnan(reader.low), np.nan, 0)
        )
    if units.numbers is None:
        return units, ahead
    numbers = _compressed(units.numbers, units.places, reader)
    if reader.fill_values is not None:
        numbers = numbers.filled(reader.fill_values[units.places])
    if means := reader.conditional_means:
        numbers = with_conditional_means(means, numbers, units.places)
    return replace(units, numbers=numbers), ahead


def _encoded(
    reader: Reader,
    encoding: Encoding,
    columns: list[Tensor],
    names: list[str],
    is_text: list[bool],
) -> Units:
    parts = []
    places: list[int] = []
    lookups = []
    for j, (coding, units) in enumerate(
        zip(encoding.codings, encoding.parts, strict=True)
    ):
        if isinstance(coding, Category):
            absent = _absent(coding)
            if reader.fill_values is not None:
                absent = np.where(np.isnan(absent), reader.fill_values[units], absent)
            pool = np.eye(1, coding.n_units, len(coding.levels))[0]
            unknown = pool if coding.has_pool else coding.mean
            found = level_places(coding, columns[j], names[j], is_text[j])
            others = np.array([unknown, absent])
            lookups.append(Lookup(units, len(coding.levels), found, others))
            continue
        part = _number_units(coding, columns[j])
        if (forecast := reader.forecast) and units.start in forecast.places:
            own = (units.start <= forecast.places) & (forecast.places < units.stop)
            is_later = columns[forecast.column].apply("Greater", forecast.last)
            part = is_later.apply("Where", forecast.recent[own], part)
        parts.append(part)
        places += range(units.start, units.stop)
    return Units(side_by_side(parts) if parts else None, np.array(places, int), lookups)


def _number_units(coding: Coding, values: Tensor) -> Tensor:
    missing = values.apply("IsNaN")
    if coding.is_empty:
        return missing.as_numbers() * 0.0 + _absent(coding)
    if isinstance(coding, Number):
        flags = [missing.as_numbers()] * (coding.n_units - 1)
        return side_by_side([values.filled(coding.fill), *flags])
    assert isinstance(coding, Binned)
    passed = (
        ramps(values.filled(0.0), coding.knots)
        if len(coding.knots) > 1
        else values.part(0, 0)
    )
    # A knot has what the ramp before it has climbed, less what the next one has.
    units = passed.padded(1, 0, 1.0) - passed.padded(0, 1, 0.0)
    units = units.padded(0, coding.n_units - len(coding.knots), 0.0)
    return missing.apply("Where", _absent(coding), units)


def _absent(coding: Coding) -> Array:
    """The units of a missing value."""
    table = Table("X", None, None, np.array([[np.nan]]))
    return Encoding([coding]).encode(table).toarray()[0]


def _compressed(numbers: Tensor, places: Array, reader: Reader) -> Tensor:
    if not reader.maps:
        return numbers
    at: Any = places.searchsorted(list(reader.maps))
    pairs = zip(at, reader.maps.values(), strict=True)
    mapped = [_mapped(numbers.take([place]), *knots) for place, knots in pairs]
    order = np.arange(len(places))
    order[at] = len(places) + np.arange(len(mapped))
    return side_by_side([numbers, *mapped]).take(order)


def _mapped(values: Tensor, knots: Array, targets: Array) -> Tensor:
    """Apply a piecewise linear map, which keeps its outer slopes beyond its ends."""
    slopes = np.diff(targets) / np.diff(knots)
    known = values.filled(0.0)
    inside = ramps(known, knots) @ np.diff(targets)[:, None] + targets[0]
    below = (known - knots[0]).apply("Min", 0.0) * slopes[0]
    above = (known - knots[-1]).apply("Max", 0.0) * slopes[-1]
    return values * 0.0 + inside + below + above
