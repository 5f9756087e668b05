"""Missing values that tell of the class, where a column must stay one unit."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from .._rows.missing import filled_by_column
from .._rows.rows import Rows
from .._typing import Array, Matrix
from .step import Learned, Step, TrainingTable

# The least gain in log-likelihood that earns a fill value: in nats, plus one for each
# class. The best of a thousand columns hardly reaches it by chance.
_LEAST_GAIN = 8.0


@dataclass(frozen=True)
class FillValues(Step):
    """A value for each unit's missing ones, or NaN if those are missing at random."""

    stored_names = "values"

    values: Array

    @classmethod
    def learn(cls, data: TrainingTable) -> Learned:
        is_wanted = data.request.learns_fill_values and not data.request.streaming
        values = _fill_values(data.rows.labelled()) if is_wanted else None
        return (None, data) if values is None else cls(values).update(data)

    def update(self, data: TrainingTable) -> Learned:
        """The model has learned around these values, so they stay."""
        step = FillValues(data.carried_over(self.values))
        return step, data.with_units(step.apply(data.rows.X))

    def apply(self, data: Matrix) -> Matrix:
        return filled_by_column(data, self.values)


def _fill_values(rows: Rows) -> Array | None:
    """Find the units whose absence tells of the class, and a value for each.

    It lies two deviations beyond the column's central 95%, on the side of the classes
    that lack the most values.
    """
    whole = rows.statistics
    if not whole.n_missing:
        return None
    by_class = [rows[rows.labels == k].statistics for k in np.unique(rows.labels)]
    shares = np.array([part.total_weight for part in by_class]) / whole.total_weight
    seen = np.clip([part.observed for part in by_class], 0, 1)
    # Uneven weights leave fewer rows' worth of evidence.
    n_rows = rows.weights.sum() ** 2 / np.square(rows.weights).sum()
    gain = n_rows * (_entropy(np.clip(shares @ seen, 0, 1)) - shares @ _entropy(seen))
    if not (informative := gain > _LEAST_GAIN + len(by_class)).any():
        return None
    offsets = np.where(seen > 0, [part.mean - whole.mean for part in by_class], 0)
    side = np.where(shares @ ((whole.observed - seen) * offsets) < 0, -1, 1)
    step = side * 2 * np.where(whole.variance > 0, np.sqrt(whole.variance), 1)
    edge = np.clip(whole.mean + step, whole.minimum, whole.maximum)
    return np.where(informative, edge + step, np.nan)


def _entropy(share: Array) -> Array:
    return -xlogy(share, share) - xlogy(1 - share, 1 - share)
