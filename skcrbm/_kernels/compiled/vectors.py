"""LLVM intrinsics for what Numba cannot express: vector widths, and sums in registers.

The code uses long vectors, which LLVM splits to fit the processor's registers.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..._typing import CSR, Array
from .jit import CHECKS_BOUNDS, helper, shared
from .views import span

# The bytes of a strip of sums: half of the registers that AVX2 has.
_STRIP_BYTES = 256


@intrinsic
def prefer_wide_vectors(_: Any) -> Any:
    """Let the calling loop use 512-bit vectors, which LLVM avoids by default."""

    def generate(context: Any, builder: Any, *_: Any) -> None:
        # llvmlite's own ``add`` takes no attribute with a value.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')

    return types.void(), generate


@intrinsic
def unaliased(_: Any) -> Any:
    """Promise that no array which the calling function writes overlaps another of its.

    Its loops then need no checks for overlap, which take as long as a short loop.
    """

    def generate(context: Any, builder: Any, *_: Any) -> None:
        for argument in builder.function.args:
            if isinstance(argument.type, ir.PointerType):
                argument.add_attribute("noalias")

    return types.void(), generate


@helper
def add(out: Array, factor: Any, values: Array) -> None:
    prefer_wide_vectors()
    unaliased()
    for j in range(len(out)):
        out[j] += factor * values[j]


@helper
def copy(out: Array, values: Array) -> None:
    unaliased()
    for j in range(len(out)):
        out[j] = values[j]


@helper
def fill(out: Array, value: int) -> None:
    for j in range(len(out)):
        out[j] = value


@intrinsic
def _add_strip(_: Any, out: Any, values: Any, rows: Any, matrix: Any, done: Any) -> Any:
    """``add_rows`` on one strip of ``out``, from column ``done`` on."""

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
            ir.VectorType(kind, _STRIP_BYTES // size)
            for kind in (real, cgutils.int32_t)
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

    arrays = out, values, rows, matrix
    if all(array.layout == "C" for array in arrays) and (
        out.dtype == values.dtype == matrix.dtype
    ):
        return types.void(*arrays, types.intp), generate
    return None


@shared
def add_rows(out: Array, X: CSR, matrix: Array) -> None:
    """Add ``X @ matrix`` to the first columns of ``out``, as many as it has."""
    unaliased()
    data, indices, indptr = X
    width = out.shape[1]
    strip = _STRIP_BYTES // out.itemsize
    # All rows take one strip of the matrix before the next, so it stays in the cache.
    for done in range(0, width, strip):
        for i in range(len(indptr) - 1):
            values = span(data, indptr[i], indptr[i + 1])
            rows = span(indices, indptr[i], indptr[i + 1])
            # Numba cannot check the bounds of the strips, so it gets the plain loop.
            if width < strip or CHECKS_BOUNDS:
                for entry in range(len(values) if done == 0 else 0):
                    value = values[entry]
                    row = matrix[rows[entry]]
                    for j in range(width):
                        out[i, j] += value * row[j]
            elif len(values):
                _add_strip(out[i], values, rows, matrix, done)


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    """The place of the lowest bit that is set, of which there must be one."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return mask(mask), generate
