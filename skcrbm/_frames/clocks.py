"""From moments to the time on a wall, and back. Both count seconds from 1970."""

import datetime as dt
from bisect import bisect_left
from functools import lru_cache
from typing import TypeAlias
from zoneinfo import ZoneInfo

import numpy as np

from .._typing import Array
from .cells import zone_name

#: The name of a time zone, or a fixed offset from UTC in seconds.
Clock: TypeAlias = str | float
HOUR = 3600
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = 365.2425 * DAY
# A zone's changes are looked up from 1900 to 2100. Beyond those its offset stays.
_KNOWN_MOMENTS = range(-2_208_988_800, 4_102_444_800, WEEK)


def clock_of(moment: dt.datetime) -> Clock | None:
    """The clock that shows this date, or None if it has no time zone."""
    if moment.tzinfo is None or (offset := moment.utcoffset()) is None:
        return None
    name = zone_name(moment.tzinfo).removeprefix("dateutil/")
    return name if _is_zone(name) else offset.total_seconds()


@lru_cache
def _is_zone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return False
    return True


@lru_cache
def offsets(clock: Clock) -> tuple[Array, Array]:
    """The moments at which a clock is set anew, and its offsets around them."""
    if not isinstance(clock, str):
        return np.empty(0), np.array([clock])
    zone = ZoneInfo(clock)
    epoch = dt.datetime.fromtimestamp(0, dt.timezone.utc)

    def offset(moment: int) -> float:
        shown = (epoch + dt.timedelta(seconds=moment)).astimezone(zone)
        return (shown.utcoffset() or dt.timedelta()).total_seconds()

    def change(start: int) -> int:
        before = offset(start)
        week = range(start, start + WEEK + 1)
        return start + bisect_left(week, True, key=lambda at: offset(at) != before)

    weekly = np.array(list(map(offset, _KNOWN_MOMENTS)))
    weeks = np.flatnonzero(np.diff(weekly))
    moments = np.array([change(_KNOWN_MOMENTS[week]) for week in weeks], float)
    return moments, weekly[np.append(0, weeks + 1)]


def wall_times(moments: Array, clock: Clock) -> Array:
    changes, by_stretch = offsets(clock)
    return moments + by_stretch[changes.searchsorted(moments, "right")]


def moments_of(times: Array, clock: Clock) -> Array:
    """The moments at which a clock shows these times; of autumn's two, the first."""
    changes, by_stretch = offsets(clock)
    shown_before = changes + by_stretch[:-1]
    return times - by_stretch[shown_before.searchsorted(times, "right")]
