"""Containers that scikit-learn would turn into the wrong numbers without a word."""

import reprlib
from typing import Any

import numpy as np

ENCODE_IT = "does not hold numbers; encode it first, for example with OneHotEncoder"
_CONVERT_IT = "holds dates or times; convert it to numbers first, such as seconds"
_POLARS_NUMBERS = "Boolean", "Null"


def with_plain_numbers(X: Any, name: str) -> Any:
    """X with NaN for all that is marked as missing. Text and dates are refused."""
    if isinstance(X, np.ndarray):
        if X.dtype.kind in "Mm":
            raise ValueError(f"{name} {_CONVERT_IT}.")
        if isinstance(X, np.ma.MaskedArray) and X.dtype.kind in "biuf":
            return np.where(np.ma.getmaskarray(X), np.nan, X.data)
        return X
    if _is_polars_frame(X):
        return _from_polars(X, name)
    if hasattr(X, "iloc") and hasattr(X, "columns"):
        return _from_pandas(X, name)
    return X


def has_plain_dtype(X: Any) -> bool:
    """Whether that result needs no conversion, but for becoming an array."""
    return _is_polars_frame(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biuf")


def _is_polars_frame(X: Any) -> bool:
    return type(X).__module__.startswith("polars.") and hasattr(X, "with_columns")


def _from_polars(X: Any, name: str) -> Any:
    if hasattr(X, "collect"):
        raise TypeError(f"{name} is a LazyFrame: call its collect() first.")
    for column, dtype in X.schema.items():
        if not (dtype.is_numeric() or str(dtype) in _POLARS_NUMBERS):
            raise _refusal(column, name, X[column], dates=dtype.is_temporal())
    single = all(str(dtype) == "Float32" for dtype in X.dtypes)
    return X if single else X.cast(float)


def _from_pandas(X: Any, name: str) -> Any:
    dtypes, converted = list(X.dtypes), X
    if not dtypes:
        return np.empty(X.shape)
    # Only then does scikit-learn keep it sparse.
    if all(getattr(dtype, "fill_value", None) == 0 for dtype in dtypes):
        return X
    for place, dtype in enumerate(dtypes):
        if isinstance(dtype, np.dtype) and dtype.kind in "biufc":
            continue
        converted = X.copy(deep=False) if converted is X else converted
        converted.isetitem(place, _numbers(X.iloc[:, place], name))
    return converted


def _numbers(column: Any, name: str) -> Any:
    kind = column.dtype.kind
    if kind in "biuf":
        single = kind == "f" and getattr(column.dtype, "itemsize", None) == 4
        return column.to_numpy(np.float32 if single else np.float64, na_value=np.nan)
    if kind in "Mm":
        raise _refusal(column.name, name, [], dates=True)
    values = np.where(column.isna(), np.nan, column.astype(object))
    # Text that happens to be digits, such as a postcode, is no quantity.
    if any(isinstance(value, str | bytes) for value in values):
        raise _refusal(column.name, name, values)
    try:
        return values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise _refusal(column.name, name, values) from error


def _refusal(column: Any, name: str, values: Any, *, dates: bool = False) -> ValueError:
    if dates:
        return ValueError(f"Column {column!r} of {name} {_CONVERT_IT}.")
    # The culprit may be one stray cell among numbers.
    culprit = next(filter(_is_no_number, values), None)
    example = "is text" if culprit is None else f"has {reprlib.repr(culprit)}"
    return ValueError(f"Column {column!r} of {name} {ENCODE_IT}. It {example}.")


def _is_no_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return value is not None
    return False
