"""Making arrays on the same device as others, and moving records between devices.

``like`` is any array or matrix. Unless it is a ``DeviceArray``, NumPy is used.
"""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from .._typing import Array
from .array import DeviceArray
from .device import device_of

_Record = TypeVar("_Record")

#: A processor wants blocks that fit its cache, and a GPU ones that repay the launch.
DEVICE_BLOCK_FACTOR = 64
#: In bytes, on x86 and most ARM processors.
CACHE_LINE = 64


def on_device(like: Any) -> bool:
    return type(like) is DeviceArray


def computing_on(like: Any) -> AbstractContextManager[None]:
    return like.device.selected() if on_device(like) else nullcontext()


def host_view(X: Any) -> Any:
    """View a CPU tensor as a NumPy array, for which the kernels are faster."""
    return X.device.download(X.native) if on_device(X) and X.device.is_host else X


def block_factor(like: Any) -> int:
    """The factor by which blocks on the device of ``like`` exceed those on a CPU."""
    return DEVICE_BLOCK_FACTOR if on_device(like) else 1


def empty(shape: Any, dtype: DTypeLike, like: Any) -> Array:
    if not on_device(like):
        return np.empty(shape, dtype)
    return like.wrap(like.device.xp.empty(shape, **like.device.options(dtype)))


def zeros(shape: Any, dtype: DTypeLike, like: Any) -> Array:
    if not on_device(like):
        return _aligned_zeros(shape if type(shape) is tuple else (shape,), dtype)
    return like.wrap(like.device.xp.zeros(shape, **like.device.options(dtype)))


def _aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line, since unaligned vector loads are slower."""
    size = math.prod(shape)
    step = np.dtype(dtype).itemsize
    if size * step < 32 * CACHE_LINE:
        return np.zeros(shape, dtype)
    room = np.zeros(size + CACHE_LINE // step, dtype)
    start = -room.ctypes.data % CACHE_LINE // step
    return room[start : start + size].reshape(shape)


def scalar(value: Any) -> float:
    """Return a float, or on a device a float64 array, since reading it would wait."""
    return value.astype(np.float64) if on_device(value) else float(value)


def is_foreign(value: Any) -> bool:
    """Whether it is another library's own array."""
    return (
        hasattr(value, "__dlpack__")
        and hasattr(value, "device")
        and not isinstance(value, np.ndarray)
    )


def wrap(value: Any) -> Any:
    """A foreign array as a ``DeviceArray``, and anything else as it is."""
    if not is_foreign(value):
        return value
    if "sparse" in str(getattr(value, "layout", "")):
        raise TypeError("A sparse tensor cannot be used: call its to_dense() first.")
    native = value.detach() if hasattr(value, "detach") else value
    device = device_of(native)
    # Half precision is not in the standard, and PyTorch lacks most unsigned integers.
    if native.dtype not in device.numpy_dtypes:
        is_long = "uint" in str(native.dtype) and device.has_float64
        wider = device.xp.float64 if is_long else device.xp.float32
        native = device.xp.astype(native, wider)
    return DeviceArray(native, device)


def unwrap(record: Any) -> Any:
    return _convert(record, lambda array: array.native if on_device(array) else array)


def place(record: _Record, like: Any) -> _Record:
    """Return the record with all its numeric arrays on the device of ``like``."""
    if not on_device(like):
        return record

    def upload(array: Any) -> Any:
        movable = isinstance(array, np.ndarray) and array.dtype in like.device.dtypes
        return like.wrap(like.device.upload(array)) if movable else array

    return _convert(record, upload)


def to_host(record: _Record) -> _Record:
    """Return the record with all its arrays converted to NumPy."""
    if type(record) is np.ndarray:
        return record

    def download(array: Any) -> Any:
        if hasattr(array, "detach"):  # A tensor of labels needs no further library.
            halved = array.is_floating_point() and array.element_size() < 4
            return (array.float() if halved else array).detach().cpu().numpy()
        array = wrap(array)
        return array.device.download(array.native) if on_device(array) else array

    return _convert(record, download)


def _convert(record: Any, convert: Callable[[Any], Any]) -> Any:
    """Apply ``convert`` to each array in containers, dataclasses or parameters."""
    if isinstance(record, np.ndarray | DeviceArray) or is_foreign(record):
        return convert(record)
    if type(record) in (list, tuple):
        # Curves and labels are long, and hold no arrays.
        if not record or isinstance(record[0], int | float | str):
            return record
        return type(record)(_convert(item, convert) for item in record)
    if type(record) is dict:
        return {name: _convert(item, convert) for name, item in record.items()}
    if hasattr(record, "with_vector"):
        return record.with_vector(convert(record.vector))
    if is_dataclass(record) and not isinstance(record, type):
        items = {field.name: getattr(record, field.name) for field in fields(record)}
        return replace(record, **_convert(items, convert))
    return record
