"""Input dropout that keeps sparse rows sparse."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from .. import _kernels as kernels
from .._devices import empty, place
from .._kernels.products import Inputs, SparseRows
from .._kernels.random import Generator
from .._typing import Array
from .layout import Layout
from .scaling import Scaling


@dataclass(frozen=True)
class InputDropout:
    """Sets each scaled input to zero, its column's centre, with probability ``rate``.

    The others are scaled up, which keeps the expectation. Values that are zero in the
    user's units (``scaled_zero`` here) are left alone, so that sparse rows stay sparse.
    Units with the same number in ``columns`` are dropped together. A dropped one-of-K
    group is all zeros, which acts as its mean since its weights are centred.
    """

    rate: float
    scaled_zero: Array
    columns: Array | None = None

    @classmethod
    def at_rate(
        cls, rate: float, scaling: Scaling, dtype: DTypeLike, layout: Layout | None
    ) -> "InputDropout | None":
        zeros = np.zeros(len(scaling.centre))
        columns = place(layout.columns, scaling.centre) if layout else None
        return cls(rate, scaling.transform_row(zeros, dtype), columns) if rate else None

    def __call__(self, inputs: Inputs, rng: Generator) -> Inputs:
        # One draw for each row and column is enough for independence within a row,
        # and gives sparse and dense rows the same mask.
        n_rows = len(inputs)
        zero = self.scaled_zero
        draws = rng.uniform(empty(n_rows + len(zero), zero.dtype, zero))
        by_row = draws[:n_rows]
        by_column = draws[n_rows:]
        if self.columns is not None:
            by_column = by_column[self.columns]
        if not isinstance(inputs, SparseRows):
            out = np.empty_like(inputs)
            kernels.drop_values(inputs, zero, by_row, by_column, self.rate, out)
            return out
        csr = inputs.csr[0].copy(), *inputs.csr[1:]
        kernels.drop_entries(csr, inputs.dense[0], zero, by_row, by_column, self.rate)
        return SparseRows(csr, inputs.dense, inputs.offset)
