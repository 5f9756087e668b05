"""The choice between the compiled kernels and their array versions."""

import importlib
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

from .._devices import DeviceArray
from . import arrays

_SWITCH = "SKCRBM_KERNELS"


@dataclass(frozen=True)
class Selection:
    module: ModuleType
    description: str


_selection: Selection | None = None


def selected() -> Selection:
    global _selection
    if _selection is None:
        _selection = _select()
    return _selection


def compiled() -> Any:
    """The module of compiled kernels, or None if they are not in use."""
    return None if (module := selected().module) is arrays else module


def give_up_compiling(error: Exception) -> None:
    global _selection
    _selection = _after_failure(error)


def _select() -> Selection:
    wanted = os.environ.get(_SWITCH) or "auto"
    if wanted not in ("auto", "numpy"):
        raise ValueError(f"{_SWITCH} must be 'auto' or 'numpy', got {wanted!r}.")
    if wanted == "numpy":
        return Selection(arrays, f"numpy ({_SWITCH}=numpy)")
    try:
        if importlib.import_module("numba").config.DISABLE_JIT:
            return Selection(arrays, "numpy (NUMBA_DISABLE_JIT is set)")
        return Selection(importlib.import_module(".compiled", __package__), "numba")
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "numba":
            return Selection(arrays, "numpy (Numba is not installed)")
        return _after_failure(error)


def _after_failure(error: Exception) -> Selection:
    cause = f"{type(error).__name__}: {error}".splitlines()[0]
    # Logged and not warned: under "-W error" a warning would end a fit that can go on.
    logging.getLogger("skcrbm").warning(
        "skcrbm runs without its compiled kernels, since Numba failed: %s", cause
    )
    return Selection(arrays, f"numpy (Numba failed: {cause})")


@cache
def _for_library(library: str, name: str) -> Callable[..., Any]:
    own = (
        importlib.import_module(".tensors", __package__)
        if library == "torch"
        else arrays
    )
    return getattr(own, name, getattr(arrays, name))


def kernel(name: str) -> Callable[..., Any]:
    """The kernel of this name, from whichever module is selected when it is called."""

    def call(*arguments: Any) -> Any:
        if type(arguments[0]) is DeviceArray:
            return _for_library(arguments[0].device.library, name)(*arguments)
        module = (_selection or selected()).module
        try:
            return getattr(module, name)(*arguments)
        except Exception as error:
            if module is arrays or isinstance(error, MemoryError):
                raise
            # Compiling and caching fail before a kernel has written to any argument.
            result = getattr(arrays, name)(*arguments)
            give_up_compiling(error)
            return result

    return call
