"""Checks of a regression's target, and of the groups of rows."""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import column_or_1d

from .._rows.inputs import plain_vector
from .._typing import Array
from .containers import from_array

# Among this many rows or fewer, one may well hold most of the variance.
_FEW_ROWS = 8


def check_target(y: Any, n_rows: int, name: str) -> Array:
    if y is None:
        raise ValueError(
            f"A regressor requires {name} to be passed, but the target {name} is None."
        )
    values = np.asarray(plain_vector(y))
    if values.ndim == 2 and values.shape[1] > 1:
        raise ValueError(
            f"{name} has {values.shape[1]} targets, and this model takes one. Wrap it "
            "in sklearn.multioutput.MultiOutputRegressor."
        )
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} is {values.dtype}.")
    column = from_array(column_or_1d(values.astype(values.dtype), warn=True), name)
    if column.content != "number":
        raise ValueError(
            f"{name} must hold numbers, but it has {column.content} values."
        )
    if len(column) != n_rows:
        raise ValueError(f"{name} has {len(column)} values for {n_rows} rows.")
    if column.missing.any():
        raise ValueError(
            f"{name} contains NaN or another missing value. Drop those rows."
        )
    if not np.abs(column.numbers).max() < math.sqrt(np.finfo(float).max) / 1e6:
        raise ValueError(f"{name} contains infinity, or a value too large to square.")
    return column.numbers


def warn_of_dominant_row(
    y: Array, weights: Array, earlier: ArrayLike = (), counts: ArrayLike = ()
) -> None:
    """Name a row that holds most of the variance.

    A stream's batch is judged with the ``earlier`` values, which had ``counts`` rows.
    """
    n_rows = len(y)
    y = np.append(y, earlier)
    weights = np.append(weights / weights.mean(), counts)
    shares = weights / weights.sum()
    offsets = y - y[shares.argmax()]  # A constant target then has no rounding error.
    squares = shares * np.square(offsets - shares @ offsets)
    row = int(squares[:n_rows].argmax())
    if np.count_nonzero(weights) > _FEW_ROWS and 2 * squares[row] > squares.sum():
        warnings.warn(
            f"Row {row} of y, {y[row]:g}, holds {squares[row] / squares.sum():.0%} of "
            "the target's variance, so it moves every predicted mean. If it is a "
            "mistake, correct it or drop the row.",
            UserWarning,
            stacklevel=2,
        )


def check_groups(groups: Any, n_rows: int) -> Array:
    """A number for each row's group."""
    values = np.asarray(plain_vector(groups))
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"groups has shape {values.shape}, expected {(n_rows,)}.")
    dtype = object if values.dtype.kind in "US" else values.dtype
    column = from_array(values.ravel().astype(dtype), "groups", categorical=True)
    if column.missing.any():
        raise ValueError("groups has missing values. Give each such row its own group.")
    return column.coded()[0]
