"""Learning from forward errors how to predict rows after the last training date.

One more RBM trains on the first four fifths of the dates, and predicts the rest. Its
errors choose how far to follow a drift, and how much wider the predictions must be.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from operator import attrgetter

import numpy as np

from .._encoding.codings.binned import Binned
from .._encoding.encoding import Encoding
from .._inference.prediction import log_probabilities
from .._kernels.elementary import of_labels
from .._rbm.distribution import Grid, label_totals
from .._rows.class_weights import weigh_classes
from .._rows.rows import Rows
from .._runtime.tasks import Observer, Task
from .._training.monitor import Monitor
from .._tuning.calibration import balanced, labels_to_balance
from .._tuning.fit_rbm import fit_rbm
from .._tuning.linear_score import with_linear_score
from .._tuning.plans import RBMPlan, RBMResult
from .._tuning.single_run import Run, prepare_rows, with_grid
from .._tuning.splits import N_FOLDS
from .._typing import Array, Matrix
from .drift import (
    N_PROBED_ROWS,
    Levels,
    Outputs,
    advancing,
    mean_units,
    slopes,
    within_range,
)
from .later_rows import Forecast, LaterRows, with_date_units

# The shares of the drift, and the temperatures, that the forward errors choose from.
_DRIFT_SHARES = np.linspace(0, 1, 5)
_TEMPERATURES = 1.2 ** np.arange(16)
# The interval between these levels is widened until it covers the forward rows, but at
# most by this factor: one of no width could never cover them.
_LEVELS = np.array([0.1, 0.5, 0.9])
_MOST_WIDENING = 10
# The limits on the forward rows. More would choose no better, and fewer could choose
# nothing.
_MOST_FORWARD_ROWS = 5000
_FEWEST_FORWARD_ROWS = 10
# The factor on the widening beyond 1 that the forward rows needed. One forward period
# is a single draw of how far the level can move, and the next may move further.
_HEDGE = 1.25
# The most by which the drift may be steeper than the one that was tested, as a factor.
_STEEPER = 1.25


@dataclass(frozen=True)
class TimeColumn:
    """The ``number`` of the column that orders the rows, and its ``units``.

    ``others`` has the units of each other binned column of the user's.
    """

    number: int
    units: Array
    others: Sequence[Array]

    @classmethod
    def of(cls, encoding: Encoding, number: int, n_columns: int) -> "TimeColumn":
        units = [np.arange(part.start, part.stop) for part in encoding.parts]
        others = [
            units[j]
            for j, coding in enumerate(encoding.codings[:n_columns])
            if isinstance(coding, Binned) and j != number
        ]
        return cls(number, units[number], others)


@dataclass(frozen=True)
class _Trial:
    """What the forward errors say of a forecast that takes these ``units`` as the date.

    It follows a ``share`` of the ``slopes``, and then has this ``loss``.
    """

    units: Array
    levels: Levels
    slopes: Array
    share: float
    widening: float
    loss: float


def learn_forecast(
    outputs: Outputs,
    plan: RBMPlan,
    members: Sequence[RBMResult],
    grid: Grid | None,
    rows: Rows,
    column: TimeColumn,
) -> Forecast | None:
    """The forecast for a model with these ``outputs``, which trained on the ``rows``.

    The forward RBM is like the model's ``members``, with any target's ``grid``.
    Without any members, it is fitted by ``plan`` alone.
    """
    rows = rows.labelled()
    rows = rows[~np.isnan(rows.dates)]
    if not len(rows):
        return None
    is_past = rows.dates < np.quantile(rows.dates, 1 - 1 / N_FOLDS, method="higher")
    past = rows[is_past]
    forward = rows[~is_past].at_most(_MOST_FORWARD_ROWS)
    if min(len(past), len(forward)) < _FEWEST_FORWARD_ROWS or not np.ptp(past.dates):
        return None
    plan = replace(plan, observer=Observer(None, vars))
    plan = replace(plan, grid=grid) if grid else with_grid(plan, rows)
    log_posterior = _forward_model(plan, members, past)
    forward, _ = weigh_classes(
        plan.given.get("class_weight"), plan.classes, forward, None
    )
    grid = plan.grid

    def forward_outputs(X: Matrix) -> Array:
        found = log_posterior(X)
        return grid.mean(np.exp(found))[:, None] if grid else found

    some = rows.at_most(_MOST_FORWARD_ROWS)
    X = within_range(forward, past)

    def tried(units: Array) -> _Trial:
        levels = Levels.of(outputs, some, units)
        tested = slopes(forward_outputs, past, units)
        recent = levels.recent(past)
        whole = _forecast(
            forward_outputs, tested, plan, past, recent, column.number, units
        )
        found = log_posterior(with_date_units(X, units, whole.recent))
        if grid:
            return _Trial(
                units, levels, tested, *_for_targets(whole, grid, found, forward)
            )
        return _Trial(units, levels, tested, *_for_classes(whole, found, forward))

    best = tried(column.units)
    # A row number, a year or a second date holds a part of the drift, and would stop.
    for units in advancing(some, column.others):
        best = min(tried(np.append(best.units, units)), best, key=attrgetter("loss"))
    # A jump in the last fifth steepens the slope, and no forward error has tested that.
    steepest = _STEEPER * best.slopes
    limits = np.minimum(steepest, 0), np.maximum(steepest, 0)
    drift = best.share * slopes(outputs, rows, best.units).clip(*limits)
    if grid:
        drift *= best.levels.share_that_goes_on(drift[0])
    recent = best.levels.recent(rows)
    final = _forecast(outputs, drift, plan, rows, recent, column.number, best.units)
    return replace(final, widening=1 + _HEDGE * (best.widening - 1))


def _forward_model(plan: RBMPlan, members: Sequence[RBMResult], past: Rows) -> Outputs:
    if members:
        first = members[0]
        assert first.settings
        epochs = [m.history.best_iteration or len(m.history.losses) for m in members]
        n_epochs = min(round(np.mean(epochs)), first.settings.n_epochs)
        settings = replace(first.settings, n_epochs=n_epochs)
        data = with_linear_score(
            prepare_rows(plan, past, None), settings, first.seeds[0]
        )
        monitor = Monitor(tracks=False, deadline=plan.deadline)
        result = Run(plan, settings, data, monitor, first.seeds).train(Task(None))
    else:
        alone = plan.with_parameters(calibrate=False, random_state=0)
        result = fit_rbm(alone, past, None, None, Task(None))
    (checkpoint,) = balanced([result.checkpoint], labels_to_balance(plan, past))
    return lambda X: log_probabilities(checkpoint.model, X).astype(float)


def _forecast(
    outputs: Outputs,
    drift: Array,
    plan: RBMPlan,
    rows: Rows,
    recent: Rows,
    column: int,
    places: Array,
) -> Forecast:
    """The forecast that follows this ``drift`` for as long as the rows have lasted."""
    dates = rows.dates
    units = mean_units(recent, places)
    proportional = bool(plan.grid and plan.grid.low >= 0)
    if proportional:
        some = rows.at_most(N_PROBED_ROWS)
        found = outputs(with_date_units(some.read(), places, units))[:, 0]
        drift = drift / (np.average(found, weights=some.weights) or math.inf)
    weighted = labels_to_balance(plan, rows)
    n_labels = len(plan.grid.counts if plan.grid else np.asarray(plan.classes))
    totals = label_totals(weighted.labels, weighted.weights, n_labels)
    return Forecast(
        column=column,
        last=float(dates.max()),
        places=places,
        recent=units,
        centre=float(np.average(recent.dates, weights=recent.weights)),
        horizon=float(dates.max() + np.ptp(dates)),
        slopes=drift,
        proportional=proportional,
        widening=1.0,
        log_shares=np.log(np.maximum(totals / totals.sum(), np.finfo(float).eps)),
    )


def _later(forecast: Forecast, share: float, forward: Rows) -> LaterRows:
    """The forward rows, under this share of the drift."""
    later = replace(forecast, slopes=share * forecast.slopes).later_rows(forward.dates)
    assert later
    return later


def _for_classes(whole: Forecast, found: Array, forward: Rows) -> tuple[float, ...]:
    """The share of the drift and the temperature of least log loss, and that loss."""

    def loss(share: float, temperature: float) -> float:
        later = _later(replace(whole, widening=temperature), share, forward)
        of_truth = of_labels(later.of_classes(found), forward.labels)
        return -float(np.average(of_truth, weights=forward.weights))

    pairs = product(_DRIFT_SHARES.tolist(), _TEMPERATURES.tolist())
    best = min(pairs, key=lambda pair: loss(*pair))
    return *best, loss(*best)


def _for_targets(
    whole: Forecast, grid: Grid, found: Array, forward: Rows
) -> tuple[float, ...]:
    """The best share of the drift, the widening that covers, and the squared error."""
    probabilities = np.exp(found)
    means = grid.mean(probabilities)[:, None]
    y = forward.labels

    def error(share: float) -> float:
        misses = _later(whole, share, forward).of_means(means)[:, 0] - y
        return float(np.average(np.square(misses), weights=forward.weights))

    share = min(_DRIFT_SHARES.tolist(), key=error)
    quantiles = grid.quantiles(probabilities, _LEVELS)
    low, median, high = _later(whole, share, forward).of_means(quantiles).T
    reach = np.where(y < median, median - low, high - median)
    distance = np.abs(y - median)
    reach = np.maximum(reach, distance / _MOST_WIDENING)
    needed = distance / np.where(reach > 0, reach, 1)
    order = np.argsort(needed)
    covered = forward.weights[order].cumsum() / forward.weights.sum()
    widening = float(needed[order][covered.searchsorted(np.ptp(_LEVELS))])
    return share, max(widening, 1.0), error(share)
