"""How loops are compiled, and the scalar functions that they share."""

import hashlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload, register_jitable
from numba.np.numpy_support import as_dtype

from ..arrays import factoring_limit

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Sums and products may be reordered, which vectorises them. NaN and infinity keep their
# meaning, since divergence is detected by them.
_OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz"},
    # No loop allocates, so counting references to every row's view would be waste.
    "_nrt": False,
    "no_cfunc_wrapper": True,
}

#: Arithmetic with a float32 keeps the other operand's precision; an int would widen it.
ONE = np.float32(1)


CHECKS_BOUNDS = bool(numba.config.BOUNDSCHECK)


def _cache_key() -> str:
    """Hash the source of all kernels, and whether they are to check bounds."""
    digest = hashlib.sha256(bytes([CHECKS_BOUNDS]))
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


_CACHE_KEY = _cache_key()


def jit(function: _Function) -> _Function:
    """Compile at the first call, and keep the result on disk where that is possible."""
    # Numba checks its cache against the kernel's own file alone, and would miss a
    # change to a helper in another. It names the cache files after ``__qualname__``.
    function.__qualname__ += f"_{_CACHE_KEY}"
    try:
        compiled = numba.njit(nogil=True, cache=True, **_OPTIONS)(function)
    except RuntimeError:  # No cache folder is writable.
        compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    return cast(_Function, compiled)


def helper(function: _Function) -> _Function:
    """Let compiled code call ``function``, which compiles faster than with ``jit``.

    It is inlined, or else the process that compiles it would round differently from
    those that load it from the cache.
    """
    return cast(_Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def odds(log_odds: Any) -> Any:
    """Return exp(log_odds), clipped at twice the factoring limit. For compiled code."""
    raise NotImplementedError


@overload(odds, jit_options=_OPTIONS)
def _odds(log_odds):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    # The C library's exp is a call, which would keep every loop scalar. Numba compares
    # the two signatures here, so they cannot be annotated.
    dtype = as_dtype(log_odds)
    real = dtype.type
    integer = np.dtype(f"i{dtype.itemsize}").type
    limit = real(2 * factoring_limit(dtype))
    half = real(0.5)
    to_base_two = real(1 / math.log(2))
    mantissa_bits = np.finfo(dtype).nmant
    exponent_bias = np.finfo(dtype).maxexp - 1
    # The Taylor series of 2^x, exact to the last digit for |x| <= 1/2.
    powers = range(7 if dtype == np.float32 else 13, -1, -1)
    series = tuple(real(math.log(2) ** k / math.factorial(k)) for k in powers)

    def implementation(log_odds):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        cut = limit if log_odds > limit else log_odds
        exponent = (-limit if cut < -limit else cut) * to_base_two
        whole = np.floor(exponent + half)
        fraction = exponent - whole
        power = real(0)
        for coefficient in series:
            power = power * fraction + coefficient
        bits = integer((np.int32(whole) + exponent_bias) << mantissa_bits)
        return power * bits.view(real)

    return implementation
