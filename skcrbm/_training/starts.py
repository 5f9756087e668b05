"""Where training starts afresh: from random weights."""

import math

import numpy as np
from scipy.special import expit, logit

from .._devices import to_host
from .._kernels.random import Generator, random_subset
from .._rbm.basis import Basis
from .._rbm.energy import RBM, class_logits, hidden_pre_activation
from .._rbm.missing import fill
from .._rbm.parameters import RBMParameters
from .._rbm.scaling import RBMScaling
from .._rows.rows import ScaledRows
from .._rows.statistics import ColumnStatistics
from .._rows.unit_choice import total_variance
from .._typing import Array
from .bases import centre, first_inverse_temperature
from .losses import PROBE_ROWS
from .records import RBMSettings
from .rescaling import base_log_odds, unit_gaps

# The range of the first weights in Erhard (2017).
UNIFORM_LIMIT = 0.1
# A generative model's weights start near zero. A discriminative one learns better from
# units that differ, so its label weights have the larger deviation. Units that are
# mostly off make better features, so they start with a negative bias.
_SMALL_WEIGHT = 0.01
_LABEL_DEVIATION = 0.2
RESTING_BIAS = -3.0
# Unlabelled rows teach little to units that start from large random weights.
_SEMI_SUPERVISED_ACTIVATION = 0.01
# The fewest units that start on. With fewer, a layer hardly learns.
_LEAST_UNITS_ON = 5
# The most columns' worth of variance that random first weights get. The rows could
# correct too little of more.
_MOST_RANDOM_COLUMNS = 1000


def first_activation(settings: RBMSettings) -> float:
    """How often a hidden unit is on at the start."""
    if settings.sparsity:
        return settings.sparsity.target
    if settings.n_linear:  # There a logistic unit is most nearly linear.
        return 0.5
    if settings.n_classes and not settings.unlabelled_weight:
        return float(expit((1 - settings.objective.alpha) * RESTING_BIAS))
    # From small weights, only Adam gets units that are mostly off to learn in time.
    usual = (settings.init, settings.solver) == ("normal", "adam")
    if not (usual and settings.units.binary_hidden):
        return 0.5
    wanted = _SEMI_SUPERVISED_ACTIVATION if settings.n_classes else expit(RESTING_BIAS)
    return float(min(max(wanted, _LEAST_UNITS_ON / settings.n_hidden), 0.5))


def random_rbm(
    settings: RBMSettings,
    scaling: RBMScaling,
    statistics: ColumnStatistics,
    basis: Basis | None,
    n_scores: int,
    rng: Generator,
) -> RBMParameters:
    mean = statistics.mean
    init = settings.init
    shape = len(mean), settings.n_hidden, settings.n_classes
    parameters = RBMParameters(
        *shape, settings.dtype, has_temperature=settings.has_temperature
    )
    if init == "uniform":
        parameters.vector[:] = UNIFORM_LIMIT * rng.uniform(parameters.vector)
    else:
        small = init == "small" or settings.unlabelled_weight
        share = 0 if small else 1 - settings.objective.alpha
        deviations = start_deviations(
            settings.first_deviation, total_variance(statistics), share
        )
        parameters.weights[:] = deviations[0] * rng.normal(parameters.weights)
        parameters.label_weights[:] = deviations[1] * rng.normal(
            parameters.label_weights
        )
        parameters.hidden_bias[:] = logit(first_activation(settings))
        parameters.visible_bias[:] = base_log_odds(scaling, mean) / unit_gaps(scaling)
    parameters.log_inverse_temperature[:] = math.log(
        first_inverse_temperature(settings)
    )
    parameters.weights[unvaried(statistics)] = 0
    parameters = parameters.with_n_scores(n_scores)
    if basis:
        visible_bias = parameters.visible_bias.copy()
        parameters.vector[:] = basis.expand(parameters.vector)
        if settings.whole_table:  # These were no coordinates.
            parameters.visible_bias[:] = visible_bias
            centre(parameters, basis)
    return parameters


def unvaried(statistics: ColumnStatistics) -> Array:
    """The units whose random weights no row would correct.

    A knot's coordinate also moves the knots above it, so those count only if unseen.
    """
    grouped = statistics.layout.grouped if statistics.layout else False
    return np.where(grouped, statistics.mean == 0, statistics.variance == 0)


def level_labels(rbm: RBM, rows: ScaledRows) -> None:
    """Set the label biases so that a random start predicts the class frequencies."""
    parameters = rbm.parameters
    n_classes = parameters.shape[2]
    labels, weights = to_host((rows.rows.labels, rows.rows.weights))
    totals = np.bincount(
        labels.round().astype(int), weights / weights.mean(), n_classes
    )
    some = rows[random_subset(len(rows), PROBE_ROWS)]
    pre_activation = hidden_pre_activation(rbm, fill(rbm, some.inputs))
    gains = class_logits(rbm, pre_activation).mean(axis=0)
    inverse_temperature = math.exp(float(parameters.log_inverse_temperature.sum()))
    parameters.label_bias += (
        np.log((totals + 0.5) / len(rows)) / inverse_temperature - gains
    )


def start_deviations(
    first_deviation: float, variance: float, share: float
) -> list[float]:
    """The deviations of weights and label weights, for a discriminative ``share``."""
    share *= min(_MOST_RANDOM_COLUMNS / variance, 1)
    large = first_deviation / math.sqrt(variance), _LABEL_DEVIATION
    return [share * deviation + (1 - share) * _SMALL_WEIGHT for deviation in large]
