"""The one epoch loop."""

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from .._data.rows import ScaledRows
from .._devices import zeros
from .._kernels.elementary import slices
from .._kernels.products import SHARED_WEIGHTS
from .._kernels.random import Generator
from .._kernels.steps import Lasso
from .._models.basis import Basis
from .._models.batch import Batch
from .._models.parameters import NetworkParameters, RBMParameters
from .._runtime.threads import thread_count, unshared
from .._solvers.averaging import RunningAverage
from .._solvers.stochastic import Adam, Gradient, StochasticSolver
from .._typing import Array
from .monitor import Monitor

# Scaled inputs are near 1 in size, and a logistic unit saturates at about 20.
_DIVERGED_WEIGHT = 1e6
# Averaging is a pass over all weights, and successive steps hardly differ. Compiled
# runs take this many steps at once, so that they end where an average is due.
_STEPS_TO_AVERAGE = 8
# The value of Kingma and Ba (2015); fine-tuning has no ``momentum`` parameter.
_FINE_TUNING_BETA_1 = 0.9
# The fewest rows in a batch that repay threads, even in a model of few weights.
_SHARED_ROWS = 512

#: The factor of the learning rate, given the share of epochs still to run. "linear"
#: keeps the full rate for the first half, and then falls to zero to settle the noise.
SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda remaining: 1.0,
    "linear": lambda remaining: min(2 * remaining, 1.0),
}


@dataclass(frozen=True)
class Epochs:
    """``count`` passes over ``rows``, shuffled if there is a ``shuffler``."""

    rows: ScaledRows
    count: int
    batch_size: int
    shuffler: Generator | None
    schedule: str = "linear"


def each_epoch(
    loss_gradient: Callable[[Batch], Gradient],
    vector: Array,
    epochs: Epochs,
    solver: StochasticSolver,
    monitor: Monitor,
    average: RunningAverage | None = None,
    shortcut: Callable[[Batch], float | None] | None = None,
) -> Iterator[int]:
    """Update ``vector`` in place, until the epochs end or ``monitor`` stops them.

    It yields each epoch's number, so that several runs can advance together. The
    monitor sees the ``average`` if there is one. A ``shortcut`` may take the steps for
    several batches at once and return their summed loss, or decline with None.
    """
    learning_rate = solver.learning_rate
    rows = epochs.rows
    size = epochs.batch_size
    shuffler = epochs.shuffler if size < len(rows) else None
    n_at_once = _STEPS_TO_AVERAGE if shortcut else 1
    large = len(vector) >= SHARED_WEIGHTS or min(size, len(rows)) >= _SHARED_ROWS
    threads = nullcontext if large or thread_count() == 1 else unshared

    def take_steps(run: Batch) -> float:
        if shortcut and (total := shortcut(run)) is not None:
            return total
        total = 0.0
        for batch in (
            [run] if len(run) <= size else map(run.__getitem__, slices(len(run), size))
        ):
            gradient = loss_gradient(batch)
            solver.step(vector, gradient)
            total += gradient.loss * len(batch)
        return total

    def run_epoch(epoch: int) -> bool:
        """Whether the monitor then asks to stop."""
        share = SCHEDULES[epochs.schedule](1 - (epoch - 1) / epochs.count)
        solver.learning_rate = share * learning_rate
        total = 0.0
        n_rows = 0
        for run in rows.batches(n_at_once * size, shuffler):
            with threads():
                total += take_steps(run)
            n_rows += len(run)
            n_between = solver.steps_to_a_pass(_STEPS_TO_AVERAGE) * size
            if average and n_rows % n_between == 0:
                average.update(vector, solver.n_steps)
        solver.settle(vector)
        total = float(total)
        if not (math.isfinite(total) and np.abs(vector).max() < _DIVERGED_WEIGHT):
            raise ValueError(
                f"Training diverged in epoch {epoch}. Try a learning_rate below "
                f"{learning_rate:g}."
            )
        if average:
            average.update(vector, solver.n_steps)
        return monitor(average.vector if average else vector, total / n_rows, True)

    for epoch in range(1, epochs.count + 1):
        # An overflow on the way to divergence is reported as one clear error.
        with np.errstate(over="ignore", invalid="ignore"):
            stops = run_epoch(epoch)
        yield epoch
        if stops:
            return


def fine_tune_by_adam(
    loss_gradient: Callable[[Batch], Gradient],
    parameters: NetworkParameters | RBMParameters,
    epochs: Epochs,
    monitor: Monitor,
    learning_rate: float,
    weight_decay: float,
    basis: Basis | None = None,
    signs: Array | None = None,
    lasso: Lasso | None = None,
) -> None:
    """Train ``parameters`` in place with a new Adam solver."""
    vector = parameters.vector
    rates = learning_rate, _FINE_TUNING_BETA_1
    moments = zeros((Adam.n_moments, len(vector)), vector.dtype, vector)
    solver = Adam(*rates, weight_decay, parameters.n_weights, moments, 0)
    solver.basis = basis
    solver.signs = signs
    solver.lasso = lasso
    for _ in each_epoch(loss_gradient, vector, epochs, solver, monitor):
        pass
