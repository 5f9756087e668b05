"""Keeping an estimator's fitted arrays on the device of its input."""

from typing import Any

import numpy as np

from .._constructors import all_parameters
from .._devices import computing_on, is_foreign, on_device, place, to_host, unwrap, wrap
from .._rows.inputs import dispatched
from .._rows.matrices import is_far_from_zero
from .attributes import set_attributes

# Labels and names may be strings, which no device holds.
_ALWAYS_ON_HOST = "classes_", "feature_names_in_"


def fitted_arrays(estimator: Any) -> dict[str, Any]:
    """The attributes that follow X to its device: arrays, and lists of them."""

    def holds_arrays(value: Any) -> bool:
        first = value[0] if type(value) is list and value else value
        return isinstance(first, np.ndarray) or is_foreign(first)

    found = {n: value for n, value in estimator.__dict__.items() if holds_arrays(value)}
    others = {*_ALWAYS_ON_HOST, *all_parameters(estimator)} if found else ()
    return {name: value for name, value in found.items() if name not in others}


def move_fitted_arrays(estimator: Any, X: Any) -> None:
    if on_device(X := dispatched(X)):
        arrays = to_host(fitted_arrays(estimator))
        with computing_on(X):
            set_attributes(
                estimator, unwrap(place(arrays, X)) if _can_hold_model(X) else arrays
            )


def _can_hold_model(X: Any) -> bool:
    """Whether the device's widest float keeps the precision of X's weights."""
    if X.device.has_float64:
        return True
    X = X.astype(np.float32, copy=False)
    missing = np.isnan(X)
    low = to_host(np.where(missing, np.inf, X).min(axis=0))
    high = to_host(np.where(missing, -np.inf, X).max(axis=0))
    return not ((low <= high) & is_far_from_zero(low, high)).any()


def require_same_device(estimator: Any, X: Any, method: str) -> None:
    """Refuse X unless it is on the model's device. A model in NumPy takes any."""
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
