"""The solvers' update rules, in plain array operations."""

import math
from typing import NamedTuple

import numpy as np

from .._typing import CSR, Array
from .elementary import group_totals
from .sparse import as_matrix

# The values of Kingma and Ba (2015), which scikit-learn uses too.
_ADAM_BETA_2 = 0.999
_ADAM_EPSILON = 1e-8
# Step t has a weight proportional to t^4, so the last 13% of the steps make up half of
# the average, and the poor early ones fade whatever the length of the run.
_AVERAGE_POWER = 5

#: The gradient ``(X - shift).T @ delta`` for a sparse X, before it is multiplied out:
#: the transpose of X, ``shift``, ``delta``, and the sum of the rows of ``delta``.
Factors = tuple[CSR, Array, Array, Array]


class Lasso(NamedTuple):
    """The penalty ``strength`` times the sum of the norms of groups of weights.

    Group g has the rows from ``bounds[g]`` up to ``bounds[g + 1]``. It has one norm, or
    if ``per_unit`` one for each hidden unit. In a norm, a row's squares count times its
    entry in ``variances``. Within ``radius`` of zero a norm is rounded off. A row has
    ``width`` weights. Its first ``n_exempt`` have its entry in ``exempt_decays`` as a
    weight decay instead, which needs ``per_unit``.
    """

    bounds: Array
    variances: Array
    strength: float
    radius: float
    per_unit: bool
    width: int
    n_exempt: int
    exempt_decays: Array


def add_lasso(weights: Array, lasso: Lasso, gradient: Array) -> None:
    """Add the gradient of a ``Lasso`` penalty on the rows of ``weights``."""
    weighted = lasso.variances[:, None] * weights
    squares = weighted * weights
    squares = squares.T if lasso.per_unit else squares.sum(axis=1)[None]
    norms = np.sqrt(group_totals(squares, lasso.bounds) + lasso.radius**2)
    pull = lasso.strength / norms.T * weighted
    if count := lasso.n_exempt:
        pull[:, :count] = lasso.exempt_decays[:, None] * weights[:, :count]
    gradient += pull


def sgd_step(
    vector: Array,
    gradient: Array,
    velocity: Array,
    rate: float,
    momentum: float,
    decay: float,
    n_decayed: int,
) -> None:
    """Take one step of gradient descent with momentum; overwrites ``gradient``."""
    if decay:
        gradient[:n_decayed] += decay * vector[:n_decayed]
    gradient *= rate
    if momentum:
        velocity *= momentum
        velocity += gradient
    vector -= velocity if momentum else gradient


def adam_rates(
    learning_rate: float, beta_1: float, n_steps: int
) -> tuple[float, float, float, float]:
    """The rate, betas and epsilon with which ``adam_step`` takes step ``n_steps``."""
    # The moments are decaying sums; these two turn them into unbiased means.
    first = (1 - beta_1 ** float(n_steps)) / (1 - beta_1)
    second = math.sqrt((1 - _ADAM_BETA_2 ** float(n_steps)) / (1 - _ADAM_BETA_2))
    return learning_rate * second / first, beta_1, _ADAM_BETA_2, _ADAM_EPSILON * second


def squares_share(n_steps: int) -> float:
    """The share of its limit that Adam's decaying sum of squares has reached."""
    return 1 - _ADAM_BETA_2 ** float(n_steps)


def earlier_share(n_averaged: int, n_steps: int) -> float:
    """The share of the first ``n_averaged`` steps in the average of ``n_steps``."""
    return (n_averaged / n_steps) ** _AVERAGE_POWER


def adam_step(
    vector: Array,
    gradient: Array,
    first: Array,
    second: Array,
    rate: float,
    beta_1: float,
    beta_2: float,
    epsilon: float,
    decay: float,
    n_decayed: int,
) -> None:
    """Take one Adam step, with decaying sums as moments; overwrites ``gradient``."""
    if decay:
        gradient[:n_decayed] += decay * vector[:n_decayed]
    first *= beta_1
    first += gradient
    second *= beta_2
    second += np.square(gradient, out=gradient)
    step = np.sqrt(second, out=gradient)
    step += epsilon
    np.divide(first, step, out=step)
    step *= rate
    vector -= step


def lazy_adam_step(
    weights: Array,
    factors: Factors,
    first: Array,
    second: Array,
    rates: tuple[float, ...],
    rows: Array,
    gaps: Array,
    offset: Array,
) -> None:
    """Take an Adam step on some ``rows`` of the weights, which skipped earlier steps.

    ``gaps`` counts the steps since each row last moved. The row moves at once by as
    much as its momentum and its weight decay would move it in that many steps.
    ``offset`` is kept equal to ``-shift @ weights``.
    """
    columns, shift, delta, total = factors
    rate, beta_1, beta_2, epsilon, decay = rates
    gradient = as_matrix(columns, len(delta))[rows] @ delta[:, : len(total)]
    gradient -= np.outer(shift[rows], total)
    gaps = gaps[:, None].astype(weights.dtype)
    first[rows] = beta_1**gaps * first[rows] + gradient
    second[rows] = beta_2**gaps * second[rows] + np.square(gradient)
    momenta = (1 - beta_1**gaps) / (1 - beta_1)
    pull = gaps * (decay / (1 - beta_1))
    step = rate * (momenta * first[rows] + pull * weights[rows])
    step /= np.sqrt(second[rows]) + epsilon + rate * pull
    weights[rows] -= step
    offset += shift[rows] @ step
