"""Fitting one RBM. Every other model is trained through this."""

import math
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Integral
from time import perf_counter
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from .._checks import draw_seeds
from .._data.encoding import check_bin_count
from .._data.labels import weigh_classes
from .._data.reader import Reader
from .._data.rows import Rows
from .._data.target import learn_grid
from .._data.target_knots import with_own_knots
from .._inference.pairs import UnseenPairs
from .._inference.table import training_codes
from .._kernels.random import Generator
from .._models.distribution import Grid
from .._models.monotone import unit_signs
from .._runtime.tasks import Observer, Task
from .._typing import Array
from . import auto
from .auto import DataShape
from .calibration import balanced, calibrated_grid, unbalanced, with_reliability
from .continuation import with_new_grid
from .descent import descend
from .monitor import History, Monitor, exceeds
from .records import Checkpoint, RBMPlan, RBMResult, RBMSettings
from .settings import rbm_settings, stopping_rule, validates
from .splits import Fold, group_numbers, make_folds, on_grid, split_rows, training_set

# A held-out loss within this share of the least is as good.
_AS_GOOD = 0.005
# A small table is cheap, so more of its five folds are run, until so many rows or
# groups were held out.
_ENOUGH_HELD_OUT = 300


@dataclass(frozen=True)
class HeldOutRun:
    """One RBM that trains on a fold's first rows; ``monitor`` watches the others."""

    plan: RBMPlan
    fold: Fold
    monitor: Monitor
    task: Task


def fit_rbm(
    plan: RBMPlan,
    rows: Rows,
    validation: Rows | None,
    previous: RBMResult | None,
    task: Task,
    *,
    partial: bool = False,
    monitor: Monitor | None = None,
) -> RBMResult:
    """Train an RBM, or continue the ``previous`` one; if ``partial``, for one epoch."""
    given = plan.given
    rows = rows.viewed_on_host()
    validation = validation and validation.viewed_on_host()
    watcher = monitor or stopping_rule(given)
    watcher.deadline = plan.deadline
    grid = target_grid(plan, rows, previous.grid if previous else None)
    start, seeds = _start(previous, grid, given["random_state"])
    if previous:
        earlier = previous.history
        watcher.history = History(
            earlier.losses, earlier.validation_losses, earlier.curves
        )

    kept, held_out = split_rows(given, rows, validation, seeds[0])
    reader = None
    if held_out and not (validation or plan.is_layer):
        reader, kept, held_out = with_own_knots(kept, held_out)
        rows = rows.like(kept)
    labelled, validation = weigh_classes(
        given.get("class_weight"), plan.classes, kept, held_out
    )
    unlabelled = rows[:0] if given.get("unlabeled_weight") == 0 else rows.unlabelled()
    state = start.state if start else None
    data = training_set(labelled, unlabelled, validation, state, plan.population, grid)
    if plan.signs is not None:
        data = replace(data, signs=unit_signs(plan.signs, rows.layout))
    shape = DataShape.of(
        plan.task, data.statistics, n_labels(plan, grid), data.n_unlabelled
    )
    n_rows = max(len(labelled), len(unlabelled))
    settings = rbm_settings(
        given, shape, n_rows, start.model if start else None, partial=partial
    )
    if not partial and validates(given, settings, shape):
        settings = _validated(
            replace(plan, grid=grid),
            kept.joined(unlabelled),
            settings,
            shape,
            seeds[0],
            not validation,
        )
    # A stream's latest rows alone say little of the totals.
    seen_more = partial and data.statistics.n_rows > len(labelled) + len(unlabelled)
    calibrates = (
        settings.calibrate
        and bool(settings.n_epochs or previous)
        and bool(labelled)
        and not seen_more
    )
    if grid and calibrates:
        grid = grid.with_means(rows.labels, rows.weights)
        if not (validation or partial or given["warm_start"] or plan.is_layer):
            same = _for_folds(replace(plan, grid=grid), settings)
            grid = calibrated_on_folds(grid, _fold_runs(same, rows, seeds[0]))

    def finish(checkpoint: Checkpoint) -> RBMResult:
        history = deepcopy(watcher.history)
        final_grid = grid
        if data.signs is not None:
            # An inferred value would move with a constrained column, in any direction.
            model = replace(checkpoint.model, reliability=np.zeros(len(data.signs)))
            checkpoint = replace(checkpoint, model=model)
        elif settings.n_classes and settings.mean_field_steps:
            checkpoint = with_reliability(checkpoint, rows)
        if calibrates:
            (checkpoint,) = balanced([checkpoint], labels_to_balance(plan, rows, grid))
            if grid and held_out:
                final_grid = calibrated_grid(grid, [(checkpoint.model, held_out)])
        codes = unseen = None
        if plan.task.chain_lifetime:
            rng = Generator(seeds[1] + len(history.losses))
            n_seen = checkpoint.state.statistics.n_rows
            earlier = previous.codes if previous else None
            codes = training_codes(checkpoint.model, rows, earlier, n_seen, rng)
            unseen = UnseenPairs()
            # Earlier rows may have had any pair.
            if not partial and n_seen <= len(rows):
                unseen = UnseenPairs.of(rows, checkpoint.state.scaling.columns)
        return RBMResult(
            checkpoint,
            history,
            seeds,
            final_grid,
            codes,
            settings,
            plan.parameters,
            reader,
            unseen,
        )

    run = task.begin_fit(settings.n_epochs)
    with watcher.reporting(run, settings.n_epochs, plan.observer, finish):
        return finish(descend(settings, data, watcher, start, seeds[1]))


def fit_inner_rbm(
    plan: RBMPlan,
    rows: Rows,
    task: Task,
    validation: Rows | None = None,
    monitor: Monitor | None = None,
) -> RBMResult:
    """Fit an RBM as one ``task`` of a larger model."""
    own = rows if plan.has_labels else rows.without_labels()
    return task.delegate(
        plan.observer,
        plan.parameters,
        lambda: callback_data(rows),
        lambda inner: fit_rbm(plan, own, validation, None, inner, monitor=monitor),
    )


def held_out_curves(
    runs: Iterable[HeldOutRun], n_jobs: int | None = 1
) -> Iterator[tuple[RBMResult, float]]:
    """Each run's result, with its held-out losses, and the seconds that it took."""
    return in_turns(map(delayed(_timed), runs), n_jobs)


def in_turns(jobs: Iterator[Any], n_jobs: int | None) -> Iterator[Any]:
    """Prepare one job for each worker at a time, and yield the results in order.

    Not every backend of joblib can yield them by itself.
    """
    while turn := list(islice(jobs, effective_n_jobs(n_jobs))):
        yield from Parallel(n_jobs, batch_size=1)(turn)


class OwnFold:
    """A fold, and the ``reader`` with the knots that its training rows place."""

    def __init__(self, fold: Fold) -> None:
        self._kept, self._held = fold
        knots = self._kept.knots
        self.reader: Reader | None = knots and knots.reader(knots.find(self._kept))

    def encoded(self) -> Fold:
        """Encode the fold anew. A kept copy for every fold would fill the memory."""
        kept = self._kept
        if self.reader:
            kept = kept.knots.encode(self.reader, kept)
        return kept.changed(knots=None), self._held.like(kept).changed(knots=None)


def labels_to_balance(plan: RBMPlan, rows: Rows, grid: Grid | None) -> Rows:
    """All the labelled rows, with any class weights."""
    weighted, _ = weigh_classes(
        plan.given.get("class_weight"), plan.classes, rows.labelled(), None
    )
    return on_grid(weighted, grid)


def callback_data(rows: Rows) -> dict[str, Any]:
    """Callbacks get the whole matrix, in which the other rows have no weight."""
    weights = np.bincount(rows.index, rows.weights, rows.X.shape[0])
    return {"X": rows.X, "metadata": {"sample_weight": weights}}


def target_grid(plan: RBMPlan, rows: Rows, earlier: Grid | None = None) -> Grid | None:
    if plan.grid or "n_target_bins" not in plan.given:
        return plan.grid
    n_asked = None
    if not plan.given.is_auto("n_target_bins"):
        n_asked = check_bin_count(plan.given["n_target_bins"], "n_target_bins")
    return learn_grid(rows.labels, rows.weights, n_asked, earlier)


def n_labels(plan: RBMPlan, grid: Grid | None) -> int:
    """The states of the label layer.

    A target has at least two bins, once it has any.
    """
    if plan.classes is not None:
        return len(plan.classes)
    return len(grid.counts) if grid else 2 * plan.has_labels


def _timed(run: HeldOutRun) -> tuple[RBMResult, float]:
    start = perf_counter()
    result = fit_inner_rbm(run.plan, run.fold[0], run.task, run.fold[1], run.monitor)
    return result, perf_counter() - start


def _for_folds(plan: RBMPlan, settings: RBMSettings) -> RBMPlan:
    """The plan with "auto" resolved, for silent runs on part of the rows."""
    resolved = {
        "n_components": settings.n_hidden,
        "batch_size": settings.batch_size,
        "weight_decay": settings.weight_decay,
        "group_lasso": settings.group_lasso,
        "max_iter": settings.n_epochs,
        "alpha": settings.objective.alpha,
        "input_dropout": settings.input_dropout,
        "learning_rate": settings.learning_rate,
        "early_stopping": "auto",
        "calibrate": False,
    }
    parameters = {
        name: resolved.get(name, value) for name, value in plan.parameters.items()
    }
    return replace(plan, parameters=parameters, observer=Observer(None, vars))


def _some_folds(rows: Rows, seed: int) -> list[Fold]:
    folds = make_folds(rows, 5, seed)
    if not folds:
        return []
    first_rows, _ = group_numbers(folds[0][1])
    n_wanted = math.ceil(_ENOUGH_HELD_OUT / len(first_rows))
    return [OwnFold(fold).encoded() for fold in folds[:n_wanted]]


def _validated(
    plan: RBMPlan,
    rows: Rows,
    settings: RBMSettings,
    shape: DataShape,
    seed: int,
    runs_all_epochs: bool,
) -> RBMSettings:
    """Choose the group lasso and the epochs by held-out loss, where they are "auto"."""
    given = plan.given
    lassos = [settings.group_lasso]
    # With unlabelled rows the weights start small, and a lasso would keep them so.
    if plan.has_labels and given.is_auto("group_lasso") and not shape.n_unlabelled:
        lassos.append((1 - settings.objective.alpha) * auto.group_lasso(shape))
    chooses_epochs = runs_all_epochs and given.is_auto("max_iter")
    n_rows = max(len(rows) - shape.n_unlabelled, shape.n_unlabelled)
    budget = auto.max_iter(shape, n_rows, settings.batch_size)
    # A model that has not overfitted within half of its epochs gets them all.
    n_tried = min(math.ceil(budget / 2), settings.n_epochs)
    if not (n_tried and (chooses_epochs or len(lassos) > 1)):
        return settings
    folds = _some_folds(rows, seed)
    if not folds:
        return settings
    plan = _for_folds(plan, settings).with_parameters(
        max_iter=n_tried, learning_rate_schedule="constant", average=True
    )
    # The model that is kept gets as much time as all of these runs together.
    deadline = plan.deadline.share(1 / 2)
    curves = []
    for number, lasso in enumerate(lassos):
        own = replace(plan, deadline=deadline.share(1 / (len(lassos) - number)))
        own = own.with_parameters(group_lasso=lasso) if plan.has_labels else own
        curves.append(_mean_curve(own, folds, seed))
    best = int(np.argmin([curve.min() for curve in curves]))
    n_epochs = settings.n_epochs
    if chooses_epochs:
        n_epochs = _best_epochs(curves[best], n_tried, settings)
    return replace(settings, group_lasso=lassos[best], n_epochs=n_epochs)


def _mean_curve(plan: RBMPlan, folds: Sequence[Fold], seed: int) -> Array:
    """The held-out loss after each epoch. A run ends once it clearly overfits."""
    runs = (
        HeldOutRun(
            replace(
                plan.with_parameters(random_state=seed ^ k),
                deadline=plan.deadline.share(1 / (len(folds) - k)),
            ),
            fold,
            Monitor(stops_at_rise=True, tracks=False),
            Task(None),
        )
        for k, fold in enumerate(folds)
    )
    curves = [result.history.validation_losses for result, _ in held_out_curves(runs)]
    length = max(map(len, curves))
    return np.mean([np.pad(c, (0, length - len(c)), "edge") for c in curves], axis=0)


def _best_epochs(losses: Array, n_tried: int, settings: RBMSettings) -> int:
    """The largest epoch count whose held-out loss is within 0.5% of the minimum.

    If that is the last one tried, it is all of them. The log loss matters less the
    larger alpha is, so the count then moves towards all of them too.
    """
    # Unless the runs ended by overfitting, a low loss in the first epochs is luck.
    ran_on = len(losses) == n_tried > auto.FEWEST_TO_JUDGE
    least = losses[auto.FEWEST_TO_JUDGE - 1 if ran_on else 0 :].min()
    last = int(np.flatnonzero(~exceeds(losses, least, _AS_GOOD))[-1]) + 1
    if last == len(losses):
        return settings.n_epochs
    share = settings.objective.alpha if settings.n_classes else 0
    # A rate that falls over the second half covers three quarters of the way.
    slowing = 4 / 3 if settings.schedule == "linear" else 1
    return round((slowing * last) ** (1 - share) * settings.n_epochs**share)


def calibrated_on_folds(grid: Grid, runs: Iterable[tuple[RBMResult, Fold]]) -> Grid:
    """Each run's model is balanced on its fold's first rows, and judged on the rest."""
    return calibrated_grid(
        grid,
        (
            (balanced([result.checkpoint], on_grid(kept, grid))[0].model, held)
            for result, (kept, held) in runs
        ),
    )


def _fold_runs(
    plan: RBMPlan, rows: Rows, seed: int
) -> Iterator[tuple[RBMResult, Fold]]:
    """Models that train as the final one does, on four fifths of the rows."""
    for k, fold in enumerate(_some_folds(rows, seed)):
        seeded = plan.with_parameters(random_state=seed ^ k)
        yield fit_inner_rbm(seeded, fold[0], Task(None)), fold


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
        state = replace(start.state, rng_state=Generator(new).state)
        return replace(start, state=state), [split_seed, new]
    return start, previous.seeds
