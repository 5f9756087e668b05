"""Passes over a matrix that may not fit in memory, and matrices derived from one."""

import math
import mmap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._devices import block_factor, empty, on_device, place, to_host
from .._kernels.elementary import slices
from .._kernels.products import Inputs
from .._rbm.scaling import Scaling
from .._runtime.memory import require_memory
from .._typing import Array, Matrix

#: The most values that are copied, as a sample of the rows or as all of them. That is 8
#: MB, which is cheap.
COPIED_VALUES = 2**20
#: A matrix derived from X is made at once up to this size, and else as it is read.
MOST_DERIVED_BYTES = 2**28
# The values in the widest array of a chunk, which then stays in the processor's cache.
_CHUNK_VALUES = 2**18
# Values that lie this many of their ranges from zero keep few digits in float32.
_FAR = 100


@dataclass(frozen=True)
class LazyMatrix:
    """A dense matrix whose rows are made as they are read."""

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    read: Callable[[slice | Array], Array]

    def __getitem__(self, rows: slice | Array) -> Array:
        return self.read(rows)


def in_memory(X: Matrix) -> Matrix:
    """All rows of a lazy matrix, and any other as it is. ``[:]`` copies sparse ones."""
    return X[:] if isinstance(X, LazyMatrix) else X


def is_out_of_core(X: Matrix) -> bool:
    """Whether X is a view of a memory map, or lazy."""
    while isinstance(X, np.ndarray):
        X = X.base
    return isinstance(X, mmap.mmap | LazyMatrix)


def values_per_row(X: Matrix) -> int:
    return max(X.nnz // X.shape[0], 1) if sparse.issparse(X) else X.shape[1]


def chunk_length(width: int, like: Matrix) -> int:
    """How many rows to evaluate at once, if each needs arrays of ``width`` values."""
    return max(block_factor(like) * _CHUNK_VALUES // width, 1)


def chunk_slices(X: Matrix, width: int = 1) -> Iterator[slice]:
    return slices(X.shape[0], chunk_length(max(width, values_per_row(X)), X))


def new_result(shape: tuple[int, ...], dtype: DTypeLike, like: Matrix) -> Array:
    if not on_device(like):
        n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
        require_memory(n_bytes, f"A result of shape {shape}", "Take fewer rows at once")
    return empty(shape, dtype, like)


def quiet_overflow() -> np.errstate:
    """Silence overflows. One that matters reaches the result, for ``finite_as``."""
    return np.errstate(over="ignore", invalid="ignore", divide="ignore")


def finite_as(result: Array, dtype: DTypeLike) -> Array:
    with quiet_overflow():
        result = result.astype(dtype, copy=False)
    if not np.isfinite(result).all():
        raise ValueError(
            "X has values too large for this model: a result overflows in "
            f"{np.dtype(dtype)}. Rescale or clip them."
        )
    return result


def map_rows(
    function: Callable[[Inputs, slice], Array],
    X: Matrix,
    scaling: Scaling,
    dtype: DTypeLike,
    width: int,
) -> Array:
    """Join ``function(scaled rows, their place in X)`` over chunks of X."""
    out = None
    scaling = place(scaling, X)
    for part in chunk_slices(X, width):
        with quiet_overflow():
            result = function(scaling.transform(X[part], dtype), part)
        if out is None:
            out = new_result((X.shape[0], *result.shape[1:]), dtype, result)
        out[part] = finite_as(result, dtype)
    assert out is not None
    return out


def derive(
    function: Callable[[Matrix], Array], X: Matrix, n_columns: int, dtype: DTypeLike
) -> Matrix:
    """``function(X)``, which works row by row: at once, or if that is large, lazily.

    Size alone decides. joblib hands its workers memory maps, and ``n_jobs`` must not
    change how sums are rounded.
    """
    dtype = np.dtype(dtype)
    if on_device(X) or fits_in_memory(X.shape[0] * n_columns * dtype.itemsize):
        return function(X)
    return LazyMatrix((X.shape[0], n_columns), dtype, lambda rows: function(X[rows]))


def map_values(X: Matrix, change: Callable[..., Array], *by_column: Array) -> Matrix:
    """A copy of X, lazy out of core, with ``change(values, *their columns' entries)``.

    Of a sparse matrix it sees the stored values alone.
    """
    dtype = np.dtype(output_dtype(X))
    if sparse.issparse(X):
        X = X.astype(dtype)
        X.data[:] = change(X.data, *(values[X.indices] for values in by_column))
        return X

    def changed(rows: Array) -> Array:
        return change(rows.astype(dtype), *by_column).astype(dtype, copy=False)

    if is_out_of_core(X):
        return LazyMatrix(X.shape, dtype, lambda rows: changed(X[rows]))
    return changed(X)


def fits_in_memory(n_bytes: int) -> bool:
    """Whether a matrix derived from X is small enough to be made at once."""
    return n_bytes <= MOST_DERIVED_BYTES


def is_far_from_zero(low: Any, high: Any) -> Any:
    """Whether float32 would lose the differences between values of this range."""
    return np.abs(low) > _FAR * np.where(low < high, high - low, 1)


def output_dtype(X: Matrix) -> type[np.floating[Any]]:
    return np.float32 if X.dtype.char == "f" else np.float64


def read_block(X: Matrix, rows: slice | Array | None = None) -> Matrix:
    """Return some rows of any matrix, or all, as a NumPy array or a sparse matrix."""
    return to_host(in_memory(X) if rows is None else X[rows])


def read_dense(X: Matrix, rows: slice | Array | None = None) -> Array:
    """Return some rows of any matrix, or all, as a NumPy array."""
    block = read_block(X, rows)
    return block.toarray() if sparse.issparse(block) else block


def placed_like(result: Matrix, X: Matrix) -> Matrix:
    """Return a result where X is kept. A device holds only dense matrices."""
    return place(read_dense(result), X) if on_device(X) else result


def is_numpy(X: Matrix) -> bool:
    """Whether X is an array of NumPy, sparse or lazy, and so on no device."""
    return not on_device(X)


def column_with_infinity(X: Matrix) -> int | None:
    for part in chunk_slices(X) if X.dtype.kind == "f" else ():
        block = X[part]
        infinite = np.isinf(block.data if sparse.issparse(block) else block)
        if infinite.any():
            cell = tuple(np.argwhere(to_host(infinite))[0])
            return int(block.indices[cell] if sparse.issparse(block) else cell[1])
    return None
