"""What changes in a prediction for a row that is later than all the training rows."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse

from .._kernels.elementary import log_softmax
from .._typing import Array, Matrix
from .season import waves

#: The least share of its recent size to which an amount can fall. At zero it would have
#: no density.
LEAST_FACTOR = 0.01


@dataclass(frozen=True)
class Forecast:
    """For rows whose date in ``column`` lies after the ``last`` one of training.

    The date's units, at ``places``, get their ``recent`` values: the mean over the
    latest training rows. The outputs then change by ``offsets`` at the date ``centre``,
    by ``slopes`` a second from there to ``horizon``, and by the yearly waves times
    ``season``. They are the logits of classes, or a regression's target. That changes
    by such a share of itself if ``proportional``, and never falls below ``floor``.

    A target's distribution is stretched about its median by the factor ``widening``.
    For classes that is a temperature, towards the classes' ``log_shares``.
    """

    stored_names: ClassVar[str] = (
        "column last places recent centre horizon offsets slopes season proportional "
        "floor widening log_shares"
    )

    column: int
    last: float
    places: Array
    recent: Array
    centre: float
    horizon: float
    offsets: Array
    slopes: Array
    season: Array
    proportional: bool
    floor: float
    widening: float
    log_shares: Array

    def later_rows(self, dates: Array) -> "LaterRows | None":
        """The forecast for rows of these dates; None if none of them is later."""
        if not (mask := dates > self.last).any():
            return None
        ahead = np.minimum(dates, self.horizon) - self.centre
        changes = self.offsets + np.outer(ahead, self.slopes)
        changes += waves(dates) @ self.season
        return LaterRows(self, mask, np.where(mask[:, None], changes, 0.0))


@dataclass(frozen=True)
class LaterRows:
    """Some rows, of which those in ``mask`` are later and have these ``changes``.

    Values of the target have a row for each, and any number of columns.
    """

    forecast: Forecast
    mask: Array
    changes: Array

    def __getitem__(self, rows: slice) -> "LaterRows":
        return LaterRows(self.forecast, self.mask[rows], self.changes[rows])

    @property
    def widening(self) -> Array:
        return np.where(self.mask, self.forecast.widening, 1.0)[:, None]

    @property
    def factors(self) -> Array:
        """What the drift multiplies each row's target by."""
        return np.maximum(1 + self.changes * self.forecast.proportional, LEAST_FACTOR)

    @property
    def shifts(self) -> Array:
        """What the drift then adds to it, or to each logit."""
        return self.changes * (not self.forecast.proportional)

    def with_recent_dates(self, X: Matrix) -> Matrix:
        """Give the later rows of X the date's units of the latest training rows."""
        forecast = self.forecast
        return with_units_at(X, forecast.places, forecast.recent, self.mask)

    def of_classes(self, log_probabilities: Array) -> Array:
        share = 1 / self.widening
        moved = share * (log_probabilities + self.shifts)
        return log_softmax(moved + (1 - share) * self.forecast.log_shares)

    def of_values(self, values: Array) -> Array:
        """Move a target's means, quantiles or draws."""
        least = self.forecast.floor + LEAST_FACTOR * np.maximum(values, 0)
        return np.maximum(values * self.factors + self.shifts, least)

    def before(self, values: Array) -> Array:
        """Undo ``of_values``."""
        return (values - self.shifts) / self.factors


def with_units_at(
    X: Matrix, places: Array, units: Array, rows: Array | None = None
) -> Matrix:
    """X, sparse, with these ``units`` at ``places``, in the masked rows or in all."""
    rows = np.ones(X.shape[0], bool) if rows is None else rows
    X = sparse.csr_array(X, copy=True)
    X.data[np.isin(X.indices, places) & np.repeat(rows, np.diff(X.indptr))] = 0
    row = np.zeros((1, X.shape[1]), X.dtype)
    row[0, places] = units
    X += sparse.csr_array(rows[:, None].astype(X.dtype)) @ sparse.csr_array(row)
    return X.sorted_indices()
