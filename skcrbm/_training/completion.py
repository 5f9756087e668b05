"""Fine-tuning a plain RBM to infer values that are hidden from it."""

from dataclasses import replace

from .._devices import place, to_host
from .._kernels.noise import Noise
from .._kernels.products import to_dense
from .._models.batch import Batch
from .._models.completion import loss_gradient
from .._models.rbm import RBM, MeanField
from .._typing import Array
from .epochs import fine_tune_by_adam
from .monitor import Monitor
from .rbm_records import Checkpoint
from .rows import CodedRows, Rows

MEAN_FIELD_STEPS = 2
BATCH_SIZE = 64
_LEARNING_RATE = 0.01
_WEIGHT_DECAY_ROWS = 0.01
# A row hides a share of its cells that is uniform up to this. Where it has holes of its
# own, they already show how many to expect.
_MOST_HIDDEN = 0.7
_MOST_HIDDEN_BESIDE_HOLES = 0.25


def fine_tune_completion(
    start: Checkpoint, rows: Rows, n_epochs: int, monitor: Monitor, noise: Noise
) -> Checkpoint:
    """The result is a network in an RBM's shape, and no longer a model of the rows."""
    coding, dtype = start.coding, start.moments.dtype
    means = coding.encode_row(start.statistics.mean, dtype)
    rbm = RBM.from_folded(start.folded, coding, dtype)
    rbm = place(replace(rbm, mean_field=MeanField(means, MEAN_FIELD_STEPS)), rows.X)
    gradient = rbm.parameters.astype(dtype)
    most = _MOST_HIDDEN_BESIDE_HOLES if start.statistics.n_holes else _MOST_HIDDEN

    def batch_gradient(batch: Batch) -> tuple[float, Array]:
        values = to_dense(batch.inputs)
        cells = noise.uniform(values) < most * noise.uniform(values[:, :1])
        weights = batch.weights / (values.size * most / 2)
        return loss_gradient(rbm, values, cells, weights, gradient), gradient.vector

    def checkpoint(_: Array) -> Checkpoint:
        return replace(start, folded=coding.fold_rbm(to_host(rbm.parameters)))

    monitor.start(checkpoint)
    fine_tune_by_adam(
        batch_gradient,
        rbm.parameters,
        CodedRows(rows, coding, dtype),
        monitor,
        noise,
        learning_rate=_LEARNING_RATE,
        weight_decay=_WEIGHT_DECAY_ROWS / len(rows),
        n_epochs=n_epochs,
        batch_size=BATCH_SIZE,
    )
    return checkpoint(rbm.parameters.vector)
