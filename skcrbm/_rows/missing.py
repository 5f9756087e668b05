"""Missing values in the user's matrix."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._kernels.elementary import slices
from .._typing import Array, Matrix
from .matrices import LazyMatrix, chunk_slices, is_out_of_core, map_values, read_block
from .rows import Rows


def has_missing(X: Matrix) -> bool:
    if isinstance(X, LazyMatrix):
        return any(has_missing(X[part]) for part in chunk_slices(X))
    values = X.data if sparse.issparse(X) else X
    return values.dtype.kind == "f" and values.size > 0 and math.isnan(values.min())


def fill_missing(
    X: Matrix, infer: Callable[[Array], Array], dtype: DTypeLike, width: int
) -> Matrix:
    """A copy of X, with what ``infer`` makes of dense rows in place of their NaN.

    Sparse rows stay sparse, and a complete X comes back as it is. Out of core the
    copy is lazy, and holds the inferred values alone.
    """
    if not has_missing(X):
        return X
    parts = list(chunk_slices(X, max(width, X.shape[1])))
    if is_out_of_core(X):
        return _patched(X, infer, np.dtype(dtype), parts)
    X = X.astype(dtype)
    for part in parts:
        block = X[part]
        if not has_missing(block):
            continue
        if not sparse.issparse(X):
            X[part] = np.where(np.isnan(block), infer(block), block)
            continue
        entries = block.tocoo()
        missing = np.flatnonzero(np.isnan(entries.data))
        inferred = infer(block.toarray())[entries.row[missing], entries.col[missing]]
        X.data[X.indptr[part.start] + missing] = inferred
    return X


def _patched(
    X: Matrix, infer: Callable[[Array], Array], dtype: np.dtype, parts: list[slice]
) -> LazyMatrix:
    counts = np.concatenate([np.isnan(X[part]).sum(axis=1) for part in parts])
    ends = counts.cumsum()
    values = np.empty(ends[-1], dtype)

    def places(rows: slice | Array) -> Array:
        """Where in ``values`` these rows' missing values are, in their order."""
        shifts = np.repeat(ends[rows] - counts[rows].cumsum(), counts[rows])
        return shifts + np.arange(len(shifts))

    def read(rows: slice | Array) -> Array:
        block = X[rows].astype(dtype)
        block[np.isnan(block)] = values[places(rows)]
        return block

    for part in parts:
        if counts[part].any():
            block = X[part].astype(dtype)
            values[places(part)] = infer(block)[np.isnan(block)]
    return LazyMatrix(X.shape, dtype, read)


def filled_by_column(X: Matrix, fill_values: Array) -> Matrix:
    """Return X with each column's fill value in place of its NaN."""

    def filled(values: Array, of_columns: Array) -> Array:
        return np.where(np.isnan(values), of_columns, values)

    return map_values(X, filled, fill_values) if has_missing(X) else X


def count_missing(rows: Rows) -> Array:
    """Count the missing values in each column of these rows."""
    blocks = (
        read_block(rows[part].read()) for part in slices(len(rows), rows.block_length)
    )
    return np.sum([np.ravel((block != block).sum(axis=0)) for block in blocks], axis=0)
