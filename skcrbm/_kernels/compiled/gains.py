"""Sums of softplus gains, with one logarithm for a whole run of factors."""

import math
from typing import Any

import numpy as np

from ..._typing import Array
from .. import arrays
from .jit import ONE, helper, jit, odds
from .signals import softmax_terms

# The logarithm of a product that float64 holds with room to spare.
LOG_RANGE = 700.0
# Rows that share one reading of the shifts.
_ROW_BLOCK = 8
_PRECISION = {size: float(np.finfo(f"f{size}").eps) for size in (4, 8)}


def softplus_gains(drive: Array, shifts: Array) -> Array:
    return flip_gains(drive, shifts, np.ones((len(drive), len(shifts)), drive.dtype))


def flip_gains(drive: Array, shifts: Array, steps: Array) -> Array:
    longest_step = float(max(steps.max(), -steps.min(), 1))
    run = _run_length(shifts, longest_step)
    if not run:
        return arrays.flip_gains(drive, shifts, steps)
    out = np.empty(steps.shape, drive.dtype)
    _flip_gains(drive, shifts, np.exp(shifts), steps, run, _scratch(drive), out)
    return out


def posterior_gradient(drive: Array, label_weights: Array, *rest: Any) -> float:
    run = _run_length(label_weights)
    if not run:
        return arrays.posterior_gradient(drive, label_weights, *rest)
    by_unit, scores, negligible = posterior_scratch(drive, len(label_weights))
    return posterior_loops(
        run, negligible, by_unit, scores, drive, np.exp(label_weights), *rest
    )


def posterior_scratch(drive: Array, n_classes: int) -> tuple[Array, Array, float]:
    # A class this improbable changes no digit of the row's gradient.
    negligible = _PRECISION[drive.itemsize] / (16 * n_classes)
    return _scratch(drive), np.empty((2, n_classes)), negligible


def _run_length(shifts: Array, longest_step: float = 1.0) -> int:
    """How many factors may be multiplied; 0 where the factoring is not exact."""
    largest = longest_step * float(np.abs(shifts).max())
    if largest <= arrays.factoring_limit(shifts.dtype):
        return int(LOG_RANGE / max(largest, 1e-3))
    return 0


def _scratch(drive: Array) -> Array:
    return np.empty((3, _ROW_BLOCK, drive.shape[1]), drive.dtype)


@helper
def _off_and_on(drive: Array, off: Array, on: Array) -> None:
    values = drive.reshape(drive.size)
    low, high = off.reshape(off.size), on.reshape(on.size)
    for j in range(len(values)):
        ratio = odds(values[j])
        low[j] = ONE / (ONE + ratio)
        high[j] = ratio * low[j]


@helper
def _log_product(off: Array, on: Array, growth: Array, run: int) -> float:
    total, start = 0.0, 0
    while start < len(off):
        stop = start + run if start + run < len(off) else len(off)
        product = 1.0
        # Unsigned indices spare the test for negative ones, which stops vectorising.
        for j in range(np.uintp(start), np.uintp(stop)):
            product *= off[j] + on[j] * growth[j]
        total, start = total + math.log(product), stop
    return total


@jit
def _flip_gains(
    drive: Array,
    shifts: Array,
    growth: Array,
    steps: Array,
    run: int,
    scratch: Array,
    out: Array,
) -> None:
    off, on, partial = scratch[0], scratch[1], scratch[2, 0]
    for first in range(0, len(drive), _ROW_BLOCK):
        block = drive[first : first + _ROW_BLOCK]
        _off_and_on(block, off, on)
        for k in range(len(shifts)):
            for i in range(len(block)):
                step, gain = steps[first + i, k], 0.0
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
    drive: Array,
    growth: Array,
    label_bias: Array,
    labels: Array,
    row_weights: Array,
    share: float,
    drive_gradient: Array,
    label_weights_gradient: Array,
    label_bias_gradient: Array,
    log_sharpness: Array,
    log_sharpness_gradient: Array,
) -> float:
    logits, scores = by_class[0], by_class[1]
    sharpness = math.exp(log_sharpness[0]) if len(log_sharpness) else 1.0
    real, (n_classes, n_units) = drive.dtype.type, growth.shape
    off, on = scratch[0], scratch[1]
    for k in range(n_classes):
        label_bias_gradient[k] = 0
        for j in range(n_units):
            label_weights_gradient[k, j] = 0
    loss, for_sharpness = 0.0, 0.0
    for row in range(len(drive)):
        i = row % _ROW_BLOCK
        if i == 0:
            _off_and_on(drive[row : row + _ROW_BLOCK], off, on)
        for k in range(n_classes):
            logit = label_bias[k] + _log_product(off[i], on[i], growth[k], run)
            logits[k] = scores[k] = sharpness * logit
        label = labels[row]
        below = int(label)
        total, row_loss = softmax_terms(scores, below)
        if label > below:
            row_loss += (label - below) * (logits[below] - logits[below + 1])
        loss += row_weights[row] * row_loss
        for j in range(n_units):
            drive_gradient[row, j] = 0
        for k in range(n_classes):
            error = share * scores[k] / total - max(1.0 - abs(label - k), 0.0)
            if abs(error) < negligible:
                continue
            for_sharpness += error * row_weights[row] * (logits[k] - logits[below])
            residual = real(error * row_weights[row] * sharpness)
            label_bias_gradient[k] += residual
            for j in range(n_units):
                raised = on[i, j] * growth[k, j]
                pull = residual * (raised / (off[i, j] + raised))
                drive_gradient[row, j] += pull
                label_weights_gradient[k, j] += pull
    if len(log_sharpness):
        log_sharpness_gradient[0] = for_sharpness
    return loss
