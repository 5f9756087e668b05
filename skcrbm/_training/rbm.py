"""Training one RBM, afresh or from where an earlier run stopped."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from .._devices import on_device, place, to_host, zeros
from .._kernels.noise import Noise
from .._kernels.products import add_back_projection, is_small
from .._models.batch import Batch
from .._models.coding import Coding
from .._models.gradient import loss_signal
from .._models.parameters import RBMParameters
from .._models.rbm import RBM, MeanField
from .._solvers.averaging import RunningAverage
from .._solvers.stochastic import STOCHASTIC_SOLVERS, StochasticSolver
from .._typing import Array
from .column_coding import choose_coding
from .columns import ColumnStatistics
from .epochs import run_epochs
from .holes import has_holes
from .monitor import Monitor
from .rbm_losses import (
    free_energy_gap_probe,
    mean_loss,
    pseudo_likelihood_probe,
    reconstruction_probe,
)
from .rbm_records import Checkpoint, RBMSettings, TrainingSet
from .rbm_terms import Terms
from .rows import CodedRows, Rows
from .starts import carry_over, first_activation, random_rbm

# As a share of its column's. A column of few values would drive its unit's to zero.
_LEAST_VARIANCE = 0.01


def train_rbm(
    settings: RBMSettings,
    data: TrainingSet,
    monitor: Monitor,
    previous: Checkpoint | None,
    seed: int,
) -> Checkpoint:
    """Run epochs over the rows; ``previous`` is continued, but left unchanged."""
    noise, dtype = Noise(seed), settings.dtype
    if previous is not None:
        noise.state = previous.noise_state
    coding = _coding(settings, data.statistics)
    start = _start(settings, coding, data.statistics, previous, noise)
    rbm = RBM.from_coded(start, coding)
    if data.statistics.n_holes or (data.validation and has_holes(data.validation.X)):
        means = coding.encode_row(data.statistics.mean, dtype)
        rbm = replace(rbm, mean_field=MeanField(means, settings.mean_field_steps))
    rbm = place(rbm, data.labelled.X)
    parameters = rbm.parameters
    direct = _steps_directly(settings, coding, data)
    n_direct = parameters.weights.size if direct else 0
    solver = _solver(settings, parameters, n_direct, previous)
    moving, average = _in_a_hurry(rbm), None
    if settings.average:
        moving = replace(moving, parameters=parameters.astype(dtype))
        average = RunningAverage(parameters.vector, solver.n_steps)
        if previous is not None and previous.lead is not None:
            moving.parameters.vector += previous.lead
    shuffler = noise if settings.shuffle else None
    chains = {} if previous is None else previous.chains
    terms = Terms(settings, data, coding, parameters, chains, shuffler)
    objective, work = terms.first.objective, terms.first.work
    probe = _probe(settings, _in_a_hurry(rbm), terms.first.rows)
    if data.validation is not None:
        _watch(monitor, rbm, coding, terms.first.rows, data.validation)
    if previous is not None:
        monitor.check(parameters.vector)

    def batch_gradient(batch: Batch) -> tuple[float, Array]:
        if direct:
            loss, inputs, signal = loss_signal(moving, batch, objective, work, noise)
            add_back_projection(
                inputs, signal, -solver.learning_rate, parameters.weights
            )
            gradient = work.gradient.vector[n_direct:]
        else:
            loss, gradient, batch = terms.loss_gradient(moving, batch, noise)
        if settings.sparsity and not objective.unlabelled:
            drive = work.drive[: len(batch)]
            settings.sparsity.correct(moving, batch, drive, solver.learning_rate)
        return loss, gradient

    def end_epoch(vector: Array, loss: float, moved: bool) -> bool:
        terms.start_epoch()
        return monitor(vector, loss if probe is None else probe(), moved)

    def checkpoint(_: Array) -> Checkpoint:
        lead = None
        if average and data.validation is None:
            lead = moving.parameters.vector - parameters.vector
        return Checkpoint(
            coding.fold_rbm(to_host(parameters)),
            coding,
            data.statistics,
            data.n_unlabelled,
            settings.mean_field_steps > 0,
            to_host(solver.moments),
            solver.n_steps,
            to_host(lead),
            chains | to_host(terms.chains()),
            noise.state,
        )

    monitor.start(checkpoint)
    run_epochs(
        batch_gradient,
        moving.parameters.vector,
        terms.leader.rows,
        solver,
        end_epoch,
        monitor.interrupted,
        n_epochs=settings.n_epochs,
        batch_size=terms.leader.batch_size,
        shuffler=shuffler,
        schedule=settings.schedule,
        average=average,
        constrain=_variance_limits(moving.parameters),
    )
    if monitor.best_vector is not None:
        parameters.vector[:] = monitor.best_vector
    return checkpoint(parameters.vector)


def _coding(settings: RBMSettings, statistics: ColumnStatistics) -> Coding:
    coding = choose_coding(
        statistics,
        settings.visible_units,
        centering=settings.centering,
        standardise=settings.n_classes > 0,
    )
    if settings.gaussian_hidden or not settings.centering:
        return replace(coding, gaussian_hidden=settings.gaussian_hidden)
    return replace(coding, hidden_centre=first_activation(settings))


def _in_a_hurry(rbm: RBM) -> RBM:
    """A plain RBM trains as well from one mean-field step, since draws follow it."""
    if rbm.mean_field is None or rbm.parameters.has_labels:
        return rbm
    return replace(rbm, mean_field=replace(rbm.mean_field, n_steps=1))


def _watch(
    monitor: Monitor, rbm: RBM, coding: Coding, rows: CodedRows, validation: Rows
) -> None:
    held_out = CodedRows(validation, coding, rows.dtype)
    monitor.watch(lambda _: mean_loss(rbm, coding, held_out))
    monitor.track(
        {
            "reconstruction": reconstruction_probe(rbm, held_out, coding.scale),
            "free_energy_gap": free_energy_gap_probe(rbm, coding, rows, held_out),
        }
    )


def _probe(
    settings: RBMSettings, rbm: RBM, rows: CodedRows
) -> Callable[[], float] | None:
    """What a plain RBM's loss curve shows, since its batches have no loss."""
    if settings.n_classes:
        return None
    if settings.visible_units == "bernoulli" and not settings.gaussian_hidden:
        return pseudo_likelihood_probe(rbm, rows)
    return reconstruction_probe(rbm, rows)


def _variance_limits(parameters: RBMParameters) -> Callable[[], object] | None:
    """Given the hidden units, no column can vary more than it does in all."""
    if not parameters.has_variances:
        return None
    values, floor = parameters.log_variance, math.log(_LEAST_VARIANCE)
    return lambda: np.minimum(np.maximum(values, floor, out=values), 0, out=values)


def _steps_directly(settings: RBMSettings, coding: Coding, data: TrainingSet) -> bool:
    """Whether plain SGD adds each batch's product to W, and forms no gradient for it.

    Small batches then spare two passes over W, and uncentred sparse ones all of them.
    """
    extras = settings.momentum or settings.weight_decay or settings.average
    rows = data.labelled
    if settings.solver != "sgd" or extras or data.n_unlabelled or on_device(rows.X):
        return False
    if sparse.issparse(rows.X):
        return not (settings.objective.alpha or coding.centre.any())
    n_stacked = 2 * min(settings.batch_size, len(rows))
    return is_small(n_stacked * len(coding.centre) * settings.n_hidden)


def _start(
    settings: RBMSettings,
    coding: Coding,
    statistics: ColumnStatistics,
    previous: Checkpoint | None,
    noise: Noise,
) -> RBMParameters:
    mean = statistics.mean
    if previous is None:
        parameters = random_rbm(settings, coding, mean, noise)
    else:
        parameters = previous.coding.encode_rbm(previous.folded, settings.dtype)
        # A model that was taken over has seen no rows, and only a guess of their mean.
        old_mean = previous.statistics.mean if previous.statistics.n_rows else mean
        carry_over(parameters, previous.coding, coding, old_mean, mean)
    variances = settings.learn_variance and bool(coding.gaussian.any())
    return parameters.astype(settings.dtype, variances)


def _solver(
    settings: RBMSettings,
    parameters: RBMParameters,
    n_direct: int,
    previous: Checkpoint | None,
) -> StochasticSolver:
    """A solver for all but the first ``n_direct`` parameters."""
    kind = STOCHASTIC_SOLVERS[settings.solver]
    shape = kind.n_moments, len(parameters.vector) - n_direct
    moments = zeros(shape, settings.dtype, parameters.vector)
    n_steps = 0
    if previous is not None and previous.moments.shape == moments.shape:
        moments[:], n_steps = previous.moments, previous.n_steps
    return kind(
        settings.learning_rate,
        settings.momentum,
        settings.weight_decay,
        parameters.n_weights - n_direct,
        moments,
        n_steps,
    )


def training_bytes(settings: RBMSettings, n_features: int, n_rows: int) -> int:
    """The weights with their gradient and moments, the folded ones, and one batch."""
    n_weights = (n_features + settings.n_classes) * settings.n_hidden
    n_copies = 2 + STOCHASTIC_SOLVERS[settings.solver].n_moments + settings.average
    reconstructed = n_features if settings.objective.alpha else 0
    batch = 2 * min(settings.batch_size, n_rows) * (settings.n_hidden + reconstructed)
    return (n_copies * n_weights + batch) * settings.dtype.itemsize + 8 * n_weights
