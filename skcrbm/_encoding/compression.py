"""A monotone map that keeps a column's far values from setting its scale.

It is the identity on the column's central range. Beyond that it is piecewise linear,
and shortens the longest stretches between training values, so their order stays and
none lands among the ordinary ones. A column without far values needs no map.

A map is an array of two rows: its knots, and where it takes them.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from .._devices import place, to_host
from .._rows.matrices import chunk_slices, derive, output_dtype
from .._rows.rows import Rows
from .._typing import Array, Matrix

#: The map of each unit that has one.
Maps: TypeAlias = Mapping[int, Array]

# The spread is this quantile of the distances from the median, so that a tenth of the
# values can be far without moving it. That is 1.6 deviations of a normal column.
_SPREAD_QUANTILE = 0.9
# In spreads: the central range reaches this far from the median, and each tail is
# compressed to as much again. Nothing changes for values within 16 deviations.
_REACH = 5


def median_and_spread(values: Array) -> tuple[Array, Array]:
    """Each column's median, and the 90% quantile of the distances from it.

    Ties with the median, such as the zeros of an amount, say nothing of the spread.
    """
    median = _quantile(values, 0.5)
    distances = np.abs(values - median)
    spread = _quantile(np.where(distances > 0, distances, np.nan), _SPREAD_QUANTILE)
    return median, np.nan_to_num(spread)


def learn_map(values: Array, low: float = np.nan, high: float = np.nan) -> Array | None:
    """A column's map, if it needs one. ``low`` to ``high`` stays uncompressed."""
    median, spread = median_and_spread(values)
    low = np.fmin(median - _REACH * spread, low)
    high = np.fmax(median + _REACH * spread, high)
    room = (high - low) / 2
    if not (np.nanmin(values) < low - room or np.nanmax(values) > high + room):
        return None
    lower_tail = -_tail(-values, -low, room)[:, ::-1]
    return np.hstack([lower_tail, _tail(values, high, room)])


def learn_maps(rows: Rows, earlier: Maps, low: Array, high: Array) -> Maps:
    """All units' maps. A stream's ``earlier`` rows ranged from ``low`` to ``high``."""
    statistics = rows.statistics
    units = np.flatnonzero(~statistics.within_unit_range)
    if not units.size:
        return earlier
    some = rows.subsample(statistics.mean.size)
    sample = to_host(some.read())[:, units]
    sample = (sample.toarray() if sparse.issparse(sample) else sample).astype(float)
    extremes = np.array([statistics.minimum[units], statistics.maximum[units]])
    if len(some) < len(rows):
        sample = np.vstack([sample, extremes])
    median, spread = median_and_spread(sample)
    has_far_values = np.abs(extremes - median).max(axis=0) > 2 * _REACH * spread
    maps = dict(earlier)
    for place_in_sample in np.flatnonzero(has_far_values):
        unit = int(units[place_in_sample])
        values = sample[:, place_in_sample]
        kept = low[unit], high[unit]
        if unit in earlier:
            knots, targets = earlier[unit]
            values = np.append(values, knots[knots != targets])
            kept = knots[knots == targets][[0, -1]]
        if (found := learn_map(values, *kept)) is not None:
            maps[unit] = found
    return maps


def compress(values: Array, knots: Array) -> Array:
    """Apply one map. Beyond its ends it keeps their slope."""
    beyond = values - np.clip(values, knots[0, 0], knots[0, -1])
    return _interpolate(values, knots[0], knots[1], beyond * _slopes(values, knots))


def expand(values: Array, knots: Array) -> Array:
    """Undo one map. A compressed tail ends at the training rows' extreme."""
    return _interpolate(values, knots[1], knots[0], 0)


def map_units(X: Matrix, maps: Maps, apply: Callable[[Array, Array], Array]) -> Matrix:
    """X with ``compress`` or ``expand`` applied to each unit that has a map."""
    if not maps:
        return X
    dtype = output_dtype(X)

    def dense(rows: Array) -> Array:
        out = np.array(to_host(rows), dtype)
        for unit, knots in maps.items():
            out[:, unit] = apply(out[:, unit].astype(float), knots)
        return place(out, rows)

    if not sparse.issparse(X):
        return derive(dense, X, X.shape[1], dtype)
    units = np.array(list(maps))
    others = np.setdiff1d(np.arange(X.shape[1]), units)
    mapped = [
        sparse.csc_array(apply(X[:, [unit]].toarray().astype(float), maps[unit]))
        for unit in maps
    ]
    out = sparse.hstack([X[:, others].tocsc(), *mapped], "csc", dtype)
    return sparse.csr_array(out[:, np.argsort(np.append(others, units))])


def log_slopes(X: Matrix, maps: Maps) -> Array:
    """What the maps add to each row's log density, in the units of X."""
    total = np.zeros(X.shape[0])
    for part in chunk_slices(X):
        block = to_host(X[part])[:, list(maps)]
        block = block.toarray() if sparse.issparse(block) else block
        for values, knots in zip(block.T, maps.values(), strict=True):
            total[part] += np.log(np.where(np.isnan(values), 1, _slopes(values, knots)))
    return total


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
    """Where the map is the identity, the values keep every digit."""
    moved = np.interp(values, sources, targets != sources) > 0
    return np.where(moved, np.interp(values, sources, targets) + extra, values)


def _slopes(values: Array, knots: Array) -> Array:
    steps = np.diff(knots)
    return (steps[1] / steps[0])[knots[0, 1:-1].searchsorted(values)]


def _quantile(values: Array, share: float) -> Array:
    """Each column's quantile. ``nanquantile`` would loop, and warn of empty columns."""
    last = np.maximum(np.isfinite(values).sum(axis=0) - 1, 0)
    ranks = np.ceil(share * last).astype(int)[None]
    return np.take_along_axis(np.sort(values, axis=0), ranks, axis=0)[0]
