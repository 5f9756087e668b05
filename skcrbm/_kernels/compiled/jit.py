"""How loops are compiled, and the scalar functions that they share."""

import hashlib
import math
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload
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
}

_SCALAR_OPTIONS = _OPTIONS | {"no_cfunc_wrapper": True}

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


def jit(function: _Function, signature: Any = None) -> _Function:
    """Compile at the first call, or else now and for this ``signature`` alone.

    The function may be a ``helper``, for Python to call it too.
    """
    decorator = partial(numba.njit, signature, nogil=True, no_cfunc_wrapper=True)
    return cast(_Function, _cached(decorator, getattr(function, "py_func", function)))


@cache
def _c_function(function: Callable[..., int], kinds: tuple[Any, ...]) -> Any:
    return _cached(partial(numba.cfunc, numba.intp(*kinds)), function)


def c_function(function: Callable[..., int], kinds: tuple[Any, ...]) -> int:
    """Compile for arguments of these types, and return the address for ``call``."""
    return int(_c_function(function, kinds).address)


@intrinsic
def call(_: Any, address: Any, arguments: Any) -> Any:
    """Call a ``c_function`` with a tuple of arguments, which must have its types."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        given = cgutils.unpack_tuple(builder, values[1])
        result = context.get_value_type(numba.intp)
        kind = ir.FunctionType(result, [value.type for value in given])
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), given)

    return numba.intp(address, arguments), generate


def _cached(decorator: Callable[..., Any], function: Any) -> Any:
    """Apply one of Numba's decorators, with a cache on disk where that is possible."""
    # Numba checks its cache against the kernel's own file alone, and would miss a
    # change to a helper in another. It names the cache files after ``__qualname__``.
    function.__qualname__ = f"{function.__name__}_{_CACHE_KEY}"
    try:
        return decorator(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # No cache folder is writable.
        return decorator(**_OPTIONS)(function)


def helper(function: _Function) -> _Function:
    """Let compiled code call ``function``, which compiles faster than with ``jit``.

    LLVM inlines it, or else the process that compiles it would round differently from
    those that load it from the cache.
    """
    return _for_compiled_code(function, forceinline=True)


def shared(function: _Function) -> _Function:
    """As ``helper``, for a long one with many callers, which is not inlined.

    Its sums keep their order, so that it rounds alike wherever it was compiled.
    """
    return _for_compiled_code(function, fastmath=False)


def inlined(function: _Function) -> _Function:
    """As ``helper``, but Numba compiles its code only as a part of the caller's.

    That is faster for one that mostly calls others, and lets it return a view.
    """
    return _for_compiled_code(function, inline="always")


def _for_compiled_code(function: _Function, **options: Any) -> _Function:
    decorate = numba.njit(
        no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS | options
    )
    return cast(_Function, decorate(function))


def odds(log_odds: Any) -> Any:
    """Return exp(log_odds), clipped at twice the factoring limit. For compiled code."""
    raise NotImplementedError


@overload(odds, jit_options=_SCALAR_OPTIONS)
def _odds(log_odds):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    # The C library's exp is a call, which would keep every loop scalar. Numba compares
    # the two signatures here, so they cannot be annotated.
    dtype = as_dtype(log_odds)
    real = dtype.type
    integer = np.dtype(f"i{dtype.itemsize}").type
    limit = real(2 * factoring_limit(dtype) / math.log(2))
    half = real(0.5)
    to_base_two = real(1 / math.log(2))
    mantissa_bits = np.finfo(dtype).nmant
    exponent_bias = np.finfo(dtype).maxexp - 1
    # The Taylor series of 2^x, exact to the last digit for |x| <= 1/2. Its terms go in
    # pairs, which halves the chain of operations that must wait for each other.
    terms = [real(math.log(2) ** k / math.factorial(k)) for k in range(14)]
    last = 6 if dtype == np.float32 else 12
    highest, *lower = ((terms[k], terms[k + 1]) for k in range(last, -1, -2))
    pairs = tuple(lower)

    def implementation(log_odds):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        exponent = log_odds * to_base_two
        exponent = limit if limit < exponent else exponent
        exponent = -limit if -limit > exponent else exponent
        whole = np.floor(exponent + half)
        fraction = exponent - whole
        square = fraction * fraction
        power = highest[0] + highest[1] * fraction
        for even, odd in pairs:
            power = power * square + (even + odd * fraction)
        bits = integer((np.int32(whole) + exponent_bias) << mantissa_bits)
        return power * bits.view(real)

    return implementation


def logarithm(value: float) -> float:
    """Return the logarithm of a normal float64 or of NaN. For compiled code."""
    raise NotImplementedError


@overload(logarithm, jit_options=_SCALAR_OPTIONS)
def _logarithm(value):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    # As for ``odds``, the C library's log would keep its loop scalar.
    mantissa_bits = np.finfo(np.float64).nmant
    lowest = int(np.float64(math.sqrt(0.5)).view(np.int64))
    # The series of 2 atanh(x), exact to the last digit for |x| < 0.172.
    series = tuple(2 / k for k in range(21, 0, -2))
    log_two = math.log(2)

    def implementation(value):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        bits = np.float64(value).view(np.int64)
        exponent = (bits - lowest) >> mantissa_bits
        mantissa = np.int64(bits - (exponent << mantissa_bits)).view(np.float64)
        ratio = (mantissa - 1) / (mantissa + 1)
        total = 0.0
        for coefficient in series:
            total = total * (ratio * ratio) + coefficient
        found = np.int32(exponent) * log_two + ratio * total
        return found if value == value else value

    return implementation


def factoring_limit_of(array: Any) -> float:
    """The ``factoring_limit`` of an array's dtype. For compiled code."""
    raise NotImplementedError


@overload(factoring_limit_of, jit_options=_SCALAR_OPTIONS)
def _factoring_limit_of(array):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    limit = factoring_limit(as_dtype(array.dtype))
    return lambda array: limit
