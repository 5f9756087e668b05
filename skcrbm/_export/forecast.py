"""What a forecast and missing numbers do to the predictions of a graph."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from .._forecast.later_rows import LEAST_FACTOR, Forecast
from .._forecast.season import FREQUENCY, PHASES
from .._typing import Array
from .graph import Tensor
from .units import Columns, Units


@dataclass(frozen=True)
class LaterTensors:
    """As ``LaterRows``: which rows are later, and the changes that they would get."""

    forecast: Forecast
    mask: Tensor
    changes: Tensor

    @classmethod
    def of(cls, forecast: Forecast, columns: Columns) -> "LaterTensors":
        dates = columns.tensors[forecast.column]
        ahead = dates.apply("Min", forecast.horizon) - forecast.centre
        waves = (dates * FREQUENCY + PHASES).apply("Sin")
        changes = ahead * forecast.slopes + forecast.offsets + waves @ forecast.season
        return cls(forecast, dates.apply("Greater", forecast.last), changes)

    def with_recent_dates(self, units: Units) -> Units:
        def replaced(numbers: Tensor, places: Array) -> Tensor:
            at = places.searchsorted(self.forecast.places)
            own = self.mask.apply("Where", self.forecast.recent, numbers.take(at))
            return numbers.replaced(len(places), at, [own])

        return units.with_numbers(replaced)

    def of_logits(self, logits: Tensor) -> Tensor:
        shares = self.forecast.log_shares
        moved = (logits + self.changes - shares) / self.forecast.widening + shares
        return self.mask.apply("Where", moved, logits)

    def of_values(self, values: Tensor) -> Tensor:
        if self.forecast.proportional:
            moved = values * (self.changes + 1.0).apply("Max", LEAST_FACTOR)
        else:
            moved = values + self.changes
        least = values.apply("Max", 0.0) * LEAST_FACTOR + self.forecast.floor
        return self.mask.apply("Where", moved.apply("Max", least), values)

    def of_quantiles(self, quantiles: Tensor, medians: Tensor) -> Tensor:
        wider = quantiles + (quantiles - medians) * (self.forecast.widening - 1.0)
        return self.of_values(self.mask.apply("Where", wider, quantiles))


def missing_widening(columns: Columns, ratios: Array) -> Tensor:
    """As ``widening_of``: the factor for the spread of each row."""
    if columns.matrix is not None:
        added = columns.matrix.apply("IsNaN").as_numbers() @ ratios[:, None]
    else:
        terms = (
            columns.tensors[j].apply("IsNaN").as_numbers() * ratios[j]
            for j in np.flatnonzero(ratios).tolist()
        )
        added = reduce(Tensor.__add__, terms)
    return (added.apply("Max", 0.0) + 1.0).apply("Sqrt")
