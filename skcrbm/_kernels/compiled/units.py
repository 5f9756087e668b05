"""Means and draws of units, with a helper for each kind.

A kind's units lie in ``runs``, each a (start, stop). Its noise has a value for each row
and each of its units or groups. Without noise, a helper writes the means.
"""

import numpy as np

from ..._typing import Array
from .jit import ONE, helper, jit, odds
from .vectors import prefer_wide_vectors, unaliased
from .views import flat, span

# A group's odds are exact if their sum lies within this factor of 1. ``odds`` clips
# them much further out, so others need their largest field subtracted first.
_EXACT_TOTAL = 1e8


@jit
def logistic_units(values: Array, bias: Array) -> None:
    prefer_wide_vectors()
    for i in range(len(values)):
        for j in range(len(bias)):
            values[i, j] = ONE / (ONE + odds(-values[i, j] - bias[j]))


def hidden_units(
    pre_activation: Array,
    label_weights: Array,
    labels: Array,
    uniform: Array | None,
    out: Array,
) -> None:
    _hidden_units(pre_activation, label_weights, labels, _noise(uniform, out), out)


def bernoulli_units(
    field: Array, bias: Array, low: Array, gap: Array, uniform: Array | None
) -> None:
    runs = np.array([[0, len(bias)]])
    noise = _noise(uniform, field)
    _bernoulli_units(field, np.empty_like(field), bias, low, gap, runs, noise)


def group_units(
    field: Array, bias: Array, low: Array, bounds: Array, uniform: Array | None
) -> None:
    runs = np.column_stack([bounds[:-1], bounds[1:]])
    gap = np.ones_like(bias)
    noise = _noise(uniform, field)
    _group_units(field, np.empty_like(field), bias, low, gap, runs, noise)


def _noise(uniform: Array | None, like: Array) -> Array:
    """An empty array replaces None, for which Numba would compile a second version."""
    return (like[:0] if uniform is None else uniform).ravel()


@jit
def _hidden_units(
    pre_activation: Array,
    label_weights: Array,
    labels: Array,
    uniform: Array,
    out: Array,
) -> None:
    hidden_means(pre_activation, label_weights, labels, out)
    draw_hidden(flat(out), uniform, flat(out))


@jit
def _bernoulli_units(
    field: Array,
    scratch: Array,
    bias: Array,
    low: Array,
    gap: Array,
    runs: Array,
    uniform: Array,
) -> None:
    unit_odds(field, bias, gap, scratch)
    bernoulli_states(field, scratch, low, gap, runs, uniform)


@jit
def _group_units(
    field: Array,
    scratch: Array,
    bias: Array,
    low: Array,
    gap: Array,
    runs: Array,
    uniform: Array,
) -> None:
    unit_odds(field, bias, gap, scratch)
    group_states(field, scratch, bias, low, runs, uniform)


@helper
def hidden_means(
    pre_activation: Array, label_weights: Array, labels: Array, out: Array
) -> None:
    prefer_wide_vectors()
    for i in range(len(pre_activation)):
        for j in range(pre_activation.shape[1]):
            shift = label_weights[labels[i], j] if len(label_weights) else ONE - ONE
            out[i, j] = pre_activation[i, j] + shift
    # One long loop vectorises even where the rows are short.
    values = flat(out)
    for j in range(len(values)):
        values[j] = ONE / (ONE + odds(-values[j]))


@helper
def draw_hidden(means: Array, uniform: Array, out: Array) -> None:
    prefer_wide_vectors()
    for j in range(len(uniform)):
        out[j] = uniform[j] < means[j]


@helper
def unit_odds(field: Array, bias: Array, gap: Array, out: Array) -> None:
    """The odds of discrete units, in one long loop however small their runs are."""
    prefer_wide_vectors()
    unaliased()
    for i in range(len(field)):
        for j in range(len(bias)):
            out[i, j] = gap[j] * (field[i, j] + bias[j])
    values = flat(out)
    for j in range(len(values)):
        values[j] = odds(values[j])


@helper
def gaussian_states(
    field: Array,
    bias: Array,
    variance: Array,
    deviation: Array,
    runs: Array,
    normal: Array,
) -> None:
    prefer_wide_vectors()
    unaliased()
    used = 0
    for i in range(len(field)):
        for run in range(len(runs)):
            start = np.uintp(runs[run, 0])
            stop = np.uintp(runs[run, 1])
            for j in range(start, stop):
                field[i, j] = field[i, j] * variance[j] + bias[j]
            if len(normal):
                draws = span(normal, used, used + runs[run, 1] - runs[run, 0])
                used += len(draws)
                for j in range(start, stop):
                    field[i, j] += draws[j - start] * deviation[j]


@helper
def bernoulli_states(
    out: Array, ratios: Array, low: Array, gap: Array, runs: Array, uniform: Array
) -> None:
    """Write the states of units whose odds are these ``ratios``."""
    prefer_wide_vectors()
    unaliased()
    used = 0
    for i in range(len(out)):
        for run in range(len(runs)):
            start = np.uintp(runs[run, 0])
            stop = np.uintp(runs[run, 1])
            draws = span(
                uniform, used, used + (runs[run, 1] - runs[run, 0]) * (len(uniform) > 0)
            )
            used += len(draws)
            for j in range(start, stop):
                state = ratios[i, j] / (ONE + ratios[i, j])
                if len(uniform):
                    state = ONE if draws[j - start] < state else ONE - ONE
                out[i, j] = low[j] + gap[j] * state


@helper
def group_states(
    field: Array, ratios: Array, bias: Array, low: Array, runs: Array, uniform: Array
) -> None:
    """As ``bernoulli_states``, for one-of-K groups, in place of their ``field``."""
    unaliased()
    for i in range(len(field)):
        for group in range(len(runs)):
            start = runs[group, 0]
            stop = runs[group, 1]
            own = span(ratios[i], start, stop)
            out = span(field[i], start, stop)
            lows = span(low, start, stop)
            total = _total(own)
            if not 1 / _EXACT_TOTAL < total < _EXACT_TOTAL:
                total = _relative_odds(out, span(bias, start, stop), own)
            if len(uniform):
                drawn = _drawn_state(own, uniform[i * len(runs) + group] * total)
                for j in range(len(out)):
                    out[j] = lows[j]
                out[drawn] += ONE
            else:
                factor = ONE / total
                for j in range(len(out)):
                    out[j] = lows[j] + own[j] * factor


@helper
def draw_classes(logits: Array, bias: Array, uniform: Array, out: Array) -> None:
    """Draw from the softmax of each row's ``logits + bias``; overwrites the logits."""
    for i in range(len(logits)):
        _subtract_largest(logits[i], bias, logits[i])
    values = flat(logits)
    for j in range(len(values)):
        values[j] = odds(values[j])
    for i in range(len(logits)):
        out[i] = _drawn_state(logits[i], uniform[i] * _total(logits[i]))


@helper
def _total(values: Array) -> float:
    total = values.dtype.type(0)
    for j in range(len(values)):
        total += values[j]
    return total


@helper
def _subtract_largest(field: Array, bias: Array, out: Array) -> None:
    largest = field[0] + bias[0]
    for j in range(len(out)):
        out[j] = field[j] + bias[j]
        largest = out[j] if out[j] > largest else largest
    for j in range(len(out)):
        out[j] -= largest


@helper
def _relative_odds(field: Array, bias: Array, out: Array) -> float:
    """Write a group's odds against its likeliest state, and return their sum."""
    _subtract_largest(field, bias, out)
    for j in range(len(out)):
        out[j] = odds(out[j])
    return _total(out)


@helper
def _drawn_state(ratios: Array, left: float) -> int:
    """The state at which the cumulative odds pass ``left``."""
    drawn = 0
    for j in range(len(ratios) - 1):
        left -= ratios[j]
        drawn += left >= 0
    return drawn
