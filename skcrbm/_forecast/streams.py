"""Keeping a forecast up to date while ``partial_fit`` brings later rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from .._kernels.random import Generator
from .._rows.rows import Rows
from .._typing import Array, Matrix
from .later_rows import Forecast
from .level import HORIZON
from .season import waves
from .series import RECENT, Series

# The rows on which a model's level is compared. A state with 1% of the rows is in one.
_N_TYPICAL_ROWS = 128


def updated_forecast(
    forecast: Forecast, outputs: Array, rows: Rows, dates: Array, n_seen: int
) -> Forecast:
    """Move the level towards that of a batch's later rows, by exponential smoothing.

    The model had ``n_seen`` rows, and gave these ``outputs`` for the batch's table at
    the recent dates. A slope can only fade, since no batch can show a new one.
    """
    own = dates[rows.index]
    rows = rows.where((forecast.last <= own) & (own <= forecast.horizon))
    if (series := Series.of(rows, dates, 1)) is None:
        return forecast
    share = len(rows) / (len(rows) + RECENT * n_seen)
    later = replace(forecast, last=-np.inf, widening=1.0).later_rows(series.dates)
    assert later
    found = outputs[series.rows.index]
    expected = later.of_values(found) if rows.regression else later.of_classes(found)
    means = expected if rows.regression else np.exp(expected)
    wanted = means + share * (series.targets(found.shape[1]) - means)
    (step,) = series.offsets(
        expected, wanted, forecast.log_shares, forecast.proportional
    )
    step *= series.means(later.factors)[0]
    span = forecast.horizon - forecast.last
    tilted = forecast.slopes + step / (HORIZON * span)
    recent = series.recent_units(forecast.places)
    levels = later.changes - waves(series.dates) @ forecast.season
    return replace(
        forecast,
        last=series.last,
        recent=forecast.recent + share * (recent - forecast.recent),
        centre=series.middles[0],
        horizon=forecast.horizon + 2 * (series.last - forecast.last),
        offsets=series.means(levels)[0] + step,
        slopes=np.median([0 * tilted, tilted, forecast.slopes], axis=0),
    )


def typical_rows(mean: Array, groups: Sequence[slice]) -> Matrix:
    """Rows in which the states of each group have their ``mean`` shares, at random.

    The mean itself mixes states as no real row does, so training lets it wander.
    """
    rng = Generator(0)
    states = np.empty((_N_TYPICAL_ROWS, len(groups)), int)
    others = mean.copy()
    for j, group in enumerate(groups):
        places = (rng.permutation(len(states)) + 0.5) / len(states)
        states[:, j] = group.start + mean[group].cumsum()[:-1].searchsorted(places)
        others[group] = 0
    starts = np.arange(len(states) + 1) * len(groups)
    entries = np.ones(states.size), states.ravel(), starts
    drawn = sparse.csr_array(entries, shape=(len(states), len(mean)))
    return drawn + sparse.csr_array(others[None])[np.zeros(len(states), int)]


def anchored(forecast: Forecast, before: Array, after: Array) -> Forecast:
    """Undo what training has done to the mean outputs of typical rows.

    So only the smoothing moves the level, and no step of a solver jolts it.
    """
    if not forecast.proportional:
        return replace(forecast, offsets=forecast.offsets + before - after)
    factor = before / after if min(before[0], after[0]) > 0 else 1
    return replace(
        forecast,
        offsets=(1 + forecast.offsets) * factor - 1,
        slopes=forecast.slopes * factor,
        season=forecast.season * factor,
    )
