"""Training rows in the order of their dates, and their level in each period."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from .._kernels.elementary import label_shares
from .._rows.rows import Rows
from .._rows.statistics import usual_range
from .._typing import Array

#: The latest share of the rows, whose dates a later row gets. It spans a few knots,
#: and so averages out their noise.
RECENT = 0.04
# The most rows that are predicted. More would measure the level no better.
_MOST_ROWS = 10_000
# The rounds of scaling the classes' probabilities to their shares in a period.
_N_SCALINGS = 5


@dataclass(frozen=True)
class Series:
    """Some ``rows`` with ascending ``dates``, and the number of each one's period."""

    rows: Rows
    dates: Array
    periods: Array
    last: float

    @classmethod
    def of(cls, rows: Rows, dates: Array, n_periods: int) -> "Series | None":
        """Cut the rows into periods of about equally many. None if no row has a date.

        ``dates`` has one for each row of their matrix. Mistyped ones are left out.
        """
        rows = rows.where(~np.isnan(dates[rows.index]))
        if not rows:
            return None
        own = dates[rows.index]
        first, last = usual_range(own)
        rows = rows.where((first <= own) & (own <= last)).at_most(_MOST_ROWS)
        rows = rows[np.argsort(dates[rows.index], kind="stable")]
        own = dates[rows.index]
        places = own.searchsorted(own) * n_periods // len(own)
        return cls(rows, own, np.unique(places, return_inverse=True)[1], last)

    @property
    def middles(self) -> Array:
        """The mean date of each period."""
        return self.means(self.dates[:, None])[:, 0]

    def means(self, values: Array) -> Array:
        """The mean in each period of some values, which have a row for each row."""
        starts = np.flatnonzero(np.diff(self.periods, prepend=-1))
        totals = np.add.reduceat(self.rows.weights[:, None] * values, starts)
        return totals / np.add.reduceat(self.rows.weights, starts)[:, None]

    def recent_units(self, places: Array, n_rows: int | None = None) -> Array:
        """The mean of some units over the latest of the first ``n_rows``, or of all."""
        dates = self.dates[:n_rows]
        start = dates.searchsorted(dates[-math.ceil(RECENT * len(dates))])
        latest = self.rows[start : len(dates)]
        totals = np.ravel(latest.weights @ latest.read()[:, places])
        return totals / latest.weights.sum()

    def targets(self, n_outputs: int) -> Array:
        """The targets in one column, or the indicators of the classes."""
        labels = self.rows.labels
        return (
            labels[:, None] if self.rows.regression else label_shares(labels, n_outputs)
        )

    def error_within_periods(self, outputs: Array, targets: Array) -> float:
        """The squared error that some outputs have beyond each period's mean error."""
        misses = targets - (outputs if self.rows.regression else np.exp(outputs))
        misses = misses - self.means(misses)[self.periods]
        return float(self.rows.weights @ np.square(misses).sum(axis=1))

    def offsets(
        self,
        outputs: Array,
        targets: Array,
        log_shares: Array,
        proportional: bool = False,
    ) -> Array:
        """In each period, what the outputs must gain to sum to the targets' total.

        Outputs are means or logits. If ``proportional``, the gain is a share of each.
        """
        wanted = self.means(targets)
        if self.rows.regression:
            found = self.means(outputs)
            return (wanted - found) / (found if proportional else 1)
        # One more row at the classes' ``log_shares`` keeps an absent class's logit
        # finite.
        prior = np.exp(log_shares) / np.bincount(self.periods)[:, None]
        offsets = np.zeros(wanted.shape)
        for _ in range(_N_SCALINGS):
            found = self.means(softmax(outputs + offsets[self.periods], axis=1))
            offsets += np.log((wanted + prior) / (found + prior))
        return offsets - offsets.mean(axis=1, keepdims=True)
