"""Update rules for noisy gradients."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .. import _kernels as kernels
from .._kernels.products import Inputs, add_back_projection
from .._typing import Array

ADAM_SECOND_MEMORY = 0.999
ADAM_EPSILON = 1e-8
# What gets no gradient decays into the subnormal numbers, on which many processors are
# slow, and never leaves them. It is set to zero on the way.
_FLUSH_STEPS = 128
_NEGLIGIBLE = 1e-30


class LinearMap(Protocol):
    """From coordinates to a vector of the same length."""

    def expand(self, coordinates: Array, out: Array | None = None) -> Array: ...

    def contract(self, gradient: Array) -> None: ...

    def coordinates(self, vector: Array) -> Array: ...


@dataclass(slots=True)
class Gradient:
    """What a batch asks of the solver.

    With ``factors``, ``vector`` lacks a first block, ``inputs.T @ signal``, which plain
    SGD never forms. A ``fixed_step`` is taken off its part just as it is.
    """

    loss: float
    vector: Array
    factors: tuple[Inputs, Array] | None = None
    fixed_step: tuple[slice, Array] | None = None


@dataclass
class StochasticSolver:
    """The first ``n_decayed`` entries bear the penalty weight_decay * w^2 / 2.

    ``moments`` has ``n_moments`` rows as long as the gradient, zero at the start.
    ``bounds`` keep a part of the vector between two numbers. With a ``basis``, all this
    happens to the vector's coordinates in that.
    """

    learning_rate: float
    momentum: float
    weight_decay: float
    n_decayed: int
    moments: Array
    n_steps: int
    bounds: tuple[slice, float, float] | None = None
    basis: LinearMap | None = None
    _coordinates: Array | None = None

    n_moments = 0

    def step(self, vector: Array, gradient: Gradient) -> None:
        """Move ``vector`` downhill in place; ``gradient`` is used up."""
        if self.basis is None:
            return self._step(vector, gradient)
        self.basis.contract(gradient.vector)
        self._step(self.coordinates(vector), gradient)
        self.basis.expand(self.coordinates(vector), vector)

    def coordinates(self, vector: Array) -> Array:
        """What the solver moves, which without a basis is ``vector`` itself."""
        if self.basis and self._coordinates is None:
            self._coordinates = self.basis.coordinates(vector)
        return vector if self._coordinates is None else self._coordinates

    def count(self, n_steps: int, moved: Array) -> None:
        """Of steps that were taken for it."""
        self.n_steps += n_steps
        if self.n_steps % _FLUSH_STEPS < n_steps:
            self._flush(moved)

    def _flush(self, moved: Array) -> None:
        for values in moved, self.moments:
            values *= np.abs(values) > _NEGLIGIBLE

    def _step(self, vector: Array, gradient: Gradient) -> None:
        self.n_steps += 1
        rest = vector
        if gradient.factors:
            (inputs, signal), start = gradient.factors, -len(gradient.vector)
            block, rest = vector[:start].reshape(-1, signal.shape[1]), vector[start:]
            add_back_projection(inputs, signal, -self.learning_rate, block)
        if gradient.fixed_step:
            vector[gradient.fixed_step[0]] -= gradient.fixed_step[1]
        self._update(rest, gradient.vector)
        if self.n_steps % _FLUSH_STEPS == 0:
            self._flush(rest)
        if self.bounds:
            values, (low, high) = vector[self.bounds[0]], self.bounds[1:]
            np.minimum(np.maximum(values, low, out=values), high, out=values)

    def _update(self, vector: Array, gradient: Array) -> None:
        raise NotImplementedError


class SGD(StochasticSolver):
    """Gradient descent with classical momentum."""

    n_moments = 1

    def _update(self, vector: Array, gradient: Array) -> None:
        rates = self.learning_rate, self.momentum, self.weight_decay
        kernels.sgd_step(vector, gradient, self.moments[0], *rates, self.n_decayed)


class Adam(StochasticSolver):
    """Adam (Kingma and Ba 2015), with ``momentum`` as its beta_1."""

    n_moments = 2

    def _update(self, vector: Array, gradient: Array) -> None:
        # The moments are decaying sums; these two turn them into unbiased means.
        first = _total_weight(self.momentum, self.n_steps)
        second = math.sqrt(_total_weight(ADAM_SECOND_MEMORY, self.n_steps))
        arrays = vector, gradient, self.moments[0], self.moments[1]
        rates = self.learning_rate * second / first, self.momentum, ADAM_SECOND_MEMORY
        decay = self.weight_decay, self.n_decayed
        kernels.adam_step(*arrays, *rates, ADAM_EPSILON * second, *decay)


def _total_weight(memory: float, n_steps: int) -> float:
    return (1 - memory**n_steps) / (1 - memory)


STOCHASTIC_SOLVERS = {"adam": Adam, "sgd": SGD}
