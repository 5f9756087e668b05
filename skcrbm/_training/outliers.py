"""Finding the columns whose scale a few wild values have set."""

import math

import numpy as np
from scipy import sparse

from .._devices import to_host
from .._typing import Array
from .columns import ColumnStatistics
from .rows import Rows

_TAIL = 0.05
_FEWEST_ROWS = 40
_MOST_ROWS = 256
# Standardised, the middle nine tenths of a squashed column span less than this.
_SQUASHED_SPAN = 0.1


def squashed_columns(rows: Rows, statistics: ColumnStatistics) -> Array:
    """Judged from a sample. A middle that is one value, as in counts, loses nothing."""
    columns = np.flatnonzero(~statistics.within_unit_range)
    if len(rows) < _FEWEST_ROWS or not columns.size:
        return columns[:0]
    sample = to_host(rows[:: math.ceil(len(rows) / _MOST_ROWS)].read())
    if sparse.issparse(sample):
        counts = np.bincount(sample.indices, minlength=sample.shape[1])
        columns = columns[counts[columns] > _TAIL * sample.shape[0]]
        sample = sample[:, columns].toarray()
    else:
        sample = sample[:, columns]
    ordered = np.sort(sample.astype(np.float64), axis=0)  # Holes come last.
    last = np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0)
    skipped, each = np.ceil(_TAIL * last).astype(int), np.arange(len(columns))
    span = ordered[last - skipped, each] - ordered[skipped, each]
    deviation = np.sqrt(statistics.variance[columns])
    return columns[(span > 0) & (span < _SQUASHED_SPAN * deviation)]
