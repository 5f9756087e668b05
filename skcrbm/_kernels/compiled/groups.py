"""The weights of one-of-K groups, in a smooth basis."""

import numpy as np

from ..._typing import Array
from .jit import helper, jit
from .vectors import prefer_wide_vectors, unaliased
from .views import span


def expand_groups(
    coordinates: Array, first: Array, last: Array, coefficients: Array, out: Array
) -> None:
    scratch = np.empty((2, out.shape[1]), out.dtype)
    expand_loops(coordinates, last, coefficients, scratch, out)


@jit
def expand_loops(
    coordinates: Array, last: Array, coefficients: Array, scratch: Array, out: Array
) -> None:
    prefer_wide_vectors()
    unaliased()
    mean = span(scratch[0], 0, out.shape[1])
    climbed = scratch[1]
    start = 0
    while start < len(out):
        stop = last[start] + 1
        lead = coordinates[start]
        for j in range(len(mean)):
            mean[j] = climbed[j] = 0
        for k in range(start, stop):
            follows, share = coefficients[0, k], coefficients[1, k]
            ramp = coefficients[2, k]
            slope = coefficients[3, k]
            own = coordinates[k]
            row = out[k]
            for j in range(len(mean)):
                value = follows * climbed[j] + ramp * own[j] + slope * lead[j]
                climbed[j] = row[j] = value
                mean[j] += share * value
        for k in range(start, stop):
            row = out[k]
            for j in range(len(mean)):
                row[j] -= mean[j]
        start = stop


def contract_groups(
    gradient: Array, first: Array, last: Array, coefficients: Array
) -> None:
    scratch = np.empty((3, gradient.shape[1]), gradient.dtype)
    _contract(gradient, last, coefficients, scratch)


@helper
def contract_loops(
    gradient: Array, last: Array, coefficients: Array, scratch: Array
) -> None:
    prefer_wide_vectors()
    unaliased()
    total = span(scratch[0], 0, gradient.shape[1])
    tail = scratch[1]
    line = scratch[2]
    start = 0
    while start < len(gradient):
        stop = last[start] + 1
        for j in range(len(total)):
            total[j] = tail[j] = line[j] = 0
        for k in range(start, stop):
            row = gradient[k]
            for j in range(len(total)):
                total[j] += row[j]
        for k in range(stop - 1, start - 1, -1):
            follows, share = coefficients[0, k], coefficients[1, k]
            ramp = coefficients[2, k]
            slope = coefficients[3, k]
            row = gradient[k]
            for j in range(len(total)):
                step = row[j] - share * total[j] + tail[j]
                tail[j] = follows * step
                line[j] += slope * step
                row[j] = ramp * step
        row = gradient[start]
        for j in range(len(total)):
            row[j] += line[j]
        start = stop


_contract = jit(contract_loops)
