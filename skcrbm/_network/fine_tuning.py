"""Fine-tuning a network, on all of its training rows at once or in batches."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._devices import place, to_host
from .._kernels.elementary import log_softmax, of_labels
from .._kernels.random import Generator
from .._rbm.basis import Basis
from .._rbm.batch import Batch
from .._rbm.dropout import InputDropout
from .._rbm.network import HiddenDropout, affine
from .._rbm.parameters import Layer, NetworkParameters
from .._rbm.scaling import Scaling
from .._rows.batches import Batches
from .._rows.rows import ScaledRows
from .._runtime.threads import stop_if_cancelled
from .._solvers.lbfgs import minimize_lbfgs
from .._solvers.scg import minimize_scg
from .._solvers.stochastic import Gradient, fine_tuning_adam
from .._training.bases import column_lasso, constant_weights, input_basis
from .._training.monitor import Monitor
from .._training.products import has_sparse_products
from .._training.records import TrainingSet
from .._training.trainer import Trainer
from .._typing import Array
from .objective import NetworkObjective
from .start import Start, Target

FULL_BATCH_SOLVERS = {"scg": minimize_scg, "lbfgs": minimize_lbfgs}

# The radius within which the lasso's corner is rounded off, so that a smooth solver can
# minimise it. A column whose weights have this norm has hardly any effect.
_LASSO_RADIUS = 0.3
# The factor on a linear score. Weight decay then costs it a ninth of what it costs an
# input, so a strong penalty leaves a linear model, and not a constant.
_SCORE_FACTOR = 3.0


@dataclass(frozen=True)
class FineTuningSettings:
    """The checked settings of fine-tuning. The last four are Adam's.

    It starts from the unfolded weights times ``shrink``.
    """

    solver: str
    max_iter: int
    weight_decay: float
    dtype: np.dtype[Any]
    group_lasso: float = 0.0
    shrink: float = 1.0
    linear_score: bool = False
    freeze_hidden: bool = False
    learning_rate: float = 0.0
    batch_size: int = 0
    input_dropout: float = 0.0
    hidden_dropout: float = 0.0


class FineTuning:
    """A network on its way from a ``start``, on rows with nothing missing.

    Any linear score of the ``data`` is one more input of the first layer, and is folded
    into its weights at the end. The data's validation rows are only looked at.
    """

    def __init__(
        self, settings: FineTuningSettings, start: Start, data: TrainingSet, seed: int
    ) -> None:
        self._start = start.network
        self._rng = Generator(seed)
        rows = data.labelled
        layers = start.network.layers
        scalings = start.network.scalings
        n_free = 1 if settings.freeze_hidden else len(layers)
        self._moves_inputs = n_free == len(layers)
        self._statistics = data.statistics
        network = start.network.scaled()
        if rows.regression:
            network = replace(network, loss="squared_error")
        self._score = None
        first = network.layers[0]
        basis = None
        self._is_full_batch = settings.solver in FULL_BATCH_SOLVERS
        self._precision = np.float64 if self._is_full_batch else settings.dtype
        by_row = input_basis(rows, start.network.mean, self._precision)
        if by_row and self._moves_inputs:
            by_row.centre(first.weights, first.bias)
            basis = Basis([(by_row, 0, len(first.bias))])
        if data.score and rows.scores is not None:
            self._score = Layer(
                *(_SCORE_FACTOR * own for own in vars(data.score).values())
            )
            rows = rows.changed(scores=_SCORE_FACTOR * rows.scores)
            first.weights = _with_rows(first.weights, data.n_scores)
        network, basis = place((network, basis), rows.X)
        self._objective = objective = NetworkObjective(
            network, n_free, 0, settings.dtype, basis
        )
        if start.signs:
            signs = [_with_rows(start.signs[0], data.n_scores), *start.signs[1:]]
            by_layer = [Layer(own, np.zeros(own.shape[1])) for own in signs[-n_free:]]
            objective.signs = place(
                NetworkParameters(by_layer, settings.dtype).vector, rows.X
            )
        if self._moves_inputs:
            zeroed = constant_weights(data.statistics, first.weights)
            objective.zeroed = place(zeroed, rows.X)
        compress = has_sparse_products(rows, len(first.bias))
        self._rows = ScaledRows(rows, scalings[0], settings.dtype, None, compress)
        self._held_out = data.validation and ScaledRows(
            data.validation, scalings[0], settings.dtype, None, compress
        )
        self._unfolded = objective.coordinates(objective.start)
        self._position = self._unfolded.copy()
        self._position[: objective.free.n_weights] *= settings.shrink
        self._is_shrunk = settings.shrink != 1

    @property
    def like(self) -> Array:
        """An array on the network's device."""
        return self._position

    @cached_property
    def unfolded_loss(self) -> float:
        """The start's mean loss on the training rows."""
        return self._objective.mean_loss(self._objective.start, self._chunks())

    def run(
        self, stages: Sequence[FineTuningSettings], monitor: Monitor
    ) -> list[Layer]:
        """Fine-tune, and return the layers: the best, if there are validation rows."""
        objective = self._objective
        start = objective.start
        if self._held_out:
            monitor.watch(
                lambda vector: objective.mean_loss(vector, self._held_out_chunks())
            )
        monitor.start(self._layers)
        # From shrunk weights, it may take longer than the patience to match the start.
        monitor.check(start, sets_the_pace=not self._is_shrunk)
        self._penalise(stages[0])
        penalty = objective.penalty(self._unfolded) if self._is_full_batch else 0
        monitor.history.initial_losses = (
            self.unfolded_loss + penalty,
            monitor.latest_loss,
        )
        last = start
        for stage in stages:
            if stage.max_iter and monitor.deadline.seconds_left:
                self.advance(stage, monitor)
                last = objective.expand(self._position)
            if monitor.has_stopped:
                break
        monitor.release()
        return self._layers(monitor.best_or(last))

    def advance(self, settings: FineTuningSettings, monitor: Monitor) -> None:
        """Go on for ``max_iter`` iterations, under the penalties of these settings."""
        objective = self._objective
        self._penalise(settings)
        if not self._is_full_batch:
            objective.free.vector[:] = objective.expand(self._position)
            trainer = _AdamFineTuning(
                settings, objective, self._rows, monitor, self._rng
            )
            while not trainer.is_finished:
                trainer.epoch()
            self._position = objective.coordinates(trainer.checkpoint())
            return

        def end_iteration(vector: Array, loss: float, moved: bool) -> bool:
            stop_if_cancelled()
            expanded = vector if monitor.only_records else objective.expand(vector)
            return monitor(expanded, loss, moved)

        self._position = FULL_BATCH_SOLVERS[settings.solver](
            lambda vector: objective.loss_gradient(vector, self._chunks()),
            self._position,
            settings.max_iter,
            end_iteration,
            precision=float(np.finfo(settings.dtype).eps),
        )

    def held_out_losses(self, target: Target, *, unfolded: bool = False) -> Array:
        """Each validation row's weighted loss, as the network stands or as it began."""
        objective = self._objective
        vector = objective.start if unfolded else objective.expand(self._position)
        losses = []
        for outputs, chunk in objective.outputs(vector, self._held_out_chunks()):
            found, labels, weights = to_host((outputs, chunk.labels, chunk.weights))
            if objective.network.loss == "log_loss":
                own = -of_labels(log_softmax(found.astype(float)), labels)
            else:
                limits = target.scaled(np.array([target.low, target.high]))
                own = np.square(found[:, 0].clip(*limits) - labels) / 2
            losses.append(weights * own)
        return np.concatenate(losses)

    def _penalise(self, settings: FineTuningSettings) -> None:
        objective = self._objective
        objective.weight_decay = settings.weight_decay
        like = objective.free.layers[0].weights.astype(self._precision)
        strength = settings.group_lasso * self._moves_inputs
        objective.lasso = column_lasso(strength, self._statistics, like, _LASSO_RADIUS)

    def _chunks(self) -> Iterable[Batch]:
        return self._rows.chunks(self._objective.network.width)

    def _held_out_chunks(self) -> Iterable[Batch]:
        """The validation rows, with the score of all the training rows."""
        assert self._held_out
        chunks = self._held_out.chunks(self._objective.network.width)
        if not self._score:
            return chunks
        score = self._start.scalings[0].scale_layer(self._score)
        dtype = self._held_out.dtype
        score = place(
            Layer(score.weights.astype(dtype), score.bias.astype(dtype)), self._position
        )
        return (replace(chunk, scores=affine(score, chunk.inputs)) for chunk in chunks)

    def _layers(self, vector: Array) -> list[Layer]:
        """The layers for an expanded vector, in the user's units."""
        layers = self._start.layers
        scalings = self._start.scalings
        # Adding the change, not converting the result, leaves what did not move exact.
        changes = self._objective.layers_of(vector - self._objective.start)
        n_free = len(changes)
        if self._moves_inputs:
            changes[0].weights, by_score = np.vsplit(
                changes[0].weights, [len(layers[0].weights)]
            )
            changes[: len(scalings)] = map(Scaling.unscale_layer, scalings, changes)
            if self._score:
                changes[0].weights += self._score.weights @ by_score
                changes[0].bias += self._score.bias @ by_score
        return [*layers[:-n_free]] + [
            Layer(layer.weights + change.weights, layer.bias + change.bias)
            for layer, change in zip(layers[-n_free:], changes, strict=True)
        ]


def _with_rows(matrix: Array, count: int) -> Array:
    return np.pad(matrix, [(0, count), (0, 0)])


class _AdamFineTuning(Trainer[Array]):
    """Moves the ``objective``'s own parameters by Adam."""

    def __init__(
        self,
        settings: FineTuningSettings,
        objective: NetworkObjective,
        rows: ScaledRows,
        monitor: Monitor,
        rng: Generator,
    ) -> None:
        free = objective.free
        solver = fine_tuning_adam(free, settings.learning_rate, settings.weight_decay)
        solver.basis = objective.basis
        solver.signs = objective.signs
        solver.lasso = objective.lasso
        solver.zeroed = objective.zeroed
        batches = Batches(rows, settings.batch_size, rng)
        super().__init__(free.vector, batches, solver, monitor, settings.max_iter)
        self._objective = objective
        self._rng = rng
        self._dropout = InputDropout.at_rate(
            settings.input_dropout, rows.scaling, rows.dtype, rows.rows.layout
        )
        rate = settings.hidden_dropout
        self._hidden_dropout = HiddenDropout(rate, rng) if rate else None

    def gradient(self, batch: Batch) -> Gradient:
        inputs = batch.inputs
        if self._dropout:
            inputs = self._dropout(inputs, self._rng)
        mean = replace(batch, inputs=inputs, weights=batch.weights / len(batch))
        return Gradient(
            *self._objective.summed_loss_gradient(mean, self._hidden_dropout)
        )

    def checkpoint(self) -> Array:
        return self.vector.copy()
