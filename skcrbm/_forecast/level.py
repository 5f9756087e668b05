"""The level of a series after its last period.

The level is the mean of the latest periods. It goes on along a slope only as far as
both the whole series and its latest part have that slope. Each window for the mean,
with and without the slope, is tried from every origin in the later two thirds of the
series. The forecast is their average, weighted by those forward errors and by how well
each agrees with the very last periods. A yearly season is taken out before all this.
"""

import math

import numpy as np
from scipy.special import softmax

from .._typing import Array
from .season import PHASES, waves, yearly_season

#: How far ahead a forecast is judged, as a share of the periods.
HORIZON = 0.2
# The windows for the mean, as shares of the periods. A level that jumps or wanders
# needs a short one, and one that returns to its mean a long one.
_WINDOWS = 0.02, 0.04, 0.08, 0.16, 0.32, 0.64
# The latest share of the periods that must have a slope too, for it to go on.
_LATEST = 0.15
# The periods before the first origin, as a share of all. Fewer show no slope.
_FIRST_ORIGIN = 1 / 3
# A candidate's weight falls by e for each such share of the usual forward error by
# which its own exceeds the least.
_MARGIN = 0.1
# The last periods, whose median a forecast must agree with. It is the fewest for which
# one odd period, such as a day that was only partly recorded, is no jump.
_LAST_PERIODS = 3
# It keeps the weights finite for a series without any noise.
_TINY = 1e-100


class LevelModel:
    """Forecasts ``values``, which has a row for each of some ascending ``dates``.

    Its forecasts leave out the ``season``, which is zero unless it is ``seasonal``.
    """

    def __init__(self, dates: Array, values: Array, seasonal: bool = False) -> None:
        no_season = np.zeros((len(PHASES), values.shape[1]))
        self.season = yearly_season(dates, values) if seasonal else no_season
        self._dates = dates
        self._values = values - waves(dates) @ self.season
        n_periods = len(dates)
        self._widths = np.ceil(np.array(_WINDOWS) * n_periods).astype(int)
        origins = range(max(int(_FIRST_ORIGIN * n_periods), 2), n_periods)
        errors = np.array([self._forward_errors(origin) for origin in origins])
        excess = errors.mean(axis=0) - errors.mean(axis=0).min()
        self._usual = np.median(errors.min(axis=1)) + _TINY
        self._log_weights = -excess / (_MARGIN * self._usual)
        # A median, since the errors across one jump would outweigh all others.
        self.forward_error = float(np.median(errors @ softmax(self._log_weights)))

    def forecast(self, origin: int | None = None) -> tuple[Array, Array]:
        """Each output's level just before ``origin``, and its slope for each second."""
        origin = origin or len(self._dates)
        offsets, slopes = self._candidates(origin)
        latest = np.median(self._values[:origin][-_LAST_PERIODS:], axis=0)
        # A jump of the last days has no forward errors yet, but shows in this miss.
        misses = np.square(offsets - latest).sum(axis=1)
        weights = softmax(self._log_weights - misses / (2 * self._usual))
        return weights @ offsets, weights @ slopes

    def _candidates(self, origin: int) -> tuple[Array, Array]:
        """Each candidate's levels in the period before ``origin``, and its slopes."""
        dates = self._dates[:origin] - self._dates[origin - 1]
        values = self._values[:origin]
        slope = _lasting_slope(dates, values, math.ceil(_LATEST * len(self._dates)))
        means = np.array([values[-width:].mean(axis=0) for width in self._widths])
        centres = np.array([dates[-width:].mean() for width in self._widths])
        slopes = np.repeat([0 * slope, slope], len(means), axis=0)
        return np.vstack([means, means - np.outer(centres, slope)]), slopes

    def _forward_errors(self, origin: int) -> Array:
        ahead = slice(origin, origin + math.ceil(HORIZON * len(self._dates)))
        offsets, slopes = self._candidates(origin)
        seconds = self._dates[ahead, None, None] - self._dates[origin - 1]
        misses = offsets + seconds * slopes - self._values[ahead, None]
        return np.square(misses).sum(axis=2).mean(axis=0)


def _lasting_slope(dates: Array, values: Array, n_latest: int) -> Array:
    """The smaller of the whole series' slope and its latest one; 0 if they disagree.

    The first is a median, so a jump gives none. The second ends a drift that has ended.
    """
    lag = math.ceil(len(dates) / 4)
    whole = np.median(
        (values[lag:] - values[:-lag]) / (dates[lag:] - dates[:-lag])[:, None], axis=0
    )
    centred = dates[-max(n_latest, 2) :] - dates[-max(n_latest, 2) :].mean()
    latest = centred @ values[-len(centred) :] / (centred @ centred)
    return np.median([whole, latest, 0 * whole], axis=0)
