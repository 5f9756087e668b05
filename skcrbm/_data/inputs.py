"""Checks of what comes with X: its device, a marker of missing values, weights."""

import math
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils import check_array

from .._devices import is_foreign, on_device, place, to_host, wrap
from .._typing import Array, Matrix
from .column import from_array
from .matrices import map_values
from .missing import has_missing


def dispatched(X: Any) -> Any:
    """Another library's array as a ``DeviceArray``, if Array API dispatch is on."""
    return wrap(X) if is_foreign(X) and get_config()["array_api_dispatch"] else X


def on_device_of(X: Matrix, X_val: Matrix) -> Matrix:
    if on_device(X) and sparse.issparse(X_val):
        raise ValueError("X_val cannot be sparse while X is on a device.")
    if getattr(X_val, "device", None) == getattr(X, "device", None):
        return X_val
    return place(to_host(X_val), X)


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

    if marker == 0 and sparse.issparse(X):
        raise ValueError("Sparse input cannot have missing_values=0; make it dense.")
    return map_values(X, lambda values: np.where(values == marker, np.nan, values))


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


def check_groups(groups: Any, n_rows: int) -> Array:
    """A number for each row's group."""
    values = np.asarray(to_host(groups))
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"groups has shape {values.shape}, expected {(n_rows,)}.")
    dtype = object if values.dtype.kind in "US" else values.dtype
    column = from_array(values.ravel().astype(dtype), "groups")
    if column.missing.any():
        raise ValueError("groups has missing values. Give each such row its own group.")
    return column.coded()[0]
