"""The part of a graph that reads a table, with one exporter for each step."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._encoding.compression import Compression
from .._encoding.conditional_means import ConditionalMeans
from .._encoding.day_order import DayOrder
from .._encoding.derived import Derived
from .._encoding.encoding import Encoding
from .._encoding.fill_values import FillValues
from .._encoding.plain_numbers import PlainNumbers
from .._encoding.reader import Reader
from .._encoding.step import Step
from .._typing import Array
from .conditional_means import with_conditional_means
from .derived import with_derived_columns
from .encoding import encoded, plain_numbers
from .graph import Graph, Tensor, ramps
from .units import Columns, Units


def input_columns(
    graph: Graph, reader: Reader, names: list[str], named: bool
) -> Columns:
    """Declare the inputs. ``named`` says that the ``names`` are the user's."""
    if not (named or reader.schema):
        matrix = graph.input("X", float, len(names))
        tensors = [
            matrix.take([j]) for j in range(len(names) if reader.encoding else 0)
        ]
        return Columns(tensors, names, [False] * len(names), matrix)
    categories = reader.encoding.categories if reader.encoding else {}
    is_text = [j in categories for j in range(len(names))]
    pairs = zip(names, is_text, strict=True)
    tensors = [graph.input(name, object if text else float, 1) for name, text in pairs]
    return Columns(tensors, names, is_text)


def exported(steps: Sequence[Step], data: Any) -> Units:
    """Add these steps to the graph that holds ``data``."""
    for step in steps:
        data = EXPORTERS[type(step)](step, data)
    return data


def _compressed(step: Compression, units: Units) -> Units:
    def compressed(numbers: Tensor, places: Array) -> Tensor:
        at: Any = places.searchsorted(list(step.maps))
        pairs = zip(at, step.maps.values(), strict=True)
        return numbers.replaced(
            len(places),
            at,
            [_mapped(numbers.take([place]), *knots) for place, knots in pairs],
        )

    return units.with_numbers(compressed) if step.maps else units


def _mapped(values: Tensor, knots: Array, targets: Array) -> Tensor:
    """Apply a piecewise linear map, which keeps its outer slopes beyond its ends."""
    slopes = np.diff(targets) / np.diff(knots)
    known = values.filled(0.0)
    inside = ramps(known, knots) @ np.diff(targets)[:, None] + targets[0]
    below = (known - knots[0]).apply("Min", 0.0) * slopes[0]
    above = (known - knots[-1]).apply("Max", 0.0) * slopes[-1]
    return values * 0.0 + inside + below + above


def _filled(step: FillValues, units: Units) -> Units:
    lookups = [
        replace(
            own,
            others=np.where(np.isnan(own.others), step.values[own.units], own.others),
        )
        for own in units.lookups
    ]
    units = replace(units, lookups=lookups)
    return units.with_numbers(
        lambda numbers, places: numbers.filled(step.values[places])
    )


#: What each kind of step does to a graph's ``Columns``, or once encoded to its
#: ``Units``.
EXPORTERS: dict[type[Step], Callable[[Any, Any], Any]] = {
    DayOrder: lambda _, columns: columns,  # A graph takes dates as numbers.
    Derived: with_derived_columns,
    PlainNumbers: plain_numbers,
    Encoding: encoded,
    Compression: _compressed,
    FillValues: _filled,
    ConditionalMeans: with_conditional_means,
}
