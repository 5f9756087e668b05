"""Adam for wide sparse rows, where a step touches only the columns in the batch."""

from dataclasses import dataclass

import numpy as np

from .. import _kernels as kernels
from .._kernels.products import Inputs, SparseRows
from .._kernels.steps import Factors
from .._typing import Array
from .stochastic import Adam, Gradient, first_block


@dataclass
class LazyAdam(Adam):
    """Adam that updates a column's weights only if the batch has an entry in it.

    ``settle`` brings all the others up to date. A skipped column misses the part of the
    gradient that comes from centring, which sums to about zero.
    """

    _shift: Array | None = None

    def prepared(self, inputs: Inputs, weights: Array) -> Inputs:
        assert isinstance(inputs, SparseRows)
        if self._shift is None:
            self._shift = inputs.dense[0]
            #: What the centring adds to every row's product with the weights.
            self.offset = -inputs.dense[0] @ weights
            #: The last step at which each column's weights moved.
            self.stepped_at = np.full(len(weights), self.n_steps)
        return SparseRows(inputs.csr, inputs.dense, self.offset)

    def settle(self, vector: Array) -> None:
        if (shift := self._shift) is None:
            return
        no_delta = np.zeros_like(self.offset)
        starts = np.zeros(len(shift) + 1, np.int32)
        no_entries = no_delta[:0], starts[:0], starts
        behind = np.flatnonzero(self.stepped_at < self.n_steps)
        factors = no_entries, shift, no_delta[None], no_delta
        self._update_rows(vector, behind, self.n_steps, factors)
        self._shift = None

    def _take_factors(self, vector: Array, gradient: Gradient) -> int:
        assert gradient.factors
        inputs, delta = gradient.factors
        assert isinstance(inputs, SparseRows)
        factors = inputs.factors(delta)
        _, _, starts = factors[0]
        rows = np.flatnonzero(starts[1:] > starts[:-1])
        self._update_rows(vector, rows, self.n_steps + 1, factors)
        return len(self.stepped_at) * len(self.offset)

    def _update_rows(
        self, vector: Array, rows: Array, n_steps: int, factors: Factors
    ) -> None:
        """Bring some rows of the first block up to step number ``n_steps``."""
        shape = len(self.stepped_at), len(self.offset)
        weights, first, second = (
            first_block(array, shape) for array in (vector, *self.moments)
        )
        gaps = n_steps - self.stepped_at[rows]
        self.stepped_at[rows] = n_steps
        rates = self._rates(n_steps)
        kernels.lazy_adam_step(
            weights, factors, first, second, rates, rows, gaps, self.offset
        )
