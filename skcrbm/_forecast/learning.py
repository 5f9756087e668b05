"""Learning how to predict the rows after the last training date.

A later row is predicted as if it lay in the last weeks of training, with its own values
in every other column. What the training rows' targets have beyond such predictions is a
series, whose level is forecast and added. The same is done from some earlier dates, and
the errors there say how much wider the predictions must be.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from .._kernels.elementary import pick
from .._kernels.random import random_subset
from .._rows.rows import Rows
from .._typing import Array, Matrix
from .advancing import with_advanced_columns
from .later_rows import Forecast, LaterRows, with_units_at
from .level import HORIZON, LevelModel
from .series import Series

#: What a model makes of some units: log probabilities, or one column of means.
Outputs: TypeAlias = Callable[[Matrix], Array]
# The periods in which the level is measured, and the fewest that allow a forecast.
_N_PERIODS = 100
_FEWEST_PERIODS = 5
# The shares of the periods from which forward errors are measured on rows, and the most
# rows for each.
_ORIGINS = 0.5, 0.6, 0.7, 0.8, 0.9
_MOST_FORWARD_ROWS = 1000
# The share of the forward errors that the widened interval holds.
_COVERED = 0.8
_TEMPERATURES = 1.1 ** np.arange(25)
# A model has seen the rows that judge it, which flatters a season of the level and,
# even more, their own day of the year. So each step must bring the error below this.
_EARNED = 0.8
# The standard errors by which a sum must fit better than a product, which keeps zeros
# and signs.
_CLEARLY_BETTER = 2


def learn_forecast(
    outputs: Outputs, rows: Rows, dates: Array, column: int, choices: Sequence[Array]
) -> Forecast | None:
    """Learn the forecast of a model with these ``outputs``, which trained on ``rows``.

    ``dates`` has one for each row of their matrix, and comes from the user's
    ``column``. The ``choices`` list units that a later row may take from the last
    weeks: those of the date and of any day of the year, and then the date's alone. Two
    choices are each tried without and with a season in the level. In doubt the first
    wins.
    """
    series = Series.of(rows, dates, _N_PERIODS)
    if series is None or series.periods[-1] + 1 < _FEWEST_PERIODS:
        return None
    units = with_advanced_columns(series.rows.read(), series.dates, rows.layout)
    bases = [
        outputs(with_units_at(units, own, series.recent_units(own))) for own in choices
    ]
    targets = series.targets(bases[0].shape[1])
    log_shares = _log_shares(series.rows, targets)
    seasons = (False, True) if len(choices) > 1 else (False,)
    tried, errors = [], []
    for places, base in zip(choices, bases, strict=True):
        levels = series.offsets(base, targets, log_shares)
        # Series with opposite seasons cancel in the level, but not within a period.
        within = series.error_within_periods(base, targets)
        for seasonal in seasons:
            level_model = LevelModel(series.middles, levels, seasonal)
            tried.append((places, base, seasonal, level_model))
            errors.append(level_model.forward_error * within)
    best = int(np.argmin(errors / _EARNED ** np.arange(len(errors))))
    places, base, seasonal, level_model = tried[best]
    if proportional := rows.regression and _is_product(base, series):
        shares = series.offsets(base, targets, log_shares, proportional)
        level_model = LevelModel(series.middles, shares, seasonal)
    offsets, slopes = level_model.forecast()
    forecast = Forecast(
        column=column,
        last=series.last,
        places=places,
        recent=series.recent_units(places),
        centre=series.middles[-1],
        horizon=2 * series.last - series.dates[0],
        offsets=offsets,
        slopes=slopes,
        season=level_model.season,
        proportional=proportional,
        floor=0.0 if rows.regression and rows.labels.min() >= 0 else -np.inf,
        widening=1.0,
        log_shares=log_shares,
    )
    n_periods = len(series.middles)
    origins = {math.ceil(share * n_periods) for share in _ORIGINS} - {n_periods}
    needed = [
        _needed_widening(forecast, level_model, origin, outputs, units, base, series)
        for origin in origins
    ]
    return replace(forecast, widening=max(float(np.median(needed)), 1))


def _is_product(base: Array, series: Series) -> bool:
    """Whether the level multiplies the predictions, rather than being added to them."""
    if base.min() <= 0:
        return False
    targets = series.targets(1)
    ratios = series.means(targets) / series.means(base)
    as_sum = base + series.means(targets - base)[series.periods]
    excess = np.square(targets - base * ratios[series.periods]) - np.square(
        targets - as_sum
    )
    excess = series.rows.weights * excess[:, 0]
    return bool(excess.sum() <= _CLEARLY_BETTER * np.linalg.norm(excess))


def _log_shares(rows: Rows, targets: Array) -> Array:
    if rows.regression:
        return np.zeros(1)
    shares = rows.weights @ targets / rows.weights.sum()
    return np.log(np.maximum(shares, np.finfo(float).eps))


def _needed_widening(
    forecast: Forecast,
    level_model: LevelModel,
    origin: int,
    outputs: Outputs,
    units: Matrix,
    base: Array,
    series: Series,
) -> float:
    """The widening for a forecast that starts at the period ``origin``."""
    n_past, end = series.periods.searchsorted(
        [origin, origin + HORIZON * len(series.middles)]
    )
    ahead = n_past + random_subset(end - n_past, _MOST_FORWARD_ROWS)
    rows = series.rows[ahead]
    recent = series.recent_units(forecast.places, n_past)
    found = outputs(with_units_at(units[ahead], forecast.places, recent))
    # The level is that of the base, so only how the rows differ is taken from then.
    if forecast.proportional:
        found = found * (base[ahead].mean() / found.mean())
    else:
        found = found + (base[ahead] - found).mean(axis=0)
    offsets, slopes = level_model.forecast(origin)
    then = replace(
        forecast,
        last=-np.inf,
        centre=series.middles[origin - 1],
        offsets=offsets,
        slopes=slopes,
    )
    later = then.later_rows(series.dates[ahead])
    assert later
    if not rows.regression:
        return _temperature(later, found, rows)
    both = np.hstack([later.of_values(found), outputs(rows.read())])
    forward, fitted = np.quantile(np.abs(both.T - rows.labels), _COVERED, axis=1)
    return float(forward / fitted) if fitted else 1.0


def _temperature(later: LaterRows, found: Array, rows: Rows) -> float:
    def loss(temperature: float) -> float:
        tempered = replace(
            later, forecast=replace(later.forecast, widening=temperature)
        )
        return -float(rows.weights @ pick(tempered.of_classes(found), rows.labels))

    return min(_TEMPERATURES.tolist(), key=loss)
