"""Turning RBMs with labels into a feed-forward network."""

from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from .._devices import empty, place, to_host
from .._kernels.elementary import log_softmax
from .._kernels.products import back_project
from .._rbm.energy import RBM, posterior_logits
from .._rbm.monotone import output_signs
from .._rbm.network import activation, affine
from .._rbm.parameters import Layer
from .._rbm.predictor import Predictor
from .._rbm.scaling import RBMScaling
from .._rows.ridge import Moments, ridge
from .._rows.rows import Rows, ScaledRows
from .._typing import Array

_Targets: TypeAlias = list[tuple[Array, Array | float]]

# The ridge, relative to the hidden units' mean variance. Saturated units have none.
_RIDGE = 1e-4
_LEAST_VARIANCE = 1e-6
# The distance from certainty at which log odds are cut off. A linear fit could not
# follow them further.
_CERTAIN = 1e-4


def hidden_layer(committee: Predictor, rows: Rows, *, bias_compensation: bool) -> Layer:
    """All members' hidden units, in the user's units.

    A plain RBM has nothing to compensate.
    """
    members = [member.parameters for member in committee.rbms]
    bias = np.concatenate([parameters.hidden_bias for parameters in members])
    if bias_compensation and members[0].has_labels:
        totals = np.bincount(rows.labels, rows.weights, minlength=members[0].shape[2])
        bias += _label_weights(committee).T @ (totals / totals.sum())
    return Layer(np.hstack([parameters.weights for parameters in members]), bias)


def output_layer(
    committee: Predictor,
    hidden: Layer,
    rows: Rows,
    scaling: RBMScaling,
    signs: Array | None,
    *,
    refit: bool,
) -> Layer:
    """The layer that stands on ``hidden``, as the labels did on the hidden units.

    Under monotone constraints, ``signs`` has those of the hidden units.
    """
    members = [member.parameters for member in committee.rbms]
    if committee.target_means is None:
        bias = np.mean([parameters.label_bias for parameters in members], axis=0)
        output = Layer(_label_weights(committee).T / len(members), bias)
    else:
        output = Layer(np.zeros((len(hidden.bias), 1)), np.zeros(1))
    if not refit:
        return output
    limits = None
    if signs is not None:
        if committee.target_means is None:
            output.weights -= output.weights.mean(axis=1, keepdims=True)
        limits = np.outer(signs, output_signs(len(output.bias))), -output.weights
    start = place(output, rows.X)
    knots = place(committee.target_means, rows.X)

    def error(logits: Array, units: Array) -> _Targets:
        if knots is not None:
            return [(np.exp(log_softmax(logits)) @ knots[:, None], 1.0)]
        logits -= affine(start, units)
        return [(logits - logits.mean(axis=1, keepdims=True), 1.0)]

    correction = _ridge(error, committee, hidden, rows, scaling, limits)
    return Layer(output.weights + correction.weights, output.bias + correction.bias)


def ordinal_layers(
    committee: Predictor,
    hidden: Layer,
    rows: Rows,
    scaling: RBMScaling,
    signs: Array | None,
    n_units: int,
) -> tuple[Layer, Layer]:
    """A layer on ``hidden`` that follows a regression's distribution, and the output.

    A mean is the lowest knot, plus each step to the next knot times the probability of
    lying beyond it. A unit gives that probability for some neighbouring steps.
    """
    assert committee.target_means is not None
    steps = np.diff(committee.target_means)
    of_unit = np.eye(n_units)[np.arange(len(steps)) * n_units // len(steps)]
    widths = steps @ of_unit
    reached = np.vstack([np.zeros(n_units), (steps[:, None] * of_unit).cumsum(axis=0)])
    shares = place(reached / widths, rows.X)

    def log_odds(logits: Array, _: Array) -> _Targets:
        beyond = np.clip(np.exp(log_softmax(logits)) @ shares, _CERTAIN, 1 - _CERTAIN)
        values = np.log(beyond / (1 - beyond))
        # Where a unit is saturated, its pre-activation matters less. Weighted by the
        # slope itself, those rows would count too little to keep it saturated.
        roots = np.sqrt(beyond * (1 - beyond))
        factors = roots * np.sqrt(roots)
        return [(values[:, j : j + 1], factors[:, j]) for j in range(n_units)]

    output = Layer(widths[:, None], committee.target_means[:1])
    limits = None if signs is None else (signs[:, None], np.zeros((len(signs), 1)))
    return _ridge(log_odds, committee, hidden, rows, scaling, limits), output


def _label_weights(committee: Predictor) -> Array:
    return np.hstack([member.parameters.label_weights for member in committee.rbms])


def refit_bytes(n_hidden: int, n_regressions: int) -> int:
    """Each one's products of all pairs of hidden units, and two copies on the way."""
    return (n_regressions + 2) * 8 * n_hidden**2


def _ridge(
    targets: Callable[[Array, Array], _Targets],
    committee: Predictor,
    hidden: Layer,
    rows: Rows,
    scaling: RBMScaling,
    limits: tuple[Array, Array] | None,
) -> Layer:
    """The regression of some targets on the activations of ``hidden``.

    ``targets`` gets the RBMs' mean logits and those activations. It returns blocks of
    columns, each with a factor for the rows' weights. ``limits`` has a sign and a value
    for each weight of a block, which stays on that side of that value.
    """
    rbms = [
        RBM.from_unscaled(member.parameters, scaling, np.float64)
        for member in committee.rbms
    ]
    rbms, hidden = place((rbms, scaling.scale_layer(hidden)), rows.X)
    n_hidden = len(hidden.bias)
    sums: dict[int, Any] = defaultdict(float)
    for chunk in ScaledRows(rows, scaling, np.float64).chunks(2 * n_hidden):
        units = activation(hidden, chunk.inputs)
        logits = reduce(np.add, (posterior_logits(rbm, chunk.inputs) for rbm in rbms))
        left = np.concatenate([np.ones_like(units[:, :1]), units], axis=1)
        for block, (values, factors) in enumerate(targets(logits / len(rbms), units)):
            right = np.concatenate([left, values], axis=1)
            right *= (chunk.weights * factors)[:, None]
            out = empty((n_hidden + 1, right.shape[1]), right.dtype, right)
            sums[block] += back_project(left, right, out)
    layers = [
        _solved(to_host(each).astype(np.float64), limits) for each in sums.values()
    ]
    return Layer(
        np.hstack([layer.weights for layer in layers]),
        np.concatenate([layer.bias for layer in layers]),
    )


def _solved(sums: Array, limits: tuple[Array, Array] | None) -> Layer:
    """Solve the ridge regression from the sums of [1, h]' [1, h, target]."""
    n_hidden = len(sums) - 1
    x, y = np.split(sums[0, 1:] / sums[0, 0], [n_hidden])
    xx, xy = np.hsplit(sums[1:, 1:] / sums[0, 0], [n_hidden])
    variance = max(np.mean(xx.diagonal() - np.square(x)), _LEAST_VARIANCE)
    # The targets' own squares matter only to the evidence, which is not asked here.
    moments = Moments(1.0, x, y, xx, xy, np.zeros(len(y)))
    return ridge(moments, np.full(n_hidden, _RIDGE * variance), limits)
