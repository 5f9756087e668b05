"""Scaled conjugate gradient (Moller 1993)."""

import math

import numpy as np

from .._typing import Array
from . import GRADIENT_TOLERANCE, Callback, LossGradient

# The defaults of MATLAB's trainscg: Moller's sigma and first lambda.
_PROBE_LENGTH = 5e-5
_FIRST_DAMPING = 5e-7
# The damping changes by factors, so it could never come back from zero or infinity.
_DAMPING_RANGE = 1e-15, 1e30
# The least share of the gradient's own descent that a conjugate direction must have.
# After an overshoot it can have almost none, and its tiny step would end the run.
_LEAST_DESCENT = 0.1


def minimize_scg(
    loss_gradient: LossGradient,
    start: Array,
    max_iter: int,
    callback: Callback,
    *,
    precision: float = float(np.finfo(np.float64).eps),
) -> Array:
    """Minimise without a line search, from a damped estimate of the curvature.

    ``precision`` is the relative rounding error of ``loss_gradient``. A rejected step
    counts as an iteration. The run ends early when the gradient vanishes, or when no
    step can lower the loss by more than its rounding error.
    """
    vector = start
    loss, gradient = loss_gradient(vector)
    direction = -gradient
    damping = _FIRST_DAMPING
    curvature = 0.0
    moved = True
    n_moves = 0
    for _ in range(max_iter):
        if np.linalg.norm(gradient) < GRADIENT_TOLERANCE:
            break
        if moved:
            curvature = _curvature(
                loss_gradient, vector, gradient, direction, precision
            )
        if curvature + damping <= 0:
            damping = -2 * curvature
        descent = -float(direction @ gradient)
        step = descent / ((curvature + damping) * float(direction @ direction))
        promised_fall = step * descent / 2
        candidate = vector + step * direction
        new_loss, new_gradient = loss_gradient(candidate)
        moved = new_loss <= loss
        agreement = (loss - new_loss) / promised_fall
        damping = _next_damping(damping, curvature, agreement)
        if moved:
            n_moves += 1
            restart = n_moves % len(vector) == 0
            conjugacy = 0 if restart else new_gradient @ (new_gradient - gradient)
            direction = conjugacy / descent * direction - new_gradient
            vector = candidate
            loss = new_loss
            gradient = new_gradient
            if -direction @ gradient <= _LEAST_DESCENT * (gradient @ gradient):
                direction = -gradient
        if callback(vector, loss, moved):
            break
        if not moved and promised_fall <= precision * abs(loss):
            break
    return vector


def _curvature(
    loss_gradient: LossGradient,
    vector: Array,
    gradient: Array,
    direction: Array,
    precision: float,
) -> float:
    """The second derivative along ``direction``, by a difference of gradients."""
    # In float32 the usual probe would vanish in the rounding of the vector.
    floor = math.sqrt(precision) * (1 + float(np.linalg.norm(vector)))
    length = max(_PROBE_LENGTH, floor)
    unit = direction / np.linalg.norm(direction)
    _, probed = loss_gradient(vector + length * unit)
    return float(unit @ (probed - gradient)) / length


def _next_damping(damping: float, curvature: float, agreement: float) -> float:
    """Damp less if the loss fell as the quadratic model predicted, and else more.

    ``agreement`` is the actual fall of the loss divided by the predicted one.
    """
    if not math.isfinite(agreement):
        damping += 4 * (curvature + damping)
    elif agreement >= 0.75:
        damping /= 4
    elif agreement < 0.25:
        damping += (curvature + damping) * (1 - agreement)
    return min(max(damping, _DAMPING_RANGE[0]), _DAMPING_RANGE[1])
