"""Pairs of states that no training row has, such as no internet service and online TV.

A model with finite weights gives every pair some probability, so draws avoid these.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from .._encoding.binning import MOST_BINS_IN_ALL
from .._kernels.elementary import slices
from .._rows.matrices import chunk_length
from .._rows.rows import Rows
from .._typing import Array

# The fewest rows in which independent columns would show a pair of levels, for its
# absence to rule it out. Chance then does so in 1 of 20,000 tables.
_EXPECTED_ROWS = 10


@dataclass(frozen=True)
class UnseenPairs:
    """Pairs that never met. ``bits`` is a packed square table over ``states``."""

    states: Array = field(default_factory=lambda: np.empty(0, np.intp))
    bits: Array = field(default_factory=lambda: np.empty((0, 0), np.uint8))

    @classmethod
    def of(cls, rows: Rows, columns: Array) -> "UnseenPairs":
        """Find the unseen pairs of the commonest states, in at most two megabytes.

        ``columns`` gives the column of each unit.
        """
        states = np.argsort(-rows.statistics.mean, kind="stable")[:MOST_BINS_IN_ALL]
        together = np.zeros((len(states), len(states)), np.float32)
        for part in slices(len(rows), chunk_length(len(columns), None)):
            units = sparse.csr_array(rows[part].read(), dtype=np.float32)
            units = units[:, states].toarray()
            together += units.T @ units
        counts = together.diagonal()
        expected = np.outer(counts, counts / len(rows)) >= _EXPECTED_ROWS
        unseen = expected & (together == 0) & (columns[states, None] != columns[states])
        used = unseen.any(axis=0)
        return cls(states[used], np.packbits(unseen[used][:, used], axis=1))

    def count(self, units: Array) -> Array:
        """For each row of one-of-K groups, how many of these pairs it has."""
        own = units[:, self.states]
        return (own @ self._table * own).sum(axis=1).round() / 2

    @cached_property
    def _table(self) -> Array:
        flags = np.unpackbits(self.bits, axis=1, count=len(self.states))
        return flags.astype(np.float32)
