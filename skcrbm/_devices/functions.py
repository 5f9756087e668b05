"""NumPy's functions in terms of the standard's, as far as skcrbm uses them.

Each takes the device and NumPy's arguments, and returns the library's own array. The
standard mixes no kinds of type, so operands are first cast as NumPy would.
"""

import operator
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from .device import Device, number

# Operators take Python's numbers as they are, and have forms that work in place.
_OPERATORS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.matmul: operator.matmul,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
    np.invert: operator.invert,
    np.absolute: operator.abs,
}
_IN_PLACE: dict[np.ufunc, Callable[..., Any]] = {
    np.add: operator.iadd,
    np.subtract: operator.isub,
    np.multiply: operator.imul,
    np.divide: operator.itruediv,
}
# Beyond the standard, these libraries write these results where they are told to.
_TAKE_OUT = "torch", "cupy"
_WITH_OUT = np.matmul, np.multiply


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.generic)


def _common_dtype(values: Sequence[Any]) -> np.dtype[Any]:
    kinds: list[Any] = [type(v) if _is_number(v) else v.dtype for v in values]
    return _promote(*kinds)


@cache
def _promote(*kinds: Any) -> np.dtype[Any]:
    """The result's dtype. A Python number never widens an array of its own kind."""
    return np.result_type(
        *[np.array(0, k).item() if isinstance(k, type) else k for k in kinds]
    )


def apply_ufunc(
    device: Device, ufunc: np.ufunc, inputs: Sequence[Any], out: Any
) -> Any:
    """The result, or None if it went straight into ``out``."""
    dtype = _common_dtype(inputs)
    if ufunc is np.divide and dtype.kind != "f":
        dtype = np.dtype(np.float64)
    if ufunc not in _OPERATORS:
        function = getattr(device.xp, ufunc.__name__)
        return function(*[device.native(value, dtype) for value in inputs])
    operands = [
        number(value, dtype) if _is_number(value) else device.native(value, dtype)
        for value in inputs
    ]
    if out is inputs[0] and out.dtype == dtype and ufunc in _IN_PLACE:
        _IN_PLACE[ufunc](*operands)
        return None
    if (
        device.library in _TAKE_OUT
        and ufunc in _WITH_OUT
        and _fits(out, dtype, inputs[0])
    ):
        getattr(import_module(device.library), ufunc.__name__)(
            *operands, out=out.native
        )
        return None
    return _OPERATORS[ufunc](*operands)


def _fits(out: Any, dtype: np.dtype[Any], first: Any) -> bool:
    """Whether ``out`` has the result's dtype and shape; PyTorch would resize it."""
    alike = out is not None and out.dtype == dtype and not _is_number(first)
    return alike and first.ndim == out.ndim and len(first) == len(out)


def reduce_runs(device: Device, ufunc: np.ufunc, values: Any, starts: Any) -> Any:
    """``reduceat`` along the last axis, by padding the runs to one length."""
    reduction, neutral = {"add": ("sum", 0.0), "maximum": ("max", -np.inf)}[
        ufunc.__name__
    ]
    stops = np.append(starts[1:], values.shape[-1])[:, None]
    places = starts[:, None] + np.arange((stops[:, 0] - starts).max())
    taken = values.take(np.minimum(places, stops - 1).ravel(), axis=values.ndim - 1)
    runs = taken.reshape(values.shape[:-1] + places.shape)
    padded = _where(device, places < stops, runs, neutral)
    return getattr(device.xp, reduction)(padded, axis=-1)


def _alike(device: Device, values: Sequence[Any], dtype: Any = None) -> list[Any]:
    dtype = _common_dtype(values) if dtype is None else dtype
    return [device.native(value, dtype) for value in values]


def _where(device: Device, condition: Any, *choices: Any) -> Any:
    return device.xp.where(device.native(condition, bool), *_alike(device, choices))


def _clip(device: Device, *values_and_limits: Any) -> Any:
    values, low, high = _alike(device, values_and_limits)
    return device.xp.minimum(device.xp.maximum(values, low), high)


def _concatenate(
    device: Device, parts: Sequence[Any], axis: int = 0, dtype: Any = None
) -> Any:
    return device.xp.concat(_alike(device, parts, dtype), axis=axis)


def _stack(device: Device, parts: Sequence[Any], axis: int = 0) -> Any:
    return device.xp.stack(_alike(device, parts), axis=axis)


def _arange(device: Device, length: int) -> Any:
    return device.xp.arange(length, **device.options(np.int64))


def _norm(device: Device, vector: Any) -> Any:
    return device.xp.sqrt(vector.native @ vector.native)


def _flatnonzero(device: Device, values: Any) -> Any:
    return device.xp.nonzero(device.xp.reshape(values.native, (-1,)))[0]


def _same_name(name: str) -> Callable[..., Any]:
    return lambda device, values: getattr(device.xp, name)(values.native)


FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    np.arange: _arange,
    np.clip: _clip,
    np.concatenate: _concatenate,
    np.dot: lambda device, *factors: apply_ufunc(device, np.matmul, factors, None),
    np.empty_like: _same_name("empty_like"),
    np.flatnonzero: _flatnonzero,
    np.linalg.norm: _norm,
    np.ones_like: _same_name("ones_like"),
    np.round: _same_name("round"),
    np.stack: _stack,
    np.where: _where,
    np.zeros_like: _same_name("zeros_like"),
}
