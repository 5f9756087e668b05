"""Fitting one RBM. Every other model is trained through this."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from .._checks import draw_seeds
from .._data.encoding import check_bin_count
from .._data.labels import weigh_classes
from .._data.rows import Rows
from .._data.target import learn_grid
from .._inference.table import training_codes
from .._kernels.random import Generator
from .._models.distribution import Grid
from .._runtime.tasks import Task
from .auto import DataShape
from .continuation import with_new_grid
from .descent import descend
from .monitor import History
from .records import Checkpoint, RBMPlan, RBMResult
from .settings import chooses_epochs, rbm_settings, stopping_rule
from .splits import split_rows, training_set
from .trial import tried_epochs


def fit_rbm(
    plan: RBMPlan,
    rows: Rows,
    validation: Rows | None,
    previous: RBMResult | None,
    task: Task,
    *,
    partial: bool = False,
    reference: Sequence[float] | None = None,
) -> RBMResult:
    """Train an RBM, or continue the ``previous`` one; if ``partial``, for one epoch.

    A fold model has a ``reference``: the best validation curve on its fold so far,
    which may be empty. It is pruned if it falls far behind that.
    """
    given = plan.given
    rows = rows.viewed_on_host()
    validation = validation and validation.viewed_on_host()
    monitor = replace(
        stopping_rule(given), tracks=reference is None, reference=reference or ()
    )
    grid = target_grid(plan, rows, previous.grid if previous else None)
    start, seeds = _start(previous, grid, given["random_state"])
    if previous:
        earlier = previous.history
        monitor.history = History(
            earlier.losses, earlier.validation_losses, earlier.curves
        )

    labelled, validation = split_rows(given, rows, validation, seeds[0])
    labelled, validation = weigh_classes(
        given.get("class_weight"), plan.classes, labelled, validation
    )
    unlabelled = rows[:0] if given.get("unlabeled_weight") == 0 else rows.unlabelled()
    state = start.state if start else None
    data = training_set(labelled, unlabelled, validation, state, plan.population, grid)
    shape = DataShape.of(
        plan.task, data.statistics, n_labels(plan, grid), data.n_unlabelled
    )
    n_rows = max(len(labelled), len(unlabelled))
    settings = rbm_settings(
        given, shape, n_rows, start.model if start else None, partial=partial
    )
    if not (partial or validation) and chooses_epochs(given, settings, shape):
        settings = replace(settings, n_epochs=tried_epochs(settings, data, seeds[0]))

    def finish(checkpoint: Checkpoint) -> RBMResult:
        history = deepcopy(monitor.history)
        codes = None
        if plan.task.chain_lifetime:
            rng = Generator(seeds[1] + len(history.losses))
            n_seen = checkpoint.state.statistics.n_rows
            earlier = previous.codes if previous else None
            codes = training_codes(checkpoint.model, rows, earlier, n_seen, rng)
        return RBMResult(
            checkpoint, history, seeds, grid, codes, settings, plan.parameters
        )

    run = task.begin_fit(settings.n_epochs)
    with monitor.reporting(run, settings.n_epochs, plan.observer, finish):
        return finish(descend(settings, data, monitor, start, seeds[1]))


def fit_inner_rbm(
    plan: RBMPlan,
    rows: Rows,
    task: Task,
    validation: Rows | None = None,
    reference: Sequence[float] | None = None,
) -> RBMResult:
    """Fit an RBM as one ``task`` of a larger model."""
    own = rows if plan.has_labels else rows.without_labels()
    return task.delegate(
        plan.observer,
        plan.parameters,
        lambda: callback_data(rows),
        lambda inner: fit_rbm(plan, own, validation, None, inner, reference=reference),
    )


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


def _start(
    previous: RBMResult | None, grid: Grid | None, random_state: Any
) -> tuple[Checkpoint | None, list[int]]:
    """The model to continue, on the target's new bins, and the run's two seeds.

    Another integer seed gives it other draws, but the same rows stay held out.
    """
    if previous is None:
        return None, draw_seeds(random_state, 2)
    start = previous.checkpoint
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
