"""What a date tells beside itself: its time of day, weekday and day of the year."""

from dataclasses import dataclass, replace

import numpy as np

from .._typing import Array
from .clocks import DAY, HOUR, WEEK, YEAR, Clock, wall_times
from .column import Column

_PERIODS = {"hour": DAY, "weekday": WEEK, "day of year": YEAR}
# Until the rows have gone round a cycle this often, it cannot be told from a trend.
_FEWEST_ROUNDS = 1.5
#: 1970 began on a Thursday, and weekdays count from Monday as 0.
FIRST_WEEKDAY = 3


@dataclass(frozen=True)
class Calendar:
    """Some ``parts`` of the dates in column ``source``, as a ``clock`` shows them."""

    source: int
    parts: list[str]
    clock: Clock | None

    @classmethod
    def of(cls, source: int, dates: Column) -> "Calendar | None":
        """The cycles that these dates have gone round, and differ in; if any."""
        present = dates[~dates.missing]
        if not len(present):
            return None
        span = np.ptp(present.numbers)
        parts = [p for p, period in _PERIODS.items() if span >= _FEWEST_ROUNDS * period]
        calendar = cls(source, parts, dates.clock)
        pairs = zip(parts, calendar.columns(present), strict=True)
        # Yearly dates differ by a day, since some years have one more.
        least = {"day of year": 1}
        parts = [p for p, own in pairs if np.ptp(own.numbers) > least.get(p, 0)]
        return replace(calendar, parts=parts) if parts else None

    @property
    def suffixes(self) -> list[str]:
        return [f" {part}" for part in self.parts]

    def columns(self, column: Column) -> list[Column]:
        times = column.as_dates(self.clock).numbers
        if self.clock is not None:
            times = wall_times(times, self.clock)
        return [
            Column(column.where, "number", _part(part, times), None, part == "weekday")
            for part in self.parts
        ]


def _part(name: str, times: Array) -> Array:
    if name == "hour":
        return times % DAY / HOUR
    days = np.floor(times / DAY)
    if name == "weekday":
        return (days + FIRST_WEEKDAY) % 7
    new_years = np.nan_to_num(days).astype("M8[D]").astype("M8[Y]").astype("M8[D]")
    return days - new_years.astype(float) + 1
