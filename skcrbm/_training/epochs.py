"""The one epoch loop."""

import math
from collections.abc import Callable

import numpy as np

from .._devices import zeros
from .._kernels.noise import Noise
from .._models.batch import Batch
from .._models.parameters import NetworkParameters, RBMParameters
from .._solvers import Callback
from .._solvers.averaging import RunningAverage
from .._solvers.stochastic import Adam, StochasticSolver
from .._typing import Array
from .monitor import Monitor
from .rows import CodedRows

# Coded inputs are near 1 in size, and a logistic unit saturates at about 20.
_DIVERGED_WEIGHT = 1e6
_STEPS_TO_AVERAGE = 8
_FINE_TUNING_MOMENTUM = 0.9

#: The share of the learning rate in an epoch, given the share of epochs still to run.
SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda remaining: 1.0,
    "linear": lambda remaining: min(2 * remaining, 1.0),
}


def run_epochs(
    loss_gradient: Callable[[Batch], tuple[float, Array]],
    vector: Array,
    rows: CodedRows,
    solver: StochasticSolver,
    callback: Callback,
    interrupted: Callable[[int], bool],
    *,
    n_epochs: int,
    batch_size: int,
    shuffler: Noise | None,
    schedule: str,
    average: RunningAverage | None,
    constrain: Callable[[], object] | None = None,
) -> None:
    """Update ``vector`` in place, batch by batch, until ``callback`` says stop.

    A short gradient is for the last entries: ``loss_gradient`` has moved the others.
    ``constrain`` follows each step. The callback sees any ``average``. Given the count
    of rows seen, ``interrupted`` may end the run within an epoch.
    """
    learning_rate = solver.learning_rate
    if batch_size >= len(rows):
        shuffler = None
    # An overflow on the way to divergence is reported below, as one clear error.
    with np.errstate(over="ignore", invalid="ignore"):
        for epoch in range(1, n_epochs + 1):
            share = SCHEDULES[schedule](1 - (epoch - 1) / n_epochs)
            solver.learning_rate = share * learning_rate
            total, n_rows, cut_short = 0.0, 0, False
            for step, batch in enumerate(rows.batches(batch_size, shuffler), start=1):
                loss, gradient = loss_gradient(batch)
                solver.step(vector[-len(gradient) :], gradient)
                if constrain:
                    constrain()
                total += loss * len(batch)
                n_rows += len(batch)
                if average and step % _STEPS_TO_AVERAGE == 0:
                    average.update(vector, solver.n_steps)
                if cut_short := interrupted((epoch - 1) * len(rows) + n_rows):
                    break
            total = float(total)
            if not (math.isfinite(total) and np.abs(vector).max() < _DIVERGED_WEIGHT):
                raise ValueError(
                    f"Training diverged in epoch {epoch}. Try a learning_rate below "
                    f"{learning_rate:g}."
                )
            if average:
                average.update(vector, solver.n_steps)
            stop = callback(average.vector if average else vector, total / n_rows, True)
            if stop or cut_short or interrupted(epoch * len(rows)):
                break


def fine_tune_by_adam(
    loss_gradient: Callable[[Batch], tuple[float, Array]],
    parameters: NetworkParameters | RBMParameters,
    rows: CodedRows,
    monitor: Monitor,
    noise: Noise,
    *,
    learning_rate: float,
    weight_decay: float,
    n_epochs: int,
    batch_size: int,
) -> None:
    """One whole run, in place: fresh moments, shuffled rows and a falling rate."""
    vector = parameters.vector
    solver = Adam(
        learning_rate,
        _FINE_TUNING_MOMENTUM,
        weight_decay,
        parameters.n_weights,
        zeros((Adam.n_moments, len(vector)), vector.dtype, vector),
        n_steps=0,
    )
    run_epochs(
        loss_gradient,
        vector,
        rows,
        solver,
        monitor,
        monitor.interrupted,
        n_epochs=n_epochs,
        batch_size=batch_size,
        shuffler=noise,
        schedule="linear",
        average=None,
    )
