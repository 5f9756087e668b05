"""Shifts of the visible biases, which give drawn rows each column's real shares.

Training sees only short chains from the data, so a drawn row's longer chain drifts.
Raking (iterative proportional fitting) finds a factor for each state under which some
drawn rows would have the real shares. Its logarithm is what the state's bias lacks.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from .._rbm.energy import RBM
from .._typing import Array
from .chains import log_mean_factor

# A chain follows a shift only in part, so the draws are repeated. Round k takes 1 / k
# of its step, which averages their noise away (Robbins and Monro 1951).
_N_ROUNDS = 3
# The rows added to both counts of each state. A rare state's count is mostly noise.
_PRIOR_ROWS = 20
# The passes over the columns. Only closely tied columns need more than the first.
_N_SWEEPS = 5
# The least effective share of the weighted codes. Factors that cancel between closely
# tied columns in the drawn rows do not cancel there, and would leave only a few codes.
_LEAST_EFFECTIVE_SHARE = 0.5


@dataclass(frozen=True)
class Raking:
    """What each visible bias gains, and what that does to the weight of each code."""

    bias_shifts: Array | float = 0.0
    code_log_weights: Array | float = 0.0


def fit_raking(
    draw: Callable[[Raking], Array],
    rbm: RBM,
    codes: Array,
    parts: Sequence[slice],
    shares: Array,
) -> Raking:
    """Fit it to these ``shares``. ``draw`` gives rows of units under a raking."""

    def trimmed(shifts: Array) -> Raking:
        gains = [log_mean_factor(rbm, part, shifts[part], codes) for part in parts]
        log_weights = np.sum(gains, axis=0)
        n_effective = 1 / np.square(softmax(log_weights)).sum()
        if n_effective < _LEAST_EFFECTIVE_SHARE * len(codes):
            return trimmed(shifts / 2)
        return Raking(shifts, log_weights)

    raking = Raking()
    for count in range(1, _N_ROUNDS + 1):
        step = log_factors(draw(raking), parts, shares) / count
        raking = trimmed(raking.bias_shifts + step)
    return raking


def log_factors(units: Array, parts: Sequence[slice], shares: Array) -> Array:
    """Rake rows of one-of-K ``units``, whose groups are the ``parts``."""
    found = np.zeros(len(shares))
    weights = np.ones(len(units))
    groups = [(part, units[:, part].argmax(axis=1)) for part in parts]
    for part, states in groups * _N_SWEEPS:
        wanted = len(units) * shares[part]
        drawn = np.bincount(states, weights / weights.mean(), len(wanted))
        step = np.log((wanted + _PRIOR_ROWS) / (drawn + _PRIOR_ROWS))
        # Without this pull towards zero, repeated sweeps would wear the prior away.
        step -= found[part] * _PRIOR_ROWS / (np.maximum(wanted, drawn) + _PRIOR_ROWS)
        found[part] += step
        weights *= np.exp(step)[states]
    return found
