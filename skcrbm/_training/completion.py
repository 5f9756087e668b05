"""Fine-tuning a plain RBM to infer values that are hidden from it."""

from dataclasses import dataclass, replace

import numpy as np

from .._data.rows import Rows, ScaledRows
from .._devices import place
from .._kernels.elementary import group_totals
from .._kernels.products import to_dense
from .._kernels.random import Generator
from .._models.basis import Basis
from .._models.batch import Batch
from .._models.completion import loss_gradient
from .._models.rbm import RBM, MeanField
from .._models.table import groups_of, without_states
from .._solvers.stochastic import Gradient
from .._typing import Array
from .bases import input_basis
from .epochs import Epochs, fine_tune_by_adam
from .monitor import Monitor
from .records import Checkpoint

BATCH_SIZE = 64


@dataclass(frozen=True)
class _Recipe:
    """A row hides a share of its cells that is uniform up to ``most_hidden``."""

    n_steps: int
    learning_rate: float
    decay_rows: float
    most_hidden: float


_COMPLETE_NUMBERS = _Recipe(2, 0.01, 0.01, 0.7)
# Where some cells are missing, they already show how many to expect.
_NUMBERS = replace(_COMPLETE_NUMBERS, most_hidden=0.25)
# Groups have many more weights for as many cells.
_TABLE = _Recipe(1, 0.005, 5.0, 0.4)


def fine_tune_completion(
    start: Checkpoint,
    rows: Rows,
    n_epochs: int,
    monitor: Monitor,
    rng: Generator,
    absences: Array | None = None,
) -> Checkpoint:
    """The result is a network in an RBM's shape, and no longer a model of the rows.

    In a whole table, a cell in one of the states ``absences`` counts as missing.
    """
    state, basis = start.state, None
    scaling, dtype, mean = state.scaling, state.moments.dtype, state.statistics.mean
    recipe = _NUMBERS if state.statistics.n_missing else _COMPLETE_NUMBERS
    recipe = recipe if absences is None else _TABLE
    rbm = RBM.from_unscaled(start.model.with_variances(), scaling, dtype)
    rbm = replace(
        rbm, mean_field=MeanField(scaling.transform_row(mean, dtype), recipe.n_steps)
    )
    if absences is not None and (by_row := input_basis(rows, mean, dtype)):
        rbm, basis = (
            without_states(rbm, absences),
            Basis([(by_row, 0, rbm.parameters.shape[1])]),
        )
        by_row.centre(rbm.parameters.weights, rbm.parameters.hidden_bias)
    rbm, basis, columns = place((rbm, basis, scaling.columns), rows.X)
    gradient, n_columns = rbm.parameters.astype(dtype), int(scaling.columns[-1]) + 1

    def batch_gradient(batch: Batch) -> Gradient:
        values = to_dense(batch.inputs)
        draws = rng.uniform(values[:, :n_columns])
        if absences is not None:
            blank = group_totals(values * absences, groups_of(rbm).bounds) > 0
            values, draws = np.where(blank, np.nan, values), draws.take(columns, axis=1)
        cells = draws < recipe.most_hidden * rng.uniform(values[:, :1])
        per_row = 1 if basis else n_columns
        weights = batch.weights / (len(values) * per_row * recipe.most_hidden / 2)
        loss = loss_gradient(rbm, values, cells, weights, gradient)
        return Gradient(loss / (n_columns / per_row), gradient.vector)

    def checkpoint(_: Array) -> Checkpoint:
        return Checkpoint.of(rbm.parameters, state, recipe.n_steps)

    monitor.start(checkpoint)
    epochs = Epochs(ScaledRows(rows, scaling, dtype), n_epochs, BATCH_SIZE, rng)
    rates = recipe.learning_rate, recipe.decay_rows / len(rows)
    fine_tune_by_adam(batch_gradient, rbm.parameters, epochs, monitor, *rates, basis)
    return checkpoint(rbm.parameters.vector)
