"""How the level of a target has moved over the training dates."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from scipy.special import expit, logit, logsumexp
from scipy.stats import rankdata

from .._kernels.elementary import label_shares
from .._rows.rows import Rows
from .._tuning.splits import N_FOLDS
from .._typing import Array, Matrix
from .later_rows import with_date_units

#: What a model makes of some units: log probabilities, or one column of means.
Outputs = Callable[[Matrix], Array]

# Later rows get a blend of the mean date units of these latest shares of the rows. Each
# counts by the inverse of its squared error (Bates and Granger 1969). No short window
# is trusted on its own, since the last knots hold the noise of the last few days.
_RECENT_SHARES = 0.32, 0.16, 0.08, 0.04, 0.02
# The periods, of equally many rows, in which the level is measured.
_N_PERIODS = 50
# The latest shares of them, before each of which a drift may have ended.
_ENDED_SHARES = 0.1, 0.15, 0.2
# The prior probability that it has not. Most drifts that have lasted go on.
_GOING_ON = 0.75
# A normal distribution's deviation, over its median absolute deviation.
_DEVIATIONS_TO_A_MAD = 1.4826
# The dates and the rows on which the model's mean output is probed for its slope.
_N_PROBED_DATES = 12
N_PROBED_ROWS = 100
# The least correlation of ranks with the date, for a column to be tried as advancing
# with it. A year among three has 0.9. Each that is tried takes a pass over the rows.
_LEAST_CORRELATION = 0.8
_MOST_ADVANCING = 4


@dataclass(frozen=True)
class DatedRows(Rows):
    """Rows with the date of each row of X."""

    timeline: Array | None = None

    @property
    def dates(self) -> Array:
        assert self.timeline is not None
        return self.timeline[self.index]


def mean_units(rows: Rows, units: Array) -> Array:
    return np.ravel(rows.weights @ rows.read()[:, units]) / rows.weights.sum()


def advancing(rows: Rows, columns: Sequence[Array]) -> list[Array]:
    """The units of those binned ``columns`` that mostly tell the date, best first."""
    X = rows.read()
    assert rows.layout
    ranks = rankdata(rows.dates)
    correlations = np.zeros(len(columns))
    for number, units in enumerate(columns):
        knots = X[:, units[rows.layout.ordered[units]]]
        present = knots.sum(axis=1) > 0
        places = (knots @ np.arange(knots.shape[1]))[present]
        if len(places) and np.ptp(places) and np.ptp(ranks[present]):
            correlations[number] = abs(np.corrcoef(places, ranks[present])[0, 1])
    best = np.argsort(-correlations, kind="stable")[:_MOST_ADVANCING]
    return [columns[k] for k in best if correlations[k] >= _LEAST_CORRELATION]


def within_range(forward: Rows, past: Rows) -> Matrix:
    """The ``forward`` rows' units, with each number clipped to the ``past`` range.

    The final model meets later rows so. A model of the past would follow its lines on.
    """
    X = forward.read()
    layout = past.layout
    assert layout
    places = np.arange(X.shape[1])
    seen = layout.ordered & (past.statistics.maximum > 0)
    for column in np.unique(layout.columns[seen]):
        own = layout.ordered & (layout.columns == column)
        places[own] = places[own].clip(*np.flatnonzero(own & seen)[[0, -1]])
    X = sparse.csr_array((X.data, places[X.indices], X.indptr), X.shape, copy=True)
    X.sum_duplicates()
    return X


def slopes(outputs: Outputs, rows: Rows, units: Array) -> Array:
    """The slope of what the date adds to each output, over the whole range of dates."""
    parts = _periods(rows, _N_PROBED_DATES)
    dates = np.array([part.dates.mean() for part in parts])
    dates -= dates.mean()
    return dates @ _at_dates_of(parts, outputs, rows, units) / (dates @ dates)


def _at_dates_of(
    periods: Sequence[Rows], outputs: Outputs, rows: Rows, units: Array
) -> Array:
    """The mean outputs of the same few rows, if they lay in each period."""
    some = rows.at_most(N_PROBED_ROWS)
    X = some.read()
    probes = [with_date_units(X, units, mean_units(own, units)) for own in periods]
    found = outputs(sparse.vstack(probes, "csr")).reshape(len(periods), len(some), -1)
    return np.average(found, 1, some.weights)


@dataclass(frozen=True)
class Levels:
    """In each period, what the model gives usual rows there, plus its mean error.

    So neither the period's own rows nor a season that grows with time move the level.
    """

    dates: Array
    values: Array

    @classmethod
    def of(cls, outputs: Outputs, rows: Rows, units: Array) -> "Levels":
        def means(X: Matrix) -> Array:
            return outputs(X) if rows.regression else np.exp(outputs(X))

        found = means(rows.read())
        if rows.regression:
            errors = rows.labels[:, None] - found
        else:
            errors = label_shares(rows.labels, found.shape[1]) - found
        parts = _periods(rows.changed(labels=errors), _N_PERIODS)
        missed = [np.average(part.labels, 0, part.weights) for part in parts]
        return cls(
            np.array([part.dates.mean() for part in parts]),
            _at_dates_of(parts, means, rows, units) + missed,
        )

    def recent(self, rows: Rows) -> Rows:
        """The latest rows, weighted by how well such rows have foretold the next fifth.

        A level that wanders or jumps needs few rows, and one that returns needs many.
        """
        values = self.values
        n_periods = len(values)
        horizon = n_periods // N_FOLDS

        def squared_error(share: float) -> float:
            width = math.ceil(share * n_periods)
            misses = (
                values[now : now + horizon] - values[max(now - width, 0) : now].mean(0)
                for now in range(n_periods // 3, n_periods)
            )
            return float(sum(np.square(miss).sum() for miss in misses))

        found = np.array(list(map(squared_error, _RECENT_SHARES)))
        trust = 1 / np.maximum(found / (found.max() or 1), np.finfo(float).eps)
        starts = np.quantile(rows.dates, 1 - np.array(_RECENT_SHARES), method="lower")
        inside = rows.dates[:, None] >= starts
        weights = rows.weights * (inside @ (trust / (rows.weights @ inside)))
        return rows.changed(weights=weights)[weights > 0]

    def share_that_goes_on(self, slope: float) -> float:
        """The probability that a target's ``slope`` has not ended, over the prior one.

        The forward errors have chosen the slope, so only evidence against it counts.
        """
        ratios = [self._log_ratio(slope, share) for share in _ENDED_SHARES]
        of_end = logsumexp(ratios) - math.log(len(ratios))
        return min(float(expit(logit(_GOING_ON) - of_end)) / _GOING_ON, 1.0)

    def _log_ratio(self, slope: float, share: float) -> float:
        """That of the likelihoods of no slope and of this one, in the latest periods.

        A window's slope is as uncertain as those of the others differ, as with a cycle,
        and at least as the noise makes it.
        """
        width = math.ceil(share * len(self.dates))
        dates = sliding_window_view(self.dates, width)
        dates = dates - dates.mean(axis=1, keepdims=True)
        squares = np.square(dates).sum(axis=1)
        if not (slope and squares[-1]):
            return 0.0
        products = (dates * sliding_window_view(self.values[:, 0], width)).sum(axis=1)
        found = products[squares > 0] / squares[squares > 0] / slope
        # Second differences have six times the noise's variance, and none of a trend.
        noise = np.square(np.diff(self.values, 2, axis=0) / slope).mean() / 6
        spread = _DEVIATIONS_TO_A_MAD * np.median(np.abs(found - np.median(found)))
        variance = max(noise / squares[-1], spread**2, np.finfo(float).eps)
        return float((0.5 - found[-1]) / variance)


def _periods(rows: Rows, count: int) -> list[Rows]:
    parts = np.array_split(np.argsort(rows.dates), min(count, len(rows)))
    return [rows[part] for part in parts]
