"""The step that compresses the far values of each unit that has any."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

from .._rows.matrices import (
    chunk_slices,
    derive,
    map_values,
    output_dtype,
    placed_like,
    read_block,
    read_dense,
)
from .._rows.rows import Rows
from .._rows.statistics import median_and_spread
from .._typing import Array, Matrix
from .far_values import REACH, compress, expand, learn_map, map_slopes
from .step import Learned, Step, TrainingTable

#: The map of each unit that has one.
Maps: TypeAlias = Mapping[int, Array]


@dataclass(frozen=True)
class Compression(Step):
    """The ``maps`` of the units that have far values.

    ``low`` and ``high`` are each unit's range in training, or NaN if it had no value.
    """

    stored_names = "low high maps"

    low: Array
    high: Array
    maps: Maps

    @classmethod
    def learn(cls, data: TrainingTable) -> Learned:
        unknown = np.full(data.rows.X.shape[1], np.nan)
        return cls(unknown, unknown, {}).update(data)

    def update(self, data: TrainingTable) -> Learned:
        statistics = data.rows.statistics
        seen = statistics.observed > 0
        low = data.carried_over(self.low)
        high = data.carried_over(self.high)
        maps = self.maps
        if (sources := data.unit_sources) is not None:
            maps = {int(np.argmax(sources == unit)): own for unit, own in maps.items()}
        step = Compression(
            np.fmin(low, np.where(seen, statistics.minimum, np.nan)),
            np.fmax(high, np.where(seen, statistics.maximum, np.nan)),
            _learn_maps(data.rows, maps, low, high),
        )
        return step, data.with_units(step.apply(data.rows.X))

    def apply(self, data: Matrix) -> Matrix:
        return _map_units(data, self.maps, compress)

    def expanded(self, X: Matrix) -> Matrix:
        """Undo ``apply``."""
        return _map_units(X, self.maps, expand)

    def within_range(self, units: Array) -> Array:
        return np.clip(units, np.nan_to_num(self.low), np.nan_to_num(self.high))

    def with_constants(self, X: Matrix) -> Matrix:
        """Give each unit that never varied in training the value that it had there."""
        if not (is_constant := self.low == self.high).any():
            return X

        def constant(values: Array, mask: Array, low: Array) -> Array:
            return np.where(mask, low, values)

        return map_values(X, constant, is_constant, self.low)


def _learn_maps(rows: Rows, earlier: Maps, low: Array, high: Array) -> Maps:
    """All units' maps. A stream's ``earlier`` rows ranged from ``low`` to ``high``."""
    statistics = rows.statistics
    units = np.flatnonzero(~statistics.within_unit_range)
    if not units.size:
        return earlier
    some = rows.subsample(statistics.mean.size)
    sample = read_dense(read_block(some.read())[:, units]).astype(float)
    extremes = np.array([statistics.minimum[units], statistics.maximum[units]])
    if len(some) < len(rows):
        sample = np.vstack([sample, extremes])
    median, spread = median_and_spread(sample)
    has_far_values = np.abs(extremes - median).max(axis=0) > 2 * REACH * spread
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


def _map_units(X: Matrix, maps: Maps, apply: Callable[[Array, Array], Array]) -> Matrix:
    """X with ``compress`` or ``expand`` applied to each unit that has a map."""
    if not maps:
        return X
    dtype = output_dtype(X)

    def dense(rows: Array) -> Array:
        out = np.array(read_dense(rows), dtype)
        for unit, knots in maps.items():
            out[:, unit] = apply(out[:, unit].astype(float), knots)
        return placed_like(out, rows)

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
        block = read_dense(read_block(X, part)[:, list(maps)])
        for values, knots in zip(block.T, maps.values(), strict=True):
            total[part] += np.log(
                np.where(np.isnan(values), 1, map_slopes(values, knots))
            )
    return total
