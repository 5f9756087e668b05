"""Each column's share of a prediction, by the rescale rule of DeepLIFT.

From a base row to a row, each step of the model changes its output by a secant slope
times the change of its input. Chained, those slopes split the change of the prediction
exactly (Shrikumar et al. 2017). For one hidden layer and two classes, the shares are
the integrated gradients along the straight line (Sundararajan et al. 2017).
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import expit

from .._devices import to_host
from .._inference.prediction import completed, over_rows, predictions
from .._kernels.arrays import direct_gains, factoring_limit
from .._kernels.elementary import log_softmax, slices
from .._rbm.network import Network
from .._rbm.predictor import Predictor
from .._rows.matrices import chunk_length, finite_as, new_result, quiet_overflow
from .._rows.rows import Rows
from .._typing import Array, Matrix

# Over a shorter step a secant is mostly rounding, and the tangent is as good.
_SHORT_STEP = 1e-6
# The multiplications that a fit spends on explaining rows, which is a small part of its
# time. The limits on those rows give a mean within 10% and 3%.
_EXPLAINED_PRODUCTS = 10**8
# The multiplications in a matrix product that take as long as one secant slope.
_COST_OF_A_SLOPE = 50
_FEWEST_EXPLAINED = 100
_MOST_EXPLAINED = 1000
# The rows of the mean prediction for each explained row. Predicting is cheaper.
_PREDICTED_FOR_EACH = 10


def column_shares(
    model: Predictor, X: Matrix, columns: Array, background: Matrix | None
) -> tuple[Array, Array]:
    """The shares, by row, column and output; and the prediction for the base.

    ``columns`` has the column of each unit. The base is the mean training row, or in
    turn each row of a ``background``.
    """
    bases = [
        member.mean[None] if background is None else _dense(member, background)
        for member in model.members
    ]
    order = np.argsort(columns, kind="stable")
    starts = np.flatnonzero(np.diff(columns[order], prepend=-1))
    shares = new_result((X.shape[0], len(starts), model.n_outputs), np.float64, None)
    shares[:] = 0
    n_logits, n_hidden = model.members[0].layers[-1].weights.T.shape
    width = max(n_logits * n_hidden * len(bases), 2 * model.n_outputs * len(columns))
    at_bases = np.empty((len(bases[0]), model.n_outputs))
    with quiet_overflow():
        for part in slices(X.shape[0], chunk_length(width, None)):
            rows = [_dense(member, X[part]) for member in model.members]
            for i, base in enumerate(zip(*bases, strict=True)):
                by_unit, at_bases[i] = _unit_shares(model, rows, base)
                shares[part] += np.add.reduceat(
                    by_unit[..., order], starts, 2
                ).transpose(0, 2, 1)
    shares /= len(at_bases)
    return finite_as(shares, np.float64), at_bases.mean(axis=0)


def share_summary(model: Predictor, rows: Rows, columns: Array) -> dict[str, Array]:
    """Each column's importance, and its share's mean and variance in the training rows.

    Less its mean, a share says what a column adds to the mean prediction.
    """
    n_inputs = len(columns)
    n_hidden = sum(len(member.layers[0].bias) for member in model.members)
    top = model.members[0]
    n_slopes = len(top.layers[-1].bias) if top.associative else 1
    cost = n_hidden * (n_inputs * model.n_outputs + _COST_OF_A_SLOPE * n_slopes)
    n_rows = _EXPLAINED_PRODUCTS // cost
    n_rows = min(max(n_rows, _FEWEST_EXPLAINED), _MOST_EXPLAINED)
    rows = rows.at_most(_PREDICTED_FOR_EACH * n_rows)
    some = rows.at_most(n_rows)
    shares, base = column_shares(model, to_host(some.read()), columns, None)
    means = np.average(shares, 0, some.weights)
    variances = np.average(np.square(shares - means).sum(axis=2), 0, some.weights)
    sizes = some.weights @ np.abs(shares - means).mean(axis=2)
    sizes = sizes / sizes.sum() if sizes.any() else np.full(len(sizes), 1 / len(sizes))
    if len(some) < len(rows):
        found = over_rows(lambda X: predictions(model, to_host(X)), rows)
        found = np.diff(found) if found.shape[1] == 2 else found
        excess = np.average(found, 0, rows.weights) - base - means.sum(axis=0)
        means += np.outer(sizes, excess)
    return {"importances": sizes, "means": means, "variances": variances}


def _dense(member: Network, X: Matrix) -> Array:
    rows = completed(X, member.first_rbm, member.mean)[:]
    return np.asarray(rows.toarray() if sparse.issparse(rows) else rows, np.float64)


def _unit_shares(
    model: Predictor, rows: Sequence[Array], bases: Sequence[Array]
) -> tuple[Array, Array]:
    """The shares by row, output and unit; and the outputs for the base."""
    changes = [own - base for own, base in zip(rows, bases, strict=True)]
    passes = list(map(_forward, model.members, bases, changes))
    start = np.mean([each[0] for each in passes], axis=0)
    change = np.mean([each[1] for each in passes], axis=0)
    at_base, by_logit = _output_slopes(model, start, change)
    total = np.zeros((len(change), model.n_outputs, len(bases[0])))
    for member, (*_, slopes), moved in zip(model.members, passes, changes, strict=True):
        found = by_logit * (member.inverse_temperature / len(passes))
        for depth in reversed(range(len(slopes))):
            if slopes[depth].ndim == 3:
                found = found @ slopes[depth]
            else:
                found = _product(found, member.layers[depth + 1].weights)
                found *= slopes[depth][:, None]
        total += _product(found, member.layers[0].weights) * moved[:, None]
    return total, at_base


def _product(slopes: Array, weights: Array) -> Array:
    """One matrix product for all rows and outputs."""
    return (slopes.reshape(-1, slopes.shape[2]) @ weights.T).reshape(
        *slopes.shape[:2], -1
    )


def _forward(
    member: Network, start: Array, change: Array
) -> tuple[Array, Array, list[Array]]:
    """The base's logits, their change for each row, and each hidden layer's slopes."""
    slopes = []
    *hidden, top = member.layers
    for layer in hidden:
        start = start @ layer.weights + layer.bias
        change = change @ layer.weights
        if member.associative and layer is hidden[-1]:
            shifted = start + top.weights.T
            gains = _softplus_changes(shifted, change[:, None])
            logits = direct_gains(start, top.weights.T).sum(axis=1) + top.bias
            slopes.append(_secants(gains, change[:, None], expit(shifted)))
            factor = member.inverse_temperature
            return factor * logits, factor * gains.sum(axis=2), slopes
        step = change
        change = expit(start + step) - expit(start)
        start = expit(start)
        slopes.append(_secants(change, step, start * (1 - start)))
    return start @ top.weights + top.bias, change @ top.weights, slopes


def _softplus_changes(start: Array, step: Array) -> Array:
    """softplus(start + step) - softplus(start), with one logarithm for each pair."""
    if max(np.abs(start).max(), np.abs(step).max()) > factoring_limit(step.dtype):
        return direct_gains(start, step)
    factors = expit(start) * np.exp(step)
    factors += expit(-start)
    return np.log(factors, out=factors)


def _secants(change: Array, step: Array, tangent: Array) -> Array:
    short = np.abs(step) < _SHORT_STEP
    slopes = change * (1 / np.where(short, 1, step))
    if short.any():
        np.copyto(slopes, tangent, where=short)
    return slopes


def _output_slopes(
    model: Predictor, start: Array, change: Array
) -> tuple[Array, Array]:
    """The base's outputs, and each row's slopes of the outputs by the logits."""
    if model.target_range:
        before, after = (
            np.clip(z, *model.target_range) for z in (start, start + change)
        )
        slopes = (after - before) / np.where(change == 0, 1, change)
        return before, np.where(change == 0, before == start, slopes)[:, None]
    if model.n_outputs == 1 and model.target_means is None:
        return np.diff(start), np.tile([-1.0, 1.0], (len(change), 1, 1))
    before = log_softmax(start[None])
    after = log_softmax(start + change)
    # With these logarithmic means as weights, the mean change of the logits is exactly
    # that of the softmax's normaliser.
    means = _secants(np.exp(after) - np.exp(before), after - before, np.exp(before))
    weights = means / means.sum(axis=1, keepdims=True)
    if model.target_means is None:
        return before[0], np.eye(len(start)) - weights[:, None]
    values = model.target_means - model.target_means[0]
    slopes = means * (values - (weights @ values)[:, None])
    return model.target_means[0] + np.exp(before) @ values, slopes[:, None]
