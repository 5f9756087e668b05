"""From any container to a checked table."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .._devices import on_device, to_host, wrap
from .._typing import Array, Matrix
from .cells import Cells, from_array, from_series
from .inputs import dispatched
from .matrices import chunk_slices, output_dtype

# These are converted block by block, as they are read; the rest become float64 at once.
_KEPT_DTYPES = [
    np.dtype(code)
    for code in ["f8", "f4", "f2", "?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
]
_READS_ANY_NAMES = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 9)


@dataclass(frozen=True)
class Table:
    """A ``matrix`` of finite numbers and NaN, or else the ``cells`` of each column.

    ``name`` is the argument that it was passed as, and ``frame`` is what was passed, if
    that was a frame.
    """

    name: str
    column_names: Array | None
    frame: Any
    matrix: Matrix = None
    cells: list[Cells] | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return (
            (len(self.cells[0]), len(self.cells)) if self.cells else self.matrix.shape
        )

    @property
    def dtype(self) -> type[np.floating[Any]]:
        """Of the results."""
        if not self.cells:
            return output_dtype(self.matrix)
        single = all(cells.values.dtype == np.float32 for cells in self.cells)
        return np.float32 if single else np.float64

    def __getitem__(self, rows: slice | Array) -> "Table":
        if self.cells:
            return replace(self, cells=[cells[rows] for cells in self.cells])
        return replace(self, matrix=self.matrix[rows])

    @cached_property
    def columns(self) -> list[Cells]:
        if self.cells:
            return self.cells
        X = (
            self.matrix.toarray()
            if sparse.issparse(self.matrix)
            else to_host(self.matrix)
        )
        return [Cells(self.where(j), "number", X[:, j]) for j in range(X.shape[1])]

    def numbers(self) -> Matrix:
        """For a model whose columns all held numbers."""
        if not self.cells:
            return self.matrix
        X = np.empty(self.shape, self.dtype)
        for j, cells in enumerate(self.cells):
            X[:, j] = cells.require("number").numbers
        return X

    def where(self, column: int) -> str:
        names = self.column_names
        return _where(column if names is None else names[column], self.name)


def check_table(
    estimator: BaseEstimator, X: Any, *, reset: bool = False, name: str = "X"
) -> Table:
    """With the columns of fit, or with ``reset`` as the columns from now on."""
    if not reset and _is_as_in_fit(estimator, X):
        _refuse_infinity(table := Table(name, None, None, X))
        return table
    frame = X if nw.dependencies.is_into_dataframe(X) else None
    if nw.dependencies.is_polars_lazyframe(X):
        raise TypeError(f"{name} is a LazyFrame: call its collect() first.")
    cells = _array_cells(X, name) if frame is None else _frame_cells(X, name)
    try:
        if cells:
            named = X if frame is None or _READS_ANY_NAMES else _Named(X)
            validate_data(estimator, named, reset=reset, skip_check_array=True)
        matrix = None if cells else _checked_matrix(estimator, X, reset, name)
    except (TypeError, ValueError) as error:
        if name == "X":
            raise
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} is not valid: {error}") from error
    names = getattr(estimator, "feature_names_in_", None)
    table = Table(name, names, frame, matrix, cells)
    _refuse_infinity(table)
    return table


class _Named:
    """Older scikit-learns find a frame's names by a protocol that polars has dropped.

    They would not notice columns in another order.
    """

    def __init__(self, native: Any) -> None:
        self._frame = nw.from_native(native, eager_only=True)
        self.shape = self._frame.shape

    def __dataframe__(self) -> "_Named":
        return self

    def column_names(self) -> list[str]:
        return self._frame.columns


def _is_as_in_fit(estimator: BaseEstimator, X: Any) -> bool:
    """Whether scikit-learn's checks, which outweigh one row, have nothing to do."""
    return (
        type(X) is np.ndarray
        and X.dtype.kind in "biuf"
        and X.shape[1:] == (getattr(estimator, "n_features_in_", None),)
        and len(X) > 0
        and not hasattr(estimator, "feature_names_in_")
    )


def _where(column: Any, name: str) -> str:
    return f"Column {column!r} of {name}"


def _frame_cells(X: Any, name: str) -> list[Cells] | None:
    """None for what scikit-learn reads as it should, which is faster."""
    if nw.dependencies.is_pandas_dataframe(X):
        dtypes = set(X.dtypes)
        plain = all(isinstance(d, np.dtype) and d.kind in "biufc" for d in dtypes)
        # Only then does scikit-learn keep it sparse.
        if dtypes and (plain or all(getattr(d, "fill_value", 1) == 0 for d in dtypes)):
            return None
    frame = nw.from_native(X, eager_only=True)
    if not all(frame.shape):
        raise ValueError(
            f"{name} has {frame.shape[0]} sample(s) and {frame.shape[1]} feature(s), "
            "and needs at least one of each."
        )
    return [from_series(s, _where(s.name, name)) for s in frame.iter_columns()]


def _array_cells(X: Any, name: str) -> list[Cells] | None:
    if isinstance(X, list | tuple):
        try:
            array = np.asarray(X)
        except ValueError:  # It is ragged, as scikit-learn will say.
            return None
        lost_types = (
            array.dtype.kind in "US"
            and array.ndim == 2
            and not all(isinstance(cell, str | bytes) for row in X for cell in row)
        )
        X = np.array(X, object) if lost_types else array
    if not isinstance(X, np.ndarray) or X.dtype.kind not in "OUSTMm":
        return None
    if X.ndim != 2 or not X.size:
        return None
    return [from_array(X[:, j], _where(j, name)) for j in range(X.shape[1])]


def _checked_matrix(estimator: BaseEstimator, X: Any, reset: bool, name: str) -> Matrix:
    plain = isinstance(X, np.ndarray) and X.dtype.kind in "biuf"
    if plain and isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), np.nan, X.data)
    if on_device(X := dispatched(X)) and X.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} is {X.dtype}.")
    checked = validate_data(
        estimator,
        X.native if on_device(X) else X,
        reset=reset,
        accept_sparse="csr",
        dtype=None if on_device(X) or plain else _KEPT_DTYPES,
        ensure_all_finite=False,
    )
    return _canonical(checked) if sparse.issparse(checked) else wrap(checked)


def _canonical(X: Matrix) -> Matrix:
    """With sorted indices, and duplicate entries added up as ``toarray`` does."""
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _refuse_infinity(table: Table) -> None:
    if (column := _column_with_infinity(table)) is not None:
        raise ValueError(f"{table.where(column)} contains infinity.")


def _column_with_infinity(table: Table) -> int | None:
    for j, cells in enumerate(table.cells or []):
        if cells.content != "text" and np.isinf(cells.numbers).any():
            return j
    if table.cells or (X := table.matrix).dtype.kind != "f":
        return None
    for part in chunk_slices(X):
        block = X[part]
        infinite = np.isinf(block.data if sparse.issparse(block) else block)
        if infinite.any():
            cell = tuple(np.argwhere(to_host(infinite))[0])
            return int(block.indices[cell] if sparse.issparse(block) else cell[1])
    return None
