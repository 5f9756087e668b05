"""What a predictor adds to its weights: a forecast, and a summary of its shares."""

from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from typing import Any

from sklearn.frozen import FrozenEstimator

from .._forecast.drift import DatedRows
from .._forecast.later_rows import LaterRows
from .._forecast.learning import TimeColumn, learn_forecast
from .._frames.tables import Table
from .._inference.prediction import log_posterior, predictions
from .._network.explanation import share_summary
from .._rows.missing import has_missing
from .._rows.rows import Rows
from .._tuning.plans import RBMPlan, RBMResult
from .._typing import Array, Matrix
from . import attributes
from .arguments import Training
from .attributes import (
    read_forecast,
    read_grid,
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


def add_forecast(
    model: Any, training: Training, plan: RBMPlan, members: Sequence[RBMResult]
) -> None:
    """Teach a fitted predictor to serve later rows, if it has a time column."""
    reader = read_reader(model)
    number = read_time_column(model)
    if number is None or not reader.encoding:
        return
    column = TimeColumn.of(reader.encoding, number, model.n_features_in_)
    grid = read_grid(model) or (members[0].grid if members else None)
    outputs = partial(predictions, read_predictor(model))
    own = {f.name: getattr(training.rows, f.name) for f in fields(Rows)}
    rows = DatedRows(**own, timeline=training.dates)
    forecast = learn_forecast(outputs, plan, members, grid, rows, column)
    set_forecast(
        model, forecast, is_frozen=isinstance(lowest_template(model), FrozenEstimator)
    )


def add_share_summary(model: Any, training: Training) -> None:
    """Store each column's mean share of the predictions, and its importance."""
    rows = training.rows
    predictor = read_predictor(model, infers=rows.statistics.n_missing > 0)
    columns = read_reader(model).unit_columns(model.n_features_in_)
    summary = share_summary(predictor, rows.for_totals(training.as_predicted), columns)
    if training.arguments.partial:
        weight = len(rows) / (_RECENT_STREAM * attributes.n_rows_seen(model))
        for name, earlier in read_shares(model).items() if weight < 1 else ():
            summary[name] = earlier + weight * (summary[name] - earlier)
    # In a dict, since scikit-learn expects every bare array on the device of X.
    set_attributes(model, {"_shares": summary})
