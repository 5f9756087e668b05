"""The log of the partition function Z, in scaled units: exact, or estimated."""

import math
from itertools import pairwise

import numpy as np

from .._devices import place, to_host, zeros
from .._kernels.elementary import CACHE_ELEMENTS, log_sum_exp, slices
from .._kernels.products import project
from .._kernels.random import Generator
from .._typing import Array
from .energy import RBM, free_energy, resting_field
from .tempering import Chains, Path
from .units.bernoulli import binary_digits


def states_to_enumerate(rbm: RBM) -> float:
    """Count the states of the layer that has fewer; inf if neither is discrete."""
    return min(rbm.visible.n_states, _hidden_states(rbm))


def _hidden_states(rbm: RBM) -> float:
    return 2 ** rbm.parameters.shape[1] if rbm.hidden.binary else math.inf


def exact_log_partition(rbm: RBM) -> float:
    """Sum over the states of one layer, and over the other in closed form."""
    n_states = int(states_to_enumerate(rbm))
    terms = _hidden_terms if n_states == _hidden_states(rbm) else _visible_terms
    sums = [
        log_sum_exp(terms(rbm, np.arange(*part.indices(n_states))))
        for part in slices(n_states, CACHE_ELEMENTS // max(rbm.parameters.shape))
    ]
    return float(log_sum_exp(np.stack(sums)))


def _visible_terms(rbm: RBM, numbers: Array) -> Array:
    return -free_energy(rbm, rbm.visible.numbered_states(numbers))


def _hidden_terms(rbm: RBM, numbers: Array) -> Array:
    parameters = rbm.parameters
    hidden = place(binary_digits(numbers, parameters.shape[1]), parameters.vector)
    field = project(hidden, parameters.weights.T) + resting_field(rbm)
    by_unit = rbm.visible.log_normaliser(
        field, parameters.visible_bias, parameters.variance
    )
    terms = by_unit.sum(axis=1) + hidden @ parameters.hidden_bias
    if parameters.has_labels:
        logits = hidden @ parameters.label_weights.T + parameters.label_bias
        terms += log_sum_exp(logits)
    return terms


def forward_estimate(
    path: Path, n_runs: int, n_steps: int, rng: Generator
) -> tuple[float, float]:
    """Annealed importance sampling (Neal 2001), with its standard error.

    It is unbiased for Z, so its logarithm is too low on average.
    """
    chains = path.start(np.full(n_runs, -1), rng)
    log_ratio, error = _log_mean_weight(path, chains, _betas(n_steps), rng)
    return path.base_log_partition() + log_ratio, error


def reverse_estimate(
    path: Path, chains: Chains, n_steps: int, rng: Generator
) -> tuple[float, float]:
    """Annealed importance sampling in reverse, from the model to the base.

    If ``chains`` are draws from the model it is unbiased for 1 / Z, so the estimate of
    log Z is too high on average.
    """
    log_ratio, error = _log_mean_weight(path, chains, _betas(n_steps)[::-1], rng)
    return path.base_log_partition() - log_ratio, error


def _betas(n_steps: int) -> list[float]:
    """Inverse temperatures from 0 to 1, closer together near 1, where modes form."""
    return (1 - np.linspace(1, 0, n_steps + 1) ** 2).tolist()


def _log_mean_weight(
    path: Path, chains: Chains, betas: list[float], rng: Generator
) -> tuple[float, float]:
    log_weights = zeros(len(chains.labels), np.float64, chains.visible)
    for beta, following in pairwise(betas):
        log_weights += path.log_ratio(chains, beta, following)
        chains = path.step(chains, following, rng)
    log_weights = to_host(log_weights)
    log_mean = float(log_sum_exp(log_weights)) - math.log(len(log_weights))
    relative = np.exp(log_weights - log_mean)
    return log_mean, float(relative.std(ddof=1)) / math.sqrt(len(relative))
