"""Checks of X and of sample weights."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from .._kernels.arrays import slices
from .._training.holes import has_holes
from .._training.rows import chunk_length, values_per_row
from .._typing import Array, Matrix

# These are converted block by block, as they are read; the rest become float64 at once.
_KEPT_DTYPES = [
    np.dtype(code)
    for code in ["f8", "f4", "f2", "?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
]


def check_features(
    estimator: BaseEstimator, X: Any, *, reset: bool = False, name: str = "X"
) -> Matrix:
    """An array or CSR matrix of finite numbers and NaN, with the columns of fit."""
    try:
        checked = validate_data(
            estimator,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=_KEPT_DTYPES,
            ensure_all_finite=False,
        )
    except (TypeError, ValueError) as error:
        column = _first_column_without_numbers(X)
        if column is None and name == "X":
            raise
        cause = f"{name} is not valid"
        if column is not None:
            cause = (
                f"Column {column!r} of {name} does not hold numbers; encode it first, "
                "for example with OneHotEncoder"
            )
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{cause}: {error}") from error
    _refuse_infinity(checked, name, getattr(estimator, "feature_names_in_", None))
    return checked


def mark_missing(X: Matrix, marker: Any) -> Matrix:
    """X with NaN in place of ``marker``. None and pandas.NA have become NaN already."""
    if marker is None or type(marker).__name__ == "NAType":
        return X
    if not isinstance(marker, Real):
        raise TypeError(f"missing_values must be a number or None, got {marker!r}.")
    if math.isnan(marker):
        return X
    if has_holes(X):
        raise ValueError(f"X contains NaN, but missing_values is {marker!r}.")
    if not sparse.issparse(X):
        return np.where(marker == X, np.nan, X.astype(output_dtype(X)))
    if marker == 0:
        raise ValueError("Sparse input cannot have missing_values=0; make it dense.")
    X = X.astype(output_dtype(X))
    X.sum_duplicates()
    X.data[X.data == marker] = np.nan
    return X


def output_dtype(X: Matrix) -> type[np.floating[Any]]:
    return np.float32 if X.dtype == np.float32 else np.float64


def check_weights(weights: Any, n_rows: int, name: str) -> Array:
    """One finite, non-negative weight for each row, not all zero."""
    if weights is None:
        return np.ones(n_rows)
    if np.isscalar(weights):
        weights = np.full(n_rows, weights)
    try:
        weights = check_array(
            weights, ensure_2d=False, dtype=np.float64, input_name=name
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


@contextmanager
def all_or_nothing(estimator: BaseEstimator) -> Iterator[None]:
    """Put the estimator's attributes back if the block fails."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


def _first_column_without_numbers(X: Any) -> str | int | None:
    try:
        table = np.asarray(X, dtype=object)
    except ValueError:
        return None
    if table.ndim != 2:
        return None
    names = list(getattr(X, "columns", range(table.shape[1])))
    for name, column in zip(names, table.T, strict=True):
        try:
            column.astype(np.float64)
        except (TypeError, ValueError):
            return name
    return None


def _refuse_infinity(X: Matrix, name: str, column_names: Array | None) -> None:
    if X.dtype.kind != "f":
        return
    for part in slices(X.shape[0], chunk_length(values_per_row(X))):
        block = X[part]
        values = block.data if sparse.issparse(block) else block
        infinite = np.isinf(values)
        if not infinite.any():
            continue
        place = tuple(np.argwhere(infinite)[0])
        column = int(block.indices[place] if sparse.issparse(block) else place[1])
        raise ValueError(
            f"{name} contains infinity in column "
            f"{column if column_names is None else column_names[column]!r}."
        )
