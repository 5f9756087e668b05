"""Dates such as 03/04/2024, whose order only their whole column shows."""

from dataclasses import dataclass, replace

from .._frames.date_text import is_day_first
from .._frames.tables import Table
from .step import Learned, Step, TrainingTable


@dataclass(frozen=True)
class DayOrder(Step):
    """For each column of such dates, whether the day came first in training.

    So a row is read alike whatever the other rows of its batch are.
    """

    stored_names = "day_first"

    day_first: dict[int, bool]

    @classmethod
    def learn(cls, data: TrainingTable) -> Learned:
        found = {}
        for j, column in enumerate(data.table.separate or []):
            is_text = column.content == "text" and not (
                data.listed[j] or column.has_categorical_dtype
            )
            is_date = is_text and column.with_dates_read.content == "datetime"
            if is_date and (order := is_day_first(column.levels or [])) is not None:
                found[j] = order
        if not found:
            return None, data
        columns = data.table.columns
        table = replace(
            data.table,
            separate=[
                c.with_dates_read if j in found else c for j, c in enumerate(columns)
            ],
        )
        return cls(found), replace(data, table=table, extended=table)

    def update(self, data: TrainingTable) -> Learned:
        table = self.apply(data.table)
        return self, replace(data, table=table, extended=table)

    def apply(self, data: Table) -> Table:
        if not data.separate:
            return data
        columns = list(data.separate)
        for j, order in self.day_first.items():
            columns[j] = columns[j].parsed(order)
        return replace(data, separate=columns)
