"""The part of a graph that encodes columns as units."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._encoding.codings.base import Coding
from .._encoding.codings.binned import Binned
from .._encoding.codings.number import Number
from .._encoding.encoding import Encoding
from .._encoding.plain_numbers import PlainNumbers
from .._frames.tables import Table
from .._typing import Array
from .graph import Tensor, ramps, side_by_side
from .levels import level_places
from .units import Columns, Lookup, Units


def plain_numbers(step: PlainNumbers, columns: Columns) -> Units:
    numbers = columns.matrix or side_by_side(columns.tensors)
    places = np.arange(len(columns.names))
    if step.empty:
        numbers = numbers + np.where(np.isin(places, step.empty), np.nan, 0)
    return Units(numbers, places, [])


def encoded(encoding: Encoding, columns: Columns) -> Units:
    parts = []
    places: list[int] = []
    lookups = []
    for j, (coding, units) in enumerate(
        zip(encoding.codings, encoding.parts, strict=True)
    ):
        values = columns.tensors[j]
        if category := encoding.categories.get(j):
            pool = np.eye(1, category.n_units, len(category.levels))[0]
            others = np.array(
                [pool if category.has_pool else category.mean, _absent(category)]
            )
            found = level_places(category, values, columns.names[j], columns.is_text[j])
            lookups.append(Lookup(units, len(category.levels), found, others))
        else:
            export = _empty if coding.is_empty else _NUMERIC_CODINGS[type(coding)]
            parts.append(export(coding, values))
            places += range(units.start, units.stop)
    return Units(side_by_side(parts) if parts else None, np.array(places, int), lookups)


def _empty(coding: Coding, values: Tensor) -> Tensor:
    return values.apply("IsNaN").as_numbers() * 0.0 + _absent(coding)


def _number(coding: Number, values: Tensor) -> Tensor:
    flags = [values.apply("IsNaN").as_numbers()] * (coding.n_units - 1)
    return side_by_side([values.filled(coding.fill), *flags])


def _binned(coding: Binned, values: Tensor) -> Tensor:
    knots = coding.knots
    passed = ramps(values.filled(0.0), knots) if len(knots) > 1 else values.part(0, 0)
    # A knot has what the ramp before it has climbed, less what the next one has.
    units = passed.padded(1, 0, 1.0) - passed.padded(0, 1, 0.0)
    units = units.padded(0, coding.n_units - len(knots), 0.0)
    return values.apply("IsNaN").apply("Where", _absent(coding), units)


def _absent(coding: Coding) -> Array:
    """The units of a missing value."""
    table = Table("X", None, None, np.array([[np.nan]]))
    return Encoding([coding]).encode(table).toarray()[0]


_NUMERIC_CODINGS: dict[type[Coding], Callable[[Any, Tensor], Tensor]] = {
    Number: _number,
    Binned: _binned,
}
