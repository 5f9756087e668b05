"""Passes over dense rows."""

from typing import Any

import numpy as np

from ..._typing import Array
from .jit import helper, jit
from .vectors import prefer_wide_vectors, unaliased

# Numba has neither half nor extended precision.
_SUBSTITUTE_TYPES = {"e": "f", "g": "d"}


def readable(X: Array) -> Array:
    """Convert X to a dtype that Numba has, and to one layout, to compile only once."""
    dtype = _SUBSTITUTE_TYPES.get(X.dtype.char, X.dtype.char)
    return np.require(X, dtype, ["C", "A", "W", "E"])


def standardise(X: Array, centre: Array, scale: Array, out: Array) -> None:
    _standardise(readable(X), centre, 1 / scale, out)


@jit
def _standardise(X: Array, centre: Array, factor: Array, out: Array) -> None:
    prefer_wide_vectors()
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            out[i, j] = (X[i, j] - centre[j]) * factor[j]


@helper
def drop_loops(
    values: Array, spared: Array, by_row: Array, by_column: Array, rate: float
) -> None:
    """``drop_values`` in place."""
    prefer_wide_vectors()
    unaliased()
    real = values.dtype.type
    boost = real(1 / (1 - rate))
    for i in range(values.shape[0]):
        row_draw = by_row[i]
        for j in range(values.shape[1]):
            value = values[i, j]
            draw = row_draw + by_column[j]
            factor = boost if draw - np.floor(draw) >= real(rate) else real(0)
            values[i, j] = value * (real(1) if value == spared[j] else factor)


def drop_values(values: Array, *others: Any) -> None:
    *settings, out = others
    out[:] = values
    _drop(out, *settings)


def column_moments(X: Array, shares: Array) -> tuple[Array, Array, Array, Array]:
    X = readable(X)
    mean, variance = np.zeros((2, X.shape[1]))
    minimum, maximum = X[0].astype(float), X[0].astype(float)
    _column_moments(X, shares, minimum, maximum, mean, variance)
    return mean, variance, minimum, maximum


@jit
def _column_moments(
    X: Array, shares: Array, low: Array, high: Array, mean: Array, variance: Array
) -> None:
    prefer_wide_vectors()
    unaliased()
    for i in range(X.shape[0]):
        share = shares[i]
        for j in range(X.shape[1]):
            value = np.float64(X[i, j])
            mean[j] += share * value
            # A NaN stays in the minimum, as it does in NumPy's.
            low[j] = value if (value < low[j]) | (value != value) else low[j]
            high[j] = value if value > high[j] else high[j]
    for j in range(X.shape[1]):
        mean[j] = low[j] if mean[j] < low[j] else mean[j]
        mean[j] = high[j] if mean[j] > high[j] else mean[j]
    for i in range(X.shape[0]):
        share = shares[i]
        for j in range(X.shape[1]):
            deviation = X[i, j] - mean[j]
            variance[j] += share * (deviation * deviation)


_drop = jit(drop_loops)
