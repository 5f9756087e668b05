"""Fine-tuning a plain RBM to infer values that are hidden from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._devices import place
from .._kernels.elementary import group_totals
from .._kernels.products import to_dense
from .._kernels.random import Generator
from .._rbm.basis import Basis
from .._rbm.batch import Batch
from .._rbm.completion import loss_gradient
from .._rbm.energy import RBM, MeanField
from .._rbm.groups import groups_of, without_states
from .._rows.batches import Batches
from .._rows.rows import Rows, ScaledRows
from .._solvers.stochastic import Gradient, fine_tuning_adam
from .._typing import Array
from .bases import constant_weights, group_lasso, input_basis
from .monitor import Monitor
from .records import Checkpoint
from .trainer import Trainer

# The largest share of cells to hide in rows with missing ones. It is small, since those
# already show how many to expect.
_MOST_HIDDEN_IF_INCOMPLETE = 0.25


@dataclass(frozen=True)
class CompletionSettings:
    """Each row hides a share of its cells that is uniform up to ``most_hidden``."""

    batch_size: int
    learning_rate: float
    weight_decay: float
    group_lasso: float
    most_hidden: float
    mean_field_steps: int


class CompletionTrainer(Trainer[Checkpoint]):
    """Its result is a network in an RBM's shape, and no longer a model of the rows.

    The states ``absences`` count as missing. Each of the last columns is hidden with
    any that it is ``derived_from``.
    """

    def __init__(
        self,
        settings: CompletionSettings,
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
            settings = replace(settings, most_hidden=_MOST_HIDDEN_IF_INCOMPLETE)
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
            parameters, settings.learning_rate, settings.weight_decay
        )
        solver.basis = basis
        zeroed = constant_weights(state.statistics, parameters.weights)
        solver.zeroed = place(zeroed, rows.X)
        solver.lasso = group_lasso(settings.group_lasso, state.statistics, parameters)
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
        most_hidden = self._settings.most_hidden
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
