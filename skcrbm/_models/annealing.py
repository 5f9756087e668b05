"""Simulated annealing: Gibbs steps on exp(-E / T), while the temperature T falls."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from .._kernels.noise import Noise
from .._typing import Array
from .rbm import RBM
from .sampling import gibbs_step


def at_temperature(rbm: RBM, temperature: float) -> RBM:
    """The RBM whose visible units and labels have the distribution of exp(-E / T)."""
    old, gaussian = rbm.parameters, rbm.units.gaussian
    new = old.astype(old.vector.dtype, variances=True)
    new.vector *= 1 / temperature
    new.visible_bias[:] = np.where(gaussian, old.visible_bias, new.visible_bias)
    new.log_variance[:] = np.log(old.variance) + gaussian * math.log(temperature)
    if rbm.gaussian_hidden:
        # In units of the root of T, they have unit variance again.
        new.weights *= math.sqrt(temperature)
        new.hidden_bias *= math.sqrt(temperature)
    return replace(rbm, parameters=new)


def cool(
    rbm: RBM, visible: Array, labels: Array, temperatures: Iterable[float], noise: Noise
) -> Array:
    """One Gibbs step at each temperature."""
    for temperature in temperatures:
        visible = gibbs_step(at_temperature(rbm, temperature), visible, labels, noise)
    return visible
