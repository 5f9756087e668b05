"""Random numbers on a device. The standard has none, so each library has its own."""

from importlib import import_module
from typing import Any

from .._typing import Array
from .device import Device


class _TorchGenerator:
    def __init__(self, device: Device, seed: int) -> None:
        self._torch = import_module("torch")
        self._state = self._torch.Generator(device.name).manual_seed(seed)
        self._options = device.options

    def draw(self, kind: str, like: Array) -> Any:
        draw = self._torch.rand if kind == "uniform" else self._torch.randn
        return draw(like.shape, generator=self._state, **self._options(like.dtype))

    def permutation(self, length: int) -> Any:
        options = self._options("int64")
        return self._torch.randperm(length, generator=self._state, **options)


class _CuPyGenerator:
    def __init__(self, device: Device, seed: int) -> None:
        self._state = import_module("cupy").random.default_rng(seed)

    def draw(self, kind: str, like: Array) -> Any:
        draw = self._state.random if kind == "uniform" else self._state.standard_normal
        return draw(like.shape, dtype=like.dtype.type)

    def permutation(self, length: int) -> Any:
        return self._state.random(length).argsort()


#: Each gives its library's own arrays: "uniform" or "normal" draws, and permutations.
GENERATORS = {"torch": _TorchGenerator, "cupy": _CuPyGenerator}
