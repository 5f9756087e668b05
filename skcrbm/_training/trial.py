"""A trial run on most of the rows, which finds how long all of them should train."""

import math
from dataclasses import replace

import numpy as np

from .._runtime.interruption import Interruption
from .monitor import Monitor
from .rbm import train_rbm
from .records import RBMSettings, TrainingSet
from .splits import hold_out, strata

_HELD_OUT = 0.2
_PATIENCE = 5
# A model that has not overfitted by this share of its epochs gets them all.
_LONGEST = 0.5
# A held-out loss this much above the least is as good, and later means better trained.
_TOLERANCE = 0.01
# A rate that falls over the second half covers three quarters of the way.
_FALLING_RATE_FACTOR = 4 / 3


def tried_epochs(
    settings: RBMSettings,
    data: TrainingSet,
    seeds: list[int],
    interruption: Interruption | None,
) -> int:
    if len(data.labelled) <= 2 * len(np.unique(strata(data.labelled))):
        return settings.n_epochs
    labelled, held_out = hold_out(data.labelled, _HELD_OUT, seeds[0])
    n_epochs = math.ceil(_LONGEST * settings.n_epochs)
    trial = replace(settings, n_epochs=n_epochs, schedule="constant", average=True)
    monitor = Monitor(_PATIENCE, interruption=interruption, tracks=False)
    split = replace(data, labelled=labelled, validation=held_out)
    train_rbm(trial, split, monitor, None, seeds[1])
    losses = np.array(monitor.validation_losses)
    last = (
        np.flatnonzero(losses <= losses.min() + _TOLERANCE * abs(losses.min()))[-1] + 1
    )
    if last == n_epochs:
        return settings.n_epochs
    return round(
        int(last) * (_FALLING_RATE_FACTOR if settings.schedule == "linear" else 1)
    )
