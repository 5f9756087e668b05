"""Views of contiguous arrays, which compile and run faster than Numba's own."""

from collections.abc import Sequence
from typing import Any

from numba import types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from .jit import CHECKS_BOUNDS


def _view(
    context: Any, builder: Any, kind: Any, whole: Any, start: Any, shape: Sequence[Any]
) -> Any:
    """Generate a view in this shape of the entries of ``whole`` from ``start`` on."""
    assert kind.layout == "C"
    strides = [whole.itemsize]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    part = context.make_array(kind)(context, builder)
    data = builder.gep(whole.data, [start])
    populate_array(part, data, shape, strides, whole.itemsize, whole.meminfo)
    if CHECKS_BOUNDS:
        # A negative number is a large unsigned one.
        for end in start, part.nitems, builder.add(start, part.nitems):
            with builder.if_then(builder.icmp_unsigned(">", end, whole.nitems)):
                context.call_conv.return_user_exc(builder, IndexError, ("Bad view.",))
    return part._getvalue()


def _signature(array: Any, ndim: int, n_integers: int) -> Any:
    return array.copy(ndim=ndim)(array, *[types.intp] * n_integers)


@intrinsic
def span(_: Any, vector: Any, start: Any, stop: Any) -> Any:
    """``vector[start:stop]``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = context.make_array(vector)(context, builder, arguments[0])
        shape = [builder.sub(arguments[2], arguments[1])]
        return _view(
            context, builder, signature.return_type, whole, arguments[1], shape
        )

    return _signature(vector, 1, 2), generate


@intrinsic
def flat(_: Any, matrix: Any) -> Any:
    """``matrix.ravel()``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = context.make_array(matrix)(context, builder, arguments[0])
        start = whole.nitems.type(0)
        return _view(
            context, builder, signature.return_type, whole, start, [whole.nitems]
        )

    return _signature(matrix, 1, 0), generate


@intrinsic
def rows(_: Any, matrix: Any, start: Any, stop: Any) -> Any:
    """``matrix[start:stop]``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = context.make_array(matrix)(context, builder, arguments[0])
        width = builder.extract_value(whole.shape, 1)
        shape = [builder.sub(arguments[2], arguments[1]), width]
        first = builder.mul(arguments[1], width)
        return _view(context, builder, signature.return_type, whole, first, shape)

    return _signature(matrix, 2, 2), generate


@intrinsic
def as_rows(_: Any, vector: Any, start: Any, n_rows: Any, width: Any) -> Any:
    """A matrix of the entries of ``vector`` from ``start`` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = context.make_array(vector)(context, builder, arguments[0])
        kind = signature.return_type
        return _view(context, builder, kind, whole, arguments[1], list(arguments[2:]))

    return _signature(vector, 2, 3), generate
