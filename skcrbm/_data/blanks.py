"""Blanks that tell of the class, where a column must stay one unit."""

import numpy as np
from scipy.special import xlogy

from .._typing import Array
from .knots import least_gain
from .rows import Rows

# In deviations: a stand-in lies so far beyond the bulk, which reaches as far again.
_DISTANCE = 2


def stand_ins(rows: Rows) -> Array | None:
    """For each column a value that its blanks alone take, or NaN if they are random.

    It lies beyond the column's bulk, on the side of the classes that have most blanks.
    """
    whole = rows.statistics
    if not whole.n_missing:
        return None
    by_class = [rows[rows.labels == k].statistics for k in np.unique(rows.labels)]
    shares = np.array([part.total_weight for part in by_class]) / whole.total_weight
    seen = np.clip([part.observed for part in by_class], 0, 1)
    # Uneven weights leave fewer rows' worth of evidence.
    n_rows = rows.weights.sum() ** 2 / np.square(rows.weights).sum()
    gain = n_rows * (_entropy(np.clip(shares @ seen, 0, 1)) - shares @ _entropy(seen))
    if not (telling := gain > least_gain(len(by_class))).any():
        return None
    offsets = np.where(seen > 0, [part.mean - whole.mean for part in by_class], 0)
    side = np.where(shares @ ((whole.observed - seen) * offsets) < 0, -1, 1)
    deviation = np.where(whole.variance > 0, np.sqrt(whole.variance), 1)
    step = side * _DISTANCE * deviation
    edge = np.clip(whole.mean + step, whole.minimum, whole.maximum)
    return np.where(telling, edge + step, np.nan)


def _entropy(share: Array) -> Array:
    return -xlogy(share, share) - xlogy(1 - share, 1 - share)
