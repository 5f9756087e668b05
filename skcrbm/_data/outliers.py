"""Finding the columns whose scale a few wild values have set."""

import math

import numpy as np
from scipy import sparse

from .._devices import to_host
from .._typing import Array
from .rows import Rows

# With no more than this share off its median, a column has little to tell apart.
_RARE = 0.05
_FEWEST_ROWS = 40
_MOST_ROWS = 256
# The bulk of a squashed column lies within this many deviations of its median.
_BULK, _SQUASHED_REACH = 0.9, 0.05


def squashed_columns(rows: Rows) -> Array:
    """Judged from a sample. Ties with the median, as blank pixels, are left out."""
    statistics = rows.statistics
    columns = np.flatnonzero(~statistics.within_unit_range)
    if len(rows) < _FEWEST_ROWS or not columns.size:
        return columns[:0]
    sample = to_host(rows[:: math.ceil(len(rows) / _MOST_ROWS)].read())
    if sparse.issparse(sample):
        counts = np.bincount(sample.indices, minlength=sample.shape[1])
        columns = columns[counts[columns] > _RARE * sample.shape[0]]
        sample = sample[:, columns].toarray()
    else:
        sample = sample[:, columns]
    sample = sample.astype(np.float64)
    distances = np.abs(sample - _quantiles(sample, 0.5))
    differs = distances > 0
    varied = differs.sum(axis=0) > _RARE * np.isfinite(sample).sum(axis=0)
    reach = _quantiles(np.where(differs, distances, np.nan), _BULK)
    deviation = np.sqrt(statistics.variance[columns])
    return columns[varied & (reach < _SQUASHED_REACH * deviation)]


def _quantiles(values: Array, share: float) -> Array:
    """By column, without NaN. ``nanquantile`` loops, and warns of empty columns."""
    last = np.maximum(np.isfinite(values).sum(axis=0) - 1, 0)
    places = (share * last).astype(int)
    return np.sort(values, axis=0)[places, np.arange(values.shape[1])]
