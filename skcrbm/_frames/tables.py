"""From any container to a checked table."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from itertools import chain
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .._rows.inputs import checked_matrix
from .._rows.matrices import (
    column_with_infinity,
    is_numpy,
    output_dtype,
    read_dense,
)
from .._runtime.tasks import SKLEARN_VERSION
from .._typing import Array, Matrix
from .column import Column
from .containers import from_array, from_pandas, from_series, python_objects

# The first integer that is the same float as its neighbour.
_FIRST_INEXACT = 2**53


@dataclass(frozen=True)
class Table:
    """A ``matrix`` of finite numbers and NaN, or else ``separate`` columns.

    ``name`` is the argument that it was passed as. What was passed is ``frame`` if that
    was a frame, and ``array`` if it was an array of more than numbers.
    """

    name: str
    column_names: Array | None
    frame: Any
    matrix: Matrix = None
    separate: list[Column] | None = None
    array: Array | None = None

    @property
    def shape(self) -> tuple[int, int]:
        if self.separate:
            return len(self.separate[0]), len(self.separate)
        return self.matrix.shape

    @property
    def dtype(self) -> type[np.floating[Any]]:
        """The dtype of the results for this table."""
        if not self.separate:
            return output_dtype(self.matrix)
        single = all(column.values.dtype == np.float32 for column in self.separate)
        return np.float32 if single else np.float64

    @property
    def is_numpy(self) -> bool:
        """Whether NumPy holds the values, and no other array library."""
        return self.separate is not None or is_numpy(self.matrix)

    def __getitem__(self, rows: slice | Array) -> "Table":
        if self.separate:
            return replace(self, separate=[column[rows] for column in self.separate])
        return replace(self, matrix=self.matrix[rows])

    @cached_property
    def columns(self) -> list[Column]:
        if self.separate:
            return self.separate
        X = read_dense(self.matrix)
        return [Column(self.where(j), "number", X[:, j]) for j in range(X.shape[1])]

    def column(self, number: int) -> Column:
        """One of the ``columns``, without making the others where that is possible."""
        if type(self.matrix) is np.ndarray:
            return Column(self.where(number), "number", self.matrix[:, number])
        return self.columns[number]

    def numbers(self, ignored: Container[int] = ()) -> Matrix:
        """As one matrix. Only the ``ignored`` columns may hold more than numbers."""
        if not self.separate:
            return self.matrix
        X = np.full(self.shape, np.nan, self.dtype)
        for j, column in enumerate(self.separate):
            if j not in ignored or column.content == "number":
                X[:, j] = column.require("number").numbers
        return X

    def cells(self) -> Array:
        """As one array, of objects if it holds more than numbers."""
        if self.separate and all(c.content == "number" for c in self.separate):
            return self.numbers()
        if self.separate:
            return np.column_stack([column.cells() for column in self.separate])
        return self.matrix.toarray() if sparse.issparse(self.matrix) else self.matrix

    def where(self, column: int) -> str:
        names = self.column_names
        return _where(column if names is None else names[column], self.name)


def check_table(
    estimator: BaseEstimator, X: Any, *, reset: bool = False, name: str = "X"
) -> Table:
    """Read X as a table. It must have the columns of ``fit``, unless ``reset``."""
    if not reset and _is_as_in_fit(estimator, X):
        return _finite(Table(name, None, None, X))
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        return _finite(_from_records(estimator, X, reset, name))
    if type(X).__name__ == "RecordBatch":  # narwhals knows only Arrow's tables.
        X = import_module("pyarrow").Table.from_batches([X])
    as_in_fit = not reset and _has_names_of_fit(estimator, X)
    if as_in_fit and (table := _of_pandas(X, estimator.feature_names_in_, name)):
        return _finite(table)
    frame = X if nw.dependencies.is_into_dataframe(X) else None
    if nw.dependencies.is_polars_lazyframe(X):
        raise TypeError(f"{name} is a LazyFrame: call its collect() first.")
    array = _array_of_objects(X)
    columns = None if frame is None else _frame_columns(X, name)
    if array is not None:
        columns = _array_columns(array, range(array.shape[1]), name)
    try:
        if columns:
            named = X if frame is None or SKLEARN_VERSION >= (1, 9) else _Named(X)
            validate_data(estimator, named, reset=reset, skip_check_array=True)
        matrix = None if columns else checked_matrix(estimator, X, reset, name)
    except (TypeError, ValueError) as error:
        if name == "X":
            raise
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} is not valid: {error}") from error
    names = getattr(estimator, "feature_names_in_", None)
    return _finite(Table(name, names, frame, matrix, columns, array))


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


def _has_names_of_fit(estimator: BaseEstimator, X: Any) -> bool:
    """Whether X is a pandas frame whose names scikit-learn need not check."""
    names = getattr(estimator, "feature_names_in_", None)
    is_pandas = names is not None and nw.dependencies.is_pandas_dataframe(X)
    return is_pandas and _names_of(X) == np.asarray(names).tolist()


def _of_pandas(X: Any, names: Array, name: str) -> Table | None:
    """The table of a frame whose names are right; None if it needs further checks."""
    if not len(X):
        return None
    if columns := _frame_columns(X, name):
        return Table(name, names, X, None, columns)
    matrix = None if hasattr(X.dtypes.iloc[0], "fill_value") else X.to_numpy()
    is_plain = matrix is not None and matrix.dtype.kind in "biuf"
    return Table(name, names, X, matrix) if is_plain else None


def _from_records(
    estimator: BaseEstimator, records: Sequence[Any], reset: bool, name: str
) -> Table:
    """A list of dicts, in which a key that is left out is a missing value."""
    if not all(isinstance(record, Mapping) for record in records):
        raise TypeError(f"{name} mixes dicts with other rows.")
    keys = dict.fromkeys(chain.from_iterable(records))
    if reset:
        if not keys or not all(isinstance(key, str) for key in keys):
            raise TypeError(f"The dicts of {name} need strings as keys, got {[*keys]}.")
        estimator.feature_names_in_ = np.array([*keys], object)
        estimator.n_features_in_ = len(keys)
    if (names := getattr(estimator, "feature_names_in_", None)) is None:
        raise ValueError(f"{name} holds dicts, but the columns had no names in fit.")
    if unknown := keys.keys() - set(names):
        raise ValueError(
            f"{name} has keys that were no columns in fit: {sorted(unknown, key=str)}."
        )
    cells = (record.get(key) for record in records for key in names)
    array = np.fromiter(cells, object).reshape(len(records), len(names))
    return Table(name, names, None, None, _array_columns(array, names, name), array)


def _array_columns(array: Array, names: Any, name: str) -> list[Column]:
    pairs = zip(array.T, names, strict=True)
    return [from_array(values, _where(own, name)) for values, own in pairs]


def _where(column: Any, name: str) -> str:
    return f"Column {column!r} of {name}"


def _frame_columns(X: Any, name: str) -> list[Column] | None:
    """A frame's columns; None if it is one matrix of numbers, which is faster."""
    if nw.dependencies.is_pandas_dataframe(X):
        arrays = _pandas_arrays(X)
        if arrays and _is_one_matrix(arrays):
            return None
        if all(X.shape) and X.columns.is_unique:
            wheres = [_where(key, name) for key in _names_of(X)]
            return [
                from_pandas(arrays[j], where)
                or from_series(nw.from_native(X.iloc[:, j], series_only=True), where)
                for j, where in enumerate(wheres)
            ]
    frame = nw.from_native(X, eager_only=True)
    if not all(frame.shape):
        raise ValueError(
            f"{name} has {frame.shape[0]} sample(s) and {frame.shape[1]} feature(s), "
            "and needs at least one of each."
        )
    return [from_series(s, _where(s.name, name)) for s in frame.iter_columns()]


def _names_of(X: Any) -> list[Any]:
    names = X.columns
    return python_objects(names.array) if names.nlevels == 1 else names.tolist()


def _pandas_arrays(X: Any) -> list[Any]:
    """Each column's array. A series for each would outweigh the rest of a row."""
    if hasattr(X, "_iter_column_arrays"):
        return list(X._iter_column_arrays())
    return [series.array for _, series in X.items()]


def _is_one_matrix(arrays: list[Any]) -> bool:
    """Whether they are all sparse, or all numbers that floats keep apart."""
    if all(getattr(own.dtype, "fill_value", 1) == 0 for own in arrays):
        return True
    if not all(type(own) is np.ndarray and own.dtype.kind in "biufc" for own in arrays):
        return False
    integers = (own for own in arrays if own.dtype.kind in "iu" and len(own))
    return all(np.abs(own, dtype=float).max() < _FIRST_INEXACT for own in integers)


def _array_of_objects(X: Any) -> Array | None:
    """X as an array, if that has two dimensions and holds more than numbers."""
    if isinstance(X, list | tuple):
        try:
            array = np.asarray(X)
        except ValueError:  # It is ragged, as scikit-learn will say.
            return None
        # NumPy has turned any numbers that stood beside text into text.
        is_text = array.dtype.kind in "US" and array.ndim == 2
        lost_types = is_text and any(not isinstance(c, str | bytes) for c in chain(*X))
        X = np.array(X, object) if lost_types else array
    if not isinstance(X, np.ndarray) or X.dtype.kind not in "OUSTMm":
        return None
    return X if X.ndim == 2 and X.size else None


def _finite(table: Table) -> Table:
    if (column := _column_with_infinity(table)) is not None:
        raise ValueError(f"{table.where(column)} contains infinity.")
    return table


def _column_with_infinity(table: Table) -> int | None:
    for j, column in enumerate(table.separate or []):
        may_be_infinite = column.content != "text" and (
            column.levels is not None or column.values.dtype.kind == "f"
        )
        if may_be_infinite and np.isinf(column.numbers).any():
            return j
    return None if table.separate else column_with_infinity(table.matrix)
