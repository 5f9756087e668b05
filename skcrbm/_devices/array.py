"""An array of another library, behind NumPy's protocols for such arrays."""

import math
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from . import indexing
from .device import Device, device_of, number
from .functions import FUNCTIONS, apply_ufunc, reduce_runs


def _reduction(name: str) -> Callable[..., Any]:
    def reduce(self: "DeviceArray", axis: int | None = None, **options: Any) -> Any:
        function = getattr(self.device.xp, name)
        return self.wrap(function(self.native, axis=axis, **options))

    return reduce


class DeviceArray(NDArrayOperatorsMixin):
    """Wraps another library's array, so that NumPy's functions accept it.

    Slices are views, as in NumPy, and NumPy operands are copied to the device. Only
    ``to_host``, ``float``, ``int``, ``bool`` and indexing by a mask wait for the
    device.
    """

    __slots__ = "device", "dtype", "native"

    def __init__(self, native: Any, device: Device | None = None) -> None:
        self.native = native
        self.device = device or device_of(native)
        self.dtype = self.device.numpy_dtypes[native.dtype]

    def __reduce__(self) -> tuple[Any, ...]:
        return DeviceArray, (self.native,)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(f"An array of {self.device} must pass through to_host.")

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any
    ) -> Any:
        if method == "reduceat" and options == {"axis": -1}:
            return self.wrap(reduce_runs(self.device, ufunc, *inputs))
        out = options.pop("out", (None,))
        if method != "__call__" or options:
            return NotImplemented
        return self._into(apply_ufunc(self.device, ufunc, inputs, out[0]), out[0])

    def __array_function__(
        self, function: Any, _: Any, arguments: Any, options: dict[str, Any]
    ) -> Any:
        if function not in FUNCTIONS:
            return NotImplemented
        out = options.pop("out", None)
        return self._into(FUNCTIONS[function](self.device, *arguments, **options), out)

    def __getitem__(self, key: Any) -> Any:
        return self.wrap(indexing.read(self.device, self.native, key))

    def __setitem__(self, key: Any, values: Any) -> None:
        if isinstance(values, DeviceArray | np.ndarray):
            values = self.device.native(values, self.dtype)
        else:
            values = number(values, self.dtype)
        indexing.write(self.device, self.native, key, values)

    def __len__(self) -> int:
        return self.native.shape[0]

    def __bool__(self) -> bool:
        return bool(self.native)

    def __int__(self) -> int:
        return int(self.native)

    def __float__(self) -> float:
        return float(self.native)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.native.shape)

    @property
    def ndim(self) -> int:
        return self.native.ndim

    @property
    def size(self) -> int:
        return math.prod(self.native.shape)

    @property
    def T(self) -> Any:
        return self.transpose(*reversed(range(self.ndim)))

    def transpose(self, *axes: int) -> Any:
        return self.wrap(self.device.xp.permute_dims(self.native, axes))

    def reshape(self, shape: tuple[int, ...]) -> Any:
        return self.wrap(self.device.xp.reshape(self.native, shape))

    def ravel(self) -> Any:
        return self.reshape((-1,))

    def astype(self, dtype: DTypeLike, copy: bool = True) -> Any:
        theirs = self.device.dtypes[np.dtype(dtype)]
        return self.wrap(self.device.xp.astype(self.native, theirs, copy=copy))

    def copy(self) -> Any:
        return self.astype(self.dtype)

    def take(self, index: Any, axis: int) -> Any:
        return self[(slice(None),) * axis + (index,)]

    def sum(
        self, axis: int | None = None, out: Any = None, keepdims: bool = False
    ) -> Any:
        terms = self.device.native(self, np.int64 if self.dtype == bool else None)
        return self._into(self.device.xp.sum(terms, axis=axis, keepdims=keepdims), out)

    all = _reduction("all")
    any = _reduction("any")
    argmax = _reduction("argmax")
    cumsum = _reduction("cumulative_sum")
    max = _reduction("max")
    mean = _reduction("mean")
    min = _reduction("min")

    def wrap(self, native: Any) -> Any:
        """Wrap another array of the same device."""
        return DeviceArray(native, self.device)

    def _into(self, native: Any, out: Any) -> Any:
        if out is None:
            return self.wrap(native)
        if native is not None:
            out[...] = self.wrap(native)
        return out
