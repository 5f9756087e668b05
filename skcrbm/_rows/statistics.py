"""Column statistics, gathered block by block."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from itertools import starmap

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis, min_max_axis

from .. import _kernels as kernels
from .._devices import to_host
from .._rbm.layout import Layout
from .._rbm.units.bernoulli import ROUNDING
from .._typing import Array, Matrix

# The spread is this quantile of the distances from the median, so that a tenth of the
# values can be far without moving it. That is 1.6 deviations of a normal column.
_SPREAD_QUANTILE = 0.9
# The share of the distinct values at each end that may be strays, and the share next to
# them by whose reach they are judged. Evenly spread values have no stray.
_OUTER_SHARE = 0.02
_NEXT_SHARE = 0.1
# The fields of ``ColumnStatistics`` from ``n_missing`` to ``maximum``.
_Moments = tuple[int, Array, Array, Array, Array, Array]


@dataclass(frozen=True)
class ColumnStatistics:
    """Weighted moments and the range of each column, over ``n_rows`` rows.

    They leave out the ``n_missing`` missing values. ``observed`` is the share of the
    weight that each column keeps; where it is 0, so are the others.
    """

    n_rows: int
    total_weight: float
    n_missing: int
    observed: Array
    mean: Array
    variance: Array
    minimum: Array
    maximum: Array
    layout: Layout | None = None
    distinct_share: float = 1.0

    def merge(self, other: "ColumnStatistics") -> "ColumnStatistics":
        """The statistics of both sets of rows. Equal ones stay exactly as they are."""
        total = self.total_weight + other.total_weight
        share = other.total_weight / total
        observed = self.observed + share * (other.observed - self.observed)
        shares = share * other.observed / np.where(observed > 0, observed, 1)
        step = other.mean - self.mean

        def extreme(pick: np.ufunc, ours: Array, theirs: Array) -> Array:
            ours = np.where(self.observed > 0, ours, theirs)
            return np.where(other.observed > 0, pick(ours, theirs), ours)

        return ColumnStatistics(
            self.n_rows + other.n_rows,
            total,
            self.n_missing + other.n_missing,
            observed,
            self.mean + shares * step,
            self.variance
            + shares * (other.variance - self.variance + (1 - shares) * step**2),
            extreme(np.minimum, self.minimum, other.minimum),
            extreme(np.maximum, self.maximum, other.maximum),
            other.layout,
            other.distinct_share,
        )

    def equals(self, other: "ColumnStatistics") -> bool:
        ours, theirs = (
            vars(replace(s, layout=None, distinct_share=1)).values()
            for s in (self, other)
        )
        return all(map(np.array_equal, ours, theirs))

    def with_spread_of(self, other: "ColumnStatistics") -> "ColumnStatistics":
        """These rows' count and mean, with the variance and range of ``other``."""
        mean = np.where(self.observed > 0, self.mean, other.mean)
        return replace(
            other, n_rows=self.n_rows, total_weight=self.total_weight, mean=mean
        )

    @property
    def within_unit_range(self) -> Array:
        return (self.minimum >= -ROUNDING) & (self.maximum <= 1 + ROUNDING)


def full_range(minimum: Array, maximum: Array) -> Array:
    """Which columns reach both extremes of the whole table, as most pixels do."""
    return (minimum == np.fmin.reduce(minimum)) & (maximum == np.fmax.reduce(maximum))


def column_statistics(blocks: Iterable[tuple[Matrix, Array]]) -> ColumnStatistics:
    """Merge the statistics of some blocks of rows, each with its weights."""
    with np.errstate(over="ignore", invalid="ignore"):
        statistics = reduce(ColumnStatistics.merge, starmap(_block_statistics, blocks))
        squares = statistics.variance + np.square(statistics.mean)
    overflowed = np.flatnonzero(~np.isfinite(squares))
    if overflowed.size:
        raise ValueError(
            f"The values in column {overflowed[0]} of X are too large: their squares "
            "overflow. Rescale that column."
        )
    return statistics


def _block_statistics(X: Matrix, weights: Array) -> ColumnStatistics:
    total = float(weights.sum())
    shares = weights / total
    moments = _sparse_moments if sparse.issparse(X) else _dense_moments
    return ColumnStatistics(len(weights), total, *moments(X, shares))


def _dense_moments(X: Array, shares: Array) -> _Moments:
    moments = to_host(kernels.column_moments(X, shares))
    # A NaN shows in its column's minimum, so complete rows need no search for any.
    if not np.isnan(moments[2]).any():
        return 0, np.ones(X.shape[1]), *moments
    missing = np.isnan(X)
    X = X.astype(np.float64)
    observed = np.where(missing.any(axis=0), shares @ ~missing, 1)
    divisor = np.where(observed > 0, observed, 1)
    minimum = np.where(observed > 0, np.where(missing, np.inf, X).min(axis=0), 0)
    maximum = np.where(observed > 0, np.where(missing, -np.inf, X).max(axis=0), 0)
    mean = np.clip(shares @ np.where(missing, 0, X) / divisor, minimum, maximum)
    variance = shares @ np.square(np.where(missing, 0, X - mean)) / divisor
    return int(missing.sum()), *to_host((observed, mean, variance, minimum, maximum))


def _sparse_moments(X: Matrix, shares: Array) -> _Moments:
    X = sparse.csc_array(X, dtype=np.float64)
    n_missing = np.diff(np.append(0, np.isnan(X.data).cumsum())[X.indptr])
    mean, variance, observed = mean_variance_axis(X, 0, shares, return_sum_weights=True)
    observed = np.where(n_missing, observed * (n_missing < X.shape[0]), 1)
    low, high = np.nan_to_num(min_max_axis(X, 0, ignore_nan=True))
    mean = np.where(low < high, np.clip(mean, low, high), low)
    variance = np.where(low < high, variance, 0)
    return int(n_missing.sum()), observed, mean, variance, low, high


def median_and_spread(
    values: Array, *, counts_ties: bool = False
) -> tuple[Array, Array]:
    """Each column's median, and the 90% quantile of the distances from it.

    Unless it ``counts_ties``, it leaves out the values that equal the median, such as
    the zeros of an amount.
    """
    median = _quantile(values, 0.5)
    distances = np.abs(values - median)
    spread = _quantile(
        np.where(counts_ties | (distances > 0), distances, np.nan), _SPREAD_QUANTILE
    )
    return median, np.nan_to_num(spread)


def _quantile(values: Array, share: float) -> Array:
    """Each column's quantile. ``nanquantile`` would loop, and warn of empty columns."""
    last = np.maximum(np.isfinite(values).sum(axis=0) - 1, 0)
    ranks = np.ceil(share * last).astype(int)[None]
    return np.take_along_axis(np.sort(values, axis=0), ranks, axis=0)[0]


def usual_range(values: Array) -> tuple[float, float]:
    """The least and the largest value, but for a few that lie far beyond the others.

    Such a value, like a mistyped date, is among the outer 2% of the distinct values,
    and further from the rest than the next 10% reach.
    """
    distinct = np.unique(values[~np.isnan(values)])
    n_outer = math.ceil(_OUTER_SHARE * len(distinct))
    n_next = math.ceil(_NEXT_SHARE * len(distinct)) + 1
    if len(distinct) <= 2 * (n_outer + n_next):
        return float(distinct[0]), float(distinct[-1])
    low = 2 * distinct[n_outer] - distinct[n_outer + n_next]
    high = 2 * distinct[-1 - n_outer] - distinct[-1 - n_outer - n_next]
    usual = distinct[(low <= distinct) & (distinct <= high)]
    return float(usual[0]), float(usual[-1])
