"""The units from which a predictor predicts, and the summary of its shares."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from .._devices import to_host
from .._encoding.missing_variance import missing_ratios, missing_variances
from .._forecast.later_rows import LaterRows
from .._frames.tables import Table
from .._inference.prediction import log_posterior
from .._network.explanation import share_summary
from .._rbm.distribution import Grid
from .._rbm.predictor import Predictor
from .._rows.missing import has_missing
from .._typing import Array, Matrix
from . import attributes
from .arguments import Training
from .attributes import (
    read_forecast,
    read_predictor,
    read_reader,
    read_shares,
    set_attributes,
)
from .columns import constrained_columns

# The latest share of a stream that its importances describe. Its earlier models are
# out of date.
_RECENT_STREAM = 0.2
# The rows whose predictions give the usual variance of the target.
_ROWS_FOR_A_SPREAD = 2000
# As a share of the mean one. A row that is nearly sure to be zero would have none.
_LEAST_VARIANCE = 0.1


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


def add_share_summary(model: Any, training: Training) -> None:
    """Store each column's mean share, its importance and what its lack costs."""
    rows = training.rows
    reader = read_reader(model)
    predictor = read_predictor(model, infers=rows.statistics.n_missing > 0)
    columns = reader.unit_columns(model.n_features_in_)
    summary = share_summary(predictor, rows.for_totals(training.as_predicted), columns)
    variances = summary.pop("variances")
    # Stretched about its median, a quantile could move against a monotone constraint.
    if (grid := attributes.read_grid(model)) and not constrained_columns(model).any():
        added = missing_variances(reader, variances)
        summary["missing_ratios"] = _measured_ratios(predictor, grid, added, training)
    if training.arguments.partial:
        weight = len(rows) / (_RECENT_STREAM * attributes.n_rows_seen(model))
        earlier = read_shares(model)
        for name in summary.keys() & earlier.keys() if weight < 1 else ():
            summary[name] = earlier[name] + weight * (summary[name] - earlier[name])
    # In a dict, since scikit-learn expects every bare array on the device of X.
    set_attributes(model, {"_shares": summary})


def _measured_ratios(
    predictor: Predictor, grid: Grid, added: Array, training: Training
) -> Array:
    """The ``added`` variances, over that of a usual prediction."""
    rows = training.rows.labelled().at_most(_ROWS_FOR_A_SPREAD)
    probabilities = np.exp(to_host(log_posterior(predictor, rows.read())), dtype=float)
    # From the quantiles, since thin and long tails would swell a variance.
    low, high = grid.quantiles(probabilities, ndtr(np.array([-1.0, 1.0]))).T
    variances = np.square((high - low) / 2)
    variances = np.maximum(variances, _LEAST_VARIANCE * variances.mean())
    if not variances.all():
        return 0 * added
    errors = rows.labels - grid.mean(probabilities)
    return missing_ratios(added, training.table[rows.index], variances, errors)
