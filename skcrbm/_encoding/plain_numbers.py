"""The encoding of a table in which each column is one unit as it stands."""

from dataclasses import dataclass

import numpy as np

from .._frames.tables import Table
from .._rows.matrices import map_values
from .._typing import Matrix
from .step import Learned, Step, TrainingTable


@dataclass(frozen=True)
class PlainNumbers(Step):
    """The columns that were ``empty`` in training stay so, whatever they hold later."""

    stored_names = "empty"

    empty: list[int]

    @classmethod
    def learn(cls, data: TrainingTable) -> Learned:
        return cls(list(range(data.table.shape[1]))).update(data)

    def update(self, data: TrainingTable) -> Learned:
        data = data.with_units(data.table.numbers())
        unseen = np.flatnonzero(data.rows.statistics.observed == 0)
        return PlainNumbers(
            np.intersect1d(self.empty, unseen).astype(int).tolist()
        ), data

    def apply(self, data: Table) -> Matrix:
        X = data.numbers(self.empty)
        if not self.empty:
            return X
        mask = np.isin(np.arange(X.shape[1]), self.empty)
        return map_values(X, lambda values, gone: np.where(gone, np.nan, values), mask)
