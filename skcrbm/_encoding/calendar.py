"""What a date tells beside itself: its time of day, weekday and day of the year."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._frames.clocks import DAY, HOUR, WEEK, YEAR, Clock, moments_of, wall_times
from .._frames.column import Column
from .._rows.statistics import usual_range
from .._typing import Array
from .derived import Derivation, Found
from .step import TrainingTable

_PERIODS = {"hour": DAY, "weekday": WEEK, "day of year": YEAR}
# The fewest rounds of a cycle that the rows must span. Less cannot be told from a
# trend.
_FEWEST_ROUNDS = 1.5
#: 1970 began on a Thursday, and weekdays count from Monday as 0.
FIRST_WEEKDAY = 3


@dataclass(frozen=True)
class Calendar(Derivation):
    """Some ``parts`` of the dates in column ``source``, as a ``clock`` shows them."""

    stored_names = "source parts clock"

    source: int
    parts: list[str]
    clock: Clock | None

    @classmethod
    def find(cls, data: TrainingTable) -> Iterator[Found]:
        # In a whole table, the bins of a date follow the seasons by themselves.
        longest = WEEK if data.request.choice.whole_table else YEAR
        for j, column in data.ordered_columns.items() if data.table.separate else ():
            is_free_date = (
                column.content == "datetime" and not data.request.constrained[j]
            )
            if is_free_date and (calendar := cls.of(j, column, longest)):
                yield Found(calendar)

    @classmethod
    def of(cls, source: int, dates: Column, longest: float) -> "Calendar | None":
        """Find the cycles that these dates have gone round, and in which they vary."""
        present = dates[~dates.missing]
        if not len(present):
            return None
        span = np.ptp(usual_range(present.numbers))
        longest = min(longest, span / _FEWEST_ROUNDS)
        parts = [part for part, period in _PERIODS.items() if period <= longest]
        calendar = cls(source, parts, dates.clock)
        pairs = zip(parts, calendar.columns([present]), strict=True)
        # Yearly dates differ by a day, since some years have one more.
        least = {"day of year": 1}
        parts = [p for p, own in pairs if np.ptp(own.numbers) > least.get(p, 0)]
        return replace(calendar, parts=parts) if parts else None

    @property
    def suffixes(self) -> list[str]:
        return [f" {part}" for part in self.parts]

    def columns(self, inputs: Sequence[Column]) -> list[Column]:
        (column,) = inputs
        times = wall_times(column.as_dates(self.clock).numbers, self.clock or 0.0)
        return [
            Column(column.where, "number", _part(part, times), None, part == "weekday")
            for part in self.parts
        ]

    def nearest(self, dates: Array, parts: Sequence[Array]) -> Iterator[Array]:
        """The nearest dates of this hour and weekday; then a cycle earlier and later.

        A part that is NaN stays as it is.
        """
        times = wall_times(dates, self.clock or 0.0)
        for name, wanted in zip(self.parts, parts, strict=True):
            change = np.nan_to_num(wanted - _part(name, times))
            times += change * HOUR if name == "hour" else ((change + 3) % 7 - 3) * DAY
        cycle = _PERIODS[self.parts[-1]]
        for shift in 0, -cycle, cycle:
            yield moments_of(times + shift, self.clock or 0.0)


def _part(name: str, times: Array) -> Array:
    if name == "hour":
        return times % DAY / HOUR
    days = np.floor(times / DAY)
    if name == "weekday":
        return (days + FIRST_WEEKDAY) % 7
    new_years = np.nan_to_num(days).astype("M8[D]").astype("M8[Y]").astype("M8[D]")
    return days - new_years.astype(float) + 1
