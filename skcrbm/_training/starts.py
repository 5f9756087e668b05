"""Where training starts: from random weights, or from an earlier model."""

import math

import numpy as np
from scipy.special import expit, logit

from .._kernels.noise import Noise
from .._models.coding import Coding, bounded_log_odds
from .._models.parameters import Layer, RBMParameters
from .._typing import Array
from .rbm_records import RBMSettings

_UNIFORM_LIMIT = 0.1
# A generative model's weights start near zero. A discriminative one learns better from
# units that differ: the deviations of their drives and label weights. Units that are
# mostly off make better features: their bias.
_SMALL_WEIGHT = 0.01
_DRIVE_DEVIATION = 1.5
_LABEL_DEVIATION = 0.2
_RESTING_BIAS = -3.0
# Unlabelled rows teach little to units that start from large random weights.
_SEMI_SUPERVISED_ACTIVATION = 0.01
_LEAST_UNITS_ON = 5
# With more columns, the rows correct too few of the random weights.
_MOST_RANDOM_COLUMNS = 1000


def first_activation(settings: RBMSettings) -> float:
    """How often a hidden unit is on at the start."""
    if settings.sparsity:
        return settings.sparsity.target
    if settings.n_classes and not settings.unlabelled_weight:
        return float(expit((1 - settings.objective.alpha) * _RESTING_BIAS))
    # From small weights, only Adam gets units that are mostly off to learn in time.
    if (
        settings.init != "normal"
        or settings.solver != "adam"
        or settings.gaussian_hidden
    ):
        return 0.5
    wanted = _SEMI_SUPERVISED_ACTIVATION if settings.n_classes else expit(_RESTING_BIAS)
    return float(min(max(wanted, _LEAST_UNITS_ON / settings.n_hidden), 0.5))


def random_rbm(
    settings: RBMSettings, coding: Coding, mean: Array, noise: Noise
) -> RBMParameters:
    shape, init = (len(mean), settings.n_hidden, settings.n_classes), settings.init
    parameters = RBMParameters(*shape, settings.dtype)
    if init == "uniform":
        parameters.vector[:] = _UNIFORM_LIMIT * noise.uniform(parameters.vector)
        return parameters
    share = 1 - settings.objective.alpha
    if init == "small" or settings.unlabelled_weight:
        share = 0
    for weights, deviation in zip(
        (parameters.weights, parameters.label_weights),
        _deviations(shape[0], share),
        strict=True,
    ):
        weights[:] = deviation * noise.normal(weights)
    parameters.hidden_bias[:] = logit(first_activation(settings))
    parameters.visible_bias[:] = _base_log_odds(coding, mean) / _gap(coding)
    return parameters


def random_layer(n_inputs: int, n_outputs: int, init: str, noise: Noise) -> Layer:
    """A network's layer, with Glorot's variance or in the thesis's uniform range."""
    weights, bias = np.zeros((n_inputs, n_outputs)), np.zeros(n_outputs)
    if init == "uniform":
        return Layer(*(_UNIFORM_LIMIT * noise.uniform(a) for a in (weights, bias)))
    return Layer(math.sqrt(2 / (n_inputs + n_outputs)) * noise.normal(weights), bias)


def random_hidden_layer(n_inputs: int, n_units: int, init: str, noise: Noise) -> Layer:
    """For "normal", the start that a discriminative RBM gets."""
    if init != "normal":
        return random_layer(n_inputs, n_units, init, noise)
    weights = _deviations(n_inputs, 1)[0] * noise.normal(np.empty((n_inputs, n_units)))
    return Layer(weights, np.full(n_units, _RESTING_BIAS))


def _deviations(n_inputs: int, share: float) -> list[float]:
    """Of weights and label weights, for this share of the discriminative start."""
    share *= min(_MOST_RANDOM_COLUMNS / n_inputs, 1)
    large = _DRIVE_DEVIATION / math.sqrt(n_inputs), _LABEL_DEVIATION
    return [share * deviation + (1 - share) * _SMALL_WEIGHT for deviation in large]


def carry_over(
    parameters: RBMParameters,
    old: Coding,
    new: Coding,
    old_mean: Array,
    new_mean: Array,
) -> None:
    """Move coded parameters, in place, to the coding that further rows call for.

    The hidden drive stays the same function of x, except where a column turns out to
    be wider than it seemed. Its weights then keep their coded size: carried over
    exactly, they would saturate every hidden unit.
    """
    weights, bias = parameters.weights, parameters.visible_bias
    rest = (new.hidden_centre - old.hidden_centre) * weights.sum(axis=1)
    bias += parameters.variance * rest
    weights *= np.minimum(new.scale / old.scale, 1)[:, None]
    parameters.hidden_bias += ((new.centre - old.centre) / new.scale) @ weights
    bias *= _gap(old) / _gap(new)
    bias += (_base_log_odds(new, new_mean) - _base_log_odds(old, old_mean)) / _gap(new)


def _gap(coding: Coding) -> Array:
    return coding.units(np.float64).gap


def _base_log_odds(coding: Coding, mean: Array) -> Array:
    """What gives a Bernoulli unit its column's mean while the weights are zero."""
    probability = (mean - coding.offset) / coding.span
    return np.where(coding.gaussian, 0, bounded_log_odds(probability))
