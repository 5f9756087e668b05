"""How far a value lies beyond where its column's own tails would reach.

The tails are judged by quantiles that a few gross errors do not move, so such errors
cannot hide each other.
"""

import math

import numpy as np
from scipy.special import ndtr

from ..._typing import Array

#: The levels of the quantiles at 2, 1 and 0 deviations on either side of the median.
LEVELS = ndtr(np.arange(-2, 3))
# Out to this many deviations a value is ordinary: three in a thousand lie beyond.
_ORDINARY = 3.0
# The growth of a tail is measured within this factor over the root of the rows.
_DOUBT = 3.0
# No tail is known so far out, so beyond this many nats they grow only slowly.
_SURE_NATS = 10.0


def tail_nats(values: Array, quantiles: Array, n_rows: float) -> Array:
    """By how much a normal tail's log density is lower than at an ordinary value.

    In a positive column, values that are far too small show on a logarithmic scale.
    """
    found = [
        _deviations(values, quantiles[2:], n_rows),
        _deviations(-values, -quantiles[2::-1], n_rows),
    ]
    if quantiles[0] > 0:
        # A zero is no error of scale.
        logarithms = np.log(np.where(values > 0, values, quantiles[2]))
        found.append(_deviations(-logarithms, -np.log(quantiles[2::-1]), n_rows))
    deviations = np.minimum(np.max(found, axis=0), np.sqrt(np.finfo(float).max))
    nats = np.maximum(np.square(deviations) - _ORDINARY**2, 0) / 2
    return np.minimum(nats, _SURE_NATS + np.log(np.maximum(nats / _SURE_NATS, 1)))


def _deviations(values: Array, quantiles: Array, n_rows: float) -> Array:
    """Each value's place in an upper tail with these quantiles at 0, 1 and 2.

    Each further deviation is longer than the last by the same factor, as in Tukey's
    g-distribution. That factor is 1 in a normal tail, and more in a lognormal one.
    """
    first, second = np.diff(quantiles)
    if min(first, second) <= 0:
        return np.zeros(len(values))
    factor = max(second / first, 1) * (1 + _DOUBT / math.sqrt(n_rows))
    steps = np.maximum(values - quantiles[0], 0) / max(
        first, (first + second) / (1 + factor)
    )
    return np.log1p(steps * (factor - 1)) / math.log(factor)
