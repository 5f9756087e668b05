"""Pairs of columns of which one never exceeds the other, such as a start and an end."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .._encoding.codings.category import WIDE
from .._encoding.step import Learned, Step, TrainingTable
from .._frames.column import Column
from .._frames.tables import Table
from .relation_search import searched_columns

#: A column that never exceeds another, and whether it never equals it either.
Order: TypeAlias = tuple[int, int, bool]
# The fewest rows in which independent columns would break an order, for it to be a
# rule. Chance then passes for one in 1 of 20,000 pairs.
_EXPECTED_BREAKS = 10
# Most pairs of columns show within this many rows that they keep no order.
_FIRST_ROWS = 100


@dataclass(frozen=True)
class Orders(Step):
    """The orders that drawn and imputed rows keep. They change no unit."""

    stored_names = "orders"

    orders: Sequence[Order] = ()

    @classmethod
    def learn(cls, data: TrainingTable) -> Learned:
        orders = [] if data.request.streaming else _find_orders(searched_columns(data))
        return cls(orders) if orders else None, data

    def update(self, data: TrainingTable) -> Learned:
        """Drop the orders that these rows break."""
        if not (numbers := searched_columns(data)):
            return self, data
        kept = [
            (low, high, is_strict)
            for low, high, is_strict in self.orders
            if {low, high} <= numbers.keys()
            and not (numbers[low].numbers > numbers[high].numbers).any()
        ]
        return Orders(kept), data

    def apply(self, data: Table) -> Table:
        return data


def _find_orders(numbers: dict[int, Column]) -> list[Order]:
    """The orders that all rows keep, though the columns' own values would not."""
    orders = []
    present = {j: np.sort(c.numbers[~c.missing]) for j, c in numbers.items()}
    for low, first in numbers.items() if len(numbers) < WIDE else ():
        for high, second in numbers.items():
            if high == low or first.content != second.content:
                continue
            head = slice(_FIRST_ROWS)
            if (first.numbers[head] > second.numbers[head]).any():
                continue
            gaps = (second.numbers - first.numbers)[~(first.missing | second.missing)]
            if not len(gaps) or gaps.min() < 0:
                continue
            above = present[high].searchsorted(present[low]).mean() / len(present[high])
            if above * len(gaps) >= _EXPECTED_BREAKS:
                orders.append((low, high, bool(gaps.min() > 0)))
    return orders
