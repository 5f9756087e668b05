"""Passes over dense rows."""

from typing import Any

import numpy as np

from ..._typing import Array
from .jit import helper, jit
from .vectors import prefer_wide_vectors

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


@jit
def drop_values(
    values: Array,
    spared: Array,
    by_row: Array,
    by_column: Array,
    rate: float,
    out: Array,
) -> None:
    prefer_wide_vectors()
    real = values.dtype.type
    boost = real(1 / (1 - rate))
    for i in range(values.shape[0]):
        row_draw = by_row[i]
        for j in range(values.shape[1]):
            value = values[i, j]
            draw = row_draw + by_column[j]
            factor = boost if draw - np.floor(draw) >= real(rate) else real(0)
            out[i, j] = value * (real(1) if value == spared[j] else factor)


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


@jit
def row_products(left: Array, right: Array, out: Array) -> None:
    """Work on four rows of each operand at once, repeating the last row at an end."""
    prefer_wide_vectors()
    n = len(left) - 1
    m = len(right) - 1
    zero = out.dtype.type(0)
    for i0 in range(0, len(right), 4):
        i1, i2, i3 = min(i0 + 1, m), min(i0 + 2, m), min(i0 + 3, m)
        for k0 in range(0, len(left), 4):
            k1, k2, k3 = min(k0 + 1, n), min(k0 + 2, n), min(k0 + 3, n)
            a = b = c = d = zero, zero, zero, zero
            for j in range(left.shape[1]):
                weights = right[i0, j], right[i1, j], right[i2, j], right[i3, j]
                a = _added(a, left[k0, j], weights)
                b = _added(b, left[k1, j], weights)
                c = _added(c, left[k2, j], weights)
                d = _added(d, left[k3, j], weights)
            out[k0, i0], out[k0, i1], out[k0, i2], out[k0, i3] = a
            out[k1, i0], out[k1, i1], out[k1, i2], out[k1, i3] = b
            out[k2, i0], out[k2, i1], out[k2, i2], out[k2, i3] = c
            out[k3, i0], out[k3, i1], out[k3, i2], out[k3, i3] = d


@helper
def _added(sums: Any, factor: float, terms: Any) -> Any:
    """Return ``sums + factor * terms``, for tuples of four numbers."""
    a, b, c, d = sums
    p, q, r, s = terms
    return a + factor * p, b + factor * q, c + factor * r, d + factor * s
