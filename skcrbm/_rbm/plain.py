"""The plain algorithm: one step of training a classification RBM. Start reading here.

This is the hybrid CD-1 step of Erhard (2017), chapter 3, for binary units. No fit calls
it. The reference trainer and the compiled one add options and speed, and both are
tested against it.

With v a row, y its class and h the hidden units, the energy is

    E(v, y, h) = -b.v - c.h - v'Wh - d[y] - U[y].h

and a step climbs (1 - alpha) * mean log p(y | v) + alpha * mean log p(v, y).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from .._typing import Array


class Weights(NamedTuple):
    W: Array  # Inputs by hidden units.
    U: Array  # Classes by hidden units.
    b: Array  # The biases of the inputs,
    c: Array  # of the hidden units,
    d: Array  # and of the classes.


def discriminative_gradient(model: Weights, V: Array, Y: Array) -> Weights:
    """Return the exact gradient of sum log p(y | v). Y has a one-hot row for each y."""
    # By row, class and hidden unit.
    pre_activation = (model.c + V @ model.W)[:, None] + model.U
    posterior = softmax(model.d + np.logaddexp(0, pre_activation).sum(axis=2), axis=1)
    errors = Y - posterior
    deltas = errors[:, :, None] * expit(pre_activation)
    by_row = deltas.sum(axis=1)
    return Weights(
        V.T @ by_row,
        deltas.sum(axis=0),
        0 * model.b,
        by_row.sum(axis=0),
        errors.sum(axis=0),
    )


def generative_gradient(
    model: Weights, V: Array, Y: Array, rng: np.random.Generator
) -> Weights:
    """Estimate the gradient of sum log p(v, y) by contrastive divergence, CD-1."""
    # The positive phase: the hidden units given the data.
    H = expit(model.c + V @ model.W + Y @ model.U)
    drawn = rng.random(H.shape) < H

    # The negative phase: the inputs stay probabilities, and the class is drawn.
    V1 = expit(model.b + drawn @ model.W.T)
    cumulative = softmax(model.d + drawn @ model.U.T, axis=1).cumsum(axis=1)
    Y1 = np.diff(rng.random((len(V), 1)) < cumulative, prepend=0)
    H1 = expit(model.c + V1 @ model.W + Y1 @ model.U)

    biases = ((data - chain).sum(axis=0) for data, chain in [(V, V1), (H, H1), (Y, Y1)])
    return Weights(V.T @ H - V1.T @ H1, Y.T @ H - Y1.T @ H1, *biases)


def hybrid_step(
    model: Weights,
    V: Array,
    Y: Array,
    alpha: float,
    rate: float,
    rng: np.random.Generator,
) -> Weights:
    """Return the weights after one step of gradient ascent on the rows V and Y."""
    exact = discriminative_gradient(model, V, Y)
    sampled = generative_gradient(model, V, Y, rng)
    return Weights(
        *(
            weights + rate * ((1 - alpha) * first + alpha * second) / len(V)
            for weights, first, second in zip(model, exact, sampled, strict=True)
        )
    )
