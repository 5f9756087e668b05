"""Type aliases shared by every layer."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: Validated input in the user's units: a 2-D array, here or on a device, a canonical
#: CSR matrix, or a ``LazyMatrix``.
Matrix: TypeAlias = Any
#: The data, indices and indptr of a CSR matrix.
CSR: TypeAlias = tuple[Array, Array, Array]
