"""The part of a graph that derives further columns from one of its inputs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._encoding.calendar import FIRST_WEEKDAY, Calendar
from .._encoding.derived import Derivation, Derived
from .._encoding.words import Words
from .._frames.clocks import DAY, HOUR, offsets
from .graph import Tensor
from .units import Columns
from .words import word_scores

# The days from the year 1 to 1970, and those of 400, 100 and 4 years and of one.
_DAYS_BEFORE_1970 = 719_162.0
_CYCLES = 146_097.0, 36_524.0, 1461.0, 365.0


def with_derived_columns(step: Derived, columns: Columns) -> Columns:
    tensors = list(columns.tensors)
    for each in step.derivations:
        tensors += DERIVATION_EXPORTERS[type(each)](each, tensors[each.source])
    is_text = columns.is_text + [False] * len(step.sources)
    return Columns(tensors, step.names(columns.names), is_text)


def _calendar(calendar: Calendar, moments: Tensor) -> list[Tensor]:
    times = moments
    if calendar.clock is not None:
        changes, by_stretch = offsets(calendar.clock)
        times = moments + by_stretch[0]
        if len(changes):
            passed = moments.apply("GreaterOrEqual", changes).as_numbers()
            times = times + passed @ np.diff(by_stretch)[:, None]
    days = _floor_divided(times, DAY)
    parts = {
        "hour": lambda: _remainder(times, DAY) / float(HOUR),
        "weekday": lambda: _remainder(days + float(FIRST_WEEKDAY), 7),
        "day of year": lambda: _day_of_year(days),
    }
    return [parts[name]() for name in calendar.parts]


def _day_of_year(days: Tensor) -> Tensor:
    days = days + _DAYS_BEFORE_1970
    for outer, inner in _CYCLES[:2], _CYCLES[2:]:
        days = _remainder(days, outer)
        # The last of the four inner cycles has one more day.
        days = days - _floor_divided(days, inner).apply("Min", 3.0) * inner
    return days + 1.0


def _floor_divided(values: Tensor, divisor: float) -> Tensor:
    """The floor of the quotient. Not every runtime's Floor has double precision."""
    nearest = (values / float(divisor)).apply("Round")
    return nearest - (nearest * float(divisor)).apply("Greater", values).as_numbers()


def _remainder(values: Tensor, divisor: float) -> Tensor:
    return values - _floor_divided(values, divisor) * float(divisor)


#: The derived columns of each kind, from the tensor of its source.
DERIVATION_EXPORTERS: dict[type[Derivation], Callable[[Any, Tensor], list[Tensor]]] = {
    Calendar: _calendar,
    Words: word_scores,
}
