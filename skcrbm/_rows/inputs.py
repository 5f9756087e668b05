"""Checks of what comes with X: its device, the weights and the groups."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils import check_array

from .._devices import is_foreign, on_device, place, to_host, wrap
from .._frames.column import from_array
from .._typing import Array, Matrix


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


def with_nulls(values: Any) -> Any:
    """An Arrow array with nulls as a list, since NumPy may turn them into a level."""
    has_nulls = hasattr(values, "to_pylist") and getattr(values, "null_count", False)
    return values.to_pylist() if has_nulls else values


def check_groups(groups: Any, n_rows: int) -> Array:
    """A number for each row's group."""
    values = np.asarray(with_nulls(to_host(groups)))
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"groups has shape {values.shape}, expected {(n_rows,)}.")
    dtype = object if values.dtype.kind in "US" else values.dtype
    column = from_array(values.ravel().astype(dtype), "groups", categorical=True)
    if column.missing.any():
        raise ValueError("groups has missing values. Give each such row its own group.")
    return column.coded()[0]
