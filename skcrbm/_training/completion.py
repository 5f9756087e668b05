"""Fine-tuning a plain RBM to infer values that are hidden from it."""

from dataclasses import replace

from .._data.rows import Rows, ScaledRows
from .._devices import place
from .._kernels.products import to_dense
from .._kernels.random import Generator
from .._models.batch import Batch
from .._models.completion import loss_gradient
from .._models.rbm import RBM, MeanField
from .._solvers.stochastic import Gradient
from .._typing import Array
from .epochs import Epochs, fine_tune_by_adam
from .monitor import Monitor
from .records import Checkpoint

_MEAN_FIELD_STEPS = 2
BATCH_SIZE = 64
_LEARNING_RATE = 0.01
_WEIGHT_DECAY_ROWS = 0.01
# A row hides a share of its cells that is uniform up to this. Where some are
# missing, they already show how many to expect.
_MOST_HIDDEN = 0.7
_MOST_HIDDEN_IF_SOME_ARE_MISSING = 0.25


def fine_tune_completion(
    start: Checkpoint, rows: Rows, n_epochs: int, monitor: Monitor, rng: Generator
) -> Checkpoint:
    """The result is a network in an RBM's shape, and no longer a model of the rows."""
    state = start.state
    scaling, dtype = state.scaling, state.moments.dtype
    means = scaling.transform_row(state.statistics.mean, dtype)
    rbm = RBM.from_unscaled(start.model.with_variances(), scaling, dtype)
    rbm = place(replace(rbm, mean_field=MeanField(means, _MEAN_FIELD_STEPS)), rows.X)
    gradient = rbm.parameters.astype(dtype)
    most = (
        _MOST_HIDDEN_IF_SOME_ARE_MISSING if state.statistics.n_missing else _MOST_HIDDEN
    )

    def batch_gradient(batch: Batch) -> Gradient:
        values = to_dense(batch.inputs)
        cells = rng.uniform(values) < most * rng.uniform(values[:, :1])
        weights = batch.weights / (values.size * most / 2)
        loss = loss_gradient(rbm, values, cells, weights, gradient)
        return Gradient(loss, gradient.vector)

    def checkpoint(_: Array) -> Checkpoint:
        return Checkpoint.of(rbm.parameters, state, _MEAN_FIELD_STEPS)

    monitor.start(checkpoint)
    epochs = Epochs(ScaledRows(rows, scaling, dtype), n_epochs, BATCH_SIZE, rng)
    rates = _LEARNING_RATE, _WEIGHT_DECAY_ROWS / len(rows)
    fine_tune_by_adam(batch_gradient, rbm.parameters, epochs, monitor, *rates)
    return checkpoint(rbm.parameters.vector)
