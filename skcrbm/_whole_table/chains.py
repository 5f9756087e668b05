"""Gibbs chains for a whole table, and the hidden states at which they start.

A chain seldom crosses between well separated clusters, so where it starts decides
their shares. Chains therefore start from *codes*: hidden states that were drawn for
small groups of similar training rows. They are weighted by what is known of a row, as
Bayes' rule asks.
"""

import numpy as np

from .._kernels.elementary import group_log_sum_exp, log_sum_exp
from .._kernels.products import project
from .._kernels.random import Generator
from .._rbm.energy import RBM, resting_field
from .._rbm.groups import RULED_OUT, groups_of
from .._rbm.missing import draw_missing
from .._rbm.sampling import visible_state
from .._typing import Array


def log_emissions(rbm: RBM, codes: Array) -> Array:
    """log p(state | code), with a column for each code."""
    field = project(codes, rbm.parameters.weights.T) + resting_field(rbm)
    return (field - group_log_sum_exp(field, groups_of(rbm).bounds)).T.copy()


def restrict(rbm: RBM, group: slice, shares: Array, codes: Array) -> Array:
    """Keep only these shares of a group's states, in place.

    Return for each code the log of the probability that is kept.
    """
    log_shares = np.log(
        shares / shares.max(), out=np.full(len(shares), -RULED_OUT), where=shares > 0
    )
    field = project(codes, rbm.parameters.weights[group].T) + resting_field(rbm)[group]
    rbm.parameters.visible_bias[group] += log_shares
    return log_sum_exp(field + log_shares) - log_sum_exp(field)


def draw_starts(codes: Array, log_weights: Array, count: int, rng: Generator) -> Array:
    """Draw ``count`` codes for each row of ``log_weights``."""
    logits = log_weights.astype(np.float64)
    ends = np.exp(logits - logits.max(axis=1, keepdims=True)).cumsum(axis=1)
    draws = rng.uniform(np.empty((len(logits), count))) * ends[:, -1:]
    return codes[np.concatenate(list(map(np.searchsorted, ends[:, :-1], draws)))]


def run_clamped(
    rbm: RBM, rows: Array, hidden: Array, n_steps: int, rng: Generator
) -> Array:
    """Take Gibbs steps from ``hidden``, with the observed cells of ``rows`` clamped.

    A single row is shared by all the chains.
    """
    missing = np.isnan(rows)
    first = np.where(missing, visible_state(rbm, hidden, rng), rows)
    return draw_missing(rbm, first, missing, None, n_steps - 1, rng, True)
