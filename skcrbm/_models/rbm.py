"""What an RBM computes exactly: conditionals, posterior and free energy.

With W the weights, U the label weights and b, c, d the visible, hidden and label
biases, the energy in scaled units is

    E(z, h, y) = sum_i e_i(z_i) - c.h - z'W(h - hidden_centre) - d[y] - U[y].h

where e_i is the term of the unit's kind, and hidden units that are not binary add one
too. The *drive* of the hidden units is c + zW.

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
from .._units.base import HiddenUnits
from .._units.layers import HIDDEN_KINDS, VisibleLayer
from .._units.one_of_k import draw_state
from .parameters import RBMParameters
from .scaling import RBMScaling

NO_LABELS = np.empty(0, np.intp)


@dataclass(frozen=True)
class MeanField:
    """How to infer missing values: so many steps, from the scaled column means."""

    start: Array
    n_steps: int


@dataclass(frozen=True)
class RBM:
    """Without ``mean_field``, its rows are known to be complete."""

    parameters: RBMParameters
    visible: VisibleLayer
    hidden_centre: float = 0.0
    hidden: HiddenUnits = HIDDEN_KINDS["bernoulli"]
    mean_field: MeanField | None = None

    @classmethod
    def from_scaled(cls, parameters: RBMParameters, scaling: RBMScaling) -> "RBM":
        visible, hidden = scaling.layer(parameters.vector.dtype), scaling.hidden_units
        return cls(parameters, visible, scaling.hidden_centre, HIDDEN_KINDS[hidden])

    @classmethod
    def from_unscaled(
        cls, unscaled: RBMParameters, scaling: RBMScaling, dtype: DTypeLike
    ) -> "RBM":
        return cls.from_scaled(scaling.scale_rbm(unscaled, dtype), scaling)


def resting_field(rbm: RBM) -> Array:
    """The factor of z in -E while every hidden unit is off."""
    parameters = rbm.parameters
    rest = rbm.hidden_centre * parameters.weights.sum(axis=1)
    return parameters.visible_bias / parameters.variance - rest


def hidden_drive(rbm: RBM, inputs: Inputs, out: Array | None = None) -> Array:
    drive = project(inputs, rbm.parameters.weights, out)
    kernels.add_bias(drive, rbm.parameters.hidden_bias)
    return drive


def hidden_state(
    rbm: RBM, drive: Array, labels: Array, rng: Generator | None, out: Array
) -> Array:
    """A draw from p(h | z, y), or without ``rng`` its mean. Plain RBMs ignore y."""
    return rbm.hidden.state(drive, (rbm.parameters.label_weights, labels), rng, out)


def class_logits(rbm: RBM, drive: Array) -> Array:
    """log p(y | z), up to a constant for each row."""
    logits = kernels.softplus_gains(drive, rbm.parameters.label_weights)
    logits += rbm.parameters.label_bias
    return logits


def posterior_logits(rbm: RBM, inputs: Inputs) -> Array:
    """The class logits, times any sharpness."""
    logits = class_logits(rbm, hidden_drive(rbm, inputs))
    if rbm.parameters.sharpened:
        logits *= np.exp(rbm.parameters.log_sharpness)
    return logits


def log_posterior(rbm: RBM, inputs: Inputs) -> Array:
    """log p(y | z)."""
    return log_softmax(posterior_logits(rbm, inputs))


def complete_labels(
    rbm: RBM, drive: Array, labels: Array | None, rng: Generator
) -> Array:
    """The labels given, and draws from the posterior for the other rows."""
    if not rbm.parameters.has_labels:
        return NO_LABELS
    if labels is not None and labels.min() >= 0:
        return labels
    drawn = draw_state(class_logits(rbm, drive), rng)
    return drawn if labels is None else np.where(labels < 0, drawn, labels)


def draw_hidden(rbm: RBM, drive: Array, labels: Array | None, rng: Generator) -> Array:
    """A draw from p(h | z, any label), in place of ``drive``."""
    labels = complete_labels(rbm, drive, labels, rng)
    return hidden_state(rbm, drive, labels, rng, drive)


def expected_hidden(rbm: RBM, drive: Array, labels: Array | None = None) -> Array:
    """The mean of p(h | z, any label); uses up ``drive``."""
    parameters = rbm.parameters
    if not parameters.has_labels:
        return hidden_state(rbm, drive, NO_LABELS, None, drive)
    labels = zeros(len(drive), np.intp, drive) - 1 if labels is None else labels
    known, rest = np.maximum(labels, 0), np.empty_like(drive)
    # A label's log loss has as its gradient the mean over all labels, less its own.
    head = parameters.label_weights, parameters.label_bias
    unknown, out = (labels < 0).astype(drive.dtype), (rest, *map(np.empty_like, head))
    no_sharpness = parameters.label_bias[:0]
    kernels.posterior_gradient(
        drive, *head, known, unknown, 1.0, *out, *[no_sharpness] * 2
    )
    rest += hidden_state(rbm, drive, known, None, drive)
    return np.clip(rest, 0, 1, out=rest)


def hidden_activation(rbm: RBM, inputs: Inputs) -> Array:
    """The mean of p(h | z), with the label summed out."""
    return expected_hidden(rbm, hidden_drive(rbm, inputs))


def free_energy(rbm: RBM, inputs: Inputs, labels: Array | None = None) -> Array:
    """-log of the sum of exp(-E) over h, and over y where no label is given."""
    drive = hidden_drive(rbm, inputs)
    return _visible_energy(rbm, inputs) - log_hidden_sum(rbm, drive, labels)


def log_hidden_sum(rbm: RBM, drive: Array, labels: Array | None) -> Array:
    """The part of the negative free energy that depends on ``drive``."""
    total = rbm.hidden.log_normaliser(drive)
    if not rbm.parameters.has_labels:
        return total
    logits = class_logits(rbm, drive)
    of_all = logits[:, 0] - log_softmax(logits)[:, 0]
    if labels is None:
        return total + of_all
    return total + np.where(labels < 0, of_all, pick(logits, labels))


def _visible_energy(rbm: RBM, visible: Inputs) -> Array:
    bias, units = rbm.parameters.visible_bias, rbm.visible
    variance = rbm.parameters.variance
    if isinstance(visible, SparseRows):
        # A parabola in each column, expanded about the row of zeros.
        origin, values = -visible.dense[:1], visible.values
        curvature = units.continuous / variance
        slope = curvature * origin[0] - resting_field(rbm)
        squares = values.multiply(values) @ curvature
        return _visible_energy(rbm, origin) + values @ slope + squares / 2
    terms = units.energy(visible, bias, variance)
    return terms.sum(axis=1) + visible @ (bias / variance - resting_field(rbm))
