"""The part of a graph that turns a table's columns into units, as its reader does."""

from dataclasses import replace

import numpy as np

from .._data.codings.base import Coding
from .._data.codings.binned import Binned
from .._data.codings.category import Category, level_name
from .._data.codings.number import Number
from .._data.column import Column
from .._data.encoding import Encoding
from .._data.reader import Reader
from .._data.tables import Table
from .._typing import Array
from .derived import derived_columns
from .graph import Graph, Tensor, ramps, side_by_side


def read_units(
    graph: Graph, reader: Reader, names: list[str], named: bool
) -> tuple[Tensor, Tensor | None]:
    """Declare the inputs. Return the units, with NaN for those to be inferred, and the
    seconds that each row has drifted under any forecast.
    """
    encoding = reader.encoding
    ahead = None
    codings = encoding.codings[: len(names)] if encoding else [None] * len(names)
    is_text = [isinstance(coding, Category) for coding in codings]
    if named or reader.schema:
        columns = [
            graph.input(name, object if text else float, 1)
            for name, text in zip(names, is_text, strict=True)
        ]
        units = None if encoding else side_by_side(columns)
    else:
        is_text = [False] * len(names)
        units = graph.input("X", float, len(names))
        columns = [units.take([j]) for j in range(len(names) if encoding else 0)]
    if encoding:
        for derivation in reader.derived.derivations:
            columns += derived_columns(derivation, columns[derivation.source])
        is_text += [False] * len(reader.derived.sources)
        triples = zip(encoding.codings, columns, is_text, strict=True)
        parts = [_encoded(*each, encoding) for each in triples]
        if forecast := reader.forecast:
            dates = columns[forecast.column]
            later = dates.apply("Greater", forecast.last)
            own = parts[forecast.column]
            parts[forecast.column] = later.apply("Where", forecast.recent, own)
            since = dates.apply("Min", forecast.horizon) - forecast.centre
            ahead = later.apply("Where", since, 0.0)
        units = side_by_side(parts)
    assert units is not None
    if not encoding and reader.low is not None and np.isnan(reader.low).any():
        units = units + np.where(np.isnan(reader.low), np.nan, 0)
    units = _compressed(units, reader, encoding.bounds[-1] if encoding else len(names))
    if reader.fill_values is not None:
        units = units.filled(reader.fill_values)
    return units, ahead


def _encoded(
    coding: Coding, values: Tensor, is_text: bool, encoding: Encoding
) -> Tensor:
    if coding.is_empty:
        missing = (
            values.apply("Equal", values) if not is_text else _places(values, [], {})
        )
        return missing.as_numbers() * 0.0 + _only(coding, -1)
    if isinstance(coding, Number):
        flags = [values.apply("IsNaN").as_numbers()] * (coding.n_units - 1)
        return side_by_side([values.filled(coding.fill), *flags])
    if isinstance(coding, Binned):
        missing = values.apply("IsNaN")
        steps = np.diff(np.eye(coding.n_units)[: len(coding.knots)], axis=0)
        units = values.filled(0.0) * 0.0 + _only(coding, 0)
        if len(steps):
            units = units + ramps(values.filled(0.0), coding.knots) @ steps
    else:
        assert isinstance(coding, Category)
        units, missing = _levels(coding, values, is_text)
    absent = Table("X", None, None, np.array([[np.nan]]))
    return missing.apply(
        "Where", replace(encoding, codings=[coding]).encode(absent).toarray()[0], units
    )


def _levels(coding: Category, values: Tensor, is_text: bool) -> tuple[Tensor, Tensor]:
    """A category's units where it has a value, and where it has none."""
    levels = np.arange(len(coding.levels))
    if is_text:
        texts = [level_name(level, coding.content) for level in coding.levels]
        _, meant = coding.matched(Column("", "text", levels[:0], coding.spellings))
        others = {
            text: coding.levels.index(level)
            for text, level in zip(coding.spellings, meant, strict=True)
            if level in coding.levels
        }
        places = _places(values, texts, others)
        missing = places.apply("Equal", np.int64(len(levels)))
        units = places.apply(
            "Equal",
            np.append(levels, [-2] * (coding.n_units - len(levels))).astype(np.int64),
        )
    else:
        missing = values.apply("IsNaN")
        numbers = np.append(coding.levels, [np.nan] * (coding.n_units - len(levels)))
        units = values.apply("Equal", numbers.astype(float))
    known = units.as_numbers()
    unknown = _only(coding, len(levels)) if coding.has_pool else coding.mean
    return known - (known.sum(1, keepdims=True) - 1.0) * unknown, missing


def _only(coding: Coding, unit: int) -> Array:
    units = np.zeros(coding.n_units)
    units[unit] = 1
    return units


def _places(values: Tensor, texts: list[str], spellings: dict[str, int]) -> Tensor:
    """Each value's place among ``texts``, or -1. An unknown "" is one beyond them."""
    place_of = {"": len(texts)} | spellings | {text: k for k, text in enumerate(texts)}
    return values.apply(
        "LabelEncoder",
        keys_strings=list(place_of),
        values_int64s=list(place_of.values()),
        default_int64=-1,
    )


def _compressed(units: Tensor, reader: Reader, n_units: int) -> Tensor:
    if not reader.maps:
        return units
    mapped = [
        _mapped(units.take([unit]), *knots) for unit, knots in reader.maps.items()
    ]
    places = np.arange(n_units)
    places[list(reader.maps)] = n_units + np.arange(len(mapped))
    return side_by_side([units, *mapped]).take(places)


def _mapped(values: Tensor, knots: Array, targets: Array) -> Tensor:
    """Apply a piecewise linear map, which keeps its outer slopes beyond its ends."""
    slopes = np.diff(targets) / np.diff(knots)
    known = values.filled(0.0)
    inside = ramps(known, knots) @ np.diff(targets)[:, None] + targets[0]
    below = (known - knots[0]).apply("Min", 0.0) * slopes[0]
    above = (known - knots[-1]).apply("Max", 0.0) * slopes[-1]
    return values * 0.0 + inside + below + above
