"""Where training starts: from random weights, or from an earlier model."""

import math

import numpy as np
from numpy.typing import DTypeLike
from scipy.special import expit, logit

from .._data.statistics import ColumnStatistics
from .._data.unit_choice import choose_scaling
from .._kernels.random import Generator
from .._models.parameters import Layer, RBMParameters
from .._models.scaling import RBMScaling
from .._typing import Array
from . import auto
from .auto import DataShape
from .records import Checkpoint, RBMSettings, TrainingState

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
    usual = (settings.init, settings.solver) == ("normal", "adam")
    if not (usual and settings.units.binary_hidden):
        return 0.5
    wanted = _SEMI_SUPERVISED_ACTIVATION if settings.n_classes else expit(_RESTING_BIAS)
    return float(min(max(wanted, _LEAST_UNITS_ON / settings.n_hidden), 0.5))


def random_rbm(
    settings: RBMSettings, scaling: RBMScaling, mean: Array, rng: Generator
) -> RBMParameters:
    shape, init = (len(mean), settings.n_hidden, settings.n_classes), settings.init
    parameters = RBMParameters(*shape, settings.dtype)
    if init == "uniform":
        parameters.vector[:] = _UNIFORM_LIMIT * rng.uniform(parameters.vector)
        return parameters
    share = 1 - settings.objective.alpha
    if init == "small" or settings.unlabelled_weight:
        share = 0
    for weights, deviation in zip(
        (parameters.weights, parameters.label_weights),
        _deviations(shape[0], share),
        strict=True,
    ):
        weights[:] = deviation * rng.normal(weights)
    parameters.hidden_bias[:] = logit(first_activation(settings))
    parameters.visible_bias[:] = _base_log_odds(scaling, mean) / _gap(scaling)
    return parameters


def random_layer(n_inputs: int, n_outputs: int, init: str, rng: Generator) -> Layer:
    """A network's layer, with Glorot's variance or in the thesis's uniform range."""
    weights, bias = np.zeros((n_inputs, n_outputs)), np.zeros(n_outputs)
    if init == "uniform":
        return Layer(*(_UNIFORM_LIMIT * rng.uniform(a) for a in (weights, bias)))
    return Layer(math.sqrt(2 / (n_inputs + n_outputs)) * rng.normal(weights), bias)


def random_hidden_layer(
    n_inputs: int, n_units: int, init: str, rng: Generator
) -> Layer:
    """For "normal", the start that a discriminative RBM gets."""
    if init != "normal":
        return random_layer(n_inputs, n_units, init, rng)
    weights = _deviations(n_inputs, 1)[0] * rng.normal(np.empty((n_inputs, n_units)))
    return Layer(weights, np.full(n_units, _RESTING_BIAS))


def _deviations(n_inputs: int, share: float) -> list[float]:
    """Of weights and label weights, for this share of the discriminative start."""
    share *= min(_MOST_RANDOM_COLUMNS / n_inputs, 1)
    large = _DRIVE_DEVIATION / math.sqrt(n_inputs), _LABEL_DEVIATION
    return [share * deviation + (1 - share) * _SMALL_WEIGHT for deviation in large]


def carry_over(
    parameters: RBMParameters,
    old: RBMScaling,
    new: RBMScaling,
    old_mean: Array,
    new_mean: Array,
) -> None:
    """Move scaled parameters, in place, to the scaling that further rows call for.

    The hidden drive stays the same function of x, except where a column turns out to
    be wider than it seemed. Its weights then keep their scaled size: carried over
    exactly, they would saturate every hidden unit.
    """
    weights, bias = parameters.weights, parameters.visible_bias
    rest = (new.hidden_centre - old.hidden_centre) * weights.sum(axis=1)
    bias += parameters.variance * rest
    weights *= np.minimum(new.scale / old.scale, 1)[:, None]
    parameters.hidden_bias += ((new.centre - old.centre) / new.scale) @ weights
    bias *= _gap(old) / _gap(new)
    bias += (_base_log_odds(new, new_mean) - _base_log_odds(old, old_mean)) / _gap(new)


def _gap(scaling: RBMScaling) -> Array:
    return scaling.layer(np.float64).gap


def _base_log_odds(scaling: RBMScaling, mean: Array) -> Array:
    """What gives a discrete unit its column's mean while the weights are zero."""
    return scaling.layer(np.float64).log_odds((mean - scaling.offset) / scaling.span)


def taken_over(
    unscaled: RBMParameters, chains: Array, seed: int, dtype: DTypeLike
) -> Checkpoint:
    """A binary RBM trained elsewhere, whose hidden ``chains`` stand in for its rows."""
    n_visible = unscaled.shape[0]
    if not np.isfinite(unscaled.vector).all():
        raise ValueError("rbm has weights that are not finite: its training diverged.")
    mean = expit(chains @ unscaled.weights.T + unscaled.visible_bias).mean(0)
    zero, one = np.zeros(n_visible), np.ones(n_visible)
    statistics = ColumnStatistics(0, 0.0, 0, one, mean, mean * (1 - mean), zero, one)
    scaling = choose_scaling(
        statistics, "bernoulli", centering=False, standardise=False
    )
    moments, rng = np.zeros((0, 0), dtype), Generator(seed)
    state = TrainingState(scaling, statistics, 0, moments, 0, None, {}, rng.state)
    n_steps = auto.mean_field_steps(DataShape(1, n_visible, 0))
    return Checkpoint.of(unscaled, state, n_steps)
