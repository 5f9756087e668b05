"""The solvers' update rules, in plain array operations."""

import numpy as np

from .._typing import CSR, Array
from .elementary import group_totals
from .sparse import as_matrix

#: The gradient ``(X - shift).T @ delta`` for a sparse X, before it is multiplied out:
#: the transpose of X, ``shift``, ``delta``, and the sum of the rows of ``delta``.
Factors = tuple[CSR, Array, Array, Array]


def add_group_lasso(
    weights: Array, bounds: Array, strengths: Array, gradient: Array
) -> None:
    """Add the gradient of the sum of each group of rows' norm times its strength.

    Group g has the rows from ``bounds[g]`` up to ``bounds[g + 1]``. ``strengths``
    repeats a group's value for each of its rows.
    """
    norms = np.sqrt(group_totals(np.square(weights).sum(axis=1), bounds))
    gradient += (strengths / np.where(norms > 0, norms, 1))[:, None] * weights


def add_unit_lasso(
    weights: Array,
    bounds: Array,
    variances: Array,
    strength: float,
    radius: float,
    gradient: Array,
) -> None:
    """Add the gradient of ``strength`` times a norm for each column of each group.

    In a norm, each row's square counts times its ``variances``. Within ``radius`` of
    zero it is rounded off to a parabola.
    """
    weighted = variances[:, None] * weights
    squares = np.add.reduceat(weighted * weights, bounds[:-1], axis=0)
    norms = np.repeat(np.sqrt(squares + radius**2), np.diff(bounds), axis=0)
    gradient += strength / norms * weighted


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
