"""What a predictor adds to its weights: a forecast, and a summary of its shares."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._devices import to_host
from .._encoding.calendar import Calendar
from .._encoding.missing_variance import missing_variances
from .._encoding.reader import Reader
from .._forecast.later_rows import Forecast, LaterRows, with_units_at
from .._forecast.learning import learn_forecast
from .._forecast.streams import updated_forecast
from .._frames.tables import Table
from .._inference.prediction import log_posterior, predictions
from .._network.explanation import share_summary
from .._rows.class_weights import weigh_classes
from .._rows.missing import has_missing
from .._typing import Array, Matrix
from . import attributes
from .arguments import Training
from .attributes import (
    read_forecast,
    read_predictor,
    read_reader,
    read_shares,
    read_time_column,
    set_attributes,
    set_forecast,
)
from .columns import lowest_template

# The latest share of a stream that its importances describe. Its earlier models are
# out of date.
_RECENT_STREAM = 0.2
# The rows whose predictions give the usual variance of the target.
_ROWS_FOR_A_SPREAD = 500


def read_units(model: Any, table: Table) -> tuple[Matrix, LaterRows | None]:
    """Return a table's units, and the forecast if any row is a later one."""
    reader = read_reader(model)
    table = reader.prepared(table)
    units = reader.units(table)
    later = None
    if forecast := read_forecast(model):
        later = forecast.later_rows(reader.numbers(table, forecast.column))
    return later.with_recent_dates(units) if later else units, later


def read_for_prediction(model: Any, table: Table) -> tuple[Matrix, LaterRows | None]:
    """As ``read_units``, with any conditional means in place of missing values."""
    units, later = read_units(model, table)
    return read_reader(model).completed(units), later


def model_log_posterior(model: Any, X: Matrix) -> Array:
    return log_posterior(read_predictor(model, infers=has_missing(X)), X)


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
    outputs = partial(predictions, read_predictor(model))
    if not training.arguments.partial:
        choices = _date_units(reader, column, model.n_features_in_)
        forecast = learn_forecast(outputs, rows, training.dates, column, choices)
    elif forecast := read_forecast(training.earlier):
        before = _as_later_rows(training.earlier, forecast, training.table)
        forecast = _on_new_units(forecast, read_reader(training.earlier), reader)
        n_seen = attributes.n_rows_seen(training.earlier)
        forecast = updated_forecast(
            forecast, before, outputs, rows, training.dates, n_seen
        )
    is_frozen = isinstance(lowest_template(model), FrozenEstimator)
    set_forecast(model, forecast, is_frozen=is_frozen)


def _date_units(reader: Reader, column: int, n_columns: int) -> list[Array]:
    """The units of a date; and if it has a day of the year, those of both.

    With few years of rows, that day can take up a part of a jump or a trend.
    """
    assert reader.encoding
    owners = reader.encoding.owners
    found = [np.flatnonzero(owners == column)]
    for calendar, first in reader.derived.of_kind(Calendar, n_columns):
        if calendar.source == column and "day of year" in calendar.parts:
            season = first + calendar.parts.index("day of year")
            found.append(np.flatnonzero(np.isin(owners, [column, season])))
    return found


def _as_later_rows(model: Any, forecast: Forecast, table: Table) -> Array:
    """A model's outputs for a table whose rows all get the recent dates."""
    reader = read_reader(model)
    units = reader.units(reader.extended(table))
    units = with_units_at(units, forecast.places, forecast.recent)
    return predictions(read_predictor(model), reader.completed(units))


def _on_new_units(forecast: Forecast, old: Reader, new: Reader) -> Forecast:
    """The same forecast, after a stream's batch has added knots or levels."""
    assert old.encoding
    assert new.encoding
    recent = np.zeros(len(old.encoding.owners))
    recent[forecast.places] = forecast.recent
    columns = old.encoding.owners[forecast.places]
    places = np.flatnonzero(np.isin(new.encoding.owners, columns))
    sources = new.encoding.sources(old.encoding)[places]
    return replace(forecast, places=places, recent=recent[sources] * (sources >= 0))


def add_share_summary(model: Any, training: Training) -> None:
    """Store each column's mean share, its importance and what its lack costs."""
    rows = training.rows
    reader = read_reader(model)
    predictor = read_predictor(model, infers=rows.statistics.n_missing > 0)
    columns = reader.unit_columns(model.n_features_in_)
    summary = share_summary(predictor, rows.for_totals(training.as_predicted), columns)
    variances = summary.pop("variances")
    if grid := attributes.read_grid(model):
        some = rows.at_most(_ROWS_FOR_A_SPREAD).read()
        probabilities = np.exp(to_host(log_posterior(predictor, some)), dtype=float)
        usual = np.square(grid.deviation(probabilities)).mean()
        added = missing_variances(reader, variances)
        summary["missing_ratios"] = added / usual if usual else 0 * added
    if training.arguments.partial:
        weight = len(rows) / (_RECENT_STREAM * attributes.n_rows_seen(model))
        for name, earlier in read_shares(model).items() if weight < 1 else ():
            summary[name] = earlier + weight * (summary[name] - earlier)
    # In a dict, since scikit-learn expects every bare array on the device of X.
    set_attributes(model, {"_shares": summary})
