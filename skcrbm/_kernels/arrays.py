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
from .steps import adam_step, lazy_adam_step, sgd_step

__all__ = [
    "adam_step",
    "add_bias",
    "add_sparse_projection",
    "add_weighted_rows",
    "bernoulli_units",
    "categorical",
    "centre_signal",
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
    "row_products",
    "sgd_step",
    "softmax_gradient",
    "softplus_gains",
    "standardise",
    "transposed",
    "uniform_draws",
    "weigh_phase",
]

# Temporaries of this many elements stay in the processor's cache.
_CACHE_ELEMENTS = 2**16


@cache
def factoring_limit(dtype: np.dtype[Any]) -> float:
    """Largest |u| for which the factored gain is exact, with |a| cut at twice that."""
    return math.log(np.finfo(dtype).max) / 4


def _sigmoid(values: Array) -> None:
    """The logistic function in place, kept off the slow subnormal numbers."""
    np.negative(values, out=values)
    np.minimum(values, 2 * factoring_limit(values.dtype), out=values)
    np.exp(values, out=values)
    values += 1
    np.divide(1, values, out=values)


def add_bias(values: Array, bias: Array) -> None:
    values += bias


def logistic_units(values: Array, bias: Array) -> None:
    """Replace ``values`` by s(values + bias)."""
    values += bias
    _sigmoid(values)


def logistic_gradient(signal: Array, activations: Array, bias_gradient: Array) -> None:
    """Take ``signal`` back through logistic units; uses up their ``activations``."""
    signal *= activations
    signal *= np.subtract(1, activations, out=activations)
    signal.sum(axis=0, out=bias_gradient)


def softmax_gradient(
    logits: Array, labels: Array, row_weights: Array, bias_gradient: Array
) -> float:
    """The weighted sum of the log losses; its gradient replaces ``logits``."""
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
    label_weights_gradient: Array,
    label_bias_gradient: Array,
) -> None:
    """Weigh each row, and add it and its weight to its class, if there are classes."""
    activations *= row_weights[:, None]
    if len(label_bias_gradient):
        members = labels == np.arange(len(label_bias_gradient), like=labels)[:, None]
        label_weights_gradient += members @ activations
        label_bias_gradient += members @ row_weights


def centre_signal(signal: Array, centres: Array, bias_gradient: Array) -> None:
    """Write the sum of the rows, and then take one of ``centres`` from each."""
    signal.sum(axis=0, out=bias_gradient)
    signal -= centres[:, None]


def hidden_units(
    drive: Array, label_weights: Array, labels: Array, uniform: Array | None, out: Array
) -> None:
    """Draw 0 or 1 from s(drive + the label's weights, if there are classes).

    Without ``uniform`` noise, write that probability itself.
    """
    if len(label_weights):
        np.add(drive, label_weights[labels], out=out)
    else:
        out[:] = drive
    _sigmoid(out)
    if uniform is not None:
        np.less(uniform, out, out=out)


def bernoulli_units(
    field: Array, bias: Array, low: Array, gap: Array, uniform: Array | None
) -> None:
    """Replace the field on units worth ``low`` or ``low + gap`` by their state.

    That is a draw, or without ``uniform`` noise the mean.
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


def _off_and_on(drive: Array) -> tuple[Array, Array]:
    """s(-drive) and s(drive), each to full relative precision."""
    limit = 2 * factoring_limit(drive.dtype)
    on = np.exp(np.clip(drive, -limit, limit))
    off = 1 / (1 + on)
    on *= off
    return off, on


def direct_gains(drive: Array, shifts: Array) -> Array:
    """softplus(drive + shifts) - softplus(drive), exact for any size of either."""
    below, above = np.minimum(drive, 0), np.maximum(drive, 0)
    gains = np.maximum(below + shifts, -above)
    gains += np.log((1 + np.exp(-np.abs(drive + shifts))) / (1 + np.exp(below - above)))
    return gains


def _gain_chunks(
    drive: Array, shifts: Array, *, with_activations: bool
) -> Iterator[tuple[slice, Array, Array]]:
    """Yield some rows, their summed gains and s(a + u) as (row, shift, unit)."""
    chunks = slices(len(drive), block_factor(drive) * _CACHE_ELEMENTS // shifts.size)
    # In logarithms it is exact for any shift, so a device need not be asked for theirs.
    if on_device(drive) or np.abs(shifts).max() > factoring_limit(drive.dtype):
        log_off, log_on = (-np.logaddexp(a[:, None], 0) for a in (drive, -drive))
        for rows in chunks:
            lifted = log_on[rows] + shifts
            gains = np.logaddexp(log_off[rows], lifted)
            if with_activations:
                lifted -= gains
                lifted = np.exp(np.maximum(lifted, -2 * factoring_limit(drive.dtype)))
            yield rows, gains.sum(axis=2), lifted
        return
    growth = np.exp(shifts)
    off, on = _off_and_on(drive[:, None])
    for rows in chunks:
        activations = on[rows] * growth
        factors = activations + off[rows]
        if with_activations:
            activations /= factors
        yield rows, np.log(factors, out=factors).sum(axis=2), activations


def softplus_gains(drive: Array, shifts: Array) -> Array:
    """Sum over j of softplus(drive[i, j] + shifts[k, j]) - softplus(drive[i, j])."""
    out = empty((len(drive), len(shifts)), drive.dtype, drive)
    for rows, gains, _ in _gain_chunks(drive, shifts, with_activations=False):
        out[rows] = gains
    return out


def flip_gains(drive: Array, shifts: Array, steps: Array) -> Array:
    """As ``softplus_gains``, with ``shifts[k]`` times ``steps[i, k]`` for row i.

    Steps of 0 and 1 are the cheap ones.
    """
    whole = steps == 1
    out = softplus_gains(drive, shifts) if whole.any() else np.zeros_like(steps)
    out *= whole
    cells, n_shifts = np.flatnonzero((steps != 0) & ~whole), len(shifts)
    gains = empty(len(cells), out.dtype, out)
    for part in slices(
        len(cells), block_factor(drive) * _CACHE_ELEMENTS // drive.shape[1]
    ):
        row, column = cells[part] // n_shifts, cells[part] % n_shifts
        moved = steps[row, column][:, None] * shifts[column]
        gains[part] = direct_gains(drive[row], moved).sum(axis=1)
    flat = out.ravel()
    flat[cells] = gains
    return flat.reshape(out.shape)


def posterior_gradient(
    drive: Array,
    label_weights: Array,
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
    """Differentiate the weighted sum of share * logsumexp(logits) - logits[label].

    Here logits[i, k] = label_bias[k] + sum_j softplus(drive[i, j] + label_weights[k,
    j]), times the sharpness unless its array is empty. The result is the weighted sum
    of the log losses, which is the function itself when ``share`` is 1.
    """
    log_sharpness_gradient[:] = 0
    label_weights_gradient[:] = 0
    label_bias_gradient[:] = 0
    loss = 0.0
    chunks = _gain_chunks(drive, label_weights, with_activations=True)
    for rows, gains, activations in chunks:
        gains += label_bias
        if len(log_sharpness):
            gains *= np.exp(log_sharpness)
        log_posterior = log_softmax(gains)
        loss -= scalar(of_labels(log_posterior, labels[rows]) @ row_weights[rows])
        residual = share * np.exp(log_posterior)
        residual -= label_shares(labels[rows], len(label_bias))
        residual *= row_weights[rows, None]
        if len(log_sharpness):
            log_sharpness_gradient += (residual * log_posterior).sum()
            residual *= np.exp(log_sharpness)
        label_bias_gradient += residual.sum(axis=0)
        np.matmul(residual[:, None], activations, out=drive_gradient[rows, None])
        by_class = np.matmul(residual.T[:, None], activations.transpose(1, 0, 2))
        label_weights_gradient += by_class[:, 0]
    return loss


def expand_groups(
    coordinates: Array, first: Array, last: Array, recipe: Array, out: Array
) -> None:
    """Weight rows from their coordinates; row k's group is ``first[k]`` to ``last[k]``.

    ``recipe`` has the rows follows, share, ramp and slope. Row k is ramp[k] times its
    own coordinates plus slope[k] times the group's first, added to the row before where
    it follows that. The group's mean under the shares is then taken off.
    """
    follows, share, ramp, slope = (recipe[i][:, None] for i in range(4))
    steps = ramp * coordinates + slope * coordinates[first]
    climbed = (follows * steps).astype(np.float64).cumsum(axis=0)
    rows = (1 - follows) * steps + (climbed - climbed[first])
    out[:] = rows - _tails(share * rows, last)[first]


def contract_groups(gradient: Array, first: Array, last: Array, recipe: Array) -> None:
    """The transpose of ``expand_groups``, in place."""
    follows, share, ramp, slope = (recipe[i][:, None] for i in range(4))
    centred = gradient - share * _tails(gradient, last)[first]
    steps = follows * _tails(centred, last) + (1 - follows) * centred
    leads = (first == np.arange(len(first), like=first))[:, None]
    gradient[:] = ramp * steps + leads * _tails(slope * steps, last)


def _tails(rows: Array, last: Array) -> Array:
    """The sum from each row to the last of its group."""
    totals = rows.astype(np.float64).cumsum(axis=0)
    return totals[last] - totals + rows


def standardise(X: Array, centre: Array, scale: Array, out: Array) -> None:
    """(X - centre) / scale, centred before it loses any precision."""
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


def row_products(left: Array, right: Array, out: Array) -> None:
    """``left @ right.T`` for a thin ``left``."""
    # BLAS repacks the large operand faster when it comes first, untransposed.
    out[:] = np.matmul(right, left.T).T


def uniform_draws(bits: np.random.SFC64, out: Array) -> None:
    """Fill a float32 vector of even length from [0, 1), two draws to a raw word."""
    halves = bits.random_raw(len(out) // 2).view(np.uint32)
    halves >>= 8
    np.multiply(halves.view(np.int32), 2.0**-24, out=out, dtype=np.float32)
