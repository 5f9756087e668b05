"""Checks of X and of sample weights."""

import math
import warnings
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from .._devices import is_foreign, on_device, place, to_host, wrap
from .._typing import Array, Matrix
from .containers import ENCODE_IT, has_plain_dtype, with_plain_numbers
from .matrices import LazyMatrix, chunk_slices, is_out_of_core, output_dtype
from .missing import has_missing
from .outliers import squashed_columns
from .rows import Rows

# These are converted block by block, as they are read; the rest become float64 at once.
_KEPT_DTYPES = [
    np.dtype(code)
    for code in ["f8", "f4", "f2", "?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
]
_MOST_NAMED = 10


def check_features(
    estimator: BaseEstimator, X: Any, *, reset: bool = False, name: str = "X"
) -> Matrix:
    """An array or CSR matrix of finite numbers and NaN, with the columns of fit."""
    X = dispatched(with_plain_numbers(X, name))
    if on_device(X) and X.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} is {X.dtype}.")
    dtype = None if on_device(X) or has_plain_dtype(X) else _KEPT_DTYPES
    try:
        checked = validate_data(
            estimator,
            X.native if on_device(X) else X,
            reset=reset,
            accept_sparse="csr",
            dtype=dtype,
            ensure_all_finite=False,
        )
    except (TypeError, ValueError) as error:
        column = dtype and _first_column_without_numbers(X)
        if column is None and name == "X":
            raise
        cause = f"{name} is not valid"
        if column is not None:
            cause = f"Column {column!r} of {name} {ENCODE_IT}"
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{cause}: {error}") from error
    checked = _canonical(checked) if sparse.issparse(checked) else wrap(checked)
    _refuse_infinity(checked, name, getattr(estimator, "feature_names_in_", None))
    return checked


def dispatched(X: Any) -> Any:
    """Another library's array as a ``DeviceArray``, if Array API dispatch is on."""
    return wrap(X) if is_foreign(X) and get_config()["array_api_dispatch"] else X


def on_device_of(X: Matrix, X_val: Matrix) -> Matrix:
    if on_device(X) and sparse.issparse(X_val):
        raise ValueError("X_val cannot be sparse while X is on a device.")
    if getattr(X_val, "device", None) == getattr(X, "device", None):
        return X_val
    return place(to_host(X_val), X)


def _canonical(X: Matrix) -> Matrix:
    """With sorted indices, and duplicate entries added up as ``toarray`` does."""
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def mark_missing(X: Matrix, marker: Any) -> Matrix:
    """X with NaN in place of ``marker``. None and pandas.NA have become NaN already."""
    if marker is None or type(marker).__name__ == "NAType":
        return X
    if not isinstance(marker, Real):
        raise TypeError(f"missing_values must be a number or None, got {marker!r}.")
    if math.isnan(marker):
        return X
    if has_missing(X):
        raise ValueError(f"X contains NaN, but missing_values is {marker!r}.")

    def marked(rows: Array) -> Array:
        return np.where(rows == marker, np.nan, rows.astype(output_dtype(X)))

    if is_out_of_core(X):
        return LazyMatrix(X.shape, np.dtype(output_dtype(X)), lambda i: marked(X[i]))
    if not sparse.issparse(X):
        return marked(X)
    if marker == 0:
        raise ValueError("Sparse input cannot have missing_values=0; make it dense.")
    X = X.astype(output_dtype(X))
    X.data[X.data == marker] = np.nan
    return X


def check_weights(weights: Any, n_rows: int, name: str) -> Array:
    """One finite, non-negative weight for each row, not all zero."""
    if weights is None:
        return np.broadcast_to(1.0, n_rows)
    if np.isscalar(weights):
        weights = np.full(n_rows, weights)
    try:
        weights = check_array(
            to_host(weights), ensure_2d=False, dtype=np.float64, input_name=name
        )
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold finite numbers: {error}") from error
    if weights.shape != (n_rows,):
        raise ValueError(f"{name} has shape {weights.shape}, expected {(n_rows,)}.")
    if weights.min() < 0:
        raise ValueError(f"{name} must not be negative, got {weights.min()}.")
    if not weights.any():
        raise ValueError(f"{name} must contain at least one non-zero weight.")
    return weights


def warn_of_outliers(estimator: BaseEstimator, rows: Rows) -> None:
    if not (columns := squashed_columns(rows)).size:
        return
    names = getattr(estimator, "feature_names_in_", None)
    shown = (columns if names is None else names[columns])[:_MOST_NAMED].tolist()
    more = f" and {len(columns) - len(shown)} more" if len(shown) < len(columns) else ""
    warnings.warn(
        f"Outliers or heavy tails set the scale of column(s) {shown}{more} of X, so "
        "the model can hardly tell the other values apart. Correct or clip them, or "
        "put a QuantileTransformer in front.",
        UserWarning,
        stacklevel=2,
    )


def _first_column_without_numbers(X: Any) -> int | None:
    try:
        table = np.asarray(X, dtype=object)
    except ValueError:
        return None
    if table.ndim != 2:
        return None
    for position, column in enumerate(table.T):
        try:
            column.astype(np.float64)
        except (TypeError, ValueError):
            return position
    return None


def _refuse_infinity(X: Matrix, name: str, column_names: Array | None) -> None:
    if X.dtype.kind != "f":
        return
    for part in chunk_slices(X):
        block = X[part]
        values = block.data if sparse.issparse(block) else block
        infinite = np.isinf(values)
        if not infinite.any():
            continue
        cell = tuple(np.argwhere(to_host(infinite))[0])
        column = int(block.indices[cell] if sparse.issparse(block) else cell[1])
        raise ValueError(
            f"{name} contains infinity in column "
            f"{column if column_names is None else column_names[column]!r}."
        )
