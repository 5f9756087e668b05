"""What an RBM computes exactly: conditionals, posterior and free energy.

With W the weights, U the label weights and b, c, d the visible, hidden and label
biases, the energy in coded units is

    E(z, h, y) = sum_i e_i(z_i) - c.h - z'W(h - hidden_centre) - d[y] - U[y].h

where e_i is -b_i (z_i - low_i) for a Bernoulli unit and (z_i - b_i)^2 / 2 v_i for a
Gaussian one of variance v_i. Gaussian hidden units, which only a plain RBM can have,
add |h|^2 / 2. The *drive* of the hidden units is c + zW.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy.special import logsumexp

from .. import _kernels as kernels
from .._kernels.arrays import log_softmax, softplus
from .._kernels.noise import Noise
from .._kernels.products import Inputs, SparseRows, project
from .._typing import Array
from .coding import Coding, VisibleUnits
from .parameters import RBMParameters


@dataclass(frozen=True)
class RBM:
    parameters: RBMParameters
    units: VisibleUnits
    hidden_centre: float = 0.0
    gaussian_hidden: bool = False

    @classmethod
    def from_coded(cls, parameters: RBMParameters, coding: Coding) -> "RBM":
        units = coding.units(parameters.vector.dtype)
        return cls(parameters, units, coding.hidden_centre, coding.gaussian_hidden)

    @classmethod
    def from_folded(
        cls, folded: RBMParameters, coding: Coding, dtype: DTypeLike
    ) -> "RBM":
        return cls.from_coded(coding.encode_rbm(folded, dtype), coding)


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
    rbm: RBM, drive: Array, labels: Array, noise: Noise | None, out: Array
) -> Array:
    """A draw from p(h | z, y), or without ``noise`` its mean. Plain RBMs ignore y."""
    if rbm.gaussian_hidden:
        return np.add(drive, 0 if noise is None else noise.normal(drive), out=out)
    uniform = None if noise is None else noise.uniform(drive)
    kernels.hidden_units(drive, rbm.parameters.label_weights, labels, uniform, out)
    return out


def class_logits(rbm: RBM, drive: Array) -> Array:
    """log p(y | z), up to a constant for each row."""
    logits = kernels.softplus_gains(drive, rbm.parameters.label_weights)
    logits += rbm.parameters.label_bias
    return logits


def log_posterior(rbm: RBM, inputs: Inputs) -> Array:
    """log p(y | z)."""
    return log_softmax(class_logits(rbm, hidden_drive(rbm, inputs)))


def hidden_activation(rbm: RBM, inputs: Inputs) -> Array:
    """The mean of p(h | z), with the label summed out."""
    parameters = rbm.parameters
    if rbm.gaussian_hidden:
        return hidden_drive(rbm, inputs)
    if not parameters.has_labels:
        activation = project(inputs, parameters.weights)
        kernels.logistic_units(activation, parameters.hidden_bias)
        return activation
    drive = hidden_drive(rbm, inputs)
    posterior = np.exp(log_softmax(class_logits(rbm, drive)))
    mixture, activation = np.zeros_like(drive), np.empty_like(drive)
    for shift, share in zip(parameters.label_weights, posterior.T, strict=True):
        activation[:] = drive
        kernels.logistic_units(activation, shift)
        activation *= share[:, None]
        mixture += activation
    return np.minimum(mixture, 1, out=mixture)


def free_energy(rbm: RBM, inputs: Inputs, labels: Array | None = None) -> Array:
    """-log of the sum of exp(-E) over h, and over y where no labels are given."""
    drive = hidden_drive(rbm, inputs)
    energy = _visible_energy(rbm, inputs) - log_hidden_sum(rbm, drive)
    if not rbm.parameters.has_labels:
        return energy
    logits = class_logits(rbm, drive)
    if labels is None:
        return energy - logsumexp(logits, axis=1)
    return energy - logits[np.arange(len(logits)), labels]


def log_hidden_sum(rbm: RBM, drive: Array) -> Array:
    """For each row, the log of the sum or integral over h that ``drive`` leaves."""
    if rbm.gaussian_hidden:
        return (np.square(drive) + math.log(2 * math.pi)).sum(axis=1) / 2
    return softplus(drive).sum(axis=1)


def _visible_energy(rbm: RBM, visible: Inputs) -> Array:
    bias, units = rbm.parameters.visible_bias, rbm.units
    variance = rbm.parameters.variance
    if isinstance(visible, SparseRows):
        # A parabola in each column, expanded about the row of zeros.
        origin, values = -visible.dense[:1], visible.values
        curvature = units.gaussian / variance
        slope = curvature * origin[0] - resting_field(rbm)
        squares = values.multiply(values) @ curvature
        return _visible_energy(rbm, origin) + values @ slope + squares / 2
    terms = np.where(
        units.gaussian,
        np.square(visible - bias) / (2 * variance),
        bias * (units.low - visible),
    )
    return terms.sum(axis=1) + visible @ (bias / variance - resting_field(rbm))
