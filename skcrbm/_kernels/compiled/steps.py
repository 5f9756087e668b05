"""The solvers' updates, each in one pass over the weights."""

import math

import numpy as np

from ..._devices import zeros
from ..._typing import Array
from ..steps import Factors, Lasso
from .jit import helper, jit, odds
from .vectors import add_rows, fill, prefer_wide_vectors, unaliased
from .views import as_rows, span

_AdamRates = tuple[float, float, float, float, float]


def add_lasso(weights: Array, lasso: Lasso, gradient: Array) -> None:
    _add_lasso(weights, lasso, gradient, np.empty_like(weights[0]))


@helper
def lasso_loops(weights: Array, lasso: Lasso, gradient: Array, decays: Array) -> None:
    prefer_wide_vectors()
    unaliased()
    real = weights.dtype.type
    bounds, variances, strength, radius, per_unit, _, n_exempt, exempt_decays = lasso
    for group in range(len(bounds) - 1):
        fill(decays, 0)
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
        fill(span(decays, 0, n_exempt), 0)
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
        sgd_loops(
            vector[part], gradient[part], velocity[part], (rate, momentum, penalty)
        )


@helper
def sgd_loops(w: Array, g: Array, v: Array, rates: tuple[float, ...]) -> None:
    prefer_wide_vectors()
    unaliased()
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
        adam_loops(vector[part], gradient[part], first[part], second[part], rates)


@helper
def adam_loops(w: Array, g: Array, m: Array, v: Array, rates: _AdamRates) -> None:
    prefer_wide_vectors()
    unaliased()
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
    for j in range(len(out)):
        out[j] = factor * total[j]
    add_rows(as_rows(out, 0, 1, len(out)), (data, rows, span(starts, i, i + 2)), delta)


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
    scratch = zeros(weights.shape[1], weights.dtype, None)
    lazy_adam_loops(weights, factors, first, second, rates, rows, gaps, offset, scratch)


@helper
def _decay(beta: float, n_steps: int) -> float:
    """beta to this power, or 0 before it would lead to the slow subnormal numbers."""
    power = odds(math.log(max(beta, 1e-30)) * n_steps)
    return power if power > 1e-9 else 0.0


@jit
def lazy_adam_loops(
    weights: Array,
    factors: Factors,
    first: Array,
    second: Array,
    rates: _AdamRates,
    rows: Array,
    gaps: Array,
    offset: Array,
    g: Array,
) -> None:
    prefer_wide_vectors()
    real = weights.dtype.type
    rate, beta_1, beta_2, epsilon, decay = rates
    for k, i in enumerate(rows):
        _gradient_row(factors, i, g)
        w = weights[i]
        m = first[i]
        v = second[i]
        shift = factors[1][i]
        kept = _decay(beta_1, gaps[k])
        of_first = real(kept)
        of_second = real(_decay(beta_2, gaps[k]))
        momenta = real(rate * (1 - kept) / (1 - beta_1))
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


_add_lasso = jit(lasso_loops)
