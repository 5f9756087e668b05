"""Fine-tuning a plain RBM to infer values that are hidden from it."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from .._checks import Parameters
from .._devices import place
from .._encoding.reader import Reader
from .._kernels.elementary import group_totals
from .._kernels.products import to_dense
from .._kernels.random import Generator
from .._network.stacking import Frozen, LayerPlan, LayerResult, fit_layer
from .._rbm.basis import Basis
from .._rbm.batch import Batch
from .._rbm.completion import loss_gradient
from .._rbm.energy import RBM, MeanField
from .._rbm.groups import groups_of, without_states
from .._rows.batches import Batches
from .._rows.rows import Rows, ScaledRows
from .._runtime.tasks import Observer, Task
from .._solvers.stochastic import Gradient, fine_tuning_adam
from .._tuning import auto
from .._tuning.committee import CommitteeResult
from .._typing import Array
from .bases import constant_weights, group_lasso, input_basis
from .monitor import History, Monitor
from .records import Checkpoint, RBMPlan
from .trainer import Trainer

# The largest share of cells to hide in rows with missing ones. It is small, since those
# already show how many to expect.
_MOST_HIDDEN_IF_INCOMPLETE = 0.25


@dataclass(frozen=True)
class ImputerResult:
    """The RBM, and any copy of it that is ``fine_tuned`` to infer missing values."""

    rbm: LayerResult
    fine_tuned: Checkpoint | None
    history: History


def fit_imputer(
    plan: LayerPlan,
    given: Parameters,
    rows: Rows,
    reader: Reader,
    seed: int,
    task: Task,
    observer: Observer,
) -> ImputerResult:
    """Train an RBM on the rows of this ``reader``, and fine-tune it."""
    absences = reader.encoding.absences if reader.encoding else None
    task_defaults = auto.COMPLETION if absences is None else auto.TABLE_COMPLETION
    shape = auto.DataShape.of(task_defaults, rows.statistics)
    usual = auto.max_iter(shape, len(rows), task_defaults.batch_size)
    own_inference = given.flag("sample_posterior") or isinstance(plan, Frozen)
    n_epochs = given.integer("max_iter", 0, 0 if own_inference else usual)
    if n_epochs and absences is not None and isinstance(plan, RBMPlan):
        plan = replace(plan, task=auto.TABLE_START)
    rbm = fit_layer(plan, rows, task.begin_fit(2))
    monitor = Monitor()

    def finish(tuned: Checkpoint | None) -> ImputerResult:
        return ImputerResult(rbm, tuned, deepcopy(monitor.history))

    with (
        task.running("fine-tuning", n_epochs) as run,
        monitor.reporting(run, n_epochs, observer, finish),
    ):
        if not n_epochs:
            return finish(None)
        assert not isinstance(rbm, CommitteeResult)
        host = rows.viewed_on_host()
        rng = Generator(seed)
        trainer = CompletionTrainer(
            task_defaults,
            rbm.checkpoint,
            host,
            n_epochs,
            monitor,
            rng,
            absences,
            reader.derived.members,
        )
        return finish(trainer.finish())


class CompletionTrainer(Trainer[Checkpoint]):
    """Its result is a network in an RBM's shape, and no longer a model of the rows.

    The states ``absences`` count as missing. Each of the last columns is hidden with
    any that it is ``derived_from``.
    """

    def __init__(
        self,
        settings: auto.Defaults,
        start: Checkpoint,
        rows: Rows,
        n_epochs: int,
        monitor: Monitor,
        rng: Generator,
        absences: Array | None = None,
        derived_from: Sequence[list[int]] = (),
    ) -> None:
        state = start.state
        scaling = state.scaling
        dtype = state.moments.dtype
        mean = state.statistics.mean
        basis = None
        if absences is None and state.statistics.n_missing:
            settings = replace(settings, most_dropout=_MOST_HIDDEN_IF_INCOMPLETE)
        rbm = RBM.from_unscaled(start.model.with_variances(), scaling, dtype)
        means = scaling.transform_row(mean, dtype)
        rbm = replace(rbm, mean_field=MeanField(means, settings.mean_field_steps))
        if absences is not None and (by_row := input_basis(rows, mean, dtype)):
            rbm = without_states(rbm, absences)
            basis = Basis([(by_row, 0, rbm.parameters.shape[1])])
            by_row.centre(rbm.parameters.weights, rbm.parameters.hidden_bias)
        rbm, basis, self._columns = place((rbm, basis, scaling.columns), rows.X)
        parameters = rbm.parameters
        solver = fine_tuning_adam(
            parameters, settings.fastest_rate, settings.prior / len(rows)
        )
        solver.basis = basis
        zeroed = constant_weights(state.statistics, parameters.weights)
        solver.zeroed = place(zeroed, rows.X)
        strength = settings.lasso / len(rows)
        solver.lasso = group_lasso(strength, state.statistics, parameters)
        batches = Batches(ScaledRows(rows, scaling, dtype), settings.batch_size, rng)
        super().__init__(parameters.vector, batches, solver, monitor, n_epochs)
        self._settings = settings
        self._state = state
        self._rbm = rbm
        self._rng = rng
        self._absences = absences
        self._derived_from = derived_from
        self._gradient = parameters.astype(dtype)

    def gradient(self, batch: Batch) -> Gradient:
        most_hidden = self._settings.most_dropout
        n_columns = int(self._state.scaling.columns[-1]) + 1
        values = to_dense(batch.inputs)
        draws = self._rng.uniform(values[:, :n_columns])
        first_derived = n_columns - len(self._derived_from)
        for j, members in enumerate(self._derived_from, first_derived):
            draws[:, j] = draws[:, members].min(axis=1)
        if self._absences is not None:
            bounds = groups_of(self._rbm).bounds
            absent = group_totals(values * self._absences, bounds) > 0
            values = np.where(absent, np.nan, values)
            draws = draws.take(self._columns, axis=1)
        cells = draws < most_hidden * self._rng.uniform(values[:, :1])
        per_row = 1 if self.solver.basis else n_columns
        weights = batch.weights / (len(values) * per_row * most_hidden / 2)
        loss = loss_gradient(self._rbm, values, cells, weights, self._gradient)
        return Gradient(loss / (n_columns / per_row), self._gradient.vector)

    def checkpoint(self) -> Checkpoint:
        n_steps = self._settings.mean_field_steps
        return Checkpoint.of(self._rbm.parameters, self._state, n_steps)
