"""The kernels in plain array operations.

Several of them need the *gain* softplus(a + u) - softplus(a) for every pair of a row
``a`` and a weight vector ``u``. It equals log(s(-a) + s(a) * exp(u)), with s the
logistic function, so that no exponential is taken for a pair.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from .._devices import block_factor, empty, on_device, scalar
from .._typing import Array
from .elementary import (
    CACHE_ELEMENTS,
    group_totals,
    label_shares,
    log_softmax,
    of_labels,
    pick,
    slices,
    spread,
)
from .sparse import (
    add_sparse_projection,
    add_weighted_rows,
    compressed,
    drop_entries,
    dropped,
    transposed,
)
from .steps import adam_step, add_lasso, lazy_adam_step, sgd_step

__all__ = [
    "adam_step",
    "add_lasso",
    "add_sparse_projection",
    "add_weighted_rows",
    "bernoulli_units",
    "categorical",
    "column_moments",
    "compressed",
    "contract_groups",
    "drop_entries",
    "drop_values",
    "expand_groups",
    "flip_gains",
    "group_units",
    "hidden_units",
    "lazy_adam_step",
    "logistic_gradient",
    "logistic_units",
    "posterior_gradient",
    "sgd_step",
    "softmax_gradient",
    "softplus_gains",
    "standardise",
    "transposed",
    "weigh_phase",
]


@cache
def factoring_limit(dtype: np.dtype[Any]) -> float:
    """The largest |u| for which log(s(-a) + s(a) * exp(u)) is exact in this dtype.

    The pre-activation |a| is clipped at twice this limit.
    """
    return math.log(np.finfo(dtype).max) / 4


def _sigmoid(values: Array) -> None:
    """Apply the logistic function in place, avoiding the slow subnormal numbers."""
    np.negative(values, out=values)
    np.minimum(values, 2 * factoring_limit(values.dtype), out=values)
    np.exp(values, out=values)
    values += 1
    np.divide(1, values, out=values)


def logistic_units(values: Array, bias: Array) -> None:
    """Replace ``values`` by s(values + bias)."""
    values += bias
    _sigmoid(values)


def logistic_gradient(delta: Array, activations: Array, bias_gradient: Array) -> None:
    """Back-propagate ``delta`` through logistic units; overwrites ``activations``."""
    delta *= activations
    delta *= np.subtract(1, activations, out=activations)
    delta.sum(axis=0, out=bias_gradient)


def softmax_gradient(
    logits: Array, labels: Array, row_weights: Array, bias_gradient: Array
) -> float:
    """Return the weighted sum of log losses, and write its gradient to ``logits``."""
    log_probabilities = log_softmax(logits)
    np.exp(log_probabilities, out=logits)
    logits -= label_shares(labels, len(bias_gradient))
    logits *= row_weights[:, None]
    logits.sum(axis=0, out=bias_gradient)
    return -scalar(pick(log_probabilities, labels).astype(np.float64) @ row_weights)


def weigh_phase(
    activations: Array,
    labels: Array,
    row_weights: Array,
    by_weight: Array,
    by_bias: Array,
) -> None:
    """Weigh the rows in place, and add them to the gradients of any labels."""
    activations *= row_weights[:, None]
    if len(by_bias):
        members = labels == np.arange(len(by_bias), like=labels)[:, None]
        by_weight += members @ activations
        by_bias += members @ row_weights


def hidden_units(
    pre_activation: Array,
    label_weights: Array,
    labels: Array,
    uniform: Array | None,
    out: Array,
) -> None:
    """Draw each unit as 0 or 1, from s(pre_activation + its row's label weights).

    A plain RBM has no label weights. Without ``uniform`` noise, write the
    probabilities.
    """
    if len(label_weights):
        np.add(pre_activation, label_weights[labels], out=out)
    else:
        out[:] = pre_activation
    _sigmoid(out)
    if uniform is not None:
        np.less(uniform, out, out=out)


def bernoulli_units(
    field: Array, bias: Array, low: Array, gap: Array, uniform: Array | None
) -> None:
    """Replace the input ``field`` of two-valued units by a draw of their states.

    A state is ``low`` or ``low + gap``. Without ``uniform`` noise, write the means.
    """
    field += bias
    field *= gap
    _sigmoid(field)
    if uniform is not None:
        np.less(uniform, field, out=field)
    field *= gap
    field += low


def group_units(
    field: Array, bias: Array, low: Array, bounds: Array, uniform: Array | None
) -> None:
    """As ``bernoulli_units``, for one-of-K groups, with one draw for each."""
    field += bias
    field -= group_totals(field, bounds, np.maximum)
    np.exp(np.maximum(field, -2 * factoring_limit(field.dtype)), out=field)
    field /= group_totals(field, bounds)
    if uniform is not None:
        after = field.astype(np.float64).cumsum(axis=1)
        after -= spread((after - field).take(bounds[:-1], axis=1), bounds)
        passed = (after <= spread(uniform, bounds)).astype(field.dtype)
        n_passed = np.add.reduceat(passed, bounds[:-1], axis=-1)
        drawn = np.minimum(n_passed + bounds[:-1], bounds[1:] - 1)
        field[:] = spread(drawn, bounds) == np.arange(len(bias), like=field)
    field += low


def categorical(logits: Array, uniform: Array) -> Array:
    """Draw one class for each row, by inverting its cumulative distribution."""
    cumulative = np.exp(logits - logits.max(axis=1, keepdims=True)).cumsum(axis=1)
    return (cumulative[:, :-1] <= uniform[:, None] * cumulative[:, -1:]).sum(axis=1)


def _off_and_on(pre_activation: Array) -> tuple[Array, Array]:
    """Return s(-a) and s(a) for the pre-activation a, to full relative precision."""
    limit = 2 * factoring_limit(pre_activation.dtype)
    on = np.exp(np.clip(pre_activation, -limit, limit))
    off = 1 / (1 + on)
    on *= off
    return off, on


def direct_gains(pre_activation: Array, shifts: Array) -> Array:
    """Return softplus(a + shifts) - softplus(a), exact for values of any size."""
    below, above = np.minimum(pre_activation, 0), np.maximum(pre_activation, 0)
    gains = np.maximum(below + shifts, -above)
    gains += np.log(
        (1 + np.exp(-np.abs(pre_activation + shifts))) / (1 + np.exp(below - above))
    )
    return gains


def _gain_chunks(
    pre_activation: Array, shifts: Array, *, with_activations: bool
) -> Iterator[tuple[slice, Array, Array]]:
    """Yield a slice of rows, their summed gains, and s(a + u) by (row, shift, unit)."""
    chunks = slices(
        len(pre_activation),
        block_factor(pre_activation) * CACHE_ELEMENTS // shifts.size,
    )
    # In logarithms it is exact for any shift, so a device need not be asked for theirs.
    if on_device(pre_activation) or np.abs(shifts).max() > factoring_limit(
        pre_activation.dtype
    ):
        log_off, log_on = (
            -np.logaddexp(a[:, None], 0) for a in (pre_activation, -pre_activation)
        )
        for rows in chunks:
            lifted = log_on[rows] + shifts
            gains = np.logaddexp(log_off[rows], lifted)
            if with_activations:
                lifted -= gains
                lifted = np.exp(
                    np.maximum(lifted, -2 * factoring_limit(pre_activation.dtype))
                )
            yield rows, gains.sum(axis=2), lifted
        return
    growth = np.exp(shifts)
    off, on = _off_and_on(pre_activation[:, None])
    for rows in chunks:
        activations = on[rows] * growth
        factors = activations + off[rows]
        if with_activations:
            activations /= factors
        yield rows, np.log(factors, out=factors).sum(axis=2), activations


def softplus_gains(pre_activation: Array, shifts: Array) -> Array:
    """For row i and shift k, sum softplus(a + u) - softplus(a) over the units.

    Here a is ``pre_activation[i]`` and u is ``shifts[k]``.
    """
    out = empty(
        (len(pre_activation), len(shifts)), pre_activation.dtype, pre_activation
    )
    for rows, gains, _ in _gain_chunks(pre_activation, shifts, with_activations=False):
        out[rows] = gains
    return out


def flip_gains(pre_activation: Array, shifts: Array, steps: Array) -> Array:
    """As ``softplus_gains``, with ``shifts[k]`` times ``steps[i, k]`` for row i.

    Steps of 0 and 1 are the cheap ones.
    """
    whole = steps == 1
    out = (
        softplus_gains(pre_activation, shifts) if whole.any() else np.zeros_like(steps)
    )
    out *= whole
    entries = np.flatnonzero((steps != 0) & ~whole)
    n_shifts = len(shifts)
    gains = empty(len(entries), out.dtype, out)
    for part in slices(
        len(entries),
        block_factor(pre_activation) * CACHE_ELEMENTS // pre_activation.shape[1],
    ):
        row = entries[part] // n_shifts
        column = entries[part] % n_shifts
        moved = steps[row, column][:, None] * shifts[column]
        gains[part] = direct_gains(pre_activation[row], moved).sum(axis=1)
    flat = out.ravel()
    flat[entries] = gains
    return flat.reshape(out.shape)


def posterior_gradient(
    pre_activation: Array,
    label_weights: Array,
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
    """Return the weighted sum of log losses, and write this ``share`` of its gradient.

    Here logits[i, k] is label_bias[k] plus the sum over j of softplus(a[i, j] +
    label_weights[k, j]), for the pre-activation a. Unless ``log_inverse_temperature``
    is empty, the logits are multiplied by its exponential, an inverse temperature.
    """
    log_inverse_temperature_gradient[:] = 0
    label_weights_gradient[:] = 0
    label_bias_gradient[:] = 0
    loss = 0.0
    chunks = _gain_chunks(pre_activation, label_weights, with_activations=True)
    for rows, gains, activations in chunks:
        gains += label_bias
        if len(log_inverse_temperature):
            gains *= np.exp(log_inverse_temperature)
        log_posterior = log_softmax(gains)
        loss -= scalar(of_labels(log_posterior, labels[rows]) @ row_weights[rows])
        residual = np.exp(log_posterior)
        residual -= label_shares(labels[rows], len(label_bias))
        residual *= share * row_weights[rows, None]
        if len(log_inverse_temperature):
            log_inverse_temperature_gradient += (residual * log_posterior).sum()
            residual *= np.exp(log_inverse_temperature)
        label_bias_gradient += residual.sum(axis=0)
        np.matmul(
            residual[:, None], activations, out=pre_activation_gradient[rows, None]
        )
        by_class = np.matmul(residual.T[:, None], activations.transpose(1, 0, 2))
        label_weights_gradient += by_class[:, 0]
    return loss


def expand_groups(
    coordinates: Array, first: Array, last: Array, coefficients: Array, out: Array
) -> None:
    """Turn coordinates in a smooth basis into the weights of one-of-K groups.

    Row k belongs to the group of rows ``first[k]`` to ``last[k]``. ``coefficients`` has
    four rows: follows, share, ramp and slope. Row k of ``out`` is ramp[k] times its own
    coordinates plus slope[k] times those of the group's first row, plus the previous
    row where follows[k] is 1. The group's mean, weighted by share, is then subtracted.
    """
    follows, share, ramp, slope = (coefficients[i][:, None] for i in range(4))
    steps = ramp * coordinates + slope * coordinates[first]
    climbed = (follows * steps).astype(np.float64).cumsum(axis=0)
    climbed -= climbed[first]
    rows = (1 - follows) * steps + climbed.astype(out.dtype)
    out[:] = rows - _totals(share * rows, first, last)


def contract_groups(
    gradient: Array, first: Array, last: Array, coefficients: Array
) -> None:
    """The transpose of ``expand_groups``, in place."""
    follows, share, ramp, slope = (coefficients[i][:, None] for i in range(4))
    centred = gradient - share * _totals(gradient, first, last)
    steps = centred + follows * _sums_below(centred, last)
    leads = (first == np.arange(len(first), like=first))[:, None]
    gradient[:] = ramp * steps + leads * _totals(slope * steps, first, last)


def _sums_below(rows: Array, last: Array) -> Array:
    """For each row, the sum of the later rows of its group."""
    running = rows.astype(np.float64).cumsum(axis=0)
    return (running[last] - running).astype(rows.dtype)


def _totals(rows: Array, first: Array, last: Array) -> Array:
    """For each row, the sum of its group."""
    if on_device(rows):
        return (rows + _sums_below(rows, last))[first]
    # This is many times as fast as a running sum, but the Array API lacks it.
    starts = np.flatnonzero(first == np.arange(len(first)))
    return np.add.reduceat(rows, starts).repeat(last[starts] + 1 - starts, axis=0)


def standardise(X: Array, centre: Array, scale: Array, out: Array) -> None:
    """Write (X - centre) / scale, subtracting in float64 to keep the precision."""
    centred = X.astype(np.float64)
    centred -= centre
    np.multiply(centred, 1 / scale, out=out)


def drop_values(
    values: Array,
    spared: Array,
    by_row: Array,
    by_column: Array,
    rate: float,
    out: Array,
) -> None:
    """Write ``values`` after dropout, with one uniform draw for each row and column."""
    out[:] = dropped(values, spared, by_row[:, None] + by_column, rate)


def column_moments(X: Array, shares: Array) -> tuple[Array, Array, Array, Array]:
    """Each column's mean, variance, minimum and maximum; ``shares`` sum to one."""
    minimum, maximum = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
    X = X.astype(np.float64)
    X -= minimum  # A device may have no more than float32 for the sums.
    X -= (excess := shares @ X)
    return (
        np.clip(minimum + excess, minimum, maximum),
        shares @ np.square(X, out=X),
        minimum,
        maximum,
    )
