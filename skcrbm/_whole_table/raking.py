"""Shifts of the visible biases, which give drawn rows each column's real shares.

Training sees only short chains from the data, so a drawn row's longer chain drifts.
Raking (iterative proportional fitting) finds a factor for each state under which some
drawn rows would have the real shares. Its logarithm is what the state's bias lacks.
"""

from collections.abc import Callable, Sequence

import numpy as np

from .._typing import Array

# A chain follows a shift only in part, so the draws are repeated. Round k takes 1 / k
# of its step, which averages their noise away (Robbins and Monro 1951).
_N_ROUNDS = 3
# The rows added to both counts of each state. A rare state's count is mostly noise.
_PRIOR_ROWS = 20
# The passes over the columns. Only closely tied columns need more than the first.
_N_SWEEPS = 5


def fit_raking(
    draw: Callable[[Array], Array], parts: Sequence[slice], shares: Array
) -> Array:
    """What each bias gains. ``draw`` gives rows of units under some such shifts."""
    shifts = np.zeros(len(shares))
    for count in range(1, _N_ROUNDS + 1):
        shifts += log_factors(draw(shifts), parts, shares) / count
    return shifts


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
