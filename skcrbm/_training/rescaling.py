"""Moving a model that goes on to the scales that its new rows call for."""

import numpy as np

from .._rbm.parameters import RBMParameters
from .._rbm.scaling import RBMScaling
from .._typing import Array


def carry_over(
    parameters: RBMParameters,
    old: RBMScaling,
    new: RBMScaling,
    old_mean: Array,
    new_mean: Array,
) -> None:
    """Move scaled parameters, in place, to the scaling that further rows call for.

    The pre-activation stays the same function of x, except where a column turns out to
    be wider than it seemed. Its weights then keep their scaled size: carried over
    exactly, they would saturate every hidden unit.
    """
    weights = parameters.weights
    bias = parameters.visible_bias
    rest = (new.hidden_centre - old.hidden_centre) * weights.sum(axis=1)
    bias += parameters.variance * rest
    weights *= np.minimum(new.scale / old.scale, 1)[:, None]
    parameters.hidden_bias += ((new.centre - old.centre) / new.scale) @ weights
    bias *= unit_gaps(old) / unit_gaps(new)
    bias += (base_log_odds(new, new_mean) - base_log_odds(old, old_mean)) / unit_gaps(
        new
    )


def unit_gaps(scaling: RBMScaling) -> Array:
    return scaling.layer(np.float64).gap


def base_log_odds(scaling: RBMScaling, mean: Array) -> Array:
    """What gives a discrete unit its column's mean while the weights are zero."""
    return scaling.layer(np.float64).log_odds((mean - scaling.offset) / scaling.span)
