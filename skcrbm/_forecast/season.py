"""The part of a level that returns every year.

With few years of rows, a model can explain a season by the date itself. Later rows
would then lose the season, and its last rise would be taken for a trend.
"""

import math

import numpy as np

from .._frames.clocks import YEAR
from .._typing import Array

#: The angle by which a yearly wave turns in a second.
FREQUENCY = 2 * math.pi / YEAR
#: Two waves with these phases add up to a wave of any phase.
PHASES = np.array([0, math.pi / 2])
# The time over which changes are taken. A wave moves by up to three quarters of its
# amplitude in it, and a jump spoils few of the changes.
_LAG = YEAR / 8
# The most of a series that this time may span, so that enough changes are left to fit.
_LONGEST_LAG = 1 / 4
# A change counts half if it misses the fit by so many times the median miss.
_OUTLYING = 3
# The rounds of reweighting, by which the weights have settled.
_N_ROUNDS = 20


def waves(dates: Array) -> Array:
    """The two yearly waves at each of the ``dates``."""
    return np.sin(FREQUENCY * dates[:, None] + PHASES)


def yearly_season(dates: Array, values: Array) -> Array:
    """The amplitudes of the waves in each column of a series, beside a trend.

    They are fitted to the series' changes, with Cauchy weights. There a jump is a few
    outliers, and a level that wanders is noise.
    """
    lag = math.ceil(len(dates) * min(_LAG / np.ptp(dates), _LONGEST_LAG))
    terms = np.column_stack([waves(dates), dates / YEAR])
    terms, changes = terms[lag:] - terms[:-lag], values[lag:] - values[:-lag]
    roots = np.ones((len(terms), 1))
    for _ in range(_N_ROUNDS):
        found = np.linalg.lstsq(roots * terms, roots * changes, rcond=None)[0]
        misses = np.linalg.norm(changes - terms @ found, axis=1, keepdims=True)
        if not (scale := _OUTLYING * np.median(misses)):
            break
        roots = scale / np.hypot(scale, misses)
    return found[: len(PHASES)]
