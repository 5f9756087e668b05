"""Sums of softplus(a + u) - softplus(a), as logarithms of products of many factors."""

import math
from typing import Any

import numpy as np

from ..._devices import zeros
from ..._typing import Array
from .. import arrays
from ..trainer_state import Posterior
from .jit import ONE, factoring_limit_of, helper, inlined, jit, logarithm, odds
from .vectors import fill, prefer_wide_vectors, unaliased
from .views import as_rows, flat, rows, span

# The values in a block of rows. The rows share one reading of the shifts, and their
# scratch stays in the cache.
_BLOCK_VALUES = 2048
# A product within this factor of 1 can take that of another run in float64.
_LARGEST_PRODUCT = 1e70


def posterior_scratch(label_weights: Array) -> Posterior:
    n_classes, n_units = label_weights.shape
    dtype = label_weights.dtype
    n_rows = max(_BLOCK_VALUES // n_units, 2)
    return Posterior(
        growth=zeros(label_weights.shape, dtype, None),
        by_unit=zeros((3, n_rows * n_units), dtype, None),
        by_class=np.empty((2, n_rows * n_classes)),
        # A class this improbable changes no digit of the row's gradient.
        negligible=float(np.finfo(dtype).eps) / (16 * n_classes),
    )


def softplus_gains(pre_activation: Array, shifts: Array) -> Array:
    shifts = np.ascontiguousarray(shifts)
    scratch = posterior_scratch(shifts)
    if not (run := _exponentiate(shifts, 1.0, scratch.growth)):
        return arrays.softplus_gains(pre_activation, shifts)
    out = np.empty((len(pre_activation), len(shifts)), pre_activation.dtype)
    _gains(run, scratch, np.ascontiguousarray(pre_activation), out)
    return out


def flip_gains(pre_activation: Array, shifts: Array, steps: Array) -> Array:
    shifts = np.ascontiguousarray(shifts)
    scratch = posterior_scratch(shifts)
    longest_step = float(max(steps.max(), -steps.min(), 1))
    if not (run := _exponentiate(shifts, longest_step, scratch.growth)):
        return arrays.flip_gains(pre_activation, shifts, steps)
    out = np.empty(steps.shape, pre_activation.dtype)
    _flip_gains(run, scratch, np.ascontiguousarray(pre_activation), shifts, steps, out)
    return out


def posterior_gradient(*arguments: Any) -> float:
    pre_activation, label_weights, *others = arguments
    label_weights = np.ascontiguousarray(label_weights)
    scratch = posterior_scratch(label_weights)
    if not (run := _exponentiate(label_weights, 1.0, scratch.growth)):
        return arrays.posterior_gradient(*arguments)
    return _posterior_gradient(run, scratch, pre_activation, *others)


@helper
def exponentiate(shifts: Array, longest_step: float, out: Array) -> int:
    """Write exp(shifts), and return how many factors their precision can multiply.

    That is 0 if any shift, times the ``longest_step``, needs the direct form.
    """
    prefer_wide_vectors()
    limit = shifts.dtype.type(factoring_limit_of(shifts) / longest_step)
    values = flat(shifts)
    growth = flat(out)
    n_inside = 0
    for j in range(len(values)):
        growth[j] = odds(values[j])
        n_inside += abs(values[j]) <= limit
    if n_inside < len(values):
        return 0
    # The limit is a quarter of the largest logarithm that the precision holds.
    run = shifts.shape[1]
    while _largest_sum(shifts, run) > 3 * limit:
        run = (run + 1) // 2
    return run


@helper
def _largest_sum(shifts: Array, run: int) -> float:
    """The furthest that the logarithm of a product within a run can be from 0."""
    zero = shifts.dtype.type(0)
    largest = zero
    n_units = shifts.shape[1]
    for k in range(len(shifts)):
        for start in range(0, n_units, run):
            own = span(
                shifts[k], start, start + run if start + run < n_units else n_units
            )
            total = size = zero
            for j in range(len(own)):
                total += own[j]
                size += abs(own[j])
            # That of the positive shifts or of the negative ones, whichever is larger.
            size += abs(total)
            largest = size if size > largest else largest
    return largest / 2


@helper
def _off_and_on(pre_activation: Array, scratch: Posterior) -> tuple[Array, Array]:
    """s(-a) and s(a) for a block of rows."""
    prefer_wide_vectors()
    values = flat(pre_activation)
    off = scratch.by_unit[0]
    on = scratch.by_unit[1]
    for j in range(len(values)):
        ratio = odds(values[j])
        off[j] = ONE / (ONE + ratio)
        on[j] = ratio * off[j]
    n_rows, n_units = pre_activation.shape
    return as_rows(off, 0, n_rows, n_units), as_rows(on, 0, n_rows, n_units)


@inlined
def _block(pre_activation: Array, first: int, scratch: Posterior) -> Array:
    stop = first + scratch.by_unit.shape[1] // pre_activation.shape[1]
    return rows(
        pre_activation,
        first,
        stop if stop < len(pre_activation) else len(pre_activation),
    )


@helper
def _product(off: Array, on: Array, growth: Array, run: int) -> tuple[float, float]:
    """The product of a row's factors, as a number and the logarithm of the rest."""
    prefer_wide_vectors()
    product = 1.0
    rest = 0.0
    start = 0
    while True:
        stop = start + run if start + run < len(off) else len(off)
        own = off.dtype.type(1)
        # Unsigned indices spare the test for negative ones, which stops vectorising.
        for j in range(np.uintp(start), np.uintp(stop)):
            own *= off[j] + on[j] * growth[j]
        product *= own
        if stop == len(off):
            return product, rest
        if not 1 / _LARGEST_PRODUCT < product < _LARGEST_PRODUCT:
            rest += math.log(product)
            product = 1.0
        start = stop


@helper
def _block_gains(run: int, scratch: Posterior, off: Array, on: Array) -> None:
    """Write the summed gains by row and class, with one long loop of logarithms."""
    prefer_wide_vectors()
    n_classes = len(scratch.growth)
    gains = span(scratch.by_class[0], 0, len(off) * n_classes)
    products = scratch.by_class[1]
    for i in range(len(off)):
        for k in range(n_classes):
            entry = i * n_classes + k
            products[entry], gains[entry] = _product(
                off[i], on[i], scratch.growth[k], run
            )
    for entry in range(len(gains)):
        gains[entry] += logarithm(products[entry])


@helper
def gain_loops(run: int, scratch: Posterior, pre_activation: Array, out: Array) -> None:
    first = 0
    while first < len(out):
        off, on = _off_and_on(_block(pre_activation, first, scratch), scratch)
        _block_gains(run, scratch, off, on)
        own = flat(rows(out, first, first + len(off)))
        for entry in range(len(own)):
            own[entry] = scratch.by_class[0, entry]
        first += len(off)


@jit
def _flip_gains(
    run: int,
    scratch: Posterior,
    pre_activation: Array,
    shifts: Array,
    steps: Array,
    out: Array,
) -> None:
    prefer_wide_vectors()
    partial = span(scratch.by_unit[2], 0, shifts.shape[1])
    first = 0
    while first < len(out):
        off, on = _off_and_on(_block(pre_activation, first, scratch), scratch)
        for k in range(len(shifts)):
            for i in range(len(off)):
                step = steps[first + i, k]
                gain = 0.0
                if step != 0:
                    if step != 1:
                        for j in range(len(partial)):
                            partial[j] = odds(step * shifts[k, j])
                    factors = scratch.growth[k] if step == 1 else partial
                    product, rest = _product(off[i], on[i], factors, run)
                    gain = rest + math.log(product)
                out[first + i, k] = gain
        first += len(off)


@helper
def posterior_loops(
    run: int,
    scratch: Posterior,
    pre_activation: Array,
    label_bias: Array,
    labels: Array,
    row_weights: Array,
    share: float,
    delta: Array,
    label_weights_gradient: Array,
    label_bias_gradient: Array,
    log_inverse_temperature: Array,
    log_inverse_temperature_gradient: Array,
) -> float:
    has_temperature = len(log_inverse_temperature) > 0
    inverse_temperature = (
        math.exp(log_inverse_temperature[0]) if has_temperature else 1.0
    )
    fill(label_bias_gradient, 0)
    fill(flat(label_weights_gradient), 0)
    fill(flat(delta), 0)
    loss = 0.0
    for_inverse_temperature = 0.0
    first = 0
    while first < len(pre_activation):
        off, on = _off_and_on(_block(pre_activation, first, scratch), scratch)
        _block_gains(run, scratch, off, on)
        logits = as_rows(scratch.by_class[0], 0, len(off), len(label_bias))
        errors = as_rows(scratch.by_class[1], 0, len(logits), len(label_bias))
        _relative_odds(logits, label_bias, inverse_temperature, errors)
        for i in range(len(off)):
            weight = row_weights[first + i]
            row_loss, slope = _errors(logits[i], labels[first + i], errors[i])
            loss += weight * row_loss
            for_inverse_temperature += weight * share * slope
            if share:
                _back_propagate(
                    off[i], on[i], errors[i], weight * share * inverse_temperature,
                    scratch, delta[first + i],
                    label_weights_gradient, label_bias_gradient,
                )  # fmt: skip
        first += len(off)
    if has_temperature:
        log_inverse_temperature_gradient[0] = for_inverse_temperature
    return loss


@helper
def _relative_odds(logits: Array, bias: Array, factor: float, out: Array) -> None:
    """Turn gains into logits whose largest is 0, and write their exponentials."""
    prefer_wide_vectors()
    for i in range(len(logits)):
        largest = -math.inf
        for k in range(len(bias)):
            logits[i, k] = logit = factor * (logits[i, k] + bias[k])
            largest = logit if logit > largest else largest
        for k in range(len(bias)):
            logits[i, k] -= largest
    values = flat(logits)
    ratios = flat(out)
    for entry in range(len(values)):
        ratios[entry] = odds(values[entry])


@helper
def _errors(logits: Array, label: float, ratios: Array) -> tuple[float, float]:
    """Turn a row's odds into its probabilities less its label's shares.

    Return its log loss, and that loss's slope by the log inverse temperature.
    """
    total = 0.0
    mean = 0.0
    for k in range(len(ratios)):
        total += ratios[k]
        mean += ratios[k] * logits[k]
    factor = 1 / total
    for k in range(len(ratios)):
        ratios[k] *= factor
    below = int(label)
    of_label = logits[below]
    ratios[below] -= 1 - (label - below)
    if label > below:
        of_label += (label - below) * (logits[below + 1] - of_label)
        ratios[below + 1] -= label - below
    return math.log(total) - of_label, mean * factor - of_label


@helper
def _back_propagate(
    off: Array,
    on: Array,
    errors: Array,
    factor: float,
    scratch: Posterior,
    delta: Array,
    by_weight: Array,
    by_bias: Array,
) -> None:
    """Add a row's gradients, for two classes at a time, which share one division."""
    real = delta.dtype.type
    growth = scratch.growth
    waiting = -1
    # One turn more pairs a last class with none, whose gradient goes to the scratch.
    for k in range(len(errors) + 1):
        is_class = k < len(errors)
        if is_class and abs(errors[k]) < scratch.negligible:
            continue
        residual = real(factor * errors[k]) if is_class else real(0)
        if is_class:
            by_bias[k] += residual
        if waiting < 0:
            waiting = k
            continue
        _add_pulls(
            off, on, delta,
            growth[waiting], real(factor * errors[waiting]), by_weight[waiting],
            growth[k if is_class else waiting], residual,
            by_weight[k] if is_class else scratch.by_unit[2],
        )  # fmt: skip
        waiting = -1


@helper
def _add_pulls(
    off: Array, on: Array, delta: Array,
    growth: Array, residual: float, by_weight: Array,
    other_growth: Array, other_residual: float, by_other_weight: Array,
) -> None:  # fmt: skip
    """Add each of two classes' residual times s(a + u)."""
    prefer_wide_vectors()
    unaliased()
    for j in range(len(delta)):
        factor = off[j] + on[j] * growth[j]
        other_factor = off[j] + on[j] * other_growth[j]
        common = on[j] / (factor * other_factor)
        pull = residual * growth[j] * (other_factor * common)
        other_pull = other_residual * other_growth[j] * (factor * common)
        delta[j] += pull + other_pull
        by_weight[j] += pull
        by_other_weight[j] += other_pull


# The helpers that Python calls too.
_exponentiate = jit(exponentiate)
_gains = jit(gain_loops)
_posterior_gradient = jit(posterior_loops)
