"""The one epoch loop."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Generic, TypeVar

import numpy as np

from .._kernels.products import shares_steps
from .._rbm.batch import Batch
from .._rows.batches import Batches, Block
from .._runtime.threads import stop_if_cancelled, unshared
from .._solvers.averaging import RunningAverage
from .._solvers.stochastic import Gradient, StochasticSolver
from .._typing import Array
from .monitor import Monitor

Model = TypeVar("Model")

# Scaled inputs are near 1 in size, and a logistic unit saturates at about 20.
_DIVERGED_WEIGHT = 1e6
# Averaging is a pass over all weights, and successive steps hardly differ.
_STEPS_TO_AVERAGE = 8
# The most epochs of a full batch between two checks for divergence. An epoch's own
# Python calls can take longer than its one step.
_MOST_EPOCHS_AT_ONCE = 256

#: The factor of the learning rate, given the share of epochs still to run. "linear"
#: keeps the full rate for the first half, and then falls to zero to settle the noise.
SCHEDULES: dict[str, Callable[[Array], Array]] = {
    "constant": np.ones_like,
    "linear": lambda remaining: np.minimum(2 * remaining, 1.0),
}


class Trainer(Generic[Model]):
    """Moves ``vector`` downhill in place, by a solver's steps on batches of rows.

    A subclass has the model: it gives a batch's ``gradient``, and makes the
    ``checkpoint``. The monitor sees the ``average`` of the steps if there is one.
    """

    def __init__(
        self,
        vector: Array,
        batches: Batches,
        solver: StochasticSolver,
        monitor: Monitor,
        n_epochs: int,
        schedule: str = "linear",
        average: RunningAverage | None = None,
    ) -> None:
        self.batches = batches
        self.solver = solver
        self.monitor = monitor
        self.is_finished = n_epochs == 0
        self._moving = vector
        self._n_epochs = n_epochs
        self._n_done = 0
        self._schedule = SCHEDULES[schedule]
        self._learning_rate = solver.learning_rate
        self._average = average

    @property
    def vector(self) -> Array:
        """The model's parameters as they stand."""
        return self._average.vector if self._average else self._moving

    def gradient(self, batch: Batch) -> Gradient:
        """The batch's mean loss and its gradient, at the solver's parameters."""
        raise NotImplementedError

    def checkpoint(self) -> Model:
        """The model as it stands."""
        raise NotImplementedError

    def epoch(self) -> None:
        """Train for one more epoch, after which the monitor may finish the run."""
        self._train(1)

    def finish(self) -> Model:
        """Train for the remaining epochs, and go back to the best one if any is."""
        monitor = self.monitor
        monitor.start(lambda _: self.checkpoint())
        at_once = self.batches.n_steps == 1 and monitor.only_records
        while not self.is_finished:
            n_left = self._n_epochs - self._n_done
            self._train(min(n_left, _MOST_EPOCHS_AT_ONCE) if at_once else 1)
        self.vector[:] = monitor.best_or(self.vector)
        monitor.release()
        return self.checkpoint()

    def take_steps(self, block: Block, rates: Array, averages: Array) -> list[Any]:
        """Take a block's steps at these rates, and return each batch's summed loss.

        ``averages`` says after which of them the average is updated.
        """
        solver = self.solver
        losses = []
        # A step has up to one chain for each of its rows.
        shares = shares_steps(len(self._moving), 2 * sum(self.batches.sizes))
        with nullcontext() if shares else unshared():
            for batch, rate, is_due in zip(
                block, rates.tolist(), averages, strict=True
            ):
                solver.learning_rate = rate
                gradient = self.gradient(batch)
                solver.step(self._moving, gradient)
                losses.append(gradient.loss * (len(batch) - batch.n_unlabelled))
                if self._average and is_due:
                    self._average.update(self._moving, solver.n_steps)
        return losses

    def _train(self, n_epochs: int) -> None:
        n_steps = self.batches.n_steps
        done = self._n_done + np.arange(n_epochs)
        rates = self._learning_rate * self._schedule(1 - done / self._n_epochs)
        rates = rates.repeat(n_steps)
        every = self.solver.steps_to_a_pass(_STEPS_TO_AVERAGE) if n_epochs == 1 else 1
        averages = np.arange(1, len(rates) + 1) % every == 0
        losses: list[Any] = []
        # An overflow on the way to divergence is reported as one clear error.
        with np.errstate(over="ignore", invalid="ignore"):
            for block in self.batches.blocks(n_epochs):
                stop_if_cancelled()
                steps = slice(len(losses), len(losses) + len(block))
                losses += self.take_steps(block, rates[steps], averages[steps])
            self.solver.settle(self._moving)
            totals = list(map(float, losses if n_epochs > 1 else [sum(losses)]))
            self._n_done += n_epochs
            self._refuse_divergence(sum(totals))
            if self._average:
                self._average.update(self._moving, self.solver.n_steps)
            n_rows = self.batches.n_labelled or math.nan
            stops = [
                self.monitor(self.vector, total / n_rows, True) for total in totals
            ]
        self.is_finished = stops[-1] or self._n_done == self._n_epochs

    def _refuse_divergence(self, loss: float) -> None:
        if not (math.isfinite(loss) and np.abs(self._moving).max() < _DIVERGED_WEIGHT):
            raise ValueError(
                f"Training diverged by epoch {self._n_done}. Try a learning_rate below "
                f"{self._learning_rate:g}."
            )
