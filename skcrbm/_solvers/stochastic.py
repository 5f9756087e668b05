"""Update rules for noisy gradients."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol

import numpy as np

from .. import _kernels as kernels
from .._devices import on_device
from .._kernels.products import (
    Inputs,
    SparseRows,
    add_back_projection,
    back_project,
    is_small,
)
from .._runtime.threads import run_tiles
from .._typing import Array

ADAM_SECOND_MEMORY = 0.999
ADAM_EPSILON = 1e-8
# What gets no gradient decays into the subnormal numbers, on which many processors are
# slow, and never leaves them. It is set to zero on the way.
_FLUSH_STEPS = 128
_NEGLIGIBLE = 1e-30
_TILE = 2**16


class LinearMap(Protocol):
    """From coordinates to a vector of the same length."""

    def expand(self, coordinates: Array, out: Array | None = None) -> Array: ...

    def contract(self, gradient: Array) -> None: ...

    def coordinates(self, vector: Array) -> Array: ...


@dataclass(slots=True)
class Gradient:
    """What a batch asks of the solver.

    With ``factors``, the first block of ``vector`` is yet to be written: it is
    ``inputs.T @ signal``, which many steps never form. A ``fixed_step`` is taken off
    its part just as it is.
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
    _step: ClassVar[Callable[..., None]]

    def step(self, vector: Array, gradient: Gradient) -> None:
        """Move ``vector`` downhill in place; ``gradient`` is used up."""
        n_done = self._take_factors(vector, gradient) if gradient.factors else 0
        self.n_steps += 1
        if self.basis:
            self.basis.contract(gradient.vector)
        moved = self.coordinates(vector)
        if gradient.fixed_step:
            moved[gradient.fixed_step[0]] -= gradient.fixed_step[1]
        self._update(moved, gradient.vector, n_done)
        if self.n_steps % self.steps_to_a_pass(_FLUSH_STEPS) == 0:
            self._flush(moved)
        if self.bounds:
            values, (low, high) = moved[self.bounds[0]], self.bounds[1:]
            np.minimum(np.maximum(values, low, out=values), high, out=values)
        if self.basis:
            self.basis.expand(moved, vector)

    def prepared(self, inputs: Inputs, weights: Array) -> Inputs:
        """The next batch's rows, with what the solver knows of their product."""
        return inputs

    def settle(self, vector: Array) -> None:
        """Make up for any steps that were put off."""

    def steps_to_a_pass(self, usual: int) -> int:
        """How often a chore is worth a pass over the whole vector."""
        return usual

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

    def _take_factors(self, vector: Array, gradient: Gradient) -> int:
        """Deal with the first block of weights, whose gradient is still in factors.

        Either step on that block and return its size, or write its gradient into
        ``gradient.vector`` and return 0.
        """
        assert gradient.factors
        inputs, signal = gradient.factors
        dense = inputs.dense if isinstance(inputs, SparseRows) else inputs
        shape = dense.shape[1], signal.shape[1]
        size = math.prod(shape)
        if self._is_plain and not on_device(vector) and is_small(len(signal) * size):
            weights = vector[:size].reshape(shape)
            add_back_projection(inputs, signal, -self.learning_rate, weights)
            return size
        back_project(inputs, signal, gradient.vector[:size].reshape(shape))
        return 0

    def _update(self, vector: Array, gradient: Array, start: int) -> None:
        rates, arrays = (
            self._rates(self.n_steps),
            (vector, gradient, *self._moment_rows),
        )

        def update(part: slice) -> None:
            n_decayed = min(max(self.n_decayed - part.start, 0), part.stop - part.start)
            self._step(*(array[part] for array in arrays), *rates, n_decayed)

        if len(vector) - start < 2 * _TILE or on_device(vector):
            update(slice(start, len(vector)))
        else:
            firsts = range(start, len(vector), _TILE)
            run_tiles(update, [slice(i, min(i + _TILE, len(vector))) for i in firsts])

    @cached_property
    def _moment_rows(self) -> list[Array]:
        return [self.moments[row] for row in range(self.n_moments)]

    @property
    def _is_plain(self) -> bool:
        """Whether a step is the gradient times a number."""
        return False

    def _rates(self, n_steps: int) -> tuple[float, ...]:
        """What the kernels take for the step of this number."""
        raise NotImplementedError


class SGD(StochasticSolver):
    """Gradient descent with classical momentum."""

    n_moments = 1
    _step = staticmethod(kernels.sgd_step)

    @property
    def _is_plain(self) -> bool:
        return not (self.momentum or self.weight_decay or self.basis)

    def _rates(self, n_steps: int) -> tuple[float, ...]:
        return self.learning_rate, self.momentum, self.weight_decay


class Adam(StochasticSolver):
    """Adam (Kingma and Ba 2015), with ``momentum`` as its beta_1."""

    n_moments = 2
    _step = staticmethod(kernels.adam_step)

    def _rates(self, n_steps: int) -> tuple[float, ...]:
        # The moments are decaying sums; these two turn them into unbiased means.
        first = _total_weight(self.momentum, n_steps)
        second = math.sqrt(_total_weight(ADAM_SECOND_MEMORY, n_steps))
        rate, memories = (
            self.learning_rate * second / first,
            (self.momentum, ADAM_SECOND_MEMORY),
        )
        return rate, *memories, ADAM_EPSILON * second, self.weight_decay


def _total_weight(memory: float, n_steps: int) -> float:
    return (1 - memory**n_steps) / (1 - memory)


STOCHASTIC_SOLVERS = {"adam": Adam, "sgd": SGD}
