"""Sparse rows: building them, transposing them and multiplying them by weights."""

import numpy as np

from ..._typing import CSR, Array
from .jit import jit
from .rows import readable
from .vectors import add_rows


def compressed(X: Array, base: Array, factor: Array) -> CSR:
    data, indices = np.empty(X.size, factor.dtype), np.empty(X.size, np.int32)
    indptr = np.zeros(len(X) + 1, np.int32)
    _compress(readable(X), base, factor, (data, indices, indptr))
    return data[: indptr[-1]], indices[: indptr[-1]], indptr


@jit
def _compress(X: Array, base: Array, factor: Array, out: CSR) -> None:
    data, indices, indptr = out
    count = np.uintp(indptr[0])
    for i in range(len(X)):
        start = count
        # Without a branch, which the processor could not predict.
        for j in range(X.shape[1]):
            indices[count] = j
            count += np.uintp(X[i, j] != base[j])
        for entry in range(start, count):
            column = np.uintp(indices[entry])
            data[entry] = (X[i, column] - base[column]) * factor[column]
        indptr[i + 1] = count


def transposed(X: CSR, n_columns: int) -> CSR:
    n_entries = X[2][-1] - X[2][0]
    data, rows = np.empty(n_entries, X[0].dtype), np.empty(n_entries, np.int32)
    starts = np.empty(n_columns + 2, np.int32)
    transpose_loops(X, (data, rows, starts))
    return data, rows, starts[:-1]


@jit
def transpose_loops(X: CSR, out: CSR) -> None:
    """Transpose by a counting sort; the output needs ``n_columns + 2`` pointers."""
    data, indices, indptr = X
    values, rows, starts = out
    for column in range(len(starts)):
        starts[column] = 0
    for column in indices[indptr[0] : indptr[-1]]:
        starts[np.uintp(column + 2)] += 1
    total = 0
    for column in range(len(starts)):
        total += starts[column]
        starts[column] = total
    for i in range(len(indptr) - 1):
        for entry in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1])):
            slot = np.uintp(indices[entry] + 1)
            place = np.uintp(starts[slot])
            values[place] = data[entry]
            rows[place] = i
            starts[slot] += 1


@jit
def add_sparse_projection(X: CSR, weights: Array, out: Array) -> None:
    data, indices, indptr = X
    for i in range(len(indptr) - 1):
        start, stop = indptr[i], indptr[i + 1]
        if start < stop:
            add_rows(out[i], data[start:stop], indices[start:stop], weights)


@jit
def add_weighted_rows(X: CSR, weights: Array, out: Array) -> None:
    data, indices, indptr = X
    for i in range(len(weights)):
        for entry in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1])):
            out[np.uintp(indices[entry])] += weights[i] * data[entry]


@jit
def drop_entries(
    X: CSR, shift: Array, spared: Array, by_row: Array, by_column: Array, rate: float
) -> None:
    data, indices, indptr = X
    real = data.dtype.type
    boost = real(1 / (1 - rate))
    for i in range(len(indptr) - 1):
        for entry in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1])):
            unit = np.uintp(indices[entry])
            value = data[entry] - shift[unit]
            draw = by_row[i] + by_column[unit]
            factor = boost * real(draw - np.floor(draw) >= real(rate))
            data[entry] = shift[unit] + (
                value if value == spared[unit] else value * factor
            )
