"""Adam for wide sparse rows, whose steps cost no more than a batch's entries."""

import math
from dataclasses import dataclass

import numpy as np

from .. import _kernels as kernels
from .._kernels.products import Inputs, SparseRows
from .._kernels.steps import Factors
from .._typing import Array
from .stochastic import Adam


@dataclass
class LazyAdam(Adam):
    """A row of the first block moves when its column has an entry, or at ``settle``.

    In between it misses the centring's share of the gradient, which sums to about zero.
    """

    _shift: Array | None = None
    _sparseness: int = 1

    def prepared(self, inputs: Inputs, weights: Array) -> Inputs:
        assert isinstance(inputs, SparseRows)
        if self._shift is None:
            self._shift, self._offset = inputs.dense[0], -inputs.dense[0] @ weights
            self._stepped_at = np.full(len(weights), self.n_steps)
            self._sparseness = math.ceil(
                len(weights) / (len(inputs.csr[0]) + len(inputs))
            )
        return SparseRows(inputs.csr, inputs.dense, self._offset)

    def settle(self, vector: Array) -> None:
        if (shift := self._shift) is None:
            return
        shape, none = (len(shift), len(self._offset)), np.zeros_like(self._offset)
        parts = [a[: math.prod(shape)].reshape(shape) for a in (vector, *self.moments)]
        starts = np.zeros(len(shift) + 1, np.int32)
        factors = (none[:0], starts[:0], starts), shift, none[None], none
        behind = np.flatnonzero(self._stepped_at < self.n_steps)
        self._update_rows(behind, self.n_steps, factors, *parts)
        self._shift = None

    def steps_to_a_pass(self, usual: int) -> int:
        return usual * self._sparseness

    def _update_block(self, factors: Factors, weights: Array, *moments: Array) -> None:
        starts = factors[0][2]
        rows = np.flatnonzero(starts[1:] > starts[:-1])
        self._update_rows(rows, self.n_steps + 1, factors, weights, *moments)

    def _update_rows(
        self,
        rows: Array,
        n_steps: int,
        factors: Factors,
        weights: Array,
        *moments: Array,
    ) -> None:
        gaps, self._stepped_at[rows] = n_steps - self._stepped_at[rows], n_steps
        (first, second), rates = moments, self._rates(n_steps)
        kernels.lazy_adam_step(
            weights, factors, first, second, rates, rows, gaps, self._offset
        )
