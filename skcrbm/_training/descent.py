"""Gradient descent on one RBM, afresh or from where an earlier run stopped."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._data.missing import has_missing
from .._data.rows import ScaledRows
from .._data.statistics import ColumnStatistics
from .._data.unit_choice import choose_scaling
from .._devices import place, to_host, zeros
from .._kernels.random import Generator
from .._models.basis import Basis
from .._models.batch import Batch
from .._models.monotone import monotone, rbm_signs, with_signs
from .._models.parameters import Layer, RBMParameters
from .._models.rbm import RBM, MeanField, fold_score
from .._models.scaling import RBMScaling
from .._solvers.averaging import RunningAverage
from .._solvers.lazy import LazyAdam
from .._solvers.stochastic import STOCHASTIC_SOLVERS, Gradient, StochasticSolver
from .._typing import Array
from . import losses
from .bases import centre, group_lasso, linear_units, rbm_basis
from .continuation import carry_over
from .epochs import Epochs, each_epoch
from .monitor import Monitor
from .products import steps_lazily
from .records import Checkpoint, RBMSettings, TrainingSet, TrainingState
from .runs import compiled_runs
from .starts import first_activation, level_labels, random_rbm
from .terms import Terms

# The least learned variance, as a share of its column's. In a column of few values it
# would otherwise fall to zero.
_LEAST_VARIANCE = 0.01


@dataclass(frozen=True)
class Descent:
    """A run that has begun. Each item taken from ``epochs`` trains it for one more."""

    epochs: Iterator[int]
    #: The parameters as they stand.
    vector: Array
    model_of: Callable[[Array], Checkpoint]


def begin_descent(
    settings: RBMSettings,
    data: TrainingSet,
    monitor: Monitor,
    previous: Checkpoint | None,
    seed: int,
) -> Descent:
    """Prepare epochs over the rows; ``previous`` is continued, but left unchanged."""
    rng = Generator(seed)
    dtype = settings.dtype
    before = previous.state if previous else None
    if before:
        rng.state = before.rng_state
    scaling = _scaling(settings, data.statistics)
    basis = rbm_basis(settings, data)
    start = _start(settings, scaling, data, basis, previous, rng)
    signs = None
    if data.signs is not None:
        signs = rbm_signs(start, data.signs, regression=data.grid is not None)
        _constrain(start.vector, signs.vector, basis)
    rbm = RBM.from_scaled(start, scaling)
    if data.statistics.n_missing or (
        data.validation and has_missing(data.validation.X)
    ):
        means = scaling.transform_row(data.statistics.mean, dtype)
        rbm = replace(rbm, mean_field=MeanField(means, settings.mean_field_steps))
    rbm = place(rbm, data.labelled.X)
    parameters = rbm.parameters
    shuffler = rng if settings.shuffle else None
    chains = before.chains if before else {}
    terms = Terms(settings, data, scaling, parameters, chains, shuffler)
    if basis and not previous and data.labelled and settings.n_classes:
        level_labels(rbm, terms.first.rows)
    solver = _solver(settings, parameters, before, steps_lazily(settings, data))
    solver.basis = place(basis, parameters.vector)
    solver.signs = place(signs.vector, parameters.vector) if signs else None
    solver.lasso = group_lasso(
        settings.group_lasso,
        data.statistics,
        parameters,
        linear_units(settings, data.labelled),
    )
    moving = _with_one_mean_field_step(rbm)
    average = None
    if settings.average:
        moving = replace(moving, parameters=parameters.astype(dtype))
        average = RunningAverage(parameters.vector, solver.n_steps)
        if before and before.lead is not None and not data.score:
            # The variances, which come last, may have come or gone.
            shared = slice(min(len(before.lead), len(parameters.vector)))
            moving.parameters.vector[shared] += _centred(start, before.lead, basis)[
                shared
            ]
    objective = terms.first.objective
    work = terms.first.work
    score = data.score and scaling.scale_layer(data.score)
    # Only a generative term needs a model of the inputs alone.
    sampled = _Folded(moving, score if settings.samples else None)
    if monitor.tracks:
        monitor.probe = _probe(
            settings, _with_one_mean_field_step(rbm), terms.first.rows
        )
    if data.validation is not None:
        _watch(monitor, _Folded(rbm, score), scaling, terms.first.rows, data)
    if previous is not None:
        monitor.check(parameters.vector)

    def batch_gradient(batch: Batch) -> Gradient:
        batch.inputs = solver.prepared(batch.inputs, moving.parameters.weights)
        gradient, batch = terms.gradient(sampled.updated(), batch, rng)
        if settings.sparsity and not objective.unlabelled:
            pre_activation = work.pre_activation[: len(batch)]
            rate = solver.learning_rate
            step = settings.sparsity.bias_step(moving, batch, pre_activation, rate)
            gradient.fixed_step = parameters.hidden_bias_part, step
        return gradient

    def checkpoint(_: Array) -> Checkpoint:
        lead = None
        if average and data.validation is None:
            lead = moving.parameters.vector - parameters.vector
        moments, lead, latest = to_host((solver.moments, lead, terms.chains()))
        model = to_host(parameters)
        if score:
            if lead is not None:
                lead = _without_score(model.with_vector(lead), score).vector
            moments = np.array(
                [model.with_vector(own).with_n_scores(0).vector for own in moments]
            )
            model = _without_score(model, score)
        counts = data.statistics, data.n_unlabelled
        state = TrainingState(
            scaling, *counts, moments, solver.n_steps, lead, chains | latest, rng.state
        )
        found = Checkpoint.of(model, state, settings.mean_field_steps)
        if signs:
            _undo_rounding(found.model.parameters, signs, data)
        return found

    def model_of(vector: Array) -> Checkpoint:
        parameters.vector[:] = vector
        return checkpoint(vector)

    monitor.start(checkpoint)
    rows = terms.leader.rows
    size = terms.leader.batch_size
    epochs = Epochs(rows, settings.n_epochs, size, shuffler, settings.schedule)
    vector = moving.parameters.vector
    runs = compiled_runs(moving, terms.first, settings, solver, rng)
    steps = each_epoch(batch_gradient, vector, epochs, solver, monitor, average, runs)
    return Descent(steps, parameters.vector, model_of)


class _Folded:
    """A copy of a model in training, with any linear score folded into its weights."""

    def __init__(self, rbm: RBM, score: Layer | None) -> None:
        self._source = rbm.parameters
        self.rbm = rbm
        if score:
            vector = rbm.parameters.vector
            dtype = vector.dtype
            score = Layer(score.weights.astype(dtype), score.bias.astype(dtype))
            self.rbm = replace(
                rbm,
                parameters=rbm.parameters.astype(dtype),
                folded_score=place(score, vector),
            )

    def updated(self) -> RBM:
        if self.rbm.folded_score:
            fold_score(self._source, self.rbm.folded_score, self.rbm.parameters)
        return self.rbm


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


def _watch(
    monitor: Monitor,
    model: _Folded,
    scaling: RBMScaling,
    rows: ScaledRows,
    data: TrainingSet,
) -> None:
    validation = data.validation
    assert validation is not None
    rbm = model.rbm
    held_out = ScaledRows(validation, scaling, rows.dtype)
    log_scale = place(scaling.log_scale, validation.X)
    if grid := data.grid:
        monitor.watch(lambda _: losses.regression_loss(model.updated(), grid, held_out))
    else:
        monitor.watch(lambda _: losses.mean_loss(model.updated(), log_scale, held_out))
    if not monitor.tracks:
        if not rbm.parameters.has_labels:
            probe = losses.completion_probe(
                rbm, scaling, held_out, data.statistics.mean
            )
            monitor.watch(lambda _: probe())
        return
    monitor.track(
        {
            "reconstruction": losses.reconstruction_probe(rbm, held_out, scaling.scale),
            "free_energy_gap": losses.free_energy_gap_probe(
                rbm, log_scale, rows, held_out
            ),
        }
    )


def _probe(
    settings: RBMSettings, rbm: RBM, rows: ScaledRows
) -> Callable[[], float] | None:
    """What a plain RBM's loss curve shows, since its batches have no loss."""
    if settings.n_classes:
        return None
    if settings.units.binary_visible and settings.units.binary_hidden:
        if rows.rows.layout:
            return losses.whole_pseudo_likelihood_probe(rbm, rows)
        return losses.pseudo_likelihood_probe(rbm, rows)
    return losses.reconstruction_probe(rbm, rows)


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
    if basis:
        ahead = like.with_vector(np.resize(lead, len(like.vector)))
        centre(ahead, basis)
    return ahead.vector if basis else lead


def _solver(
    settings: RBMSettings,
    parameters: RBMParameters,
    previous: TrainingState | None,
    lazy: bool,
) -> StochasticSolver:
    kind = LazyAdam if lazy else STOCHASTIC_SOLVERS[settings.solver]
    shape = kind.n_moments, len(parameters.vector)
    moments = zeros(shape, settings.dtype, parameters.vector)
    n_steps = 0
    if previous is not None and previous.moments.shape == moments.shape:
        moments[:] = previous.moments
        n_steps = previous.n_steps
    # Given the hidden units, no column can vary more than it does in all.
    bounds = parameters.log_variance_part, math.log(_LEAST_VARIANCE), 0
    rates = settings.learning_rate, settings.momentum, settings.weight_decay
    state = parameters.n_weights, moments, n_steps
    return kind(*rates, *state, bounds if parameters.has_variances else None)


def training_bytes(settings: RBMSettings, n_features: int, n_rows: int) -> int:
    """The weights with their gradient and moments, the unscaled ones, and one batch."""
    n_weights = (n_features + settings.n_classes) * settings.n_hidden
    n_copies = 2 + STOCHASTIC_SOLVERS[settings.solver].n_moments + settings.average
    reconstructed = n_features if settings.objective.alpha else 0
    batch = 2 * min(settings.batch_size, n_rows) * (settings.n_hidden + reconstructed)
    return (n_copies * n_weights + batch) * settings.dtype.itemsize + 8 * n_weights
