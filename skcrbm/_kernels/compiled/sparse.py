"""Sparse rows: building them, transposing them and multiplying them by weights."""

import numpy as np

from ..._typing import CSR, Array
from .jit import helper, jit
from .rows import readable
from .vectors import add_rows, lowest_bit, prefer_wide_vectors, unaliased
from .views import span

_MASK_BITS = 64


def compressed(X: Array, base: Array, factor: Array) -> CSR:
    data, indices = np.empty(X.size, factor.dtype), np.empty(X.size, np.int32)
    indptr = np.zeros(len(X) + 1, np.int32)
    compress_loops(readable(X), base, factor, (data, indices, indptr))
    return data[: indptr[-1]], indices[: indptr[-1]], indptr


@jit
def compress_loops(X: Array, base: Array, factor: Array, out: CSR) -> None:
    """Write ``(X - base) * factor`` as sparse rows, from ``out``'s first pointer on."""
    prefer_wide_vectors()
    unaliased()
    data, indices, indptr = out
    count = np.uintp(indptr[0])
    for i in range(len(X)):
        for start in range(0, len(base), _MASK_BITS):
            stop = start + _MASK_BITS if start + _MASK_BITS < len(base) else len(base)
            values = span(X[i], start, stop)
            zeros = span(base, start, stop)
            # Comparing into bits vectorises, and leaves one turn for each entry.
            mask = np.uint64(0)
            for j in range(len(values)):
                mask |= np.uint64(values[j] != zeros[j]) << np.uint64(j)
            while mask:
                column = np.uint64(start) + lowest_bit(mask)
                indices[count] = column
                data[count] = (X[i, column] - base[column]) * factor[column]
                count += np.uintp(1)
                mask &= mask - np.uint64(1)
        indptr[i + 1] = count


def transposed(X: CSR, n_columns: int) -> CSR:
    n_entries = X[2][-1] - X[2][0]
    data, rows = np.empty(n_entries, X[0].dtype), np.empty(n_entries, np.int32)
    starts = np.empty(n_columns + 2, np.int32)
    _transpose(X, (data, rows, starts))
    return data, rows, starts[:-1]


@helper
def transpose_loops(X: CSR, out: CSR) -> None:
    """Transpose by a counting sort; the output needs ``n_columns + 2`` pointers."""
    unaliased()
    data, indices, indptr = X
    values, rows, starts = out
    for column in range(len(starts)):
        starts[column] = 0
    for entry in range(np.uintp(indptr[0]), np.uintp(indptr[len(indptr) - 1])):
        starts[np.uintp(indices[entry] + 2)] += 1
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
    add_rows(out, X, weights)


@jit
def add_weighted_rows(X: CSR, weights: Array, out: Array) -> None:
    data, indices, indptr = X
    for i in range(len(weights)):
        for entry in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1])):
            out[np.uintp(indices[entry])] += weights[i] * data[entry]


@helper
def drop_entry_loops(
    X: CSR, shift: Array, spared: Array, by_row: Array, by_column: Array, rate: float
) -> None:
    unaliased()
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


_transpose = jit(transpose_loops)


drop_entries = jit(drop_entry_loops)
