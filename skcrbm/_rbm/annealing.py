"""Simulated annealing: Gibbs steps on exp(-E / T), while the temperature T falls."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from .._kernels.random import Generator
from .._typing import Array
from .energy import RBM
from .sampling import gibbs_step


def at_temperature(rbm: RBM, temperature: float) -> RBM:
    """The RBM whose visible units and labels have the distribution of exp(-E / T)."""
    old = rbm.parameters
    continuous = rbm.visible.continuous
    new = old.astype(old.vector.dtype, variances=True)
    new.vector *= 1 / temperature
    new.visible_bias[:] = np.where(continuous, old.visible_bias, new.visible_bias)
    new.log_variance[:] = np.log(old.variance) + continuous * math.log(temperature)
    # Gaussian hidden units are rescaled, so that they keep their unit variance.
    new.weights *= rbm.hidden.spread_at(temperature)
    new.hidden_bias *= rbm.hidden.spread_at(temperature)
    return replace(rbm, parameters=new)


def cool(
    rbm: RBM,
    visible: Array,
    labels: Array,
    temperatures: Iterable[float],
    rng: Generator,
) -> Array:
    """Take one Gibbs step at each temperature, and return the visible units."""
    for temperature in temperatures:
        visible = gibbs_step(at_temperature(rbm, temperature), visible, labels, rng)
    return visible
