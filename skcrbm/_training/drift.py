"""How the level of a target has moved over the training dates."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._data.reader import with_date_units
from .._data.rows import Rows
from .._kernels.elementary import label_shares
from .._typing import Array, Matrix
from .splits import N_FOLDS

#: What a model makes of some units: log probabilities, or one column of means.
Outputs = Callable[[Matrix], Array]

# Later rows get a blend of the mean date units of these latest shares of the rows. Each
# counts by the inverse of its squared error (Bates and Granger 1969). No short window
# is trusted on its own, since the last knots hold the noise of the last few days.
_RECENT_SHARES = 0.32, 0.16, 0.08, 0.04, 0.02
# The periods, of equally many rows, in which the level is measured.
_N_PERIODS = 50
# The latest tenth of them shows whether a drift still goes on, within two errors.
_LATEST_SHARE = 0.1
_N_ERRORS = 2
# The dates and the rows on which the model's mean output is probed for its slope.
_N_PROBED_DATES = 12
N_PROBED_ROWS = 100


def mean_units(rows: Rows, units: slice) -> Array:
    return np.ravel(rows.weights @ rows.read()[:, units]) / rows.weights.sum()


def slopes(outputs: Outputs, rows: Rows, units: slice) -> Array:
    """The slope of what the date adds to each output, over the whole range of dates."""
    some = rows.at_most(N_PROBED_ROWS)
    X = some.read()
    parts = _periods(rows, _N_PROBED_DATES)
    probes = [with_date_units(X, units, mean_units(part, units)) for part in parts]
    found = outputs(sparse.vstack(probes, "csr")).reshape(len(parts), len(some), -1)
    dates = np.array([part.dates.mean() for part in parts])
    dates -= dates.mean()
    return dates @ np.average(found, 1, some.weights) / (dates @ dates)


@dataclass(frozen=True)
class Levels:
    """In each period, the mean of what the other columns leave unexplained."""

    dates: Array
    errors: Array

    @classmethod
    def of(cls, outputs: Outputs, rows: Rows, units: slice) -> "Levels":
        found = outputs(with_date_units(rows.read(), units, mean_units(rows, units)))
        if rows.regression:
            errors = rows.labels[:, None] - found
        else:
            errors = label_shares(rows.labels, found.shape[1]) - np.exp(found)
        parts = _periods(rows.changed(labels=errors), _N_PERIODS)
        return cls(
            np.array([part.dates.mean() for part in parts]),
            np.array([np.average(part.labels, 0, part.weights) for part in parts]),
        )

    def recent(self, rows: Rows) -> Rows:
        """The latest rows, weighted by how well such rows have foretold the next fifth.

        A level that wanders or jumps needs few rows, and one that returns needs many.
        """
        errors = self.errors
        n_periods = len(errors)
        horizon = n_periods // N_FOLDS

        def squared_error(share: float) -> float:
            width = math.ceil(share * n_periods)
            misses = (
                errors[now : now + horizon] - errors[max(now - width, 0) : now].mean(0)
                for now in range(n_periods // 3, n_periods)
            )
            return float(sum(np.square(miss).sum() for miss in misses))

        found = np.array(list(map(squared_error, _RECENT_SHARES)))
        trust = 1 / np.maximum(found / (found.max() or 1), np.finfo(float).eps)
        starts = np.quantile(rows.dates, 1 - np.array(_RECENT_SHARES), method="lower")
        inside = rows.dates[:, None] >= starts
        weights = rows.weights * (inside @ (trust / (rows.weights @ inside)))
        return rows.changed(weights=weights)[weights > 0]

    def still_possible(self, slope: Array) -> Array:
        """A target's ``slope``, or less if the latest periods show that it ended."""
        latest = slice(-math.ceil(_LATEST_SHARE * len(self.dates)), None)
        dates = self.dates[latest] - self.dates[latest].mean()
        if not dates.any():
            return slope
        # Second differences have six times the noise's variance, and none of a trend.
        noise = np.square(np.diff(self.errors, 2, axis=0)).mean() / 6
        found = dates @ self.errors[latest] / (dates @ dates)
        margin = _N_ERRORS * math.sqrt(noise / (dates @ dates))
        return slope.clip(np.minimum(found - margin, 0), np.maximum(found + margin, 0))


def _periods(rows: Rows, count: int) -> list[Rows]:
    parts = np.array_split(np.argsort(rows.dates), min(count, len(rows)))
    return [rows[part] for part in parts]
