"""One device of one library: its dtypes, and copying arrays to and from it."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._typing import Array

# Uploads of up to this many bytes are cached. A larger one is data, not a constant,
# and would tie up the device's memory.
_LARGEST_CONSTANT = 2**19


class Device:
    """A device, with dtypes by NumPy's names. If it lacks 64 bits, it uses 32."""

    def __init__(self, xp: Any, name: Any) -> None:
        self.xp = xp
        self.name = name
        offered = xp.__array_namespace_info__().dtypes(device=name)
        self.numpy_dtypes = {theirs: np.dtype(ours) for ours, theirs in offered.items()}
        self.dtypes = {np.dtype(ours): theirs for ours, theirs in offered.items()}
        for wide, narrow in ("float64", "float32"), ("int64", "int32"):
            self.dtypes.setdefault(np.dtype(wide), offered[narrow])
        self.has_float64 = "float64" in offered
        self.library: str = xp.__name__.removeprefix("array_api_compat.")
        #: Whether NumPy can work on its arrays where they lie.
        self.is_host = self.library == "torch" and name.type == "cpu"
        self._constant = lru_cache(self._uploaded)
        self._require_views()

    def __str__(self) -> str:
        return f"{self.library} on {self.name}"

    def options(self, dtype: DTypeLike) -> dict[str, Any]:
        """The keywords with which the library makes an array here."""
        return {"dtype": self.dtypes[np.dtype(dtype)], "device": self.name}

    def upload(self, array: Array) -> Any:
        return self.xp.asarray(array.copy(), **self.options(array.dtype))

    def download(self, native: Any) -> Array:
        if self.library == "torch":
            return native.cpu().numpy()
        return native.get() if self.library == "cupy" else np.from_dlpack(native)

    def native(self, value: Any, dtype: Any = None) -> Any:
        """Return the library's own array, for a number or any array.

        Do not write to it. Small host values are cached, so that a loop uploads them
        once.
        """
        if not hasattr(value, "native"):
            value = np.asarray(value, dtype)
            if value.nbytes > _LARGEST_CONSTANT:
                return self.upload(value)
            return self._constant(value.tobytes(), value.dtype, value.shape)
        if dtype is None or value.dtype == dtype:
            return value.native
        return self.xp.astype(value.native, self.dtypes[np.dtype(dtype)], copy=False)

    @contextmanager
    def selected(self) -> Iterator[None]:
        """Make this CuPy's current device, or switch off PyTorch's autocast."""
        if self.library == "cupy":
            with self.name:
                yield
        elif self.library == "torch":
            torch = import_module("torch")
            kind = self.name.type
            rounds = torch.amp.is_autocast_available(
                kind
            ) and torch.is_autocast_enabled(kind)
            with torch.autocast(kind, enabled=False) if rounds else nullcontext():
                yield
        else:
            yield

    def _uploaded(
        self, data: bytes, dtype: np.dtype[Any], shape: tuple[int, ...]
    ) -> Any:
        return self.upload(np.frombuffer(data, dtype).reshape(shape))

    def _require_views(self) -> None:
        whole = self.xp.zeros(2, **self.options(np.float32))
        try:
            self.xp.reshape(whole[1:], (1, 1))[...] = 1.0
        except (TypeError, ValueError):
            pass
        else:
            if whole[1] == 1:
                return
        raise TypeError(
            f"skcrbm updates arrays in place, which {self.library} does not allow. "
            "Pass NumPy, PyTorch or CuPy arrays."
        )


def number(value: Any, dtype: DTypeLike) -> Any:
    """Convert to the Python type that the standard lets combine with ``dtype``."""
    kind = np.dtype(dtype).kind
    return float(value) if kind == "f" else bool(value) if kind == "b" else int(value)


_devices: dict[tuple[type, str], Device] = {}


def device_of(native: Any) -> Device:
    key = type(native), str(native.device)
    if key not in _devices:
        try:
            from array_api_compat import array_namespace
        except ImportError as error:
            raise ImportError(
                f"An array of type {type(native).__name__} needs array-api-compat, "
                "which comes with skcrbm's extra 'gpu'."
            ) from error
        _devices[key] = Device(array_namespace(native), native.device)
    return _devices[key]
