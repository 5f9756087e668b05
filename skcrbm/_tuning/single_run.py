"""One run of an RBM whose settings are resolved: its rows, epochs and result."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._encoding.column_choice import check_bin_count
from .._encoding.target import learn_grid
from .._rbm.distribution import Grid
from .._rbm.monotone import unit_signs
from .._rows.class_weights import weigh_classes
from .._rows.rows import Rows
from .._runtime.tasks import Task
from .._training.monitor import Monitor
from .._training.rbm_trainer import RBMTrainer
from .._training.records import Checkpoint, RBMSettings, TrainingSet, TrainingState
from .calibration import with_reliability
from .plans import RBMPlan, RBMResult
from .splits import training_set


@dataclass(frozen=True)
class Run:
    """An RBM to train on ``data``, from any ``start``, until ``monitor`` stops it."""

    plan: RBMPlan
    settings: RBMSettings
    data: TrainingSet
    monitor: Monitor
    seeds: list[int]
    start: Checkpoint | None = None

    def begin(self) -> RBMTrainer:
        return RBMTrainer(
            self.settings, self.data, self.monitor, self.start, self.seeds[1]
        )

    def train(self, task: Task) -> RBMResult:
        """Run the epochs."""
        settings = self.settings
        n_epochs = settings.n_epochs
        run = task.begin_fit(n_epochs)
        label = f"alpha={settings.objective.alpha:.3g}" if settings.n_classes else ""
        with self.monitor.reporting(
            run, n_epochs, self.plan.observer, self._result, label
        ):
            return self._result(self.begin().finish())

    def _result(self, checkpoint: Checkpoint) -> RBMResult:
        data = self.data
        if data.signs is not None:
            # An inferred value could move against a column's constraint.
            model = replace(checkpoint.model, reliability=np.zeros(len(data.signs)))
            checkpoint = replace(checkpoint, model=model)
        elif self.settings.n_classes and self.settings.mean_field_steps:
            rows = data.labelled.changed(scores=None).joined(data.unlabelled)
            checkpoint = with_reliability(checkpoint, rows)
        history = deepcopy(self.monitor.history)
        return RBMResult(
            checkpoint,
            history,
            self.seeds,
            data.grid,
            self.settings,
            self.plan.parameters,
        )


def as_inner_fit(
    plan: RBMPlan, rows: Rows, task: Task, fit: Callable[[Task], RBMResult]
) -> RBMResult:
    """Have callbacks see ``fit`` as an RBM's, and as one ``task`` of a larger model."""
    return task.delegate(
        plan.observer, plan.parameters, lambda: callback_data(rows), fit
    )


def callback_data(rows: Rows) -> dict[str, Any]:
    """Callbacks get the whole matrix, in which the other rows have no weight."""
    weights = np.bincount(rows.index, rows.weights, rows.X.shape[0])
    return {"X": rows.X, "metadata": {"sample_weight": weights}}


def prepare_rows(
    plan: RBMPlan, rows: Rows, held_out: Rows | None, state: TrainingState | None = None
) -> TrainingSet:
    """The rows of a run, with class weights, on the plan's grid, and with its signs."""
    given = plan.given
    labelled, held_out = weigh_classes(
        given.get("class_weight"), plan.classes, rows.labelled(), held_out
    )
    unlabelled = rows[:0] if given.get("unlabeled_weight") == 0 else rows.unlabelled()
    data = training_set(
        labelled, unlabelled, held_out, state, plan.population, plan.grid
    )
    if plan.signs is None:
        return data
    return replace(data, signs=unit_signs(plan.signs, rows.layout))


def with_grid(plan: RBMPlan, rows: Rows, earlier: Grid | None = None) -> RBMPlan:
    """The plan with bins for a regression's target."""
    if plan.defaults.target != "bins" or plan.grid:
        return plan
    n_asked = None
    if not plan.given.is_auto("n_target_bins"):
        n_asked = check_bin_count(plan.given["n_target_bins"], "n_target_bins")
    full = rows.for_totals()
    return replace(plan, grid=learn_grid(full.labels, full.weights, n_asked, earlier))


def n_labels(plan: RBMPlan) -> int:
    """The states of the label layer. A target has two bins until it has a grid."""
    if plan.classes is not None:
        return len(plan.classes)
    return len(plan.grid.counts) if plan.grid else 2 * plan.has_labels
