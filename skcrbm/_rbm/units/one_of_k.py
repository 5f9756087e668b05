"""Groups of units of which exactly one is on: a category, a binned number, a label."""

import math
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from ... import _kernels as kernels
from ..._devices import empty, to_host
from ..._kernels.elementary import (
    entropy_terms,
    group_log_sum_exp,
    group_totals,
    log_softmax,
    spread,
)
from ..._kernels.products import project
from ..._kernels.random import Generator
from ..._typing import Array
from .base import Rest
from .bernoulli import LEAST_PROBABILITY, BernoulliUnits


class OneOfKUnits(BernoulliUnits):
    """Bernoulli units with a gap of 1, of which exactly one in each group is on.

    An input may be split among the states of its group, as if it were their
    probabilities.
    """

    @cached_property
    def bounds(self) -> Array:
        """Where each group starts, and then where the last one ends."""
        return np.flatnonzero(np.diff(to_host(self.groups), prepend=-1, append=-1))

    def state(
        self, top_down: Array, bias: Array, variance: Any, rng: Generator | None
    ) -> Array:
        shape = len(top_down), len(self.bounds) - 1
        uniform = rng.uniform(empty(shape, top_down.dtype, top_down)) if rng else None
        kernels.group_units(top_down, bias, self.low, self.bounds, uniform)
        return top_down

    def log_normaliser(self, field: Array, bias: Array, variance: Array) -> Array:
        sizes = spread(np.diff(self.bounds), self.bounds).astype(field.dtype)
        return group_log_sum_exp(field, self.bounds) / sizes + self.low * (field - bias)

    def entropy(self, means: Array, variance: Array, log_scale: Array) -> Array:
        return entropy_terms(np.clip(means - self.low, 0, 1)).astype(np.float64)

    def log_conditional(
        self, values: Array, field: Array, variance: Array, weights: Array, rest: Rest
    ) -> Array:
        shares = values - self.low
        return shares * self.log_posteriors(shares, field, weights, rest)

    def log_posteriors(
        self, shares: Array, field: Array, weights: Array, rest: Rest
    ) -> Array:
        """For every state, its exact log probability given the other groups."""
        out = np.empty_like(shares)
        for group in starmap(slice, pairwise(self.bounds.tolist())):
            out[:, group] = log_posterior_of(group, shares, field, weights, rest)
        return out

    def loss(self, means: Array, truth: Array) -> Array:
        probabilities = np.maximum(means - self.low, LEAST_PROBABILITY)
        return (self.low - truth) * np.log(probabilities)

    def back_propagate(self, delta: Array, means: Array) -> Array:
        probabilities = means - self.low
        return probabilities * (
            delta - group_totals(probabilities * delta, self.bounds)
        )

    def log_odds(self, share: Array) -> Array:
        # A state that never occurred would otherwise start with an infinite bias.
        return np.log(np.maximum(share, LEAST_PROBABILITY))

    @property
    def n_states(self) -> int:
        return math.prod(np.diff(self.bounds).tolist())

    def numbered_states(self, numbers: Array) -> Array:
        states = np.zeros((len(numbers), len(self.columns)))
        for start, stop in pairwise(self.bounds):
            numbers, own = np.divmod(numbers, stop - start)
            states[np.arange(len(own)), start + own] = 1
        return self.low + states


def log_posterior_of(
    group: slice, shares: Array, field: Array, weights: Array, rest: Rest
) -> Array:
    """The exact log probabilities of one group's states, given all other units."""
    hidden, pre_activation = rest
    own = shares[:, group]
    shifts = weights[:, group].T.copy()
    without = pre_activation - project(own, shifts)
    logits = hidden.flip_gains(without, shifts, np.zeros_like(own))
    return log_softmax(logits + field[group])


def draw_state(logits: Array, rng: Generator) -> Array:
    """Draw one state's index for each row, from the softmax of ``logits``."""
    return kernels.categorical(logits, rng.uniform(logits[:, 0]))
