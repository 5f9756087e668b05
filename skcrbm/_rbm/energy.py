"""What an RBM computes exactly: conditionals, posterior and free energy.

With W the weights, U the label weights and b, c, d the visible, hidden and label
biases, the energy in scaled units is

    E(z, h, y) = sum_i e_i(z_i) - c.h - z'W(h - hidden_centre) - d[y] - U[y].h

where e_i is the term of the unit's kind, and hidden units that are not binary add one
too. The *pre-activation* of the hidden units is c + zW.

Where labels are optional, a row's label of -1 is as good as none. A regression's labels
are fractions, shared between two neighbouring classes.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from .. import _kernels as kernels
from .._devices import zeros
from .._kernels.elementary import log_softmax, pick
from .._kernels.products import Inputs, SparseRows, project
from .._kernels.random import Generator
from .._typing import Array
from .parameters import Layer, RBMParameters
from .scaling import RBMScaling
from .units.base import HiddenUnits
from .units.layers import HIDDEN_KINDS, VisibleLayer
from .units.one_of_k import draw_state

#: The labels of a plain RBM. Compiled kernels need an array in their place.
NO_LABELS = np.empty(0, np.intp)


@dataclass(frozen=True)
class MeanField:
    """How to infer missing values: ``n_steps`` mean-field updates from ``start``.

    Given a ``reliability``, each unit then moves only that share of the way.
    """

    start: Array
    n_steps: int
    reliability: Array | None = None


@dataclass(frozen=True)
class RBM:
    """An RBM in scaled units. Without ``mean_field``, it expects no missing values.

    If its weights already hold what a linear score adds, that is its ``folded_score``.
    """

    parameters: RBMParameters
    visible: VisibleLayer
    hidden_centre: float = 0.0
    hidden: HiddenUnits = HIDDEN_KINDS["bernoulli"]
    mean_field: MeanField | None = None
    folded_score: Layer | None = None

    @classmethod
    def from_scaled(cls, parameters: RBMParameters, scaling: RBMScaling) -> "RBM":
        visible = scaling.layer(parameters.vector.dtype)
        hidden = scaling.hidden_units
        return cls(parameters, visible, scaling.hidden_centre, HIDDEN_KINDS[hidden])

    @classmethod
    def from_unscaled(
        cls, unscaled: RBMParameters, scaling: RBMScaling, dtype: DTypeLike
    ) -> "RBM":
        return cls.from_scaled(scaling.scale_rbm(unscaled, dtype), scaling)


def resting_field(rbm: RBM) -> Array:
    """The coefficient of z in -E when every hidden unit is off."""
    parameters = rbm.parameters
    rest = rbm.hidden_centre * parameters.weights.sum(axis=1)
    return parameters.visible_bias / parameters.variance - rest


def hidden_pre_activation(rbm: RBM, inputs: Inputs, out: Array | None = None) -> Array:
    pre_activation = project(inputs, rbm.parameters.weights, out)
    pre_activation += rbm.parameters.hidden_bias
    return pre_activation


def with_scores(rbm: RBM, pre_activation: Array, scores: Array | None) -> Array:
    """Add in place what these linear scores give the hidden units, if there are any."""
    if scores is not None:
        pre_activation += project(scores, rbm.parameters.score_weights)
    return pre_activation


def fold_score(parameters: RBMParameters, score: Layer, out: RBMParameters) -> None:
    """Write parameters whose weights hold what the ``score`` adds, as it is linear."""
    out.vector[:] = parameters.vector
    out.weights += project(score.weights, parameters.score_weights)
    out.hidden_bias += score.bias @ parameters.score_weights


def hidden_state(
    rbm: RBM, pre_activation: Array, labels: Array, rng: Generator | None, out: Array
) -> Array:
    """A draw from p(h | z, y), or without ``rng`` its mean. Plain RBMs ignore y."""
    return rbm.hidden.state(
        pre_activation, (rbm.parameters.label_weights, labels), rng, out
    )


def class_logits(rbm: RBM, pre_activation: Array) -> Array:
    """log p(y | z), up to a constant for each row."""
    logits = kernels.softplus_gains(pre_activation, rbm.parameters.label_weights)
    logits += rbm.parameters.label_bias
    return logits


def posterior_logits(rbm: RBM, inputs: Inputs) -> Array:
    """The class logits, times the inverse temperature if there is one."""
    logits = class_logits(rbm, hidden_pre_activation(rbm, inputs))
    if rbm.parameters.has_temperature:
        logits *= np.exp(rbm.parameters.log_inverse_temperature)
    return logits


def log_posterior(rbm: RBM, inputs: Inputs) -> Array:
    """log p(y | z)."""
    return log_softmax(posterior_logits(rbm, inputs))


def complete_labels(
    rbm: RBM, pre_activation: Array, labels: Array | None, rng: Generator
) -> Array:
    """Keep the labels given, and draw those that are -1 or None from the posterior."""
    if not rbm.parameters.has_labels:
        return NO_LABELS
    if labels is not None and labels.min() >= 0:
        return labels
    drawn = draw_state(class_logits(rbm, pre_activation), rng)
    return drawn if labels is None else np.where(labels < 0, drawn, labels)


def draw_hidden(
    rbm: RBM, pre_activation: Array, labels: Array | None, rng: Generator
) -> Array:
    """Draw from p(h | z), or p(h | z, y) given a label; overwrites the input."""
    labels = complete_labels(rbm, pre_activation, labels, rng)
    return hidden_state(rbm, pre_activation, labels, rng, pre_activation)


def expected_hidden(
    rbm: RBM, pre_activation: Array, labels: Array | None = None
) -> Array:
    """The mean of p(h | z), or p(h | z, y) given a label; overwrites the input."""
    parameters = rbm.parameters
    if not parameters.has_labels:
        return hidden_state(rbm, pre_activation, NO_LABELS, None, pre_activation)
    labels = (
        zeros(len(pre_activation), np.intp, pre_activation) - 1
        if labels is None
        else labels
    )
    known = np.maximum(labels, 0)
    rest = np.empty_like(pre_activation)
    # A label's log loss has as its gradient the mean over all labels, less its own.
    head = parameters.label_weights, parameters.label_bias
    unknown = (labels < 0).astype(pre_activation.dtype)
    out = rest, *map(np.empty_like, head)
    no_inverse_temperature = parameters.label_bias[:0]
    kernels.posterior_gradient(
        pre_activation, *head, known, unknown, 1.0, *out, *[no_inverse_temperature] * 2
    )
    rest += hidden_state(rbm, pre_activation, known, None, pre_activation)
    return np.clip(rest, 0, 1, out=rest)


def hidden_activation(rbm: RBM, inputs: Inputs) -> Array:
    """The mean of p(h | z), with the label summed out."""
    return expected_hidden(rbm, hidden_pre_activation(rbm, inputs))


def free_energy(rbm: RBM, inputs: Inputs, labels: Array | None = None) -> Array:
    """-log of the sum of exp(-E) over h, and over y where no label is given."""
    pre_activation = hidden_pre_activation(rbm, inputs)
    return _visible_energy(rbm, inputs) - log_hidden_sum(rbm, pre_activation, labels)


def log_hidden_sum(rbm: RBM, pre_activation: Array, labels: Array | None) -> Array:
    """The part of the negative free energy that depends on ``pre_activation``."""
    total = rbm.hidden.log_normaliser(pre_activation)
    if not rbm.parameters.has_labels:
        return total
    logits = class_logits(rbm, pre_activation)
    of_all = logits[:, 0] - log_softmax(logits)[:, 0]
    if labels is None:
        return total + of_all
    return total + np.where(labels < 0, of_all, pick(logits, labels))


def _visible_energy(rbm: RBM, visible: Inputs) -> Array:
    bias = rbm.parameters.visible_bias
    units = rbm.visible
    variance = rbm.parameters.variance
    if isinstance(visible, SparseRows):
        # A parabola in each column, expanded about the row of zeros.
        origin = -visible.dense[:1]
        values = visible.values
        curvature = units.continuous / variance
        slope = curvature * origin[0] - resting_field(rbm)
        squares = values.multiply(values) @ curvature
        return _visible_energy(rbm, origin) + values @ slope + squares / 2
    terms = units.energy(visible, bias, variance)
    return terms.sum(axis=1) + visible @ (bias / variance - resting_field(rbm))
