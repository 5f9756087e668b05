"""Column statistics, and the coding that they call for."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy import sparse

from .. import _kernels as kernels
from .._kernels.arrays import slices
from .._models.coding import Coding
from .._typing import Array, Matrix
from .rows import Rows

# How far outside [0, 1] a scaler's rounding may leave a value.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class ColumnStatistics:
    """Weighted moments and the range of each column, over ``n_rows`` rows."""

    n_rows: int
    total_weight: float
    mean: Array
    variance: Array
    minimum: Array
    maximum: Array

    def merge(self, other: "ColumnStatistics") -> "ColumnStatistics":
        """The statistics of both sets of rows. Equal ones stay exactly as they are."""
        total = self.total_weight + other.total_weight
        share = other.total_weight / total
        step = other.mean - self.mean
        return ColumnStatistics(
            self.n_rows + other.n_rows,
            total,
            self.mean + share * step,
            self.variance
            + share * (other.variance - self.variance + (1 - share) * step**2),
            np.minimum(self.minimum, other.minimum),
            np.maximum(self.maximum, other.maximum),
        )

    def extended_by(self, other: "ColumnStatistics") -> "ColumnStatistics":
        """As ``merge``, but another pass over the very same rows adds none."""
        same = all(map(np.array_equal, vars(self).values(), vars(other).values()))
        return self if same else self.merge(other)

    def with_spread_of(self, other: "ColumnStatistics") -> "ColumnStatistics":
        """These rows' count and mean, with the variance and range of ``other``."""
        return replace(
            other, n_rows=self.n_rows, total_weight=self.total_weight, mean=self.mean
        )

    @property
    def within_unit_range(self) -> Array:
        return (self.minimum >= -_ROUNDING) & (self.maximum <= 1 + _ROUNDING)


def column_statistics(rows: Rows) -> ColumnStatistics:
    blocks = (rows[part] for part in slices(len(rows), rows.block_length))
    with np.errstate(over="ignore", invalid="ignore"):
        statistics = reduce(ColumnStatistics.merge, map(_block_statistics, blocks))
    overflowed = np.flatnonzero(~np.isfinite(statistics.variance))
    if overflowed.size:
        raise ValueError(
            f"The values in column {overflowed[0]} of X are too large: their variance "
            "overflows. Rescale that column."
        )
    return statistics


def _block_statistics(rows: Rows) -> ColumnStatistics:
    X, total = rows.read(), float(rows.weights.sum())
    shares = rows.weights / total
    moments = _sparse_statistics if sparse.issparse(X) else kernels.column_moments
    return ColumnStatistics(len(rows), total, *moments(X, shares))


def _sparse_statistics(X: Matrix, shares: Array) -> tuple[Array, Array, Array, Array]:
    if not X.has_canonical_format:
        X = X.astype(np.float64)
        X.sum_duplicates()
    values, columns = X.data.astype(np.float64), X.indices.astype(np.intp)
    shares = np.repeat(shares, np.diff(X.indptr))

    def totals(terms: Array | None) -> Array:
        return np.bincount(columns, terms, minlength=X.shape[1])

    has_zeros = totals(None) < X.shape[0]
    minimum, maximum = (np.where(has_zeros, 0, end) for end in (np.inf, -np.inf))
    np.minimum.at(minimum, columns, values)
    np.maximum.at(maximum, columns, values)
    mean = np.clip(totals(shares * values), minimum, maximum)
    variance = totals(shares * np.square(values - mean[columns]))
    share_of_zeros = np.where(has_zeros, np.maximum(1 - totals(shares), 0), 0)
    return mean, variance + share_of_zeros * mean**2, minimum, maximum


def choose_coding(
    statistics: ColumnStatistics,
    visible_units: str,
    *,
    centering: bool,
    standardise: bool,
) -> Coding:
    """Pick each column's unit, and the centre and scale in which it trains.

    Gaussian columns are always standardised. Bernoulli ones are centred on request,
    and if ``standardise`` says so then scaled like the Gaussian ones too.
    """
    minimum, maximum, mean = statistics.minimum, statistics.maximum, statistics.mean
    within_unit_range = statistics.within_unit_range
    if visible_units == "auto":
        gaussian = ~within_unit_range
    else:
        gaussian = np.full(len(mean), visible_units == "gaussian")
    # A column that has not varied yet is expected to vary on the scale of its value.
    varies = statistics.variance > 0
    fallback = np.maximum(np.abs(mean), 1)
    mapped = ~gaussian & ~within_unit_range
    offset = np.where(mapped, minimum, 0.0)
    span = np.where(mapped, np.where(varies, maximum - minimum, fallback), 1.0)
    spread = _spread(statistics, within_unit_range)
    spread = np.where(varies, spread, np.where(gaussian, fallback, span))
    return Coding(
        centre=np.where(gaussian | centering, mean, offset),
        scale=np.where(gaussian | (centering and standardise), spread, span),
        gaussian=gaussian,
        offset=offset,
        span=span,
    )


def _spread(statistics: ColumnStatistics, within_unit_range: Array) -> Array:
    """Standard deviations, with a common floor for the columns that share a unit.

    Without it a pixel that is hardly ever lit, or a rare word, would outweigh the rest.
    """
    minimum, maximum = statistics.minimum, statistics.maximum
    full_range = (minimum == minimum.min()) & (maximum == maximum.max())
    shared = within_unit_range | (full_range.mean() > 0.5)
    floor = statistics.variance[shared].mean() if shared.any() else 0.0
    return np.sqrt(np.maximum(statistics.variance, floor * shared))
