"""A single RBM's search: its lasso, its epochs and its quantiles, by held-out rows."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._rbm.distribution import Grid
from .._rows.rows import Rows
from .._runtime.progress import announce
from .._runtime.tasks import Observer
from .._training.monitor import Monitor, exceeds
from .._training.rbm_trainer import RBMTrainer
from .._training.records import Checkpoint, RBMSettings
from .._typing import Array
from . import auto
from .auto import DataShape
from .candidates import lasso_candidates
from .linear_score import LinearScore
from .plans import Fold, FoldModel, RBMPlan
from .search import Candidate, FoldRuns
from .settings import validates
from .splits import first_folds

# The share by which a held-out loss may exceed the least one and count as a tie.
_AS_GOOD = 0.005
# The share of its epochs for which a model is tried, which saves half the search.
_TRIED_SHARE = 0.5
# The gain over the second half of the tried epochs, in margins, that earns all the
# untried ones. On a flat curve they could only overfit, and nothing would show it.
_CLEAR_GAIN = 2
# The typical difference of two candidates' losses on one row, as a share of the loss.
_NOISE_OF_A_ROW = 0.6


@dataclass(frozen=True)
class Choice:
    """The settings that held-out rows favour, and any grid that they have calibrated.

    The ``fold_models`` have those settings. Only a network's layer keeps them.
    """

    settings: RBMSettings
    grid: Grid | None
    fold_models: Sequence[FoldModel] = ()


class _FoldModels:
    """One candidate's models on all folds, which advance together.

    Their mean loss stops them all. If each stopped alone, the lucky would run longest.
    """

    def __init__(
        self, trainers: list[RBMTrainer], folds: Sequence[Fold], stopping: Monitor
    ) -> None:
        self.trainers = trainers
        self.is_finished = False
        self.losses = stopping.history.validation_losses
        self._stopping = stopping
        # The best epoch is among the last that the patience allows.
        n_kept = 1 + (0 if math.isinf(stopping.patience) else int(stopping.patience))
        self._recent: deque[list[Array]] = deque(maxlen=n_kept)
        monitors = [trainer.monitor for trainer in trainers]
        totals = [float(fold.held_out.weights.sum()) for fold in folds]
        shares = {
            id(m): total / sum(totals)
            for m, total in zip(monitors, totals, strict=True)
        }
        stopping.watch(
            lambda _: sum(
                shares[id(m)] * m.history.validation_losses[-1] for m in monitors
            )
        )
        stopping.start(lambda vector: vector)

    def end_epoch(self, *, keeps_models: bool) -> None:
        if keeps_models:
            self._recent.append([trainer.vector.copy() for trainer in self.trainers])
        stops = self._stopping(np.empty(0), math.nan, True)
        self.is_finished = stops or self.trainers[0].is_finished

    def models_after(self, epoch: int) -> list[Checkpoint]:
        """Each fold's model after a late epoch, or else after the last."""
        vectors = self._recent[min(epoch - len(self.losses), 0) - 1]
        for trainer, vector in zip(self.trainers, vectors, strict=True):
            trainer.vector[:] = vector
        return [trainer.checkpoint() for trainer in self.trainers]


def search_settings(
    plan: RBMPlan,
    rows: Rows,
    shape: DataShape,
    settings: RBMSettings,
    score: LinearScore | None,
    seed: int,
    *,
    chooses_epochs: bool,
    calibrates: bool,
) -> Choice:
    """Try the lassos on some folds, and keep the best one with its number of epochs."""
    searches = validates(settings, shape)
    alpha = settings.objective.alpha
    candidates = lasso_candidates(plan, shape, alpha) if searches else [{}]
    chooses_epochs = chooses_epochs and searches and plan.given.is_auto("max_iter")
    keeps_models = calibrates or plan.keeps_fold_models
    has_use = chooses_epochs or keeps_models or len(candidates) > 1
    if not (has_use and settings.n_epochs and (folds := first_folds(rows, seed))):
        return Choice(settings, plan.grid)
    budget = auto.max_iter(shape, shape.n_epoch_rows, settings.batch_size)
    n_tried = min(math.ceil(_TRIED_SHARE * budget), settings.n_epochs)
    # At a constant rate, the held-out loss after an epoch is that of a run that ends.
    silent = replace(plan, observer=Observer(None, vars)).with_parameters(
        max_iter=n_tried,
        learning_rate_schedule="constant",
        average=True,
    )
    runs = FoldRuns(silent, shape, folds, score, seed)
    patience = auto.patience(shape.n_epoch_rows, settings.batch_size)
    for number, candidate in enumerate(candidates, 1):
        announce(
            plan.title,
            f"candidate {number} of {len(candidates)}",
            {"alpha": alpha} | candidate,
            f"{len(folds)} fold(s)",
        )
    by_candidate = _train_in_step(runs, candidates, patience, keeps_models=keeps_models)
    margin = noise_margin(folds)
    least = [min(fold_models.losses) for fold_models in by_candidate]
    best = int(np.argmin(least)) if exceeds(least[0], min(least), margin) else 0
    fold_models = by_candidate[best]
    if chooses_epochs:
        n_epochs = _best_epochs(np.array(fold_models.losses), n_tried, settings, margin)
        settings = replace(settings, n_epochs=n_epochs)
    lasso = runs.plan_of(candidates[best])[1].group_lasso
    settings = replace(settings, group_lasso=lasso)
    if not keeps_models:
        return Choice(settings, plan.grid)
    if calibrates and _TRIED_SHARE * settings.n_epochs > len(fold_models.losses):
        # The user's epochs go far beyond where the runs stopped, and may overfit.
        longer = candidates[best] | {"max_iter": settings.n_epochs}
        (fold_models,) = _train_in_step(runs, [longer], math.inf, keeps_models=True)
    models = fold_models.models_after(settings.n_epochs)
    if calibrates and plan.grid:
        return Choice(settings, runs.calibrated(plan.grid, models))
    kept = [FoldModel(*pair) for pair in zip(folds, models, strict=True)]
    return Choice(settings, plan.grid, kept)


def noise_margin(folds: Sequence[Fold]) -> float:
    """The share by which a candidate must win on these folds, to be more than lucky."""
    return _NOISE_OF_A_ROW / math.sqrt(sum(len(fold.held_out) for fold in folds))


def _train_in_step(
    runs: FoldRuns,
    candidates: Sequence[Candidate],
    patience: float,
    *,
    keeps_models: bool,
) -> list[_FoldModels]:
    """Train all candidates' fold models side by side, an epoch at a time.

    A candidate that falls behind the first one is pruned. Half of any time is left for
    the run on all rows.
    """
    stopping = Monitor(patience, tracks=False, deadline=runs.plan.deadline.share(1 / 2))
    n_folds = len(runs.folds)
    starts = [
        runs.run(candidate, fold, Monitor(tracks=False)).begin
        for candidate in candidates
        for fold in range(n_folds)
    ]
    trainers = runs.side_by_side(starts)
    by_candidate: list[_FoldModels] = []
    for first in range(0, len(trainers), n_folds):
        own = stopping.copy(by_candidate[0].losses if by_candidate else ())
        by_candidate.append(
            _FoldModels(trainers[first : first + n_folds], runs.folds, own)
        )
    while running := [
        fold_models for fold_models in by_candidate if not fold_models.is_finished
    ]:
        runs.side_by_side(
            [t.epoch for fold_models in running for t in fold_models.trainers]
        )
        for fold_models in running:
            fold_models.end_epoch(keeps_models=keeps_models)
    return by_candidate


def _best_epochs(
    losses: Array, n_tried: int, settings: RBMSettings, margin: float
) -> int:
    """The largest epoch count whose held-out loss is within 0.5% of the minimum.

    The result lies between that count and all the epochs, on a logarithmic scale. Its
    share of the way is alpha, since the loss misses the generative gain. If the count
    is the last one tried, the share grows with the loss's fall over the second half.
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
