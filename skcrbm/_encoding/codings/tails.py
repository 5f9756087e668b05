"""How far a value lies beyond where its column's own tails would reach.

The tails are judged by quantiles that a few gross errors do not move, so such errors
cannot hide each other.
"""

import math

import numpy as np
from scipy.special import log_ndtr, ndtr

from ..._typing import Array

#: The levels of the quantiles at 2, 1 and 0 deviations on either side of the median.
QUANTILE_LEVELS = ndtr(np.arange(-2, 3))
# The log of the factor by which chance often puts more rows into a tail than are
# expected there.
_CHANCE_NATS = 1.0
# The relative error of a tail's measured growth, times the root of the rows.
_DOUBT = 3.0
# The surprise, in nats, beyond which it grows only slowly. No tail is known that far
# out.
_SURE_NATS = 10.0
# Squares of deviations must not overflow.
_MOST_DEVIATIONS = 1e100


def tail_nats(
    values: Array, quantiles: Array, below: Array, n_rows: float, least: float
) -> Array:
    """The log of the training rows as far out as each value, over those expected.

    ``below`` is the share of the rows below each value. In a positive column, values
    that are far too small show on a logarithmic scale, down to the ``least``.
    """
    found = [
        _deviations(values, quantiles[2:], n_rows),
        _deviations(-values, -quantiles[2::-1], n_rows),
    ]
    if quantiles[0] > 0:
        logarithms = np.log(np.maximum(values, least))
        found.append(_deviations(-logarithms, -np.log(quantiles[2::-1]), n_rows))
    deviations = np.minimum(np.max(found, axis=0), _MOST_DEVIATIONS)
    seen = np.maximum(np.minimum(below, 1 - below), 1 / n_rows)
    nats = np.maximum(np.log(seen) - log_ndtr(-deviations) - _CHANCE_NATS, 0)
    return np.minimum(nats, _SURE_NATS + np.log(np.maximum(nats / _SURE_NATS, 1)))


def _deviations(values: Array, quantiles: Array, n_rows: float) -> Array:
    """Each value's place in an upper tail with these quantiles at 0, 1 and 2; or 0.

    Each further deviation is longer than the last by the same factor, as in Tukey's
    g-distribution. That factor is 1 in a normal tail, and more in a lognormal one.
    """
    first, second = np.diff(quantiles)
    if min(first, second) <= 0:
        return np.zeros(len(values))
    factor = max(second / first, 1) * (1 + _DOUBT / math.sqrt(n_rows))
    steps = np.maximum(values - quantiles[2], 0) / (factor * max(second, first / 2))
    return (steps > 0) * (2 + np.log1p(steps * (factor - 1)) / math.log(factor))
