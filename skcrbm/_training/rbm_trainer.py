"""Gradient descent on one RBM, afresh or from where an earlier run stopped."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .._devices import place, to_host, zeros
from .._kernels.random import Generator, TrainingNoise, random_subset
from .._rbm.basis import Basis
from .._rbm.batch import Batch
from .._rbm.dropout import InputDropout
from .._rbm.energy import RBM, MeanField, fold_score
from .._rbm.gradient import Workspace, loss_delta, start_chains
from .._rbm.monotone import monotone, rbm_signs, with_signs
from .._rbm.parameters import Layer, RBMParameters
from .._rbm.scaling import RBMScaling
from .._rows.batches import Batches, Block
from .._rows.missing import has_missing
from .._rows.rows import ScaledRows
from .._rows.statistics import ColumnStatistics
from .._rows.unit_choice import choose_scaling
from .._solvers.averaging import RunningAverage
from .._solvers.lazy import LazyAdam
from .._solvers.stochastic import STOCHASTIC_SOLVERS, Gradient, StochasticSolver
from .._typing import Array
from .bases import centre, constant_weights, group_lasso, linear_units, rbm_basis
from .compiled.gate import is_compiled
from .compiled.records import visible_units
from .compiled.steps import CompiledSteps
from .monitor import Monitor
from .products import compresses, lazy_sparseness
from .records import Checkpoint, RBMSettings, TrainingSet, TrainingState
from .rescaling import carry_over
from .starts import first_activation, level_labels, random_rbm
from .trainer import Trainer
from .watching import FoldedRBM, training_probe, watch_validation

# The least learned variance, as a share of its column's. In a column of few values it
# would otherwise fall to zero.
_LEAST_VARIANCE = 0.01


class RBMTrainer(Trainer[Checkpoint]):
    """Trains an RBM on ``data``. ``previous`` is continued, but left unchanged."""

    def __init__(
        self,
        settings: RBMSettings,
        data: TrainingSet,
        monitor: Monitor,
        previous: Checkpoint | None,
        seed: int,
    ) -> None:
        self._settings = settings
        self._data = data
        before = previous.state if previous else None
        self._scaling = scaling = _scaling(settings, data.statistics)
        self._score = data.score and scaling.scale_layer(data.score)
        basis = rbm_basis(settings, data)
        first_draws = Generator(seed)
        start = _start(settings, scaling, data, basis, previous, first_draws)
        self._rng = rng = TrainingNoise(seed)
        rng.state = before.rng_state if before else [first_draws.state, rng.state[1]]
        self._signs = None
        if data.signs is not None:
            self._signs = rbm_signs(start, data.signs, regression=data.grid is not None)
            _constrain(start.vector, self._signs.vector, basis)
        self._rbm = rbm = _placed_rbm(start, scaling, settings, data)
        batches, rows = _batches(settings, data, scaling, rng)
        if basis and not previous and data.labelled and settings.n_classes:
            level_labels(rbm, rows)
        solver = _solver(settings, data, rbm.parameters, before)
        solver.basis = place(basis, rbm.parameters.vector)
        if self._signs:
            solver.signs = place(self._signs.vector, rbm.parameters.vector)
        moving = _with_one_mean_field_step(rbm)
        average = None
        if settings.average:
            moving = replace(moving, parameters=rbm.parameters.astype(settings.dtype))
            average = RunningAverage(rbm.parameters.vector, solver.n_steps)
            if before and before.lead is not None and not data.score:
                _add_lead(moving.parameters.vector, _centred(start, before.lead, basis))
        super().__init__(
            moving.parameters.vector,
            batches,
            solver,
            monitor,
            settings.n_epochs,
            settings.schedule,
            average,
        )
        # Only a generative term needs a model of the inputs alone.
        self._sampled = FoldedRBM(moving, self._score if settings.samples else None)
        self._prepare_steps(moving, before.chains if before else None)
        if monitor.tracks:
            monitor.probe = training_probe(
                settings, _with_one_mean_field_step(rbm), rows
            )
        if data.validation is not None:
            watch_validation(monitor, FoldedRBM(rbm, self._score), scaling, rows, data)
        if previous is not None:
            monitor.check(self.vector)

    def gradient(self, batch: Batch) -> Gradient:
        rbm = self._sampled.updated()
        work = self._work
        inputs = self.solver.prepared(batch.inputs, rbm.parameters.weights)
        batch = batch if inputs is batch.inputs else replace(batch, inputs=inputs)
        loss, inputs, delta = loss_delta(rbm, batch, self._objective, work, self._rng)
        gradient = Gradient(loss, work.gradient.vector, (inputs, delta))
        if (sparsity := self._settings.sparsity) and len(rows := batch.labelled()):
            pre_activation = work.pre_activation[: len(rows)]
            rate = self.solver.learning_rate
            step = sparsity.bias_step(rbm, rows, pre_activation, rate)
            gradient.fixed_step = rbm.parameters.hidden_bias_part, step
        return gradient

    def take_steps(self, block: Block, rates: Array, averages: Array) -> list[Any]:
        """Compiled code takes the steps that it can, and the reference any others."""
        done = self._compiled.take(block, rates, averages) if self._compiled else []
        if len(done) == len(block):
            return done
        rest = slice(len(done), None)
        return done + super().take_steps(block[rest], rates[rest], averages[rest])

    def checkpoint(self) -> Checkpoint:
        data = self._data
        lead = None
        if self._average and data.validation is None:
            lead = self._moving - self.vector
        chains = self._work.chains if self._objective.persistent else None
        moments, lead, chains = to_host((self.solver.moments, lead, chains))
        model = to_host(self._rbm.parameters)
        if score := self._score:
            if lead is not None:
                lead = _without_score(model.with_vector(lead), score).vector
            moments = np.array(
                [model.with_vector(own).with_n_scores(0).vector for own in moments]
            )
            model = _without_score(model, score)
        state = TrainingState(
            self._scaling,
            data.statistics,
            data.n_unlabelled,
            moments,
            self.solver.n_steps,
            lead,
            chains if chains is not None and len(chains) else None,
            self._rng.state,
        )
        found = Checkpoint.of(model, state, self._settings.mean_field_steps)
        if self._signs:
            _undo_rounding(found.model.parameters, self._signs, data)
        return found

    def _prepare_steps(self, moving: RBM, chains: Array | None) -> None:
        """Make the objective, its buffers and chains, and any compiled steps."""
        settings = self._settings
        data = self._data
        rows = self.batches.rows
        dropout = InputDropout.at_rate(
            settings.input_dropout, rows.scaling, settings.dtype, rows.rows.layout
        )
        self._objective = objective = replace(
            settings.objective, dropout=dropout, fractional_labels=data.grid is not None
        )
        n_labelled, n_unlabelled = self.batches.sizes
        self._work = work = Workspace(
            moving.parameters, objective, n_labelled, chains, n_unlabelled
        )
        if objective.persistent and chains is None and len(work.chains):
            some = rows[random_subset(len(rows), len(work.chains))]
            start_chains(self._sampled.updated(), some, work.chains, self._rng)
        self._compiled = None
        kinds = self._scaling.visible_units
        if is_compiled(settings, data, kinds, self.batches):
            units = visible_units(moving, kinds, self._scaling.columns)
            self._compiled = CompiledSteps(
                moving, units, self._score, objective, work,
                self.batches, self.solver, self._average, self._rng,
            )  # fmt: skip


def _placed_rbm(
    start: RBMParameters, scaling: RBMScaling, settings: RBMSettings, data: TrainingSet
) -> RBM:
    """The model on the rows' device, with mean field if they have missing values."""
    rbm = RBM.from_scaled(start, scaling)
    held_out = data.validation
    if data.statistics.n_missing or (held_out and has_missing(held_out.X)):
        means = scaling.transform_row(data.statistics.mean, settings.dtype)
        rbm = replace(rbm, mean_field=MeanField(means, settings.mean_field_steps))
    return place(rbm, data.labelled.X)


def _batches(
    settings: RBMSettings, data: TrainingSet, scaling: RBMScaling, rng: Generator
) -> tuple[Batches, ScaledRows]:
    """The batches of all rows; and the labelled rows, or without any the others."""
    labelled = data.labelled
    unlabelled = data.unlabelled
    shuffler = rng if settings.shuffle else None
    compress = compresses(settings, data, labelled or unlabelled)
    # The mean over the whole stream, so that weights count between calls too.
    mean = data.statistics.total_weight / data.statistics.n_rows
    own = ScaledRows(
        labelled or unlabelled,
        scaling,
        settings.dtype,
        None if data.n_unlabelled else mean,
        compress,
    )
    if not unlabelled:
        return Batches(own, settings.batch_size, shuffler), own
    factor = settings.unlabelled_weight / unlabelled.weights.mean()
    both = labelled.changed(weights=labelled.weights / own.mean_weight).joined(
        unlabelled.changed(weights=factor * unlabelled.weights)
    )
    if both.scores is not None:
        both = both.changed(scores=np.pad(both.scores, [(0, len(unlabelled)), (0, 0)]))
    rows = ScaledRows(both, scaling, settings.dtype, 1.0, compress)
    return Batches(rows, settings.batch_size, shuffler, len(unlabelled)), own


def _add_lead(vector: Array, lead: Array) -> None:
    # The variances, which come last, may have come or gone.
    shared = slice(min(len(lead), len(vector)))
    vector[shared] += lead[shared]


def _without_score(parameters: RBMParameters, score: Layer) -> RBMParameters:
    """The same model of the units alone, as it is stored."""
    parameters = parameters.astype(np.float64)
    fold_score(parameters, score, parameters)
    return parameters.with_n_scores(0)


def _constrain(vector: Array, signs: Array, basis: Basis | None) -> None:
    if basis:
        basis.expand(with_signs(basis.coordinates(vector, signs), signs), vector)
    else:
        vector[:] = with_signs(vector, signs)


def _undo_rounding(
    fitted: RBMParameters, signs: RBMParameters, data: TrainingSet
) -> None:
    """Restore the exact monotone order, which averaging in float32 may have lost."""
    layout = data.statistics.layout
    fitted.weights[:] = monotone(fitted.weights, signs.weights, layout)
    bins = data.grid.layout(1, 1) if data.grid else None
    fitted.label_weights[:] = monotone(fitted.label_weights, signs.label_weights, bins)


def _scaling(settings: RBMSettings, statistics: ColumnStatistics) -> RBMScaling:
    scaling = choose_scaling(
        statistics,
        settings.units.rule,
        centering=settings.centering,
        standardise=settings.n_classes > 0,
    )
    centred = settings.centering and settings.units.binary_hidden
    resting = first_activation(settings) if centred else 0.0
    return replace(scaling, hidden_centre=resting, hidden_units=settings.units.hidden)


def _with_one_mean_field_step(rbm: RBM) -> RBM:
    """A plain RBM's copy for training, where one step will do since draws follow."""
    if rbm.mean_field is None or rbm.parameters.has_labels:
        return rbm
    return replace(rbm, mean_field=replace(rbm.mean_field, n_steps=1))


def _start(
    settings: RBMSettings,
    scaling: RBMScaling,
    data: TrainingSet,
    basis: Basis | None,
    previous: Checkpoint | None,
    rng: Generator,
) -> RBMParameters:
    statistics = data.statistics
    mean = statistics.mean
    if previous is None:
        parameters = random_rbm(
            settings, scaling, statistics, basis, data.n_scores, rng
        )
    else:
        old = previous.state.scaling
        statistics = previous.state.statistics
        parameters = old.scale_rbm(previous.model.with_variances(), settings.dtype)
        # A model that was taken over has seen no rows, and only a guess of their mean.
        old_mean = statistics.mean if statistics.n_rows else mean
        carry_over(parameters, old, scaling, old_mean, mean)
        parameters = parameters.with_n_scores(data.n_scores)
        if basis:
            centre(parameters, basis)
    variances = settings.learn_variance and bool(scaling.continuous.any())
    return parameters.astype(settings.dtype, variances, settings.has_temperature)


def _centred(like: RBMParameters, lead: Array, basis: Basis | None) -> Array:
    if not basis:
        return lead
    ahead = like.with_vector(np.resize(lead, len(like.vector)))
    centre(ahead, basis)
    return ahead.vector[: len(lead)]


def _solver(
    settings: RBMSettings,
    data: TrainingSet,
    parameters: RBMParameters,
    previous: TrainingState | None,
) -> StochasticSolver:
    sparseness = lazy_sparseness(settings, data)
    kind = LazyAdam if sparseness else STOCHASTIC_SOLVERS[settings.solver]
    shape = kind.n_moments, len(parameters.vector)
    moments = zeros(shape, settings.dtype, parameters.vector)
    n_steps = 0
    if previous is not None and previous.moments.shape == moments.shape:
        moments[:] = previous.moments
        n_steps = previous.n_steps
    rates = settings.learning_rate, settings.momentum, settings.weight_decay
    solver = kind(*rates, parameters.n_weights, moments, n_steps)
    solver.sparseness = sparseness or 1
    if not sparseness:  # Lazy steps never touch a column that is all zeros.
        zeroed = constant_weights(data.statistics, parameters.weights)
        solver.zeroed = place(zeroed, parameters.vector)
    if parameters.has_variances:
        # Given the hidden units, no column can vary more than it does in all.
        solver.bounds = parameters.log_variance_part, math.log(_LEAST_VARIANCE), 0.0
    exempt = linear_units(settings, data.labelled)
    solver.lasso = group_lasso(
        settings.group_lasso, data.statistics, parameters, exempt
    )
    return solver


def training_bytes(settings: RBMSettings, n_features: int, n_rows: int) -> int:
    """The weights with their gradient and moments, the unscaled ones, and one batch."""
    n_weights = (n_features + settings.n_classes) * settings.n_hidden
    n_copies = 2 + STOCHASTIC_SOLVERS[settings.solver].n_moments + settings.average
    reconstructed = n_features if settings.objective.alpha else 0
    batch = 2 * min(settings.batch_size, n_rows) * (settings.n_hidden + reconstructed)
    return (n_copies * n_weights + batch) * settings.dtype.itemsize + 8 * n_weights
