"""The losses that an RBM's curves show."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._devices import place, to_host
from .._kernels.elementary import pick
from .._kernels.products import to_dense
from .._kernels.random import Generator
from .._rbm.batch import Batch
from .._rbm.distribution import Grid
from .._rbm.energy import RBM, MeanField, log_posterior
from .._rbm.missing import (
    fill,
    missing_mask,
    observed_free_energy,
    reconstruction_error,
)
from .._rbm.network import log_loss
from .._rbm.pseudo_likelihood import pseudo_log_likelihood, pseudo_log_likelihood_term
from .._rbm.scaling import RBMScaling
from .._rows.matrices import chunk_length
from .._rows.rows import ScaledRows
from .._typing import Array

#: The rows of a probe, which are enough for a mean. The cheapest probe takes four times
#: as many, and the dearest, which scores every column, a sixteenth.
PROBE_ROWS = 512
#: The share of cells that a probe hides from the model.
HIDDEN_SHARE = 0.2
# The steps of mean field that infer them. A few suffice to rank two models.
_PROBE_STEPS = 3


def mean_loss(rbm: RBM, log_scale: Array, rows: ScaledRows) -> float:
    """The log loss, or for a plain RBM the negative pseudo-log-likelihood."""

    def summed_loss(chunk: Batch) -> float:
        if rbm.parameters.has_labels:
            return log_loss(log_posterior(rbm, fill(rbm, chunk.inputs)), chunk)
        log_likelihoods = pseudo_log_likelihood(rbm, chunk.inputs, log_scale)
        return -float(log_likelihoods @ chunk.weights)

    # Only the pseudo-likelihood and mean field form whole rows from sparse ones.
    dense = not rbm.parameters.has_labels or rbm.mean_field is not None
    width = max(rbm.parameters.shape[0 if dense else 1 :])
    return float(sum(map(summed_loss, rows.chunks(width)))) / len(rows)


def regression_loss(rbm: RBM, grid: Grid, rows: ScaledRows) -> float:
    """The CRPS plus the RMSE of the mean, for the standardised target.

    Unlike the log loss, they see how far a target lies from the prediction. So fine
    structure, such as prices in packs, cannot hide that the means overfit. Both are in
    the target's units, so the means count as much however small the noise is.
    """
    knots = grid.knots - grid.knots[0]
    deviation = np.sqrt(grid.shares @ np.square(knots - grid.shares @ knots))
    steps = np.diff(knots) / (deviation or 1)
    crps = squares = 0.0
    for chunk in rows.chunks(max(rbm.parameters.shape[0 if rbm.mean_field else 1 :])):
        found = log_posterior(rbm, fill(rbm, chunk.inputs))
        found, labels, weights = to_host((found, chunk.labels, chunk.weights))
        below = np.exp(found[:, :-1], dtype=float).cumsum(axis=1)
        # The share of each step between two knots that lies above the target.
        above = np.clip(np.arange(1, len(knots)) - labels[:, None], 0, 1)
        crps += weights @ (below * (below - 2 * above) + above) @ steps
        squares += weights @ np.square((below - above) @ steps)
    return float(crps / len(rows) + np.sqrt(squares / len(rows)))


def pseudo_likelihood_probe(rbm: RBM, rows: ScaledRows) -> Callable[[], float]:
    """A cheap estimate of a plain RBM's ``mean_loss``, which costs many epochs.

    It scores one column in each of some rows. They never change, so its curve is
    smooth, and they do not depend on the seed, so curves can be compared.
    """
    n_visible = rbm.parameters.shape[0]
    rng = Generator(0)
    probe = _some_rows(rbm, rows, 4 * PROBE_ROWS, rng)
    columns = np.resize(rng.permutation(n_visible), len(probe))
    missing = missing_mask(rbm, probe.inputs)
    observed = True if missing is None else ~pick(missing, columns)

    def estimate() -> float:
        terms = pseudo_log_likelihood_term(rbm, fill(rbm, probe.inputs), columns)
        return -n_visible * _mean(terms * observed, probe)

    return estimate


def whole_pseudo_likelihood_probe(rbm: RBM, rows: ScaledRows) -> Callable[[], float]:
    """An estimate of ``mean_loss`` from all columns of a few rows, for any groups."""
    probe = _some_rows(rbm, rows, PROBE_ROWS // 16, Generator(0))
    no_scale = 0 * rbm.visible.low
    return lambda: -_mean(pseudo_log_likelihood(rbm, probe.inputs, no_scale), probe)


def completion_probe(
    rbm: RBM, scaling: RBMScaling, rows: ScaledRows, mean: Array
) -> Callable[[], float]:
    """The mean loss of inferring hidden cells: cheap, and defined for any unit."""
    rng = Generator(0)
    probe = _some_rows(rbm, rows, PROBE_ROWS, rng)
    truth = to_dense(probe.inputs)
    columns = place(scaling.columns, probe.weights)
    hidden = rng.uniform(truth).take(columns, axis=1) < HIDDEN_SHARE
    counted = (hidden & ~np.isnan(truth)) * probe.weights[:, None]
    start = place(scaling.transform_row(mean, truth.dtype), truth)
    rbm = replace(rbm, mean_field=MeanField(start, _PROBE_STEPS))
    incomplete = np.where(hidden, np.nan, truth)
    truth = np.where(counted > 0, truth, start)
    # The loss is a mean over hidden cells, however many units each has.
    total = float(probe.weights.sum()) * HIDDEN_SHARE * (int(scaling.columns[-1]) + 1)
    return lambda: (
        float(
            (rbm.visible.loss(to_dense(fill(rbm, incomplete)), truth) * counted).sum()
        )
        / total
    )


def reconstruction_probe(
    rbm: RBM, rows: ScaledRows, scale: Array | float = 1.0
) -> Callable[[], float]:
    """The mean squared error, in scaled units times ``scale``, of some rows."""
    probe = _some_rows(rbm, rows, PROBE_ROWS, Generator(0))
    return lambda: _mean(reconstruction_error(rbm, probe.inputs, scale), probe)


def free_energy_gap_probe(
    rbm: RBM, log_scale: Array, rows: ScaledRows, validation: ScaledRows
) -> Callable[[], float]:
    """The mean free energy of some validation rows, less that of some training rows."""
    seen, unseen = (
        _some_rows(rbm, r, PROBE_ROWS, Generator(0)) for r in (rows, validation)
    )

    def energy(probe: Batch) -> float:
        return _mean(observed_free_energy(rbm, probe.inputs, None, log_scale), probe)

    return lambda: energy(unseen) - energy(seen)


def _some_rows(rbm: RBM, rows: ScaledRows, most: int, rng: Generator) -> Batch:
    n_rows = min(len(rows), most, 8 * chunk_length(max(rbm.parameters.shape), None))
    return rows[rng.permutation(len(rows))[:n_rows]]


def _mean(values: Array, probe: Batch) -> float:
    return float(values @ probe.weights / probe.weights.sum())
