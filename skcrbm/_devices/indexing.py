"""NumPy's indexing in terms of the standard's, which allows far less."""

from typing import Any

import numpy as np

from .device import Device


def read(device: Device, native: Any, key: Any) -> Any:
    if type(key) is slice and device.library in ("torch", "cupy") and not key.step:
        return native[key]
    key = key if isinstance(key, tuple) else (key,)
    if not _is_array(key[-1]):
        return native[_basic(key, native.shape)]
    if len(key) > 1 and _is_array(key[0]):
        return native[tuple(_positions(device, index) for index in key)]
    positions = _positions(device, key[-1])
    axis = _axis(key)
    if device.library == "torch":  # Its ``take`` spends four calls on negative indices.
        return native[(*key[:axis], positions)]
    return device.xp.take(native, positions, axis=axis)


def write(device: Device, native: Any, key: Any, values: Any) -> None:
    key = key if isinstance(key, tuple) else (key,)
    if not _is_array(key[-1]):
        native[_basic(key, native.shape)] = values
        return
    xp = device.xp
    axis = _axis(key)
    positions = _positions(device, key[-1])
    if not positions.shape[0]:
        return
    if device.library in ("torch", "cupy") and not _is_array(values):
        native[(*key[:axis], positions)] = values
        return
    # The standard cannot scatter, so each place looks up whether a value is for it.
    places = xp.arange(native.shape[axis], **device.options(np.int64))
    order = xp.argsort(positions)
    nearest = xp.searchsorted(xp.take(positions, order)[:-1], places)
    sources = xp.take(order, nearest)
    chosen = xp.take(positions, sources) == places
    chosen = xp.reshape(chosen, (-1,) + (1,) * (native.ndim - axis - 1))
    values = xp.take(values, sources, axis=axis) if _is_array(values) else values
    native[...] = xp.where(chosen, values, native)


def _is_array(index: Any) -> bool:
    return getattr(index, "ndim", 0) > 0


def _axis(key: tuple[Any, ...]) -> int:
    if any(not isinstance(index, slice) or index != slice(None) for index in key[:-1]):
        raise IndexError("On a device, only whole axes can precede an index array.")
    return len(key) - 1


def _positions(device: Device, index: Any) -> Any:
    return device.native(np.flatnonzero(index) if index.dtype == bool else index)


def _basic(key: tuple[Any, ...], shape: tuple[int, ...]) -> tuple[Any, ...]:
    """Clip slices to the shape and end with an ellipsis, as the standard requires."""
    if key[0] is Ellipsis:
        return key
    lengths = iter(shape)
    return (*[i if i is None else _within(i, next(lengths)) for i in key], ...)


def _within(index: Any, length: int) -> Any:
    return slice(*index.indices(length)) if isinstance(index, slice) else int(index)
