"""Type aliases shared by every layer."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
#: Validated input in the user's units: a 2-D array, here or on a device, a canonical
#: CSR matrix, or a ``LazyMatrix``.
Matrix: TypeAlias = Any
#: The data, indices and indptr of a CSR matrix.
CSR: TypeAlias = tuple[Array, Array, Array]


class _HasShape(Protocol):
    """A data frame, a sparse matrix or a tensor, of whichever library."""

    @property
    def shape(self) -> Any: ...


# The types of the public signatures.
TableLike: TypeAlias = ArrayLike | _HasShape | Sequence[Mapping[str, Any]]
VectorLike: TypeAlias = ArrayLike | _HasShape
Scalar: TypeAlias = str | int | float | bool | np.generic
Seed: TypeAlias = int | np.random.RandomState | None
ColumnList: TypeAlias = str | Sequence[str | int | bool] | Array
ClassWeight: TypeAlias = Mapping[Any, float] | str | None
Constraints: TypeAlias = Mapping[str, int] | Sequence[int] | Array | None
