"""Fitting one RBM: search what is "auto", train on all rows, and calibrate."""

from dataclasses import replace
from numbers import Integral
from typing import Any

from .._checks import draw_seeds
from .._kernels.random import TrainingNoise
from .._rbm.distribution import Grid
from .._rows.rows import Rows
from .._runtime.tasks import Task
from .._training.monitor import History
from .._training.products import lazy_sparseness
from .._training.records import Checkpoint, RBMPlan, RBMResult
from .._whole_table.drawing_aids import ready_to_draw
from .auto import DataShape
from .calibration import balanced, calibrated_grid, labels_to_balance, unbalanced
from .choice import Choice, search_settings
from .continuation import with_new_grid
from .linear_score import SUMS_FOR_A_SCORE, LinearScore, affordable_sums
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
    given = plan.given
    rows = rows.viewed_on_host()
    validation = validation and validation.viewed_on_host()
    plan = with_grid(plan, rows, previous.grid if previous else None)
    grid = plan.grid
    start, seeds = _start(previous, grid, given["random_state"])
    monitor = replace(stopping_rule(given), deadline=plan.deadline)
    if previous:
        earlier = previous.history
        monitor.history = History(
            earlier.losses, earlier.validation_losses, earlier.curves
        )
    kept, held_out = split_rows(given, rows, validation, seeds[0])
    kept = kept.joined(rows.unlabelled())
    data = prepare_rows(plan, kept, held_out, start.state if start else None)
    shape = DataShape.of(plan.task, data.statistics, n_labels(plan), data.n_unlabelled)
    n_rows = max(len(data.labelled), len(data.unlabelled))
    settings = rbm_settings(
        given,
        shape,
        n_rows,
        start.model if start else None,
        partial=partial,
        prior_lasso=_prior_lasso(previous),
    )
    # A stream's latest rows alone say little of the totals.
    seen_more = data.statistics.n_rows > len(data.labelled) + len(data.unlabelled)
    calibrates = (
        settings.calibrate
        and bool(settings.n_epochs or previous)
        and bool(data.labelled)
        and not (partial and seen_more)
    )
    shape = replace(shape, is_mostly_zeros=lazy_sparseness(settings, data) > 0)
    n_sums = affordable_sums(data, plan.deadline)
    if n_sums < SUMS_FOR_A_SCORE:
        settings = replace(settings, linear_score=False)
    score = LinearScore.of(data, settings, seeds[0])
    choice = Choice(settings, grid)
    if n_sums >= 1 and not (partial or previous):
        needs_levels = bool(grid) and calibrates and not (held_out or plan.is_layer)
        choice = search_settings(
            plan,
            kept,
            shape,
            settings,
            score,
            seeds[0],
            chooses_epochs=not held_out,
            calibrates=needs_levels,
        )
    grid = choice.grid
    if grid and calibrates:
        full = rows.for_totals()
        grid = grid.with_means(full.labels, full.weights)

    def complete(result: RBMResult) -> RBMResult:
        result = replace(result, grid=grid)
        if calibrates:
            (checkpoint,) = balanced([result.checkpoint], labels_to_balance(plan, rows))
            result = replace(result, checkpoint=checkpoint)
            if grid and held_out:
                result = replace(
                    result, grid=calibrated_grid(grid, [(checkpoint.model, held_out)])
                )
        if plan.task.whole_table:
            result = ready_to_draw(result, rows, previous, partial=partial)
        return result

    data = score.added_to(data) if score else data
    run = Run(plan, choice.settings, data, monitor, seeds, start)
    return replace(run.train(task, complete), fold_models=choice.fold_models)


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
