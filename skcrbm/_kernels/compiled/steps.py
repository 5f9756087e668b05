"""The solvers' updates, each in one pass over the weights."""

from typing import Any

import numpy as np

from ..._devices import zeros
from ..._typing import Array
from ..steps import Factors, Lasso
from .jit import helper, jit
from .vectors import add_rows, prefer_wide_vectors

_AdamRates = tuple[float, float, float, float, float]


def add_lasso(weights: Array, lasso: Lasso, gradient: Array) -> None:
    lasso_loops(weights, tuple(lasso), gradient, np.empty_like(weights[0]))


@jit
def lasso_loops(weights: Array, lasso: Any, gradient: Array, decays: Array) -> None:
    prefer_wide_vectors()
    real = weights.dtype.type
    bounds, variances, strength, radius, per_unit, _, n_exempt, exempt_decays = lasso
    for group in range(len(bounds) - 1):
        decays[:] = 0
        for i in range(bounds[group], bounds[group + 1]):
            variance = variances[i]
            for j in range(len(decays)):
                decays[j] += variance * weights[i, j] * weights[i, j]
        total = real(0)
        for j in range(len(decays)):
            total += decays[j]
        for j in range(len(decays)):
            square = decays[j] if per_unit else total
            decays[j] = real(strength) / np.sqrt(square + real(radius**2))
        decays[:n_exempt] = 0
        for i in range(bounds[group], bounds[group + 1]):
            variance = variances[i]
            for j in range(len(decays)):
                gradient[i, j] += variance * decays[j] * weights[i, j]
            for j in range(n_exempt):
                gradient[i, j] += exempt_decays[i] * weights[i, j]


@jit
def sgd_step(
    vector: Array,
    gradient: Array,
    velocity: Array,
    rate: float,
    momentum: float,
    decay: float,
    n_decayed: int,
) -> None:
    for start, stop, penalty in (0, n_decayed, decay), (n_decayed, len(vector), 0.0):
        part = slice(start, stop)
        _sgd(vector[part], gradient[part], velocity[part], (rate, momentum, penalty))


@helper
def _sgd(w: Array, g: Array, v: Array, rates: tuple[float, ...]) -> None:
    prefer_wide_vectors()
    real = w.dtype.type
    rate, momentum, decay = real(rates[0]), real(rates[1]), real(rates[2])
    for i in range(len(w)):
        step = rate * (g[i] + decay * w[i])
        if momentum:
            step += momentum * v[i]
            v[i] = step
        w[i] -= step


@jit
def adam_step(
    vector: Array,
    gradient: Array,
    first: Array,
    second: Array,
    rate: float,
    beta_1: float,
    beta_2: float,
    epsilon: float,
    decay: float,
    n_decayed: int,
) -> None:
    for start, stop, penalty in (0, n_decayed, decay), (n_decayed, len(vector), 0.0):
        part = slice(start, stop)
        rates = rate, beta_1, beta_2, epsilon, penalty
        _adam(vector[part], gradient[part], first[part], second[part], rates)


@helper
def _adam(w: Array, g: Array, m: Array, v: Array, rates: _AdamRates) -> None:
    prefer_wide_vectors()
    real = w.dtype.type
    rate, beta_1, beta_2, epsilon, decay = rates
    for i in range(len(w)):
        slope = g[i] + real(decay) * w[i]
        mean = real(beta_1) * m[i] + slope
        square = real(beta_2) * v[i] + slope * slope
        m[i] = mean
        v[i] = square
        w[i] -= real(rate) * mean / (np.sqrt(square) + real(epsilon))


@helper
def _gradient_row(factors: Factors, i: int, out: Array) -> None:
    prefer_wide_vectors()
    (data, rows, starts), shift, delta, total = factors
    factor = -shift[i]
    entries = slice(starts[i], starts[i + 1])
    for j in range(len(out)):
        out[j] = factor * total[j]
    add_rows(out, data[entries], rows[entries], delta)


def lazy_adam_step(
    weights: Array,
    factors: Factors,
    first: Array,
    second: Array,
    rates: _AdamRates,
    rows: Array,
    gaps: Array,
    offset: Array,
) -> None:
    decays = np.exp(np.log(np.maximum(rates[1:3], 1e-30))[:, None] * gaps)
    decays *= decays > 1e-9  # Or they would lead to the slow subnormal numbers.
    by_row = rows, gaps, decays
    scratch = zeros(weights.shape[1], weights.dtype, None)
    _lazy_adam_step(weights, factors, first, second, rates, by_row, offset, scratch)


@jit
def _lazy_adam_step(
    weights: Array,
    factors: Factors,
    first: Array,
    second: Array,
    rates: _AdamRates,
    by_row: tuple[Array, Array, Array],
    offset: Array,
    g: Array,
) -> None:
    prefer_wide_vectors()
    real = weights.dtype.type
    rows, gaps, decays = by_row
    rate, beta_1, _, epsilon, decay = rates
    for k, i in enumerate(rows):
        _gradient_row(factors, i, g)
        w = weights[i]
        m = first[i]
        v = second[i]
        shift = factors[1][i]
        of_first, of_second = real(decays[0, k]), real(decays[1, k])
        momenta = real(rate * (1 - decays[0, k]) / (1 - beta_1))
        pull = real(rate * gaps[k] * decay / (1 - beta_1))
        for j in range(len(w)):
            m[j] = mean = of_first * m[j] + g[j]
            v[j] = square = of_second * v[j] + g[j] * g[j]
            g[j] = (momenta * mean + pull * w[j]) / (
                np.sqrt(square) + real(epsilon) + pull
            )
            w[j] -= g[j]
        for j in range(len(w)):
            offset[j] += shift * g[j]
