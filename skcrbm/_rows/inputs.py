"""Checks of a matrix, its device and its rows' weights."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from .._devices import is_foreign, on_device, place, to_host, wrap
from .._typing import Array, Matrix

# These are converted block by block, as they are read; the rest become float64 at once.
_KEPT_DTYPES = list(map(np.dtype, "dfe?" + np.typecodes["AllInteger"]))


def dispatched(X: Any) -> Any:
    """Another library's array as a ``DeviceArray``, if Array API dispatch is on."""
    return wrap(X) if is_foreign(X) and get_config()["array_api_dispatch"] else X


def on_device_of(X: Matrix, X_val: Matrix) -> Matrix:
    if on_device(X) and sparse.issparse(X_val):
        raise ValueError("X_val cannot be sparse while X is on a device.")
    if getattr(X_val, "device", None) == getattr(X, "device", None):
        return X_val
    return place(to_host(X_val), X)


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


def plain_vector(values: Any) -> Any:
    """Return labels or groups in a form that NumPy reads rightly.

    A tensor leaves its device. An Arrow array with nulls becomes a list, since NumPy
    may turn those into a level.
    """
    values = to_host(values)
    has_nulls = hasattr(values, "to_pylist") and getattr(values, "null_count", False)
    return values.to_pylist() if has_nulls else values


def checked_matrix(estimator: BaseEstimator, X: Any, reset: bool, name: str) -> Matrix:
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
    if not sparse.issparse(checked):
        return wrap(checked)
    if not checked.has_canonical_format:
        checked = checked.copy()
        checked.sum_duplicates()  # This sorts the indices too.
    return checked
