"""Dense products in compiled code, by SciPy's BLAS.

Numba's own ``dot`` cannot add to its output, and is slow to compile.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from ..._typing import Array
from .jit import helper
from .vectors import prefer_wide_vectors, unaliased

_ROUTINES = {types.float32: "sgemm", types.float64: "dgemm"}
# Cached code finds a routine by its name, since its address differs in each process.
for _name in _ROUTINES.values():
    _address = get_cython_function_address("scipy.linalg.cython_blas", _name)
    binding.add_symbol(f"skcrbm_{_name}", _address)


def _product(transposes_left: bool, transposes_right: bool) -> Any:
    """Make an intrinsic of (left, right, factor, out), for non-empty matrices.

    It writes their product plus ``factor`` times ``out``.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kinds = signature.args
        left, right, out = (
            context.make_array(kinds[i])(context, builder, arguments[i])
            for i in (0, 1, 3)
        )
        real = kinds[3].dtype
        left_shape, right_shape, (n_rows, n_columns) = (
            cgutils.unpack_tuple(builder, array.shape) for array in (left, right, out)
        )

        def address(value: Any) -> Any:
            return cgutils.alloca_once_value(builder, value)

        def size(value: Any) -> Any:
            return address(builder.trunc(value, cgutils.int32_t))

        def letter(transposes: bool) -> Any:
            return address(cgutils.int8_t(ord("T" if transposes else "N")))

        # BLAS sees each matrix transposed, so the two factors change places.
        pointers = [
            letter(transposes_right),
            letter(transposes_left),
            size(n_columns),
            size(n_rows),
            size(left_shape[not transposes_left]),
            address(context.get_constant(real, 1)),
            right.data,
            size(right_shape[1]),
            left.data,
            size(left_shape[1]),
            address(context.cast(builder, arguments[2], kinds[2], real)),
            out.data,
            size(n_columns),
        ]
        kind = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        name = f"skcrbm_{_ROUTINES[real]}"
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, name), pointers
        )

    @intrinsic
    def product(_: Any, left: Any, right: Any, factor: Any, out: Any) -> Any:
        matrices = left, right, out
        if all((m.layout, m.ndim, m.dtype) == ("C", 2, out.dtype) for m in matrices):
            return types.void(left, right, factor, out), generate
        return None

    return product


#: ``left @ right``, ``left.T @ right`` and ``left @ right.T``.
product = _product(False, False)
product_of_columns = _product(True, False)
product_of_rows = _product(False, True)


@helper
def product_of_few_rows(left: Array, right: Array, out: Array) -> None:
    """Write ``left @ right.T``, in blocks of five by two sums that fill the registers.

    A block at an edge takes the last row more than once.
    """
    prefer_wide_vectors()
    unaliased()
    last = len(left) - 1
    for k in range(0, len(right), 2):
        m = k + (k + 1 < len(right))
        for a in range(0, len(left), 5):
            b = a + (a < last)
            c = b + (b < last)
            d = c + (c < last)
            e = d + (d < last)
            ak = bk = ck = dk = ek = am = bm = cm = dm = em = out.dtype.type(0)
            for j in range(left.shape[1]):
                u, v = right[k, j], right[m, j]
                ak, am = ak + left[a, j] * u, am + left[a, j] * v
                bk, bm = bk + left[b, j] * u, bm + left[b, j] * v
                ck, cm = ck + left[c, j] * u, cm + left[c, j] * v
                dk, dm = dk + left[d, j] * u, dm + left[d, j] * v
                ek, em = ek + left[e, j] * u, em + left[e, j] * v
            out[a, k], out[b, k], out[c, k], out[d, k], out[e, k] = ak, bk, ck, dk, ek
            out[a, m], out[b, m], out[c, m], out[d, m], out[e, m] = am, bm, cm, dm, em
