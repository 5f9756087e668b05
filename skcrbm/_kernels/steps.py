"""The solvers' update rules, in plain array operations."""

import numpy as np

from .._typing import CSR, Array
from .sparse import as_matrix

#: The gradient ``(X - shift).T @ delta`` for a sparse X, before it is multiplied out:
#: the transpose of X, ``shift``, ``delta``, and the sum of the rows of ``delta``.
Factors = tuple[CSR, Array, Array, Array]


def sgd_step(
    vector: Array,
    gradient: Array,
    velocity: Array,
    rate: float,
    momentum: float,
    decay: float,
    n_decayed: int,
) -> None:
    """One step of gradient descent with classical momentum; uses up ``gradient``."""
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
    first_memory: float,
    second_memory: float,
    epsilon: float,
    decay: float,
    n_decayed: int,
) -> None:
    """One Adam step on moments kept as decaying sums; uses up ``gradient``."""
    if decay:
        gradient[:n_decayed] += decay * vector[:n_decayed]
    first *= first_memory
    first += gradient
    second *= second_memory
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
    """Adam on some ``rows`` alone, each for the ``gaps`` steps since its last.

    A row takes at once what its momentum would move it by in as many steps, and decays
    at the pace that Adam gives it. ``offset`` is kept at ``-shift @ weights``.
    """
    columns, shift, signal, total = factors
    rate, first_memory, second_memory, epsilon, decay = rates
    gradient = as_matrix(columns, len(signal))[rows] @ signal[:, : len(total)]
    gradient -= np.outer(shift[rows], total)
    gaps = gaps[:, None].astype(weights.dtype)
    first[rows] = first_memory**gaps * first[rows] + gradient
    second[rows] = second_memory**gaps * second[rows] + np.square(gradient)
    momenta = (1 - first_memory**gaps) / (1 - first_memory)
    pull = gaps * (decay / (1 - first_memory))
    step = rate * (momenta * first[rows] + pull * weights[rows])
    step /= np.sqrt(second[rows]) + epsilon + rate * pull
    weights[rows] -= step
    offset += shift[rows] @ step
