"""Training one RBM, afresh or from where an earlier run stopped."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from .._kernels.noise import Noise
from .._kernels.products import add_back_projection, is_small
from .._models.batch import Batch
from .._models.coding import Coding
from .._models.dropout import InputDropout
from .._models.gradient import Workspace, loss_gradient, loss_signal
from .._models.parameters import RBMParameters
from .._models.rbm import RBM
from .._solvers.averaging import RunningAverage
from .._solvers.stochastic import STOCHASTIC_SOLVERS, StochasticSolver
from .._typing import Array
from .columns import ColumnStatistics, choose_coding
from .epochs import run_epochs
from .monitor import Monitor
from .rbm_losses import mean_loss, pseudo_likelihood_probe, reconstruction_probe
from .rbm_records import Checkpoint, RBMSettings
from .rows import CodedRows, Rows
from .starts import carry_over, first_activation, random_rbm


def train_rbm(
    settings: RBMSettings,
    rows: Rows,
    statistics: ColumnStatistics,
    validation: Rows | None,
    monitor: Monitor,
    previous: Checkpoint | None,
    seed: int,
) -> Checkpoint:
    """Run epochs over ``rows``; ``previous`` is continued, but left unchanged.

    ``statistics`` are those of all rows so far, these included.
    """
    noise, dtype, objective = Noise(seed), settings.dtype, settings.objective
    if previous is not None:
        noise.state = previous.noise_state
    coding = choose_coding(
        statistics,
        settings.visible_units,
        centering=settings.centering,
        standardise=settings.n_classes > 0,
    )
    if settings.gaussian_hidden:
        coding = replace(coding, gaussian_hidden=True)
    elif settings.centering:
        coding = replace(coding, hidden_centre=first_activation(settings))
    dropout = InputDropout.at_rate(settings.input_dropout, coding, dtype)
    objective = replace(objective, dropout=dropout)
    parameters = _start(settings, coding, statistics, previous, noise)
    rbm = RBM.from_coded(parameters, coding)
    direct = _steps_directly(settings, coding, rows)
    n_direct = parameters.weights.size if direct else 0
    solver = _solver(settings, parameters, n_direct, previous)
    moving, average = rbm, None
    if settings.average:
        moving = replace(rbm, parameters=parameters.astype(dtype))
        average = RunningAverage(parameters.vector, solver.n_steps)
        if previous is not None and previous.lead is not None:
            moving.parameters.vector += previous.lead
    batch_size = min(settings.batch_size, len(rows))
    chains = None if previous is None else previous.chains
    work = Workspace(parameters, objective, batch_size, chains)
    # The mean over the whole stream, so that weights count between calls too.
    coded = CodedRows(rows, coding, dtype, statistics.total_weight / statistics.n_rows)
    probe = _probe(settings, rbm, coded)
    if validation is not None:
        held_out = CodedRows(validation, coding, dtype)
        monitor.watch(lambda _: mean_loss(rbm, held_out))
    if previous is not None:
        monitor.check(parameters.vector)

    def batch_gradient(batch: Batch) -> tuple[float, Array]:
        if direct:
            loss, inputs, signal = loss_signal(moving, batch, objective, work, noise)
            add_back_projection(
                inputs, signal, -solver.learning_rate, parameters.weights
            )
        else:
            loss = loss_gradient(moving, batch, objective, work, noise)
        if settings.sparsity:
            drive = work.drive[: len(batch)]
            settings.sparsity.correct(moving, batch, drive, solver.learning_rate)
        return loss, work.gradient.vector[n_direct:]

    def end_epoch(vector: Array, loss: float, moved: bool) -> bool:
        return monitor(vector, loss if probe is None else probe(), moved)

    run_epochs(
        batch_gradient,
        moving.parameters.vector,
        coded,
        solver,
        end_epoch,
        n_epochs=settings.n_epochs,
        batch_size=batch_size,
        shuffler=noise if settings.shuffle else None,
        schedule=settings.schedule,
        average=average,
        constrain=_variance_limits(settings, moving.parameters),
    )
    lead = None
    if monitor.best_vector is not None:
        parameters.vector[:] = monitor.best_vector
    elif average:
        lead = moving.parameters.vector - parameters.vector
    return Checkpoint(
        coding.fold_rbm(parameters),
        coding,
        statistics,
        solver.moments,
        solver.n_steps,
        lead,
        work.chains if work.chains_started else None,
        noise.state,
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


def _variance_limits(
    settings: RBMSettings, parameters: RBMParameters
) -> Callable[[], object] | None:
    """Given the hidden units, no column can vary more than it does in all."""
    if not (settings.min_variance and parameters.has_variances):
        return None
    values, floor = parameters.log_variance, math.log(settings.min_variance)
    return lambda: np.minimum(np.maximum(values, floor, out=values), 0, out=values)


def _steps_directly(settings: RBMSettings, coding: Coding, rows: Rows) -> bool:
    """Whether plain SGD adds each batch's product to W, and forms no gradient for it.

    Small batches then spare two passes over W, and uncentred sparse ones all of them.
    """
    extras = settings.momentum or settings.weight_decay or settings.average
    if settings.solver != "sgd" or extras:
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
        carry_over(parameters, previous.coding, coding, previous.statistics.mean, mean)
    variances = settings.min_variance is not None and bool(coding.gaussian.any())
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
    moments = np.zeros(shape, settings.dtype)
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
