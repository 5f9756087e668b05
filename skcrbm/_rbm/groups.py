"""An RBM whose visible units are all one-of-K groups: a model of a whole table.

A Gibbs chain seldom crosses between well separated clusters, so where it starts decides
their shares. Chains therefore start from *codes*: hidden states that were drawn for
small groups of similar training rows. They are weighted by what is known of a row, as
Bayes' rule asks.
"""

from dataclasses import replace

import numpy as np

from .._kernels.elementary import group_log_sum_exp, group_totals, log_sum_exp
from .._kernels.products import Inputs, project, to_dense
from .._kernels.random import Generator
from .._typing import Array
from .energy import RBM, hidden_pre_activation, resting_field
from .missing import draw_missing, fill
from .sampling import visible_state
from .units.one_of_k import OneOfKUnits, log_posterior_of

# What is subtracted from the bias of a state that is ruled out. Infinity would give
# NaNs.
_RULED_OUT = 1000.0


def groups_of(rbm: RBM) -> OneOfKUnits:
    (units,) = rbm.visible.parts
    assert isinstance(units, OneOfKUnits)
    return units


def without_states(rbm: RBM, ruled_out: Array) -> RBM:
    """Return a copy in which no missing cell can take the states ``ruled_out``."""
    assert rbm.mean_field
    parameters = rbm.parameters.astype(rbm.parameters.vector.dtype)
    units = groups_of(rbm)
    parameters.visible_bias -= _RULED_OUT * ruled_out
    shares = (rbm.mean_field.start - units.low + 1e-12) * ~ruled_out
    start = (units.low + shares / group_totals(shares, units.bounds)).astype(
        units.low.dtype
    )
    return replace(
        rbm, parameters=parameters, mean_field=replace(rbm.mean_field, start=start)
    )


def log_conditionals(rbm: RBM, rows: Inputs, column: int | None = None) -> Array:
    """log p(state | the row's other cells), for each state of one ``column`` or of all.

    It is exact if those cells are observed. Missing ones are set to their inferred
    means.
    """
    units = groups_of(rbm)
    filled = fill(rbm, rows)
    rest = rbm.hidden, hidden_pre_activation(rbm, filled)
    shares = to_dense(filled) - units.low
    arguments = shares, resting_field(rbm), rbm.parameters.weights.T, rest
    if column is None:
        return units.log_posteriors(*arguments)
    return log_posterior_of(slice(*units.bounds[column : column + 2]), *arguments)


def log_emissions(rbm: RBM, codes: Array) -> Array:
    """log p(state | code), with a column for each code."""
    field = project(codes, rbm.parameters.weights.T) + resting_field(rbm)
    return (field - group_log_sum_exp(field, groups_of(rbm).bounds)).T.copy()


def restrict(rbm: RBM, group: slice, shares: Array, codes: Array) -> Array:
    """Keep only these shares of a group's states, in place.

    Return for each code the log of the probability that is kept.
    """
    field = project(codes, rbm.parameters.weights[group].T) + resting_field(rbm)[group]
    log_shares = np.log(
        shares / shares.max(), out=np.full(len(shares), -_RULED_OUT), where=shares > 0
    )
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
