"""Update rules for noisy gradients."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import DTypeLike

from .. import _kernels as kernels
from .._devices import on_device, zeros
from .._kernels.elementary import CACHE_ELEMENTS
from .._kernels.products import Inputs, SparseRows, back_project
from .._kernels.steps import Lasso, adam_rates
from .._typing import Array

# Values that get no gradient decay into the subnormal numbers (below 1e-38 in float32),
# on which many processors are slow. So every 128 steps, those near them become zero.
FLUSH_STEPS = 128
# The value of Kingma and Ba (2015); fine-tuning has no ``momentum`` parameter.
_FINE_TUNING_BETA_1 = 0.9


class LinearMap(Protocol):
    """A change of basis, from coordinates to a vector of the same length."""

    def expand(self, coordinates: Array, out: Array | None = None) -> Array: ...

    def contract(self, gradient: Array) -> None: ...

    def coordinates(self, vector: Array, signs: Array | None = None) -> Array: ...


@dataclass(slots=True)
class Gradient:
    """A batch's loss and gradient, as handed to a solver.

    If ``factors`` holds (inputs, delta), the first block of ``vector`` is not written
    yet. It is ``inputs.T @ delta``, which some solvers never need to form.
    ``fixed_step`` holds a slice of the parameters and an amount to subtract from it,
    whatever the solver.
    """

    loss: float
    vector: Array
    factors: tuple[Inputs, Array] | None = None
    fixed_step: tuple[slice, Array] | None = None


@dataclass
class StochasticSolver:
    """The base of the solvers that update a flat vector after each batch.

    The first ``n_decayed`` entries have the penalty weight_decay * w^2 / 2. ``moments``
    has ``n_moments`` rows as long as the gradient, zero at the start. ``bounds`` clips
    a slice of the vector to a range, and an entry that goes against its ``signs`` is
    set to zero, as are those at the places ``zeroed``. With a ``basis``, all of this
    applies to the coordinates in that basis.
    """

    learning_rate: float
    momentum: float
    weight_decay: float
    n_decayed: int
    moments: Array
    n_steps: int
    bounds: tuple[slice, float, float] | None = None
    basis: LinearMap | None = None
    lasso: Lasso | None = None
    signs: Array | None = None
    zeroed: Array | None = None
    #: How many steps cost as much as one pass over the whole vector.
    sparseness: int = 1
    _coordinates: Array | None = None

    n_moments = 0
    _step: ClassVar[Callable[..., None]]

    def step(self, vector: Array, gradient: Gradient) -> None:
        """Move ``vector`` downhill in place; ``gradient`` is overwritten."""
        n_done = self._take_factors(vector, gradient) if gradient.factors else 0
        self.n_steps += 1
        if self.basis:
            self.basis.contract(gradient.vector)
        moved = self.coordinates(vector)
        if self.lasso:
            shape = len(self.lasso.variances), self.lasso.width
            weights, out = (first_block(v, shape) for v in (moved, gradient.vector))
            kernels.add_lasso(weights, self.lasso, out)
        if gradient.fixed_step:
            moved[gradient.fixed_step[0]] -= gradient.fixed_step[1]
        self._update(moved, gradient.vector, n_done)
        if self.n_steps % self.steps_to_a_pass(FLUSH_STEPS) == 0:
            self._flush(moved)
        if self.signs is not None:
            moved *= moved * self.signs >= 0
        if self.zeroed is not None:
            moved[self.zeroed] = 0
        if self.bounds:
            values = moved[self.bounds[0]]
            low, high = self.bounds[1:]
            np.minimum(np.maximum(values, low, out=values), high, out=values)
        if self.basis:
            self.basis.expand(moved, vector)

    def prepared(self, inputs: Inputs, weights: Array) -> Inputs:
        """Return a batch's rows, with any part of their product known here."""
        return inputs

    def settle(self, vector: Array) -> None:
        """Apply any updates that were postponed."""

    def steps_to_a_pass(self, usual: int) -> int:
        """The steps between passes over the whole vector, such as for averaging."""
        return usual * self.sparseness

    def coordinates(self, vector: Array) -> Array:
        """What the solver moves, which without a basis is ``vector`` itself."""
        if self.basis and self._coordinates is None:
            self._coordinates = self.basis.coordinates(vector, self.signs)
        return vector if self._coordinates is None else self._coordinates

    def _flush(self, moved: Array) -> None:
        for values in moved, self.moments:
            values *= np.abs(values) > flush_limit(moved.dtype)

    def _take_factors(self, vector: Array, gradient: Gradient) -> int:
        """Deal with the first block of weights, whose gradient is still in factors.

        Either step on that block and return its size, or write its gradient into
        ``gradient.vector`` and return 0.
        """
        assert gradient.factors
        inputs, delta = gradient.factors
        dense = inputs.dense if isinstance(inputs, SparseRows) else inputs
        shape = dense.shape[1], delta.shape[1]
        back_project(inputs, delta, first_block(gradient.vector, shape))
        return 0

    def _update(self, vector: Array, gradient: Array, start: int) -> None:
        rates = self._rates(self.n_steps)
        arrays = vector, gradient, *self._moment_rows

        # In blocks that stay in the cache, since NumPy makes several passes.
        size = len(vector) if on_device(vector) else CACHE_ELEMENTS
        for first in range(start, len(vector), size):
            part = slice(first, min(first + size, len(vector)))
            n_decayed = min(max(self.n_decayed - first, 0), part.stop - first)
            self._step(*(array[part] for array in arrays), *rates, n_decayed)

    @cached_property
    def _moment_rows(self) -> list[Array]:
        return [self.moments[row] for row in range(self.n_moments)]

    def _rates(self, n_steps: int) -> tuple[float, ...]:
        """The kernel's numeric arguments for step number ``n_steps``."""
        raise NotImplementedError


class SGD(StochasticSolver):
    """Gradient descent with classical momentum."""

    n_moments = 1
    _step = staticmethod(kernels.sgd_step)

    def _rates(self, n_steps: int) -> tuple[float, ...]:
        return self.learning_rate, self.momentum, self.weight_decay


class Adam(StochasticSolver):
    """Adam (Kingma and Ba 2015), with ``momentum`` as its beta_1."""

    n_moments = 2
    _step = staticmethod(kernels.adam_step)

    def _rates(self, n_steps: int) -> tuple[float, ...]:
        return *adam_rates(
            self.learning_rate, self.momentum, n_steps
        ), self.weight_decay


def fine_tuning_adam(
    parameters: Any, learning_rate: float, weight_decay: float
) -> Adam:
    """A new solver for ``parameters``, which have their ``n_weights`` first."""
    vector = parameters.vector
    moments = zeros((Adam.n_moments, len(vector)), vector.dtype, vector)
    rates = learning_rate, _FINE_TUNING_BETA_1, weight_decay
    return Adam(*rates, parameters.n_weights, moments, 0)


def flush_limit(dtype: DTypeLike) -> float:
    limits = np.finfo(dtype)
    return float(limits.tiny / limits.eps)


def first_block(vector: Array, shape: tuple[int, int]) -> Array:
    return vector[: math.prod(shape)].reshape(shape)


STOCHASTIC_SOLVERS = {"adam": Adam, "sgd": SGD}
