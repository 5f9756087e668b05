"""Keeping a forecast up to date while ``partial_fit`` brings later rows."""

from dataclasses import replace

import numpy as np

from .._rows.rows import Rows
from .._typing import Array
from .later_rows import Forecast, with_units_at
from .learning import Outputs
from .level import HORIZON
from .series import RECENT, Series


def updated_forecast(
    forecast: Forecast,
    before: Array,
    outputs: Outputs,
    rows: Rows,
    dates: Array,
    n_seen: int,
) -> Forecast:
    """Move the level towards that of a batch's later rows, by exponential smoothing.

    The ``outputs`` are those after the batch. Each row of the table had the outputs
    ``before`` it, so what one step of training has done to the level is undone. The
    stream has had ``n_seen`` rows. A slope can only fade, since no batch is long
    enough to show a new one.
    """
    own = dates[rows.index]
    rows = rows.where((forecast.last <= own) & (own <= forecast.horizon))
    if (series := Series.of(rows, dates, 1)) is None:
        return forecast
    share = len(rows) / (len(rows) + RECENT * n_seen)
    places = forecast.places
    later = replace(forecast, last=-np.inf, widening=1.0).later_rows(series.dates)
    assert later
    found = before[series.rows.index]
    expected = (
        later.of_values(found) if rows.regression else np.exp(later.of_classes(found))
    )
    wanted = expected + share * (series.targets(found.shape[1]) - expected)
    recent = forecast.recent + share * (series.recent_units(places) - forecast.recent)
    base = outputs(with_units_at(series.rows.read(), places, recent))
    # Classes go on from the old offsets, since few rows would shrink them to zero.
    start = series.means(later.changes)[0] * (not rows.regression)
    kept, moved = (
        start
        + series.offsets(base + start, own, forecast.log_shares, forecast.proportional)[
            0
        ]
        for own in (expected, wanted)
    )
    span = forecast.horizon - forecast.last
    tilted = forecast.slopes + (moved - kept) / (HORIZON * span)
    return replace(
        forecast,
        last=series.last,
        recent=recent,
        centre=series.middles[0],
        horizon=forecast.horizon + 2 * (series.last - forecast.last),
        offsets=moved,
        slopes=np.median([0 * tilted, tilted, forecast.slopes], axis=0),
    )
