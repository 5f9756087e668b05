"""Choosing the penalties of fine-tuning, and whether it pays at all, by held-out rows.

The networks of some folds follow a path of stages, each under half the penalty of the
one before. The path ends as soon as it cannot gain. The final network takes the same
stages: going straight to the last penalty would overfit where the folds did not.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from .._runtime.deadline import Deadline
from .._runtime.progress import announce
from .._training.monitor import Monitor
from .._tuning.search import side_by_side
from .._typing import Array
from .fine_tuning import FineTuning, FineTuningSettings
from .start import Target

PENALTIES = "weight_decay", "group_lasso"
#: The first penalty times the rows. Under it a network is hardly more than linear.
FIRST_PRIOR = 3.0
# The stages. The last has 1/64 of the first penalty, which noise-free tables can use.
_N_STAGES = 7
# The iterations of the first stage and of each later one, as shares of "auto"'s most.
_FIRST_SHARE = 0.25
_LATER_SHARE = 0.125
# The standard errors by which a stage must beat an earlier one. The loss rises steeply
# past the best penalty, so a tie goes to the stronger one.
_CLEAR_GAIN = 0.5
# The standard errors by which fine-tuning must beat a discriminative start. That has
# been tuned by held-out rows itself, so a small gain is likelier to be luck.
_CLEAR_GAIN_OVER_TRUSTED = 2.0


@dataclass(frozen=True)
class PathChoice:
    """The final network's ``stages``, and the mean held-out loss before and after.

    If fine-tuning does not pay, ``declined`` has the first fold's training losses.
    """

    stages: Sequence[FineTuningSettings]
    losses: tuple[float, float] | None = None
    declined: Sequence[float] = ()

    @property
    def settings(self) -> FineTuningSettings:
        """The last stage's, with the iterations of all."""
        return replace(self.stages[-1], max_iter=sum(s.max_iter for s in self.stages))


def path_stages(
    settings: FineTuningSettings, free: frozenset[str], first: float, n_iterations: int
) -> list[FineTuningSettings]:
    """The stages from the ``first`` penalty down, for ``settings`` as they were typed.

    The penalties named in ``free`` are "auto". The stages take their shares of
    ``n_iterations``, and in all at most ``max_iter``. A typed penalty is where the path
    ends, so that a choice can be typed again.
    """
    typed = typed_penalty(settings)
    penalties = [float(f"{first / 2**n:.3g}") for n in range(_N_STAGES)]
    shares = [_FIRST_SHARE] + [_LATER_SHARE] * (_N_STAGES - 1)
    ends = np.cumsum([round(share * n_iterations) or 1 for share in shares])
    if typed or not free:
        stronger = [p for p in penalties[:-1] if p > typed > 0]
        if ends[len(stronger) - 1] >= settings.max_iter:
            stronger = []
        penalties = [*stronger, min(typed, penalties[0])]
    ends = ends[: len(penalties)].clip(max=settings.max_iter)
    if not free:
        ends[-1] = settings.max_iter
    stages: list[FineTuningSettings] = []
    for penalty, count in zip(penalties, np.diff([0, *ends]).tolist(), strict=True):
        is_last = len(stages) == len(penalties) - 1
        falling = [n for n in PENALTIES if vars(settings)[n] and not is_last]
        values: dict[str, Any] = dict.fromkeys([*free, *falling], penalty)
        if count or not stages:
            stages.append(replace(settings, max_iter=count, **values))
    return stages


def typed_penalty(settings: FineTuningSettings) -> float:
    """The larger of the user's penalties, or 0. An "auto" one is 0 until chosen."""
    return max(settings.weight_decay, settings.group_lasso)


def search_path(
    stages: Sequence[FineTuningSettings],
    target: Target,
    folds: Sequence[FineTuning],
    trust: float,
    *,
    chooses: bool,
    deadline: Deadline,
    title: str | None,
) -> PathChoice:
    """Follow the stages on the folds, in at most half of the time to the ``deadline``.

    Unless it ``chooses`` among them, only the last is set against the unfolded network.
    The more ``trust`` that has, the more clearly it must be beaten.
    """
    if not folds:  # Nothing can be held out, so only an untrusted start is changed.
        first = stages[:1] if chooses else stages
        return PathChoice([replace(first[-1], max_iter=0)] if trust else first)
    own_deadline = deadline.share(1 / 2)
    before = np.concatenate([f.held_out_losses(target, unfolded=True) for f in folds])
    n_errors = trust * _CLEAR_GAIN_OVER_TRUSTED
    after = latest = before
    n_taken = 0
    began = perf_counter()
    curves: list[list[float]] = [[] for _ in folds]
    for number, settings in enumerate(stages, 1):
        penalties = {n: vars(settings)[n] for n in PENALTIES}
        announce(title, "fine-tuning", penalties, f"{len(folds)} fold(s)")
        jobs = [
            partial(_advanced, fold, settings, target, own_deadline) for fold in folds
        ]
        found = side_by_side(jobs, folds[0].like)
        losses = np.concatenate([own for own, _ in found])
        for curve, (_, more) in zip(curves, found, strict=True):
            curve += more
        gain = latest.mean() - losses.mean() if n_taken else math.inf
        latest = losses
        if not (chooses and n_taken) or _excess(losses, after, _CLEAR_GAIN) < 0:
            after, n_taken = losses, number
        # The gains shrink, so the remaining stages can each gain this much at most.
        most = (_N_STAGES - number) * gain
        is_hopeless = gain <= 0 or _excess(losses, before, n_errors) >= most
        if (chooses and is_hopeless) or not own_deadline.seconds_left:
            break
    taken = stages[:n_taken] if chooses else stages
    # Shrunk weights that have no time to recover are worse than the unfolded ones.
    seconds_each = (perf_counter() - began) / max(sum(map(len, curves)), 1)
    is_late = seconds_each * stages[0].max_iter > deadline.seconds_left
    if is_late or _excess(after, before, n_errors) >= 0:
        loss = float(before.mean())
        return PathChoice([replace(taken[-1], max_iter=0)], (loss, loss), curves[0])
    return PathChoice(taken, (float(before.mean()), float(after.mean())))


def _excess(losses: Array, others: Array, n_errors: float) -> float:
    """The mean by which rows' ``losses`` exceed others, plus some standard errors."""
    change = losses - others
    return float(change.mean() + n_errors * change.std() / math.sqrt(len(change)))


def _advanced(
    fold: FineTuning, settings: FineTuningSettings, target: Target, deadline: Deadline
) -> tuple[Array, list[float]]:
    """The held-out rows' losses after a stage, and the training loss's curve."""
    monitor = Monitor(deadline=deadline)
    monitor.start(lambda vector: vector)
    if deadline.seconds_left:
        fold.advance(settings, monitor)
    return fold.held_out_losses(target), monitor.history.losses
