"""Estimators on a device."""

from typing import Any

import numpy as np

from ..._data.inputs import dispatched
from ..._devices import (
    computing_on,
    is_foreign,
    on_device,
    place,
    to_host,
    unwrap,
    wrap,
)

# Labels and names may be strings, which no device holds.
_ALWAYS_ON_HOST = "classes_", "feature_names_in_"
# In widths of the range of a column.
_FAR = 100


def fitted_arrays(estimator: Any) -> dict[str, Any]:
    """The attributes that follow X to its device: arrays, and lists of them."""

    def holds_arrays(value: Any) -> bool:
        first = value[0] if type(value) is list and value else value
        return isinstance(first, np.ndarray) or is_foreign(first)

    found = {n: value for n, value in vars(estimator).items() if holds_arrays(value)}
    others = {*_ALWAYS_ON_HOST, *estimator.get_params(deep=False)} if found else ()
    return {name: value for name, value in found.items() if name not in others}


def move_fitted_arrays(estimator: Any, X: Any) -> None:
    if on_device(X := dispatched(X)):
        arrays = to_host(fitted_arrays(estimator))
        with computing_on(X):
            vars(estimator).update(
                unwrap(place(arrays, X)) if _can_hold_model(X) else arrays
            )


def _can_hold_model(X: Any) -> bool:
    """In float32, the weights of a column far from zero would lose its differences."""
    if X.device.has_float64:
        return True
    X = X.astype(np.float32, copy=False)
    blank = np.isnan(X)
    low = to_host(np.where(blank, np.inf, X).min(axis=0))
    high = to_host(np.where(blank, -np.inf, X).max(axis=0))
    return not (
        (low <= high) & (np.abs(low) > _FAR * np.where(low < high, high - low, 1))
    ).any()


def require_same_device(estimator: Any, X: Any, method: str) -> None:
    """A model in NumPy, as every stored one is, goes to any device."""
    fitted = any_fitted_array(estimator)
    if on_device(fitted) and not (on_device(X) and X.device is fitted.device):
        raise ValueError(
            f"The input of {type(estimator).__name__}.{method}() must use the same "
            f"namespace and device as that of fit: {fitted.device}. The model from "
            "to_numpy() takes any."
        )


def any_fitted_array(estimator: Any) -> Any:
    for value in fitted_arrays(estimator).values():
        return wrap(value[0] if type(value) is list else value)
    rbms = getattr(estimator, "rbms_", getattr(estimator, "estimators_", None))
    return any_fitted_array(rbms[-1]) if rbms else None
