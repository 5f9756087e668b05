"""Trial runs on most of the rows, which find how long all of them should train."""

import math
from dataclasses import replace

import numpy as np

from .._checks import draw_seeds
from .._data.rows import Rows
from .descent import descend
from .monitor import Monitor, exceeds
from .records import RBMSettings, TrainingSet
from .splits import hold_out, strata

_HELD_OUT = 0.2
# A small table is cheap, and gets further trials until so many rows were held out.
_ENOUGH_ROWS, _MOST_TRIALS = 300, 4
# A model that has not overfitted by this share of its epochs gets them all.
_LONGEST = 0.5
# In shares of the least held-out loss: what is as good, and what ends a trial.
_AS_GOOD, _OVERFITTED = 0.005, 0.06
# A rate that falls over the second half covers three quarters of the way.
_FALLING_RATE_FACTOR = 4 / 3


def tried_epochs(
    settings: RBMSettings,
    data: TrainingSet,
    seed: int,
) -> int:
    """The most that do about as well as the best, since longer is better trained."""
    n_rows, n_epochs = len(data.labelled), math.ceil(_LONGEST * settings.n_epochs)
    if n_rows <= 2 * len(np.unique(strata(data.labelled))):
        return settings.n_epochs
    trial = replace(settings, n_epochs=n_epochs, schedule="constant", average=True)
    n_trials = min(math.ceil(_ENOUGH_ROWS / (_HELD_OUT * n_rows)), _MOST_TRIALS)
    curves = [_held_out_losses(trial, data, own) for own in draw_seeds(seed, n_trials)]
    length = max(map(len, curves))
    losses = np.mean([np.pad(c, (0, length - len(c)), "edge") for c in curves], axis=0)
    last = int(np.flatnonzero(~exceeds(losses, losses.min(), _AS_GOOD))[-1]) + 1
    if last == n_epochs:
        return settings.n_epochs
    return round(last * (_FALLING_RATE_FACTOR if settings.schedule == "linear" else 1))


def _held_out_losses(
    settings: RBMSettings,
    data: TrainingSet,
    seed: int,
) -> list[float]:
    labelled, held_out = hold_out(data.labelled, _HELD_OUT, seed)
    held_out = _evenly_weighted(held_out)
    monitor = Monitor(tracks=False)
    losses = monitor.history.validation_losses
    monitor.report = lambda _: exceeds(losses[-1], min(losses), _OVERFITTED)
    descend(
        settings,
        replace(data, labelled=labelled, validation=held_out),
        monitor,
        None,
        seed,
    )
    return losses


def _evenly_weighted(rows: Rows) -> Rows:
    """Within each class, or a few heavy rows would decide when to stop."""
    groups = strata(rows)
    totals, counts = np.bincount(groups, rows.weights), np.bincount(groups)
    return replace(rows, weights=totals[groups] / counts[groups])
