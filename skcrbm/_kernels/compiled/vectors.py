"""LLVM intrinsics for what Numba cannot express: vector widths, and sums in registers.

The code uses long vectors, which LLVM splits to fit the processor's registers.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..._typing import Array
from .jit import CHECKS_BOUNDS, helper

# Four 512-bit registers, in bytes. Sums are kept in one or two such strips.
_STRIP_BYTES = 256


@intrinsic
def prefer_wide_vectors(_: Any) -> Any:
    """Let the calling loop use 512-bit vectors, which LLVM avoids by default."""

    def generate(context: Any, builder: Any, *_: Any) -> None:
        # llvmlite's own ``add`` takes no attribute with a value.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')

    return types.void(), generate


def _strip_adder(n_bytes: int) -> Any:
    """Make an intrinsic that does ``add_rows`` on ``n_bytes`` from column ``done``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out, values, rows, matrix = (
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(signature.args[:4], arguments, strict=False)
        )
        done = arguments[4]
        width = out.nitems
        real = context.get_data_type(signature.args[0].dtype)
        size = context.get_abi_sizeof(real)
        vector, lanes = (
            ir.VectorType(kind, n_bytes // size) for kind in (real, cgutils.int32_t)
        )

        def splat(value: Any) -> Any:
            none = ir.VectorType(value.type, lanes.count)(None)
            first = builder.insert_element(none, value, cgutils.int32_t(0))
            return builder.shuffle_vector(first, none, lanes(None))

        def strip(array: Any, offset: Any) -> Any:
            return builder.bitcast(
                builder.gep(array.data, [offset]), vector.as_pointer()
            )

        # The last strip overlaps the one before it, and leaves those lanes alone.
        last = builder.sub(width, width.type(lanes.count))
        start = builder.select(builder.icmp_signed("<", done, last), done, last)
        before = builder.load(strip(out, start), align=size)
        total = cgutils.alloca_once_value(builder, before)
        with cgutils.for_range(builder, values.nitems) as loop:
            value, row = (
                builder.load(builder.gep(a.data, [loop.index])) for a in (values, rows)
            )
            row = context.cast(builder, row, signature.args[2].dtype, types.intp)
            offset = builder.add(
                builder.mul(row, builder.extract_value(matrix.shape, 1)), start
            )
            weights = builder.load(strip(matrix, offset), align=size)
            term = builder.fmul(splat(value), weights, flags=["contract"])
            builder.store(
                builder.fadd(builder.load(total), term, flags=["contract"]), total
            )
        n_old = splat(builder.trunc(builder.sub(done, start), cgutils.int32_t))
        is_old = builder.icmp_signed("<", lanes(list(range(lanes.count))), n_old)
        after = builder.select(is_old, before, builder.load(total))
        builder.store(after, strip(out, start), align=size)

    @intrinsic
    def add(_: Any, out: Any, values: Any, rows: Any, matrix: Any, done: Any) -> Any:
        arrays = out, values, rows, matrix
        if all(array.layout == "C" for array in arrays) and (
            out.dtype == values.dtype == matrix.dtype
        ):
            return types.void(*arrays, types.intp), generate
        return None

    return add


_add_short_strip = _strip_adder(_STRIP_BYTES)
_add_long_strip = _strip_adder(2 * _STRIP_BYTES)


@helper
def add_rows(out: Array, values: Array, rows: Array, matrix: Array) -> None:
    """Add ``values @ matrix[rows, : len(out)]`` to ``out``."""
    short = _STRIP_BYTES // out.itemsize
    long = 2 * short
    # Numba cannot check the bounds of the strips, so it is given the plain loop.
    if len(out) < short or CHECKS_BOUNDS:
        for entry in range(len(values)):
            value = values[entry]
            row = matrix[rows[entry]]
            for j in range(len(out)):
                out[j] += value * row[j]
        return
    done = 0
    while len(out) >= long and len(out) - done > short:
        _add_long_strip(out, values, rows, matrix, done)
        done += long
    while done < len(out):
        _add_short_strip(out, values, rows, matrix, done)
        done += short
