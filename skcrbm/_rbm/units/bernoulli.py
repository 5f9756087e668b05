"""Two-valued units. A *grey* value lies between them, and counts as a probability."""

from typing import Any

import numpy as np
from scipy.special import logit

from ... import _kernels as kernels
from ..._kernels.elementary import entropy_terms, softplus
from ..._kernels.random import Generator
from ..._typing import Array
from .base import HiddenUnits, Label, Rest, VisibleUnits

# The least share of rows that a unit starts on or off in. A constant column would
# otherwise start with an infinite bias.
_LEAST_SHARE = 1e-3
#: Log losses clip here, since float32 cannot tell a smaller 1 - p from zero.
LEAST_PROBABILITY = 1e-7
#: A value this close to one of a unit's two states is that state, as a scaler left it.
ROUNDING = 1e-6


class BernoulliUnits(VisibleUnits):
    """Two-valued visible units, whose energy term e(z) is -bias (z - low)."""

    def state(
        self, top_down: Array, bias: Array, variance: Any, rng: Generator | None
    ) -> Array:
        uniform = None if rng is None else rng.uniform(top_down)
        kernels.bernoulli_units(top_down, bias, self.low, self.gap, uniform)
        return top_down

    def tempered_draw(
        self, field: Array, bias: Array, precision: Array, *, beta: Any, rng: Generator
    ) -> Array:
        return self.state(field, bias, None, rng)

    def energy(self, values: Array, bias: Array, variance: Array) -> Array:
        return bias * (self.low - values)

    def log_normaliser(self, field: Array, bias: Array, variance: Array) -> Array:
        return softplus(self.gap * field) + self.low * (field - bias)

    def entropy(self, means: Array, variance: Array, log_scale: Array) -> Array:
        high = np.clip(self._share(means), 0, 1)
        return (entropy_terms(high) + entropy_terms(1 - high)).astype(np.float64)

    def log_conditional(
        self, values: Array, field: Array, variance: Array, weights: Array, rest: Rest
    ) -> Array:
        hidden, pre_activation = rest
        state = exact_share(self._share(values))
        shifts = (weights * self.gap).T.copy()
        logits = hidden.flip_gains(pre_activation, shifts, state)
        logits += field * self.gap
        return log_probability(state, logits)

    def loss(self, means: Array, truth: Array) -> Array:
        high = self._share(means)
        truth = self._share(truth)
        log_high, log_low = (
            np.log(np.maximum(probability, LEAST_PROBABILITY))
            for probability in (high, 1 - high)
        )
        return -truth * log_high - (1 - truth) * log_low

    def back_propagate(self, delta: Array, means: Array) -> Array:
        return delta * ((means - self.low) * (self.low + self.gap - means))

    def log_odds(self, share: Array) -> Array:
        return logit(np.clip(share, _LEAST_SHARE, 1 - _LEAST_SHARE))

    def nearest_valid(
        self, X: Array, offset: Array, span: Array, *, drawn: bool
    ) -> Array:
        state = np.clip((X - offset) / span, 0, 1)
        return offset + span * (np.round(state) if drawn else state)

    def is_between_states(self, values: Array) -> Array:
        state = self._share(values)
        return np.minimum(np.abs(state), np.abs(state - 1)) > ROUNDING

    @property
    def n_states(self) -> int:
        return 2 ** len(self.columns)

    def numbered_states(self, numbers: Array) -> Array:
        return self.low + self.gap * binary_digits(numbers, len(self.columns))

    def _share(self, values: Array) -> Array:
        return (values - self.low) / self.gap


class BernoulliHiddenUnits(HiddenUnits):
    binary = True

    def state(
        self, pre_activation: Array, label: Label, rng: Generator | None, out: Array
    ) -> Array:
        uniform = None if rng is None else rng.uniform(pre_activation)
        kernels.hidden_units(pre_activation, *label, uniform, out)
        return out

    def draw(self, means: Array, rng: Generator, out: Array) -> Array:
        return np.less(rng.uniform(means), means, out=out)

    def log_normaliser(self, pre_activation: Array) -> Array:
        return softplus(pre_activation).sum(axis=1)

    def flip_gains(self, pre_activation: Array, shifts: Array, state: Array) -> Array:
        gains = kernels.flip_gains(pre_activation, shifts, 1 - state)
        gains -= kernels.flip_gains(pre_activation, -shifts, state)
        return gains

    def back_propagate(self, delta: Array, means: Array) -> Array:
        return delta * (means * (1 - means))

    def spread_at(self, temperature: float) -> float:
        return 1.0


def binary_digits(numbers: Array, n_digits: int) -> Array:
    return (numbers[:, None] >> np.arange(n_digits) & 1).astype(np.float64)


def exact_share(share: Array) -> Array:
    """Round to 0 or 1 the shares that differ from them only by rounding errors."""
    nearest = (share > 0.5).astype(share.dtype)
    rounding = 4 * np.finfo(share.dtype).eps
    return np.where(np.abs(share - nearest) <= rounding, nearest, share)


def log_probability(share: Array, logits: Array) -> Array:
    """share log p(high) + (1 - share) log p(low)."""
    # Beyond the two values the weights would turn negative, and the result positive.
    high = np.clip(share, 0, 1)
    wrong_side = np.where(logits > 0, 1 - high, high)
    size = np.abs(logits)
    return -(wrong_side * size + np.log1p(np.exp(-size)))
