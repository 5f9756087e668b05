"""Fine-tuning a network, on all of its training rows at once or in batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.rows import Rows, ScaledRows
from .._devices import place, to_host
from .._kernels.random import Generator
from .._models.basis import Basis
from .._models.batch import Batch
from .._models.dropout import InputDropout
from .._models.fitted import FittedNetwork
from .._models.monotone import with_signs
from .._models.network import (
    HiddenDropout,
    Network,
    loss_gradient,
    output_loss,
    outputs,
)
from .._models.parameters import Layer, NetworkParameters
from .._models.scaling import Scaling
from .._solvers.lbfgs import minimize_lbfgs
from .._solvers.scg import minimize_scg
from .._solvers.stochastic import Gradient, fine_tuning_adam
from .._typing import Array
from .bases import input_basis
from .batches import Batches
from .monitor import Monitor
from .trainer import Trainer

FULL_BATCH_SOLVERS = {"scg": minimize_scg, "lbfgs": minimize_lbfgs}


@dataclass(frozen=True)
class FineTuningSettings:
    """The checked settings of fine-tuning. ``pull`` is the anchor's penalty.

    The last four are Adam's.
    """

    solver: str
    max_iter: int
    weight_decay: float
    dtype: np.dtype[Any]
    anchor: float = 0.0
    pull: float = 0.0
    freeze_hidden: bool = False
    learning_rate: float = 0.0
    batch_size: int = 0
    input_dropout: float = 0.0
    hidden_dropout: float = 0.0


class NetworkObjective:
    """A network's loss as a function of one float64 vector: its top layers.

    The products run in ``dtype``, and their sums over chunks in float64. ``pull`` / 2
    times the squared distance from the start is added (Li et al. 2018). A coordinate
    that goes against its entry in ``signs`` counts as zero.
    """

    def __init__(
        self,
        network: Network,
        n_free: int,
        weight_decay: float,
        dtype: Any,
        basis: Basis | None = None,
    ) -> None:
        self.basis = basis
        layers = network.layers
        self._weight_decay = weight_decay
        self.pull = 0.0
        self.signs: Array | None = None
        self.free = NetworkParameters(layers[-n_free:], dtype)
        self._gradient = NetworkParameters(self.free.layers, dtype)
        frozen = NetworkParameters(layers, dtype).layers[:-n_free]
        self._network = replace(network, layers=frozen + self.free.layers)
        self.start = NetworkParameters(layers[-n_free:], np.float64).vector

    def layers_of(self, vector: Array) -> list[Layer]:
        parameters = NetworkParameters(self.free.layers, np.float64)
        parameters.vector[:] = vector
        return to_host(parameters.layers)

    def expand(self, coordinates: Array) -> Array:
        if self.signs is not None:
            coordinates = with_signs(coordinates, self.signs)
        return self.basis.expand(coordinates) if self.basis else coordinates

    def mean_loss(self, vector: Array, rows: ScaledRows) -> float:
        self.free.vector[:] = vector
        total = sum(
            output_loss(self._network, outputs(self._network, chunk.inputs), chunk)
            for chunk in rows.chunks(self._network.width)
        )
        return float(total) / len(rows)

    def loss_gradient(self, vector: Array, rows: ScaledRows) -> tuple[float, Array]:
        """The mean loss plus weight_decay * |weights|^2 / 2, in any basis's terms."""
        expanded = self.expand(vector)
        self.free.vector[:] = expanded
        loss = 0.0
        gradient = np.zeros_like(vector)
        for chunk in rows.chunks(self._network.width):
            chunk_loss, chunk_gradient = self.summed_loss_gradient(chunk)
            loss += chunk_loss
            gradient += chunk_gradient
        weights = vector[: self.free.n_weights]
        gradient /= len(rows)
        moved = expanded - self.start
        gradient += self.pull * moved
        loss = float(loss) / len(rows) + self.pull / 2 * float(moved @ moved)
        if self.basis:
            self.basis.contract(gradient)
        if self.signs is not None:
            inside = vector * self.signs
            gradient *= (inside > 0) | ((inside == 0) & (gradient * self.signs <= 0))
        gradient[: len(weights)] += self._weight_decay * weights
        return loss + self.penalty(vector), gradient

    def penalty(self, vector: Array) -> float:
        weights = vector[: self.free.n_weights]
        return self._weight_decay / 2 * float(weights @ weights)

    def summed_loss_gradient(
        self, batch: Batch, dropout: HiddenDropout | None = None
    ) -> tuple[float, Array]:
        """A batch's summed loss and gradient at ``free.vector``, without penalties."""
        loss = loss_gradient(self._network, batch, self._gradient.layers, dropout)
        return loss, self._gradient.vector


def fine_tune(
    settings: FineTuningSettings,
    start: FittedNetwork,
    rows: Rows,
    validation: Rows | None,
    monitor: Monitor,
    rng: Generator,
    signs: Sequence[Array] = (),
) -> list[Layer]:
    """Improve on the layers of ``start``, for rows with nothing missing.

    Under monotone constraints, ``signs`` has those of each layer's weights.
    """
    layers = start.layers
    scalings = start.scalings
    n_free = 1 if settings.freeze_hidden else len(layers)
    network = Network.from_unscaled(layers, scalings, start.associative)
    scaling = scalings[0]
    if rows.regression:
        network = replace(network, loss="squared_error")
    full_batch = settings.solver in FULL_BATCH_SOLVERS
    basis = None
    by_row = input_basis(rows, start.mean, np.float64 if full_batch else settings.dtype)
    if by_row and n_free == len(layers):
        by_row.centre(network.layers[0].weights, network.layers[0].bias)
        basis = Basis([(by_row, 0, len(layers[0].bias))])
    network, basis = place((network, basis), rows.X)
    objective = NetworkObjective(
        network, n_free, settings.weight_decay, settings.dtype, basis
    )
    if signs:
        by_layer = [Layer(own, np.zeros(own.shape[1])) for own in signs[-n_free:]]
        by_entry = NetworkParameters(by_layer, settings.dtype).vector
        objective.signs = place(by_entry, rows.X)
    scaled = ScaledRows(rows, scaling, settings.dtype)
    if validation is not None:
        held_out = ScaledRows(validation, scaling, settings.dtype)
        monitor.watch(lambda vector: objective.mean_loss(vector, held_out))

    def unscaled(vector: Array) -> list[Layer]:
        # Adding the change, not converting the result, leaves what did not move exact.
        changes = objective.layers_of(vector - objective.start)
        if n_free == len(layers):
            changes[: len(scalings)] = map(Scaling.unscale_layer, scalings, changes)
        return [*layers[:-n_free]] + [
            Layer(layer.weights + change.weights, layer.bias + change.bias)
            for layer, change in zip(layers[-n_free:], changes, strict=True)
        ]

    def end_iteration(vector: Array, loss: float, moved: bool) -> bool:
        return monitor(objective.expand(vector), loss, moved)

    monitor.start(unscaled)
    monitor.check(objective.start)
    first = (
        basis.coordinates(objective.start, objective.signs)
        if basis
        else objective.start
    )
    loss = objective.mean_loss(objective.start, scaled)
    objective.pull = settings.pull / len(rows)
    monitor.history.initial_losses = (
        loss + full_batch * objective.penalty(first),
        monitor.latest_loss,
    )
    if settings.max_iter == 0 or not monitor.deadline.seconds_left:
        last = objective.start
    elif full_batch:
        found = FULL_BATCH_SOLVERS[settings.solver](
            lambda vector: objective.loss_gradient(vector, scaled),
            first,
            settings.max_iter,
            end_iteration,
            precision=float(np.finfo(settings.dtype).eps),
        )
        last = objective.expand(found)
    else:
        return NetworkTrainer(
            settings, objective, scaled, monitor, rng, unscaled
        ).finish()
    return unscaled(monitor.best_or(last))


class NetworkTrainer(Trainer[list[Layer]]):
    """Fine-tunes by Adam. ``unscaled`` turns a vector into the network's layers."""

    def __init__(
        self,
        settings: FineTuningSettings,
        objective: NetworkObjective,
        rows: ScaledRows,
        monitor: Monitor,
        rng: Generator,
        unscaled: Callable[[Array], list[Layer]],
    ) -> None:
        free = objective.free
        solver = fine_tuning_adam(free, settings.learning_rate, settings.weight_decay)
        solver.basis = objective.basis
        solver.signs = objective.signs
        batches = Batches(rows, settings.batch_size, rng)
        super().__init__(free.vector, batches, solver, monitor, settings.max_iter)
        self._objective = objective
        self._rng = rng
        self._unscaled = unscaled
        self._start = free.vector.copy()
        self._dropout = InputDropout.at_rate(
            settings.input_dropout, rows.scaling, rows.dtype, rows.rows.layout
        )
        rate = settings.hidden_dropout
        self._hidden_dropout = HiddenDropout(rate, rng) if rate else None

    def gradient(self, batch: Batch) -> Gradient:
        objective = self._objective
        inputs = batch.inputs
        if self._dropout:
            inputs = self._dropout(inputs, self._rng)
        mean = replace(batch, inputs=inputs, weights=batch.weights / len(batch))
        loss, gradient = objective.summed_loss_gradient(mean, self._hidden_dropout)
        if objective.pull:
            gradient += objective.pull * (self.vector - self._start)
        return Gradient(loss, gradient)

    def checkpoint(self) -> list[Layer]:
        return self._unscaled(self.vector)
