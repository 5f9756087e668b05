"""Groups of units: their softmax, and their weights in a smooth basis."""

import numpy as np

from ..._typing import Array
from .jit import ONE, jit, odds
from .vectors import prefer_wide_vectors


def group_units(
    field: Array, bias: Array, low: Array, bounds: Array, uniform: Array | None
) -> None:
    draws = field[:0] if uniform is None else uniform
    _group_units(field, bias, low, bounds, draws)


@jit
def _group_units(
    field: Array, bias: Array, low: Array, bounds: Array, uniform: Array
) -> None:
    zero = field.dtype.type(0)
    for i in range(len(field)):
        row = field[i]
        for j in range(len(row)):
            row[j] += bias[j]
        for group in range(len(bounds) - 1):
            start, stop = np.uintp(bounds[group]), np.uintp(bounds[group + 1])
            largest = row[start]
            for j in range(start, stop):
                largest = row[j] if row[j] > largest else largest
            for j in range(start, stop):
                row[j] -= largest
        # One long loop vectorises even where the groups are small.
        for j in range(len(row)):
            row[j] = odds(row[j])
        for group in range(len(bounds) - 1):
            start, stop = np.uintp(bounds[group]), np.uintp(bounds[group + 1])
            total = zero
            for j in range(start, stop):
                total += row[j]
            if len(uniform):
                left = uniform[i, group] * total
                drawn = bounds[group]
                for j in range(start, stop):
                    left -= row[j]
                    drawn += left >= 0
                    row[j] = low[j]
                row[min(drawn, bounds[group + 1] - 1)] += ONE
            else:
                for j in range(start, stop):
                    row[j] = low[j] + row[j] / total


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
    mean = scratch[0]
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
    contract_loops(gradient, last, coefficients, scratch)


@jit
def contract_loops(
    gradient: Array, last: Array, coefficients: Array, scratch: Array
) -> None:
    prefer_wide_vectors()
    total = scratch[0]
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
