"""Means and draws of units."""

from ..._typing import Array
from .jit import ONE, jit, odds
from .vectors import prefer_wide_vectors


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
    # An empty array replaces None, for which Numba would compile a second version.
    draws = out[:0] if uniform is None else uniform
    _hidden_units(pre_activation, label_weights, labels, draws, out)


@jit
def _hidden_units(
    pre_activation: Array,
    label_weights: Array,
    labels: Array,
    uniform: Array,
    out: Array,
) -> None:
    prefer_wide_vectors()
    for i in range(len(pre_activation)):
        for j in range(pre_activation.shape[1]):
            shift = label_weights[labels[i], j] if len(label_weights) else ONE - ONE
            out[i, j] = pre_activation[i, j] + shift
    # One long loop vectorises even where the rows are short.
    flat, draws = out.reshape(out.size), uniform.reshape(uniform.size)
    for j in range(len(flat)):
        flat[j] = ONE / (ONE + odds(-flat[j]))
    for j in range(len(draws)):
        flat[j] = draws[j] < flat[j]


def bernoulli_units(
    field: Array, bias: Array, low: Array, gap: Array, uniform: Array | None
) -> None:
    draws = field[:0] if uniform is None else uniform
    _bernoulli_units(field, bias, low, gap, draws)


@jit
def _bernoulli_units(
    field: Array, bias: Array, low: Array, gap: Array, uniform: Array
) -> None:
    prefer_wide_vectors()
    for i in range(len(field)):
        for j in range(len(bias)):
            state = ONE / (ONE + odds(-gap[j] * (field[i, j] + bias[j])))
            if len(uniform):
                state = ONE if uniform[i, j] < state else ONE - ONE
            field[i, j] = low[j] + gap[j] * state
