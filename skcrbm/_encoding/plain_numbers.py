"""The encoding of a table in which each column is one unit as it stands."""

from dataclasses import dataclass

import numpy as np

from .._frames.tables import Table
from .._rows.matrices import map_values
from .._rows.missing import count_missing
from .._typing import Array, Matrix
from .step import Learned, Step, TrainingTable


@dataclass(frozen=True)
class PlainNumbers(Step):
    """The columns that were ``empty`` in training stay so, whatever they hold later.

    ``n_missing`` counts each column's missing values in training, if that is known.
    """

    stored_names = "empty n_missing"

    empty: list[int]
    n_missing: Array | None = None

    @classmethod
    def learn(cls, data: TrainingTable) -> Learned:
        n_columns = data.table.shape[1]
        return cls(list(range(n_columns)), np.zeros(n_columns, int)).update(data)

    def update(self, data: TrainingTable) -> Learned:
        data = data.with_units(data.table.numbers())
        statistics = data.rows.statistics
        empty = np.intersect1d(self.empty, np.flatnonzero(statistics.observed == 0))
        n_missing = self.n_missing
        if n_missing is not None and statistics.n_missing:
            n_missing = n_missing + count_missing(data.rows)
        return PlainNumbers(empty.astype(int).tolist(), n_missing), data

    def apply(self, data: Table) -> Matrix:
        X = data.numbers(self.empty)
        if not self.empty:
            return X
        mask = np.isin(np.arange(X.shape[1]), self.empty)
        return map_values(X, lambda values, gone: np.where(gone, np.nan, values), mask)
