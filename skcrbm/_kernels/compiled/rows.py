"""Passes over the user's rows."""

import numpy as np

from ..._typing import CSR, Array
from .jit import jit

# For half and extended precision.
_STAND_INS = {"e": "f", "g": "d"}


def _readable(X: Array) -> Array:
    """Numba lacks some types and byte orders, and compiles anew for every layout."""
    dtype = _STAND_INS.get(X.dtype.char, X.dtype.char)
    return np.require(X, dtype, ["C", "A", "W", "E"])


def standardise(X: Array, centre: Array, scale: Array, out: Array) -> None:
    _standardise(_readable(X), centre, 1 / scale, out)


@jit
def _standardise(X: Array, centre: Array, factor: Array, out: Array) -> None:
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
    real = values.dtype.type
    boost = real(1 / (1 - rate))
    for i in range(values.shape[0]):
        row_draw = by_row[i]
        for j in range(values.shape[1]):
            value, draw = values[i, j], row_draw + by_column[j]
            factor = boost if draw - np.floor(draw) >= real(rate) else real(0)
            out[i, j] = value * (real(1) if value == spared[j] else factor)


def column_moments(X: Array, shares: Array) -> tuple[Array, Array, Array, Array]:
    minimum, maximum = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
    mean, variance = np.zeros((2, X.shape[1]))
    _column_moments(_readable(X), shares, minimum, maximum, mean, variance)
    return mean, variance, minimum, maximum


@jit
def _column_moments(
    X: Array, shares: Array, low: Array, high: Array, mean: Array, variance: Array
) -> None:
    for i in range(X.shape[0]):
        share = shares[i]
        for j in range(X.shape[1]):
            mean[j] += share * X[i, j]
    for j in range(X.shape[1]):
        mean[j] = low[j] if mean[j] < low[j] else mean[j]
        mean[j] = high[j] if mean[j] > high[j] else mean[j]
    for i in range(X.shape[0]):
        share = shares[i]
        for j in range(X.shape[1]):
            deviation = X[i, j] - mean[j]
            variance[j] += share * (deviation * deviation)


@jit
def add_sparse_projection(X: CSR, weights: Array, out: Array) -> None:
    data, indices, indptr = X
    for i in range(len(indptr) - 1):
        row, entry, stop = out[i], np.intp(indptr[i]), indptr[i + 1]
        # Four at once, since reading and writing the sum would take most of the time.
        while entry + 4 <= stop:
            a, b, c, d = data[entry], data[entry + 1], data[entry + 2], data[entry + 3]
            p, q = weights[indices[entry]], weights[indices[entry + 1]]
            r, s = weights[indices[entry + 2]], weights[indices[entry + 3]]
            for j in range(len(row)):
                row[j] += a * p[j] + b * q[j] + c * r[j] + d * s[j]
            entry += 4
        for rest in range(entry, stop):
            a, p = data[rest], weights[indices[rest]]
            for j in range(len(row)):
                row[j] += a * p[j]


@jit
def add_sparse_back_projection(X: CSR, signal: Array, out: Array) -> None:
    data, indices, indptr = X
    for i in range(len(indptr) - 1):
        for entry in range(indptr[i], indptr[i + 1]):
            value, column = data[entry], np.uintp(indices[entry])
            for j in range(out.shape[1]):
                out[column, j] += value * signal[i, j]
