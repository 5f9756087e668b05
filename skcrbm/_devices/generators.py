"""Random numbers on a device. The standard has none, so each library has its own."""

from importlib import import_module
from typing import Any

import numpy as np

from .._typing import Array
from .array import DeviceArray
from .device import Device


class DeviceGenerator:
    def __init__(self, device: Device, seed: int) -> None:
        self._device = device
        self._library = import_module(device.library)
        self._start(seed)

    def draw(self, kind: str, like: Array) -> Any:
        """Draws that are "uniform" or "normal", in the shape and type of ``like``."""
        return DeviceArray(self._draw(kind, like.shape, like.dtype), self._device)

    def permutation(self, length: int) -> Any:
        return DeviceArray(self._permutation(length), self._device)

    def _start(self, seed: int) -> None:
        raise NotImplementedError

    def _draw(self, kind: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        raise NotImplementedError

    def _permutation(self, length: int) -> Any:
        raise NotImplementedError


class _TorchGenerator(DeviceGenerator):
    def _start(self, seed: int) -> None:
        self._state = self._library.Generator(self._device.name).manual_seed(seed)

    def _draw(self, kind: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        draw = self._library.rand if kind == "uniform" else self._library.randn
        return draw(shape, generator=self._state, **self._device.options(dtype))

    def _permutation(self, length: int) -> Any:
        options = self._device.options(np.int64)
        return self._library.randperm(length, generator=self._state, **options)


class _CuPyGenerator(DeviceGenerator):
    def _start(self, seed: int) -> None:
        self._state = self._library.random.default_rng(seed)

    def _draw(self, kind: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        draw = self._state.random if kind == "uniform" else self._state.standard_normal
        return draw(shape, dtype=dtype.type)

    def _permutation(self, length: int) -> Any:
        return self._state.random(length).argsort()


GENERATORS: dict[str, type[DeviceGenerator]] = {
    "torch": _TorchGenerator,
    "cupy": _CuPyGenerator,
}
