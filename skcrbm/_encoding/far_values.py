"""A monotone map that keeps a column's far values from setting its scale.

It is the identity on the column's central range. Beyond that it is piecewise linear,
and shortens the longest stretches between training values, so their order stays and
none lands among the ordinary ones. A column without far values needs no map.

A map is an array of two rows: its knots, and where it takes them.
"""

import math
from typing import Any

import numpy as np

from .._rows.statistics import median_and_spread
from .._typing import Array

# In spreads: the central range reaches this far from the median, and each tail is
# compressed to as much again. Nothing changes for values within 16 deviations.
REACH = 5


def learn_map(values: Array, low: float = np.nan, high: float = np.nan) -> Array | None:
    """A column's map, if it needs one. ``low`` to ``high`` stays uncompressed."""
    median, spread = median_and_spread(values)
    low = np.fmin(median - REACH * spread, low)
    high = np.fmax(median + REACH * spread, high)
    room = (high - low) / 2
    if not (np.nanmin(values) < low - room or np.nanmax(values) > high + room):
        return None
    lower_tail = -_tail(-values, -low, room)[:, ::-1]
    return np.hstack([lower_tail, _tail(values, high, room)])


def compress(values: Array, knots: Array) -> Array:
    """Apply one map. Beyond its ends it keeps their slope."""
    beyond = values - np.clip(values, knots[0, 0], knots[0, -1])
    return _interpolate(values, knots[0], knots[1], beyond * map_slopes(values, knots))


def expand(values: Array, knots: Array) -> Array:
    """Undo one map. A compressed tail ends at the training rows' extreme."""
    return _interpolate(values, knots[1], knots[0], 0)


def _tail(values: Array, start: float, room: float) -> Array:
    """The map from ``start`` upwards, which takes no more than ``room``."""
    far = np.unique(values[values > start])
    ranks = np.linspace(0, len(far) - 1, min(math.isqrt(len(far)) + 2, len(far)))
    knots = np.append(start, far[ranks.round().astype(int)])
    steps = np.diff(knots)
    if steps.sum() <= room:
        return np.array([[start], [start]])
    # This is the cap on the steps under which they add up to the room.
    ordered = np.sort(steps)
    shorter = np.append(0, ordered[:-1].cumsum())
    cap = np.max((room - shorter) / np.arange(len(steps), 0, -1))
    return np.array([knots, start + np.append(0, np.minimum(steps, cap).cumsum())])


def _interpolate(values: Array, sources: Array, targets: Array, extra: Any) -> Array:
    """Interpolate, but return a value exactly where the map is the identity."""
    moved = np.interp(values, sources, targets != sources) > 0
    return np.where(moved, np.interp(values, sources, targets) + extra, values)


def map_slopes(values: Array, knots: Array) -> Array:
    steps = np.diff(knots)
    return (steps[1] / steps[0])[knots[0, 1:-1].searchsorted(values)]
