"""What a single RBM keeps of the held-out search: settings, epochs and quantiles."""

import math
from dataclasses import replace

import numpy as np

from .._data.rows import Rows
from .._models.distribution import Grid
from .._runtime.tasks import Observer
from .._typing import Array
from . import auto
from .auto import DataShape
from .candidates import rbm_rounds
from .monitor import Monitor, exceeds
from .records import RBMPlan, RBMSettings
from .search import Search, noise_margin
from .settings import validates
from .splits import first_folds

# The share by which a held-out loss may exceed the least one and count as a tie.
_AS_GOOD = 0.005
# The share of its epochs for which a model is tried, which saves half the search.
_TRIED_SHARE = 0.5
# The gain over the second half of the tried epochs, in margins, that earns all the
# untried ones. On a flat curve they could only overfit, and nothing would show it.
_CLEAR_GAIN = 2


def chosen(
    plan: RBMPlan,
    rows: Rows,
    shape: DataShape,
    settings: RBMSettings,
    seed: int,
    *,
    chooses_epochs: bool,
    calibrates: bool,
) -> tuple[RBMSettings, Grid | None]:
    """The settings that held-out rows favour, and a grid that they may calibrate."""
    searches = validates(settings, shape)
    rounds = rbm_rounds(plan, shape, settings.objective.alpha) if searches else [[{}]]
    chooses_epochs = chooses_epochs and searches and plan.given.is_auto("max_iter")
    has_use = chooses_epochs or calibrates or len(rounds) > 1
    if not (has_use and settings.n_epochs and (folds := first_folds(rows, seed))):
        return settings, plan.grid
    budget = auto.max_iter(shape, shape.n_epoch_rows, settings.batch_size)
    n_tried = min(math.ceil(_TRIED_SHARE * budget), settings.n_epochs)
    # At a constant rate, the held-out loss after an epoch is that of a run that ends.
    silent = replace(plan, observer=Observer(None, vars)).with_parameters(
        max_iter=n_tried,
        learning_rate_schedule="constant",
        average=not settings.is_plain,
    )
    stopping = Monitor(
        auto.patience(shape.n_epoch_rows, settings.batch_size),
        tracks=False,
    )
    margin = noise_margin(folds)
    search = Search(silent, shape, folds, stopping, seed, margin=margin)
    search.run(rounds)
    best = search.candidates[search.best]
    losses = np.array(search.curves[0].losses)
    if chooses_epochs:
        n_epochs = _best_epochs(losses, n_tried, settings, margin)
        settings = replace(settings, n_epochs=n_epochs)
    settings = replace(settings, group_lasso=search.plan_of(best)[1].group_lasso)
    if not (calibrates and plan.grid):
        return settings, plan.grid
    if _TRIED_SHARE * settings.n_epochs > len(losses):
        # The user's epochs go far beyond where the runs stopped, and may overfit.
        search = replace(
            search,
            plan=silent.with_parameters(max_iter=settings.n_epochs),
            stopping=replace(stopping, patience=math.inf),
        )
        search.run([[best]])
    models_after = search.curves[0].models_after
    assert models_after
    return settings, search.calibrated(plan.grid, models_after(settings.n_epochs))


def _best_epochs(
    losses: Array, n_tried: int, settings: RBMSettings, margin: float
) -> int:
    """The largest epoch count whose held-out loss is within 0.5% of the minimum.

    If that is the last one tried, it moves towards all of them as far as the loss still
    fell. The held-out loss matters less the larger alpha is, so that moves it too.
    """
    last = int(np.flatnonzero(~exceeds(losses, losses.min(), _AS_GOOD))[-1]) + 1
    share = settings.objective.alpha if settings.n_classes else 0
    if last == n_tried:
        gain = 1 - losses[-1] / (losses[(last - 1) // 2] or 1)
        share = min(max(gain / (_CLEAR_GAIN * margin), share), 1)
    # A rate that falls over the second half covers three quarters of the way.
    slowing = 4 / 3 if settings.schedule == "linear" else 1
    found = (slowing * last) ** (1 - share) * settings.n_epochs**share
    return min(round(found), settings.n_epochs)
