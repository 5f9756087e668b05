"""Sums of softplus gains, with one logarithm for a whole run of factors."""

import math
from typing import Any

import numpy as np

from ..._devices import zeros
from ..._runtime.threads import run_tiles
from ..._typing import Array
from .. import arrays
from ..elementary import slices
from .jit import ONE, helper, jit, odds
from .signals import softmax_terms
from .vectors import prefer_wide_vectors

# The logarithm of a product that float64 holds with room to spare.
LOG_RANGE = 700.0
# Rows that share one reading of the shifts.
_ROW_BLOCK = 8
_TILE_FACTORS, _MOST_TILES = 2**17, 8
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


def posterior_gradient(*arguments: Any) -> float:
    drive, label_weights, *others = arguments
    if not (run := _run_length(label_weights)):
        return arrays.posterior_gradient(*arguments)
    n_tiles = min(len(drive) * label_weights.size // _TILE_FACTORS, _MOST_TILES)
    if n_tiles > 1:
        return _tiled_gradient(n_tiles, run, drive, np.exp(label_weights), *others)
    return _gradient(run, drive, np.exp(label_weights), *others)


def _gradient(run: int, drive: Array, growth: Array, *others: Any) -> float:
    by_unit, scores, negligible = posterior_scratch(drive, len(growth))
    return posterior_loops(run, negligible, by_unit, scores, drive, growth, *others)


def _tiled_gradient(n_tiles: int, run: int, *arguments: Any) -> float:
    """Threads share the rows, in tiles whose sums are added in order."""
    drive, growth, bias, labels, weights, share, signal, *rest = arguments
    by_weight, by_bias, log_sharpness, by_sharpness = rest
    tiles = list(slices(len(drive), -(-len(drive) // n_tiles)))
    own = by_weight, by_bias, by_sharpness
    sums = {rows.start: tuple(map(np.empty_like, own)) for rows in tiles[1:]} | {0: own}
    losses = dict.fromkeys(sums, 0.0)

    def differentiate(rows: slice) -> None:
        out = sums[rows.start]
        losses[rows.start] = _gradient(
            run, drive[rows], growth, bias, labels[rows], weights[rows], share,
            signal[rows], out[0], out[1], log_sharpness, out[2],
        )  # fmt: skip

    run_tiles(differentiate, tiles)
    for rows in tiles[1:]:
        for total, part in zip(own, sums[rows.start], strict=True):
            total += part
    return sum(losses.values())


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
    return zeros((3, _ROW_BLOCK, drive.shape[1]), drive.dtype, None)


@helper
def _off_and_on(drive: Array, off: Array, on: Array) -> None:
    prefer_wide_vectors()
    values = drive.reshape(drive.size)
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
        half, product = np.uintp(len(off) // 2), 1.0
        for j in range(half):
            k = j + half
            product *= (off[j] + on[j] * growth[j]) * (off[k] + on[k] * growth[k])
        if len(off) % 2:
            product *= off[-1] + on[-1] * growth[-1]
        return math.log(product)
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
    prefer_wide_vectors()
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
    prefer_wide_vectors()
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
