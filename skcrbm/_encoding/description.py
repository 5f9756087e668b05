"""How a reader takes each column, in words."""

import numpy as np

from .calendar import Calendar
from .codings.base import Coding, NumericCoding
from .codings.category import Category
from .codings.levels import is_hash
from .codings.number import Number
from .day_order import DayOrder
from .plain_numbers import PlainNumbers
from .reader import Reader
from .words import Words

_CONTENTS = {"datetime": "date", "timedelta": "duration"}


def column_readings(reader: Reader, n_columns: int) -> list[str]:
    """A phrase for each of the user's columns."""
    if reader.encoding:
        parts = [_of_coding(own) for own in reader.encoding.codings[:n_columns]]
    else:
        parts = [["number"] for _ in range(n_columns)]
    plain = reader.step(PlainNumbers)
    for j in plain.empty if plain else ():
        parts[j] = ["empty, and unused"]
    order = reader.step(DayOrder)
    for j, is_day_first in order.day_first.items() if order else ():
        parts[j].append("day first" if is_day_first else "month first")
    owners = reader.unit_columns(n_columns)
    for j in np.unique(owners[list(reader.maps)]).tolist():
        parts[j].append("far values compressed")
    for derivation in reader.derived.derivations:
        if isinstance(derivation, Calendar):
            parts[derivation.source] += derivation.parts
        elif isinstance(derivation, Words):
            parts[derivation.source].append("words")
    return [", ".join(own) for own in parts]


def _of_coding(coding: Coding) -> list[str]:
    if coding.is_empty:
        return ["empty, and unused"]
    if isinstance(coding, Category):
        n_levels = len(coding.levels)
        found = [
            f"category of {n_levels:,}" if n_levels else "text with no common value"
        ]
        if n_hashed := sum(map(is_hash, coding.levels)):
            found.append(f"{n_hashed:,} hashed")
        if n_levels and coding.n_pooled:
            found.append(f"{coding.n_pooled:,.0f} rare rows pooled")
        return found
    assert isinstance(coding, NumericCoding)
    content = _CONTENTS.get(coding.content, coding.content)
    zone = [coding.clock] if isinstance(coding.clock, str) else []
    return [content if isinstance(coding, Number) else f"binned {content}", *zone]
