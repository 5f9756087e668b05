"""The log of the partition function Z, in coded units: exact, or estimated."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from .._devices import place, to_host, zeros
from .._kernels.elementary import log_sum_exp, slices, softplus
from .._kernels.noise import Noise
from .._kernels.products import project
from .._typing import Array
from .rbm import RBM, free_energy, resting_field
from .tempering import Chains, Path

_CHUNK_VALUES = 2**16


def units_to_enumerate(rbm: RBM) -> float:
    """The size of the smaller layer that is wholly binary; infinite if neither is."""
    return min(_binary_layers(rbm))


def _binary_layers(rbm: RBM) -> tuple[float, float]:
    n_visible, n_hidden, _ = rbm.parameters.shape
    return (
        math.inf if rbm.units.n_gaussian else n_visible,
        math.inf if rbm.gaussian_hidden else n_hidden,
    )


def exact_log_partition(rbm: RBM) -> float:
    """Sum over the states of one layer, and over the other in closed form."""
    n_visible, n_hidden = _binary_layers(rbm)
    over_hidden = n_hidden <= n_visible
    chunks = _binary_states(int(min(n_visible, n_hidden)), max(rbm.parameters.shape))
    terms = _hidden_terms if over_hidden else _visible_terms
    sums = [log_sum_exp(terms(rbm, place(states, rbm.units.gap))) for states in chunks]
    return float(log_sum_exp(np.stack(sums)))


def _binary_states(n_units: int, width: int) -> Iterator[Array]:
    for part in slices(2**n_units, _CHUNK_VALUES // width):
        numbers = np.arange(*part.indices(2**n_units))
        yield (numbers[:, None] >> np.arange(n_units) & 1).astype(np.float64)


def _visible_terms(rbm: RBM, states: Array) -> Array:
    return -free_energy(rbm, rbm.units.low + rbm.units.gap * states)


def _hidden_terms(rbm: RBM, hidden: Array) -> Array:
    parameters, units = rbm.parameters, rbm.units
    bias, variance = parameters.visible_bias, parameters.variance
    field = project(hidden, parameters.weights.T) + resting_field(rbm)
    by_unit = softplus(units.gap * field) + units.low * (field - bias)
    if units.n_gaussian:
        squares = variance * np.square(field) - np.square(bias) / variance
        gaussian = (squares + np.log(2 * math.pi * variance)) / 2
        by_unit = np.where(units.gaussian, gaussian, by_unit)
    terms = by_unit.sum(axis=1) + hidden @ parameters.hidden_bias
    if parameters.has_labels:
        logits = hidden @ parameters.label_weights.T + parameters.label_bias
        terms += log_sum_exp(logits)
    return terms


def forward_estimate(
    path: Path, n_runs: int, n_steps: int, noise: Noise
) -> tuple[float, float]:
    """Annealed importance sampling (Neal 2001), with its standard error.

    It is unbiased for Z, so its logarithm is too low on average.
    """
    chains = path.start(np.full(n_runs, -1), noise)
    log_ratio, error = _log_mean_weight(path, chains, _betas(n_steps), noise)
    return path.base_log_partition() + log_ratio, error


def reverse_estimate(
    path: Path, chains: Chains, n_steps: int, noise: Noise
) -> tuple[float, float]:
    """The same, from the model down to the base.

    If ``chains`` are draws from the model it is unbiased for 1 / Z, and so too high.
    """
    log_ratio, error = _log_mean_weight(path, chains, _betas(n_steps)[::-1], noise)
    return path.base_log_partition() - log_ratio, error


def _betas(n_steps: int) -> list[float]:
    """Closer together towards the model, where its modes form."""
    return (1 - np.linspace(1, 0, n_steps + 1) ** 2).tolist()


def _log_mean_weight(
    path: Path, chains: Chains, betas: list[float], noise: Noise
) -> tuple[float, float]:
    log_weights = zeros(len(chains.labels), np.float64, chains.visible)
    for beta, following in pairwise(betas):
        log_weights += path.log_ratio(chains, beta, following)
        chains = path.step(chains, following, noise)
    log_weights = to_host(log_weights)
    log_mean = float(log_sum_exp(log_weights)) - math.log(len(log_weights))
    relative = np.exp(log_weights - log_mean)
    return log_mean, float(relative.std(ddof=1)) / math.sqrt(len(relative))
