"""The kernels on sparse rows, in plain array operations.

A ``CSR`` is the tuple (data, indices, indptr). A block of its rows shares the first two
arrays, so ``indptr`` may start above 0.
"""

import numpy as np
from scipy import sparse

from .._typing import CSR, Array


def as_matrix(X: CSR, n_columns: int) -> sparse.csr_array:
    data, indices, indptr = X
    own = slice(indptr[0], indptr[-1])
    parts = data[own], indices[own], indptr - indptr[0]
    return sparse.csr_array(parts, shape=(len(indptr) - 1, n_columns))


def compressed(X: Array, base: Array, factor: Array) -> CSR:
    """Return ``(X - base) * factor`` as sparse rows, in the dtype of ``factor``."""
    rows, columns = np.nonzero(base != X)
    data = ((X[rows, columns] - base[columns]) * factor[columns]).astype(factor.dtype)
    ends = np.searchsorted(rows, np.arange(len(X) + 1))
    return data, columns.astype(np.int32), ends.astype(np.int32)


def transposed(X: CSR, n_columns: int) -> CSR:
    by_column = as_matrix(X, n_columns).tocsc()
    places = by_column.indices.astype(np.int32), by_column.indptr.astype(np.int32)
    return by_column.data, *places


def add_sparse_projection(X: CSR, weights: Array, out: Array) -> None:
    """Add ``X @ weights`` to ``out``, ignoring extra columns of ``weights``."""
    matrix = as_matrix(X, len(weights))
    weights = weights[:, : out.shape[1]]
    if len(out) <= len(weights):
        out += matrix @ weights
    else:  # The transpose of a batch, most of whose rows may be empty.
        filled = np.flatnonzero(np.diff(matrix.indptr))
        out[filled] += matrix[filled] @ weights


def add_weighted_rows(X: CSR, weights: Array, out: Array) -> None:
    out += weights @ as_matrix(X, len(out))


def drop_entries(
    X: CSR, shift: Array, spared: Array, by_row: Array, by_column: Array, rate: float
) -> None:
    """Apply ``drop_values`` in place to the stored entries of ``X - shift``."""
    data, columns, indptr = X
    draws = np.repeat(by_row, np.diff(indptr)) + by_column[columns]
    data[:] = (
        dropped(data - shift[columns], spared[columns], draws, rate) + shift[columns]
    )


def dropped(values: Array, spared: Array, draws: Array, rate: float) -> Array:
    """Return ``values`` after dropout, which leaves those equal to ``spared`` alone.

    A value becomes 0 where its draw modulo 1 is below ``rate``, and else is scaled up.
    """
    kept = draws - (draws >= 1) >= rate
    return np.where(values == spared, values, values * kept * (1 / (1 - rate)))
