"""Keeping a forecast up to date while ``partial_fit`` brings later rows."""

from dataclasses import replace

import numpy as np

from .._rows.rows import Rows
from .._typing import Array
from .later_rows import Forecast
from .level import HORIZON
from .series import RECENT, Series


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
    return replace(
        forecast,
        last=series.last,
        recent=forecast.recent + share * (recent - forecast.recent),
        centre=series.middles[0],
        horizon=forecast.horizon + 2 * (series.last - forecast.last),
        offsets=series.means(later.changes)[0] + step,
        slopes=np.median([0 * tilted, tilted, forecast.slopes], axis=0),
    )


def anchored(forecast: Forecast, before: Array, after: Array) -> Forecast:
    """Undo what training has done to the outputs of a typical row.

    So only the smoothing moves the level, and no step of a solver jolts it.
    """
    if not forecast.proportional:
        return replace(forecast, offsets=forecast.offsets + before - after)
    factor = before / after if min(before[0], after[0]) > 0 else 1
    return replace(
        forecast,
        offsets=(1 + forecast.offsets) * factor - 1,
        slopes=forecast.slopes * factor,
    )
