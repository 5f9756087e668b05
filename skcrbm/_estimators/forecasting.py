"""Wrapping a fitted predictor in a forecast, for the rows after its last date."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._encoding.calendar import Calendar
from .._encoding.encoding import Encoding
from .._encoding.reader import Reader
from .._forecast.later_rows import Forecast, with_units_at
from .._forecast.learning import learn_forecast
from .._forecast.streams import anchored, typical_rows, updated_forecast
from .._inference.prediction import predictions
from .._rows.class_weights import weigh_classes
from .._rows.rows import Rows
from .._typing import Array, Matrix
from .arguments import Training
from .attributes import (
    n_rows_seen,
    read_forecast,
    read_predictor,
    read_reader,
    read_time_column,
    set_forecast,
)
from .columns import lowest_template


def add_forecast(model: Any, training: Training) -> None:
    """Teach a fitted predictor to serve later rows, if it has a time column."""
    reader = read_reader(model)
    column = read_time_column(model)
    if column is None or training.dates is None or not reader.encoding:
        return
    # A frozen or a stored model may have read these dates as text.
    if reader.encoding.codings[column].content != "datetime":
        return
    rows, _ = weigh_classes(
        getattr(model, "class_weight", None),
        getattr(model, "classes_", None),
        training.rows.labelled().for_totals(),
        None,
    )
    if training.arguments.partial:
        forecast = _continued(model, training, rows, training.dates)
    else:
        outputs = partial(predictions, read_predictor(model))
        choices = _date_units(reader, column, model.n_features_in_)
        forecast = learn_forecast(outputs, rows, training.dates, column, choices)
    is_frozen = isinstance(lowest_template(model), FrozenEstimator)
    set_forecast(model, forecast, is_frozen=is_frozen)


def _date_units(reader: Reader, column: int, n_columns: int) -> list[Array]:
    """The units of a date with its day of the year, if it has one; and without.

    With few years of rows, that day can take up a part of a jump or a trend.
    """
    assert reader.encoding
    owners = reader.encoding.owners
    found = [np.flatnonzero(owners == column)]
    for calendar, first in reader.derived.of_kind(Calendar, n_columns):
        if calendar.source == column and "day of year" in calendar.parts:
            season = first + calendar.parts.index("day of year")
            found.insert(0, np.flatnonzero(np.isin(owners, [column, season])))
    return found


def _continued(
    model: Any, training: Training, rows: Rows, dates: Array
) -> Forecast | None:
    """The earlier model's forecast, after a batch that may have added units."""
    earlier = training.earlier
    reader = read_reader(earlier)
    old, new = reader.encoding, read_reader(model).encoding
    if not ((was := read_forecast(earlier)) and old and new):
        return None
    batch = _at_recent_dates(
        earlier, was, reader.units(reader.extended(training.table))
    )
    sources = new.sources(old)
    forecast = _on_new_units(was, old, new, sources)
    forecast = updated_forecast(forecast, batch, rows, dates, n_rows_seen(earlier))
    kinds = earlier.visible_units_
    groups = [part for part in old.parts if kinds[part.start] == "one_of_k"]
    typical = typical_rows(read_predictor(earlier).members[0].mean, groups)
    moved = typical[:, sources].multiply(sources >= 0)
    before = _at_recent_dates(earlier, was, typical)
    after = _at_recent_dates(model, forecast, moved)
    return anchored(forecast, before.mean(axis=0), after.mean(axis=0))


def _at_recent_dates(model: Any, forecast: Forecast, units: Matrix) -> Array:
    units = with_units_at(units, forecast.places, forecast.recent)
    return predictions(read_predictor(model), read_reader(model).completed(units))


def _on_new_units(
    forecast: Forecast, old: Encoding, new: Encoding, sources: Array
) -> Forecast:
    recent = np.zeros(len(old.owners))
    recent[forecast.places] = forecast.recent
    places = np.flatnonzero(np.isin(new.owners, old.owners[forecast.places]))
    moved = recent[sources] * (sources >= 0)
    return replace(forecast, places=places, recent=moved[places])
