"""Sums of softplus(a + u) - softplus(a), as logarithms of products of many factors."""

import math
from typing import Any

import numpy as np

from ..._devices import zeros
from ..._runtime.threads import even_tiles, run_tiles
from ..._typing import Array
from .. import arrays
from .deltas import softmax_terms
from .jit import ONE, helper, jit, odds
from .vectors import prefer_wide_vectors

# The logarithm of a product that float64 holds with room to spare.
LOG_RANGE = 700.0
# The rows in a block. They share one reading of the shifts, and their scratch stays in
# the cache.
_ROW_BLOCK = 8
# The fewest (row, class, unit) factors in a thread's tile. A smaller tile would not
# repay the hand-over.
_TILE_FACTORS = 2**17


def softplus_gains(pre_activation: Array, shifts: Array) -> Array:
    steps = np.ones((len(pre_activation), len(shifts)), pre_activation.dtype)
    return flip_gains(pre_activation, shifts, steps)


def flip_gains(pre_activation: Array, shifts: Array, steps: Array) -> Array:
    longest_step = float(max(steps.max(), -steps.min(), 1))
    run = _run_length(shifts, longest_step)
    if not run:
        return arrays.flip_gains(pre_activation, shifts, steps)
    out = np.empty(steps.shape, pre_activation.dtype)
    _flip_gains(
        pre_activation,
        shifts,
        np.exp(shifts),
        steps,
        run,
        _scratch(pre_activation),
        out,
    )
    return out


def posterior_gradient(*arguments: Any) -> float:
    pre_activation, label_weights, *others = arguments
    if not (run := _run_length(label_weights)):
        return arrays.posterior_gradient(*arguments)
    n_tiles = len(pre_activation) * label_weights.size // _TILE_FACTORS
    if n_tiles > 1:
        return _tiled_gradient(
            n_tiles, run, pre_activation, np.exp(label_weights), *others
        )
    return _gradient(run, pre_activation, np.exp(label_weights), *others)


def _gradient(run: int, pre_activation: Array, growth: Array, *others: Any) -> float:
    by_unit, scores, negligible = posterior_scratch(pre_activation, len(growth))
    return posterior_loops(
        run, negligible, by_unit, scores, pre_activation, growth, *others
    )


def _tiled_gradient(n_tiles: int, run: int, *arguments: Any) -> float:
    """Share the rows among threads, and add the tiles' sums in a fixed order."""
    pre_activation, growth, bias, labels, weights, share, delta, *rest = arguments
    by_weight, by_bias, log_inverse_temperature, by_inverse_temperature = rest
    tiles = even_tiles(len(pre_activation), n_tiles)
    own = by_weight, by_bias, by_inverse_temperature
    sums = {rows.start: tuple(map(np.empty_like, own)) for rows in tiles[1:]} | {0: own}
    losses = dict.fromkeys(sums, 0.0)

    def differentiate(rows: slice) -> None:
        out = sums[rows.start]
        losses[rows.start] = _gradient(
            run, pre_activation[rows], growth, bias, labels[rows], weights[rows], share,
            delta[rows], out[0], out[1], log_inverse_temperature, out[2],
        )  # fmt: skip

    run_tiles(differentiate, tiles)
    for rows in tiles[1:]:
        for total, part in zip(own, sums[rows.start], strict=True):
            total += part
    return sum(losses.values())


def posterior_scratch(
    pre_activation: Array, n_classes: int
) -> tuple[Array, Array, float]:
    # A class this improbable changes no digit of the row's gradient.
    negligible = float(np.finfo(pre_activation.dtype).eps) / (16 * n_classes)
    return _scratch(pre_activation), np.empty((2, n_classes)), negligible


def _run_length(shifts: Array, longest_step: float = 1.0) -> int:
    """How many factors can be multiplied safely; 0 if the direct form is needed."""
    largest = longest_step * float(np.abs(shifts).max())
    if largest <= arrays.factoring_limit(shifts.dtype):
        return int(LOG_RANGE / max(largest, 1e-3))
    return 0


def _scratch(pre_activation: Array) -> Array:
    return zeros((3, _ROW_BLOCK, pre_activation.shape[1]), pre_activation.dtype, None)


@helper
def _off_and_on(pre_activation: Array, off: Array, on: Array) -> None:
    prefer_wide_vectors()
    values = pre_activation.reshape(pre_activation.size)
    low, high = off.reshape(off.size), on.reshape(on.size)
    for j in range(len(values)):
        ratio = odds(values[j])
        low[j] = ONE / (ONE + ratio)
        high[j] = ratio * low[j]


@helper
def _log_product(off: Array, on: Array, growth: Array, run: int) -> float:
    prefer_wide_vectors()
    if len(off) <= run:
        # Two factors multiply in their own precision, before they are widened.
        half = np.uintp(len(off) // 2)
        product = 1.0
        for j in range(half):
            k = j + half
            product *= (off[j] + on[j] * growth[j]) * (off[k] + on[k] * growth[k])
        if len(off) % 2:
            product *= off[-1] + on[-1] * growth[-1]
        return math.log(product)
    total = 0.0
    start = 0
    while start < len(off):
        stop = start + run if start + run < len(off) else len(off)
        product = 1.0
        # Unsigned indices spare the test for negative ones, which stops vectorising.
        for j in range(np.uintp(start), np.uintp(stop)):
            product *= off[j] + on[j] * growth[j]
        total = total + math.log(product)
        start = stop
    return total


@jit
def _flip_gains(
    pre_activation: Array,
    shifts: Array,
    growth: Array,
    steps: Array,
    run: int,
    scratch: Array,
    out: Array,
) -> None:
    prefer_wide_vectors()
    off, on, partial = scratch[0], scratch[1], scratch[2, 0]
    for first in range(0, len(pre_activation), _ROW_BLOCK):
        block = pre_activation[first : first + _ROW_BLOCK]
        _off_and_on(block, off, on)
        for k in range(len(shifts)):
            for i in range(len(block)):
                step = steps[first + i, k]
                gain = 0.0
                if step != 0:
                    if step != 1:
                        for j in range(len(partial)):
                            partial[j] = odds(step * shifts[k, j])
                    factors = growth[k] if step == 1 else partial
                    gain = _log_product(off[i], on[i], factors, run)
                out[first + i, k] = gain


@jit
def posterior_loops(
    run: int,
    negligible: float,
    scratch: Array,
    by_class: Array,
    pre_activation: Array,
    growth: Array,
    label_bias: Array,
    labels: Array,
    row_weights: Array,
    share: float,
    pre_activation_gradient: Array,
    label_weights_gradient: Array,
    label_bias_gradient: Array,
    log_inverse_temperature: Array,
    log_inverse_temperature_gradient: Array,
) -> float:
    prefer_wide_vectors()
    logits, scores = by_class[0], by_class[1]
    inverse_temperature = (
        math.exp(log_inverse_temperature[0]) if len(log_inverse_temperature) else 1.0
    )
    real = pre_activation.dtype.type
    n_classes, n_units = growth.shape
    off, on = scratch[0], scratch[1]
    for k in range(n_classes):
        label_bias_gradient[k] = 0
        for j in range(n_units):
            label_weights_gradient[k, j] = 0
    loss = 0.0
    for_inverse_temperature = 0.0
    for row in range(len(pre_activation)):
        i = row % _ROW_BLOCK
        if i == 0:
            _off_and_on(pre_activation[row : row + _ROW_BLOCK], off, on)
        for k in range(n_classes):
            logit = label_bias[k] + _log_product(off[i], on[i], growth[k], run)
            logits[k] = scores[k] = inverse_temperature * logit
        label = labels[row]
        below = int(label)
        total, row_loss = softmax_terms(scores, below)
        if label > below:
            row_loss += (label - below) * (logits[below] - logits[below + 1])
        loss += row_weights[row] * row_loss
        for j in range(n_units):
            pre_activation_gradient[row, j] = 0
        for k in range(n_classes):
            error = share * scores[k] / total - max(1.0 - abs(label - k), 0.0)
            if abs(error) < negligible:
                continue
            for_inverse_temperature += (
                error * row_weights[row] * (logits[k] - logits[below])
            )
            residual = real(error * row_weights[row] * inverse_temperature)
            label_bias_gradient[k] += residual
            for j in range(n_units):
                raised = on[i, j] * growth[k, j]
                pull = residual * (raised / (off[i, j] + raised))
                pre_activation_gradient[row, j] += pull
                label_weights_gradient[k, j] += pull
    if len(log_inverse_temperature):
        log_inverse_temperature_gradient[0] = for_inverse_temperature
    return loss
