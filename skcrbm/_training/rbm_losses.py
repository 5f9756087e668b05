"""The losses that an RBM's curves show."""

from collections.abc import Callable

import numpy as np

from .._kernels.noise import Noise
from .._kernels.products import to_dense
from .._models.batch import Batch
from .._models.network import log_loss
from .._models.pseudo_likelihood import (
    pseudo_log_likelihood,
    pseudo_log_likelihood_term,
)
from .._models.rbm import RBM, log_posterior
from .._models.sampling import reconstruction
from .rows import CodedRows, chunk_length

_PROBE_ROWS = 2048
_RECONSTRUCTED_ROWS = 512


def mean_loss(rbm: RBM, rows: CodedRows) -> float:
    """The log loss, or for a plain RBM the negative pseudo-log-likelihood."""
    log_volume = float(np.log(rows.scaling.scale[rbm.units.gaussian]).sum())

    def summed_loss(chunk: Batch) -> float:
        if rbm.parameters.has_labels:
            return log_loss(log_posterior(rbm, chunk.inputs), chunk)
        scores = pseudo_log_likelihood(rbm, chunk.inputs) - log_volume
        return -float(scores @ chunk.weights)

    # Only the pseudo-likelihood forms whole rows from sparse ones.
    width = max(rbm.parameters.shape[1 if rbm.parameters.has_labels else 0 :])
    return sum(map(summed_loss, rows.chunks(width))) / len(rows)


def pseudo_likelihood_probe(rbm: RBM, rows: CodedRows) -> Callable[[], float]:
    """A cheap estimate of a plain RBM's ``mean_loss``, which costs many epochs.

    It scores one column in each of some rows. They never change, so its curve is
    smooth, and they do not depend on the seed, so curves can be compared.
    """
    n_visible, noise = rbm.parameters.shape[0], Noise(0)
    probe = _some_rows(rbm, rows, noise)
    columns = np.resize(noise.permutation(n_visible), len(probe))

    def estimate() -> float:
        terms = pseudo_log_likelihood_term(rbm, probe.inputs, columns)
        return -n_visible * float(terms @ probe.weights / probe.weights.sum())

    return estimate


def reconstruction_probe(rbm: RBM, rows: CodedRows) -> Callable[[], float]:
    """The mean squared error, in coded units, with which some rows come back."""
    probe = _some_rows(rbm, rows, Noise(0))[:_RECONSTRUCTED_ROWS]

    def estimate() -> float:
        errors = np.square(reconstruction(rbm, probe.inputs) - to_dense(probe.inputs))
        return float(errors.mean(axis=1) @ probe.weights / probe.weights.sum())

    return estimate


def _some_rows(rbm: RBM, rows: CodedRows, noise: Noise) -> Batch:
    n_rows = min(len(rows), _PROBE_ROWS, 8 * chunk_length(max(rbm.parameters.shape)))
    return rows[noise.permutation(len(rows))[:n_rows]]
