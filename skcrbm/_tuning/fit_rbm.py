"""Fitting one RBM: search what is "auto", train on all rows, and calibrate."""

from dataclasses import replace
from numbers import Integral
from typing import Any

from .._checks import draw_seeds
from .._kernels.random import TrainingNoise
from .._rbm.distribution import Grid
from .._rows.rows import Rows
from .._runtime.tasks import Task
from .._training.monitor import History, Monitor
from .._training.products import lazy_sparseness
from .._training.records import Checkpoint, RBMSettings, TrainingSet
from .auto import DataShape
from .calibration import (
    Calibration,
    unbalanced,
)
from .choice import Choice, search_settings
from .continuation import with_new_grid
from .linear_score import SUMS_FOR_A_SCORE, LinearScore, affordable_sums
from .plans import RBMPlan, RBMResult
from .settings import rbm_settings, stopping_rule
from .single_run import Run, as_inner_fit, n_labels, prepare_rows, with_grid
from .splits import split_rows


def fit_rbm(
    plan: RBMPlan,
    rows: Rows,
    validation: Rows | None,
    previous: RBMResult | None,
    task: Task,
    *,
    partial: bool = False,
) -> RBMResult:
    """Train an RBM, or continue the ``previous`` one; if ``partial``, for one epoch."""
    # Split the rows, and resolve what needs no search.
    rows = rows.viewed_on_host()
    plan = with_grid(plan, rows, previous.grid if previous else None)
    start, seeds = _start(previous, plan.grid, plan.given["random_state"])
    validation = validation and validation.viewed_on_host()
    kept, held_out = split_rows(plan.given, rows, validation, seeds[0])
    kept = kept.joined(rows.unlabelled())
    data = prepare_rows(plan, kept, held_out, start.state if start else None)
    shape, settings = _resolve(plan, data, previous, partial=partial)
    calibrates = _calibrates(settings, data, continues=bool(previous), partial=partial)

    # Search the rest on folds.
    n_sums = affordable_sums(data, plan.deadline)
    if n_sums < SUMS_FOR_A_SCORE:
        settings = replace(settings, linear_score=False)
    score = LinearScore.of(data, settings, seeds[0])
    choice = Choice(settings, plan.grid)
    if n_sums >= 1 and not (partial or previous):
        needs_quantiles = bool(plan.grid) and not (held_out or plan.is_layer)
        choice = search_settings(
            plan,
            kept,
            shape,
            settings,
            score,
            seeds[0],
            chooses_epochs=not held_out,
            calibrates=calibrates and needs_quantiles,
        )

    # Train on all rows, and calibrate. Callbacks see calibrated models too.
    calibration = Calibration(plan, rows, held_out, choice.grid) if calibrates else None
    if calibration:
        plan = replace(plan, observer=plan.observer.after(calibration))
    data = score.added_to(data) if score else data
    run = Run(plan, choice.settings, data, _monitor(plan, previous), seeds, start)
    result = replace(run.train(task), fold_models=choice.fold_models)
    return calibration(result) if calibration else result


def _resolve(
    plan: RBMPlan, data: TrainingSet, previous: RBMResult | None, *, partial: bool
) -> tuple[DataShape, RBMSettings]:
    shape = DataShape.of(
        plan.defaults, data.statistics, n_labels(plan), data.n_unlabelled
    )
    settings = rbm_settings(
        plan.given,
        shape,
        max(len(data.labelled), len(data.unlabelled)),
        previous.checkpoint.model if previous else None,
        partial=partial,
        prior_lasso=_prior_lasso(previous),
    )
    is_mostly_zeros = lazy_sparseness(settings, data) > 0
    return replace(shape, is_mostly_zeros=is_mostly_zeros), settings


def _calibrates(
    settings: RBMSettings, data: TrainingSet, *, continues: bool, partial: bool
) -> bool:
    # A stream's latest rows alone say little of the totals.
    has_seen_more = data.statistics.n_rows > len(data.labelled) + len(data.unlabelled)
    is_trained = bool(data.labelled and (settings.n_epochs or continues))
    return settings.calibrate and is_trained and not (partial and has_seen_more)


def _monitor(plan: RBMPlan, previous: RBMResult | None) -> Monitor:
    monitor = replace(stopping_rule(plan.given), deadline=plan.deadline)
    if previous:
        earlier = previous.history
        monitor.history = History(
            earlier.losses, earlier.validation_losses, earlier.curves
        )
    return monitor


def fit_inner_rbm(plan: RBMPlan, rows: Rows, task: Task) -> RBMResult:
    """Fit an RBM as one ``task`` of a larger model."""
    own = rows if plan.has_labels else rows.without_labels()
    return as_inner_fit(
        plan, rows, task, lambda inner: fit_rbm(plan, own, None, None, inner)
    )


def _prior_lasso(previous: RBMResult | None) -> float | None:
    """The lasso of the model to continue, times the rows that it had."""
    if previous is None:
        return None
    state = previous.checkpoint.state
    return previous.group_lasso * (state.statistics.n_rows - state.n_unlabelled)


def _start(
    previous: RBMResult | None, grid: Grid | None, random_state: Any
) -> tuple[Checkpoint | None, list[int]]:
    """The model to continue, on the target's new bins, and the run's two seeds.

    Another integer seed gives it other draws, but the same rows stay held out.
    """
    if previous is None:
        return None, draw_seeds(random_state, 2)
    start = unbalanced(previous.checkpoint)
    if previous.grid and grid:
        start = with_new_grid(start, previous.grid, grid)
    split_seed, seed = previous.seeds
    if (
        isinstance(random_state, Integral)
        and (new := draw_seeds(random_state, 2)[1]) != seed
    ):
        state = replace(start.state, rng_state=TrainingNoise(new).state)
        return replace(start, state=state), [split_seed, new]
    return start, previous.seeds
